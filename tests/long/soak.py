"""Years in fast motion: the community catalog changes daily, 50 extensions upgrade monthly, and each year is trimmed.

Time itself is not simulated. The catalog loses its descriptions, icons and examples, which no decision reads and no old
snapshot keeps, since pulling them a thousand times would take hours.
"""

import json
import random
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from clubhaul.api import ClusterCatalog
from clubhaul.bus.usage import usage
from clubhaul_dev import sample
from clubhaul_dev.layout import SERVICES
from clubhaul_dev.processes import Process
from tests.support import fleet
from tests.support.data import CHECK, real_data
from tests.support.stack import CONFIGS_LABEL, running_stack
from tests.support.waiting import eventually

EXTENSIONS = [f"op{number:02}" for number in range(50)]
CHANGED_DAILY, VOLUME_MIB, GROWTH_PERCENT, RESYNC_SECONDS = 3, 7 * 1024, 10, 30


def slim(blob):
    blob.pop("icon", None)
    blob.pop("description", None)
    blob.pop("relatedImages", None)
    for item in blob.get("properties", ()):
        if item["type"] == "olm.csv.metadata":
            item["value"] = {
                k: v for k, v in item["value"].items() if k in ("installModes", "minKubeVersion", "labels")
            }
    return blob


class World:
    def __init__(self, stack):
        self.stack, self.chance, self.versions, self.packages = stack, random.Random(1), [], {}
        with (real_data() / "community/catalog.json").open("rb") as lines:
            for blob in map(slim, map(json.loads, lines)):
                self.packages.setdefault(blob.get("package") or blob["name"], []).append(blob)
        self.community = sorted(self.packages)
        self.encoded = {name: self._encode(name) for name in self.community}
        self.folder = stack.scratch()

    def _encode(self, name):
        return msgspec.json.Encoder().encode_lines(self.packages[name])

    def release(self):
        self.versions.append(version := f"1.{len(self.versions)}.0")
        for name in EXTENSIONS:
            self.stack.push_sample(name, version)
            self.packages[name] = sample.catalog_blobs(name, self.versions)
            self.encoded[name] = self._encode(name)

    def day(self, number):
        for name in self.chance.sample(self.community, CHANGED_DAILY):
            bundle = [blob for blob in self.packages[name] if blob["schema"] == "olm.bundle"][-1]
            bundle["image"] = f"registry.example/rebuilt/{name}:day{number}"
            self.encoded[name] = self._encode(name)
        (self.folder / "catalog.json").write_bytes(b"".join(self.encoded.values()))
        image = f"registry.example/soak:day{number}"
        ref = self.stack.push(self.folder, image, prefix="configs", labels={CONFIGS_LABEL: "/configs"})
        self.stack.apply_catalog("community", ref)
        self.stack.wait_for(ClusterCatalog, "community", "Progressing", reason="Succeeded", seconds=600)


def resting_memory(stack):
    """Without the pages of files, which the kernel may drop and so hide a leak."""
    time.sleep(1.5 * RESYNC_SECONDS)
    found = {name: Process(stack.folder, name).find().memory_info() for name in SERVICES}
    return {name: (memory.rss - memory.shared) / 2**20 for name, memory in found.items()}


def stored(stack):
    return {
        found.store: round(found.used / 2**20, 1) for found in stack.run(usage(stack.bus.jetstream, stack.bus.settings))
    }


def live(stack, days, archives):
    """Returns each service's memory after its first upgrades and at the end, and the most MiB that NATS held."""
    world, first, peak = World(stack), None, 0
    world.release()
    world.day(0)
    fleet.install(stack, EXTENSIONS)
    fleet.wait_all(stack, EXTENSIONS, "1.0.0")
    for day in range(1, days + 1):
        if monthly := day * 12 // 365 > (day - 1) * 12 // 365:
            world.release()
        world.day(day)
        if monthly:
            fleet.wait_all(stack, EXTENSIONS, world.versions[-1])
            first = first or resting_memory(stack)
            peak = max(peak, sum(stored(stack).values()))
            print(f"day {day}: MiB {stored(stack)}", flush=True)
        if day % 365 == 0:
            stack.clubhaul("audit", "trim", "--before", "now", "--to", archives / f"{day}.zip")
    return first, resting_memory(stack), peak


def main(years):
    if not CHECK.exists():
        return print("Skipped: the community catalog is absent.")
    settings = {"collect_seconds": 60, "resync_seconds": RESYNC_SECONDS}
    with tempfile.TemporaryDirectory() as scratch, running_stack(Path(scratch, "stack"), **settings) as stack:
        (archives := Path(scratch, "archives")).mkdir()
        first, last, peak = live(stack, 365 * years, archives)
        growth = {name: 100 * (last[name] / first[name] - 1) for name in SERVICES}
        for name in SERVICES:
            print(
                f"{name}: {first[name]:.1f} MiB, then {last[name]:.1f} ({growth[name]:+.1f}%, at most {GROWTH_PERCENT})"
            )
        print(f"NATS held at most {peak:.0f} MiB of {VOLUME_MIB}.", flush=True)
        eventually(lambda: sum(stored(stack).values()) < peak / 2, 300, lambda: stored(stack))
        print(f"After the last trim it holds {stored(stack)}.")
        (key := Path(scratch, "key.pem")).write_text(stack.clubhaul("audit", "key").stdout)
        print(stack.clubhaul("audit", "verify", "--archive", archives, "--key", key).stdout, end="")
        print(stack.clubhaul("audit", "replay", "--archive", archives).stdout, end="")
    return peak > VOLUME_MIB or max(growth.values()) > GROWTH_PERCENT


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
