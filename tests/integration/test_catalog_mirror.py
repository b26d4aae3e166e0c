"""build --push, curate --push and mirror, between real registries."""

import json
import os
import tomllib

import pytest

from clubhaul_dev import sample
from clubhaul_dev.programs import find_programs
from tests.support.curation import chain, package, save
from tests.support.mirrors import plain_registry
from tests.support.programs import clubhaul, run
from tests.support.source_servers import PASSWORD, docker_config, running_servers
from tests.support.sources import write

CATALOG = "registry.example/sample/catalog:v1"


@pytest.fixture(scope="module")
def registries(tmp_path_factory):
    with plain_registry(tmp_path_factory.mktemp("near")) as near, plain_registry(tmp_path_factory.mktemp("far")) as far:
        yield near, far


@pytest.fixture(scope="module")
def env(registries):
    path = f"{find_programs()['crane'].parent}:{os.environ['PATH']}"
    return {"CLUBHAUL_REGISTRY_MIRRORS": f"registry.example={registries[0]}", "PATH": path}


@pytest.fixture(scope="module")
def crane(env):
    return lambda *arguments, **options: run("crane", *arguments, env=env, **options).stdout.strip()


@pytest.fixture(scope="module")
def published(registries, env, crane, tmp_path_factory):
    """Two releases, built and pushed with no other tool. The controller of the second has an index."""
    near, folder = registries[0], tmp_path_factory.mktemp("bundles")
    for version in ("1.0.0", "1.1.0"):
        sample.write_bundle(folder / version, "lantern", version)
    template = "registry.example/sample/{package}-bundle:{version}"
    clubhaul("catalog", "build", folder, "--bundle-image", template, "--push", CATALOG, env=env)
    crane("copy", f"{near}/sample/catalog:v1", f"{near}/sample/lantern:1.0.0")
    members = [f"--manifest={near}/sample/lantern-bundle:{version}" for version in ("1.0.0", "1.1.0")]
    crane("index", "append", *members, f"--tag={near}/sample/lantern:1.1.0")
    names = [f"sample/{name}:{version}" for name in ("lantern", "lantern-bundle") for version in ("1.0.0", "1.1.0")]
    return {f"registry.example/{name}": crane("digest", f"{near}/{name}") for name in [*names, "sample/catalog:v1"]}


def mirror(env, *arguments, **options):
    result = json.loads(clubhaul("catalog", "mirror", *arguments, "-o", "json", env=env, **options).stdout)
    return result, {image["outcome"] for image in result["images"]}


def test_digests_are_kept_and_a_second_run_copies_nothing(registries, env, crane, published, tmp_path):
    far = f"{registries[1]}/direct"
    result, outcomes = mirror(env, CATALOG, far, "--settings", tmp_path)
    assert (outcomes, {image["image"]: image["digest"] for image in result["images"]}) == ({"copied"}, published)
    assert crane("digest", result["catalog"]) == published[CATALOG]
    index = "registry.example/sample/lantern:1.1.0"
    assert crane("digest", f"{far}/{index}") == published[index]
    assert mirror(env, CATALOG, far)[1] == {"present"}

    rule = f"registry.example/sample={far}/registry.example/sample"
    assert (tmp_path / "clubhaul.env").read_text() == f"CLUBHAUL_REGISTRY_MIRRORS={rule}\n"
    (entry,) = tomllib.loads((tmp_path / "registries.conf").read_text())["registry"]
    assert f"{entry['location']}={entry['mirror'][0]['location']}" == rule
    hosts = tomllib.loads((tmp_path / "containerd/registry.example/hosts.toml").read_text())["host"]
    assert list(hosts) == [f"https://{registries[1]}/v2/direct/registry.example"]


def test_a_curated_catalog_crosses_an_air_gap_in_a_folder(registries, env, crane, published, tmp_path):
    far, small = f"{registries[1]}/gap", "registry.example/sample/small:v1"
    clubhaul("catalog", "curate", CATALOG, "--heads-only", "--push", small, "--images", tmp_path / "list", env=env)
    images = (tmp_path / "list").read_text().split()
    assert images == ["registry.example/sample/lantern-bundle:1.1.0", "registry.example/sample/lantern:1.1.0"]
    assert mirror(env, small, f"oci:{tmp_path / 'out'}")[1] == {"copied"}
    assert mirror(env, small, f"oci:{tmp_path / 'out'}")[1] == {"present"}

    (tmp_path / "out").rename(tmp_path / "in")
    cut_off = env | {"CLUBHAUL_REGISTRY_MIRRORS": f"registry.example={registries[1]}/empty"}
    result, outcomes = mirror(cut_off, f"oci:{tmp_path / 'in'}", far)
    assert outcomes == {"copied"}
    assert [crane("digest", f"{far}/{image}") for image in images] == [published[image] for image in images]
    crane("validate", "--remote", f"{far}/{images[1]}")
    assert "offer the same" in clubhaul("catalog", "diff", small, result["catalog"], env=env).stdout


def test_the_catalog_is_published_only_when_every_image_has_arrived(registries, env, crane, published, tmp_path):
    # Only the target is listed, which makes the copy go in two steps.
    far, env = f"{registries[1]}/partial", env | {"CLUBHAUL_PLAIN_HTTP_REGISTRIES": registries[1]}
    digest = published["registry.example/sample/lantern:1.1.0"]
    blobs = package("late", stable=chain("late", "1.0.0"))
    blobs[-1]["relatedImages"] = [{"image": f"registry.example/sample/lantern@{digest}"}]
    source = save(tmp_path / "My Catalog.json", blobs)
    result, outcomes = mirror(env, source, far, expect=1)
    assert (result["catalog"], outcomes) == (None, {"copied", "failed"})
    assert crane("digest", f"{far}/my-catalog:latest", expect=1) == ""

    crane("copy", f"{registries[0]}/sample/catalog:v1", f"{registries[0]}/late:1.0.0")
    result, outcomes = mirror(env, source, far)
    assert (result["catalog"], outcomes) == (f"{far}/my-catalog:latest", {"copied", "present"})
    assert crane("digest", f"{far}/registry.example/sample/lantern@{digest}") == digest
    assert "offer the same" in clubhaul("catalog", "diff", source, result["catalog"], env=env).stdout


def test_a_registry_with_a_private_authority_and_a_password(env, published, tmp_path):
    with running_servers(tmp_path) as servers:
        env = env | {"CLUBHAUL_SOURCE_CA_FILE": str(servers.ca), "DOCKER_CONFIG": str(tmp_path)}
        write(tmp_path, {"config.json": docker_config(servers.registry, "not-the-password")})
        for options, code in (((), 2), (("--overwrite",), 1)):
            refused = clubhaul("catalog", "mirror", CATALOG, servers.registry, *options, env=env, expect=code)
            assert "not-the-password" not in refused.stdout + refused.stderr
        write(tmp_path, {"config.json": docker_config(servers.registry, PASSWORD)})
        assert mirror(env, CATALOG, servers.registry)[1] == {"copied"}


def test_a_run_in_which_nothing_works_stops_early(registries, env, tmp_path):
    source = save(tmp_path / "c.json", package("absent", stable=chain("absent", *(f"1.{n}.0" for n in range(40)))))
    said = clubhaul("catalog", "mirror", source, registries[1], env=env, expect=2).stderr
    assert "The first 12 images all failed" in said
    assert said.count("does not have that image") < 20


def test_targets_that_cannot_be_used(env, tmp_path):
    source = save(tmp_path / "catalog.json", package("late", stable=chain("late", "1.0.0")))
    assert "oci:FOLDER" in clubhaul("catalog", "mirror", source, "./out", env=env, expect=2).stderr
    assert "other files" in clubhaul("catalog", "mirror", source, f"oci:{tmp_path}", env=env, expect=2).stderr
    assert list(tmp_path.iterdir()) == [source]
