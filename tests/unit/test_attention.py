"""What needs a person, for statuses that the pivot's machine wrote."""

import pytest

from clubhaul.api import state
from clubhaul.api.state import Services, needs_attention
from clubhaul.audit.state import State
from clubhaul_applier.pivot.faults import Reason
from clubhaul_cli.extension.explanation import revision_rows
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


@pytest.mark.parametrize(
    ("services", "concern", "ready"),
    [
        (Services({"applier": "Gone."}), "stopped", None),
        (Services(unknown="Forbidden."), "unknown", None),
        (Services({"resolver": "Gone."}), "stopped", True),
    ],
)
def test_ready_means_that_an_applier_looks_and_a_failure_is_believed_without_one(services, concern, ready):
    well, sick = Machine().install("1.0.0"), Machine().install("1.0.0").reconcile(faults=CRASH)
    overview = overview_of([well.extension], [], services)
    (row,) = overview["extensions"]
    assert (row["ready"], "is healthy" in row["message"]) == (ready, bool(ready))
    assert [found["kind"] for found in overview["attention"]] == [concern]
    assert versions_of(overview) == {"lantern": "1.0.0" if ready else "1.0.0 (unknown)"}
    assert state.health_of(sick.extension, services).state == "unhealthy"


def by_the_history(machine):
    told = State()
    for event in machine.history:
        told.add(event)
    return told.extensions["lantern"]


@pytest.mark.parametrize("version", ["1.0.0", "1.1.0"])
def test_a_crash_is_stuck_though_the_same_edit_changed_the_configuration(version):
    machine = Machine().install("1.0.0").edit(config={"configType": "Inline", "inline": {"a": 1}})
    for _ in range(3):
        machine.decide(version).reconcile(faults=CRASH).wait(11)
    assert state.stuck(machine.status) == f"lantern.v{version} is stuck. It is Crashing."
    assert state.stuck(machine.status) in state.reasons_of(machine.extension)
    assert (machine.events.count("pivot.stuck"), by_the_history(machine).health) == (1, "stuck")
    # The configuration may be to blame, so no successor may skip the bundle yet.
    assert machine.status.stuck_pivots == []
    machine.reconcile().wait(20).reconcile()
    assert (kinds(machine), by_the_history(machine).health) == ([], "running")
    assert revision_rows(machine.status)[-1][-1] == "installed"


@pytest.mark.parametrize(("seconds", "ending"), [(11, "Interrupted"), (3600, "Failed")])
def test_a_displaced_pivot_keeps_its_cause(seconds, ending):
    machine = Machine().install("1.1.0").decide("1.2.0").reconcile(faults=CRASH).wait(seconds).reconcile(faults=CRASH)
    assert by_the_history(machine).failure == "It is Crashing."
    machine.install("1.2.1")
    assert [(row[2], row[4]) for row in revision_rows(machine.status)][1:] == [
        (ending, "It is Crashing."),
        ("Completed", "installed"),
    ]


@pytest.mark.parametrize(
    ("spec", "met", "health", "cause"),
    [
        ({}, {"obstacles": [fault(Reason.FORBIDDEN)]}, "stuck", "It is Forbidden."),
        ({}, {"not_upgradeable": "it migrates"}, "running", "waits, as it migrates"),
        ({"paused": True}, {}, "running", "waits while the extension is paused"),
    ],
)
def test_the_history_says_once_why_an_upgrade_does_not_start(spec, met, health, cause):
    machine = Machine().install("1.0.0").edit(**spec).decide("1.1.0")
    for _ in range(3):
        machine.reconcile(**met).wait(60)
    record = by_the_history(machine)
    assert (machine.events.count("pivot.blocked"), record.health, record.pending) == (1, health, "1.1.0")
    assert cause in record.hold
    machine.edit(paused=False).install("1.1.0")
    assert (machine.events.count("pivot.blocked"), by_the_history(machine).hold) == (1, None)


@pytest.mark.parametrize("seconds", [11, 3600])
def test_what_got_stuck_or_failed_under_an_earlier_release_is_not_announced_again(seconds):
    machine = Machine().install("1.0.0").decide("1.1.0").reconcile(faults=CRASH).wait(seconds).reconcile(faults=CRASH)
    machine.status.revisions[-1].trouble, told = None, list(machine.events)
    assert machine.wait(60).reconcile(faults=CRASH).events == told
