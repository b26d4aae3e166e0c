"""Many extensions beside the community catalog: how long they take, against a few of them and against 0.1.0."""

import statistics
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from clubhaul.api.extension_policy import ExtensionPolicy
from clubhaul.kube import Ref
from clubhaul_dev.layout import SERVICES, Layout
from clubhaul_dev.processes import Process
from tests.support import fleet
from tests.support.data import CHECK
from tests.support.earlier import unpack_release
from tests.support.stack import running_stack

FEW, MANY, MOST, TRIES, RESYNC_SECONDS = 50, 500, 2000, 3, 60
PARTS = {
    "Clubhaul": [*SERVICES, "nats-server"],
    "the API server and etcd": ["kube-apiserver", "etcd"],
    "kube-controller-manager": ["kube-controller-manager"],
}


def install(stack, packages, **spec):
    """The seconds until all are Ready."""
    parts = {name: [Process(stack.folder, process) for process in part] for name, part in PARTS.items()}
    before, start = {name: fleet.seconds_of(part) for name, part in parts.items()}, time.monotonic()
    fleet.install(stack, packages, **spec)
    fleet.wait_all(stack, packages, "1.0.0")
    took = time.monotonic() - start
    used = ", ".join(f"{name} {fleet.seconds_of(part) - before[name]:.1f}" for name, part in parts.items())
    print(f"  {len(packages)} more: {took:.1f} s. Processor seconds: {used}.", flush=True)
    return took


def rest(stack):
    """Kubernetes's controllers go on long after the last extension is Ready."""
    fleet.settle([Process(stack.folder, process) for part in PARTS.values() for process in part], 0.5, 5)


def one_more(stack, spare):
    def once():
        rest(stack)
        return install(stack, [spare.pop()])

    return statistics.median(once() for _ in range(TRIES))


def applier_metrics(stack):
    """How many reconciles have ended, and how many objects wait for one."""
    with urllib.request.urlopen(f"http://{Layout(stack.folder, {}).address('applier')}/metrics") as response:
        samples = [s for family in text_string_to_metric_families(response.read().decode()) for s in family.samples]
    names = "clubhaul_reconcile_duration_seconds_count", "clubhaul_queue_depth"
    return [sum(sample.value for sample in samples if sample.name == name) for name in names]


def resync(stack, count):
    """A new policy wakes every extension at once, and this one holds nothing."""
    before, start = applier_metrics(stack)[0], time.monotonic()
    stack.apply(Ref.to(ExtensionPolicy, "all").stub() | {"spec": {"automaticUpTo": "Minor"}})
    while (now := applier_metrics(stack))[0] < before + count or now[1]:
        time.sleep(1)
    return time.monotonic() - start


def only_many(folder, environment=None, **spec):
    print(folder.name, flush=True)
    with running_stack(folder, environment=environment, **fleet.AS_SHIPPED) as stack:
        fleet.load_community(stack)
        packages = fleet.offer(stack, MANY, "1.0.0")
        return install(stack, packages[:FEW], **spec) + install(stack, packages[FEW:], **spec)


def measure(scratch, most):
    tree = unpack_release(scratch / "release")
    earlier = only_many(scratch / "0.1.0", {"PYTHONPATH": f"{tree}/shared:{tree}/services"})
    # 0.1.0 has no roles for users, and Kubernetes aggregates all of those anew for each one.
    plain = only_many(scratch / "without-user-roles", install={"userRoles": False})
    yield f"{MANY} without users' roles against 0.1.0", plain / earlier, 1
    print("defaults", flush=True)
    with running_stack(scratch / "defaults", **fleet.AS_SHIPPED) as stack:
        yield from with_defaults(stack, most)


def with_defaults(stack, most):
    fleet.load_community(stack)
    offered = fleet.offer(stack, most + 2 * TRIES, "1.0.0")
    packages, spare = offered[:most], offered[most:]
    few, one = install(stack, packages[:FEW]), one_more(stack, spare)
    many = few + install(stack, packages[FEW:MANY])
    yield f"{MANY} against {FEW}", many / few, 12
    install(stack, packages[MANY:])
    yield f"one more at {most} against one more at {FEW}", one_more(stack, spare) / one, 2
    yield "pivots that failed", len(stack.events(topic="pivot.failed")), 0
    rest(stack)
    yield f"a resync of all {most} against its period", resync(stack, most) / RESYNC_SECONDS, 1


def main(most):
    if not CHECK.exists():
        return print("Skipped: the community catalog is absent.")
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        for name, value, limit in measure(Path(scratch), most):
            missed |= value > limit
            print(f"{name}: {value:.2f} (at most {limit}){' MISSED' * (value > limit)}", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else MOST))
