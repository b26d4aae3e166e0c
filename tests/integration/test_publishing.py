"""Publishing and mirroring month after month, with real registries."""

import json
import os
import shutil
import tarfile

import pytest

from clubhaul.documents import dump_yaml
from clubhaul_dev.layout import free_port
from clubhaul_dev.programs import find_programs
from tests.support import programs
from tests.support.authoring import IMAGES, bundle, crd_file, csv_file, edit, pod_of, retype
from tests.support.curation import chain, package, save
from tests.support.in_process import clubhaul
from tests.support.mirrors import plain_registry
from tests.support.signing import cosign_folder
from tests.support.sources import config_map, tar_of, write


@pytest.fixture(scope="module")
def registries(tmp_path_factory):
    with plain_registry(tmp_path_factory.mktemp("near")) as near, plain_registry(tmp_path_factory.mktemp("far")) as far:
        yield near, far


@pytest.fixture
def near(registries, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{find_programs()['crane'].parent}:{os.environ['PATH']}")
    monkeypatch.setenv("CLUBHAUL_REGISTRY_MIRRORS", f"registry.example={registries[0]}/{tmp_path.name.strip('_')}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return f"{registries[0]}/{tmp_path.name.strip('_')}"


def crane(*arguments, expect=0):
    return programs.run("crane", *arguments, expect=expect).stdout.strip()


def as_json(*arguments, **options):
    return json.loads(clubhaul(*arguments, "-o", "json", **options).stdout)


def test_images_are_cached_by_digest_and_a_moved_tag_is_followed(near, tmp_path):
    image = "registry.example/lantern:next"
    pinned = clubhaul("bundle", "push", bundle(tmp_path, "1.0.0"), image).stdout.strip()
    assert as_json("catalog", "render", image)["name"] == "lantern.v1.0.0"
    clubhaul("bundle", "push", bundle(tmp_path, "1.1.0"), image)
    assert as_json("catalog", "render", image)["name"] == "lantern.v1.1.0"
    assert as_json("bundle", "validate", image)["digest"] == as_json("bundle", "validate", "lantern/1.1.0")["digest"]
    gone = {"CLUBHAUL_REGISTRY_MIRRORS": f"registry.example={near}/empty"}
    assert as_json("catalog", "render", pinned, env=gone)["image"] == pinned
    assert image in clubhaul("catalog", "render", image, env=gone, expect=2).stderr


def test_a_push_overwrites_nothing_unasked(near, tmp_path):
    first, second = bundle(tmp_path, "1.0.0"), bundle(tmp_path, "1.1.0")
    push = (*IMAGES, "--push", "registry.example/catalog:v1")
    clubhaul("catalog", "build", first, "--out", "out", *push)
    assert "lantern.v1.0.0, which this push would drop" in clubhaul("catalog", "build", second, *push, expect=2).stderr
    clubhaul("catalog", "build", bundle(tmp_path, "1.0.0", "oil"), "--out", "out", *push)
    clubhaul("catalog", "diff", "out", push[-1])
    retype(crd_file(first), "colour", "color")
    assert "lanterns.crd.yaml" in clubhaul("catalog", "build", first, "--out", "out", *push, expect=2).stderr
    clubhaul("catalog", "build", first, "--out", "out", *push, "--overwrite")
    assert (
        "color" in clubhaul("bundle", "render", "lantern@1.0.0", "--catalog", push[-1], "-n", "x", "-o", "json").stdout
    )


def month(near, tmp_path, *versions):
    """A catalog whose images share a base layer."""
    for version in versions:
        write(tmp_path, {"base.tar": tar_of({"base": "x" * 999}, ""), "own.tar": tar_of({"own": version}, "")})
        crane("append", "--oci-empty-base", "-f", "base.tar", "-f", "own.tar", "-t", f"{near}/app:{version}")
    return save(tmp_path / f"{versions[-1]}.json", package("app", stable=chain("app", *versions)))


def test_an_air_gap_month_after_month(near, registries, tmp_path):
    far = f"{registries[1]}/months"
    january, february = month(near, tmp_path, "1.0.0", "1.1.0"), month(near, tmp_path, "1.1.0", "1.2.0")
    clubhaul("catalog", "mirror", january, "oci:one")
    shutil.copy("one/clubhaul.json", "record.json")
    outcomes = as_json("catalog", "mirror", february, "oci:two", "--since", "record.json")["images"]
    assert [image["outcome"] for image in outcomes] == ["earlier", "copied"]
    # A manifest, its configuration and its own layer.
    blobs = list(tmp_path.glob("two/blobs/*/*"))
    assert len(blobs) == 3
    assert as_json("mirror", "verify", "oci:two")["earlier"] == ["registry.example/app:1.1.0"]
    assert "push that archive first" in clubhaul("catalog", "mirror", "oci:two", far, expect=2).stderr
    clubhaul("catalog", "mirror", "oci:one", far)

    for path in (*blobs, tmp_path / "two/catalog/1.2.0.json"):
        sound = path.read_bytes()
        path.write_bytes(sound[:-1] + b" ")
        assert not as_json("mirror", "verify", "oci:two", expect=1)["ok"]
        clubhaul("catalog", "mirror", "oci:two", far, expect=2)
        path.write_bytes(sound)
    assert sorted(crane("ls", f"{far}/registry.example/app").split()) == ["1.0.0", "1.1.0"]
    pushed = as_json("catalog", "mirror", "oci:two", far)["catalog"]
    crane("validate", "--remote", f"{far}/registry.example/app:1.2.0")

    for other in (f"{far}/registry.example/app:also", f"{far}/ours/app:1", f"{registries[1]}/quay.example/app:1"):
        crane("copy", f"{near}/app:1.1.0", other)
    assert as_json("mirror", "prune", far, "--keep", pushed, "--keep", "oci:one")["images"] == []
    for options in ((), ("--yes",)):
        assert as_json("mirror", "prune", far, "--keep", pushed, *options)["images"] == [
            f"{far}/registry.example/app:1.0.0"
        ]
    assert sorted(crane("ls", f"{far}/registry.example/app").split()) == ["1.1.0", "1.2.0", "also"]
    assert (
        "no image of the kept" in clubhaul("mirror", "prune", registries[1], "--keep", pushed, "--yes", expect=2).stderr
    )

    clubhaul("catalog", "mirror", february, "oci:one")
    assert as_json("mirror", "prune", "oci:one", "--keep", february, "--yes")["images"] == [
        "registry.example/app:1.0.0"
    ]
    assert len(list(tmp_path.glob("one/blobs/*/*"))) == 7
    clubhaul("mirror", "verify", "oci:one")


def test_pruning_keeps_the_members_of_a_kept_index_and_its_signature(near, registries, tmp_path):
    far, old = f"{registries[1]}/index", month(near, tmp_path, "1.0.0", "1.1.0")
    crane("index", "append", "-m", f"{near}/app:1.0.0", "-t", f"{near}/app:2.0.0")
    new = save(tmp_path / "new.json", package("app", stable=chain("app", "2.0.0")))
    for catalog in (old, new):
        clubhaul("catalog", "mirror", catalog, far)
    signature = crane("digest", f"{near}/app:2.0.0").replace(":", "-") + ".sig"
    crane("append", "--oci-empty-base", "-f", "own.tar", "-t", f"{far}/registry.example/app:{signature}")
    assert as_json("mirror", "prune", far, "--keep", new, "--yes")["images"] == [f"{far}/registry.example/app:1.1.0"]
    crane("validate", "--remote", f"{far}/registry.example/app:2.0.0")


def files_of(image):
    crane("export", image, "exported.tar")
    with tarfile.open("exported.tar") as tar:
        return sorted(tar.getnames())


def test_a_chart_is_published_with_the_files_that_helm_packages(near, tmp_path):
    ignored = [".env", "cosign.key", "files/old.key", "ci/a", "files/ci/b", "notes", "files/x1", "templates/.hidden"]
    kept = ["files/notes", "files/deep/x1", "files/xa", "docs/ci", "values.yaml"]
    rules = "\ufeff.env\r\n# comment\n  *.key \nci/\n/notes\nfiles/*[^a-z]\nvenv\n"
    files = {"Chart.yaml": "apiVersion: v2\nname: c\nversion: 1.0.0\n", ".helmignore": rules}
    files["templates/a.yaml"] = config_map("a")
    chart = write(tmp_path / "c", dict.fromkeys([*ignored, *kept], "") | files)
    programs.run("helm", "package", chart, cwd=tmp_path, env={"HOME": str(tmp_path)})
    with tarfile.open("c-1.0.0.tgz") as tar:
        packaged = sorted(name.removeprefix("c/") for name in tar.getnames())
    write(chart, {".git/config": ""})
    (chart / "venv").symlink_to(tmp_path)
    clubhaul("bundle", "push", chart, "registry.example/c:1")
    assert files_of(f"{near}/c:1") == packaged == sorted([*kept, *files])
    digest = as_json("bundle", "validate", "registry.example/c:1")["digest"].partition(":")[2][:8]
    assert f"name: c-{digest}" in programs.clubhaul("bundle", "pack", chart).stdout
    assert f"name: c-{digest}" in clubhaul("run", "c", chart, "--dry-run").stdout
    write(chart, {".helmignore": "**/secret\n"})
    assert ".helmignore, line 1" in clubhaul("bundle", "push", chart, "registry.example/c:1", expect=2).stderr


def test_only_the_files_of_a_bundle_or_a_valid_catalog_are_published(near, tmp_path):
    write(folder := bundle(tmp_path, "1.0.0"), {"cosign.key": "k", "metadata/cosign.key": "k", "metadata/.env": "k"})
    clubhaul("bundle", "push", folder, "registry.example/b:1")
    assert [name for name in files_of(f"{near}/b:1") if not name.endswith(".yaml")] == []

    secrets = dict.fromkeys([".env", "cosign.key", "keys/a", ".git/config"], "A=s3cr3t")
    write(folder := tmp_path / "c", secrets | {".indexignore": ".env\n*.key\nkeys/\n"})
    save(folder / "a.json", package("a", stable=chain("a", "1.0.0")))
    clubhaul("catalog", "push", folder, "registry.example/c:1")
    save(folder / "b.json", package("b", stable=[*chain("b", "1.0.0"), *chain("b", "2.0.0")]))
    assert "head" in clubhaul("catalog", "push", folder, "registry.example/c:1", expect=1).stderr
    assert files_of(f"{near}/c:1") == ["configs/a.json"]


@pytest.fixture(scope="module")
def cosign():
    return cosign_folder(2)


def test_a_tag_moves_only_to_what_is_signed(cosign, near, tmp_path):
    old, new = (save(tmp_path / f"{v}.json", package("a", stable=chain("a", v))) for v in ("1.0.0", "2.0.0"))
    pinned = clubhaul("catalog", "push", old, "registry.example/c:1").stdout.strip()
    write(tmp_path, {"cosign.key": "no key"})
    push = ("catalog", "push", new, "registry.example/c:1", "--sign", "cosign.key")
    env = {"COSIGN_PASSWORD": "", "PATH": f"{cosign}:{os.environ['PATH']}"}
    assert "could not be signed" in programs.clubhaul(*push, env=env, expect=2).stderr
    assert pinned.endswith(crane("digest", f"{near}/c:1"))


def test_curating_replaces_no_published_catalog_unasked(near, tmp_path):
    source = save(tmp_path / "c.json", package("a", stable=chain("a", "1.0.0", "2.0.0")))
    clubhaul("catalog", "curate", source, "--push", ref := "registry.example/c:1")
    cut = ("catalog", "curate", source, "--heads-only", "--out", "out", "--push", ref)
    assert "a.v1.0.0" in clubhaul(*cut, expect=2).stderr
    assert not (tmp_path / "out").exists()
    clubhaul("catalog", "diff", source, ref)
    away = {"CLUBHAUL_REGISTRY_MIRRORS": f"registry.example=127.0.0.1:{free_port(set())}"}
    assert "--overwrite" in clubhaul(*cut, env=away, expect=2).stderr
    clubhaul(*cut, "--overwrite")
    clubhaul("catalog", "diff", "out", ref)


def test_a_mirror_is_not_rolled_back_or_given_another_catalog_unasked(near, registries, tmp_path):
    far, name = f"{registries[1]}/back", ("--name", "catalog:latest")
    old, new = month(near, tmp_path, "1.0.0", "1.1.0"), month(near, tmp_path, "1.1.0", "1.2.0")
    for source, parcel in ((old, "oci:one"), (new, "oci:two")):
        clubhaul("catalog", "mirror", source, parcel, *name)
        clubhaul("catalog", "mirror", parcel, far)
    for source, target in (("oci:one", far), (old, "oci:two")):
        assert "app.v1.2.0" in clubhaul("catalog", "mirror", source, target, *name, expect=2).stderr
    other = save(tmp_path / "catalog.json", package("other", stable=chain("other", "1.0.0")))
    assert "--name" in clubhaul("catalog", "mirror", other, far, expect=2).stderr
    clubhaul("catalog", "diff", new, f"{far}/catalog:latest")

    # The catalog stays the same, and a tag that it names moves.
    crane("copy", f"{near}/app:1.0.0", f"{near}/app:1.2.0")
    clubhaul("catalog", "mirror", new, far, *name)
    assert "app:1.2.0" in clubhaul("catalog", "mirror", "oci:two", far, expect=2).stderr
    clubhaul("catalog", "mirror", "oci:one", far, "--overwrite")
    clubhaul("catalog", "diff", old, f"{far}/catalog:latest")


def test_images_of_variables_and_additional_ones_are_mirrored_and_kept(near, registries, tmp_path):
    far, variables = f"{registries[1]}/more", {"RELATED_IMAGE_A": "registry.example/app:1.0.0", "RELATED_IMAGE_B": "?"}
    month(near, tmp_path, "1.0.0", "2.0.0")
    env = [{"name": name, "value": value} for name, value in variables.items()]
    edit(csv_file(folder := bundle(tmp_path, "1.0.0")), lambda csv: pod_of(csv)["containers"][0].update(env=env))
    crane("copy", f"{near}/app:1.0.0", f"{near}/sample/lantern:1.0.0")
    clubhaul("catalog", "build", folder, *IMAGES, "--out", "full", "--push", "registry.example/c:1")
    wanted = {"operators": [{"catalog": "full"}], "additionalImages": [{"name": "registry.example/app:2.0.0"}]}
    write(tmp_path, {"set.yaml": dump_yaml([{"kind": "ImageSetConfiguration", "mirror": wanted}])})
    clubhaul("catalog", "curate", "full", "-f", "set.yaml", "--out", "small")
    said = clubhaul("catalog", "mirror", "small", "oci:parcel").stderr
    result = as_json("catalog", "mirror", "oci:parcel", far)
    assert sorted(crane("ls", f"{far}/registry.example/app").split()) == ["1.0.0", "2.0.0"]
    assert "not mirrored: ?" in said
    cut_off = {"CLUBHAUL_REGISTRY_MIRRORS": f"registry.example={near}/empty", "XDG_CACHE_HOME": str(tmp_path / "new")}
    for kept in (result["catalog"], "oci:parcel"):
        assert as_json("mirror", "prune", far, "--keep", kept, env=cut_off)["images"] == []
    assert as_json("mirror", "prune", "oci:parcel", "--keep", "oci:parcel")["images"] == []


def test_the_check_judges_the_image_and_not_a_mended_folder(near, tmp_path):
    clubhaul("catalog", "build", bundle(tmp_path, "1.0.0"), *IMAGES, "--out", "old", "--push", "registry.example/c:1")
    retype(crd := crd_file(bundle(tmp_path, "1.1.0")), "colour: {type: string}", "colour: {type: integer}")
    clubhaul("catalog", "build", "lantern", *IMAGES, "--out", "new", "--push", "registry.example/c:1")
    check = ("catalog", "check", "old", "new", "--bundles", "lantern")
    assert [found["file"] for found in as_json(*check, expect=1)["findings"]] == [str(crd.relative_to(tmp_path))]
    retype(crd, "colour: {type: integer}", "colour: {type: string}")
    found = as_json(*check, expect=1)["findings"]
    assert {(f["rule"], f["file"]) for f in found} == {(r, "new/lantern/catalog.json") for r in ("crd", "changed")}
