"""Replay and verify 100,000 events, 10,000 of them decisions on the community catalog, from NATS and from an export."""

import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from clubhaul.audit.anchor import FORMAT, Anchor, Head, seal
from clubhaul.audit.archive import Archive
from clubhaul.audit.history import Origin
from clubhaul.bus import Bus, BusSettings
from clubhaul.bus.history import StreamHistory
from clubhaul.catalog import Catalog
from clubhaul.digests import canonical, digest, digest_of
from clubhaul.resolve import RULES, CatalogRef, Facts, Installed, Request, Want, decide
from tests.support.blobs import take_snapshot
from tests.support.data import CHECK, real_data
from tests.support.histories import Copy, nats_server, sign
from tests.support.programs import CLUBHAUL, clubhaul, run
from tests.support.units import unit

DECISIONS, EVENTS, SNAPSHOTS = 10_000, 100_000, 100
MOST_UNITS, MOST_MIB = 30, 200
START = datetime(2026, 1, 1, tzinfo=UTC)


def snapshots(packages, chance, objects):
    """Each differs from the one before in three packages."""
    snapshot, indexes = take_snapshot(packages)
    objects |= indexes
    for number in range(SNAPSHOTS):
        changed = {
            name: msgspec.structs.replace(packages[name], deprecation=f"Notice {number}.")
            for name in chance.sample(sorted(packages), 3)
        }
        packages, (part, indexes) = packages | changed, take_snapshot(changed)
        snapshot = msgspec.structs.replace(snapshot, packages=snapshot.packages | part.packages)
        objects |= indexes | {digest_of(snapshot): canonical(snapshot)}
        yield digest_of(snapshot), packages


def make_history(catalog):
    """Installs and upgrades from random bundles of random packages, each with its pivot and some corrected drift."""
    chance, log, objects, prior = random.Random(1), [], {}, {}
    packages = dict(Catalog.load(catalog).packages)
    names = sorted(name for name, package in packages.items() if package.bundles)

    def add(topic, name, data):
        event = {
            "specversion": "1.0",
            "source": "/clubhaul/bench",
            "type": f"dev.clubhaul.{topic}.v1",
            "subject": name,
            "time": (START + timedelta(minutes=len(log))).isoformat(),
            "datacontenttype": "application/json",
            "causationid": log[-1]["id"] if log else "resync",
            "traceparent": f"00-{chance.randbytes(16).hex()}-{chance.randbytes(8).hex()}-01",
            "data": {"uid": name} | data,
        }
        log.append(event | {"id": seal(event)})
        return log[-1]

    position = 0
    for snapshot, offered in snapshots(packages, chance, objects):
        for package in chance.choices(names, k=DECISIONS // SNAPSHOTS):
            name = f"{package}-{chance.randrange(3)}"
            bundle = chance.choice(list(offered[package].bundles.values()))
            installed = (Installed(name, bundle, "community"),) if chance.random() < 0.9 else ()
            wants, refs = (Want(package, name=name),), (CatalogRef("community", snapshot),)
            request = Request(RULES, wants, refs, installed, Facts("1.34.3"))
            choice, inputs = decide(request, {snapshot: offered}).choice(name), canonical(request)
            position += 1
            data = {"generation": 1, "inputsDigest": digest(inputs), "inputs": json.loads(inputs)}
            data |= {"choice": json.loads(canonical(choice)), "explanation": choice.explain()}
            decided = add(
                "resolution.decided", name, data | {"chain": {"history": "bench", "position": position} | prior}
            )
            prior = {"prior": decided["id"], "priorTime": decided["time"]}
            for verb in ("started", "completed") if choice.bundle else ():
                pivot = {"package": package, "bundle": choice.bundle.name, "version": choice.bundle.version}
                add(f"pivot.{verb}", name, pivot | {"decision": decided["id"]})
            while len(log) < position * EVENTS // DECISIONS:
                drift = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name, "recreated": False}
                add("drift.corrected", name, drift | {"fields": ["spec.replicas"]})
    anchor = Anchor(FORMAT, (Head("bench", position, prior["prior"]),))
    return sign(Copy(Origin("bench", START, anchor=anchor), log, objects))


def measure(*arguments, env):
    """A command's output, its CPU seconds and its peak MiB."""
    with subprocess.Popen([CLUBHAUL, *arguments], env=os.environ | env, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


async def log_times(history):
    """Seconds for each event of the whole log, and for each of some single extensions' logs."""
    start = time.perf_counter()
    names = [event.subject async for event in history.events()]
    whole, start = time.perf_counter() - start, time.perf_counter()
    chosen = random.Random(1).sample(sorted(set(names)), 20)
    count = sum([1 for name in chosen async for _ in history.events(name=name)])
    return count / len(chosen), (time.perf_counter() - start) / len(chosen) / whole


async def compare_logs(export, url):
    with Archive.open(export) as archive:
        found = {"export": await log_times(archive)}
    async with Bus.connect(BusSettings(nats_url=url)) as bus:
        return found | {"NATS": await log_times(await StreamHistory.open(bus))}


def main():
    if not CHECK.exists():
        print(f"Skipped: no {CHECK}.")
        return 0
    catalog, missed = real_data() / "community/catalog.json", False
    with tempfile.TemporaryDirectory() as scratch, nats_server(Path(scratch, "nats")) as address:
        export, url = Path(scratch, "history.zip"), f"nats://{address}"
        # In a process of its own, since a child's peak memory starts at its parent's.
        run(sys.executable, "-m", "tests.bench.audit", export)
        env = {"CLUBHAUL_NATS_URL": url, "KUBECONFIG": os.devnull}
        clubhaul("audit", "import", export, env=env)
        one = unit(catalog)
        print(f"one unit: {one:.2f} s of CPU; the export has {export.stat().st_size / 2**20:.1f} MiB")
        # There is no cluster, so NATS is verified without an anchor, and so without its signature.
        for source, options, found in (("NATS", [], ["unanchored"]), ("export", ["--from", export], [])):
            replayed, replaying, replay_mib = measure("audit", "replay", *options, env=env)
            verified, verifying, verify_mib = measure("audit", "verify", "-o", "json", *options, env=env)
            assert replayed.startswith(f"{DECISIONS} of {DECISIONS} "), replayed
            verified = json.loads(verified)
            assert (verified["events"], [f["kind"] for f in verified["findings"]]) == (EVENTS, found), verified
            units, mib = (replaying + verifying) / one, max(replay_mib, verify_mib)
            missed |= units > MOST_UNITS or mib > MOST_MIB
            print(
                f"{source}: replay {replaying / one:.1f} + verify {verifying / one:.1f} = {units:.1f} units "
                f"(at most {MOST_UNITS}), {mib:.0f} MiB (at most {MOST_MIB})"
            )
        for source, (events, share) in asyncio.run(compare_logs(export, url)).items():
            print(f"{source}: one extension has {events / EVENTS:.2%} of the events and takes {share:.2%} of the time")
    return missed


if __name__ == "__main__":
    if sys.argv[1:]:
        make_history(real_data() / "community/catalog.json").save(Path(sys.argv[1]))
    else:
        sys.exit(main())
