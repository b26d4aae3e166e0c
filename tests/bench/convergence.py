"""How much longer 500 extensions take to install than 50, each on a new stack with the community catalog."""

import sys
import tempfile
import time
from pathlib import Path

from clubhaul_cli.dev.layout import SERVICES
from clubhaul_cli.dev.processes import Process
from tests.support import fleet
from tests.support.data import CHECK
from tests.support.stack import running_stack

LIMIT = 12


def converge(count):
    with tempfile.TemporaryDirectory() as scratch, running_stack(Path(scratch), **fleet.AS_SHIPPED) as stack:
        fleet.load_community(stack)
        packages = fleet.offer(stack, count, "1.0.0")
        processes = {name: Process(stack.folder, name).find() for name in (*SERVICES, "kube-apiserver")}

        def clocks():
            return {"elapsed": time.monotonic()} | {name: sum(p.cpu_times()[:4]) for name, p in processes.items()}

        before = clocks()
        fleet.install(stack, packages)
        fleet.wait_all(stack, packages, "1.0.0")
        used = {name: seconds - before[name] for name, seconds in clocks().items()}
    print(
        f"{count} extensions, in seconds (CPU seconds for a process):",
        ", ".join(f"{k} {v:.1f}" for k, v in used.items()),
        flush=True,
    )
    return used


if __name__ == "__main__":
    if not CHECK.exists():
        print("Skipped: the community catalog is absent.")
        sys.exit()
    few, many = converge(50), converge(500)
    ratio, cpu = many["elapsed"] / few["elapsed"], sum(map(many.get, SERVICES)) / sum(map(few.get, SERVICES))
    print(f"500 take {ratio:.1f} times as long as 50 (at most {LIMIT}), and {cpu:.1f} times the services' CPU.")
    sys.exit(ratio > LIMIT)
