"""Change control on a real control plane: approvals, policies, rollbacks beside Git, handovers and patches."""

import json
import shutil
import zipfile
from datetime import UTC, datetime, timedelta
from urllib.request import urlopen

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families
from yarl import URL

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.api.extension_policy import ExtensionPolicy
from clubhaul.api.model import now
from clubhaul.cluster.first_seen import FirstSeen
from clubhaul.documents import dump_yaml
from clubhaul.kube import Ref
from clubhaul_dev.layout import Layout
from tests.support import in_process
from tests.support.blobs import catalog, package
from tests.support.objects import config_map, freeze
from tests.support.releases import Releases
from tests.support.waiting import eventually

OWNER = "olm.operatorframework.io/owner-name"
MANUAL = {"mode": "Manual"}


@pytest.fixture(autouse=True)
def _own_cache(stack, tmp_path, monkeypatch):
    """`diff` notes there what it has shown."""
    monkeypatch.setitem(stack.env, "XDG_CACHE_HOME", str(tmp_path))


def sync(stack, name, *, expect=0, version=None, **spec):
    """Apply an extension as a GitOps controller does, without forcing."""
    stack.apply(Ref("v1", "Namespace", name).stub())
    catalog = {"packageName": name} | ({"version": version} if version else {})
    manifest = Ref.to(ClusterExtension, name).stub()
    manifest["metadata"]["labels"] = {"app": name}
    manifest["spec"] = {"namespace": name, "source": {"sourceType": "Catalog", "catalog": catalog}} | spec
    options = {"input": dump_yaml([manifest]), "expect": expect}
    return stack.kubectl("apply", "--server-side", "--field-manager=git", "-f", "-", **options)


def ask(stack, *arguments, expect=0):
    return in_process.clubhaul(*arguments, env=stack.env, expect=expect)


def govern(stack, name, **spec):
    stack.apply(Ref.to(ExtensionPolicy, name).stub() | {"spec": {"selector": {"matchLabels": {"app": name}}} | spec})


def waiting(stack, name, reason, saying=""):
    status = stack.wait_for(ClusterExtension, name, "Progressing", reason=reason, saying=saying).status
    assert not status.install or status.is_true("Ready")
    return status.pending


def move_tag(stack, op, version, bundle):
    op.add(version, extra=[config_map("surprise")])
    stack.run(stack.kube.delete(Ref.to(Bundle, bundle)))


def owned(stack, name):
    kinds = "deployments,clusterroles,clusterrolebindings,roles,rolebindings,crds,configmaps,serviceaccounts"
    return stack.kubectl("get", kinds, "-A", "-o", "name", "-l", f"{OWNER}={name}").stdout.split()


def orphan(stack, name):
    stack.kubectl("delete", "clusterextension", name, "--cascade=orphan", "--wait=false")


def gone(stack, name):
    eventually(lambda: stack.read(ClusterExtension, name) is None, describe=lambda: stack.read(ClusterExtension, name))


def test_guarantee_9_an_approval_names_a_person_and_the_content_that_was_shown(stack):
    op = Releases(stack, "signed").add("1.0.0").publish()
    sync(stack, "signed", approval=MANUAL | {"approved": "1.0.0"})
    assert stack.wait_ready("signed", "1.0.0").status.revisions[0].approval.manager == "git"
    refused = sync(stack, "signed", approval=MANUAL | {"approved": "1.1.0", "by": "reviewer"}, expect=1)
    assert "spec.approval.by names reviewer" in refused.stderr
    sync(stack, "signed", approval=MANUAL)
    op.add("1.1.0").publish()
    shown = waiting(stack, "signed", "AwaitingApproval")
    assert shown.digest in stack.clubhaul("diff", "signed", expect=1).stdout

    move_tag(stack, op, "1.1.0", shown.target.bundle)
    pending = stack.wait_until(
        ClusterExtension, "signed", lambda e: e.status.pending.digest not in (None, shown.digest)
    ).status.pending
    assert "You were shown 1.1.0" in stack.clubhaul("approve", "signed", expect=2).stderr
    stack.clubhaul("approve", "signed", "--digest", pending.digest)
    approval = stack.wait_ready("signed", "1.1.0").spec.approval
    assert (approval.by, approval.digest) == ("admin", pending.digest)
    assert (
        f"approved by admin for the content {pending.digest[7:19]}" in stack.clubhaul("audit", "show", "signed").stdout
    )


def test_a_freeze_holds_an_upgrade_until_an_override_and_writes_nothing_meanwhile(stack):
    op = Releases(stack, "frozen").add("1.0.0").publish()
    govern(stack, "frozen", freezes=(freezes := freeze(3600)))
    sync(stack, "frozen")
    stack.wait_ready("frozen", "1.0.0")
    op.add("1.1.0").publish()
    assert waiting(stack, "frozen", "Frozen").opens_at.isoformat() == freezes[0]["until"]
    stack.wait_for(ClusterExtension, "frozen", "UpgradeAvailable", status="True")
    before = stack.read(ClusterExtension, "frozen").metadata.resource_version
    govern(stack, "frozen", freezes=freezes, automaticUpTo="Minor")
    stack.wait_for(ExtensionPolicy, "frozen", "Ready", status="True")
    assert "It may start at" in stack.clubhaul("explain", "frozen").stdout
    assert stack.read(ClusterExtension, "frozen").metadata.resource_version == before

    stack.clubhaul("approve", "frozen", "--override", "a leak")
    stack.wait_ready("frozen", "1.1.0")
    record = stack.events("frozen", "pivot.started")[-1].data["approval"]
    assert (record["by"], record["override"]) == ("admin", "a leak")
    op.add("1.1.1").publish()
    waiting(stack, "frozen", "Frozen", "1.1.1")
    govern(stack, "frozen", freezes=freeze(2))
    stack.wait_ready("frozen", "1.1.1")


def test_a_dependency_is_under_the_policies_of_those_who_need_it(stack):
    def needs_keel(blobs):
        needed = {"packageName": "keel", "versionRange": ">=1.0.0"}
        blobs[-1]["properties"].append({"type": "olm.package.required", "value": needed})

    keel = Releases(stack, "keel").add("1.0.0").publish()
    Releases(stack, "hull").add("1.0.0").publish(needs_keel)
    govern(stack, "hull", freezes=freeze(3600))
    sync(stack, "hull", dependencies="Automatic")
    stack.wait_ready("hull", "1.0.0")
    keel.add("1.1.0").publish()
    waiting(stack, "keel", "Frozen", "ExtensionPolicy hull")
    govern(stack, "hull", automaticUpTo="Patch")
    waiting(stack, "keel", "AwaitingApproval", "automaticUpTo")
    stack.kubectl("label", "clusterextension", "hull", "app-")
    stack.wait_ready("keel", "1.1.0")


@pytest.mark.slow
def test_a_rollback_restores_a_configuration_that_is_too_large_to_copy(stack):
    def configure(letter):
        env = [{"name": "LARGE", "value": letter * 900_000}]
        config = {"configType": "Inline", "inline": {"deploymentConfig": {"env": env}}}
        op.install("1.0.0", config=config, revisionHistoryLimit=2)

    def letter():
        return next(variable["value"][0] for variable in op.container()["env"] if variable["name"] == "LARGE")

    op = Releases(stack, "large").add("1.0.0").publish()
    configure("a")
    configure("b")
    stack.clubhaul("rollback", "large")
    stack.wait_ready("large", "1.0.0")
    assert letter() == "a"
    op.add("1.1.0").publish()
    stack.wait_ready("large", "1.1.0")
    assert letter() == "a"
    stack.remove(ClusterExtension, "large")


@pytest.mark.slow
def test_a_rollback_survives_the_next_sync_and_yields_to_a_fix(stack):
    op = Releases(stack, "undone").add("1.0.0").add("1.1.0").publish()
    for version in ("1.0.0", "1.1.0"):
        sync(stack, "undone", version=version)
        stack.wait_ready("undone", version)
    assert not stack.clubhaul("rollback", "undone").stderr
    stack.wait_ready("undone", "1.0.0")
    sync(stack, "undone", version="1.1.0")
    stack.wait_for(ClusterExtension, "undone", "UpgradeAvailable", reason="HeldBack", saying="rolled back")
    op.add("1.2.0").publish()
    sync(stack, "undone")
    stack.wait_ready("undone", "1.2.0")
    assert op.pivots("started") == ["1.0.0", "1.1.0", "1.0.0", "1.2.0"]


@pytest.mark.slow
def test_a_first_install_is_reviewed_before_its_extension_exists(stack):
    Releases(stack, "fresh").add("1.0.0").publish()
    (review,) = json.loads(stack.clubhaul("diff", "--install", "fresh", "-o", "json", expect=1).stdout)["installs"]
    sync(stack, "fresh", approval=MANUAL | {"approved": "1.0.x"})
    pending = waiting(stack, "fresh", "AwaitingApproval", "spec.approval names 1.0.x")
    assert (pending.digest, pending.changes.to_object()) == (review["digest"], review["changes"])
    assert pending.changes.permissions_gained
    assert "'banana' is no release" in stack.clubhaul("approve", "fresh", "banana", expect=2).stderr
    sync(stack, "fresh", approval=MANUAL | {"approved": "1.0.0", "digest": f"sha256:{'0' * 64}"})
    waiting(stack, "fresh", "AwaitingApproval", "000000000000 was approved")
    edit = yaml.safe_load(stack.clubhaul("approve", "fresh", "--dry-run").stdout)["spec"]["approval"]
    assert edit == {"approved": "1.0.0", "digest": review["digest"], "by": ""}
    sync(stack, "fresh", approval=MANUAL | edit)
    assert stack.wait_ready("fresh", "1.0.0").status.revisions[0].approval.digest == review["digest"]


def test_nobody_changes_an_approval_under_another_name(stack):
    op = Releases(stack, "shared").add("1.0.0").publish()
    sync(stack, "shared", approval=MANUAL)
    stack.clubhaul("approve", "shared")
    bundle = stack.wait_ready("shared", "1.0.0").status.install.target.bundle

    def as_deputy(spec, expect=0):
        options = ("--type=merge", "-p", json.dumps({"spec": spec}), "--as=deputy", "--as-group=system:masters")
        return stack.kubectl("patch", "clusterextension", "shared", *options, expect=expect)

    for change in ({"approved": "1.1.0"}, {"override": {"version": "1.1.0", "reason": "none"}}):
        assert "names admin, and deputy is changing" in as_deputy({"approval": change}, expect=1).stderr
    as_deputy({"revisionHistoryLimit": 4})
    move_tag(stack, op, "1.0.0", bundle)
    waiting(stack, "shared", "AwaitingApproval", "not what has run here")
    op.add("1.1.0").publish()
    as_deputy({"approval": {"approved": "1.1.0", "by": "deputy"}})
    assert stack.wait_ready("shared", "1.1.0").status.revisions[-1].approval.by == "deputy"


@pytest.mark.slow
def test_a_window_an_unreadable_policy_and_a_step_that_is_too_large(stack):
    op = Releases(stack, "timed").add("1.0.0").publish()
    sync(stack, "timed")
    stack.wait_ready("timed", "1.0.0")
    govern(stack, "timed", windows=[{"start": "Saturdays", "duration": "4h"}])
    stack.wait_for(ExtensionPolicy, "timed", "Ready", status="False", saying="windows[0].start")
    op.add("1.0.1").add("1.1.0").publish()
    waiting(stack, "timed", "PolicyUnreadable", "Saturdays")
    opens = (now() + timedelta(hours=3)).replace(minute=0, second=0)
    govern(stack, "timed", windows=[{"start": f"0 {opens.hour} * * *", "duration": "1h"}], automaticUpTo="Patch")
    assert waiting(stack, "timed", "AwaitingWindow").opens_at == opens
    rows = json.loads(stack.clubhaul("status", "-o", "json").stdout)["extensions"]
    assert [(row["waitingFor"], row["ready"]) for row in rows if row["name"] == "timed"] == [("Window", True)]
    govern(stack, "timed", windows=[{"start": "* * * * *", "duration": "1h"}], automaticUpTo="Patch")
    waiting(stack, "timed", "AwaitingApproval", "larger than automaticUpTo: Patch")
    assert op.pivots("completed") == ["1.0.0", "1.0.1"]
    stack.clubhaul("approve", "timed")
    stack.wait_ready("timed", "1.1.0")


def test_ages_outlast_a_second_writer_and_a_deleted_or_damaged_record(stack, monkeypatch):
    def note(seen, hour, **packages):
        monkeypatch.setattr("clubhaul.cluster.first_seen.now", lambda: datetime(2020, 1, 1, hour, tzinfo=UTC))
        stack.run(seen.note({f"snapshot{hour}": packages}))

    def stored_hours():
        stack.run((reader := FirstSeen(stack.kube, "default")).load())
        return [seen and seen.hour for seen in map(reader.of, [*new.bundles.values(), *other.bundles.values()])]

    old, other = catalog(package("a", ["1.0.0"]), package("b", ["1.0.0"])).packages.values()
    new = catalog(package("a", ["1.0.0", "1.1.0"])).packages["a"]
    first, second = FirstSeen(stack.kube, "default"), FirstSeen(stack.kube, "default")
    note(first, 1, a=old)
    note(second, 2, a=old, b=other)
    note(first, 3, a=new, b=other)
    assert stored_hours() == [1, 3, 2]
    record = Ref("v1", "ConfigMap", "clubhaul-first-seen", "default")
    stack.run(stack.kube.delete(record))
    note(first, 4, a=new, b=other)
    assert stored_hours() == [1, 3, 2]
    stack.apply(record.stub() | {"binaryData": {"bundles": "AAAA"}})
    assert stored_hours() == [None] * 3
    note(first, 5, a=new, b=other)
    assert stored_hours() == [1, 3, 2]


@pytest.mark.slow
def test_an_age_outlasts_a_restart_and_the_loss_of_nats(stack):
    op = Releases(stack, "soaked").add("1.0.0").publish()
    govern(stack, "soaked", minimumAge="72h")
    sync(stack, "soaked")
    stack.wait_ready("soaked", "1.0.0")
    op.add("1.1.0").publish()
    held = stack.wait_for(ClusterExtension, "soaked", "UpgradeAvailable", saying="minimumAge").status.resolution
    assert timedelta(hours=71) < held.opens_at - now() <= timedelta(hours=72)
    assert "younger than minimumAge until" in stack.clubhaul("status").stdout
    assert "younger than minimumAge until" in stack.clubhaul("plan", "soaked", expect=None).stdout
    eventually(lambda: held.opens_at - now() < timedelta(hours=72, seconds=-2))
    stack.kill("resolver")
    stack.kill("nats-server")
    shutil.rmtree(stack.folder / "nats")
    stack.up()
    again = stack.wait_until(ClusterExtension, "soaked", lambda e: e.status.resolution.history != held.history)
    again = stack.wait_until(ClusterExtension, "soaked", lambda e: e.status.resolution.opens_at)
    assert again.status.resolution.opens_at == held.opens_at

    age = now() - (held.opens_at - timedelta(hours=72))
    govern(stack, "soaked", minimumAge=f"{age.seconds + 5}s")
    stack.wait_ready("soaked", "1.1.0")
    govern(stack, "soaked", minimumAge="72h")
    op.add("1.1.1").add("1.2.0").publish()
    stack.wait_for(ClusterExtension, "soaked", "UpgradeAvailable", saying="1.2.0")
    stack.clubhaul("approve", "soaked", "1.1.1", "--override", "a leak")
    stack.wait_ready("soaked", "1.1.1")
    stack.wait_for(ClusterExtension, "soaked", "UpgradeAvailable", reason="HeldBack", saying="1.2.0")
    stack.clubhaul("audit", "replay")


@pytest.mark.slow
def test_a_freeze_holds_a_joint_step_whole_and_one_that_has_begun_is_finished(stack):
    def needs_its_sail(blobs):
        for blob in (blob for blob in blobs if blob["schema"] == "olm.bundle"):
            required = {"packageName": "sail", "versionRange": blob["name"].partition(".v")[2][0] + ".x"}
            blob["properties"].append({"type": "olm.package.required", "value": required})

    sail = Releases(stack, "sail").add("1.0.0").publish()
    mast = Releases(stack, "mast").add("1.0.0").publish(needs_its_sail)
    for name in ("sail", "mast"):
        sync(stack, name)
        stack.wait_ready(name, "1.0.0")
    govern(stack, "mast", freezes=freeze(3600))
    sail.add("2.0.0").publish()
    mast.add("2.0.0").publish(needs_its_sail)
    waiting(stack, "sail", "Frozen", "ExtensionPolicy mast")
    waiting(stack, "mast", "AwaitingProviders")
    stack.clubhaul("approve", "sail", "--override", "a leak")
    stack.wait_ready("mast", "2.0.0")
    mast.add("2.0.1").publish(needs_its_sail)
    waiting(stack, "mast", "Frozen", "2.0.1")


@pytest.mark.slow
def test_patches_show_in_the_diff_and_a_rollback_of_them_ends_with_the_next_edit(stack):
    def patches(image):
        containers = [{"name": "controller", "image": f"registry.example/{image}"}]
        merge = dump_yaml([{"spec": {"template": {"spec": {"containers": containers}}}}])
        targets = ({"kind": "Deployment"}, {"kind": "StatefulSet"})
        return {"patches": [{"target": target, "patch": merge} for target in targets]}

    op = Releases(stack, "mended").add("1.0.0").publish()
    sync(stack, "mended")
    stack.wait_ready("mended", "1.0.0")
    usual = op.container()
    sync(stack, "mended", install=patches("fix:1"))
    skipped = stack.wait_ready("mended", "1.0.0").status.skipped
    assert skipped == ["install.patches[1]: it matches no object (kind StatefulSet)"]
    assert op.container() == usual | {"image": "registry.example/fix:1"}
    shown = stack.clubhaul("diff", "mended", "--from", "1", expect=1).stdout
    assert "install.patches[0] changes Deployment mended/mended" in shown
    assert "Images added:\n  registry.example/fix:1" in shown

    stack.clubhaul("rollback", "mended")
    sync(stack, "mended", install=patches("fix:1"))
    stack.wait_for(ClusterExtension, "mended", "Progressing", saying="configuration of spec.rollback")
    assert op.container() == usual
    sync(stack, "mended", install=patches("fix:2"))
    eventually(lambda: op.container()["image"] == "registry.example/fix:2")
    stack.clubhaul("rollback", "mended", "--lift")
    assert stack.wait_ready("mended", "1.0.0").spec.rollback is None
    sync(stack, "mended", paused=False)
    assert "git applies a field that this has changed" in stack.clubhaul("pause", "mended").stderr


@pytest.mark.slow
def test_a_folder_is_rolled_back_and_run_again(stack):
    folders = Releases(stack, "local").add("1.0.0").add("1.1.0").versions
    for folder in folders.values():
        stack.clubhaul("run", "local", folder)
    stack.clubhaul("rollback", "local")
    wanted = stack.wait_ready("local", "1.0.0").spec.source.to_object()
    edit = stack.clubhaul("run", "local", folders["1.1.0"], "--dry-run").stdout
    assert yaml.safe_load(edit) == {"spec": {"source": wanted}}
    stack.clubhaul("run", "local", folders["1.1.0"])
    assert stack.wait_ready("local", "1.1.0").spec.rollback is None


@pytest.mark.slow
def test_an_orphan_runs_on_also_if_the_applier_was_down_and_is_then_renamed_and_moved(stack):
    op = Releases(stack, "nomad").add("1.0.0", extra=[config_map("settings")]).publish()
    op.install("1.0.0", uninstall={"crds": "Delete"})
    lantern, objects, deployment = stack.apply(op.lantern(colour="red")), owned(stack, "nomad"), op.deployment()
    stack.extension("renamed", "nomad", namespace="nomad")
    stack.wait_for(ClusterExtension, "renamed", "Resolved", reason="Refused", saying="--cascade=orphan")
    stack.remove(ClusterExtension, "renamed")
    stack.kill("applier")
    try:
        orphan(stack, "nomad")
        stack.wait_until(ClusterExtension, "nomad", lambda e: "orphan" not in e.metadata.finalizers)
    finally:
        stack.up()
    gone(stack, "nomad")
    assert owned(stack, "nomad") == objects
    assert stack.events("nomad", "extension.removed")[-1].data["orphaned"]
    # One of the same name that never starts has no say over them.
    stack.extension("nomad", paused=True)
    waiting(stack, "nomad", "Paused")
    stack.remove(ClusterExtension, "nomad")
    assert owned(stack, "nomad") == objects

    stack.extension("renamed", "nomad", namespace="nomad")
    stack.wait_ready("renamed", "1.0.0")
    assert (owned(stack, "nomad"), len(owned(stack, "renamed"))) == ([], len(objects))
    assert op.deployment()["metadata"]["uid"] == deployment["metadata"]["uid"]
    for name in ("renamed", "moved"):
        orphan(stack, "renamed")
        gone(stack, "renamed")
        stack.apply(Ref("v1", "Namespace", f"{name}-home").stub())
        stack.extension(name, "nomad", namespace=f"{name}-home")
        stack.wait_ready(name, "1.0.0")
        assert len(owned(stack, name)) == len(objects)
        assert stack.get("apps/v1", "Deployment", "nomad", f"{name}-home")
    assert (op.deployment(), owned(stack, "renamed"), stack.get(*Ref.of(lantern))) == (None, [], lantern)

    stack.kubectl("delete", "clusterextension", "moved", "--cascade=foreground")
    stack.extension("last", "nomad")
    stack.wait_ready("last", "1.0.0")
    assert (owned(stack, "moved"), stack.get(*Ref.of(lantern))) == ([], lantern)


def test_behind_deprecated_and_unsupported_show_everywhere_and_no_secret_reaches_an_archive(stack, tmp_path):
    def outdated(blobs):
        blobs[2]["properties"].append({"type": "olm.maxOpenShiftVersion", "value": "4.12"})
        entries = [{"reference": {"schema": "olm.bundle", "name": "dated.v1.0.0"}, "message": "It leaks."}]
        blobs.append({"schema": "olm.deprecations", "package": "dated", "entries": entries})

    def warnings():
        found = stack.run(stack.kube.items(Ref("v1", "Event"), fields="involvedObject.name=dated,type=Warning"))
        return {event["reason"]: event["message"] for event in found if event["reason"] in reasons}

    reasons = {"Behind", "Deprecated", "ClusterUnsupported"}
    Releases(stack, "dated").add("1.0.0").add("1.1.0").publish(outdated)
    inline = {"deploymentConfig": {"env": [{"name": "TOKEN", "value": "hunter2-hunter2"}]}}
    sync(stack, "dated", version="1.0.0", config={"configType": "Inline", "inline": inline})
    stack.wait_ready("dated", "1.0.0")
    eventually(lambda: set(warnings()) == reasons, describe=warnings)
    assert warnings()["Behind"].startswith("dated 1.0.0 is behind 1.1.0.")
    with urlopen(f"http://{Layout(stack.folder, {}).address('resolver')}/metrics") as metrics:
        families = text_string_to_metric_families(metrics.read().decode())
    raised = {s.name: s.labels for f in families for s in f.samples if s.labels.get("extension") == "dated" and s.value}
    kinds = ("behind", "deprecated", "unsupported")
    assert set(raised) == {f"clubhaul_extension_{kind}" for kind in ("ready", *kinds)}
    assert raised["clubhaul_extension_behind"].items() >= {("version", "1.0.0"), ("newest", "1.1.0")}
    status = ask(stack, "status").stdout
    report = ask(stack, "doctor", "--archive", tmp_path / "support.zip", expect=None).stdout
    assert all(f"dated ({kind})" in status and f"dated: {kind} at 1.0.0" in report for kind in kinds)
    with zipfile.ZipFile(tmp_path / "support.zip") as archive:
        files = {name: archive.read(name).decode() for name in archive.namelist()}
    assert all("dated" in files[f"{name}.json"] for name in ("findings", "clusterextensions", "events", "history"))
    password = URL(stack.env["CLUBHAUL_NATS_URL"]).password
    assert not [name for name, text in files.items() if "hunter2" in text or password in text]
    assert "Upgrade it to 1.1.0: widen" in ask(stack, "plan", "--kube-version=1.36", expect=1).stdout


def test_images_are_told_for_now_and_for_a_past_time_and_an_export_pins_what_runs(stack):
    def found(*arguments, expect=0):
        uses = json.loads(ask(stack, "images", *arguments, "-ojson", expect=expect).stdout)["images"]
        return {(use["use"], use["image"].rpartition("/")[2]) for use in uses if use["extension"] == "pictured"}

    def with_agent(install):
        container = install["deployments"][0]["spec"]["template"]["spec"]["containers"][0]
        container["env"] = [{"name": "RELATED_IMAGE_AGENT", "value": f"registry.example/agent@{digest}"}]

    digest = f"sha256:{'a' * 64}"
    op = Releases(stack, "pictured").add("1.0.0", csv=with_agent).publish()
    op.install("1.0.0")
    before = datetime.now(UTC).isoformat()
    op.add("1.1.0").publish()
    install = stack.wait_ready("pictured", "1.1.0").status.install
    assert found() == {("run", "pictured:1.1.0"), ("bundle", "pictured-bundle:1.1.0")}
    assert found(digest, expect=1) == set()
    assert found(digest, "--at", before) == {("named", f"agent@{digest}")}
    assert found("sample/pictured:", "--at", before) == {("run", "pictured:1.0.0")}

    exported = ask(stack, "export", "--pin", "pictured").stdout
    catalog, extension = yaml.safe_load_all(exported)
    assert "@sha256:" in catalog["spec"]["source"]["image"]["ref"]
    assert extension["spec"]["pinnedContent"] == {"version": "1.1.0", "digest": install.digest}
    stack.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", input=exported)
    assert stack.wait_ready("pictured", "1.1.0").status.install.revision == install.revision
