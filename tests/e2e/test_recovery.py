"""Whatever is lost or deleted around an operator, it runs on and skips no hop."""

from datetime import timedelta

import pytest

from clubhaul.api import ClusterExtension
from clubhaul.api.extension_policy import ExtensionPolicy
from clubhaul.api.model import now
from clubhaul.kube import Ref
from clubhaul_applier.pivot.faults import GRACE_SECONDS
from clubhaul_dev.kubelet_stand_in import NAME, pod_status
from tests.support.objects import backdate, config_map, freeze, frozen, pods, set_status, waiting
from tests.support.releases import Releases
from tests.support.stack import running_stack
from tests.support.waiting import eventually

CRD = Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "clusterextensions.olm.operatorframework.io")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """Its own, since these tests stop the API server and delete a CRD."""
    with running_stack(tmp_path_factory.mktemp("stack"), trial_seconds=0) as running:
        yield running


def frozen_at(stack, name):
    """It runs 1.0.0, and a freeze holds it there. 1.2.0 can be reached only over 1.1.0."""
    op = Releases(stack, name).add("1.0.0").publish()
    op.install("1.0.0")
    stack.apply(Ref.to(ExtensionPolicy, name).stub() | {"spec": {"freezes": freeze(3600)}})
    op.add("1.1.0").add("1.2.0").publish()
    return op, stack.wait_for(ClusterExtension, name, "Progressing", reason="Frozen", saying="1.1.0")


def drop(stack, name):
    """Take the extension away behind the applier's back."""
    ref = Ref.to(ClusterExtension, name)
    with frozen(stack, "applier"):
        stack.run(stack.kube.patch(ref, {"metadata": {"finalizers": None}}))
        stack.remove(ClusterExtension, name)


def secrets(stack, *names):
    stack.kubectl("delete", "secrets", "-n", "clubhaul-system", *names)


def test_an_extension_that_is_made_again_goes_on_from_what_runs_or_asks(stack):
    op, before = frozen_at(stack, "again")
    deployment = op.deployment()
    drop(stack, "again")
    stack.extension("again")
    status = stack.wait_for(ClusterExtension, "again", "Progressing", reason="Frozen", saying="1.1.0").status
    assert (status.install, status.revisions) == (before.status.install, before.status.revisions)

    stack.kubectl("delete", "clusterextension", "again", "--cascade=orphan")
    stack.extension("anew", "again", namespace="again")
    stack.wait_until(ClusterExtension, "anew", lambda e: e.status.install and e.status.install.revision == 2)
    stack.wait_for(ClusterExtension, "anew", "Progressing", reason="Frozen", saying="1.1.0")

    drop(stack, "anew")
    secrets(stack, "clubhaul-inventory-anew")
    stack.remove(ExtensionPolicy, "again")
    stack.extension("anew", "again", namespace="again")
    stack.wait_for(ClusterExtension, "anew", "Progressing", reason="AwaitingApproval", saying="sample/again:1.0.0")
    assert op.container()["image"].endswith(":1.0.0")
    stack.extension("anew", "again", namespace="again", catalog={"version": "1.0.0"})
    stack.wait_ready("anew", "1.0.0")
    stack.extension("anew", "again", namespace="again")
    stack.wait_ready("anew", "1.2.0")
    assert [event.data["version"] for event in stack.events("anew", "pivot.completed")][-2:] == ["1.1.0", "1.2.0"]
    assert op.deployment()["metadata"]["uid"] == deployment["metadata"]["uid"]


@pytest.mark.parametrize("reason", ["AwaitingApproval", "Blocked"])
def test_a_lost_revision_is_rendered_again_while_an_upgrade_is_held(stack, reason):
    op = Releases(stack, name := reason.lower()).add("1.0.0").publish()
    op.install("1.0.0", approval={"mode": "Manual", "approved": "1.0.0"} if reason != "Blocked" else {})
    stack.apply(Ref("v1", "ConfigMap", "theirs", name).stub())
    op.add("1.1.0", extra=[config_map("theirs")]).publish()
    stack.wait_for(ClusterExtension, name, "Progressing", reason=reason)
    secrets(stack, "-l", f"clubhaul.dev/revision-of={name}")
    stack.run(stack.kube.delete(Ref.of(op.deployment())))
    eventually(op.deployment)
    stack.wait_until(ClusterExtension, name, lambda e: e.status.install.revision == 2)
    stack.wait_for(ClusterExtension, name, "Progressing", reason=reason, saying="1.1.0")
    assert op.container()["image"].endswith(":1.0.0")


def test_guarantee_3_an_outage_of_the_api_server_fails_no_good_release(stack):
    rolling, settled = (Releases(stack, name).add("1.0.0").add("1.1.0").publish() for name in ("rolling", "settled"))
    for op in (rolling, settled):
        op.install("1.0.0", catalog={"version": "1.0.0"})
    settled.install("1.1.0", onFailure="Rollback")
    with frozen(stack, NAME):
        stack.extension("rolling", progressDeadlineMinutes=1, onFailure="Rollback")
        (starting,) = eventually(lambda: pods(stack, "rolling", "1.1.0"))
        running = pod_status(starting)
        running["containerStatuses"][0]["ready"], running["conditions"][0]["status"] = False, "False"
        set_status(stack, starting, running)
        stack.wait_for(ClusterExtension, "rolling", "Ready", saying="readiness probe")
        # Most of its minute is gone, so the outage outlasts the rest.
        backdate(stack, "rolling", seconds=40)
        pivot = stack.read(ClusterExtension, "rolling").status.pivot
        assert now() - pivot.started_at >= timedelta(seconds=40)
        stack.kill("kube-apiserver")
        end = now() + timedelta(seconds=20 + (pivot.excused_seconds or 0))
        eventually(lambda: now() > end)
        stack.up()
        stack.wait_until(ClusterExtension, "rolling", lambda found: found.status.pivot != pivot)
        set_status(stack, starting, pod_status(starting))
        # It has lost its Lease, and the kubelet has yet to start it again.
        (crashed,) = pods(stack, "settled", "1.1.0")
        set_status(stack, crashed, waiting(crashed, "CrashLoopBackOff"))
        stack.wait_for(ClusterExtension, "settled", "Ready", reason="Unhealthy", saying="CrashLoopBackOff")
        end = now() + timedelta(seconds=GRACE_SECONDS + 1)
        eventually(lambda: now() > end)
        set_status(stack, crashed, pod_status(crashed))
    for op in (rolling, settled):
        stack.wait_ready(op.package, "1.1.0")
        assert (op.pivots("started"), op.pivots("failed")) == (["1.0.0", "1.1.0"], [])


@pytest.mark.slow
def test_without_its_dependent_an_orphan_is_still_left_and_another_is_uninstalled(stack):
    ops = {name: Releases(stack, name).add("1.0.0").publish() for name in ("left", "unseen", "gone")}
    for name, op in ops.items():
        op.install("1.0.0")
        secrets(stack, f"clubhaul-dependent-{name}")
    stack.kubectl("delete", "clusterextension", "left", "--cascade=orphan")
    stack.kubectl("delete", "clusterextension", "gone")
    stack.kill("applier")
    try:
        stack.kubectl("delete", "clusterextension", "unseen", "--cascade=orphan", "--wait=false")
        stack.wait_until(ClusterExtension, "unseen", lambda e: "orphan" not in e.metadata.finalizers)
    finally:
        stack.up()
    eventually(lambda: stack.read(ClusterExtension, "unseen") is None)
    assert [name for name, op in ops.items() if op.deployment()] == ["left", "unseen"]
    assert "is not known" in stack.events("unseen", "extension.removed")[0].data["warnings"][0]


def test_guarantee_6_deleting_the_crd_uninstalls_no_operator(stack):
    op = Releases(stack, "stays").add("1.0.0").publish()
    before = op.install("1.0.0", uninstall={"crds": "Delete"}).status.install
    lantern, deployment, crd = stack.apply(op.lantern(colour="red")), op.deployment(), stack.get(*CRD)
    stack.kubectl("delete", "crd", CRD.name)
    assert (stack.get(*Ref.of(lantern)), op.deployment()["metadata"]) == (lantern, deployment["metadata"])

    stack.apply(CRD.stub() | {"spec": crd["spec"]})
    stack.wait_established(CRD.name)
    assert op.install("1.0.0").status.install == before
