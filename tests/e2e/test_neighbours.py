"""Upgrades and maintenance beside the server's defaults, other controllers, people and other extensions."""

import base64
import time

import pytest

from clubhaul.api import ClusterExtension
from clubhaul.kube import Ref
from tests.support.objects import backdate, config_map, converted, edit_as, notices, pod_spec, service, workload
from tests.support.rbac import crd
from tests.support.releases import Releases
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("objects")


def settled(stack, op):
    """Wait until a pass that began after this call has ended."""
    account = Ref("v1", "ServiceAccount", op.package, op.package)
    stack.run(stack.kube.delete(account))
    eventually(lambda: stack.get(*account))
    stack.run(stack.kube.delete(account))
    eventually(lambda: stack.get(*account))


def webhook(name, namespace, policy="Fail"):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["configmaps"]}
    hook = {
        "name": f"{name}.example.com",
        "clientConfig": {"service": {"name": "nobody", "namespace": namespace}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "admissionReviewVersions": ["v1"],
        "failurePolicy": policy,
        "sideEffects": "None",
        "timeoutSeconds": 3,
        "rules": [rule],
    }
    return Ref("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name).stub() | {"webhooks": [hook]}


def test_fields_that_the_server_or_someone_else_set_do_not_block_an_upgrade(stack):
    def before(strategy):
        pod_spec(strategy)["containers"][0]["env"] = [{"name": "TOKEN"}]

    def after(strategy):
        workload(strategy)["strategy"] = {"type": "Recreate"}
        source = {"fieldRef": {"fieldPath": "metadata.name"}}
        pod_spec(strategy)["containers"][0]["env"] = [{"name": "TOKEN", "valueFrom": source}]

    op = Releases(stack, "remade").add("1.0.0", csv=before, extra=[service("peers", clusterIP="None")]).publish()
    op.install("1.0.0")
    stack.kubectl("set", "env", "deployment/remade", "-n", "remade", "TOKEN=mine", "THEIRS=stays")
    uid = op.deployment()["metadata"]["uid"]
    op.add("1.1.0", csv=after, extra=[service("peers")]).publish()
    stack.wait_ready("remade", "1.1.0")
    assert (op.deployment()["metadata"]["uid"], op.deployment()["spec"]["strategy"]) == (uid, {"type": "Recreate"})
    variables = {variable.pop("name"): list(variable) for variable in op.container()["env"]}
    assert (variables["TOKEN"], variables["THEIRS"]) == (["valueFrom"], ["value"])
    assert stack.get("v1", "Service", "peers", "remade")["spec"]["clusterIP"] != "None"
    op.add("1.2.0", extra=[service("peers", clusterIP="None")]).publish()
    stack.wait_ready("remade", "1.2.0")
    assert op.deployment()["spec"]["strategy"]["type"] == "RollingUpdate"
    assert stack.get("v1", "Service", "peers", "remade")["spec"]["clusterIP"] == "None"


def test_a_dropped_crd_is_handed_over_with_its_objects(stack):
    wicks, api = (
        crd("Wick", "shared.example.com", "v1"),
        {"group": "shared.example.com", "version": "v1", "kind": "Wick"},
    )

    def declares(*kinds):
        def edit(blobs):
            for blob, kind in zip((b for b in blobs if b["schema"] == "olm.bundle"), kinds, strict=False):
                blob["properties"].append({"type": kind, "value": api})

        return edit

    giver = Releases(stack, "giver").add("1.0.0", extra=[wicks]).publish(declares("olm.gvk"))
    giver.install("1.0.0")
    wick = stack.apply(Ref("shared.example.com/v1", "Wick", "one", "giver").stub())
    Releases(stack, "taker").add("1.0.0", extra=[wicks]).publish(declares("olm.gvk"))
    giver.add("1.1.0").publish(declares("olm.gvk", "olm.gvk.required"))
    stack.extension("taker")
    stack.wait_ready("giver", "1.1.0")
    stack.wait_ready("taker", "1.0.0")
    stack.remove(ClusterExtension, "giver")
    assert stack.get(*Ref.of(wicks))["metadata"]["labels"]["olm.operatorframework.io/owner-name"] == "taker"
    assert stack.get(*Ref.of(wick)) == wick


def test_scalers_keep_their_replicas_and_a_person_does_not(stack):
    op = Releases(stack, "scaled").add("1.0.0").publish()
    op.install("1.0.0")
    stack.kubectl("scale", "deployment/scaled", "-n", "scaled", "--replicas=0")
    eventually(lambda: op.deployment()["spec"]["replicas"] == 1)
    edit_as(stack, "kube-controller-manager", Ref.of(op.deployment()), {"spec": {"replicas": 3}}, subresource="scale")
    settled(stack, op)
    op.add("1.1.0").publish()
    stack.wait_ready("scaled", "1.1.0")
    assert op.deployment()["spec"]["replicas"] == 3
    stack.kubectl("autoscale", "deployment/scaled", "-n", "scaled", "--min=1", "--max=4")
    stack.kubectl("scale", "deployment/scaled", "-n", "scaled", "--replicas=2")
    settled(stack, op)
    assert op.deployment()["spec"]["replicas"] == 2


def test_a_fight_is_named_and_ignore_fields_ends_it(stack):
    hooks = webhook("fought", "fought", "Ignore")
    op = Releases(stack, "fought").add("1.0.0", extra=[hooks]).publish()
    op.install("1.0.0")
    ref = Ref.of(hooks)

    def timeout():
        return stack.get(*ref)["webhooks"][0]["timeoutSeconds"]

    def rival():
        if (live := stack.get(*ref))["webhooks"][0]["timeoutSeconds"] != 9:
            edit_as(stack, "enforcer", ref, {"webhooks": [live["webhooks"][0] | {"timeoutSeconds": 9}]})
        return stack.read(ClusterExtension, "fought").status.condition("Ready").reason == "Contested"

    eventually(rival)
    end = time.monotonic() + 2
    eventually(lambda: rival() and time.monotonic() > end)
    ready = stack.wait_for(ClusterExtension, "fought", "Ready", status="False", reason="Contested")
    assert "enforcer keeps changing webhooks[0].timeoutSeconds" in ready.status.condition("Ready").message
    assert (timeout(), len(stack.events("fought", "drift.corrected"))) == (9, 5)

    rule = {"target": {"kind": ref.kind}, "paths": ["/webhooks/0/timeoutSeconds"]}
    op.install("1.0.0", install={"ignoreFields": [rule]})
    op.add("1.1.0", extra=[hooks | {"webhooks": [hooks["webhooks"][0] | {"matchPolicy": "Exact"}]}]).publish()
    stack.wait_ready("fought", "1.1.0")
    assert (timeout(), stack.get(*ref)["webhooks"][0]["matchPolicy"]) == (9, "Exact")


def test_what_a_person_fills_in_or_adds_is_never_lost(stack):
    def secret(token):
        return Ref("v1", "Secret", "login").stub() | {"stringData": {"token": token, "user": "robot"}}

    def held():
        return {key: base64.b64decode(value).decode() for key, value in stack.get(*login)["data"].items()}

    op = Releases(stack, "filled").add("1.0.0", extra=[secret(""), config_map("settings", a="1")]).publish()
    op.install("1.0.0")
    login, settings = Ref("v1", "Secret", "login", "filled"), Ref("v1", "ConfigMap", "settings", "filled")
    edit_as(stack, "person", login, {"stringData": {"token": "mine", "user": "me"}})
    edit_as(stack, "person", settings, {"data": {"added": "mine"}})
    eventually(lambda: held()["user"] == "robot")
    assert held()["token"] == "mine"
    eventually(lambda: "spec.install.ignoreFields" in notices(stack, "filled"))
    op.add("1.1.0", extra=[secret("change-me")]).publish()
    stack.wait_ready("filled", "1.1.0")
    assert (held()["token"], stack.get(*settings)["data"]["added"]) == ("mine", "mine")
    stack.remove(ClusterExtension, "filled")
    assert held()["token"] == "mine"
    assert sorted(stack.events("filled", "extension.removed")[0].data["kept"]) == [str(settings), str(login)]


def test_a_dead_webhook_that_is_renamed_does_not_block_the_upgrade(stack):
    op = Releases(stack, "mute").add("1.0.0", extra=[config_map("settings", a="1"), webhook("old", "mute")]).publish()
    op.install("1.0.0")
    label = ("label", "--dry-run=server", "configmap/settings", "-n", "mute", "a=b")
    eventually(lambda: "failed calling webhook" in stack.kubectl(*label, expect=None).stderr)
    op.add("1.1.0", extra=[config_map("settings", a="2"), webhook("new", "mute")]).publish()
    eventually(lambda: backdate(stack, "mute", minutes=1) or op.container()["image"].endswith(":1.1.0"))
    stack.wait_ready("mute", "1.1.0")
    assert stack.get(*Ref.of(webhook("old", "mute"))) is None


def test_kept_resources_stay_usable_and_their_finalizers_are_named(stack):
    op = Releases(stack, "left").add("1.0.0", crd=converted("left"), extra=[service("convert")]).publish()
    op.install("1.0.0")
    lantern = op.lantern(colour="red")
    lantern["metadata"]["finalizers"] = ["left.example.com/douse"]
    stack.apply(lantern)
    listing = ("get", "lanterns.left.example.com", "-n", "left", "-o", "name")
    stack.remove(ClusterExtension, "left")
    eventually(lambda: stack.kubectl(*listing, f"--cache-dir={stack.scratch()}", expect=None).stdout)
    assert [version["name"] for version in op.crd()["spec"]["versions"] if version["served"]] == ["v1"]
    warnings = stack.events("left", "extension.removed")[0].data["warnings"]
    assert "The finalizers of Lantern left/one" in warnings[-1]

    op.install("1.0.0")
    assert op.crd()["spec"]["conversion"]["strategy"] == "Webhook"
    assert all(version["served"] for version in op.crd()["spec"]["versions"])
    stack.remove(ClusterExtension, "left")
    edit_as(stack, "person", Ref.of(lantern), {"metadata": {"finalizers": None}})
    stack.kubectl("delete", "namespace", "left", "--timeout=80s")
