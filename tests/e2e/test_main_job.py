"""Install an operator, follow its catalog, and replay the decisions."""

import json

import pytest

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.kube import KubeError, Ref
from clubhaul_dev import sample
from tests.support.data import CHECK, real_data
from tests.support.programs import run
from tests.support.waiting import eventually


def kube_green(stack):
    data = real_data()
    versions = ["0.6.0", "0.7.0", "0.7.1"]
    for version in versions:
        image = f"registry.example/community/kube-green:{version}"
        stack.clubhaul("bundle", "push", data / "bundles/kube-green" / version, image)
    with (data / "community/catalog.json").open() as lines:
        blobs = [json.loads(line) for line in lines if '"kube-green"' in line[:200]]
    return "kube-green", versions, blobs


def lantern(stack):
    versions = ["1.0.0", "1.1.0", "1.2.1"]
    return "lantern", versions, stack.push_sample("lantern", *versions)


def without(blobs, names):
    kept = [blob for blob in blobs if blob["name"] not in names]
    return [b | {"entries": [e for e in b["entries"] if e["name"] not in names]} if "entries" in b else b for b in kept]


@pytest.mark.parametrize(
    "operator",
    [lantern, pytest.param(kube_green, marks=pytest.mark.skipif(not CHECK.exists(), reason="no real operator data"))],
)
def test_install_upgrade_and_replay(stack, operator):
    package, (first, second, last), blobs = operator(stack)
    stack.publish(package, without(blobs, {f"{package}.v{second}", f"{package}.v{last}"}))
    stack.extension(package)
    installed = stack.wait_ready(package, first)
    assert installed.status.install.bundle.to_object() == {"name": f"{package}.v{first}", "version": first}
    assert {(c.type, c.status, c.reason) for c in installed.status.conditions} >= {
        ("Installed", "True", "Succeeded"),
        ("Progressing", "True", "Succeeded"),
    }

    stack.publish(package, blobs)
    stack.wait_ready(package, last)
    (deployment,) = json.loads(stack.kubectl("get", "deployments", "-n", package, "-o", "json").stdout)["items"]
    assert deployment["metadata"]["labels"]["olm.operatorframework.io/owner-name"] == package
    assert deployment["status"]["availableReplicas"] == 1

    log = [json.loads(line) for line in stack.clubhaul("audit", "log", "-o", "json").stdout.splitlines()]
    mine = [event for event in log if event["subject"] == package and ".catalog." not in event["type"]]
    steps = [event["type"].split(".", 2)[2] for event in mine]
    assert steps == ["resolution.decided.v1", "pivot.started.v1", "pivot.completed.v1"] * 3
    assert [event["data"]["version"] for event in mine[2::3]] == [first, second, last]

    # Following causes back from the last pivot passes through all four services, in one trace.
    by_id, chain = {event["id"]: event for event in log}, [mine[-1]]
    while chain[-1]["causationid"] in by_id:
        chain.append(by_id[chain[-1]["causationid"]])
    services = {event["source"].rpartition("/")[2] for event in chain}
    assert services == {"catalog-watcher", "resolver", "unpacker", "applier"}
    assert len({event["traceparent"].split("-")[1] for event in chain}) == 1

    decisions = sum(event["type"] == "dev.clubhaul.resolution.decided.v1" for event in log)
    assert f"{decisions} of {decisions} decisions" in stack.clubhaul("audit", "replay").stdout
    assert f"{package} {package} cluster {last} {last} yes" in " ".join(stack.clubhaul("status").stdout.split())

    stack.remove(ClusterExtension, package)
    owned = ["get", "deployments,clusterroles,crds,secrets", "-A", "-o", "name"]
    eventually(lambda: not stack.kubectl(*owned, "-l", f"olm.operatorframework.io/owner-name={package}").stdout)
    stack.remove(ClusterCatalog, package)


@pytest.fixture(scope="module")
def neighbour(stack):
    """An extension that no fault of another may disturb."""
    stack.publish("neighbour", stack.push_sample("neighbour", "1.0.0"))
    stack.extension("neighbour")
    stack.wait_ready("neighbour", "1.0.0")
    before = stack.wait_for(ClusterExtension, "neighbour", "UpgradeAvailable", reason="UpToDate").status
    yield
    assert stack.read(ClusterExtension, "neighbour").status == before


def test_a_missing_catalog_image_is_named_and_heals(stack, neighbour):
    ref = "registry.example/test/late:latest"
    stack.apply_catalog("late", ref, priority=-1)
    failed = stack.wait_for(ClusterCatalog, "late", "Progressing", reason="Retrying", saying="test/late")
    assert failed.status.condition("Serving").reason == "Unavailable"
    stack.push_catalog(ref, sample.catalog_blobs("late", ["1.0.0"]))
    stack.wait_for(ClusterCatalog, "late", "Serving", status="True")


def test_a_malformed_catalog_is_named_and_the_last_good_one_stays(stack, neighbour):
    good = stack.publish("torn", sample.catalog_blobs("torn", ["1.0.0"])).status.snapshot
    ref = "registry.example/test/torn:next"
    stack.push_catalog(ref, "schema: olm.package\nname: [unclosed\n")
    stack.apply_catalog("torn", ref)
    failed = stack.wait_for(ClusterCatalog, "torn", "Progressing", reason="Retrying", saying="catalog.yaml")
    assert (failed.status.snapshot, failed.status.is_true("Serving")) == (good, True)
    stack.push_catalog(ref, sample.catalog_blobs("torn", ["1.0.0", "1.1.0"]))
    assert stack.wait_for(ClusterCatalog, "torn", "Progressing", reason="Succeeded").status.snapshot != good


def test_each_fault_of_an_extension_is_named_and_heals(stack, neighbour):
    def says(words):
        found = stack.wait_for(ClusterExtension, "gaff", "Progressing", reason="Retrying", saying=words)
        assert not found.status.is_true("Installed")
        assert not found.status.is_true("Ready")

    stack.extension("gaff", namespace="not-yet")
    says("gaff")
    assert not stack.read(ClusterExtension, "gaff").status.is_true("Resolved")

    stack.publish("gaff", sample.catalog_blobs("gaff", ["1.0.0"]))
    says("gaff-bundle:1.0.0")

    sample.write_bundle(folder := stack.scratch(), "gaff", "1.0.0")
    (folder / "manifests/torn.yaml").write_text("kind: [unclosed\n")
    stack.push(folder, sample.bundle_image("gaff", "1.0.0"))
    says("manifests/torn.yaml")

    stack.push_sample("gaff", "1.0.0")
    says("not-yet")

    stack.kubectl("create", "namespace", "not-yet")
    stack.wait_ready("gaff", "1.0.0")


@pytest.mark.parametrize(
    ("image", "words"),
    [
        ({"ref": "registry.example:5000/untagged"}, "needs a tag or a digest"),
        ({"ref": f"registry.example/a@sha256:{'0' * 64}", "pollIntervalMinutes": 5}, "remove pollIntervalMinutes"),
        ({"ref": "registry.example/a:1", "pollIntervalMinutes": 0}, "greater than or equal to 1"),
    ],
)
def test_the_api_server_refuses_an_invalid_catalog(stack, image, words):
    with pytest.raises(KubeError, match=words):
        stack.apply_catalog("invalid", "", source={"type": "Image", "image": image})


def test_an_extension_keeps_its_namespace_and_package(stack, neighbour):
    with pytest.raises(KubeError, match="namespace cannot be changed"):
        stack.extension("neighbour", namespace="default")
    with pytest.raises(KubeError, match="packageName cannot be changed"):
        stack.extension("neighbour", "other")


def test_any_text_survives_server_side_apply(stack):
    data = {"text": "anchor \u2693 ship \U0001f6a2 \x7f\x85\u2028\ufeff"}
    assert stack.apply(Ref("v1", "ConfigMap", "text", "default").stub() | {"data": data})["data"] == data


def test_up_restarts_what_has_died_and_keeps_the_data(stack, neighbour):
    survivor = stack.pid("resolver")
    for name in ("kube-apiserver", "etcd", "registry"):
        stack.kill(name)
    stack.up()
    assert stack.pid("resolver") == survivor
    assert stack.read(ClusterExtension, "neighbour").status.is_true("Ready")
    script = f'. {stack.folder}/env; kubectl get clusterextensions; crane ls "$CLUBHAUL_REGISTRY/test/neighbour"'
    shown = run("sh", "-ec", script).stdout.split()
    assert {"neighbour.v1.0.0", "latest"} <= set(shown)
