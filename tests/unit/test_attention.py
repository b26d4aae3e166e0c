"""What needs a person, for statuses that the pivot's machine wrote."""

from clubhaul.api import state
from clubhaul.api.state import needs_attention
from clubhaul_applier.pivot.faults import Reason
from clubhaul_cli.extension.status import overview_of, versions_of
from tests.support.machine import Machine, fault

CRASH = [fault(Reason.CRASHING)]


def kinds(machine):
    return [(concern.kind, concern.level) for concern in needs_attention([machine.extension])]


def resolver_says(machine, *update):
    machine.status.conditions += machine.status.stated(machine.extension.metadata.generation, [update])
    return machine


def test_what_runs_well_or_is_on_its_way_needs_nobody():
    machine = Machine().install("1.0.0")
    assert kinds(machine) == []
    machine.decide("1.1.0").reconcile(faults=[fault(Reason.NOT_READY)])
    assert kinds(resolver_says(machine, "UpgradeAvailable", True, "Upgrading", "1.0.0 -> 1.1.0.")) == []


def test_a_pivot_is_stuck_as_soon_as_its_status_lists_it_and_until_it_is_displaced():
    machine = Machine().install("1.0.0").decide("1.1.0").reconcile(faults=CRASH)
    assert not state.stuck(machine.status)
    machine.wait(11).reconcile(faults=CRASH)
    assert (machine.says("Progressing"), len(machine.status.stuck_pivots)) == (("True", "RollingOut"), 1)
    assert kinds(machine) == [("stuck", "fault")]
    machine.decide("1.2.0").reconcile(faults=[fault(Reason.NOT_READY)])
    assert kinds(machine) == []


def test_a_crash_is_not_hidden_by_a_wait_for_approval():
    machine = Machine().install("1.0.0").decide("1.1.0", approved=False).reconcile(faults=CRASH)
    assert kinds(machine) == [("unhealthy", "fault"), ("approval", "action")]
    assert needs_attention([machine.extension], context="a b")[1].command == "clubhaul diff lantern --context 'a b'"
    assert versions_of(overview_of([machine.extension], [])) == {"lantern": "1.0.0 -> 1.1.0 (unhealthy, approval)"}


def test_a_healthy_operator_may_be_deprecated_and_behind():
    machine = Machine().install("1.0.0", held="2.0.0")
    resolver_says(machine, "Deprecated", True, "Deprecated", "Use torch.")
    resolver_says(machine, "UpgradeAvailable", True, "HeldBack", "Held back 2.0.0.")
    assert kinds(machine) == [("deprecated", "action"), ("behind", "notice")]
    assert state.newest(machine.status) == "2.0.0"


def test_an_edit_is_undecided_until_the_resolver_answers():
    assert kinds(Machine().install("1.0.0").edit(revisionHistoryLimit=2)) == [("undecided", "notice")]
