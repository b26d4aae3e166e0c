"""Install and uninstall ten times as many objects: the time, the applier's peak memory, and its Lease."""

import statistics
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import psutil

from clubhaul.api import ClusterExtension
from clubhaul.documents import dump_yaml
from clubhaul.kube import Ref
from clubhaul.runtime.lease import lease_ref
from tests.support import fleet
from tests.support.sources import write
from tests.support.stack import running_stack

FEW, MANY, ROUNDS = 400, 4000, 3
# It is renewed every five seconds.
LATE_SECONDS = 7


@contextmanager
def watched(stack):
    """Gives the applier's resident sizes, and the times at which it has renewed its Lease."""
    sizes, renewals, done = [], set(), threading.Event()

    def sample():
        while not done.wait(0.2):
            sizes.append(psutil.Process(stack.pid("applier")).memory_info().rss / 2**20)
            lease = stack.get(*lease_ref("applier", "clubhaul-system"))
            renewals.add(datetime.fromisoformat(lease["spec"]["renewTime"]).timestamp())

    (thread := threading.Thread(target=sample)).start()
    try:
        yield sizes, renewals
    finally:
        done.set()
        thread.join()


def measure(stack, count):
    """The median times, and the worst peak and gap."""
    installs, uninstalls, peaks, gaps = zip(
        *(once(stack, f"maps{count}-{n}", count) for n in range(ROUNDS)), strict=True
    )
    return statistics.median(installs), statistics.median(uninstalls), max(peaks), max(gaps)


def once(stack, name, count):
    objects = [Ref("v1", "ConfigMap", f"m{n}").stub() | {"data": {"text": "x" * 200}} for n in range(count)]
    folder = write(stack.scratch(), {"manifests/all.yaml": dump_yaml(objects)})
    with watched(stack) as (sizes, renewals):
        start = time.perf_counter()
        stack.clubhaul("run", name, folder)
        installed = time.perf_counter()
        stack.run(stack.kube.delete(Ref.to(ClusterExtension, name)))
        while stack.read(ClusterExtension, name):
            time.sleep(0.2)
        times = installed - start, time.perf_counter() - installed
    gap = max((later - earlier for earlier, later in pairwise(sorted(renewals))), default=0)
    print(f"{count} ConfigMaps: {times[0]:.1f} s to install, {times[1]:.1f} s to uninstall, {max(sizes):.0f} MiB")
    return *times, max(sizes), gap


def main():
    with tempfile.TemporaryDirectory() as scratch, running_stack(Path(scratch), **fleet.AS_SHIPPED) as stack:
        few, many = measure(stack, FEW), measure(stack, MANY)
    names = ("install time", 12), ("uninstall time", 12), ("peak memory", 2)
    results = [(name, large / small, limit) for (name, limit), small, large in zip(names, few, many, strict=False)]
    results.append(("most seconds between renewals of the Lease", max(few[-1], many[-1]), LATE_SECONDS))
    for name, value, limit in results:
        print(f"{name}: {value:.1f} (at most {limit}){' MISSED' * (value > limit)}")
    return any(value > limit for _, value, limit in results)


if __name__ == "__main__":
    sys.exit(main())
