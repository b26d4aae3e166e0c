"""The commands that take chart repositories and archives, against a real registry and with Helm's own logins."""

import json
import os

import pytest
import yaml

from clubhaul_dev.programs import find_programs
from tests.support.chart_repository import chart, chart_repository, package
from tests.support.mirrors import plain_registry
from tests.support.programs import clubhaul, run
from tests.support.source_servers import BASIC, PASSWORD, USER, docker_config, running_servers
from tests.support.sources import write

POD = """apiVersion: v1
kind: Pod
metadata: {name: ferry}
spec:
  containers: [{name: ferry, image: "registry.example/boats/ferry:{{ .Chart.Version }}"}]
"""


@pytest.fixture
def env(tmp_path):
    folders = [str(find_programs()[name].parent) for name in ("helm", "crane")]
    homes = {f"XDG_{kind}_HOME": str(tmp_path / kind) for kind in ("CACHE", "CONFIG")}
    return homes | {"PATH": os.pathsep.join([*folders, os.environ["PATH"]])}


def archive(folder, version, **metadata):
    (path := folder / f"ferry-{version}.tgz").write_bytes(package(chart("ferry", version, **metadata))[1])
    return path


def test_a_private_registry_and_an_archive_serve_as_catalog_and_bundle(env, tmp_path):
    with running_servers(tmp_path) as servers:
        write(tmp_path, {"CONFIG/helm/registry/config.json": docker_config(servers.registry)})
        env |= {"CLUBHAUL_SOURCE_CA_FILE": str(servers.ca)}
        for version, more in (("1.0.0", {}), ("1.1.0+b", {"kubeVersion": ">=1.20.0-0"}), ("2.0.0-rc.1", {})):
            pushed = archive(tmp_path, version, **more)
            run("helm", "push", pushed, f"oci://{servers.registry}/boats", "--ca-file", servers.ca, env=env)
        address = f"oci://{servers.registry}/boats/ferry"
        assert "ferry 1.1.0+b" in clubhaul("bundle", "validate", address, env=env).stdout
        planned = clubhaul("plan", "ferry", "--catalog", address, "--kube-version", "1.19", env=env).stdout
        assert "needs Kubernetes >=1.20.0-0" in planned
        (rendered,) = yaml.safe_load_all(clubhaul("bundle", "render", f"{address}:1.1.0+b", "-n", "a", env=env).stdout)
    assert rendered["data"] == {"value": "hello"}
    assert "ferry 2.0.0-rc.1" in clubhaul("bundle", "validate", pushed, env=env).stdout
    pushed.write_bytes(pushed.read_bytes()[:-20])
    assert f"{pushed}: It is cut short" in clubhaul("bundle", "validate", pushed, env=env, expect=2).stderr


@pytest.mark.slow
def test_a_repository_crosses_an_air_gap_with_the_images_of_its_charts(env, tmp_path):
    with chart_repository() as repository, plain_registry(tmp_path / "registry") as registry:
        for version in ("1.0.0", "1.1.0"):
            repository.add(chart("ferry", version, {"templates/pod.yaml": POD}))
        repository.authorization = BASIC
        assert "helm repo add" in clubhaul("search", "ferry", "--catalog", repository.url, env=env, expect=None).stderr
        login = ("--username", USER, "--password", PASSWORD)
        run("helm", "repo", "add", "boats", repository.url, *login, env=env)
        clubhaul("bundle", "push", archive(tmp_path, "9.0.0"), f"{registry}/boats/ferry:1.1.0", env=env)
        env |= {"CLUBHAUL_REGISTRY_MIRRORS": f"registry.example={registry}"}
        curated, carried, far = tmp_path / "curated", f"oci:{tmp_path}/carried", f"{registry}/far"

        clubhaul("catalog", "curate", repository.url, "--heads-only", "--out", curated, env=env)
        clubhaul("catalog", "mirror", curated, carried, env=env)
        result = json.loads(clubhaul("catalog", "mirror", carried, far, "-o", "json", env=env).stdout)
        made, image = (copy["image"] for copy in result["images"])
        assert (made.partition("/")[2].partition("@")[0], image) == (
            "helm-charts/ferry",
            "registry.example/boats/ferry:1.1.0",
        )
        again = json.loads(clubhaul("catalog", "mirror", curated, far, "-o", "json", env=env).stdout)
        assert {copy["outcome"] for copy in again["images"]} == {"present"}
        assert not clubhaul("mirror", "prune", far, "--keep", curated, env=env).stdout

        repository.files.clear()
        rules = ",".join(f"{source}={to}" for source, to in result["mirrors"].items())
        env |= {"CLUBHAUL_REGISTRY_MIRRORS": rules, "XDG_CACHE_HOME": str(tmp_path / "other")}
        shown = clubhaul("bundle", "render", "ferry@1.x", "-n", "a", "--catalog", result["catalog"], env=env).stdout
        assert image in shown
