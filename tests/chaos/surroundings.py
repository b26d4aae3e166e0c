"""Faults in which every process lives, and the network, a disk or a registry fails around it."""

import json
import os
import re
import signal
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial

from clubhaul.api import Bundle, ClusterCatalog
from clubhaul.bus.streams import EVENTS
from clubhaul.kube import Ref
from clubhaul_dev import sample
from clubhaul_dev.layout import SERVICES
from tests.chaos.rig import NODES, PATIENCE
from tests.chaos.workload import NAMESPACE
from tests.support.stack import CONFIGS_LABEL
from tests.support.waiting import eventually

# A lost connection must be noticed, and not merely outlived.
RECOVERY = 240


class Surroundings:
    def __init__(self, rig, chance, outage_seconds, workload, note_history):
        self._rig, self._chance, self._outage, self._workload = rig, chance, outage_seconds, workload
        self._note_history = note_history

    def by_name(self):
        faults = {
            f"{fault.__name__}-{service}-{server}": partial(fault, service, server)
            for fault in (self.partition, self.slow)
            for service in SERVICES
            for server in ("nats", "api")
        }
        others = (
            self.freeze_nats_leader,
            self.kill_nats_metadata_leader,
            self.fill_nats_disk,
            self.fill_service_disk,
            self.stall_registry,
            self.trim_history,
        )
        return faults | {fault.__name__.replace("_", "-"): fault for fault in others}

    def _finished(self, seconds=RECOVERY):
        began = time.monotonic()
        self._workload.wait_for_wave(seconds)
        return f"{time.monotonic() - began:.0f} s"

    def _into(self, start):
        start()
        time.sleep(self._chance.uniform(0, 0.5))

    def partition(self, service, server, start):
        """Either shorter than a Lease or longer."""
        seconds, links = self._rig.lease_seconds * self._chance.choice([0.1, 1.5]), self._rig.links[service, server]
        self._into(start)
        for link in links:
            link.cut()
        time.sleep(seconds)
        for link in links:
            link.mend()
        return f"for {seconds:.0f} s, and the wave ended {self._finished()} later"

    def slow(self, service, server, start):
        """The wave has to end over the slow link."""
        for link in (links := self._rig.links[service, server]):
            link.slow = True
        start()
        took = self._finished(PATIENCE)
        for link in links:
            link.mend()
        return f"let the wave end in {took}"

    def freeze_nats_leader(self, start):
        """The leader of the event stream falls silent, and closes no connection, until the wave has ended."""
        rig = self._rig
        node = eventually(lambda: rig.retry(lambda: rig.stack.bus.jetstream.stream_info(EVENTS)).cluster.leader)
        self._into(start)
        rig.processes[node].send_signal(signal.SIGSTOP)
        took = self._finished()
        rig.processes[node].send_signal(signal.SIGCONT)
        return f"{node}, and the wave ended in {took}"

    def kill_nats_metadata_leader(self, start):
        rig, elected = self._rig, re.compile(r"\] (\S+ \S+) \[INF\] Self is new JetStream cluster metadata leader")
        _, node = max((moment, node) for node in NODES for moment in elected.findall(rig.log(node).read_text()))
        self._into(start)
        rig.kill(node)
        took = self._finished()
        rig.start(node)
        return f"{node}, and the wave ended in {took}"

    @contextmanager
    def _full(self, disk):
        ballast = self._rig.disk(disk) / "ballast"
        with ballast.open("wb", buffering=0) as file, suppress(OSError):
            while True:
                file.write(bytes(2**20))
        yield
        ballast.unlink()

    def fill_nats_disk(self, start):
        """Operators are maintained meanwhile. The liveness probe restarts nodes, before there is room and after."""
        rig = self._rig

        def probe():
            dead = [node for node in NODES if not rig.is_alive(node)]
            rig.kill(*dead)
            for node in dead:
                rig.start(node)
            return len(dead)

        with self._full("nats"):
            start()
            eventually(lambda: any("no space left" in rig.log(node).read_text() for node in NODES), RECOVERY)
            for package in self._workload.settled()[:1]:
                rig.stack.run(rig.stack.kube.delete(account := Ref("v1", "ServiceAccount", package, NAMESPACE)))
                eventually(partial(rig.stack.get, *account), RECOVERY)
            restarts = probe()
            time.sleep(max(self._outage / 9, 10))
        restarts += probe()
        return f"restarted {restarts} nodes, and the wave ended {self._finished()} later"

    def fill_service_disk(self, start):
        """The services' temporary files and the cache of catalogs."""
        with self._full("services"):
            start()
            logs = list(self._rig.folder.glob("catalog-watcher*.log"))
            eventually(lambda: any("No space left" in log.read_text() for log in logs), RECOVERY)
            time.sleep(self._outage / 9)
        return f"and the wave ended {self._finished()} later"

    def stall_registry(self, start):
        """Another host stops in mid-layer for more catalogs and Bundles than there are workers. The wave goes on."""
        stack, link = self._rig.stack, self._rig.link_to(self._rig.layout.ports["registry"])
        link.stall_after = 100_000
        noise = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "noise"}}
        stalled = []
        for number in range(6):
            name, bundle, catalog = f"stalled{number}", stack.scratch(), stack.scratch()
            sample.write_bundle(bundle, name, "1.0.0")
            (bundle / "manifests/noise.yaml").write_text(str(noise | {"data": {"a": os.urandom(200_000).hex()}}))
            blobs = [*sample.catalog_blobs(name, ["1.0.0"]), {"schema": "noise", "a": os.urandom(200_000).hex()}]
            (catalog / "catalog.yaml").write_text("\n---\n".join(map(str, blobs)))
            stack.push(bundle, f"registry.example/{name}:bundle")
            stack.push(
                catalog, f"registry.example/{name}:catalog", prefix="configs/", labels={CONFIGS_LABEL: "/configs"}
            )
            source = {"type": "Image", "image": {"ref": f"{link.address}/{name}:bundle"}}
            stack.apply(Ref.to(Bundle, name).stub() | {"spec": {"source": source}})
            # A catalog that has never loaded holds back the installs that it could outrank.
            stack.apply_catalog(name, f"{link.address}/{name}:catalog", priority=-1)
            stalled += [(Bundle, name, "Unpacked"), (ClusterCatalog, name, "Serving")]
        eventually(lambda: link.stalled >= len(stalled), RECOVERY, lambda: link.stalled)
        start()
        took = self._finished()
        assert not any(stack.read(kind, name).status.is_true(condition) for kind, name, condition in stalled)
        link.mend()
        for kind, name, condition in stalled:
            stack.wait_for(kind, name, condition, status="True", seconds=RECOVERY)
            stack.remove(kind, name)
        return f"let the wave end in {took}"

    def trim_history(self, start):
        stack, moment = self._rig.stack, datetime.now(UTC).isoformat()
        self._note_history()
        findings = json.loads(stack.clubhaul("audit", "verify", "-o", "json", expect=None).stdout)["findings"]
        wipes = [f"--accept={finding['id']}" for finding in findings if finding["kind"] == "lost"]
        start()
        done = stack.clubhaul("audit", "trim", "--before", moment, "--to", stack.folder / "archive.zip", *wipes)
        return f"let the wave end in {self._finished()}: {done.stdout.strip()}"
