"""The HTTP API over a real socket, from a cache that the real loader filled."""

import asyncio
import contextlib
import json
import random
import ssl
from collections import UserDict
from datetime import UTC, datetime, timedelta

import aiohttp
import pytest

from clubhaul.api import ClusterCatalog
from clubhaul.digests import digest_of
from clubhaul.errors import InputError
from clubhaul.kube.certificates import ensure_certificate
from clubhaul_catalog_watcher.ingest.load import UnreadableError, load
from clubhaul_catalog_watcher.serve import tls
from clubhaul_catalog_watcher.serve.api import application, openapi
from clubhaul_catalog_watcher.serve.cache import Cache, ServedSnapshot
from clubhaul_catalog_watcher.serve.sync import Syncer
from clubhaul_catalog_watcher.serve.tls import listening
from clubhaul_catalog_watcher.settings import WatcherSettings
from tests.support.curation import chain, package, save

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
PLAIN = {"Accept-Encoding": "identity"}
BLOBS = [
    {"schema": "example.note", "text": "of no package, é"},
    *package("a", stable=chain("a", *(f"1.{minor}.0" for minor in range(20)))),
    *package("b", stable=chain("b", "1.0.0")),
]


def cached(cache, blobs, modified=NOON):
    (scratch := cache.folder.parent / digest_of(blobs)).mkdir()
    loaded = load(save(scratch / "source.json", blobs), scratch)
    for name in loaded.snapshot.contents.values():
        loaded.files[name].replace(cache.path(name))
    cache.serve("c", ServedSnapshot(digest_of(loaded.snapshot), modified, loaded.snapshot.contents))
    return loaded.snapshot


@pytest.fixture
def cache(tmp_path):
    (tmp_path / "cache").mkdir()
    cached(cache := Cache(tmp_path / "cache"), BLOBS)
    return cache


class Catalogs(UserDict):
    """As the watch has brought them: each that is served names its snapshot."""

    def __init__(self, cache, **snapshots):
        super().__init__(snapshots)
        self.cache = cache

    def __contains__(self, name):
        return name in self.data or name in self.cache.served

    def __getitem__(self, name):
        snapshot = self.cache.served[name].snapshot if name in self.cache.served else self.data[name]
        spec = {"source": {"type": "Image", "image": {"ref": "registry.example/c:latest"}}}
        return ClusterCatalog.model_validate(
            {"metadata": {"name": name}, "spec": spec, "status": {"snapshot": snapshot}}
        )


def serving(cache):
    return application(Syncer(cache, None, Catalogs(cache, slow=digest_of("slow"), new=None), print))


@pytest.fixture
async def client(cache):
    async with (
        listening(serving(cache), WatcherSettings()) as url,
        aiohttp.ClientSession(f"{url}/catalogs/c/api/v1/") as session,
    ):
        yield session


async def ask(client, path, headers=PLAIN, method="GET"):
    async with client.request(method, path, headers=headers) as response:
        return response.status, response.headers, await response.read()


def blobs_in(body):
    return [json.loads(line) for line in body.splitlines()]


async def test_all_gives_every_blob_plain_or_in_gzip(client):
    status, headers, body = await ask(client, "all")
    assert (status, headers["Content-Type"], blobs_in(body)) == (200, "application/jsonl", BLOBS)
    _, zipped, same = await ask(client, "all", {"Accept-Encoding": "br, gzip;q=0.5"})
    assert (zipped["Content-Encoding"], same) == ("gzip", body)
    assert int(zipped["Content-Length"]) < len(body) / 4
    assert "Content-Encoding" not in (await ask(client, "all", {"Accept-Encoding": "gzip;q=0"}))[1]
    _, head, nothing = await ask(client, "all", method="HEAD")
    assert (head["Content-Length"], nothing) == (str(len(body)), b"")


async def test_byte_ranges_cross_packages(client):
    _, headers, body = await ask(client, "all")
    for asked, part in (("0-0", body[:1]), ("40-4000", body[40:4001]), ("-500", body[-500:]), ("9-99999", body[9:])):
        assert (await ask(client, "all", {"Range": f"bytes={asked}"}))[::2] == (206, part)
    assert (await ask(client, "all", {"Range": f"bytes={len(body)}-"}))[0] == 416
    assert (await ask(client, "all", {"Range": "bytes=1-2", "If-Range": headers["ETag"]}))[0] == 206
    assert (await ask(client, "all", {"Range": "bytes=1-2", "If-Range": '"older"'}))[::2] == (200, body)


@pytest.mark.parametrize("headers", [PLAIN, {"Accept-Encoding": "gzip"}])
@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("", lambda blob: True),
        ("schema=olm.package", lambda blob: blob["schema"] == "olm.package"),
        ("package=a", lambda blob: "a" in (blob.get("package"), blob.get("name"))),
        ("name=stable", lambda blob: blob.get("name") == "stable"),
        ("schema=olm.bundle&package=a&name=a.v1.3.0", lambda blob: blob.get("name") == "a.v1.3.0"),
        ("package=nothing", lambda blob: False),
    ],
)
async def test_metas_filters_by_exact_match(client, query, wanted, headers):
    status, _, body = await ask(client, f"metas?{query}", headers)
    assert (status, blobs_in(body)) == (200, list(filter(wanted, BLOBS)))


async def test_wrong_requests(client):
    assert (await ask(client, "metas?version=1"))[0] == 400
    assert (await ask(client, "all", method="POST"))[0] == 405
    assert (await ask(client, "/catalogs/other/api/v1/all"))[0] == 404
    assert (await ask(client, "/catalogs/slow/api/v1/all"))[0] == 503


async def test_a_client_may_see_the_first_snapshot_in_the_status_before_the_replica_does(client, cache):
    assert (await ask(client, "/catalogs/new/api/v1/all"))[0] == 404
    asyncio.get_running_loop().call_later(0.2, cache.serve, "new", cache.served["c"])
    status, _, body = await ask(client, "/catalogs/new/api/v1/all")
    assert (status, blobs_in(body)) == (200, BLOBS)


@pytest.mark.parametrize("path", ["all", "metas?package=b"])
async def test_conditional_requests_notice_a_new_edition(client, cache, path):
    _, headers, _ = await ask(client, path)
    assert headers["Last-Modified"] == "Thu, 01 Jan 2026 12:00:00 GMT"
    conditions = ({"If-None-Match": headers["ETag"]}, {"If-Modified-Since": headers["Last-Modified"]})
    assert [(await ask(client, path, condition))[0] for condition in conditions] == [304, 304]
    cached(cache, BLOBS[1:], NOON + timedelta(seconds=1))
    assert [(await ask(client, path, condition))[0] for condition in conditions] == [200, 200]
    assert (await ask(client, path, {"If-Match": headers["ETag"]}))[0] == 412


async def test_a_download_outlives_its_edition_whose_files_then_go(client, cache):
    filler = random.Random(1).randbytes(2**19).hex()
    large = BLOBS + [{"schema": "example.filler", "package": f"p{n}", "text": filler} for n in range(10, 40)]
    cached(cache, large)
    async with client.get("all", headers=PLAIN) as response:
        small = cached(cache, BLOBS[1:])
        assert blobs_in(await response.read()) == large
    async with asyncio.timeout(30):
        while set(cache.folder.iterdir()) != set(map(cache.path, small.contents.values())):
            await asyncio.sleep(0.01)


def test_snapshots_share_what_did_not_change(cache):
    before = cached(cache, BLOBS[1:])
    after = cached(cache, [*BLOBS[1:-3], BLOBS[-3] | {"description": "New."}, *BLOBS[-2:]])
    assert after.changed_since(before) == ["b"]
    assert after.objects() - before.objects() == {after.contents["b"]}


def test_a_broken_package_is_set_aside_with_its_line_and_files_with_no_catalog_are_refused(tmp_path):
    (tmp_path / "one").mkdir()
    loaded = load(save(tmp_path / "c.json", [*BLOBS[:-1], BLOBS[-1] | {"properties": []}]), tmp_path / "one")
    (problem,) = loaded.problems
    assert "b is set aside" in problem
    assert f"line {len(BLOBS)}" in problem
    with pytest.raises(UnreadableError, match="no package"):
        load(save(tmp_path / "c.json", BLOBS[:1]), tmp_path)


def test_the_openapi_file_describes_every_route(cache):
    routes = {(r.resource.canonical, r.method.lower()) for r in serving(cache).router.routes()}
    assert routes == {(path, key) for path, item in openapi()["paths"].items() for key in item if key != "parameters"}


def issue(folder):
    """Write a certificate from a new authority, and return the authority."""
    issued = ensure_certificate(None, ["localhost"], datetime.now(UTC))
    for name in ("tls.crt", "tls.key"):
        (folder / name).write_bytes(issued[name])
    return issued["ca.crt"].decode()


async def test_tls_with_a_certificate_that_is_renewed(cache, tmp_path, monkeypatch):
    monkeypatch.setattr(tls, "_RENEWAL_CHECK_SECONDS", 0.05)
    settings = WatcherSettings(catalog_tls_cert_file=tmp_path / "tls.crt", catalog_tls_key_file=tmp_path / "tls.key")

    async def trusted(url, authority):
        with contextlib.suppress(aiohttp.ClientConnectorCertificateError):
            async with aiohttp.ClientSession() as session:
                context = ssl.create_default_context(cadata=authority)
                async with session.get(
                    f"{url}/catalogs/c/api/v1/all", ssl=context, server_hostname="localhost"
                ) as response:
                    return blobs_in(await response.read()) == BLOBS
        return False

    with pytest.raises(InputError, match="no certificate and key"):
        await listening(serving(cache), settings).__aenter__()
    first = issue(tmp_path)
    async with listening(serving(cache), settings) as url, asyncio.timeout(60):
        assert await trusted(url, first)
        # A check that fails in an unforeseen way is not the last.
        with monkeypatch.context() as patch:
            crashed = asyncio.Event()
            patch.setattr(tls, "_context", lambda *_: crashed.set() or 1 / 0)
            issue(tmp_path)
            await crashed.wait()
        second = issue(tmp_path)
        while not await trusted(url, second):
            await asyncio.sleep(0.2)
        assert not await trusted(url, first)
