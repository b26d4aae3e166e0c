"""`diff --install` with a catalog file, which needs no cluster."""

import json

import pytest

from clubhaul_dev import sample
from tests.support.programs import clubhaul

EXTENSION = """
apiVersion: olm.operatorframework.io/v1
kind: ClusterExtension
metadata: {name: light}
spec:
  namespace: harbour
  source: {sourceType: Catalog, catalog: {packageName: lantern}}
  install:
    patches: [{target: {kind: Deployment}, patch: "spec: {replicas: 2}"}]
"""


@pytest.fixture(scope="module")
def diff(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    sample.write_bundle(folder / "packages/lantern/1.0.0", "lantern", "1.0.0")
    (folder / "light.yaml").write_text(EXTENSION)
    options = {"cwd": folder, "env": {"XDG_CACHE_HOME": str(folder / "cache")}}
    clubhaul("catalog", "build", "packages", "--out", "catalog", **options)
    return lambda *arguments, expect: clubhaul("diff", "--catalog", "catalog", *arguments, expect=expect, **options)


def test_a_manifest_is_reviewed_with_its_permissions_and_patches(diff):
    (review,) = json.loads(diff("--install", "light.yaml", "-o", "json", expect=1).stdout)["installs"]
    assert (review["name"], review["version"]) == ("light", "1.0.0")
    assert any(line.startswith("ServiceAccount harbour/lantern") for line in review["changes"]["permissionsGained"])
    assert review["changes"]["patches"] == ["install.patches[0] changes Deployment harbour/lantern (spec.replicas)"]
    assert f'approved: "1.0.0", digest: "{review["digest"]}"' in diff("--install", "lantern", expect=1).stdout


def test_what_cannot_be_installed_says_why(diff):
    assert "Did you mean lantern?" in diff("--install", "lantren", expect=2).stderr
