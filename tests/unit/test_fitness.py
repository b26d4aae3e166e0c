"""May I upgrade Kubernetes?"""

import json

import pytest
from msgspec.structs import replace

from clubhaul import Catalog
from clubhaul.catalog.csv import KUBERNETES_KEY, OPENSHIFT_TYPE, bundle_from_csv
from clubhaul.documents import dump_yaml
from clubhaul.install.compatibility import incompatibilities
from clubhaul.resolve import Facts, Want, decide, offline
from clubhaul.resolve.support import past_highest
from tests.support.blobs import catalog, metadata, package
from tests.support.in_process import clubhaul


def up_to(kubernetes=None, openshift=None, **fields):
    listed = {"olm.properties": json.dumps([{"type": OPENSHIFT_TYPE, "value": openshift}])}
    return [metadata("AllNamespaces", annotations={KUBERNETES_KEY: kubernetes} | listed, **fields)]


def judged(blobs, version, want=None, applied=(), present=None):
    request, snapshots = offline([catalog(blobs)], [want or Want("a")], {"a": "1.0.0"}, Facts(version))
    return incompatibilities(request, snapshots, {"a": applied}, present).get("a")


@pytest.mark.parametrize(
    ("properties", "fits", "unfit"),
    [
        (up_to("1.30"), "v1.30.14-gke.1", "1.31"),
        (up_to("1.32.999"), "1.32.5", "1.33.0"),
        (up_to(1.30), "1.30", "1.31"),
        (up_to(openshift="4.8"), "1.21", "1.22"),
        ([{"type": OPENSHIFT_TYPE, "value": 4.10}], "1.23.9", "1.24"),
        (up_to(nativeAPIs=[{"group": "policy", "version": "v1beta1", "kind": "PodSecurityPolicy"}]), "1.24", "1.25"),
    ],
)
def test_a_limit_includes_every_patch_of_its_minor(properties, fits, unfit):
    blobs = package("a", {"1.0.0": properties})
    assert judged(blobs, fits) is None
    assert "Ask its publisher" in judged(blobs, unfit).advice


@pytest.mark.parametrize("odd", ["", "soon", None, ["1.2"], {"a": 1}])
def test_a_declaration_that_cannot_be_read_sets_no_limit(odd):
    assert judged(package("a", {"1.0.0": up_to(odd, odd)}), "1.99") is None


def test_off_openshift_the_limit_for_kubernetes_decides():
    annotations = up_to("1.35", "4.17")[0]["value"]["annotations"]
    bundle = bundle_from_csv({"metadata": {"annotations": annotations}}, package="a")
    assert not past_highest(bundle, Facts("1.34", apis=("v1 Pod",)))
    assert "OpenShift 4.17" in past_highest(bundle, Facts("1.34", apis=("config.openshift.io/v1 ClusterVersion",)))


def test_the_upgrade_is_the_lowest_that_edges_reach_and_that_fits():
    versions = {"1.0.0": up_to("1.30"), "1.1.0": up_to("1.33"), "1.2.0": [], "1.3.0": up_to("1.36"), "2.0.0": []}
    blobs = package("a", versions, edges={"1.2.0": {}, "1.3.0": {"replaces": "a.v1.1.0", "skips": ["a.v1.2.0"]}})
    assert [judged(blobs, version).upgrade for version in ("1.31", "1.36", "1.37")] == ["1.1.0", "1.3.0", "2.0.0"]


def test_the_advice_says_what_stands_in_the_upgrades_way():
    versions = {"1.0.0": up_to("1.30"), "2.0.0": up_to(minKubeVersion="1.31.0")}
    blobs = package("a", versions, channels={"old": ["1.0.0"], "new": list(versions)})
    assert judged(blobs, "1.31", Want("a", ("old",), "1.x"), present="1.30.2").advice == (
        "Upgrade it to 2.0.0: add the channel new and widen the range 1.x. "
        "That needs Kubernetes 1.31.0, so it can only follow the cluster's upgrade."
    )


def test_the_apis_of_installed_objects_count():
    blobs, applied = package("a", ["1.0.0", "1.1.0", "1.2.0"]), ["flowcontrol.apiserver.k8s.io/v1beta3 FlowSchema"]
    assert judged(blobs, "1.31", applied=applied) is None
    found = judged(blobs, "1.32", applied=applied)
    assert (found.upgrade, "v1beta3 FlowSchema, which Kubernetes 1.32" in found.why) == ("1.2.0", True)


def test_plan_says_no_and_warns_of_an_install_past_its_limit(tmp_path):
    blobs = [*package("a", {"1.0.0": up_to("1.30"), "2.0.0": []}), *package("b", {"1.0.0": up_to(openshift="4.17")})]
    (tmp_path / "catalog.yaml").write_text(dump_yaml(blobs))
    plan = ("plan", "--catalog", tmp_path)
    said = json.loads(clubhaul(*plan, "--installed=a=1.0.0", "--kube-version=1.36", "-ojson", expect=1).stdout)
    assert (said["ok"], list(said["unfit"]), said["upgrades"]) == (False, ["a"], {"a": "2.0.0"})
    assert "Warning" not in clubhaul(*plan, "b", "--openshift-version=4.17").stdout
    assert "Warning: b 1.0.0 declares OpenShift 4.17" in clubhaul(*plan, "b", "--openshift-version=4.18").stdout
    assert "like 4.18" in clubhaul(*plan, "b", "--openshift-version=1.31", expect=2).stderr


def test_a_pinned_release_that_has_left_its_catalog_is_behind():
    blobs = package("a", ["1.1.0", "1.2.0"], edges={"1.1.0": {"replaces": "a.v1.0.0"}})
    request, snapshots = offline([catalog(blobs)], [Want("a", version="1.0.0")], {"a": "1.0.0"}, Facts())
    assert decide(request, snapshots).choices[0].held == "1.2.0"
    assert decide(replace(request, rules=2), snapshots).choices[0].held == ""


@pytest.mark.slow
def test_what_real_bundles_declare_is_read(data):
    def count(name, field):
        packages = Catalog.load(data / name).packages.values()
        return sum(bool(getattr(bundle, field)) for found in packages for bundle in found.bundles.values())

    assert count("community", "max_openshift_version") == 402
    texts = (path.read_text() for path in (data / "community").rglob("*") if path.is_file())
    assert count("community", "max_kube_version") == sum(text.count(KUBERNETES_KEY) for text in texts)
    # This one has its CSVs in base64.
    assert count("v4.14", "max_kube_version") > 0


def test_openshift_5_goes_on_from_4_23(tmp_path):
    (tmp_path / "catalog.yaml").write_text(dump_yaml(package("b", {"1.0.0": up_to(openshift="5.0")})))
    plan = ("plan", "--catalog", tmp_path, "b", "--openshift-version")
    assert all("Warning" not in clubhaul(*plan, version).stdout for version in ("4.23", "5.0"))
    assert "declares OpenShift 5.0, which is Kubernetes 1.36" in clubhaul(*plan, "5.1").stdout
