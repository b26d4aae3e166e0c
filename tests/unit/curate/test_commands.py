import base64
import json

import pytest

from clubhaul import Catalog
from clubhaul.catalog.validate import validate_blobs
from clubhaul.curate import Running
from clubhaul.curate.bundle_blob import describe
from clubhaul.curate.diff import diff
from clubhaul.curate.package import add_bundles
from clubhaul.digests import canonical
from clubhaul.documents import dump_yaml
from clubhaul_dev import sample
from tests.support.authoring import IMAGES, csv_file, edit, tree
from tests.support.curation import chain, entry, index, needs, package, save
from tests.support.programs import clubhaul

SOURCE = [
    *package("a", {"3.0.0": [needs("b")]}, stable=chain("a", "1.0.0", "2.0.0", "3.0.0")),
    {"schema": "example.note", "package": "a", "text": "kept"},
    *package("b", stable=chain("b", "1.0.0")),
    *package("c", stable=chain("c", "1.0.0")),
]


def test_curate_writes_the_same_bytes_however_the_source_is_saved(tmp_path):
    rules = ("--keep", "a/stable", "--heads-only", "--installed", "a=1.0.0")
    said = clubhaul("catalog", "curate", save(tmp_path / "c.json", SOURCE), *rules, "--out", tmp_path / "one").stdout
    assert "b.v1.0.0 stable a.v3.0.0 needs it" in " ".join(said.split())
    assert "Kept 2 of 3 packages and 3 of 5 bundles" in said
    assert b"example.note" in tree(tmp_path / "one")["a/catalog.json"]
    text = dump_yaml(dict(reversed(blob.items())) for blob in reversed(SOURCE))
    (tmp_path / "c.yaml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    clubhaul("catalog", "curate", tmp_path / "c.yaml", *rules, "--out", tmp_path / "two")
    assert tree(tmp_path / "one") == tree(tmp_path / "two")


def test_curate_replaces_only_what_it_wrote(tmp_path):
    source, out = save(tmp_path / "c.json", SOURCE), tmp_path / "out"
    clubhaul("catalog", "curate", source, "--out", out)
    (out / "b/notes.txt").write_text("mine")
    clubhaul("catalog", "curate", source, "--keep", "c", "--out", out)
    assert list(after := tree(out)) == [".indexignore", "b/notes.txt", "c/catalog.json"]
    assert "no package d" in clubhaul("catalog", "curate", source, "--keep", "d", "--out", out, expect=1).stderr
    assert "did not write" in clubhaul("catalog", "curate", source, "--out", out / "b", expect=2).stderr
    assert "overlaps" in clubhaul("catalog", "curate", out, "--out", out, expect=2).stderr
    assert tree(out) == after


def test_a_package_name_cannot_lead_out_of_the_folder(tmp_path):
    source = save(tmp_path / "c.json", package("../up", stable=chain("../up", "1.0.0")))
    assert "../up" in clubhaul("catalog", "curate", source, "--out", tmp_path / "out", expect=2).stderr
    assert list(tmp_path.iterdir()) == [source]


def test_diff_shows_what_is_gained_lost_and_stranded(tmp_path):
    new = [*package("a", {"3.0.0": [needs("b")]}, stable=[entry("a", "3.0.0", "2.0.0")]), *SOURCE[6:9]]
    new += package("d", stable=chain("d", "1.0.0"))
    paths = save(tmp_path / "old.json", SOURCE), save(tmp_path / "new.json", new)
    assert clubhaul("catalog", "diff", *paths, expect=1).stdout.splitlines() == [
        "- bundle a/stable a.v1.0.0",
        "- bundle a/stable a.v2.0.0",
        "- edge a/stable a.v2.0.0 replaces a.v1.0.0",
        "- package c",
        "+ package d",
        "! a 1.0.0 would be stranded: no bundle upgrades from it any more.",
    ]
    installed = ("--installed", "a=2.0.0", "--installed", "c=1.0.0")
    found = json.loads(clubhaul("catalog", "diff", *paths, *installed, "-o", "json", expect=1).stdout)
    assert found["stranded"] == [{"package": "c", "version": "1.0.0", "reason": "its package is gone"}]


def test_an_extension_is_stranded_by_its_own_channel():
    old = index(package("a", stable=chain("a", "1.0.0", "2.0.0"), fast=chain("a", "1.0.0", "3.0.0"))).packages
    new = index(package("a", stable=chain("a", "1.0.0", "2.0.0"))).packages
    assert not diff(old, new, [Running("a", "1.0.0")]).stranded
    (stranded,) = diff(old, new, [Running("a", "1.0.0", channels=("fast",))]).stranded
    assert stranded.reason == "its channel fast is gone"


def edit_csv(folder, change):
    edit(csv_file(folder), change)


def test_build_links_releases_and_keeps_the_edges_and_dependencies_that_they_declare(tmp_path):
    for version in ("1.2.0", "1.9.0", "1.10.0"):
        sample.write_bundle(tmp_path / "in" / version, "lantern", version)
    edit_csv(tmp_path / "in/1.10.0", lambda csv: csv["spec"].update(skips=["lantern.v1.2.0"]))
    dependency = "dependencies: [{type: olm.package, value: {packageName: oil, version: '>=1.0.0'}}]"
    (tmp_path / "in/1.10.0/metadata/dependencies.yaml").write_text(dependency)
    clubhaul("catalog", "build", tmp_path / "in", "--out", tmp_path / "out", *IMAGES)
    built = Catalog.load(tmp_path / "out").packages["lantern"]
    assert (built.channels["stable"][-1].replaces, built.channels["stable"][-1].skips) == (
        "lantern.v1.9.0",
        ("lantern.v1.2.0",),
    )
    newest = built.bundles["lantern.v1.10.0"]
    assert newest.image == "registry.example/lantern:1.10.0"
    assert needs("oil", ">=1.0.0") in [{"type": item.type, "value": item.value} for item in newest.properties]


def test_build_names_every_bad_bundle_and_writes_nothing(tmp_path):
    for folder, version in (("one", "1.0.0"), ("copy", "1.0.0"), ("bad", "2.0.0")):
        sample.write_bundle(tmp_path / "in" / folder, "lantern", version)
    edit_csv(tmp_path / "in/bad", lambda csv: csv["spec"].update(version="two"))
    said = clubhaul("catalog", "build", tmp_path / "in", "--out", tmp_path / "out", *IMAGES, expect=1).stderr
    assert "'two' is not a version" in said
    assert "are both lantern.v1.0.0" in said
    assert not (tmp_path / "out").exists()


def test_with_no_image_the_manifests_go_into_the_catalog(tmp_path):
    sample.write_bundle(tmp_path, "lantern", "1.0.0")
    blobs = add_bundles([describe(tree(tmp_path), "")]).blobs
    assert not validate_blobs(blobs).errors
    objects = [p["value"]["data"] for p in blobs[-1]["properties"] if p["type"] == "olm.bundle.object"]
    kinds = [json.loads(base64.b64decode(data))["kind"] for data in objects]
    assert kinds == ["ClusterServiceVersion", "CustomResourceDefinition"]


@pytest.mark.parametrize("name", ["kube-green", "kuadrant-operator"])
def test_real_bundles_get_the_properties_that_the_real_catalog_has(data, name):
    described = [describe(tree(folder), IMAGES[1]) for folder in (data / "bundles" / name).iterdir()]
    blobs = add_bundles(described).blobs
    assert not validate_blobs(blobs).errors
    with (data / "community/catalog.json").open() as lines:
        real = index(json.loads(line) for line in lines if f'"{name}"' in line[:200]).packages[name]
    for bundle in index(blobs).packages[name].bundles.values():
        theirs = real.bundles[bundle.name]
        assert set(map(canonical, bundle.properties)) == set(map(canonical, theirs.properties))
        assert (bundle.install_modes, bundle.platforms) == (theirs.install_modes, theirs.platforms)
