"""Many extensions beside the community catalog: how long they take, against a few of them."""

import sys
import tempfile
import time
import urllib.request
from collections import Counter
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

from clubhaul.api.extension_policy import ExtensionPolicy
from clubhaul.kube import Ref
from clubhaul_dev.layout import SERVICES, Layout
from tests.support import fleet
from tests.support.data import CHECK
from tests.support.stack import running_stack

FEW, MANY, MOST, RESYNC_SECONDS = 50, 500, 2000, 60


def seconds(work, *arguments):
    start = time.monotonic()
    work(*arguments)
    return time.monotonic() - start


def processor_seconds(stack):
    def of(*names):
        return sum(sum(psutil.Process(stack.pid(name)).cpu_times()[:2]) for name in names)

    return Counter(
        Clubhaul=of(*SERVICES, "nats-server"), Kubernetes=of("kube-apiserver", "kube-controller-manager", "etcd")
    )


def install(stack, packages):
    fleet.install(stack, packages)
    fleet.wait_all(stack, packages, "1.0.0")


def applier_metrics(stack):
    """How many reconciles have ended, and how many objects wait for one."""
    with urllib.request.urlopen(f"http://{Layout(stack.folder, {}).address('applier')}/metrics") as response:
        samples = [s for family in text_string_to_metric_families(response.read().decode()) for s in family.samples]
    names = "clubhaul_reconcile_duration_seconds_count", "clubhaul_queue_depth"
    return [sum(sample.value for sample in samples if sample.name == name) for name in names]


def resync(stack, count):
    """A new policy wakes every extension at once, and this one holds nothing."""
    before = applier_metrics(stack)[0]
    stack.apply(Ref.to(ExtensionPolicy, "all").stub() | {"spec": {"automaticUpTo": "Minor"}})
    while (now := applier_metrics(stack))[0] < before + count or now[1]:
        time.sleep(1)


def measure(scratch, most):
    with running_stack(scratch / "clubhaul", **fleet.AS_SHIPPED) as stack:
        fleet.load_community(stack)
        *packages, early, late = fleet.offer(stack, most + 2, "1.0.0")
        few, one = seconds(install, stack, packages[:FEW]), seconds(install, stack, [early])
        before = processor_seconds(stack)
        many = few + seconds(install, stack, packages[FEW:MANY])
        used = processor_seconds(stack) - before
        print(f"{FEW} extensions: {few:.0f} s. {MANY}: {many:.0f} s. One more at {FEW}: {one:.1f} s.", flush=True)
        print("Processor seconds:", ", ".join(f"{name} {took:.0f}" for name, took in used.items()), flush=True)
        yield f"{MANY} against {FEW}", many / few, 12
        print(f"{most} extensions: {many + seconds(install, stack, packages[MANY:]):.0f} s.", flush=True)
        yield f"one more at {most} against one more at {FEW}", seconds(install, stack, [late]) / one, 2
        yield f"a resync of all {most} against its period", seconds(resync, stack, most) / RESYNC_SECONDS, 1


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
