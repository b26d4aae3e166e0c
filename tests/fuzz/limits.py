"""Input past each limit that the docs state, through the command or the fetcher that meets it, at the defaults."""

import asyncio
import gzip
import os
import tarfile
import zipfile
from collections.abc import Callable
from typing import NamedTuple

import zstandard
from aiohttp import web

from clubhaul.api.source import Source
from clubhaul.errors import ClubhaulError
from clubhaul.sources.fetch import Fetcher
from clubhaul.sources.settings import SourceSettings
from clubhaul_catalog_watcher.ingest.load import load
from clubhaul_dev import sample
from tests.support.curation import save
from tests.support.in_process import clubhaul
from tests.support.sources import write
from tests.unit.test_bad_bundles import NESTED, TWENTY, aliased, crowd, one, rule

MIB = 2**20
MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: m%d}\na: %s\n"


class Limit(NamedTuple):
    make: Callable
    run: Callable
    saying: str


def command(*arguments):
    def run(folder):
        done = clubhaul(*(str(argument).format(folder) for argument in arguments), expect=None)
        return done.stdout + done.stderr

    return run


def fetch(image=False, **settings):
    async def run(folder):
        async def answer(request):
            if (folder / "source").exists():
                return web.FileResponse(folder / "source")
            await (response := web.StreamResponse()).prepare(request)
            while True:
                await response.write(b" ")
                await asyncio.sleep(0.1)

        await (runner := web.ServerRunner(web.Server(answer, handler_cancellation=True), shutdown_timeout=0.1)).setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        host = f"127.0.0.1:{runner.addresses[0][1]}"
        archive = Source.model_validate({"type": "HTTP", "http": {"url": f"http://{host}/source"}})
        try:
            await Fetcher(SourceSettings(**settings), None, "").fetch(
                Source.of_image(f"{host}/a") if image else archive, folder / "out"
            )
        except ClubhaulError as error:
            return str(error)
        finally:
            await runner.cleanup()
        return "It was fetched."

    return lambda folder: asyncio.run(run(folder))


def watcher_load(folder):
    (folder / "scratch").mkdir()
    try:
        load(folder / "c.json", folder / "scratch")
    except ClubhaulError as error:
        return str(error)
    return "It was loaded."


def files(make):
    return lambda folder: write(folder, make())


def blobs(make):
    return lambda folder: save(folder / "c.json", make())


def sparse(name, size):
    return lambda folder: os.truncate(write(folder, {name: "a: b"}) / name, size)


def member(name, size=0, kind=tarfile.REGTYPE, to=""):
    info = tarfile.TarInfo(name)
    info.size, info.type, info.linkname = size, kind, to
    return info.tobuf() + bytes(-(-size // 512) * 512 if size <= MIB else 0)


def tar(make, compress=lambda data: gzip.compress(data, 1)):
    return files(lambda: {"source": compress(b"".join(make()) + bytes(1024))})


def nested(depth):
    return {"all": {"constraints": [nested(depth - 1)]}} if depth else {"package": {"packageName": "a"}}


def constraint(value):
    return blobs(lambda: one("a", {"type": "olm.constraint", "value": value}))


def large_registry_bundle(folder):
    sample.write_bundle(folder, "app", "1.0.0")
    write(folder, {f"manifests/{n}.yaml": MAP % (n, "x" * 14 * MIB) for n in range(5)})


def large_export(folder):
    with zipfile.ZipFile(folder / "h.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("manifest.json", b" " * 200 * MIB)


BUNDLE, CATALOG = command("bundle", "validate", "{}"), command("catalog", "validate", "{}")
PLAN = command("plan", "a", "--catalog", "{}")
_HEAVY = [rule(f"{TWENTY}.exists(a, {TWENTY}.exists(b, a * b == {400 + n}))") for n in range(300)]
LIMITS = {
    "download": Limit(sparse("source", 2**30 + 1), fetch(), "larger than 1.0 GiB"),
    "unpacked": Limit(tar(lambda: [member("a", 2**30 + 1)], zstandard.compress), fetch(), "unpacks to more"),
    "links": Limit(
        tar(lambda: [member("a", MIB), *(member(f"l{n}", 0, tarfile.SYMTYPE, "a") for n in range(1100))]),
        fetch(),
        "unpacks to more",
    ),
    "files": Limit(tar(lambda: (member(f"manifests/{n}", 1) for n in range(50_100))), fetch(), "50,000 files"),
    "folders": Limit(tar(lambda: (member(f"{n}/{'a/' * 60}b") for n in range(2000))), fetch(), "50,000 files"),
    "path": Limit(tar(lambda: [member("a/" * 70 + "b")]), fetch(), "too long or too deep"),
    "tar-header": Limit(tar(lambda: [member("a" * 50 * MIB)]), fetch(), "1 MiB of headers"),
    "manifest": Limit(sparse("source", 100 * MIB), fetch(image=True), "larger than 4 MiB"),
    # The defaults of these two would take minutes.
    "fetch-time": Limit(files(dict), fetch(fetch_timeout_seconds=1), "longer than 1 seconds"),
    "fetch-speed": Limit(files(dict), fetch(slow_fetch_seconds=1), "CLUBHAUL_MIN_FETCH_BYTES_PER_SECOND"),
    "bundle-aliases": Limit(
        files(lambda: {"manifests/a.yaml": "---\n".join(aliased(n, 3000, "x" * 20_000) for n in range(100))}),
        BUNDLE,
        "aliases are over the limit",
    ),
    "bundle-values": Limit(
        files(lambda: {f"manifests/{n}.yaml": MAP % (n, f"[{'1,' * 400_000}]") for n in range(50)}),
        BUNDLE,
        "manifests together pass the limit",
    ),
    "bundle-text": Limit(
        files(lambda: {f"manifests/{n}.yaml": MAP % (n, "x" * 15 * MIB) for n in range(18)}),
        BUNDLE,
        "manifests together pass the limit",
    ),
    "bundle-document": Limit(sparse("manifests/a.yaml", 900 * MIB), BUNDLE, "over 16 MiB"),
    "registry-bundle": Limit(large_registry_bundle, BUNDLE, "64 MiB at most"),
    "blob": Limit(files(lambda: {"c.json": f'{{"a": "{"x" * 70 * MIB}"}}'}), CATALOG, "limit of 64 MiB"),
    "blob-values": Limit(
        blobs(lambda: one("a", {"type": "x", "value": [{}] * 10_000_000})), CATALOG, "limit of 2,000,000 values"
    ),
    "package-values": Limit(
        blobs(lambda: one("a", *({"type": f"x{n}", "value": [{}] * 400_000} for n in range(30)))),
        CATALOG,
        "properties pass the limit",
    ),
    "catalog-values": Limit(
        blobs(lambda: [b for n in range(12) for b in one(f"p{n}", {"type": "x", "value": [0] * 1_000_000})]),
        watcher_load,
        "limit of 10,000,000 values",
    ),
    "yaml-values": Limit(files(lambda: {"c.yaml": f"a: [{'[],' * 3_000_000}]"}), CATALOG, "limit of 2,000,000 values"),
    "yaml-file": Limit(sparse("c.yaml", 257 * MIB), CATALOG, "limit of 256 MiB"),
    "yaml-nesting": Limit(files(lambda: {"c.yaml": "a: " + "[" * MIB}), CATALOG, "limit of 200 levels"),
    "json-nesting": Limit(files(lambda: {"c.json": '{"a":' * MIB}), CATALOG, "limit of 200 levels"),
    "catalog-aliases": Limit(
        files(lambda: {f"{n}.yaml": aliased(n, 400, "[" + "[]," * 200 + "]") for n in range(500)}),
        CATALOG,
        "aliases are over the limit",
    ),
    "constraint-depth": Limit(constraint(nested(11)), PLAN, "limit of 10 levels"),
    "constraint-terms": Limit(constraint({"any": {"constraints": [nested(0)] * 50_000}}), PLAN, "256 terms"),
    "rule-length": Limit(constraint({"cel": {"rule": "true && " * MIB + "true"}}), PLAN, "4096 characters"),
    "rule-loops": Limit(constraint({"cel": {"rule": " && ".join(["[1].all(a, true)"] * 17)}}), PLAN, "16 loops"),
    "rule-iterations": Limit(constraint({"cel": {"rule": f"{TWENTY}.exists(d, {NESTED})"}}), PLAN, "10,000 iterations"),
    "rule-steps": Limit(blobs(lambda: crowd(6000) + one("a", rule(NESTED))), PLAN, "2,000,000 steps"),
    "many-rules": Limit(blobs(lambda: crowd(1000) + one("a", *_HEAVY)), PLAN, "a cannot be installed"),
    "export-member": Limit(large_export, command("audit", "verify", "--from", "{}/h.zip"), "more than 67108864 bytes"),
}


def try_limit(name, folder):
    said = LIMITS[name].run(folder)
    assert LIMITS[name].saying in said, said[:500]
