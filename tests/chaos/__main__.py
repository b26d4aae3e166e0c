"""`make chaos`: for each seed, every fault in a seeded order while extensions install and upgrade."""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from tests.chaos import invariants
from tests.chaos.faults import Faults
from tests.chaos.rig import running_rig
from tests.chaos.workload import Workload
from tests.support.chart import programs

FULL = {"extensions": 50, "outage": 180, "lease": 30}
SHORT = {"extensions": 10, "outage": 9, "lease": 10}


def run_seed(seed, size, folder):
    began, events = time.monotonic(), []

    def tell(text):
        print(f"{time.monotonic() - began:5.0f} s  {text}", flush=True)

    with running_rig(folder, size["lease"]) as rig:
        faults = Faults(
            rig, random.Random(seed), size["outage"], lambda: events.extend(invariants.check_history(rig, wiped=False))
        )
        plan = faults.plan()
        workload = Workload(rig.stack, size["extensions"], waves=len(plan))
        workload.prepare()
        with closing(workload):
            for name, fault in plan:
                start = workload.push_wave()
                tell(f"{name} ...")
                tell(f"{name} {fault(start) or 'done'}")
            workload.finish()
        tell("converged")
        events += invariants.check_history(rig, wiped=True)
        invariants.no_custom_resource_is_lost(rig.stack, workload)
        invariants.nothing_is_downgraded_or_undecided(workload, events)
        invariants.nothing_is_outside_an_inventory(rig.stack, workload)
        invariants.no_service_crashed(rig)
        tell(f"{size['extensions']} extensions, {len(events)} events, {len(rig.exits)} exits for a Lease")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default="1-20", help="such as 1-20, or 3,7")
    parser.add_argument("--jobs", type=int, default=4, help="how many seeds run side by side")
    parser.add_argument("--short", action="store_true", help="10 extensions and brief outages, as in CI")
    parser.add_argument("--worker", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        return run_seed(int(options.seeds), SHORT if options.short else FULL, options.worker)
    ranges = [[int(end) for end in part.split("-")] for part in options.seeds.split(",")]
    seeds = [seed for ends in ranges for seed in range(ends[0], ends[-1] + 1)]
    programs()
    root = Path(tempfile.mkdtemp(prefix="clubhaul-chaos-"))
    print(f"Running {len(seeds)} seeds in {root}", flush=True)

    def passes(seed):
        folder, log = root / str(seed), root / f"{seed}.log"
        command = [
            sys.executable,
            "-m",
            "tests.chaos",
            f"--seeds={seed}",
            f"--worker={folder}",
            *["--short"] * options.short,
        ]
        with log.open("w") as output:
            passed = subprocess.call(command, stdout=output, stderr=output) == 0
        last = log.read_text().splitlines()[-1][:500]
        print(f"seed {seed} {'passed' if passed else f'FAILED (see {log})'}: {last.strip()}", flush=True)
        if passed:
            shutil.rmtree(folder)
        return passed

    with ThreadPoolExecutor(options.jobs) as pool:
        passed = sum(pool.map(passes, seeds))
    used = os.times()
    print(f"{passed} of {len(seeds)} seeds passed, in {used.children_user + used.children_system:.0f} CPU seconds.")
    if passed == len(seeds):
        shutil.rmtree(root)
    return int(passed < len(seeds))


sys.exit(main())
