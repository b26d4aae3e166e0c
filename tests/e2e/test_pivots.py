"""The life of a pivot, on a real control plane."""

import json
from datetime import timedelta

import pytest

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.api.model import now
from clubhaul.kube import Ref
from clubhaul_applier.apply.prune import STRANDED_ANNOTATION
from clubhaul_applier.pivot.faults import GRACE_SECONDS
from clubhaul_dev.kubelet_stand_in import pod_status
from tests.support.objects import backdate, config_map
from tests.support.releases import Releases
from tests.support.waiting import eventually

OWNER = "olm.operatorframework.io/owner-name"


def fields(crd):
    return crd["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]


def in_flight(stack, name, version=None):
    def test(found):
        return found.status.pivot and version in (None, found.status.pivot.target.version)

    return stack.wait_until(ClusterExtension, name, test)


def pass_deadline(stack, name, version=None):
    in_flight(stack, name, version)
    eventually(lambda: backdate(stack, name, hours=1) or stack.read(ClusterExtension, name).status.failed_pivots)


def edit(stack, ref, changes):
    return stack.run(stack.kube.patch(ref, changes))


def owned(stack, name):
    kinds = "deployments,clusterroles,clusterrolebindings,crds,configmaps,serviceaccounts"
    return stack.kubectl("get", kinds, "-A", "-o", "name", "-l", f"{OWNER}={name}").stdout.split()


def test_a_fix_that_replaces_only_the_broken_release_displaces_it(stack):
    op = Releases(stack, "forward").add("1.0.0").publish()
    op.install("1.0.0")
    op.add("1.1.0", broken=True).publish()
    stack.wait_for(ClusterExtension, "forward", "Ready", status="False", saying="CrashLoopBackOff")
    pass_deadline(stack, "forward", "1.1.0")
    failed = stack.wait_for(ClusterExtension, "forward", "Progressing", reason="ProgressDeadlineExceeded")
    assert failed.status.is_true("Installed")
    op.add("1.2.0").publish()
    status = stack.wait_ready("forward", "1.2.0").status
    assert [(r.version, r.state) for r in status.revisions] == [
        ("1.0.0", "Completed"),
        ("1.1.0", "Failed"),
        ("1.2.0", "Completed"),
    ]
    assert (status.failed_pivots, status.stuck_pivots, op.pivots("failed")) == ([], [], ["1.1.0"])
    assert "ProgressDeadlineExceeded" in stack.kubectl("events", "--for", "clusterextension/forward").stdout


def test_rollback_does_not_loop_and_keeps_the_later_crd(stack):
    op = Releases(stack, "back").add("1.0.0").publish()
    op.install("1.0.0", onFailure="Rollback")
    op.add("1.1.0", broken=True, crd=lambda crd: fields(crd).update(wick={"type": "string"})).publish()
    stack.wait_for(ClusterExtension, "back", "Ready", saying="CrashLoopBackOff")
    pass_deadline(stack, "back", "1.1.0")
    stack.wait_for(ClusterExtension, "back", "Ready", status="True", reason="RolledBack")
    assert op.container()["image"].endswith(":1.0.0")
    assert "wick" in fields(op.crd()["spec"])
    op.add("1.2.0", crd=lambda crd: fields(crd).update(wick={"type": "string"})).publish()
    stack.wait_ready("back", "1.2.0")
    assert op.pivots("started") == ["1.0.0", "1.1.0", "1.0.0", "1.2.0"]


def test_three_hops_then_history_and_a_rollback_by_hand(stack):
    def reselect(strategy):
        spec = strategy["deployments"][0]["spec"]
        spec["selector"]["matchLabels"]["tier"] = spec["template"]["metadata"]["labels"]["tier"] = "new"

    op = Releases(stack, "hops").add("1.0.0", extra=[config_map("early")]).publish()
    op.install("1.0.0", revisionHistoryLimit=3)
    # A Deployment's selector is immutable, and nobody has to delete anything for that.
    op.add("1.1.0").add("1.2.0").add("1.3.0", csv=reselect).publish()
    stack.wait_ready("hops", "1.3.0")
    assert op.pivots("completed") == ["1.0.0", "1.1.0", "1.2.0", "1.3.0"]
    assert stack.get("v1", "ConfigMap", "early", "hops") is None
    history = json.loads(stack.clubhaul("history", "hops", "-o", "json").stdout)
    assert [(row["number"], row["installed"]) for row in history] == [(2, False), (3, False), (4, True)]
    secrets = stack.kubectl("get", "secrets", "-A", "-o", "name", "-l", "clubhaul.dev/revision-of=hops")
    assert len(secrets.stdout.split()) == 3
    assert "no completed revision 1" in stack.clubhaul("rollback", "hops", "--to", "1", expect=2).stderr
    stack.clubhaul("rollback", "hops")
    assert stack.wait_ready("hops", "1.2.0").spec.rollback.avoid == ["1.3.0"]


def test_approval_shows_the_change_and_holds_it(stack):
    def read_secrets(strategy):
        strategy["permissions"][0]["rules"].append({"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]})

    op = Releases(stack, "asks").add("1.0.0").publish()
    stack.extension("asks", approval={"mode": "Manual"})
    stack.wait_for(ClusterExtension, "asks", "Progressing", reason="AwaitingApproval")
    assert owned(stack, "asks") == []
    stack.clubhaul("approve", "asks")
    stack.wait_ready("asks", "1.0.0")
    op.add("1.1.0", csv=read_secrets, crd=lambda crd: fields(crd).clear()).add("1.2.0").publish()
    waiting = stack.wait_for(ClusterExtension, "asks", "Progressing", reason="AwaitingApproval", saying="1.1.0")
    assert waiting.status.is_true("Ready")
    shown = stack.clubhaul("diff", "asks", expect=1).stdout
    order = ["cluster-wide: secrets (get)", "v1 spec.colour", "sample/asks:1.1.0", "Deployment asks/asks"]
    assert [shown.index(part) for part in order] == sorted(shown.index(part) for part in order)
    stack.run(stack.kube.delete(Ref.of(op.deployment())))
    eventually(op.deployment)
    assert op.container()["image"].endswith(":1.0.0")
    stack.clubhaul("approve", "asks", "1.2.0")
    stack.wait_ready("asks", "1.2.0")
    assert op.pivots("proposed") == ["1.0.0", "1.1.0"]


def test_a_stored_object_blocks_a_crd_change_until_it_is_mended(stack):
    op = Releases(stack, "stored").add("1.0.0").publish()
    op.install("1.0.0")
    stack.apply(op.lantern(colour="mauve"))
    before = op.crd()["metadata"]["generation"], op.deployment()["metadata"]["generation"]
    op.add("1.1.0", crd=lambda crd: fields(crd)["colour"].update(enum=["red"]), extra=[config_map("new")]).publish()
    stack.wait_for(
        ClusterExtension, "stored", "Progressing", reason="Blocked", saying="Lantern stored/one, spec.colour"
    )
    assert (op.crd()["metadata"]["generation"], op.deployment()["metadata"]["generation"]) == before
    assert stack.get("v1", "ConfigMap", "new", "stored") is None
    stack.apply(op.lantern(colour="red"))
    stack.wait_ready("stored", "1.1.0")

    stack.extension("stored", install={"preflight": {"crdUpgradeSafety": {"enforcement": "Strict"}}})
    op.add("1.2.0", crd=lambda crd: crd["versions"][0].update(name="v2")).publish()
    stack.wait_for(ClusterExtension, "stored", "Progressing", reason="Blocked", saying="Strict")
    stack.extension("stored")
    stack.wait_for(ClusterExtension, "stored", "Progressing", reason="Blocked", saying="may still be stored")
    stack.run(stack.kube.delete(Ref.of(op.lantern())))
    stack.wait_ready("stored", "1.2.0")
    assert op.crd()["status"]["storedVersions"] == ["v2"]


def test_preflight_names_every_obstacle_and_a_newer_bundle_passes_it(stack):
    op = Releases(stack, "checked").add("1.0.0").publish()
    op.install("1.0.0")
    theirs = stack.apply(Ref("v1", "ConfigMap", "theirs", "checked").stub())
    op.add("1.1.0", extra=[config_map("theirs", a="b"), config_map("Not_A_Name")]).publish()
    blocked = stack.wait_for(ClusterExtension, "checked", "Progressing", reason="Blocked", saying="checked/theirs")
    assert "Not_A_Name" in blocked.status.pending.message

    def slips(strategy):
        pod = strategy["deployments"][0]["spec"]["template"]["spec"]
        pod["containers"][0] |= {"env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}], "unheard.of": 1}

    op.add("1.2.0", csv=slips).publish()
    stack.wait_ready("checked", "1.2.0")
    assert [variable for variable in op.container()["env"] if variable["name"] == "A"] == [{"name": "A", "value": "2"}]
    assert op.pivots("started") == ["1.0.0", "1.2.0"]
    assert stack.get("v1", "ConfigMap", "theirs", "checked") == theirs


def test_drift_is_restored_unless_paused_and_additions_are_not_drift(stack):
    op = Releases(stack, "drifts").add("1.0.0", extra=[config_map("settings", a="1")]).publish()
    op.install("1.0.0")
    settings = Ref("v1", "ConfigMap", "settings", "drifts")
    stack.kubectl("rollout", "restart", "deployment/drifts", "-n", "drifts")
    edit(stack, settings, {"data": {"a": "2", "theirs": "x"}})
    eventually(lambda: stack.get(*settings)["data"] == {"a": "1", "theirs": "x"})
    edit(stack, settings, {"metadata": {"labels": None}})
    eventually(lambda: len(stack.events("drifts", "drift.corrected")) == 2)
    assert stack.events("drifts", "drift.corrected")[0].data["fields"] == ["data.a"]
    assert stack.get(*settings)["metadata"]["labels"][OWNER] == "drifts"
    assert "kubectl.kubernetes.io/restartedAt" in op.deployment()["spec"]["template"]["metadata"]["annotations"]

    stack.clubhaul("pause", "drifts")
    stack.wait_for(ClusterExtension, "drifts", "Progressing", reason="Paused")
    stack.kubectl("set", "image", "deployment/drifts", "controller=registry.example/x:broken", "-n", "drifts")
    stack.wait_for(ClusterExtension, "drifts", "Ready", reason="Unhealthy", saying="CrashLoopBackOff")
    op.add("1.1.0").publish()
    stack.wait_for(ClusterExtension, "drifts", "UpgradeAvailable", saying="paused")
    assert op.container()["image"].endswith(":broken")
    stack.clubhaul("resume", "drifts")
    stack.wait_ready("drifts", "1.1.0")


def test_a_deleted_bundle_or_revision_uninstalls_nothing(stack):
    op = Releases(stack, "lost").add("1.0.0").publish()
    bundle = stack.read(Bundle, op.install("1.0.0").status.install.target.bundle)
    before = op.deployment()["metadata"]
    stack.run(stack.kube.delete(Ref.to(Bundle, bundle.name)))
    stack.wait_until(Bundle, bundle.name, lambda b: b.metadata.uid != bundle.metadata.uid and b.status.digest)
    assert op.pivots("started") == ["1.0.0"]
    stack.kubectl("delete", "secrets", "-n", "clubhaul-system", "-l", "clubhaul.dev/revision-of=lost")
    stack.run(stack.kube.delete(Ref("v1", "ServiceAccount", "lost", "lost")))
    stack.wait_until(ClusterExtension, "lost", lambda e: e.status.install.revision == 2)
    assert stack.get("v1", "ServiceAccount", "lost", "lost")
    assert [op.deployment()["metadata"][key] for key in ("uid", "generation")] == [before["uid"], before["generation"]]


def test_uninstalling_under_each_crd_policy(stack):
    claim = Ref("v1", "PersistentVolumeClaim", "data", "goes")
    storage = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    op = Releases(stack, "goes").add("1.0.0", extra=[claim.stub() | {"spec": storage}]).publish()
    op.install("1.0.0", uninstall={"crds": "Keep"})
    stack.remove(ClusterExtension, "goes")
    crd = op.crd()["metadata"]
    assert [name.rpartition("/")[2] for name in owned(stack, "goes")] == [crd["name"]]

    lantern = stack.apply(op.lantern(colour="red"))
    op.install("1.0.0")
    stack.remove(ClusterExtension, "goes")
    op.install("1.0.0", uninstall={"crds": "Delete"})
    assert stack.get(*Ref.of(lantern)) == lantern
    assert op.crd()["metadata"]["uid"] == crd["uid"]

    edit(stack, Ref.of(lantern), {"metadata": {"finalizers": ["goes.example.com/douse"]}})
    stack.run(stack.kube.delete(Ref.to(ClusterExtension, "goes")))
    stack.wait_for(ClusterExtension, "goes", "Progressing", reason="Uninstalling")
    assert op.deployment()
    eventually(lambda: stack.get(*Ref.of(lantern))["metadata"].get("deletionTimestamp"))
    edit(stack, Ref.of(lantern), {"metadata": {"finalizers": None}})
    eventually(lambda: stack.read(ClusterExtension, "goes") is None)
    assert owned(stack, "goes") == []
    assert stack.get(*claim)


def test_deleting_in_mid_pivot_removes_the_old_and_the_new(stack):
    op = Releases(stack, "midway").add("1.0.0", extra=[config_map("old")]).publish()
    op.install("1.0.0")
    op.add("1.1.0", broken=True, extra=[config_map("new")]).publish()
    stack.wait_for(ClusterExtension, "midway", "Ready", saying="CrashLoopBackOff")
    assert {"configmap/old", "configmap/new"} <= set(owned(stack, "midway"))
    stack.remove(ClusterExtension, "midway")
    eventually(lambda: owned(stack, "midway") == [])
    assert "midway" not in stack.kubectl("get", "secrets", "-n", "clubhaul-system").stdout


@pytest.mark.slow
def test_an_outage_or_a_typo_costs_no_hop(stack):
    op = Releases(stack, "patient").add("1.0.0").publish()
    op.install("1.0.0", catalog={"version": "1.0.0"})
    op.add("1.1.0").add("1.2.0").add("1.3.0").publish()
    stack.kill("registry")
    try:
        stack.extension("patient", config={"configType": "Inline", "inline": {"wachNamespace": "default"}})
        waiting = stack.wait_for(ClusterExtension, "patient", "Progressing", reason="Retrying")
        since = waiting.status.pending.since
        eventually(lambda: now() - since > timedelta(seconds=GRACE_SECONDS + 3))
    finally:
        stack.up()
    op.push_again()
    stack.wait_for(ClusterExtension, "patient", "Progressing", reason="InvalidConfiguration")
    op.install("1.3.0")
    assert op.pivots("completed") == ["1.0.0", "1.1.0", "1.2.0", "1.3.0"]


def test_a_provider_goes_first_and_is_removed_last(stack):
    def needs_base(blobs):
        required = {"packageName": "base", "versionRange": ">=1.0.0"}
        blobs[-1]["properties"].append({"type": "olm.package.required", "value": required})

    base = Releases(stack, "base").add("1.0.0").publish()
    base.install("1.0.0")
    Releases(stack, "upper").add("1.0.0").publish(needs_base).install("1.0.0")
    stack.run(stack.kube.delete(Ref.to(ClusterExtension, "base")))
    stack.wait_for(ClusterExtension, "base", "Progressing", reason="Blocked", saying="upper")
    assert base.deployment()
    stack.remove(ClusterExtension, "upper")
    eventually(lambda: stack.read(ClusterExtension, "base") is None)


@pytest.mark.slow
def test_an_optional_object_is_applied_when_its_api_appears(stack):
    monitor = Ref("monitoring.coreos.com/v1", "ServiceMonitor", "metrics", "watched")
    op = Releases(stack, "watched").add("1.0.0", extra=[monitor.stub()]).publish()
    assert "ServiceMonitor watched/metrics" in op.install("1.0.0").status.skipped[0]
    names = {"kind": "ServiceMonitor", "plural": "servicemonitors"}
    spec = op.crd()["spec"] | {"group": "monitoring.coreos.com", "names": names}
    stack.apply(Ref.of(op.crd())._replace(name="servicemonitors.monitoring.coreos.com").stub() | {"spec": spec})
    stack.wait_until(ClusterExtension, "watched", lambda e: not e.status.skipped)
    eventually(lambda: stack.get(*monitor))


def test_an_invalid_sample_is_left_out_only_if_it_is_named_like_a_built_in_kind(stack):
    def sample_of(kind, name):
        return Ref("stray.example.com/v1", kind, name, "stray").stub()

    schema = {"type": "object", "required": ["colour"], "properties": {"colour": {"type": "string"}}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    spec = {"group": "stray.example.com", "scope": "Namespaced", "versions": [version]}
    roles = Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "roles.stray.example.com").stub()
    roles["spec"] = spec | {"names": {"kind": "Role", "plural": "roles"}}
    valid = sample_of("Role", "valid") | {"colour": "red"}
    extra = [roles, valid, sample_of("Role", "example")]
    op = Releases(stack, "stray").add("1.0.0", extra=extra).publish()
    note = ["Role stray/example: a sample that the bundle's own CRD refuses"]
    assert op.install("1.0.0").status.skipped == note
    stack.run(stack.kube.delete(Ref.of(valid)))
    eventually(lambda: stack.get(*Ref.of(valid)))
    assert stack.wait_ready("stray", "1.0.0").status.skipped == note
    op.add("1.1.0", extra=[*extra, sample_of("Lantern", "meant") | {"spec": {"colour": 1}}]).publish()
    stack.wait_for(ClusterExtension, "stray", "Progressing", reason="Retrying", saying="Lantern stray/meant")


@pytest.mark.slow
def test_a_bad_configuration_is_refused_or_rolled_back(stack):
    def configured(**inline):
        return {"onFailure": "Rollback", "config": {"configType": "Inline", "inline": inline}}

    op = Releases(stack, "tuned").add("1.0.0").publish()
    installed = op.install("1.0.0", **configured(watchNamespace="default"))
    assert installed.status.scope.namespaces == ["default"]
    stack.extension("tuned", **configured(deploymentConfig={"colour": "red"}))
    stack.wait_for(ClusterExtension, "tuned", "Progressing", reason="InvalidConfiguration")
    # No pod of this priority class can be made under the quota, which no dry run shows.
    urgent = {"scopeName": "PriorityClass", "operator": "In", "values": ["system-node-critical"]}
    quota = {"hard": {"pods": "0"}, "scopeSelector": {"matchExpressions": [urgent]}}
    stack.apply(Ref("v1", "ResourceQuota", "none", "tuned").stub() | {"spec": quota})
    eventually(lambda: stack.get("v1", "ResourceQuota", "none", "tuned").get("status"))
    stack.extension("tuned", **configured(deploymentConfig={"priorityClassName": "system-node-critical"}))
    pass_deadline(stack, "tuned")
    stack.wait_for(ClusterExtension, "tuned", "Ready", status="False", reason="RolledBack")
    assert "priorityClassName" not in op.deployment()["spec"]["template"]["spec"]
    stack.extension("tuned", **configured(deploymentConfig={"replicas": 2}))
    assert stack.wait_ready("tuned", "1.0.0").status.scope.namespaces is None
    stack.clubhaul("rollback", "tuned")
    assert stack.wait_ready("tuned", "1.0.0").spec.inline == {"watchNamespace": "default"}
    assert op.deployment()["spec"]["replicas"] == 1


def test_a_dead_webhook_cannot_refuse_its_own_repair(stack):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["configmaps"]}
    hook = {
        "name": "settings.deaf.example.com",
        "clientConfig": {"service": {"name": "nobody", "namespace": "deaf"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "deaf"}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "rules": [rule],
    }
    configuration = Ref("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "deaf")
    webhook = configuration.stub() | {"webhooks": [hook]}
    op = Releases(stack, "deaf").add("1.0.0", extra=[config_map("settings", a="1"), webhook]).publish()
    op.install("1.0.0")
    label = ("label", "--dry-run=server", "configmap/settings", "-n", "deaf", "a=b")
    eventually(lambda: "failed calling webhook" in stack.kubectl(*label, expect=None).stderr)
    op.add("1.1.0", extra=[config_map("settings", a="2"), webhook]).publish()
    stack.wait_for(ClusterExtension, "deaf", "Progressing", reason="Retrying", saying="failed calling webhook")
    eventually(lambda: backdate(stack, "deaf", minutes=1) or op.container()["image"].endswith(":1.1.0"))
    stack.wait_ready("deaf", "1.1.0")
    assert stack.get("v1", "ConfigMap", "settings", "deaf")["data"] == {"a": "2"}
    assert stack.get(*configuration)
    assert "WebhookSuspended" in stack.kubectl("events", "--for", "clusterextension/deaf").stdout


def test_a_kept_crd_says_that_its_conversion_webhook_is_gone(stack):
    def converted(crd):
        client = {"service": {"name": "convert", "namespace": "stranded"}}
        webhook = {"clientConfig": client, "conversionReviewVersions": ["v1"]}
        crd["conversion"] = {"strategy": "Webhook", "webhook": webhook}

    service = Ref("v1", "Service", "convert").stub() | {"spec": {"ports": [{"port": 443}]}}
    op = Releases(stack, "stranded").add("1.0.0", crd=converted, extra=[service]).publish()
    op.install("1.0.0", uninstall={"crds": "Keep"})
    stack.remove(ClusterExtension, "stranded")
    assert "Install a release of stranded" in op.crd()["metadata"]["annotations"][STRANDED_ANNOTATION]
    op.install("1.0.0")
    assert STRANDED_ANNOTATION not in op.crd()["metadata"].get("annotations", {})


@pytest.mark.slow
def test_an_upgrade_with_no_probe_that_crashes_once_available_is_rolled_back(stack):
    def probed(strategy):
        strategy["deployments"][0]["spec"]["template"]["spec"]["containers"][0]["readinessProbe"] = {
            "tcpSocket": {"port": 8081}
        }

    with stack.restarted("applier", trial_seconds=500):
        op = Releases(stack, "late").add("1.0.0").publish()
        op.install("1.0.0", onFailure="Rollback")
        op.add("1.1.0").publish()
        stack.wait_for(ClusterExtension, "late", "Ready", status="False", saying="must stay up for 500 s")
        pods = stack.run(stack.kube.items(Ref("v1", "Pod", namespace="late")))
        pod = next(pod for pod in pods if pod["spec"]["containers"][0]["image"].endswith(":1.1.0"))
        pod["spec"]["containers"][0]["image"] = "registry.example/late:broken"
        stack.run(stack.kube.patch(Ref.of(pod), {"status": pod_status(pod)}, subresource="status"))
        stack.wait_for(ClusterExtension, "late", "Ready", saying="CrashLoopBackOff")
        pass_deadline(stack, "late", "1.1.0")
        stack.wait_for(ClusterExtension, "late", "Ready", status="True", reason="RolledBack")
        op.add("1.2.0", csv=probed).publish()
        stack.wait_ready("late", "1.2.0")
        assert op.pivots("completed") == ["1.0.0", "1.0.0", "1.2.0"]


@pytest.mark.slow
def test_an_upgrade_with_no_probe_completes_once_it_has_stayed_up(stack):
    with stack.restarted("applier", trial_seconds=2):
        op = Releases(stack, "steady").add("1.0.0").publish()
        op.install("1.0.0")
        op.add("1.1.0").publish()
        stack.wait_ready("steady", "1.1.0")
    started, completed = (stack.events("steady", f"pivot.{verb}")[-1].time for verb in ("started", "completed"))
    assert completed - started >= timedelta(seconds=2)
