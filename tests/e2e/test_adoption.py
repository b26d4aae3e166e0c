"""Living beside OLM v0 and taking its operators over, with the garbage collector running."""

import json
import os
import signal
from dataclasses import replace

import pytest
import yaml

from clubhaul import render_bundle
from clubhaul.api import ClusterExtension
from clubhaul.documents import at
from clubhaul.install.permissions import installer_objects, lifetime_permissions, on_object
from clubhaul.kube import Ref
from clubhaul.olm_v0 import marks
from clubhaul.render.manifests import ADMISSION, RBAC
from clubhaul.render.rules import permissions_in
from clubhaul.runtime import Context, Settings
from clubhaul.takeover.marks import ADOPTED_FROM, ADOPTING
from clubhaul_applier.adoption.takeover import origin_of, take_over
from clubhaul_applier.history import History
from clubhaul_applier.run import Run, SupersededError
from clubhaul_applier.settings import ApplierSettings
from clubhaul_dev import sample
from tests.support import olm_v0
from tests.support.rbac import plain, rule
from tests.support.real_bundles import push_chain, stored_writes
from tests.support.waiting import eventually


@pytest.fixture(scope="module", autouse=True)
def _apis(stack):
    olm_v0.serve_apis(stack)


def sample_under_v0(stack, package, namespace, version="1.0.0", offered=("1.0.0",), **options):
    image = stack.push_catalog(f"registry.example/v0/{package}:latest", stack.push_sample(package, *offered))
    sample.write_bundle(folder := stack.scratch(), package, version)
    return olm_v0.install(stack, folder, namespace, image, **options)


def uids(stack, objects):
    return {Ref.of(obj): (live := stack.get(*Ref.of(obj))) and live["metadata"]["uid"] for obj in objects}


def lasting(objects):
    return [o for o in objects if not o["metadata"]["name"].startswith("olm-generated") and "Webhook" not in o["kind"]]


def annotate(stack, namespace, name, value="true"):
    ref = Ref(*marks.SUBSCRIPTIONS, name, namespace)
    stack.run(stack.kube.patch(ref, {"metadata": {"annotations": {marks.ADOPT: value}}}))


def wait_adopted(stack, name):
    return stack.wait_until(
        ClusterExtension, name, lambda e: e.status.install and ADOPTING not in e.metadata.annotations
    )


def problem(stack, namespace, name):
    return at(stack.get(*marks.SUBSCRIPTIONS, name, namespace), "metadata", "annotations", marks.PROBLEM)


@pytest.mark.slow
def test_a_real_operator_changes_hands_and_then_upgrades(stack, data):
    folders = [data / "bundles/kube-green" / version for version in ("0.7.0", "0.7.1")]
    image = stack.push_catalog("registry.example/v0/green:latest", push_chain(stack, folders))
    config = {"env": [{"name": "TZ", "value": "UTC"}]}
    created = olm_v0.install(stack, folders[0], "green", image, installPlanApproval="Manual", config=config)
    hook = next(obj for obj in created if "Webhook" in obj["kind"])
    # No pod answers the webhook here, so it is told to let the custom resource in.
    stack.run(stack.kube.patch(Ref.of(hook), {"webhooks": [hook["webhooks"][0] | {"failurePolicy": "Ignore"}]}))
    nap = plain("kube-green.com/v1alpha1", "SleepInfo", "nap", "green", spec={"weekdays": "1-5", "sleepAt": "20:00"})
    eventually(lambda: not stack.kubectl("apply", "-f", "-", input=json.dumps(nap), expect=None).returncode)
    before = uids(stack, [*lasting(created), nap])
    assert {"Deployment", "CustomResourceDefinition", "SleepInfo"} <= {ref.kind for ref in before}

    condition = Ref("operators.coreos.com/v2", "OperatorCondition", "kube-green.v0.7.0", "green")
    said = [{"type": "Upgradeable", "status": "False", "reason": "Migrating"}]
    stack.run(stack.kube.patch(condition, {"spec": {"conditions": said}}))

    seen = len(stack.writes())
    printed = list(yaml.safe_load_all(stack.clubhaul("adopt", "-n", "green").stdout))
    assert [obj["kind"] for obj in printed] == ["ClusterCatalog", "ClusterExtension"]
    assert "kube-green.v0.7.0 (OLM v0)" in stack.clubhaul("status", "--apis").stdout
    assert stack.writes()[seen:] == []

    done = stack.clubhaul("adopt", "green/kube-green", "--apply", "--timeout", "120")
    assert done.stdout == "green/kube-green is now the extension kube-green.\n"
    extension = stack.read(ClusterExtension, "kube-green")
    assert extension.status.install.bundle.version == "0.7.0"
    assert extension.spec == ClusterExtension.model_validate(printed[1]).spec
    assert "kube-green came from the Subscription green/kube-green." in stack.clubhaul("status").stdout
    assert not stack.kubectl("get", "subscriptions,clusterserviceversions", "-n", "green", "-o", "name").stdout
    assert not any(uids(stack, [obj for obj in created if obj not in lasting(created)]).values())
    ref = next(ref for ref in before if ref.kind == "Deployment")
    deployment = stack.get(*ref)
    assert "ownerReferences" not in deployment["metadata"]
    variables = {item["name"] for item in deployment["spec"]["template"]["spec"]["containers"][0]["env"]}
    assert "TZ" in variables
    assert "OPERATOR_CONDITION_NAME" in variables
    assert stack.get(*condition)["spec"] == {"conditions": said}
    topics = [event.type.removeprefix("dev.clubhaul.").removesuffix(".v1") for event in stack.events("kube-green")]
    story = ["adoption.started", "pivot.started", "pivot.completed", "adoption.completed"]
    assert [topic for topic in topics if topic in story] == story
    assert uids(stack, [*lasting(created), nap]) == before

    stack.run(stack.kube.patch(Ref.to(ClusterExtension, "kube-green"), {"spec": {"approval": {"approved": "0.7.1"}}}))
    stack.wait_for(ClusterExtension, "kube-green", "Progressing", reason="NotUpgradeable", saying="Migrating")
    stack.run(stack.kube.patch(condition, {"spec": {"conditions": []}}))
    stack.wait_ready("kube-green", "0.7.1")
    after = uids(stack, [*lasting(created), nap])
    assert all(
        after[ref] == before[ref]
        for ref in before
        if ref.kind in ("Deployment", "CustomResourceDefinition", "SleepInfo")
    )
    stack.clubhaul("adopt", "green/kube-green", "--apply")
    stack.clubhaul("audit", "replay")


def test_olm_v0_provides_dependencies_and_is_left_alone(stack):
    created = sample_under_v0(stack, "base", "base")
    blobs = stack.push_sample("upper", "1.0.0")
    need = {"group": "base.example.com", "version": "v1", "kind": "Lantern"}
    blobs[-1]["properties"] += [
        {"type": "olm.gvk.required", "value": need},
        {"type": "olm.package.required", "value": {"packageName": "base", "versionRange": ">=1.0.0"}},
    ]
    stack.publish("beside", blobs + stack.push_sample("base", "1.0.0"))
    seen = len(stored_writes(stack))
    stack.extension("upper")
    stack.wait_ready("upper", "1.0.0")
    stack.extension("rival", "base", namespace="base")
    stack.wait_for(ClusterExtension, "rival", "Resolved", status="False", saying="OLM v0")
    stack.remove(ClusterExtension, "rival")

    # An extension's own word is not enough.
    mark = {ADOPTED_FROM: "base/base", ADOPTING: json.dumps({"csv": "base.v1.0.0", "pin": "1.0.0"})}
    spec = {"namespace": "base", "source": {"sourceType": "Catalog", "catalog": {"packageName": "base"}}}
    stack.apply(Ref.to(ClusterExtension).stub() | {"metadata": {"name": "eager", "annotations": mark}, "spec": spec})
    stack.wait_for(ClusterExtension, "eager", "Progressing", saying="has not asked to be taken over")
    assert not [line for line in stored_writes(stack)[seen:] if "/namespaces/base/" in line or ".base.example" in line]
    assert all(uids(stack, created).values())
    stack.remove(ClusterExtension, "eager")


def test_an_interrupted_takeover_resumes_and_then_follows_the_default_channel(stack):
    created = sample_under_v0(stack, "resumed", "resumed", offered=("1.0.0", "1.1.0"), watched=["resumed"], channel="")
    before, csv = uids(stack, lasting(created)), Ref(*marks.CSVS, "resumed.v1.0.0", "resumed")
    # Without the garbage collector the CSV stays, which holds the takeover at its midpoint.
    os.kill(collector := stack.pid("kube-controller-manager"), signal.SIGSTOP)
    try:
        annotate(stack, "resumed", "resumed")
        eventually(lambda: stack.get(*csv)["metadata"].get("finalizers") == ["orphan"])
        stack.kill("applier")
    finally:
        os.kill(collector, signal.SIGCONT)
    eventually(lambda: not stack.get(*csv))
    stack.up()
    assert wait_adopted(stack, "resumed").spec.source.catalog.channels == ["stable"]
    assert [revision.version for revision in stack.wait_ready("resumed", "1.1.0").status.revisions] == [
        "1.0.0",
        "1.1.0",
    ]
    assert uids(stack, lasting(created)) == before
    assert len(stack.events("resumed", "adoption.started")) == 1
    pod = stack.get("apps/v1", "Deployment", "resumed", "resumed")["spec"]["template"]["spec"]
    assert "OLM_V0_ONLY" not in str(pod)


def test_a_takeover_that_is_called_off_at_the_last_moment_leaves_olm_v0_whole(stack):
    class CalledOff(History):
        async def publish(self, *arguments):
            await stack.kube.patch(Ref.to(ClusterExtension, "regret"), {"spec": {"paused": True}})
            return await super().publish(*arguments)

    async def begin():
        context = Context(Settings(), replace(stack.kube, manager="clubhaul-applier"), stack.bus, lambda key: None)
        run = Run(context, ApplierSettings(), extension, CalledOff(stack.bus))
        with pytest.raises(SupersededError):
            await take_over(origin_of(run), extension.decided, [])

    created = sample_under_v0(stack, "regret", "regret", group={"serviceAccountName": "absent"})
    annotate(stack, "regret", "regret")
    eventually(lambda: stack.read(ClusterExtension, "regret"))
    stack.wait_for(ClusterExtension, "regret", "Progressing", saying="ServiceAccount regret/absent does not exist")
    extension = stack.read(ClusterExtension, "regret")
    # The applier is held up by the account, and this run acts without one.
    extension.spec.service_account = None
    stack.run(begin())
    assert stack.get(*marks.SUBSCRIPTIONS, "regret", "regret")
    assert not stack.get(*marks.CSVS, "regret.v1.0.0", "regret")["metadata"].get("deletionTimestamp")
    assert all("olm.managed" in stack.get(*Ref.of(obj))["metadata"]["labels"] for obj in created)


@pytest.mark.slow
def test_an_operator_groups_selector_is_followed_after_the_takeover(stack):
    selector = {"matchLabels": {"lit": "yes"}}
    sample_under_v0(stack, "chosen", "chosen", watched=["chosen"], group={"targetNamespaces": [], "selector": selector})
    stack.kubectl("label", "namespace", "chosen", "lit=yes")
    annotate(stack, "chosen", "chosen")
    assert wait_adopted(stack, "chosen").status.scope.namespaces == ["chosen"]
    stack.apply(Ref("v1", "Namespace").stub() | {"metadata": {"name": "later", "labels": {"lit": "yes"}}})
    stack.wait_until(ClusterExtension, "chosen", lambda e: e.status.scope.namespaces == ["chosen", "later"], 30)


@pytest.mark.slow
def test_two_installs_of_one_package_become_one_api_and_two_controllers(stack):
    offered = ("1.0.0", "1.1.0")
    created = [
        obj
        for namespace, version in zip(("east", "west"), offered, strict=True)
        for obj in sample_under_v0(
            stack, "twin", namespace, version, offered, watched=[namespace], installPlanApproval="Manual"
        )
    ]
    before = uids(stack, lasting(created))
    assert "Name one of east/twin, west/twin" in stack.clubhaul("adopt", "twin", expect=2).stderr
    done = stack.clubhaul("adopt", "east/twin", "west/twin", "--apply", "--timeout", "120", "-o", "json")
    assert json.loads(done.stdout)["adopted"] == {"east/twin": "twin-east", "west/twin": "twin"}
    assert stack.read(ClusterExtension, "twin-east").status.scope.components == "Controller"
    assert stack.read(ClusterExtension, "twin-east").status.install.bundle.version == "1.0.0"
    assert uids(stack, lasting(created)) == before


@pytest.mark.slow
def test_what_cannot_be_taken_over_stays_with_olm_v0(stack):
    created = sample_under_v0(stack, "tenant", "tenant", sourceNamespace="tenant")
    annotate(stack, "tenant", "tenant")
    assert "Have an admin run" in eventually(lambda: problem(stack, "tenant", "tenant"))
    annotate(stack, "tenant", "tenant", "false")
    eventually(lambda: not problem(stack, "tenant", "tenant"))

    created += sample_under_v0(stack, "dated", "dated", offered=("2.0.0",))
    assert "is not taken over" in stack.clubhaul("adopt", "dated", "--apply", "--timeout", "0", expect=1).stderr
    eventually(lambda: "no longer offers the running version" in (problem(stack, "dated", "dated") or ""))
    assert not stack.read(ClusterExtension, "dated")
    assert [stack.get(*Ref.of(obj))["metadata"]["labels"] for obj in created] == [
        o["metadata"]["labels"] for o in created
    ]
    assert "add --all" in stack.clubhaul("adopt", "--apply", expect=2).stderr


@pytest.mark.slow
def test_a_scoped_operator_group_keeps_its_account(stack):
    created = sample_under_v0(stack, "limited", "limited", group={"serviceAccountName": "limited-installer"})
    sample.write_bundle(folder := stack.scratch(), "limited", "1.0.0")
    least = lifetime_permissions([render_bundle(folder, "limited", own_namespace_permissions=True)])
    listing = permissions_in([rule("list", "*", RBAC), rule("list", "*", ADMISSION)])
    for obj in installer_objects(least | listing, "limited-installer", "limited"):
        stack.apply(obj)
    annotate(stack, "limited", "limited")
    stack.wait_for(ClusterExtension, "limited", "Progressing", saying="delete, patch on clusterroles")
    assert stack.get(*marks.SUBSCRIPTIONS, "limited", "limited")

    generated = [obj for obj in created if obj not in lasting(created)]
    cleaning = {permission for obj in generated for permission in on_object(obj, ["patch", "delete"], {})}
    for obj in installer_objects(least | listing | cleaning, "limited-installer", "limited"):
        stack.apply(obj)
    assert wait_adopted(stack, "limited").spec.service_account.name == "limited-installer"
    assert not any(uids(stack, generated).values())


@pytest.mark.slow
def test_the_cluster_wide_setting_takes_all_that_have_not_opted_out(stack):
    created = sample_under_v0(stack, "swept", "swept")
    sample_under_v0(stack, "spared", "spared")
    annotate(stack, "spared", "spared", "false")
    with stack.restarted("applier", adopt_all="true"):
        assert wait_adopted(stack, "swept").metadata.annotations[ADOPTED_FROM] == "swept/swept"
    assert all(uids(stack, lasting(created)).values())
    assert stack.get(*marks.SUBSCRIPTIONS, "spared", "spared")
    assert not stack.read(ClusterExtension, "spared")
