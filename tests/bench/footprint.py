"""Memory and CPU at rest, with the community catalog loaded and 50 extensions installed."""

import sys
import tempfile
import time
from pathlib import Path

from clubhaul.api import ClusterCatalog
from clubhaul.kube import Ref
from clubhaul_dev.command_lines import environment_for
from clubhaul_dev.layout import SERVICES, Layout
from clubhaul_dev.processes import Process
from tests.support import fleet
from tests.support.chart import programs
from tests.support.data import CHECK
from tests.support.stack import running_stack

# Two resyncs.
REST_SECONDS = 120
misses = []


def report(what, value, unit, limit=None):
    missed = limit is not None and value > limit
    misses.extend([what] * missed)
    print(f"{what:36} {value:7.1f} {unit:4} {f'at most {limit}' if limit else ''}{'  MISSED' * missed}", flush=True)


def at_rest(folder, names):
    """The resident MiB of each process, and the share of a core that they use in all."""
    processes = {name: Process(folder, name).find() for name in names}
    time.sleep(15)
    before = sum(sum(process.cpu_times()[:4]) for process in processes.values())
    time.sleep(REST_SECONDS)
    used = sum(sum(process.cpu_times()[:4]) for process in processes.values()) - before
    return {name: process.memory_info().rss / 2**20 for name, process in processes.items()}, 100 * used / REST_SECONDS


def separate(stack):
    fleet.load_community(stack)
    packages = fleet.offer(stack, 50, "1.0.0")
    fleet.install(stack, packages)
    fleet.wait_all(stack, packages, "1.0.0")
    memory, cpu = at_rest(stack.folder, SERVICES)
    for name, mebibytes in memory.items():
        report(name, mebibytes, "MiB")
    report("the four services", sum(memory.values()), "MiB", 264)
    # A node holds the code of Python and its libraries once, and resident size counts it for each process.
    shares = [Process(stack.folder, name).find().memory_full_info().pss / 2**20 for name in SERVICES]
    report("the same, with shared pages divided", sum(shares), "MiB")
    report("the four services", cpu, "%", 2)
    report("nats-server", Process(stack.folder, "nats-server").find().memory_info().rss / 2**20, "MiB")


def all_in_one(stack):
    """It loads the catalog and upgrades every extension itself, so that what work leaves behind is counted."""
    for name in SERVICES:
        Process(stack.folder, name).stop()
    stack.run(stack.kube.delete(Ref.to(ClusterCatalog, "community")))
    environment = environment_for("applier", Layout(stack.folder, programs())) | {"KUBECONFIG": stack.env["KUBECONFIG"]}
    process = Process(stack.folder, "all")
    process.start([sys.executable, "-m", "clubhaul_cli", "serve", "all"], environment)
    try:
        fleet.load_community(stack, "community-again")
        fleet.wait_all(stack, fleet.offer(stack, 50, "1.0.0", "1.1.0"), "1.1.0")
        memory, cpu = at_rest(stack.folder, ["all"])
        report("all-in-one", memory["all"], "MiB", 110)
        report("all-in-one", cpu, "%", 2)
        for number in range(1000):
            stack.apply(Ref("v1", "Namespace", f"tenant-{number}").stub())
        later, _ = at_rest(stack.folder, ["all"])
        report("change with 1,000 more namespaces", 100 * abs(later["all"] / memory["all"] - 1), "%", 5)
    finally:
        process.stop()


if __name__ == "__main__":
    if not CHECK.exists():
        print("Skipped: the community catalog is absent.")
        sys.exit()
    with tempfile.TemporaryDirectory() as scratch, running_stack(Path(scratch), **fleet.AS_SHIPPED) as stack:
        separate(stack)
        all_in_one(stack)
    sys.exit(bool(misses))
