"""The catalog-watcher on the local stack, and installing from a mirror."""

import json
import urllib.error
import urllib.request
import uuid

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.api.catalog import REFRESH_ANNOTATION
from clubhaul.kube import Ref
from clubhaul_cli.dev import sample
from tests.support.curation import chain, names, package, save
from tests.support.waiting import eventually


def served(catalog):
    try:
        with urllib.request.urlopen(f"{catalog.status.urls.base}/api/v1/all") as response:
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
    assert len(stack.events("followed", "catalog.failed")) >= 1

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
    assert stack.clubhaul("audit", "replay")


def test_a_cycle_is_an_error_until_it_is_broken(stack):
    apply(stack, "hen", curated("egg", "a"))
    stack.wait_for(ClusterCatalog, "hen", "Progressing", reason="Retrying", saying="no ClusterCatalog egg")
    apply(stack, "egg", curated("hen", "a"))
    stack.wait_for(ClusterCatalog, "hen", "Progressing", status="False", reason="Blocked", saying="hen -> egg -> hen")
    stack.publish("egg", package("a", stable=chain("a", "1.0.0")))
    assert served(settled(stack, "hen")) == ["a.v1.0.0"]
