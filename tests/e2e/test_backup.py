"""Backups, by Clubhaul and by other tools, and policies that a team cannot pass."""

import json
import stat
import zipfile

import pytest

from clubhaul.api import ClusterExtension
from clubhaul.api.extension_policy import ExtensionPolicy
from clubhaul.kube import Ref
from tests.support.charts import Chart, hook, job
from tests.support.objects import config_map, freeze, frozen
from tests.support.releases import Releases
from tests.support.stack import running_stack
from tests.support.waiting import eventually

RBAC = "rbac.authorization.k8s.io/v1"
pytestmark = pytest.mark.xdist_group("objects")


def lose(stack, name):
    """Take an extension away behind the applier's back."""
    with frozen(stack, "applier"):
        stack.run(stack.kube.patch(Ref.to(ClusterExtension, name), {"metadata": {"finalizers": None}}))
        stack.remove(ClusterExtension, name)


@pytest.mark.slow
@pytest.mark.parametrize("with_status", [False, True])
def test_a_restore_by_another_tool_keeps_the_approver_and_forgets_what_waited(stack, with_status):
    op = Releases(stack, name := f"velero-{with_status}".lower()).add("1.0.0").publish()
    op.install("1.0.0", approval={"mode": "Manual", "approved": "1.0.0"})
    op.add("1.1.0").publish()
    stack.wait_for(ClusterExtension, name, "Progressing", reason="AwaitingApproval")
    saved = stack.get(*(ref := Ref.to(ClusterExtension, name)))
    saved["spec"]["approval"]["by"] = "someone-else"
    lose(stack, name)
    with frozen(stack, "applier"), frozen(stack, "resolver"):
        made = stack.run(stack.kube.create(ref.stub() | {"spec": saved["spec"]}))
        if with_status:
            stack.run(
                stack.kube.call("PUT", f"{stack.run(stack.kube.path(ref))}/status", made | {"status": saved["status"]})
            )
    stack.wait_until(ClusterExtension, name, lambda found: found.decided and found.status.pending)
    stack.clubhaul("approve", name)
    assert stack.wait_ready(name, "1.1.0").status.pending is None
    assert op.pivots("started") == ["1.0.0", "1.1.0"]


def test_a_restore_over_a_running_operator_restarts_nothing_and_keeps_what_was_rolled_back(stack, tmp_path):
    chart = Chart(stack, "saved").offer("1.0.0", config_map("main", version="{{ .Chart.Version }}"))
    chart.install(onFailure="Rollback", paused=True).install(onFailure="Rollback").ready("1.0.0")
    chart.offer("1.1.0", config_map("main"), hook(job("migrate", "broken"), "pre-upgrade")).says("Rolled back")
    before, written = stack.read(ClusterExtension, "saved").status, chart.writes()
    file = tmp_path / "all.zip"
    assert "the key that signs the history" in stack.clubhaul("backup", file).stdout
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    lose(stack, "saved")
    stack.kubectl("delete", "secrets", "-n", "clubhaul-system", "clubhaul-inventory-saved")
    stack.kubectl("delete", "secrets", "-n", "clubhaul-system", "-l", "clubhaul.dev/revision-of=saved")
    (cut := tmp_path / "cut.zip").write_bytes(file.read_bytes()[:-99])
    assert "truncated" in stack.clubhaul("restore", cut, expect=2).stderr
    assert json.loads(stack.clubhaul("restore", file, "-ojson").stdout)["created"] == ["ClusterExtension saved"]
    chart.says("Rolled back")
    assert stack.read(ClusterExtension, "saved").status.revisions == before.revisions
    assert chart.writes() == written


@pytest.mark.slow
def test_a_new_cluster_gets_an_uploaded_chart_with_its_values_and_hooks(stack, tmp_path):
    chart = Chart(stack, "uploaded")
    secret = Ref("v1", "Secret", "login").stub() | {"stringData": {"a": "{{ randAlphaNum 9 }}", "b": "{{ .Values.b }}"}}
    stack.clubhaul("run", "uploaded", chart.folder("1.0.0", secret, hook(job("prepare"), "pre-install")))
    stack.apply(Ref("v1", "Secret", "values", "uploaded").stub() | {"stringData": {"values.yaml": "b: hidden"}})
    config = {"configType": "Inline", "valuesFrom": [{"secret": {"name": "values"}}]}
    stack.run(stack.kube.patch(Ref.to(ClusterExtension, "uploaded"), {"spec": {"config": config}}))
    chart.ready("1.0.0")
    file = tmp_path / "all.zip"
    assert "the Secret uploaded/values" in stack.clubhaul("backup", file).stdout
    assert [name for name in zipfile.ZipFile(file).namelist() if name.startswith("content/")]
    with running_stack(tmp_path / "new") as new:
        new.clubhaul("restore", file)
        again = Chart(new, "uploaded")
        assert len(again.ready("1.0.0").status.revisions) == 2
        assert (again.values("login"), again.jobs_run()) == (chart.values("login"), ["prepare"])
        new.run(new.kube.patch(Ref.to(ClusterExtension, "uploaded"), {"spec": {"config": {"inline": {"b": "new"}}}}))
        again.ready("1.0.0")
        assert again.values("login")["b"] == "new"


def test_only_who_may_update_a_binding_policy_may_pass_it(stack):
    def as_team(change, user="team"):
        options = ("--type=merge", "-p", json.dumps(change), f"--as={user}", "--dry-run=server")
        return stack.kubectl("patch", "clusterextension", "bound", *options, expect=None).stderr

    def grant(user, *rules):
        stack.apply(Ref(RBAC, "ClusterRole", f"bound-{user}").stub() | {"rules": list(rules)})
        stack.kubectl("create", "clusterrolebinding", f"bound-{user}", f"--clusterrole=bound-{user}", f"--user={user}")

    extensions = {"apiGroups": ["olm.operatorframework.io"], "resources": ["clusterextensions"], "verbs": ["*"]}
    policies = {"apiGroups": ["clubhaul.dev"], "resources": ["extensionpolicies"], "resourceNames": ["bound"]}
    grant("team", extensions)
    grant("platform", extensions, policies | {"verbs": ["update"]})
    stack.extension("bound")
    stack.kubectl("label", "clusterextension", "bound", "bound=yes", "tier=prod")
    terms = [("tier", "In", ["prod", "edge"]), ("exempt", "DoesNotExist", []), ("zone", "NotIn", ["lab"])]
    expressions = [{"key": key, "operator": operator, "values": values} for key, operator, values in terms]
    spec = {"selector": {"matchLabels": {"bound": "yes"}, "matchExpressions": expressions}, "freezes": freeze(3600)}
    stack.apply(Ref.to(ExtensionPolicy, "bound").stub() | {"spec": spec | {"binding": True}})
    override = {"spec": {"approval": {"override": {"version": "1.1.0", "reason": "in a hurry"}}}}
    eventually(lambda: "bound is binding, and team may not override it" in as_team(override))
    for labels in (None, {"bound": None}, {"tier": "test"}, {"exempt": ""}, {"zone": "lab"}):
        assert "may not take an extension out of it" in as_team({"metadata": {"labels": labels}})
    assert not as_team({"metadata": {"labels": {"tier": "edge", "zone": "north"}}, "spec": {"paused": True}})
    assert not as_team(override | {"metadata": {"labels": None}}, "platform")
    stack.apply(Ref.to(ExtensionPolicy, "bound").stub() | {"spec": spec})
    eventually(lambda: not as_team(override))
    stack.remove(ClusterExtension, "bound")
    stack.remove(ExtensionPolicy, "bound")
