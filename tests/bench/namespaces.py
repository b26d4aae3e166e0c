"""The services' memory does not grow with namespaces in which nothing is installed."""

import sys
import tempfile
import time
from pathlib import Path

from clubhaul.kube import Ref
from tests.bench.olm import clubhaul_side, memory_of
from tests.support import fleet

MOST_PERCENT = 5


def at_rest(side):
    # Free memory is returned once a minute.
    time.sleep(130)
    return memory_of(side.processes[:1])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, clubhaul_side(Path(scratch), in_one=True) as side:
        fleet.install(side.stack, packages := fleet.offer(side.stack, 50, "1.0.0"))
        fleet.wait_all(side.stack, packages, "1.0.0")
        before = at_rest(side)
        for number in range(1000):
            side.stack.apply(Ref("v1", "Namespace", f"tenant-{number}").stub())
        change = 100 * abs(at_rest(side) / before - 1)
    print(f"1,000 more namespaces change the memory by {change:.1f}% (at most {MOST_PERCENT})")
    sys.exit(change > MOST_PERCENT)
