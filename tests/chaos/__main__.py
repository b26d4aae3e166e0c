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
from fnmatch import fnmatch
from pathlib import Path

from tests.chaos import invariants
from tests.chaos.faults import Faults
from tests.chaos.rig import Rig, running_rig
from tests.chaos.surroundings import Surroundings
from tests.chaos.workload import Workload
from tests.support.chart import programs

FULL = {"extensions": 50, "outage": 180, "lease": 30}
SHORT = {"extensions": 10, "outage": 9, "lease": 10}


def choose(patterns, *, short):
    """The names of the faults to run. A short run has only those of processes, unless it names others."""
    basic, more = list(Faults(*[None] * 4).by_name()), list(Surroundings(*[None] * 5).by_name())
    if unknown := [pattern for pattern in patterns if not any(fnmatch(name, pattern) for name in basic + more)]:
        sys.exit(f"No fault matches {', '.join(unknown)}. Choose from:\n" + "\n".join(basic + more))
    if not patterns:
        return basic if short else basic + more
    return [name for name in basic + more if any(fnmatch(name, pattern) for pattern in patterns)]


def any_of(names, *kinds):
    return any(name.startswith(kinds) for name in names)


def run_seed(seed, size, folder, names):
    began, events, chance = time.monotonic(), [], random.Random(seed)

    def tell(text):
        print(f"{time.monotonic() - began:5.0f} s  {text}", flush=True)

    def note_history():
        events.extend(invariants.check_history(rig, wiped="wipe-nats" in over))

    rig, over = Rig(folder, size["lease"]), set()
    with running_rig(rig, links=any_of(names, "partition", "slow"), small_disks=any_of(names, "fill")):
        workload = Workload(rig.stack, max(size["extensions"], len(names)), waves=len(names))
        known = Faults(rig, chance, size["outage"], note_history).by_name()
        known |= Surroundings(rig, chance, size["outage"], workload, note_history).by_name()
        workload.prepare()
        with closing(workload):
            for name in chance.sample(sorted(names), len(names)):
                start = workload.push_wave()
                tell(f"{name} ...")
                tell(f"{name} {known[name](start) or 'done'}")
                over.add(name)
            workload.finish()
        tell("converged")
        note_history()
        invariants.no_custom_resource_is_lost(rig.stack, workload)
        invariants.nothing_is_downgraded_or_undecided(workload, events)
        invariants.each_hook_ran_once(workload)
        invariants.nothing_is_outside_an_inventory(rig.stack, workload)
        invariants.no_service_crashed(rig)
        tell(f"{len(workload.packages)} extensions, {len(events)} events, {len(rig.exits)} exits for a Lease")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default="1-20", help="such as 1-20, or 3,7")
    parser.add_argument("--jobs", type=int, default=4, help="how many seeds run side by side")
    parser.add_argument("--short", action="store_true", help="10 extensions and brief outages, as in CI")
    parser.add_argument("--faults", default="", help="names or patterns, such as 'partition-*,fill-nats-disk'")
    parser.add_argument("--worker", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    names = choose(options.faults.replace(",", " ").split(), short=options.short)
    if options.worker:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        return run_seed(int(options.seeds), SHORT if options.short else FULL, options.worker, names)
    ranges = [[int(end) for end in part.split("-")] for part in options.seeds.split(",")]
    seeds = [seed for ends in ranges for seed in range(ends[0], ends[-1] + 1)]
    programs()
    root = Path(tempfile.mkdtemp(prefix="clubhaul-chaos-"))
    print(f"Running {len(seeds)} seeds in {root}", flush=True)

    def passes(seed):
        folder, log = root / str(seed), root / f"{seed}.log"
        command = [
            *["unshare", "--map-root-user", "--mount"] * any_of(names, "fill"),
            sys.executable,
            "-m",
            "tests.chaos",
            f"--seeds={seed}",
            f"--worker={folder}",
            f"--faults={options.faults}",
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
