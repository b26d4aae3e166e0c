"""Which hooks a chart has, and when the pivot's machine runs them."""

import pytest

import clubhaul
from clubhaul.documents import dump_yaml
from clubhaul.install.diff import changes_between
from clubhaul.render.hooks import EVENTS, hooks_for, is_hook
from clubhaul_applier.pivot import actions as do
from clubhaul_applier.pivot.faults import Reason
from tests.support.charts import hook, job
from tests.support.machine import Machine, fault
from tests.support.objects import config_map
from tests.support.sources import CHART, helm, write

__all__ = ["helm"]


def rendered(folder, *objects):
    return clubhaul.render_bundle(write(folder, CHART | {"templates/hooks.yaml": dump_yaml(objects)}), "operators")


def with_hooks(**spec):
    machine = Machine(**spec)
    machine.hooks = {event: ["Job work"] for event in EVENTS}
    return machine


def steps(machine):
    kinds = do.RunHooks, do.Apply, do.Prune, do.Drain, do.Uninstall
    return [getattr(a, "event", type(a).__name__) for a in machine.actions if isinstance(a, kinds)]


@pytest.mark.usefixtures("helm")
def test_hooks_are_ordered_by_weight_name_and_kind(tmp_path):
    unnamed = hook(job("x"), "pre-install", 3)
    unnamed["metadata"]["generateName"] = unnamed["metadata"].pop("name")
    objects = rendered(
        tmp_path,
        hook(job("a"), " Pre-Install, post-delete", "10"),
        hook(job("b"), "pre-install", "heavy"),
        hook(config_map("b"), "pre-install"),
        hook(job("c"), "pre-install,test", "-5"),
        hook(job("c"), "pre-delete"),
        hook(job("never"), "pre-instal"),
        unnamed,
    )
    names = [f"{obj['kind']} {obj['metadata']['name'][0]}" for obj in hooks_for("pre-install", objects)]
    assert names == ["Job c", "ConfigMap b", "Job b", "Job x", "Job a"]
    assert len(objects) == 7
    changes = changes_between([], objects)
    assert changes.hooks[1:] == ["pre-delete: Job c", "post-delete: Job a"]
    assert changes.added == ["ConfigMap operators/greeter"]
    assert changes.images_added == ["registry.example/work:1"]


def test_helms_annotation_makes_no_hook_of_a_plain_manifest(tmp_path):
    files = {"manifests/a.yaml": dump_yaml([hook(job("a"), "pre-install")])}
    assert not is_hook(clubhaul.render_bundle(write(tmp_path, files), "operators")[0])


def test_hooks_come_before_the_objects_and_after_their_rollout():
    machine = with_hooks().install("1.0.0")
    assert steps(machine) == ["pre-install", "Apply", "Prune", "post-install", "Apply", "Prune"]
    assert steps(machine.reconcile()) == ["Apply"]
    machine.decide("1.1.0").reconcile(faults=[fault(Reason.PENDING)])
    assert steps(machine) == ["pre-upgrade", "Apply"]
    assert "post-upgrade" in steps(machine.reconcile())
    assert "pre-rollback" in steps(machine.edit(rollback={"to": "1.0.0"}).install("1.0.0", action="rollback"))
    # The way forward restores a revision too.
    assert "pre-upgrade" in steps(machine.edit(rollback=None).install("1.1.0", action="upgrade"))


def test_nothing_is_corrected_while_a_hook_runs_and_its_time_counts():
    machine = with_hooks().install("1.0.0")
    machine.held_hooks = {"post-upgrade": [fault(Reason.NOT_READY)]}
    assert steps(machine.install("1.1.0").wait(599).reconcile()) == ["post-upgrade"]
    assert machine.says("Ready") == ("False", "RollingOut")
    assert steps(machine.wait(2).reconcile()) == ["post-upgrade", "Apply"]
    assert machine.says("Progressing") == ("False", "ProgressDeadlineExceeded")


def test_a_hook_that_cannot_be_scheduled_fails_no_release():
    machine = with_hooks().install("1.0.0")
    machine.held_hooks = {"pre-upgrade": [fault(Reason.UNSCHEDULABLE)]}
    machine.install("1.1.0").wait(86400).reconcile()
    assert (machine.status.failed_pivots, machine.status.stuck_pivots) == ([], [])
    assert (steps(machine), machine.status.in_place) == (["pre-upgrade", "Apply"], 1)


def test_the_revision_in_place_is_kept_through_several_failed_hooks():
    machine = with_hooks(revisionHistoryLimit=1).install("1.0.0")
    machine.decide("1.1.0").reconcile(faults=[fault(Reason.CRASHING)])
    machine.held_hooks = {"pre-upgrade": [fault(Reason.HOOK_FAILED)]}
    machine.install("1.2.0").install("1.3.0")
    assert machine.status.in_place == 2
    assert [revision.number for revision in machine.status.revisions] == [1, 2, 4]
    assert [stuck.target.version for stuck in machine.status.stuck_pivots] == ["1.2.0", "1.3.0"]


def test_a_lost_revision_is_rendered_again_with_no_hook():
    machine = with_hooks().install("1.0.0")
    machine.reconcile(failing={do.Apply: fault(Reason.UNAVAILABLE)}, lost=1).reconcile()
    assert (steps(machine), machine.status.install.revision) == (["Apply", "Prune"], 2)


def test_a_failed_change_of_values_is_rolled_back_until_they_change_again():
    machine = with_hooks(onFailure="Rollback").decide("1.0.0").reconcile(values_digest="a")
    machine.held_hooks = {"pre-upgrade": [fault(Reason.HOOK_FAILED)]}
    machine.reconcile(values_digest="b").reconcile(values_digest="b")
    assert machine.status.revisions[-1].restores == 1
    machine.held_hooks = {}
    assert steps(machine.reconcile(values_digest="b")) == ["Apply"]
    assert "pre-upgrade" in steps(machine.reconcile(values_digest="c"))


@pytest.mark.parametrize("event", ["pre-delete", "post-delete"])
def test_a_failing_delete_hook_holds_the_removal_only_until_the_deadline(event):
    machine = with_hooks().install("1.0.0").delete()
    machine.held_hooks = {event: [fault(Reason.HOOK_FAILED), machine.wait(3600).now]}
    assert steps(machine.wait(599).reconcile())[-1] == event
    assert not machine.state.removed
    assert steps(machine.wait(1).reconcile()) == ["pre-delete", "Drain", "Uninstall", "post-delete", "Uninstall"]
    assert machine.state.removed
    assert machine.state.removal.warnings == ["It is HookFailed. The uninstall went on without it."]


def test_an_operator_that_is_left_running_runs_no_delete_hook():
    assert steps(with_hooks().install("1.0.0").delete().reconcile(witnessed="Orphan")) == []
