"""The pivot's machine: every transition, whom each fault blames, and that no outage costs a hop."""

import re
from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clubhaul.events.pivot import DriftCorrected
from clubhaul_applier.pivot import actions as do
from clubhaul_applier.pivot.conditions import next_look
from clubhaul_applier.pivot.faults import GRACE_SECONDS, Blame, Reason
from clubhaul_applier.pivot.state import Stage
from tests.support.data import ROOT
from tests.support.machine import Machine, bundle, fault

STARTING, CRASH = [fault(Reason.NOT_READY)], [fault(Reason.CRASHING)]
OUTAGE, INVALID = fault(Reason.UNAVAILABLE, True), fault(Reason.INVALID_OBJECT, True)
HALTED = {"faults": [OUTAGE], "applied": {"whole": False}}
DEADLINE = 600
# What may hold up a good release.
OUTSIDE = [
    *(Reason.UNAVAILABLE, Reason.FORBIDDEN, Reason.UNSCHEDULABLE, Reason.IMAGE_PULL, Reason.DISRUPTED),
    *(Reason.PENDING, Reason.MISSING_OBJECT, Reason.MISSING_NAMESPACE, Reason.DENIED, Reason.PODS_REFUSED),
]


def running(**spec):
    return Machine(**spec).install("1.0.0")


def upgrading(**outcome):
    return running().decide("1.1.0").reconcile(**outcome)


# Each way to get to a stage, from one that is installed.
AT = {
    "Absent": Machine,
    "Waiting": lambda: upgrading(late=("sail",)),
    "Checking": lambda: upgrading(obstacles=[INVALID]),
    "Applying": lambda: upgrading(**HALTED),
    "RollingOut": lambda: upgrading(faults=STARTING),
    "Running": running,
}


def first(**outcome):
    return Machine().decide("1.0.0").reconcile(**outcome)


def hooked():
    machine = Machine()
    machine.hooks = {"pre-install": ["Job before"], "post-install": ["Job after"]}
    return machine


def displaced(machine, **outcome):
    return machine.decide("1.2.0").reconcile(**outcome)


TRANSITIONS = [
    (lambda: Machine().reconcile(), "Absent"),
    (lambda: Machine().decide(None, refused=True).reconcile(), "Absent"),
    (lambda: first(bundle=None), "Absent Waiting"),
    (lambda: first(obstacles=[INVALID]), "Absent Checking"),
    (lambda: first(), "Absent Checking Applying RollingOut Running"),
    (lambda: hooked().install("1.0.0"), "Absent Checking Hooks Applying RollingOut Hooks RollingOut Running"),
    (lambda: first(bundle=None).decide(None, refused=True).reconcile(), "Waiting Absent"),
    (lambda: first(obstacles=[INVALID]).decide(None, refused=True).reconcile(), "Checking Absent"),
    (lambda: running().reconcile(faults=CRASH), "Running"),
    (lambda: running().decide("1.1.0", refused=True).reconcile(), "Running"),
    (lambda: running().decide("1.1.0", approved=False).reconcile(), "Running Waiting"),
    (lambda: upgrading(not_upgradeable="it migrates."), "Running Waiting"),
    (lambda: running().edit(paused=True).decide("1.1.0").reconcile(), "Running Waiting"),
    (lambda: upgrading(failing={do.Provide: OUTAGE}), "Running Checking"),
    (lambda: upgrading(failing={do.Check: OUTAGE}), "Running Checking"),
    (lambda: upgrading(failing={do.Begin: OUTAGE}), "Running Checking"),
    (lambda: upgrading(failing={do.Apply: OUTAGE}), "Running Checking Applying"),
    (lambda: upgrading(failing={do.Prune: OUTAGE}), "Running Checking Applying RollingOut"),
    (lambda: AT["Waiting"]().reconcile(late=("sail",)), "Waiting"),
    (lambda: AT["Waiting"]().reconcile(faults=STARTING), "Waiting Checking Applying RollingOut"),
    (lambda: AT["Waiting"]().decide("1.0.0").reconcile(), "Waiting Running"),
    (lambda: AT["Checking"]().reconcile(obstacles=[INVALID]), "Checking"),
    (lambda: AT["Checking"]().reconcile(late=("sail",)), "Checking Waiting"),
    (lambda: AT["Checking"]().decide("1.0.0").reconcile(), "Checking Running"),
    (lambda: AT["Applying"]().wait(DEADLINE).reconcile(**HALTED), "Applying"),
    (lambda: AT["Applying"]().reconcile(), "Applying RollingOut Running"),
    (lambda: displaced(AT["Applying"](), bundle=None, **HALTED), "Applying Waiting"),
    (lambda: displaced(AT["Applying"](), **HALTED), "Applying Checking Applying"),
    (
        lambda: displaced(AT["Applying"](), bundle=None, **HALTED).decide("1.1.0").reconcile(**HALTED),
        "Waiting Applying",
    ),
    (lambda: AT["RollingOut"]().wait(DEADLINE).reconcile(faults=CRASH), "RollingOut"),
    (lambda: displaced(AT["RollingOut"](), bundle=None, faults=CRASH), "RollingOut Waiting"),
    (lambda: displaced(AT["RollingOut"]()), "RollingOut Checking Applying RollingOut Running"),
    (
        lambda: displaced(AT["RollingOut"](), bundle=None, faults=CRASH).decide("1.1.0").reconcile(faults=CRASH),
        "Waiting RollingOut",
    ),
    (
        lambda: (
            displaced(AT["RollingOut"](), obstacles=[INVALID], faults=CRASH).decide("1.1.0").reconcile(faults=CRASH)
        ),
        "Checking RollingOut",
    ),
    (lambda: upgrading().reconcile(faults=CRASH).wait(GRACE_SECONDS).reconcile(faults=CRASH), "Running RollingOut"),
]


@pytest.mark.parametrize(("scenario", "stages"), TRANSITIONS, ids=[stages for _, stages in TRANSITIONS])
def test_transition(scenario, stages):
    assert scenario().stages == stages.split()


def test_the_table_has_every_arrow_of_the_diagram():
    drawn = set(re.findall(r"^ +(\w+) --> (\w+)", (ROOT / "docs/concepts/pivots.md").read_text(), re.M))
    assert len(drawn) > 8
    assert drawn <= {pair for _, stages in TRANSITIONS for pair in pairwise(stages.split())}


@pytest.mark.parametrize("stage", AT)
def test_every_stage_leads_to_removing(stage):
    machine = AT[stage]()
    assert stage == (machine.stages[-1] if stage != "Absent" else "Absent")
    machine.delete().reconcile(dependents=("mast",))
    assert (machine.stages, machine.says("Progressing")) == ([Stage.REMOVING], ("False", "Blocked"))
    assert not machine.did(do.Uninstall)
    assert do.Apply(do.Mode.ROLL_OUT) not in machine.actions
    assert machine.reconcile(failing={do.Uninstall: OUTAGE}).says("Progressing") == ("True", "Retrying")
    assert machine.reconcile(draining="Waiting.").says("Progressing") == ("True", "Uninstalling")
    assert machine.reconcile().state.removed


@pytest.mark.parametrize(
    ("spec", "decision", "read", "waiting_for", "progressing", "ready"),
    [
        ({"paused": True}, {"approved": False}, {"bundle": None}, "Content", "Paused", "True"),
        ({"paused": True}, {"approved": False}, {"late": ("a",)}, "Resume", "Paused", "True"),
        ({}, {"approved": False}, {"late": ("a",)}, "Approval", "AwaitingApproval", "True"),
        ({}, {}, {"late": ("a",), "not_upgradeable": "no."}, "Providers", "RollingOut", "False"),
        ({}, {}, {"not_upgradeable": "no."}, "Operator", "NotUpgradeable", "True"),
    ],
)
def test_the_first_closed_gate_is_named(spec, decision, read, waiting_for, progressing, ready):
    machine = running().edit(**spec).decide("1.1.0", **decision).reconcile(**read)
    assert machine.status.pending.waiting_for == waiting_for
    assert (machine.says("Progressing")[1], machine.says("Ready")[0]) == (progressing, ready)
    assert machine.did(do.Apply) == [do.Apply(do.Mode.OBSERVE if spec else do.Mode.MAINTAIN)]
    assert not machine.did(do.Provide)


def test_an_operator_holds_neither_its_configuration_nor_the_fix_of_a_pivot_in_flight():
    configured = running().edit(config={"configType": "Inline", "inline": {"a": 1}}).decide("1.0.0")
    assert configured.reconcile(not_upgradeable="no.").status.install.revision == 2
    assert displaced(AT["RollingOut"](), not_upgradeable="no.").status.install.bundle.version == "1.2.0"


def test_a_pivot_is_proposed_once():
    machine = running().decide("1.1.0", approved=False).reconcile().reconcile()
    assert (machine.events.count("pivot.proposed"), machine.did(do.Preview)) == (1, [])


@pytest.mark.parametrize("kind", [do.Preview, do.Provide, do.Check, do.Begin])
def test_what_runs_is_maintained_whatever_holds_up_its_successor(kind):
    machine = running().decide("1.1.0", approved=kind is not do.Preview).reconcile(failing={kind: OUTAGE})
    assert machine.did(do.Apply) == [do.Apply(do.Mode.MAINTAIN)]
    assert (machine.says("Progressing"), machine.says("Ready")[0]) == (("True", "Retrying"), "False")


def test_the_start_is_on_record_before_anything_is_applied():
    kinds = [type(action) for action in upgrading().actions if not isinstance(action, do.RecordEvent)]
    assert kinds == [do.Provide, do.Check, do.Begin, do.Record, do.Publish, do.Apply, do.Prune, do.Publish]


def test_a_displaced_pivot_has_an_end_that_says_why():
    machine = upgrading(faults=CRASH).wait(GRACE_SECONDS).reconcile(faults=CRASH)
    kept = displaced(machine, failing={do.Publish: OUTAGE}).status.unpublished
    assert [(event.type.split(".")[3], event.data["version"]) for event in kept] == [
        *(("interrupted", "1.1.0"), ("started", "1.2.0"), ("completed", "1.2.0"))
    ]
    assert (kept[0].data["successor"], kept[0].data["message"]) == ("1.2.0", "It is Crashing.")


def test_the_grace_counts_from_the_fault_and_begins_anew_after_a_break():
    machine = AT["RollingOut"]().wait(100).reconcile(faults=CRASH)
    assert next_look(machine.state, machine.wait(9).now, 60) == pytest.approx(1.1)
    assert not machine.reconcile(faults=CRASH).status.stuck_pivots
    machine.reconcile(faults=[OUTAGE]).wait(5).reconcile(faults=CRASH).wait(9)
    assert not machine.reconcile(faults=CRASH).status.stuck_pivots
    assert machine.wait(1).reconcile(faults=CRASH).status.stuck_pivots


@pytest.mark.parametrize("reason", Reason)
def test_only_a_fault_of_the_bundle_sticks_before_the_deadline(reason):
    met, own = [fault(reason)], fault(reason).blame() is Blame.BUNDLE
    for outcome in ({"obstacles": met}, {"faults": met}):
        assert bool(upgrading(**outcome).wait(DEADLINE - 1).reconcile(**outcome).status.stuck_pivots) is own


@pytest.mark.parametrize("reason", Reason)
def test_before_its_start_only_what_a_release_demands_sticks_at_the_deadline(reason):
    met = [fault(reason)]
    demands = reason in (Reason.COLLISION, Reason.MISSING_API, Reason.MISSING_IMAGE, Reason.INVALID_VALUES)
    stuck = upgrading(obstacles=met).wait(DEADLINE).reconcile(obstacles=met).status.stuck_pivots
    assert bool(stuck) is (demands or met[0].blame() is Blame.BUNDLE)


def test_a_new_configuration_takes_the_blame_for_what_it_could_have_caused():
    machine = running().edit(config={"configType": "Inline", "inline": {"a": 1}}).decide("1.1.0")
    for met in (INVALID, fault(Reason.INVALID_VALUES)):
        machine.reconcile(obstacles=[met]).wait(DEADLINE - 1).reconcile(obstacles=[met])
        assert (machine.status.pending.fault.blame, machine.status.stuck_pivots) == ("Configuration", [])
    assert not machine.wait(DEADLINE).reconcile(obstacles=[met]).status.stuck_pivots


@pytest.mark.parametrize(
    ("reason", "approved", "stuck"),
    [("Retrying", True, True), ("Unreachable", True, False), ("Retrying", False, False)],
)
def test_content_that_fails(reason, approved, stuck):
    machine = running().decide("1.1.0", approved=approved)
    machine.reconcile(bundle=bundle("1.1.0", reason)).wait(DEADLINE).reconcile(bundle=bundle("1.1.0", reason))
    assert bool(machine.status.stuck_pivots) is stuck


def test_a_pause_stops_the_clock():
    machine = upgrading(faults=CRASH).edit(paused=True).decide("1.1.0").reconcile(faults=CRASH).wait(DEADLINE)
    status = machine.reconcile(faults=CRASH).edit(paused=False).decide("1.1.0").reconcile(faults=CRASH).status
    assert (status.failed_pivots, status.stuck_pivots) == ([], [])


def test_an_outage_stops_the_clock():
    machine = upgrading(faults=STARTING).wait(DEADLINE - 5).cut_off(10 * DEADLINE).reconcile(faults=STARTING)
    assert not machine.wait(4).reconcile(faults=STARTING).status.failed_pivots
    assert machine.wait(1).reconcile(faults=STARTING).status.failed_pivots


@pytest.mark.parametrize("reason", OUTSIDE)
def test_what_is_not_the_releases_stops_the_clock_and_is_reported_once_it_lasts(reason):
    met = [fault(reason)]
    machine = upgrading(faults=STARTING).wait(100).reconcile(faults=met)
    assert machine.says("Progressing") == ("True", "RollingOut")
    assert machine.wait(DEADLINE).reconcile(faults=met).says("Progressing") == ("True", "Retrying")
    assert not machine.reconcile(faults=STARTING).wait(DEADLINE - 101).reconcile(faults=STARTING).status.failed_pivots
    assert machine.wait(1).reconcile(faults=STARTING).status.failed_pivots


@pytest.mark.parametrize("reason", Reason)
def test_a_healthy_upgrade_does_not_fail_for_what_cannot_be_pruned(reason):
    refused = {"failing": {do.Prune: fault(reason, True)}}
    machine = upgrading(**refused).wait(DEADLINE).reconcile(**refused).wait(DEADLINE).reconcile(**refused)
    assert (machine.status.failed_pivots, machine.status.stuck_pivots) == ([], [])
    assert machine.reconcile().status.install.bundle.version == "1.1.0"


def test_an_image_that_does_not_exist_fails_at_the_deadline():
    machine = upgrading(faults=[fault(Reason.MISSING_IMAGE)]).wait(DEADLINE)
    assert machine.reconcile(faults=[fault(Reason.IMAGE_PULL)]).status.failed_pivots


@pytest.mark.parametrize("machine", [upgrading, AT["RollingOut"]], ids=["on probation", "in flight"])
def test_crashes_that_follow_an_outage_count_only_once_the_kubelet_has_tried_again(machine):
    machine = machine().cut_off(60).reconcile(faults=CRASH).wait(119).reconcile(faults=CRASH)
    assert (machine.status.failed_pivots, machine.status.stuck_pivots) == ([], [])
    status = machine.wait(1).reconcile(faults=CRASH).wait(GRACE_SECONDS).reconcile(faults=CRASH).status
    assert status.failed_pivots or status.stuck_pivots


@pytest.mark.parametrize("met", [INVALID, *CRASH, fault(Reason.INVALID_VALUES)])
def test_a_wrong_configuration_of_a_first_install_does_not_blame_the_bundle(met):
    machine = Machine(config={"configType": "Inline", "inline": {"a": 1}}).decide("1.0.0")
    status = machine.reconcile(obstacles=[met]).wait(DEADLINE - 1).reconcile(obstacles=[met]).status
    assert (status.pending.fault.blame, status.stuck_pivots) == ("Configuration", [])


def test_an_unprobed_upgrade_is_on_trial_even_past_its_deadline():
    bare = {"unprobed": ("Deployment a",)}
    machine = AT["RollingOut"]().wait(DEADLINE - 5).reconcile(applied=bare).wait(14).reconcile(applied=bare)
    assert (machine.stages, machine.status.failed_pivots) == (["RollingOut"], [])
    assert machine.wait(1).reconcile(applied=bare).stages == ["RollingOut", "Running"]
    assert first(applied=bare).stages[-1] == "Running"


def test_a_crash_on_probation_fails_the_pivot_and_the_way_back_is_kept():
    machine = running(onFailure="Rollback", revisionHistoryLimit=1).install("1.1.0").wait(299)
    status = machine.reconcile(faults=CRASH).wait(GRACE_SECONDS).reconcile(faults=CRASH).status
    assert (status.install.bundle.version, status.pivot.target.version) == ("1.0.0", "1.1.0")
    assert [revision.state for revision in status.revisions] == ["Completed", "Failed"]
    assert machine.install("1.0.0", action="rollback").says("Ready") == ("True", "RolledBack")
    assert machine.events[-5:] == [
        *("extension.unhealthy", "pivot.failed", "pivot.started", "pivot.completed", "extension.recovered")
    ]


@pytest.mark.parametrize("machine", [running, lambda: upgrading().wait(300)], ids=["first install", "later"])
def test_other_ill_health_and_recovery_are_events(machine):
    machine = machine().reconcile(faults=CRASH).wait(DEADLINE).reconcile(faults=CRASH)
    assert (machine.says("Ready"), machine.status.failed_pivots) == (("False", "Unhealthy"), [])
    assert machine.reconcile().events[-3:] == ["pivot.completed", "extension.unhealthy", "extension.recovered"]


def test_a_short_restart_is_no_event():
    assert running().reconcile(faults=STARTING).wait(9).reconcile(faults=STARTING).reconcile().events[2:] == []


def test_health_is_reported_while_a_new_spec_is_undecided():
    machine = running().edit(revisionHistoryLimit=2).reconcile(faults=CRASH)
    assert (machine.says("Ready"), machine.status.condition("Ready").observed_generation) == (("False", "Unhealthy"), 1)
    assert machine.reconcile().says("Ready") == ("True", "Succeeded")


def test_events_wait_for_nats_in_bounded_room():
    machine = AT["RollingOut"]().reconcile(failing={do.Publish: OUTAGE})
    assert machine.says("Ready") == ("True", "Succeeded")
    for version in range(80):
        fact = DriftCorrected(uid="u", api_version="v1", kind="Secret", name="a", recreated=False, fields=["data.a"])
        machine.reconcile(failing={do.Publish: OUTAGE}, applied={"drift": ((fact, str(version)),)})
    kept = machine.status.unpublished
    assert (len(kept), sum(event.data.get("count", 1) for event in kept)) == (50, 81)
    assert machine.reconcile().events[3:5] == ["pivot.completed", "drift.corrected"]
    assert not machine.status.unpublished


@pytest.mark.parametrize(
    ("decision", "obstacles", "watched"),
    [({"approved": False}, [], ["b", "c"]), ({"refused": True}, [], ["b", "c"]), ({}, [INVALID], ["b"])],
)
def test_labels_take_effect_while_an_upgrade_does_not(decision, obstacles, watched):
    machine = Machine().install("1.0.0", watch=["a", "b"]).install("1.1.0", watch=["b", "c"], **decision)
    machine.reconcile(obstacles=obstacles)
    assert [(r.version, r.watch) for r in machine.status.revisions] == [("1.0.0", ["a", "b"]), ("1.0.0", watched)]
    assert machine.status.pivot is None


ACTIONS = [do.Preview, do.Provide, do.Check, do.Begin, do.Apply, do.Prune, do.Publish, do.Trim]
faults = st.lists(st.builds(fault, st.sampled_from(Reason), st.booleans()), max_size=2)
outages = st.sampled_from([Reason.UNAVAILABLE, Reason.FORBIDDEN, Reason.MISSING_OBJECT]).map(lambda r: fault(r, True))
moments = st.fixed_dictionaries(
    {
        "seconds": st.sampled_from([0, 1, 4, 9, 11, 100, 700]),
        "cut_off": st.sampled_from([0, 0, 0, 30, 5000]),
        "obstacles": faults,
        "faults": faults,
        "failing": st.dictionaries(st.sampled_from(ACTIONS), outages, max_size=1),
        "content": st.sampled_from(["", "", "", "", "Unreachable", "Retrying"]),
        "repeats": st.integers(1, 3),
    }
)


@settings(max_examples=100)
@given(st.lists(moments, max_size=12))
def test_no_hop_is_skipped_without_a_fault_of_the_bundle_or_a_deadline_of_its_own_time(story):
    """The resolver skips exactly the bundles in stuckPivots and failedPivots, so each entry needs a cause."""
    chain, machine = ["1.0.0", "1.1.0", "1.2.0", "1.3.0"], running()
    own = {Reason.BAD_CONTENT, Reason.DOES_NOT_RENDER, Reason.INVALID_OBJECT, Reason.UNSAFE_CRD}
    own |= {Reason.INVALID_IMAGE, Reason.CRASHING}
    # By version: since when it has shown a fault of its own with no break, and for how long it has been to blame.
    faulty, blamed, suspects, skipped = {}, Counter(), set(), set()
    for moment in (one for one in story for _ in range(one["repeats"])):
        left = chain[chain.index(machine.status.install.bundle.version) + 1 :]
        version = next((version for version in left if version not in skipped), chain[-1])
        blamed.update(dict.fromkeys(suspects, moment["seconds"]))
        machine.wait(moment["seconds"])
        now = (machine.cut_off(moment["cut_off"]) if moment["cut_off"] else machine).now
        outcome = {key: moment[key] for key in ("obstacles", "faults", "failing")}
        machine.decide(version).reconcile(bundle=bundle(version, moment["content"]), **outcome)
        status, seen = machine.status, {}
        if pending := status.pending:
            checked = machine.did(do.Check) and do.Check not in moment["failing"]
            bad = checked and own & {met.reason for met in moment["obstacles"]}
            seen[pending.target.version] = bad or moment["content"] == "Retrying"
        if do.Apply not in moment["failing"] and own & {met.reason for met in moment["faults"]}:
            seen[(status.pivot or status.install).target.version] = True
        faulty = {version: faulty.get(version, now) for version, bad in seen.items() if bad}
        holders = filter(None, (status.pending, status.pivot))
        suspects = {holder.target.version for holder in holders if holder.fault and holder.fault.reason not in OUTSIDE}
        marked = {entry.target.version for entry in (*status.stuck_pivots, *status.failed_pivots)}
        for version in marked - skipped:
            lasted = (now - faulty.get(version, now)).total_seconds()
            assert lasted >= GRACE_SECONDS or blamed[version] >= DEADLINE
        skipped = marked


@pytest.mark.parametrize(
    ("deletion", "finalizers", "action"),
    [
        ({}, [], do.Uninstall),
        ({"dependent_owned": None}, ["foregroundDeletion"], do.Uninstall),
        ({"dependent_owned": None, "witnessed": "Uninstall"}, [], do.Uninstall),
        ({}, ["orphan"], do.Orphan),
        ({"dependent_owned": False, "witnessed": "Uninstall"}, [], do.Orphan),
        ({"dependent_owned": None, "witnessed": "Orphan"}, [], do.Orphan),
        ({"dependent_owned": None}, [], do.Orphan),
        ({"with_its_crd": True, "witnessed": "Uninstall", "dependents": ("mast",)}, [], do.Orphan),
    ],
)
def test_an_operator_is_uninstalled_only_on_proof_that_this_was_asked(deletion, finalizers, action):
    machine = running().delete()
    machine.extension.metadata.finalizers = finalizers
    assert [type(done) for done in machine.reconcile(**deletion).did(do.Uninstall | do.Orphan)] == [action]


@pytest.mark.parametrize("decision", [{"approved": False}, {"refused": True}])
def test_a_lost_revision_is_rendered_again_beside_what_is_held(decision):
    machine = running().decide("1.1.0", **decision).reconcile(failing={do.Apply: OUTAGE}, lost=1)
    assert machine.reconcile(obstacles=[INVALID]).did(do.Apply) == [do.Apply(do.Mode.MAINTAIN)]
    assert not machine.wait(DEADLINE).reconcile(obstacles=[INVALID]).status.stuck_pivots
    install = machine.reconcile().status.install
    assert (install.bundle.version, install.revision) == ("1.0.0", 2)


def test_removal_waits_for_the_controller_until_the_deadline_and_for_nats_for_good():
    machine = running().delete().reconcile(draining="Lantern a").wait(DEADLINE)
    assert not machine.did(do.Uninstall)
    assert not machine.reconcile(draining="Lantern a", failing={do.Publish: OUTAGE}).did(do.Forget)
    assert "did not finish Lantern a" in machine.status.unpublished[0].data["warnings"][0]
    assert machine.reconcile().state.removed
    assert machine.events[-1] == "extension.removed"
