"""Beside OLM v1, whose objects are laid out as it leaves them. `make test-olm` runs the real one."""

import re

import pytest
import yaml

from clubhaul.api import ClusterExtension
from clubhaul.api.names import OLM, OWN
from clubhaul.kube import Ref
from clubhaul.takeover.marks import ADOPTED_FROM, ADOPTING, Adopting
from clubhaul_dev import sample
from tests.support import olm_v1_objects as olm
from tests.support.olm_v1 import NAMESPACE
from tests.support.rbac import plain
from tests.support.real_bundles import push_chain
from tests.support.stack import running_stack
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with running_stack(tmp_path_factory.mktemp("stack"), api=OWN) as running:
        olm.serve_apis(running)
        yield running


def with_webhook(stack, package, version):
    sample.write_bundle(folder := stack.scratch(), package, version)
    csv = yaml.safe_load((path := folder / f"manifests/{package}.clusterserviceversion.yaml").read_text())
    hook = {"type": "ValidatingAdmissionWebhook", "generateName": f"{package}.example.com", "deploymentName": package}
    csv["spec"]["webhookdefinitions"] = [hook | {"sideEffects": "None", "admissionReviewVersions": ["v1"]}]
    path.write_text(yaml.safe_dump(csv))
    return folder


def let_go_when_deleted(stack, name):
    """As OLM v1 does, after a last reconcile that has put its owner reference back on the CRD."""
    ref = Ref(*OLM.extension[:2], name)
    eventually(lambda: stack.get(*ref)["metadata"]["finalizers"] == [*olm.FINALIZERS, ADOPTING])
    eventually(
        lambda: "deletionTimestamp" in (now := stack.get(*ref)["metadata"]) and "orphan" not in now["finalizers"]
    )
    crd = olm.LEFTOVER_KINDS[0]._replace(name=f"lanterns.{name}.example.com")
    stack.run(stack.kube.patch(crd, {"metadata": olm.owned_by(stack.get(*ref))}))
    stack.run(stack.kube.patch(ref, {"metadata": {"finalizers": [ADOPTING]}}))


def take_over(stack, name):
    stack.clubhaul("adopt", "--olm-v1", name, "--apply", "--timeout=0", expect=1)
    let_go_when_deleted(stack, name)
    assert f"{name} is now the extension {name}" in stack.clubhaul("adopt", "--olm-v1", name, "--apply").stdout
    eventually(lambda: not olm.traces_of_olm(stack), 20, lambda: olm.traces_of_olm(stack))


def test_an_operator_meets_a_dependency_and_is_taken_over_with_no_pod_restarted(stack):
    folders = [with_webhook(stack, "lantern", version) for version in ("1.0.0", "1.1.0")]
    olm.lay_out(stack, folders[0])
    authority, needy = olm.issue_certificate(stack, "lantern"), stack.push_sample("moth", "1.0.0")
    needy[2]["properties"] += [
        {"type": "olm.package.required", "value": {"packageName": "lantern", "versionRange": ">=1.0.0"}},
        {"type": "olm.gvk.required", "value": {"group": "lantern.example.com", "version": "v1", "kind": "Lantern"}},
    ]
    stack.publish("sample", push_chain(stack, folders[:1]) + needy)
    porch = stack.apply(plain("lantern.example.com/v1", "Lantern", "porch", "default"))
    stack.extension("moth", dependencies="Automatic")
    stack.extension("second", "lantern")
    stack.wait_ready("moth", "1.0.0")
    stack.wait_for(ClusterExtension, "second", "Resolved", status="False", saying="clubhaul adopt --olm-v1 lantern")
    stack.remove(ClusterExtension, "second")
    assert not stack.read(ClusterExtension, "lantern")
    assert not [line for line in stack.writes() if re.search(r"[/.]lantern\b", line)]

    before = olm.running(stack, "lantern")
    take_over(stack, "lantern")
    assert olm.running(stack, "lantern") == before
    olm.check_trust(stack, "lantern", authority)
    wanted = stack.read(ClusterExtension, "lantern").spec.source.catalog
    assert (wanted.version, wanted.channels) == (None, ["stable"])
    assert [event.data["origin"] for event in stack.events("lantern", "adoption.completed")] == ["OLM v1"]

    stack.publish("sample", push_chain(stack, folders) + needy)
    stack.wait_ready("lantern", "1.1.0")
    assert stack.get(*Ref.of(porch))["metadata"]["uid"] == porch["metadata"]["uid"]
    stack.clubhaul("audit", "replay")


@pytest.mark.slow
def test_nothing_is_taken_until_the_command_asks_and_then_openshifts_authority_stays_trusted(stack):
    theirs = olm.lay_out(stack, folder := with_webhook(stack, "shift", "1.0.0"), openshift=True)
    authority = olm.issue_certificate(stack, "shift", openshift=True)
    assert "Did you mean shift?" in stack.clubhaul("adopt", "--olm-v1", "shif", expect=2).stderr
    assert "must offer what runs, shift.v1.0.0" in stack.clubhaul("adopt", "--olm-v1", "shift", expect=1).stderr
    stack.publish("shift", push_chain(stack, [folder]))
    assert "Lantern.shift.example.com" in stack.clubhaul("status", "--apis").stdout
    assert "adopt --olm-v1 shift" in (done := stack.clubhaul("install", "shift", expect=1)).stdout + done.stderr

    forged = yaml.safe_load(stack.clubhaul("adopt", "--olm-v1", "shift").stdout)
    assert forged["metadata"]["annotations"] == {ADOPTED_FROM: "olm-v1:shift"}
    forged["metadata"]["annotations"][ADOPTING] = Adopting("shift.v1.0.0", "1.0.0", records=NAMESPACE).annotation
    stack.apply(forged)
    stack.wait_for(ClusterExtension, "shift", "Progressing", saying="has not been given to this extension")
    assert stack.get(*Ref.of(theirs)) == theirs

    before = olm.running(stack, "shift")
    take_over(stack, "shift")
    assert olm.running(stack, "shift") == before
    olm.check_trust(stack, "shift", authority)


@pytest.mark.slow
def test_what_olm_has_taken_from_an_extension_is_neither_restored_nor_deleted(stack):
    stack.publish("torch", stack.push_sample("torch", "1.0.0"))
    stack.extension("torch")
    stack.wait_ready("torch", "1.0.0")
    theirs, ref = stack.apply(plain(*OLM.extension[:2], "thief")), Ref("apps/v1", "Deployment", "torch", "torch")
    stack.run(stack.kube.patch(ref, {"metadata": olm.owned_by(theirs), "spec": {"replicas": 2}}))
    stack.wait_for(ClusterExtension, "torch", "Ready", status="False", saying="is managed by OLM v1")
    stack.remove(ClusterExtension, "torch")
    assert stack.get(*ref)["spec"]["replicas"] == 2
    stack.run(stack.kube.delete(Ref.of(theirs)))
