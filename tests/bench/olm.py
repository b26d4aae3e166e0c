"""Every cost against the real OLM v1, on fresh stacks that take turns: `make bench BENCH=olm OLM=DIR`."""

import json
import os
import re
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from clubhaul.api.names import OLM, OWN
from clubhaul.documents import at
from clubhaul.kube import Ref
from clubhaul_dev.command_lines import environment_for
from clubhaul_dev.layout import SERVICES, Layout
from clubhaul_dev.processes import Process
from tests.support import fleet
from tests.support.bare_client import BareClient, objects_of
from tests.support.chart import programs
from tests.support.data import CHECK, real_data
from tests.support.fleet import seconds_of, settle
from tests.support.olm_v1 import admin_account, running_olm
from tests.support.real_packages import push_real
from tests.support.stack import CONFIGS_LABEL, running_stack

COUNT, REST_SECONDS, STRIMZI = 50, 120, ("strimzi-kafka-operator", "0.51.0")
WRITERS = "|".join([*SERVICES, "olm", "installer"])
TARGETS = {
    "Load the catalog, processor seconds": 0.3,
    "Install 50, wall seconds": 0.5,
    "Upgrade 50, wall seconds": 0.3,
    "Install Strimzi, wall seconds": 0.8,
    "Writes for one install": 1.45,
    "The API server's and etcd's processor seconds for 50 installs": 1.1,
    "Processor seconds in two minutes at rest": 3,
    "Memory at rest, MiB": 1.5,
    "Memory at rest in one process, MiB": 0.9,
}
OURS, THEIRS, BARE = "Clubhaul", "OLM v1", "Clubhaul's objects alone"
PACKAGES = [f"op{number:03}" for number in range(COUNT)]
LOAD, INSTALL, UPGRADE, LARGE, WRITES, SERVER, REST, MEMORY, IN_ONE = TARGETS


class Side:
    """Both get the same objects, since both serve OLM v1's API. OLM v1 needs an account, and Clubhaul does not."""

    def __init__(self, stack, processes, olm=None):
        self.stack, self.processes, self.olm = stack, processes, olm
        self.control_plane = [Process(stack.folder, name) for name in ("kube-apiserver", "etcd")]

    def catalog(self, name, image):
        if self.olm:
            return self.olm.catalog(name, image)
        self.stack.apply_catalog(name, image)
        return fleet.until(self.stack, Ref(*OLM.catalog[:2]), [name], lambda found: at(found, "status", "urls"))

    def move(self, packages, version, namespace="fleet"):
        """The seconds until all run that version. OLM v1 does not wait for health, and Clubhaul does."""

        start = time.perf_counter()
        for package in packages:
            source = {"sourceType": "Catalog", "catalog": {"packageName": package, "version": version}}
            spec = {"namespace": namespace, "source": source}
            spec |= {"serviceAccount": {"name": "installer"}} if self.olm else {}
            self.stack.apply(Ref(*OLM.extension[:2], package).stub() | {"spec": spec})
        fleet.wait_all(self.stack, packages, version, "Installed" if self.olm else "Ready", Ref(*OLM.extension[:2]))
        return time.perf_counter() - start

    def writes(self):
        """Without dry runs, reviews and Leases."""
        entries = map(json.loads, (self.stack.folder / "kube-writes.jsonl").read_text().split("\n")[:-1])
        return Counter(
            " ".join(filter(None, [entry["verb"], ref["resource"], ref.get("subresource")]))
            for entry in entries
            if re.search(f"(^|:)({WRITERS})$", entry["user"]["username"])
            and (ref := entry.get("objectRef"))
            and not ref["resource"].endswith(("leases", "reviews"))
            and "dryRun" not in entry["requestURI"]
            and entry.get("responseStatus", {}).get("code", 200) < 500
        )


def memory_of(processes):
    each = {process.name: round(process.find().memory_full_info().pss / 2**20) for process in processes}
    print(f"  PSS in MiB: {each}", flush=True)
    return sum(each.values())


@contextmanager
def clubhaul_side(folder, *, in_one=False):
    with running_stack(folder, **fleet.AS_SHIPPED) as stack:
        processes = [Process(folder, name) for name in SERVICES]
        if in_one:
            for process in processes:
                process.stop()
            environment = environment_for("applier", Layout(folder, programs())) | {
                "KUBECONFIG": stack.env["KUBECONFIG"]
            }
            (process := Process(folder, "all")).start(
                [sys.executable, "-m", "clubhaul_cli", "serve", "all"], environment
            )
            processes = [process]
        try:
            yield Side(stack, [*processes, Process(folder, "nats-server")])
        finally:
            for process in processes:
                process.stop()


@contextmanager
def bare_side(folder):
    with running_stack(folder, api=OWN, **fleet.AS_SHIPPED) as stack:
        for name in SERVICES:
            Process(folder, name).stop()
        yield Side(stack, [])


@contextmanager
def olm_side(folder):
    with bare_side(folder) as bare, running_olm(bare.stack, os.environ["OLM"]) as olm:
        yield Side(bare.stack, list(olm.processes.values()), olm)


def work(side):
    stack, packages, extra = side.stack, PACKAGES, f"op{COUNT:03}"
    blobs = [blob for package in (*packages, extra) for blob in stack.push_sample(package, "1.0.0", "1.1.0")]
    side.catalog("fleet", stack.push_catalog("registry.example/bench/fleet:latest", blobs))
    options = {"prefix": "configs/", "labels": {CONFIGS_LABEL: "/configs"}}
    community = stack.push(real_data() / "community", "registry.example/bench/community:latest", **options)
    push_real(stack, STRIMZI[0], STRIMZI[1:])
    for namespace in ("fleet", "kafka"):
        admin_account(stack, namespace, "installer")
    before = seconds_of(side.processes)
    side.catalog("community", community)
    settle(side.processes)
    yield LOAD, seconds_of(side.processes) - before
    before = seconds_of(side.control_plane)
    yield INSTALL, side.move(packages, "1.0.0")
    settle(side.processes)
    yield SERVER, seconds_of(side.control_plane) - before
    yield UPGRADE, side.move(packages, "1.1.0")
    settle(side.processes)
    before = side.writes()
    side.move([extra], "1.0.0")
    settle(side.processes)
    print(f"  Writes: {dict(writes := side.writes() - before)}", flush=True)
    yield WRITES, writes.total()
    yield LARGE, side.move(STRIMZI[:1], STRIMZI[1], "kafka")


def rendered(stack):
    """The objects that Clubhaul applied for the install, the upgrade and Strimzi."""
    small = [{name: objects_of(stack, name, "fleet", revision) for name in PACKAGES} for revision in (1, 2)]
    return *small, {STRIMZI[0]: objects_of(stack, STRIMZI[0], "kafka", 1)}


def bare_work(side, install, upgrade, large):
    """What Kubernetes itself needs for those objects, which no tuning can go below."""
    client = BareClient(side.stack)
    for namespace in ("fleet", "kafka"):
        admin_account(side.stack, namespace, "installer")
    settle(side.control_plane, 0.1)
    before = seconds_of(side.control_plane)
    yield INSTALL, client.move(install)
    time.sleep(3)
    yield SERVER, seconds_of(side.control_plane) - before
    yield UPGRADE, client.move(upgrade)
    yield WRITES, len(install[PACKAGES[0]])
    settle(side.control_plane, 0.1)
    yield LARGE, client.move(large)


def rest(side):
    time.sleep(15)
    settle(side.processes)
    before = {process.name: seconds_of([process]) for process in side.processes}
    time.sleep(REST_SECONDS)
    used = {process.name: round(seconds_of([process]) - before[process.name], 2) for process in side.processes}
    print(f"  At rest: {used}", flush=True)
    yield REST, sum(used.values())
    yield MEMORY, memory_of(side.processes)


def main(rounds):
    if not CHECK.exists() or not os.environ.get("OLM"):
        return print("Skipped: it needs the real operator data, and OLM=DIR as CONTRIBUTING.md says.")
    figures = defaultdict(list)
    for turn in range(rounds):
        objects = ()
        for name, opened in ((OURS, clubhaul_side), (THEIRS, olm_side), (BARE, bare_side)):
            print(f"{name}, round {turn + 1}", flush=True)
            with tempfile.TemporaryDirectory() as scratch, opened(Path(scratch)) as side:
                # Resting takes long and varies little, so it is measured once.
                steps = bare_work(side, *objects) if name == BARE else chain(work(side), () if turn else rest(side))
                for what, value in steps:
                    figures[name, what].append(value)
                    print(f"  {what}: {value:.2f}", flush=True)
                objects = objects or rendered(side.stack)
    with tempfile.TemporaryDirectory() as scratch, clubhaul_side(Path(scratch), in_one=True) as side:
        dict(work(side))
        # It returns free memory once a minute.
        time.sleep(62)
        figures[OURS, IN_ONE], figures[THEIRS, IN_ONE] = [memory_of(side.processes)], figures[THEIRS, MEMORY]
    missed = False
    for what, target in TARGETS.items():
        summary = min if "wall" in what else statistics.median
        ours, theirs, bare = (summary(figures[name, what] or [0]) for name in (OURS, THEIRS, BARE))
        missed |= (miss := ours / theirs > target)
        least = f"{bare:.3g} ({bare / theirs:.2f})" if bare else ""
        print(
            f"| {what} | {ours:.3g} | {theirs:.3g} | {ours / theirs:.2f} | {target}{', **missed**' * miss} | {least} |"
        )
    return missed


if __name__ == "__main__":
    sys.exit(main(int(os.environ.get("ROUNDS") or 3)))
