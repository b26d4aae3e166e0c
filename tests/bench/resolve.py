"""Validation and resolution, as ratios to json.loads over the community catalog. Times are CPU times."""

import gc
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from clubhaul import Catalog, Want, resolve
from tests.bench.catalog_watcher import edit
from tests.support.blobs import needs, package
from tests.support.data import CHECK, real_data
from tests.support.programs import CLUBHAUL
from tests.support.units import unit

# A child's peak memory starts at its parent's, so a small process does the measuring.
METER = (
    "import resource as r, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
    "u = r.getrusage(r.RUSAGE_CHILDREN); print(u.ru_utime + u.ru_stime, u.ru_maxrss / 1024)"
)


def process(*arguments):
    """The seconds and peak MiB of one whole command."""
    command = [sys.executable, "-S", "-c", METER, CLUBHAUL, *arguments]
    return tuple(map(float, subprocess.check_output(command).split()))


def seconds(work, *arguments, **options):
    start = time.process_time()
    work(*arguments, **options)
    return time.process_time() - start


def dense(packages, versions=10, edges=6):
    """Each release needs a window of versions of several later packages, so that many choices must be undone."""
    chance = random.Random(1)

    def demands(number, version):
        later = range(number + 1, min(number + 30, packages))
        for other in chance.sample(later, min(edges, len(later))):
            low, high = version - chance.randint(1, 6), version + chance.randint(0, 2) - (version > 2)
            yield needs(f"p{other}", f">={max(low, 0)}.0.0 <={high}.0.0")

    for number in range(packages):
        yield from package(f"p{number}", {f"{v}.0.0": list(demands(number, v)) for v in range(1, versions + 1)})


def questions(catalog):
    """For each package: an install, an install in a range, and an upgrade from the middle of each channel."""
    for name, found in catalog.packages.items():
        yield Want(name), {}
        for channel, entries in found.channels.items():
            version = found.bundles[entries[len(entries) // 2].name].version
            yield Want(name, [channel], f"<={version}"), {}
            yield Want(name, [channel]), {name: version}


def measure(data, scratch):
    source = data / "community/catalog.json"
    one = unit(source)
    print(f"one unit: {one:.2f} s")
    took, memory = process("catalog", "validate", source)
    yield "validate community, units", took / one, 2
    yield "validate community, MiB", memory, 120
    yield "validate v4.20 YAML, units", process("catalog", "validate", data / "v4.20")[0] / one, 1.5

    catalog = Catalog.load(source)
    costs = sorted(seconds(resolve, [catalog], [want], installed=now) for want, now in questions(catalog))
    yield "one resolution, median, milliunits", statistics.median(costs) * 1000 / one, 0.5
    yield "one resolution, p99, milliunits", costs[len(costs) * 99 // 100] * 1000 / one, 10
    catalog = Catalog.load(source)
    gc.collect()
    yield "all packages at once, units", seconds(resolve, [catalog], list(map(Want, catalog.packages))) / one, 1

    with (scratch / "large.json").open("wb") as sink:
        for copy in range(10):
            with source.open("rb") as lines:
                sink.writelines(edit(line, copy, None, "") for line in lines)
    for size in (200, 2000):
        (scratch / f"{size}.json").write_text("\n".join(map(json.dumps, dense(size))))
    for name, command, small, large in (
        ("validate ten times community", ("catalog", "validate"), source, "large.json"),
        ("plan on ten times community", ("plan", "kuadrant-operator", "--catalog"), source, "large.json"),
        ("plan on 2,000 dense packages against 200", ("plan", "p0", "--catalog"), scratch / "200.json", "2000.json"),
    ):
        before, after = process(*command, small), process(*command, scratch / large)
        yield f"{name}, time ratio", after[0] / before[0], 12
        yield f"{name}, memory ratio", after[1] / before[1], 12


def main():
    if not CHECK.exists():
        print(f"Skipped: the real operator data is absent: no {CHECK}")
        return 0
    missed = 0
    with tempfile.TemporaryDirectory() as scratch:
        for name, value, most in measure(real_data(), Path(scratch)):
            print(f"{name}: {value:.2f} (at most {most}){' MISSED' if value > most else ''}", flush=True)
            missed += value > most
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
