"""APIs apart from controllers, and installs that act as a service account."""

import json
from dataclasses import replace

import pytest
import yaml

from clubhaul import render_bundle
from clubhaul.api import ClusterExtension
from clubhaul.api.admission import required_account_objects
from clubhaul.api.names import OLM
from clubhaul.kube import KubeError, Ref
from clubhaul.render.manifests import CRD
from clubhaul_applier.prepare.permissions import missing_permissions
from clubhaul_dev import sample
from tests.support.rbac import RBAC, binding, role, rule
from tests.support.real_bundles import push_chain, renamed_copy, stored_writes, watching
from tests.support.waiting import eventually

APPLIER = "system:serviceaccount:clubhaul-system:clubhaul-applier"
STRIMZI = "strimzi-kafka-operator"
CRDS = f"{CRD[0]}/v1", CRD[1]


def can(stack, user, *request):
    return stack.kubectl("auth", "can-i", *request, "--as", user, expect=None).stdout.strip() == "yes"


@pytest.mark.slow
def test_kafka_apis_once_and_a_controller_for_each_team(stack, data):
    bundles = data / "bundles" / STRIMZI
    fork = renamed_copy(bundles / "0.47.0", STRIMZI, "kafka-fork", stack.scratch())
    originals = push_chain(stack, [bundles / version for version in ("0.48.0", "0.49.0", "0.49.1")])
    stack.publish("kafka", originals + push_chain(stack, [fork]))

    def install(name, package, version, components, watch=True):
        config = {"config": watching(name)} if watch else {}
        stack.extension(name, package, catalog={"version": version}, install={"components": components}, **config)

    def refusal(name):
        return stack.wait_for(ClusterExtension, name, "Resolved", status="False").status.condition("Resolved").message

    install("team-a", STRIMZI, "0.48.0", "Controller")
    assert "kafka.strimzi.io" in refusal("team-a") or "core.strimzi.io" in refusal("team-a")
    install("kafka-apis", STRIMZI, "0.49.0", "APIs", watch=False)
    stack.wait_ready("kafka-apis", "0.49.0")
    assert stack.get(*CRDS, "kafkas.kafka.strimzi.io")
    assert not stack.run(stack.kube.items(Ref("apps/v1", "Deployment", namespace="kafka-apis")))

    install("team-b", "kafka-fork", "0.47.0", "Controller")
    scope = stack.wait_ready("team-a", "0.48.0").status.scope
    stack.wait_ready("team-b", "0.47.0")
    assert (scope.components, scope.namespaces) == ("Controller", ["team-a"])
    assert any("nodes" in line for line in scope.cluster_permissions)
    for own, other in (("team-a", "team-b"), ("team-b", "team-a")):
        account = f"system:serviceaccount:{own}:strimzi-cluster-operator"
        assert can(stack, account, "get", "secrets", "-n", own)
        with pytest.raises(KubeError, match="forbidden"):
            stack.run(stack.kube.acting_as(account).items(Ref("v1", "Secret", namespace=other)))

    seen = len(stack.writes())
    install("team-a", STRIMZI, "0.49.0", "Controller")
    stack.wait_ready("team-a", "0.49.0")
    written = stack.writes()[seen:]
    assert any("/namespaces/team-a/deployments/" in line for line in written)
    assert not [line for line in written if "team-b" in line or "customresourcedefinitions" in line]

    install("kafka-apis", STRIMZI, "0.49.1", "APIs", watch=False)
    stack.wait_ready("kafka-apis", "0.49.1")

    install("everywhere", STRIMZI, "0.49.0", "Controller", watch=False)
    assert "everywhere" in refusal("everywhere")
    assert "team-a" in refusal("everywhere") or "team-b" in refusal("everywhere")
    assert not stack.run(stack.kube.items(Ref("apps/v1", "Deployment", namespace="everywhere")))

    apis = json.loads(stack.clubhaul("status", "--apis", "-o", "json").stdout)["apis"]
    kafka = next(api for api in apis if api["api"] == "Kafka.kafka.strimzi.io")
    assert [(found["name"], found["version"]) for found in kafka["definedBy"]] == [("kafka-apis", "0.49.1")]
    assert [(found["name"], found["version"], found["namespaces"]) for found in kafka["controllers"]] == [
        ("team-a", "0.49.0", ["team-a"]),
        ("team-b", "0.47.0", ["team-b"]),
    ]
    assert "kafka-apis 0.49.1  team-b 0.47.0  team-b" in stack.clubhaul("status", "--apis").stdout
    shown = stack.clubhaul("status").stdout
    assert "Controller:team-b" in shown
    assert "team-b is scoped, and still has cluster-wide:" in shown

    stack.run(stack.kube.delete(Ref.to(ClusterExtension, "kafka-apis")))
    stack.wait_for(ClusterExtension, "kafka-apis", "Progressing", reason="Blocked", saying="team-a, team-b")
    assert stack.get(*CRDS, "kafkas.kafka.strimzi.io")


@pytest.fixture
def account_required(stack):
    """As with the chart's requireServiceAccount: the applier has no wide role of its own."""
    wide = stack.get(f"{RBAC}/v1", "ClusterRoleBinding", "clubhaul-applier-wide")
    stack.run(stack.kube.delete(Ref.of(wide)))
    eventually(lambda: not can(stack, APPLIER, "create", "deployments"))
    with stack.restarted("applier", require_service_account=True):
        yield
    stack.apply(Ref.of(wide).stub() | {key: wide[key] for key in ("roleRef", "subjects")})


def test_the_printed_account_installs_upgrades_and_removes_and_no_less_will_do(stack, data, account_required):
    folders = [data / "bundles/kube-green" / version for version in ("0.7.0", "0.7.1")]
    stack.publish("green", push_chain(stack, folders))
    stack.apply(Ref("v1", "Namespace", "kube-green").stub())
    printed = stack.clubhaul("bundle", "rbac", *folders, "-n", "kube-green").stdout
    stack.kubectl("apply", "-f", "-", input=printed)
    whole = next(obj for obj in yaml.safe_load_all(printed) if obj["kind"] == "ClusterRole")
    user = "system:serviceaccount:kube-green:kube-green-installer"
    assert not can(stack, user, "create", "clusterrolebindings")

    # One that the applier would use last, and one that only the check against escalation asks for.
    last = next(
        r for r in whole["rules"] if r.get("resources") == ["validatingwebhookconfigurations"] and "resourceNames" in r
    )
    granted = next(r for r in whole["rules"] if "tokenreviews" in r.get("resources", ()))
    stack.apply(whole | {"rules": [r for r in whole["rules"] if r not in (last, granted)]})
    eventually(lambda: not can(stack, user, "create", "tokenreviews"))
    seen, account = len(stored_writes(stack)), {"serviceAccount": {"name": "kube-green-installer"}}
    stack.extension("kube-green", catalog={"version": "0.7.0"}, **account)
    blocked = stack.wait_for(ClusterExtension, "kube-green", "Progressing", reason="Blocked")
    _, webhooks, reviews = blocked.status.condition("Progressing").message.splitlines()
    assert "validatingwebhookconfigurations" in webhooks
    assert "create on tokenreviews.authentication.k8s.io" in reviews
    ours = ("/clusterextensions/", "/bundles", "/events", "/namespaces/clubhaul-system/")
    assert not [line for line in stored_writes(stack)[seen:] if not any(part in line for part in ours)]
    with pytest.raises(KubeError, match="forbidden"):
        stack.run(
            stack.kube.acting_as(user).get(
                Ref(f"{last['apiGroups'][0]}/v1", "ValidatingWebhookConfiguration", last["resourceNames"][0])
            )
        )

    stack.apply(whole)
    stack.wait_ready("kube-green", "0.7.0")
    stack.extension("kube-green", catalog={"version": "0.7.1"}, **account)
    stack.wait_ready("kube-green", "0.7.1")
    stack.remove(ClusterExtension, "kube-green")
    kinds = "crd,clusterroles,clusterrolebindings,validatingwebhookconfigurations,deploy,secrets,sa,roles,services"
    owned = "olm.operatorframework.io/owner-name=kube-green"
    assert not stack.kubectl("get", kinds, "-A", "-l", owned, "-o", "name").stdout

    entries = map(json.loads, (stack.folder / "kube-writes.jsonl").read_text().split("\n")[:-1])
    installs = [
        entry
        for entry in entries
        if entry["user"]["username"] == APPLIER
        and "kube-green" in entry["requestURI"]
        and not any(part in entry["requestURI"] for part in ours)
    ]
    assert {entry.get("impersonatedUser", {}).get("username") for entry in installs} == {user}


def test_each_printed_rule_is_needed(stack):
    sample.write_bundle(folder := stack.scratch(), "frugal", "1.0.0")
    stack.apply(Ref("v1", "Namespace", "frugal").stub())
    printed = json.loads(stack.clubhaul("bundle", "rbac", folder, "-n", "frugal", "-o", "json").stdout)["items"]
    for obj in printed:
        stack.apply(obj)
    objects = render_bundle(folder, "frugal", own_namespace_permissions=True)
    account = stack.kube.acting_as("system:serviceaccount:frugal:frugal-installer")
    for obj in (obj for obj in printed if "rules" in obj):
        for spared in obj["rules"]:
            eventually(lambda: not stack.run(missing_permissions(account, objects)))
            stack.apply(obj | {"rules": [r for r in obj["rules"] if r is not spared]})
            lines = eventually(lambda: stack.run(missing_permissions(account, objects)), 10)
            assert spared["resources"][0] in lines[0]
            stack.apply(obj)


def grant(stack, user, *rules, namespace=None):
    name = f"{user}-{rules[0]['verbs'][0]}"
    stack.apply(role(name, *rules, namespace=namespace))
    subject = {"apiGroup": RBAC, "kind": "User", "name": user}
    stack.apply(binding(name, name, subject, namespace=namespace, role_kind="Role" if namespace else "ClusterRole"))


def extension(name, account=None, **spec):
    source = {"sourceType": "Catalog", "catalog": {"packageName": "absent"}}
    named = {"serviceAccount": {"name": account}} if account else {}
    return Ref.to(ClusterExtension, name).stub() | {"spec": {"namespace": "default", "source": source} | named | spec}


def test_only_who_may_impersonate_an_account_may_name_it(stack):
    grant(stack, "writer", rule("create patch", "clusterextensions", "olm.operatorframework.io"))
    grant(stack, "writer", rule("impersonate", "serviceaccounts", names="mine"), namespace="default")
    eventually(lambda: can(stack, "writer", "impersonate", "serviceaccounts/mine", "-n", "default"))
    writer = replace(stack.kube.acting_as("writer"), manager="writer")
    with pytest.raises(KubeError, match="writer may not impersonate the service account default/theirs"):
        stack.run(writer.apply(extension("named", "theirs")))
    stack.run(writer.apply(extension("named", "mine")))

    stack.apply(extension("another", "theirs"))
    for name, spec in (("named", {"serviceAccount": {"name": "theirs"}}), ("another", {"paused": True})):
        with pytest.raises(KubeError, match="may not impersonate"):
            stack.run(writer.patch(Ref.to(ClusterExtension, name), {"spec": spec}))
    stack.run(writer.patch(Ref.to(ClusterExtension, "another"), {"metadata": {"labels": {"team": "x"}}}))


def test_only_who_may_escalate_may_write_an_extension_without_an_account(stack):
    group = "olm.operatorframework.io"
    grant(stack, "editor", rule("create patch", "clusterextensions", group))
    eventually(lambda: can(stack, "editor", "patch", "clusterextensions"))
    editor = replace(stack.kube.acting_as("editor"), manager="editor")
    stack.apply(extension("narrow", "theirs"))
    stack.apply(extension("wide"))
    narrow, wide, drop = Ref.to(ClusterExtension, "narrow"), Ref.to(ClusterExtension, "wide"), {"serviceAccount": None}
    for write in (
        lambda: editor.patch(narrow, {"spec": drop}),
        lambda: editor.patch(wide, {"spec": {"paused": True}}),
        lambda: editor.create(extension("new")),
    ):
        with pytest.raises(KubeError, match="ask for the verb escalate"):
            stack.run(write())
    stack.run(editor.patch(wide, {"metadata": {"labels": {"team": "x"}}}))

    grant(stack, "editor", rule("escalate", "clusterextensions", group, names="wide"))
    eventually(lambda: can(stack, "editor", "escalate", "clusterextensions/wide"))
    stack.run(editor.patch(wide, {"spec": {"paused": True}}))
    with pytest.raises(KubeError, match="escalate on clusterextensions/narrow"):
        stack.run(editor.patch(narrow, {"spec": drop}))


def test_the_resolver_may_hand_an_account_on_to_a_dependency(stack):
    resolver = "system:serviceaccount:clubhaul-system:clubhaul-resolver"
    rules = role("hand-on", rule("create", "clusterextensions", "olm.operatorframework.io"))
    stack.apply(rules)
    stack.apply(binding("hand-on", "hand-on", {"apiGroup": RBAC, "kind": "User", "name": resolver}))
    eventually(lambda: can(stack, resolver, "create", "clusterextensions"))
    assert stack.run(stack.kube.acting_as(resolver).create(extension("dependency", "theirs")))
    assert stack.run(stack.kube.acting_as(resolver).create(extension("wide-dependency")))


def test_an_account_can_be_made_mandatory(stack):
    def refused():
        try:
            stack.run(stack.kube.apply(extension("bare"), dry_run=True))
        except KubeError as error:
            return str(error)

    stack.apply(extension("earlier"))
    try:
        for obj in required_account_objects(OLM):
            stack.apply(obj)
        assert "requires spec.serviceAccount" in eventually(refused)
        stack.apply(extension("bare", "mine"))
        stack.remove(ClusterExtension, "earlier")
    finally:
        for obj in required_account_objects(OLM):
            stack.run(stack.kube.delete(Ref.of(obj)))
