"""What an upgrade does about the operator's custom resources: it watches them, and migrates their storage."""

import json

import pytest

from clubhaul.api import ClusterExtension
from clubhaul.api.admission import with_binding
from clubhaul.kube import KubeError, Ref
from tests.support.operands import create_many, say_ready, with_conditions
from tests.support.releases import Releases
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("objects")


def held(stack, name, saying):
    return stack.wait_for(ClusterExtension, name, "Progressing", reason="AwaitingOperands", saying=saying).status


def test_a_resource_that_stops_being_ready_holds_the_next_hop(stack):
    op = Releases(stack, "tended").add("1.0.0", crd=with_conditions).publish()
    op.install("1.0.0")
    well, ill = op.lantern(), op.lantern() | {"metadata": {"name": "ill", "namespace": "tended"}}
    for obj, ready in ((well, True), (ill, False)):
        say_ready(stack, stack.apply(obj), ready)
    for version in ("1.1.0", "1.2.0", "1.3.0"):
        op.add(version, crd=with_conditions)
    op.publish()
    assert held(stack, "tended", "to see that custom resources stay ready").install.bundle.version == "1.1.0"
    say_ready(stack, well, False)
    status = held(stack, "tended", "Lantern tended/one stopped being ready")
    assert (status.pending.waiting_for, status.install.operands.not_ready) == ("Operands", ["Lantern tended/one"])
    shown = stack.clubhaul("status", "tended").stdout
    assert "degraded" in shown
    assert "Lantern tended/one" in shown
    say_ready(stack, well, True)
    held(stack, "tended", "to see that custom resources stay ready")
    told = [event.data["notReady"] for event in stack.events("tended", "operands.changed")]
    assert told == [["Lantern tended/one"], []]

    stack.clubhaul("approve", "tended")
    held(stack, "tended", "tended.v1.3.0 waits")
    say_ready(stack, well, False)
    held(stack, "tended", "stopped being ready under tended.v1.2.0")
    op.add("1.3.1", crd=with_conditions).publish()
    assert stack.wait_ready("tended", "1.3.1").status.install.operands is None


@pytest.mark.slow
def test_five_thousand_resources_are_watched_and_then_forgotten(stack):
    op = Releases(stack, "crowded").add("1.0.0", crd=with_conditions).publish()
    op.install("1.0.0")
    create_many(stack, op.lantern(), 5000, {"conditions": [{"type": "Available", "status": "True"}]})
    op.add("1.1.0", crd=with_conditions).add("1.2.0", crd=with_conditions)
    with stack.restarted("applier", probation_seconds=20):
        op.publish()
        assert held(stack, "crowded", "stay ready").install.operands.count == 5000
        last = op.lantern() | {"metadata": {"name": "n4999", "namespace": "crowded"}}
        say_ready(stack, last, False)
        held(stack, "crowded", "Lantern crowded/n4999 stopped")
        assert "Lantern crowded/n4999" in stack.clubhaul("doctor", expect=1).stdout
        stack.run(stack.kube.delete(Ref.of(last)))
        stack.wait_ready("crowded", "1.2.0", 180)
        stack.wait_until(ClusterExtension, "crowded", lambda found: not found.status.install.operands)


def versions(*names):
    """The last is stored, and lacks the field `glow`."""

    def edit(crd):
        (first,) = crd["versions"]
        crd["versions"] = [json.loads(json.dumps(first)) | {"name": n, "storage": n == names[-1]} for n in names]
        for version in (version for version in crd["versions"] if version["name"] == "v1"):
            version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["glow"] = {"type": "string"}

    return edit


def test_objects_are_rewritten_before_their_stored_version_is_dropped(stack):
    def blocked(saying):
        found = stack.wait_for(ClusterExtension, "moved", "Progressing", reason="Blocked", saying=saying)
        assert op.crd()["status"]["storedVersions"] == ["v1", "v2"]
        return found.status.pending

    def refuses():
        try:
            stack.run(stack.kube.apply(odd | {"spec": {"colour": "blue"}}, dry_run=True))
        except KubeError:
            return True
        return False

    unchecked = {"preflight": {"crdUpgradeSafety": {"enforcement": "None"}}}
    op = Releases(stack, "moved").add("1.0.0", crd=versions("v1")).publish()
    op.install("1.0.0", install=unchecked)
    create_many(stack, op.lantern(colour="red"), 210)
    odd = op.lantern(colour="red", glow="dim")
    stack.apply(odd)
    op.add("1.1.0", crd=versions("v1", "v2")).publish()
    stack.wait_ready("moved", "1.1.0")
    stack.extension("moved", install={"storageMigration": "Manual"})
    op.add("1.2.0", crd=versions("v2")).publish()
    assert blocked("may still be stored").message.count("may still be stored") == 1

    stack.extension("moved")
    assert blocked("In Lantern moved/one, spec.glow is set").changes.migrations
    rule = {"apiGroups": ["moved.example.com"], "apiVersions": ["*"], "resources": ["*"], "operations": ["UPDATE"]}
    refusal = {"expression": "object.metadata.name != 'one'", "message": "Not that one."}
    policy = with_binding("moved", {"matchConstraints": {"resourceRules": [rule]}, "validations": [refusal]})
    stack.extension("moved", install=unchecked, paused=True)
    for obj in policy:
        stack.apply(obj)
    eventually(refuses)
    stack.extension("moved", install=unchecked)
    assert blocked("Lantern moved/one cannot be rewritten").migration.rewritten == 200

    stack.run(stack.kube.delete(Ref.of(policy[1])))
    stack.wait_ready("moved", "1.2.0")
    assert op.crd()["status"]["storedVersions"] == ["v2"]
    # Had one stayed in v1, it could no longer be read.
    found = stack.run(stack.kube.items(Ref("moved.example.com/v2", "Lantern")))
    assert [obj["spec"] for obj in found] == [{"colour": "red"}] * 211
