"""The image and Git clients. A scripted registry covers the answers that docker-registry never gives."""

import asyncio
import contextlib
import json
import time

import asyncssh
import pytest
import zstandard
from aiohttp import web

from clubhaul.api.source import GitRef, Source
from clubhaul.digests import digest
from clubhaul.errors import ClubhaulError
from clubhaul.sources.credentials import Hosts, read_docker_config, user_keychain
from clubhaul.sources.fetch import Fetcher
from clubhaul.sources.git import Git
from clubhaul.sources.git_remote import prepare_remote
from clubhaul.sources.images import CATALOG_LABEL, Images
from clubhaul.sources.limits import limited
from clubhaul.sources.secrets import SourceSecret
from clubhaul.sources.settings import SourceSettings
from clubhaul.sources.tree import staged
from clubhaul.sources.web import ThrottledError, Web
from tests.support.source_servers import BASIC, PASSWORD, USER, Trickle, docker_config, running_servers
from tests.support.sources import read, tar_of, write

DOCKER = "application/vnd.docker.distribution.manifest.v2+json"
LOGIN = {"username": USER, "password": PASSWORD + "\n"}


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with running_servers(tmp_path_factory.mktemp("servers")) as running:
        yield running


class Scripted:
    """A registry that serves `blobs`, unless `before` answers first."""

    def __init__(self, servers, before=lambda request: None):
        self.blobs, self.seen, self.before = {}, [], before
        self.host = servers.serve(self._answer)
        self.ref = f"{self.host}/app:1"

    def add(self, data, **fields):
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        self.blobs["1"] = self.blobs[digest(data)] = data
        return {"digest": digest(data), "size": len(data), **fields}

    def image(self, *layers, labels=None, **fields):
        described = [self.add(layer, mediaType="application/vnd.docker.image.rootfs.diff.tar.gzip") for layer in layers]
        config = self.add({"config": {"Labels": labels}})
        return self.add({"schemaVersion": 2, "mediaType": DOCKER, "config": config, "layers": described}, **fields)

    async def _answer(self, request):
        self.seen.append((request.method, request.path, request.headers.get("Authorization")))
        if (early := self.before(request)) is not None:
            return early
        data = self.blobs[request.path.rpartition("/")[2]]
        return web.Response(body=data, headers={"Docker-Content-Digest": digest(data)})


def keychain(host, password=PASSWORD):
    return read_docker_config(docker_config(host, password).encode(), "test")


async def pull(ref, target, logins=None, folder_label=None, **settings):
    async with Images(SourceSettings(**settings), logins) as images:
        await images.pull(ref, target, folder_label=folder_label)
    return read(target)


async def test_a_private_registry_needs_its_authority_and_its_password(servers, tmp_path):
    ref, logins = f"{servers.registry}/team/app:1", keychain(servers.registry)
    async with Images(SourceSettings(source_ca_file=servers.ca), logins) as images:
        pinned = await images.push(write(tmp_path / "in", {"a": "1"}), ["a"], ref)
        assert pinned == await images.push(write(tmp_path / "again", {"a": "1"}), ["a"], ref)
        assert pinned == await images.resolve(ref)
    target = tmp_path / "out"
    with pytest.raises(ClubhaulError, match="CLUBHAUL_SOURCE_CA_FILE"):
        await pull(ref, target, logins)
    with pytest.raises(ClubhaulError, match="wants credentials"):
        await pull(ref, target, source_ca_file=servers.ca)
    with pytest.raises(ClubhaulError, match="refused the credentials"):
        await pull(ref, target, keychain(servers.registry, "wrong"), source_ca_file=servers.ca)
    assert await pull(pinned, target, logins, source_ca_file=servers.ca) == {"a": "1"}


async def test_the_command_line_asks_dockers_credential_program(servers, tmp_path, monkeypatch):
    answer = json.dumps({"Username": USER, "Secret": PASSWORD})
    write(tmp_path, {"config.json": '\ufeff{"credsStore": "x"}', "docker-credential-x": f"#!/bin/sh\necho '{answer}'"})
    (tmp_path / "docker-credential-x").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    for name in ("REGISTRY_AUTH_FILE", "XDG_RUNTIME_DIR"):
        monkeypatch.delenv(name, raising=False)
    async with Images(SourceSettings(source_ca_file=servers.ca), user_keychain()) as images:
        assert "@sha256:" in await images.push(tmp_path, ["config.json"], f"{servers.registry}/team/other:1")
    # A pull secret names no program.
    assert not read_docker_config(b'{"credsStore": "x"}', "a Secret").programs


async def test_a_token_is_fetched_once_and_does_not_follow_a_redirect(servers, tmp_path):
    storage = Scripted(servers)

    def guard(request):
        if request.path == "/token":
            assert (request.headers["Authorization"], request.query["scope"]) == (BASIC, "repository:app:pull")
            return web.json_response({"access_token": "t"})
        if request.headers.get("Authorization") != "Bearer t":
            challenge = f'Bearer realm="http://{registry.host}/token",service="s"'
            return web.Response(status=401, headers={"WWW-Authenticate": challenge})
        moved = web.Response(status=307, headers={"Location": f"http://{storage.host}{request.path}"})
        return moved if "/blobs/" in request.path else None

    registry = Scripted(servers, guard)
    registry.image(tar_of({"a": "1"}))
    storage.blobs = registry.blobs
    assert await pull(registry.ref, tmp_path, keychain(registry.host)) == {"a": "1"}
    assert [authorization for *_, authorization in storage.seen] == [None, None]
    assert sum(path == "/token" for _, path, _ in registry.seen) == 1


async def test_a_host_that_is_redirected_to_gets_an_anonymous_token_of_its_own(servers, tmp_path):
    def guard(request):
        if request.path == "/token":
            assert dict(request.query) == {"service": "far", "scope": "repository:far/app:pull"}
            return web.json_response({"token": "anonymous"})
        if request.headers.get("Authorization") != "Bearer anonymous":
            challenge = f'Bearer realm="http://{far.host}/token",service="far",scope="repository:far/app:pull"'
            return web.Response(status=401, headers={"WWW-Authenticate": challenge})
        return None

    def front(request):
        if request.headers.get("Authorization") != BASIC:
            return web.Response(status=401, headers={"WWW-Authenticate": "Basic"})
        return web.Response(status=307, headers={"Location": f"http://{far.host}/v2/far{request.path[3:]}"})

    far, near = Scripted(servers, guard), Scripted(servers, front)
    far.image(tar_of({"a": "1"}))
    assert await pull(near.ref, tmp_path / "a", keychain(near.host)) == {"a": "1"}
    assert {authorization for *_, authorization in far.seen} == {None, "Bearer anonymous"}
    assert [authorization for _, path, authorization in far.seen if path == "/token"] == [None]
    assert {authorization for *_, authorization in near.seen} == {None, BASIC}

    far.before = lambda _: web.Response(status=401, headers={"WWW-Authenticate": "Basic"})
    with pytest.raises(ClubhaulError, match=f"redirects to {far.host}, which"):
        await pull(near.ref, tmp_path / "b", keychain(near.host))
    assert BASIC not in {authorization for *_, authorization in far.seen}


async def test_a_refresh_token_does_not_follow_a_redirect(servers, tmp_path):
    def guard(request):
        if request.path == "/token":
            return web.Response(status=307, headers={"Location": f"http://{other.host}/token"})
        return web.Response(status=401, headers={"WWW-Authenticate": f'Bearer realm="http://{registry.host}/token"'})

    other, registry = Scripted(servers, lambda _: web.json_response({"token": "t"})), Scripted(servers, guard)
    logins = read_docker_config(json.dumps({"auths": {registry.host: {"identitytoken": "r"}}}).encode(), "test")
    with pytest.raises(ClubhaulError, match="redirects a login to another host"):
        await pull(registry.ref, tmp_path, logins)
    assert not other.seen


async def test_retry_after_is_obeyed_and_a_long_one_is_handed_back(servers):
    waits = ["1"]
    registry = Scripted(
        servers, lambda _: web.Response(status=429, headers={"Retry-After": waits.pop()}) if waits else None
    )
    registry.image(tar_of({"a": "1"}))
    async with Images(SourceSettings()) as images:
        start = time.monotonic()
        await images.resolve(registry.ref)
        assert time.monotonic() - start >= 1
        assert [method for method, *_ in registry.seen] == ["HEAD", "HEAD"]
        waits.append("900")
        with pytest.raises(ThrottledError, match="900 seconds"):
            await images.resolve(registry.ref)


async def test_an_index_gives_any_real_platform_and_never_an_attestation(servers, tmp_path):
    registry = Scripted(servers)
    proof = registry.image(tar_of({"c/proof": ""}), platform={"os": "unknown", "architecture": "unknown"})
    layers = tar_of({"c/a": "1", "c/b": "1", "bin/x": ""}), zstandard.compress(tar_of({"c/.wh.b": ""}, ""))
    real = registry.image(*layers, labels={CATALOG_LABEL: "/c"}, platform={"os": "linux", "architecture": "s390x"})
    registry.add({"manifests": [proof, real]})
    assert await pull(registry.ref, tmp_path / "a", folder_label=CATALOG_LABEL) == {"a": "1"}
    registry.add({"manifests": [proof]})
    with pytest.raises(ClubhaulError, match="only attestations"):
        await pull(registry.ref, tmp_path / "b")


@pytest.mark.parametrize("position", range(3), ids=["layer", "config", "manifest"])
async def test_a_wrong_digest_is_refused_and_not_remembered(servers, tmp_path, position):
    registry = Scripted(servers)
    pinned = f"{registry.host}/app@{registry.image(tar_of({'a': '1'}))['digest']}"
    good = dict(registry.blobs)
    registry.blobs[[name for name in good if name != "1"][position]] += b" "
    with pytest.raises(ClubhaulError, match="sent content with the digest"):
        await pull(pinned, tmp_path)
    assert not list(tmp_path.iterdir())
    registry.blobs = good
    assert await pull(pinned, tmp_path) == {"a": "1"}


async def test_a_proxy_is_used(servers, tmp_path, monkeypatch):
    proxy = Scripted(servers)
    proxy.image(tar_of({"a": "1"}))
    monkeypatch.setenv("http_proxy", f"http://{proxy.host}")
    monkeypatch.setenv("no_proxy", "other.invalid")
    assert await pull("registry.invalid/app:1", tmp_path, plain_http_registries="registry.invalid") == {"a": "1"}


async def fetch(servers, folder, repository, secret, directory="", settings=None, **ref):
    """Returns the commit and the files. The limits and guards are those of `settings`."""
    chosen = SourceSettings(source_ca_file=servers.ca, **settings or {})
    home = folder / str(len(list(folder.iterdir())))
    home.mkdir()
    async with limited(chosen) as budget, contextlib.aclosing(Web(chosen)) as client:
        data = {key: value.encode() for key, value in secret.items()}
        named = SourceSecret("login" if secret else "", data, Hosts("login", ("127.0.0.1", "localhost")))
        git = Git(await prepare_remote(client, repository, named, home), budget)
        with staged(target := home.with_suffix(".out"), budget) as tree:
            commit = await git.fetch(GitRef(**ref), directory, tree)
            tree.write(target)
        assert await git.resolve(GitRef(**ref)) in (commit, None)
    return commit, read(target)


@pytest.fixture(scope="module")
def commits(servers):
    first = servers.commit({"b/a": "1\r\n", ".gitattributes": "b/a export-ignore\n"}, tag="v1")
    servers.commit({"b/a": "2"})
    (servers.folder / "repo.git/b/l").symlink_to("a")
    (servers.folder / "repo.git/out").symlink_to(servers.ca)
    return first, servers.commit({"b/a": "3"})


@pytest.mark.parametrize("way", ["https", "named and moved", "ssh"])
async def test_git_by_branch_tag_and_commit(servers, commits, tmp_path, way):
    url, secret = {
        "https": (servers.https, LOGIN),
        "named and moved": (servers.https.replace("127.0.0.1", "localhost") + "/moved", LOGIN),
        "ssh": (servers.ssh, {k: v.strip().replace("\n", "\r\n") for k, v in servers.ssh_secret.items()}),
    }[way]
    arguments = servers, tmp_path, f"{url}/repo.git", secret, "./b/"
    assert await fetch(*arguments, branch="main") == (commits[1], {"a": "3", "l": "3"})
    for ref in ({"tag": "v1"}, {"commit": commits[0]}, {"commit": commits[0][:8].upper()}):
        assert await fetch(*arguments, **ref) == (commits[0], {"a": "1\n"})


@pytest.mark.usefixtures("commits")
async def test_git_failures_name_their_cause(servers, tmp_path):
    other = asyncssh.generate_private_key("ssh-ed25519")
    hosts = f"{servers.ssh_secret['ssh-knownhosts'].split()[0]} {other.export_public_key().decode()}"
    https, ssh = f"{servers.https}/repo.git", f"{servers.ssh}/repo.git"
    cases = {
        "wants credentials": (https, {}, "b", {}),
        "no such branch": (https, LOGIN, "b", {"branch": "none"}),
        "no such commit": (https, LOGIN, "b", {"commit": "a" * 40}),
        "no such folder": (https, LOGIN, "none", {}),
        "'out' points outside": (https, LOGIN, "", {}),
        "leads outside": (https, LOGIN, "../b", {}),
        "not the name of a branch": (https, LOGIN, "b", {"branch": "--dry-run"}),
        "host key is not": (ssh, servers.ssh_secret | {"ssh-knownhosts": hosts}, "b", {}),
        "Put ssh-knownhosts": (ssh, servers.ssh_secret | {"ssh-knownhosts": ""}, "b", {}),
        "refused the key": (ssh, servers.ssh_secret | {"ssh-privatekey": other.export_private_key().decode()}, "b", {}),
    }
    for complaint, (url, secret, directory, ref) in cases.items():
        with pytest.raises(ClubhaulError, match=complaint):
            await fetch(servers, tmp_path, url, secret, directory, **ref or {"branch": "main"})


@pytest.mark.parametrize("form", ["{}", "file://{}", "--version", "ext::true", "ssh://-V/x", "-V:x", "localhost:-x"])
async def test_a_repository_is_never_a_local_path_or_an_option(servers, tmp_path, form):
    with pytest.raises(ClubhaulError, match="It is not an https://"):
        await fetch(servers, tmp_path, form.format(servers.folder / "repo.git"), {}, branch="main")


async def test_a_blocked_address_is_not_dialled_by_name_or_over_ssh(servers, tmp_path):
    # Link-local addresses meet the same check. Loopback stands in for them, so a fault here dials only our own server.
    blocked, registry = {"blocked_networks": "127.0.0.0/8,::1/128"}, Scripted(servers)
    named = registry.host.replace("127.0.0.1", "localhost")
    for attempt in (
        pull(f"{named}/app:1", tmp_path / "image", **blocked),
        fetch(servers, tmp_path, f"http://{named}/repo.git", {}, "", blocked, branch="main"),
        fetch(servers, tmp_path, f"ssh://{named}/repo.git", servers.ssh_secret, "", blocked, branch="main"),
    ):
        with pytest.raises(ClubhaulError, match="CLUBHAUL_BLOCKED_NETWORKS"):
            await attempt
    assert not registry.seen


async def test_a_redirect_cannot_lead_to_a_file(servers, tmp_path):
    registry = Scripted(servers, lambda _: web.Response(status=302, headers={"Location": servers.ca.as_uri()}))
    with pytest.raises(ClubhaulError, match="not an HTTP URL"):
        await pull(registry.ref, tmp_path)


async def test_git_is_stopped_at_the_time_limit(servers, tmp_path):
    async def stall(request):
        if not request.headers["User-Agent"].endswith("clubhaul"):
            await asyncio.Future()
        return web.Response()

    with pytest.raises(ClubhaulError, match="longer than 1 seconds"):
        await fetch(
            servers, tmp_path, f"http://{servers.serve(stall)}/r", {}, "", {"fetch_timeout_seconds": 1}, tag="a"
        )


@pytest.mark.parametrize("kind", ["Image", "HTTP", "Git"])
async def test_a_trickle_is_ended(servers, tmp_path, kind):
    host = Trickle(servers).host
    member = {"ref": f"{host}/a:1"} if kind == "Image" else {"url": f"http://{host}/a"}
    member = {"repository": member["url"], "ref": {"commit": "a" * 40}} if kind == "Git" else member
    fetcher = Fetcher(SourceSettings(slow_fetch_seconds=1, fetch_timeout_seconds=30), None, "")
    with pytest.raises(ClubhaulError, match=r"sent less than 1\.0 KiB a second"):
        await fetcher.fetch(Source.model_validate({"type": kind, kind.lower(): member}), tmp_path)


async def test_a_download_that_keeps_the_least_speed_may_take_many_periods(servers, tmp_path):
    async def steady(request):
        await (response := web.StreamResponse()).prepare(request)
        for byte in tar_of({"a": "1"}):
            await response.write(bytes([byte]))
            await asyncio.sleep(0.025)
        return response

    source = Source.model_validate({"type": "HTTP", "http": {"url": f"http://{servers.serve(steady)}/a"}})
    await Fetcher(SourceSettings(slow_fetch_seconds=1, min_fetch_bytes_per_second=1), None, "").fetch(source, tmp_path)
    assert read(tmp_path) == {"a": "1"}


async def test_a_stalled_host_gets_its_share_and_no_more(servers, tmp_path, monkeypatch):
    monkeypatch.setattr("clubhaul.sources.limits._START_SECONDS", 0.01)
    stalled, healthy, fetcher = Trickle(servers), Scripted(servers), Fetcher(SourceSettings(), None, "")
    healthy.image(tar_of({"a": "1"}))
    slow = [asyncio.create_task(fetcher.resolve(Source.of_image(f"{stalled.host}/a:{n}"))) for n in range(70)]
    async with asyncio.timeout(30):
        while stalled.open < 64:
            await asyncio.sleep(0.05)
        await fetcher.fetch(Source.of_image(healthy.ref), tmp_path)
    assert not (await asyncio.wait(slow, timeout=0.5))[0]
    assert stalled.open == 64
    for task in slow:
        task.cancel()
    await asyncio.wait(slow)
