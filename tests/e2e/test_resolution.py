"""Dependencies, joint steps, conditions and explanations, on the local stack."""

import base64
import json

import pytest
import yaml

from clubhaul.api import ClusterExtension
from clubhaul.documents import read_documents
from clubhaul.kube import Ref
from clubhaul_cli.dev import sample
from tests.support.blobs import metadata, needs, prop
from tests.support.data import CHECK, real_data


def released(stack, package, versions):
    """Push sample bundles, and give each one's blob more properties."""
    blobs = stack.push_sample(package, *versions)
    for blob, properties in zip(blobs[2:], versions.values(), strict=True):
        blob["properties"] += properties
    return blobs


def condition(stack, name, kind, **expected):
    return stack.wait_for(ClusterExtension, name, kind, **expected).status.condition(kind)


def started_after(stack, dependent, provider):
    """Whether the dependent's last pivot started after the provider's last one completed."""
    steps = [(event.subject, event.type.split(".")[3]) for event in stack.events() if ".pivot." in event.type][::-1]
    return steps.index((dependent, "started")) < steps.index((provider, "completed"))


def test_manual_dependencies_and_a_joint_step_that_waits_for_approval(stack):
    mast = released(stack, "mast", {"1.0.0": [needs("sail", "1.0.0")], "2.0.0": [needs("sail", "2.0.0")]})
    stack.publish("rigging", [*mast, *released(stack, "sail", {"1.0.0": [], "2.0.0": []})])
    stack.extension("mast", catalog={"version": "1.x"})
    condition(stack, "mast", "Resolved", status="False", reason="DependenciesMissing", saying="sail/stable@1.0.0")
    assert stack.read(ClusterExtension, "sail") is None
    assert "sail/stable@1.0.0" in stack.clubhaul("explain", "mast", expect=1).stdout

    stack.kubectl("apply", "-f", "-", input=stack.clubhaul("plan", "-o", "yaml").stdout)
    stack.wait_ready("mast", "1.0.0")
    assert started_after(stack, "mast", "sail")
    condition(stack, "mast", "UpgradeAvailable", reason="HeldBack", saying="the wanted range is 1.x")
    condition(stack, "sail", "UpgradeAvailable", reason="HeldBack", saying="mast 1.0.0 needs sail 1.0.0")
    plan = json.loads(stack.clubhaul("plan", "mast@2.x", "-o", "json").stdout)
    assert plan["versions"] == {"mast": "2.0.0", "sail": "2.0.0"}

    stack.extension("mast", catalog={"version": ">=1"}, approval={"mode": "Manual"})
    condition(stack, "mast", "UpgradeAvailable", reason="AwaitingApproval")
    condition(stack, "sail", "UpgradeAvailable", reason="HeldBack", saying="not approved")
    stack.wait_ready("sail", "1.0.0")
    stack.extension("mast", catalog={"version": ">=1"}, approval={"mode": "Manual", "approved": "2.0.0"})
    stack.wait_ready("mast", "2.0.0")
    assert started_after(stack, "mast", "sail")
    condition(stack, "sail", "UpgradeAvailable", status="False")
    assert "sail" in stack.clubhaul("catalog", "list").stdout


def test_facts_deprecations_and_an_update_that_concerns_others(stack):
    absent = [{"group": "absent.example.com", "version": "v1", "kind": "Thing"}]
    versions = {
        "1.0.0": [
            metadata(minKubeVersion="1.20.0", nativeAPIs=[{"group": "apps", "version": "v1", "kind": "Deployment"}])
        ],
        "2.0.0": [metadata(nativeAPIs=absent)],
        "3.0.0": [metadata(minKubeVersion="9.0.0")],
    }
    blobs = released(stack, "oar", versions)
    stack.publish("oars", blobs)
    stack.extension("oar")
    stack.wait_ready("oar", "1.0.0")
    explained = stack.clubhaul("explain", "oar").stdout
    assert "needs Kubernetes 9.0.0" in explained
    assert "absent.example.com/v1 Thing" in explained
    assert "The installed oar would not fit" in stack.clubhaul("plan", "--kube-version", "1.19").stdout
    condition(stack, "oar", "Deprecated", status="False", reason="NotDeprecated")

    decisions = len(stack.events(topic="resolution.decided"))
    entries = [{"reference": {"schema": "olm.bundle", "name": "oar.v1.0.0"}, "message": "It leaks."}]
    stack.publish("oars", [*blobs, {"schema": "olm.deprecations", "package": "oar", "entries": entries}])
    condition(stack, "oar", "BundleDeprecated", status="True", saying="It leaks.")
    condition(stack, "oar", "PackageDeprecated", status="False")
    assert len(stack.events(topic="resolution.decided")) == decisions

    names = {"kind": "Thing", "plural": "things"}
    served = [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}]
    spec = {"group": "absent.example.com", "scope": "Cluster", "names": names, "versions": served}
    crd = Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "things.absent.example.com")
    stack.apply(crd.stub() | {"spec": spec})
    stack.wait_ready("oar", "2.0.0")


def test_a_bundle_without_an_image_is_installed_from_its_objects(stack):
    sample.write_bundle(folder := stack.scratch(), "cleat", "1.0.0")
    objects = [json.dumps(d.value).encode() for file in (folder / "manifests").iterdir() for d in read_documents(file)]
    blobs = sample.catalog_blobs("cleat", ["1.0.0"])
    del blobs[2]["image"]
    blobs[2]["properties"] += [prop("olm.bundle.object", data=base64.b64encode(data).decode()) for data in objects]
    stack.publish("cleats", blobs)
    stack.extension("cleat")
    stack.wait_ready("cleat", "1.0.0")


@pytest.mark.skipif(not CHECK.exists(), reason="no real operator data")
def test_kuadrant_installs_and_upgrades_with_its_dependencies(stack):
    before = {"kuadrant": "0.10.0", "authorino": "0.12.0", "dns": "0.6.0", "limitador": "0.10.0"}
    after = {"kuadrant": "0.11.1", "authorino": "0.13.0", "dns": "0.6.0", "limitador": "0.11.0"}
    for name, version in {*before.items(), *after.items(), ("kuadrant", "0.11.0")}:
        image = f"registry.example/community/{name}-operator:{version}"
        stack.push(real_data() / f"bundles/{name}-operator" / version, image)
    with (real_data() / "community/catalog.json").open() as lines:
        blobs = [json.loads(line) for line in lines if any(f'"{name}-operator"' in line[:200] for name in before)]
    stack.publish("community", "\n".join(map(json.dumps, blobs)))

    for versions in (before, after):
        stack.extension("kuadrant-operator", catalog={"version": versions["kuadrant"]}, dependencies="Automatic")
        for name, version in versions.items():
            stack.wait_ready(f"{name}-operator", version, seconds=180)
        assert started_after(stack, "kuadrant-operator", "authorino-operator")
    created = yaml.safe_load(stack.kubectl("get", "clusterextension", "dns-operator", "-o", "yaml").stdout)
    assert created["spec"]["namespace"] == "kuadrant-operator"
    assert created["metadata"]["annotations"] == {"clubhaul.dev/required-by": "kuadrant-operator"}


def test_every_decision_replays(stack):
    decisions = len(stack.events(topic="resolution.decided"))
    assert f"{decisions} of {decisions} decisions" in stack.clubhaul("audit", "replay").stdout
