"""The catalog-watcher on the local stack, and installing from a mirror."""

import json
import os
import socket
import subprocess
import urllib.error
import urllib.request
import uuid

import pytest
from aiohttp import web

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.api.catalog import REFRESH_ANNOTATION
from clubhaul.documents import dump_yaml
from clubhaul.kube import Ref
from clubhaul_dev import sample
from tests.support.curation import chain, names, package, save
from tests.support.programs import CLUBHAUL
from tests.support.source_servers import PASSWORD, USER, Trickle
from tests.support.sources import tar_of
from tests.support.stack import running_stack
from tests.support.waiting import eventually

SYSTEM = "clubhaul-system"


@pytest.fixture(scope="module")
def stack(tmp_path_factory, servers):
    with running_stack(tmp_path_factory.mktemp("stack"), source_ca_file=servers.ca, resync_seconds=10) as running:
        # A late test looks at this one, so that the minute passes during the others.
        running.push_catalog(ref := "registry.example/test/polled:latest", release("polled", "1.0.0"))
        apply(running, "polled", {"type": "Image", "image": {"ref": ref, "pollIntervalMinutes": 1}})
        settled(running, "polled")
        running.push_catalog(ref, release("polled", "2.0.0"))
        yield running


def release(name, version):
    return package(name, stable=chain(name, version))


def served(catalog, base=None):
    try:
        with urllib.request.urlopen(f"{base or catalog.status.urls.base}/api/v1/all") as response:
            return names(map(json.loads, response))
    except urllib.error.HTTPError as error:
        with error:
            return error.code
    except OSError:
        return None


def apply(stack, name, source, **spec):
    stack.apply(Ref.to(ClusterCatalog, name).stub() | {"spec": {"source": source} | spec})


def curated(source, *packages, **options):
    return {"type": "Curated", "curated": {"from": source, "packages": [{"name": p} for p in packages], **options}}


def refresh(stack, name):
    changes = {"metadata": {"annotations": {REFRESH_ANNOTATION: (token := uuid.uuid4().hex)}}}
    stack.run(stack.kube.patch(Ref.to(ClusterCatalog, name), changes))
    return token


def refreshed(stack, name):
    token = refresh(stack, name)
    return stack.wait_until(ClusterCatalog, name, lambda catalog: catalog.status.last_refresh == token)


def settled(stack, name):
    return stack.wait_for(ClusterCatalog, name, "Progressing", reason="Succeeded")


def test_a_curated_catalog_follows_its_hidden_source_and_what_is_installed(stack):
    blobs = stack.push_sample("vetted", "1.0.0", "1.1.0", "1.2.0", "1.3.0")
    other = stack.push_sample("unvetted", "1.0.0")
    stack.publish("upstream", sample.catalog_blobs("vetted", ["1.0.0"]) + other, hidden=True)
    apply(stack, "approved", curated("upstream", "vetted", "withdrawn", headsOnly=True))
    approved = settled(stack, "approved")
    assert served(approved) == ["vetted.v1.0.0"]
    assert "no package withdrawn" in approved.status.problems[0]
    stack.extension("unvetted")
    stack.extension("vetted", catalog={"version": "1.0.0"})
    stack.wait_ready("vetted", "1.0.0")
    stack.wait_for(ClusterExtension, "unvetted", "Resolved", status="False")

    stack.publish("upstream", blobs + other, hidden=True)
    eventually(lambda: served(approved) == ["vetted.v1.1.0", "vetted.v1.2.0", "vetted.v1.3.0"])
    source = save(stack.scratch() / "catalog.json", sample.catalog_blobs("vetted", ["1.0.0", "1.1.0"]))
    report = json.loads(stack.clubhaul("catalog", "curate", source, "--from-cluster", "-o", "json").stdout)
    assert report["packages"]["vetted"]["channels"] == {"stable": ["vetted.v1.0.0"]}

    stack.extension("vetted")
    stack.wait_ready("vetted", "1.3.0")
    eventually(lambda: served(approved) == ["vetted.v1.3.0"])
    stack.clubhaul("audit", "replay")


def test_a_cycle_is_an_error_until_it_is_broken(stack):
    apply(stack, "hen", curated("egg", "a"))
    stack.wait_for(ClusterCatalog, "hen", "Progressing", reason="Retrying", saying="no ClusterCatalog egg")
    apply(stack, "egg", curated("hen", "a"))
    stack.wait_for(ClusterCatalog, "hen", "Progressing", status="False", reason="Blocked", saying="hen -> egg -> hen")
    stack.publish("egg", package("a", stable=chain("a", "1.0.0")))
    assert served(settled(stack, "hen")) == ["a.v1.0.0"]


def test_a_poll_that_finds_the_same_image_is_one_head_request(stack):
    def requests():
        lines = (stack.folder / "registry.log").read_text().splitlines()
        return [line.split('"')[1].split()[0] for line in lines if " /v2/test/quiet/" in line and " - - " in line]

    stack.push_catalog(ref := "registry.example/test/quiet:latest", release("quiet", "1.0.0"))
    apply(stack, "quiet", {"type": "Image", "image": {"ref": ref}})
    settled(stack, "quiet")
    if not (before := len(requests())):
        pytest.skip("this registry writes no access log")
    refreshed(stack, "quiet")
    assert eventually(lambda: requests()[before:]) == ["HEAD"]
    assert len(stack.events("quiet")) == 1


def test_a_catalog_from_git(stack, servers):
    stack.apply(Ref("v1", "Secret", "login", SYSTEM).stub() | {"stringData": {"username": USER, "password": PASSWORD}})
    stack.kubectl("-n", SYSTEM, "annotate", "secret", "login", "clubhaul.dev/hosts=127.0.0.1")
    servers.commit({"README.md": "No catalog.", "catalog/c.yaml": dump_yaml(release("git", "1.0.0"))})
    git = {"repository": f"{servers.https}/repo.git", "directory": "catalog", "ref": {"branch": "main"}}
    apply(stack, "git", {"type": "Git", "git": git | {"auth": {"secret": {"name": "login"}}}})
    assert served(settled(stack, "git")) == ["git.v1.0.0"]
    commit = servers.commit({"catalog/c.yaml": dump_yaml(release("git", "2.0.0"))})
    catalog = refreshed(stack, "git")
    assert catalog.status.resolved_source.git.ref.commit == commit
    eventually(lambda: served(catalog) == ["git.v2.0.0"])


def test_an_archive_is_downloaded_only_when_it_has_changed(stack, servers):
    versions, methods = ["1.0.0"], []

    async def archive(request):
        methods.append(request.method)
        body = tar_of({"c.yaml": dump_yaml(release("web", versions[-1]))})
        return web.Response(body=body, headers={"ETag": f'"{versions[-1]}"'})

    apply(stack, "web", {"type": "HTTP", "http": {"url": f"http://{servers.serve(archive)}/c.tgz"}})
    assert served(settled(stack, "web")) == ["web.v1.0.0"]
    refreshed(stack, "web")
    assert methods == ["HEAD", "GET", "HEAD"]
    versions.append("2.0.0")
    catalog = refreshed(stack, "web")
    eventually(lambda: served(catalog) == ["web.v2.0.0"])


def test_a_built_catalog_in_a_config_map_installs_with_no_registry(stack):
    sample.write_bundle(bundle := stack.scratch(), "embedded", "1.0.0")
    stack.clubhaul("catalog", "build", bundle, "--out", out := stack.scratch())
    data = {"catalog.json": (out / "embedded/catalog.json").read_text()}
    stack.apply(Ref("v1", "ConfigMap", "built", SYSTEM).stub() | {"immutable": True, "data": data})
    apply(stack, "built", {"type": "ConfigMaps", "configMaps": [{"configMap": {"name": "built"}}]})
    assert served(settled(stack, "built")) == ["embedded.v1.0.0"]
    stack.extension("embedded")
    stack.wait_ready("embedded", "1.0.0")


def test_a_stalled_registry_holds_up_nothing_else_and_is_left_when_nothing_wants_it(stack, servers):
    stalled = Trickle(servers)
    made = [(kind, f"stalled-{number}") for kind in (ClusterCatalog, Bundle) for number in range(5)]
    source = {"type": "Image", "image": {"ref": f"{stalled.host}/a:1"}}
    for kind, name in made:
        stack.apply(Ref.to(kind, name).stub() | {"spec": {"source": source}})
    eventually(lambda: stalled.open == len(made), 40, lambda: stalled.open)
    stack.publish("stalled-0", release("mended", "1.0.0"))
    assert settled(stack, "stalled-0").status.packages == 1
    for kind, name in made:
        stack.run(stack.kube.delete(Ref.to(kind, name)))
    eventually(lambda: not stalled.open, 20)
    assert not [event for _, name in made for event in stack.events(name) if "failed" in str(event).lower()]


@pytest.mark.slow
def test_a_standby_serves_and_follows_too(stack):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    own = {"CLUBHAUL_REPLICA_NAME": "standby", "CLUBHAUL_CATALOG_PORT": str(port), "TMPDIR": str(stack.scratch())}
    with subprocess.Popen([CLUBHAUL, "serve", "catalog-watcher"], env=os.environ | stack.env | own) as standby:
        try:
            for version in ("1.0.0", "2.0.0"):
                assert f":{port}/" not in stack.publish("shared", release("shared", version)).status.urls.base
                base = f"http://127.0.0.1:{port}/catalogs/shared"
                eventually(lambda base=base, version=version: served(None, base) == [f"shared.v{version}"])
        finally:
            standby.terminate()


def test_a_new_image_is_found_by_polling(stack):
    """This comes before any restart, which would poll at once."""
    stack.wait_until(ClusterCatalog, "polled", lambda catalog: served(catalog) == ["polled.v2.0.0"])


def test_a_catalog_is_followed_served_and_kept_through_failures(stack):
    ref, one = "registry.example/test/followed:latest", package("one", stable=chain("one", "1.0.0"))
    stack.push_catalog(ref, one + package("two", stable=chain("two", "1.0.0")))
    apply(stack, "followed", {"type": "Image", "image": {"ref": ref, "pollIntervalMinutes": 60}})
    first = settled(stack, "followed")
    assert served(first) == ["one.v1.0.0", "two.v1.0.0"]
    assert refreshed(stack, "followed").status.last_unpacked == first.status.last_unpacked

    stack.push_catalog(ref, one + package("two", stable=chain("two", "1.0.0", "2.0.0")))
    second = refreshed(stack, "followed")
    assert second.status.last_unpacked > first.status.last_unpacked
    assert [e.data["changed"] for e in stack.events("followed", "catalog.published")] == [["one", "two"], ["two"]]
    good = ["one.v1.0.0", "two.v1.0.0", "two.v2.0.0"]
    eventually(lambda: served(second) == good)

    stack.push_catalog(ref, "schema: [unclosed")
    refresh(stack, "followed")
    failing = stack.wait_for(ClusterCatalog, "followed", "Progressing", reason="Retrying", saying="catalog.yaml")
    assert (failing.status.snapshot, failing.status.is_true("Serving")) == (second.status.snapshot, True)

    # A new process has an empty disk, and its source is still broken.
    stack.kill("catalog-watcher")
    stack.up()
    stack.wait_until(ClusterCatalog, "followed", lambda catalog: served(catalog) == good)
    stack.run(stack.bus.store.objects.delete(second.status.snapshot))
    eventually(lambda: stack.run(stack.bus.store.has(second.status.snapshot)))
    assert "catalog.yaml" in stack.events("followed", "catalog.failed")[0].data["message"]

    stack.push_catalog(ref, one)
    mended = settled(stack, "followed")
    eventually(lambda: served(mended) == ["one.v1.0.0"])
    apply(stack, "followed", {"type": "Image", "image": {"ref": ref}}, availabilityMode="Unavailable")
    assert not stack.wait_for(ClusterCatalog, "followed", "Serving", reason="UserSpecifiedUnavailable").status.urls
    eventually(lambda: served(mended) == 404)
    apply(stack, "followed", {"type": "Image", "image": {"ref": ref}})
    assert served(stack.wait_for(ClusterCatalog, "followed", "Serving", status="True")) == ["one.v1.0.0"]
    stack.remove(ClusterCatalog, "followed")
    eventually(lambda: served(mended) == 404)
    eventually(lambda: len(stack.events("followed", "catalog.removed")) == 2)
