"""A chart's hooks as steps of pivots and of uninstalling, and its values from Secrets and ConfigMaps."""

import json

import pytest

from clubhaul.api import ClusterExtension
from clubhaul.kube import KubeError, Ref
from tests.support.charts import Chart, hook, job
from tests.support.crashes import crash_until
from tests.support.objects import config_map, edit_as
from tests.support.rbac import crd
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("objects")
VERSION = config_map("main", version="{{ .Chart.Version }}")
GONE_AFTER = "before-hook-creation,hook-succeeded"


def claim(name):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return Ref("v1", "PersistentVolumeClaim", name).stub() | {"spec": spec}


def into(chart, obj):
    return chart.stack.apply(obj | {"metadata": obj["metadata"] | {"namespace": chart.name}})


def edit(chart, **spec):
    chart.stack.run(chart.stack.kube.patch(Ref.to(ClusterExtension, chart.name), {"spec": spec}))


def test_hooks_run_in_helms_order_at_every_step(stack):
    occasions = [f"{when}-{what}" for what in ("upgrade", "rollback", "delete") for when in ("pre", "post")]
    templates = [
        VERSION,
        hook(job("a-late", serviceAccountName="z-early"), "pre-install", 10, GONE_AFTER),
        hook(job("z-early"), "pre-install", -1),
        hook(Ref("v1", "ServiceAccount", "z-early").stub(), "pre-install", -1, GONE_AFTER),
        hook(job("after", spec={"ttlSecondsAfterFinished": 0}), "post-install"),
        hook(job("probe"), "test"),
        hook(Ref("v1", "Secret", "password").stub() | {"stringData": {"a": "{{ randAlphaNum 9 }}"}}, "pre-install", 5),
        hook(claim("data"), "pre-install,pre-upgrade", 6, GONE_AFTER),
        *(hook(job(event), event, policy="hook-succeeded") for event in occasions),
    ]
    notes = {"templates/NOTES.txt": "Log in to {{ .Release.Name }}."}
    chart = Chart(stack, "hooked").offer("1.0.0", *templates, files=notes).install()
    chart.ready("1.0.0")
    assert chart.writes() == [
        *("create serviceaccounts z-early", "create jobs z-early", "create secrets password"),
        *("create persistentvolumeclaims data", "create jobs a-late"),
        *("delete jobs a-late", "delete serviceaccounts z-early", "create configmaps main", "create jobs after"),
    ]
    password, volume = chart.values("password"), chart.get("PersistentVolumeClaim", "data")["metadata"]["uid"]
    assert chart.get("ConfigMap", "main")["metadata"]["annotations"]["meta.helm.sh/release-name"] == "hooked"
    eventually(lambda: not chart.get("Job", "after"))

    chart.install(approval={"mode": "Manual"}).offer("1.1.0", *templates).says("waits for approval")
    shown = chart.command("diff", "hooked", expect=1)
    assert "pre-upgrade: Job pre-upgrade, PersistentVolumeClaim data" in shown
    assert "pre-install" not in shown
    chart.install().ready("1.1.0")
    chart.command("rollback", "hooked")
    chart.ready("1.0.0")
    told = chart.command("uninstall", "hooked", "--yes")
    assert told.index("pre-delete: Job pre-delete") < told.index("post-delete: Job post-delete") < told.index("Deleted")
    assert chart.jobs_run() == ["z-early", "a-late", "after", *occasions]
    assert chart.writes()[-6:] == [
        *("create jobs pre-delete", "delete jobs pre-delete", "delete configmaps main"),
        *("create jobs post-delete", "delete jobs post-delete", "delete jobs z-early"),
    ]
    assert chart.values("password") == password
    assert chart.get("PersistentVolumeClaim", "data")["metadata"]["uid"] == volume
    assert "Log in" not in json.dumps([event.model_dump(mode="json") for event in stack.events("hooked")])


def test_a_failed_hook_leaves_the_running_version_whole_and_is_displaced(stack):
    backup = hook(job("backup"), "pre-upgrade", -1, GONE_AFTER)
    failing = hook(job("migrate", "broken"), "pre-upgrade", policy="hook-failed")
    chart = Chart(stack, "migrated").offer("1.0.0", VERSION).install()
    chart.ready("1.0.0")
    said = chart.offer("1.1.0", VERSION, backup, failing).says("has failed")
    assert "pre-upgrade hook Job migrated/migrate failed (BackoffLimitExceeded" in said
    assert "failed in container work (Error with exit code 1)" in said
    assert stack.read(ClusterExtension, "migrated").status.pivot.fault.blame == "Bundle"
    stack.run(stack.kube.delete(Ref("v1", "ConfigMap", "main", "migrated")))
    assert eventually(lambda: chart.get("ConfigMap", "main"))["data"] == {"version": "1.0.0"}
    assert chart.jobs_run() == ["backup", "migrate"]

    edit(chart, progressDeadlineMinutes=11)
    eventually(lambda: chart.writes().count("delete jobs migrate") == 2, describe=chart.writes)
    assert chart.jobs_run() == ["backup", "migrate", "migrate"]
    chart.offer("1.2.0", VERSION, hook(job("migrate"), "pre-upgrade")).ready("1.2.0")
    assert [event.data["version"] for event in stack.events("migrated", "pivot.failed")] == ["1.1.0"]


def test_a_failing_delete_hook_holds_the_uninstall_until_it_is_skipped(stack):
    chart = Chart(stack, "guarded").offer("1.0.0", VERSION, hook(job("guard", "broken"), "pre-delete")).install()
    chart.ready("1.0.0")
    stack.run(stack.kube.delete(Ref.to(ClusterExtension, "guarded")))
    assert "spec.uninstall.hooks" in chart.says("pre-delete hook Job guarded/guard failed")
    assert chart.get("ConfigMap", "main")
    assert "is uninstalled" in chart.command("uninstall", "guarded", "--no-hooks", "--yes")
    assert not chart.get("ConfigMap", "main")
    assert not chart.get("Job", "guard")


def test_a_hook_may_be_of_the_charts_own_api(stack):
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    spec = {"group": "tuned.example", "scope": "Namespaced", "names": {"kind": "Tune", "plural": "tunes"}}
    defined = Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "tunes.tuned.example").stub()
    defined["spec"], own = spec | {"versions": [version]}, Ref("tuned.example/v1", "Tune", "a").stub()
    Chart(stack, "tuned").offer("1.0.0", defined, hook(own, "pre-install")).install().ready("1.0.0")
    assert stack.get(own["apiVersion"], own["kind"], "a", "tuned")


@pytest.mark.slow
def test_a_hook_runs_once_although_the_applier_is_killed(stack):
    waiting = hook(job("wait", spec={"suspend": True}), "post-install", policy=GONE_AFTER)
    first = hook(job("first"), "pre-install", policy=GONE_AFTER)
    chart = Chart(stack, "once").offer("1.0.0", config_map("main", mode="lax"), first, waiting).install()
    chart.says("post-install hook Job once/wait has not finished")
    stack.kill("applier")
    # As the hook would.
    edit_as(stack, "the-hook", Ref("v1", "ConfigMap", "main", "once"), {"data": {"mode": "strict"}})
    edit_as(stack, "test", Ref("batch/v1", "Job", "wait", "once"), {"spec": {"suspend": False}})
    stack.up()
    chart.stack.wait_ready("once", "1.0.0", 180)
    assert chart.jobs_run() == ["first", "wait"]
    assert chart.get("ConfigMap", "main")["data"] == {"mode": "strict"}


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_hook_runs_once_although_the_applier_dies_after_every_write(stack):
    def is_installed():
        return stack.read(ClusterExtension, "dying").status.install

    events = ["pre-install", "post-install", "pre-delete", "post-delete"]
    chart = Chart(stack, "dying").offer("1.0.0", VERSION, *(hook(job(e), e, policy=GONE_AFTER) for e in events))
    stack.kill("applier")
    try:
        chart.install()
        assert crash_until(stack, "hook", is_installed) > 8
        stack.run(stack.kube.delete(Ref.to(ClusterExtension, "dying")))
        assert crash_until(stack, "hook", lambda: not stack.read(ClusterExtension, "dying")) > 8
    finally:
        stack.up()
    assert chart.jobs_run() == events


def test_values_come_from_secrets_and_config_maps_and_stay_there(stack):
    def supply(text):
        into(chart, Ref("v1", "Secret", "values").stub() | {"stringData": {"values.yaml": text}})

    def runs_with(password):
        eventually(lambda: chart.get("Secret", "login") and chart.values("login")["password"] == password)
        return chart.ready("1.0.0")

    data = {key: f"{{{{ .Values.{key} }}}}" for key in ("password", "size")}
    data |= {"region": "{{ .Values.cloud.region }}", "release": "{{ .Release.Name }}"}
    chart = Chart(stack, "valued").offer("1.0.0", Ref("v1", "Secret", "login").stub() | {"stringData": data})
    sources = [{"secret": {"name": "values"}}, {"configMap": {"name": "site", "key": "region"}, "path": "cloud.region"}]
    config = {"configType": "Inline", "inline": {"size": "large"}, "valuesFrom": sources}
    chart.install(config=config, install={"releaseName": "other"})
    assert "kubectl create secret generic values --from-file=values.yaml=FILE -n valued" in chart.says("does not exist")
    supply("password: [hunter-two")
    assert "hunter" not in chart.says("cannot be read")
    supply("\ufeffpassword: hunter-two\r\nsize: small\r\n")
    into(chart, config_map("site", zone="b"))
    chart.says("the key region of the ConfigMap valued/site, which has no such key")
    into(chart, config_map("site", region="north, 1"))
    runs_with("hunter-two")
    assert chart.values("login") == {
        "password": "hunter-two",
        "size": "large",
        "region": "north, 1",
        "release": "other",
    }

    supply("password: hunter-three")
    assert len(runs_with("hunter-three").status.revisions) == 2
    chart.command("rollback", "valued")
    runs_with("hunter-two")
    supply("password: hunter-four")
    extension = runs_with("hunter-four")
    shown = [
        extension.to_object(),
        [event.model_dump(mode="json") for event in stack.events("valued")],
        chart.command("diff", "valued", "--from", "1", expect=1),
        (stack.folder / "applier.log").read_text(),
    ]
    assert "hunter" not in json.dumps(shown)
    with pytest.raises(KubeError, match="releaseName cannot be changed"):
        edit(chart, install=None)


def test_values_are_read_as_the_extensions_account(stack):
    chart = Chart(stack, "peeking").offer("1.0.0", VERSION)
    into(chart, Ref("v1", "ServiceAccount", "installer").stub())
    into(chart, Ref("v1", "Secret", "theirs").stub() | {"stringData": {"values.yaml": "a: b"}})
    config = {"configType": "Inline", "valuesFrom": [{"secret": {"name": "theirs"}}]}
    chart.install(config=config, serviceAccount={"name": "installer"})
    assert "peeking:installer" in chart.says('secrets "theirs" is forbidden')


def test_a_rollback_drops_a_field_that_the_kept_crd_no_longer_has(stack):
    def release(version, field):
        defined = crd("Dial", "dials.example")
        schema = {"type": "object", "properties": {name: {"type": "string"} for name in (field, "shared")}}
        defined["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": schema}
        own = Ref("dials.example/v1", "Dial", "own").stub() | {field: "set", "shared": version}
        chart.offer(version, defined, own).ready(version)

    chart = Chart(stack, "dials").install(install={"preflight": {"crdUpgradeSafety": {"enforcement": "None"}}})
    release("1.0.0", "early")
    release("1.1.0", "late")
    chart.command("rollback", "dials")
    chart.ready("1.0.0")
    own = stack.get("dials.example/v1", "Dial", "own", "dials")
    assert (own["shared"], own.keys() & {"early", "late"}) == ("1.0.0", set())
