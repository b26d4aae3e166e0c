"""Approvals, policies and rollbacks, in the resolver's function and in the pivot's machine."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clubhaul.api import ClusterExtension
from clubhaul.api.extension_policy import read_policy, selecting
from clubhaul.catalog import Bundle
from clubhaul.cluster.policies import Policies, next_of_age
from clubhaul.cluster.request import want_of
from clubhaul.resolve import RULES, CatalogRef, Installed, Request, Want, decide
from clubhaul.resolve.request import Rollback
from clubhaul_applier.apply.operator_condition import objection
from clubhaul_applier.pivot import actions as do
from clubhaul_applier.pivot.conditions import next_look
from clubhaul_applier.pivot.faults import Reason
from clubhaul_applier.pivot.schedule import opens_at, problem_of
from tests.support.blobs import catalog, package
from tests.support.machine import START, Machine, bundle, fault

VERSIONS = ["1.0.0", "1.0.1", "1.1.0", "1.2.0", "1.3.0", "2.0.0"]
LEAPING = package("leap", VERSIONS)
for entry in next(blob for blob in LEAPING if blob["schema"] == "olm.channel")["entries"]:
    entry["skipRange"] = f"<{entry['name'].partition('.v')[2]}"
PACKAGES = catalog(package("a", VERSIONS), LEAPING).packages
REFS, SNAPSHOTS = (CatalogRef("main", "digest"),), {"digest": PACKAGES}
LATER = "2026-01-04T00:00:00Z"


def runs(version, name="a", **more):
    return Installed(name, PACKAGES[name].bundles[f"{name}.v{version}"], "main", **more)


def choice(want, *installed, rules=RULES):
    return decide(Request(rules, (want,), REFS, installed), SNAPSHOTS).choice(want.key)


def step(want, *installed):
    found = choice(want, *installed)
    return found.action, found.bundle.version, found.approved


def young(*versions, name="a"):
    return {f"{name}.v{version}": LATER for version in versions}


def policy(name="prod", **spec):
    return read_policy({"metadata": {"name": name}, "spec": spec})


def window(start, duration="4h", zone="Europe/Berlin"):
    return {"start": start, "duration": duration, "timeZone": zone}


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


class TestDecisions:
    @pytest.mark.parametrize(
        ("limit", "installed", "approved", "expected"),
        [
            ("Patch", "1.0.0", "", ("1.0.1", True)),
            ("Patch", "1.0.1", "", ("2.0.0", False)),
            ("Patch", "1.0.1", "1.2.0", ("1.2.0", True)),
            ("Minor", "1.0.0", "", ("1.3.0", True)),
            ("Minor", "1.3.0", "", ("2.0.0", False)),
        ],
    )
    def test_small_steps_go_on_while_a_large_one_waits(self, limit, installed, approved, expected):
        want = Want("leap", approved=approved, automatic_up_to=limit)
        assert step(want, runs(installed, "leap")) == ("upgrade", *expected)

    def test_a_first_install_is_never_held_and_prefers_what_is_old(self):
        want = Want("a", approved="", automatic_up_to="Patch", young=young("2.0.0"))
        assert step(want) == ("install", "1.3.0", True)
        assert step(Want("a", young=young(*VERSIONS))) == ("install", "2.0.0", True)

    def test_younger_bundles_yield_to_older_ones(self):
        found = choice(Want("leap", young=young("1.3.0", "2.0.0", name="leap")), runs("1.0.0", "leap"))
        assert (found.bundle.version, found.held) == ("1.2.0", "2.0.0")
        assert f"younger than minimumAge until {LATER}" in found.explain()

    def test_a_pin_on_a_young_bundle_waits_and_is_no_refusal(self):
        assert step(Want("a", version="1.0.1", young=young("1.0.1")), runs("1.0.0")) == ("keep", "1.0.0", True)
        old, new = Bundle("p", "old", "1.0.0"), Bundle("p", "new", "1.1.0")
        want = Want("", name="p", bundles=(new,), young={"new": LATER})
        assert step(want, Installed("p", old)) == ("keep", "1.0.0", True)

    def test_an_override_is_aimed_at_and_ends_there(self):
        found = choice(Want("leap", urgent="1.1.0"), runs("1.0.0", "leap"))
        assert (found.bundle.version, found.urgent) == ("1.1.0", True)
        found = choice(Want("leap", urgent="1.1.0"), runs("1.1.0", "leap"))
        assert (found.bundle.version, found.urgent) == ("2.0.0", False)

    @pytest.mark.parametrize(
        ("approved", "reported"),
        [("banana", True), ("1.0.x", True), ("9.0.0", True), ("1.0.0", False), ("0.9.0", False), ("1.3.0", False)],
    )
    def test_an_approval_that_matches_nothing_is_reported(self, approved, reported):
        want = Want("a", approved=approved)
        assert (f"spec.approval names {approved}" in choice(want, runs("1.0.1")).explain()) is reported
        assert not choice(want, runs("1.0.1"), rules=1).warnings

    def test_a_rollback_holds_against_a_pin_and_needs_no_approval(self):
        want = Want("a", version="1.1.0", approved="", rollback=Rollback("1.0.1", ("1.1.0",)))
        assert step(want, runs("1.1.0")) == ("rollback", "1.0.1", True)
        assert step(want, runs("1.0.1", in_flight=True, previous=runs("1.1.0").bundle)) == ("keep", "1.0.1", True)
        assert step(want, runs("1.0.1")) == ("keep", "1.0.1", True)
        assert "--lift" in choice(want, runs("1.0.1")).explain()

    def test_a_fix_passes_a_rollback_and_later_hops_stay_single(self):
        found = choice(Want("a", rollback=Rollback("1.0.1", ("1.1.0",))), runs("1.0.1"))
        assert (found.bundle.version, found.then) == ("1.2.0", ("1.3.0", "2.0.0"))
        assert step(Want("a", rollback=Rollback("1.0.0", ("1.2.0",))), runs("1.0.0")) == ("keep", "1.0.0", True)

    def test_what_the_bad_release_skipped_is_avoided_too(self):
        want = Want("leap", rollback=Rollback("1.0.0", ("2.0.0",)))
        assert step(want, runs("1.0.0", "leap")) == ("keep", "1.0.0", True)

    def test_a_rollback_leads_only_to_what_has_run(self):
        found = choice(Want("a", rollback=Rollback("2.0.0", ("1.0.0",), completed=False)), runs("1.0.0"))
        assert (found.action, found.conflict[0].kind) == ("refuse", "no-revision")

    @given(st.sampled_from(["a", "leap"]), st.sampled_from(VERSIONS), st.sets(st.sampled_from(VERSIONS)), st.data())
    def test_no_path_touches_what_is_young_or_avoided(self, name, installed, barred, data):
        barred -= {installed}
        avoided = data.draw(st.sets(st.sampled_from(sorted(barred)))) if barred else set()
        want = Want(name, young=young(*barred - avoided, name=name), rollback=Rollback(installed, tuple(avoided)))
        found = choice(want, runs(installed, name))
        assert found.action != "refuse"
        assert barred.isdisjoint([found.bundle.version, *found.then])


class TestPoliciesAsInputs:
    def want(self, *policies, labels=None, **spec):
        spec = {"namespace": "a", "source": {"sourceType": "Catalog", "catalog": {"packageName": "a"}}} | spec
        extension = ClusterExtension.model_validate({"metadata": {"name": "a", "labels": labels or {}}, "spec": spec})
        request = Request(RULES, (want_of(extension, {}),), REFS, (runs("1.1.0"),))
        seen = {"1.2.0": START - timedelta(days=2)}
        limits = Policies(policies, lambda found: seen.get(found.version, START), START)
        self.request = limits.onto(request, SNAPSHOTS, {"a": extension}, {})
        return self.request.wants[0]

    def test_the_strictest_wins(self):
        want = self.want(policy(minimumAge="1h", automaticUpTo="Patch"), policy(minimumAge="3d", automaticUpTo="Minor"))
        assert want.automatic_up_to == "Patch"
        assert want.young == young("1.3.0", "2.0.0") | {"a.v1.2.0": "2026-01-02T00:00:00Z"}
        assert next_of_age(self.request) == at("2026-01-02")

    def test_manual_approval_is_stricter_than_any_step(self):
        want = self.want(policy(automaticUpTo="Minor"), approval={"mode": "Manual"})
        assert (want.automatic_up_to, want.approved) == ("", "")

    def test_an_override_frees_the_way_to_its_version_only(self):
        approval = {"override": {"version": "1.3.0", "reason": "a leak"}}
        assert self.want(policy(minimumAge="72h"), approval=approval).young == young("2.0.0")

    def test_a_policy_for_others_changes_no_input(self):
        others = policy(minimumAge="72h", automaticUpTo="Patch", selector={"matchLabels": {"tier": "prod"}})
        assert self.want(others, labels={"tier": "dev"}) == self.want()


class TestSchedule:
    @pytest.mark.parametrize(
        ("start", "duration", "now", "opens"),
        [
            ("0 2 * * SAT", "4h", "2026-01-01T12:00", "2026-01-03T01:00"),
            ("0 2 * * SAT", "4h", "2026-01-03T04:59:59", "2026-01-03T04:59:59"),
            ("0 2 * * SAT", "4h", "2026-01-03T05:00", "2026-01-10T01:00"),
            ("0 2 * * SAT", "4h", "2026-07-01T12:00", "2026-07-04T00:00"),
            # On 29 March the clocks skip from 2 to 3. The window opens then, and keeps its length.
            ("30 2 * * SUN", "1h", "2026-03-28T12:00", "2026-03-29T01:00"),
            ("30 2 * * SUN", "1h", "2026-03-29T01:59", "2026-03-29T01:59"),
            ("30 2 * * SUN", "1h", "2026-03-29T02:00", "2026-04-05T00:30"),
            ("0 1 * * SUN", "4h", "2026-03-29T03:59", "2026-03-29T03:59"),
            # On 25 October the hour from 2 to 3 comes twice. The window opens once.
            ("30 2 * * SUN", "20m", "2026-10-24T12:00", "2026-10-25T00:30"),
            ("30 2 * * SUN", "20m", "2026-10-25T01:25", "2026-11-01T01:30"),
            ("30 2 * * SUN", "20m", "2026-10-25T01:35", "2026-11-01T01:30"),
            ("0 1 * * SUN", "4h", "2026-10-25T03:00", "2026-11-01T00:00"),
        ],
    )
    def test_a_window_follows_its_time_zone(self, start, duration, now, opens):
        assert opens_at([policy(windows=[window(start, duration)])], at(now)) == at(opens)

    def test_every_policy_must_be_open_and_any_window_of_one(self):
        nights = policy(windows=[window("0 2 * * *", zone="UTC")])
        weekends = policy(windows=[window("0 3 * * SUN", zone="UTC"), window("0 4 * * SAT", zone="UTC")])
        frozen = policy(freezes=[{"from": "2026-01-02T00:00:00Z", "until": "2026-01-04T06:30:00+01:00"}])
        assert opens_at([nights, weekends], START) == at("2026-01-03T04:00")
        assert opens_at([nights, weekends, frozen], START) == at("2026-01-04T05:30")
        assert opens_at([nights, policy(windows=[window("0 12 * * *")])], START) is None

    @pytest.mark.parametrize(
        ("spec", "said"),
        [
            ({"windows": [window("Saturdays")]}, "windows[0].start"),
            ({"windows": [window("0 0 2 * * SAT")]}, "five fields"),
            ({"windows": [window("0 0 31 2 *")]}, "windows[0].start"),
            ({"windows": [window("0 2 * * *", zone="Europe")]}, "timeZone"),
            ({"windows": [window("0 2 * * *", zone="../etc")]}, "timeZone"),
            ({"windows": [window("0 2 * * *", "0h")]}, "never opens"),
            ({"automaticUpTo": "Major"}, "spec.automaticUpTo"),
            ({"selector": {"matchExpressions": [{"key": "tier", "operator": "In"}]}}, "needs values"),
        ],
    )
    def test_an_unreadable_policy_says_why_and_still_selects(self, spec, said):
        found = policy(**spec | {"selector": spec.get("selector", {}) | {"matchLabels": {"tier": "prod"}}})
        assert said in problem_of(found, START)
        extension = Machine().extension
        assert not selecting([found], [extension])
        extension.metadata.labels = {"tier": "prod"}
        assert selecting([found], [extension])

    @given(st.text("0123456789*/,-#LW SATJN", max_size=24))
    def test_no_schedule_crashes(self, start):
        found = policy(windows=[window(start)])
        assert problem_of(found, START) or opens_at([found], START) >= START


NIGHTLY = (policy(windows=[window("0 2 * * *", "1h", "UTC")]),)
FROZEN = (policy(freezes=[{"from": "2025-12-20T00:00:00Z", "until": LATER, "reason": "holidays"}]),)
REVIEWED, OTHER = (f"sha256:{digit * 64}" for digit in "ab")


def holding(version, digest):
    found = bundle(version)
    found.status.digest = digest
    return found


def waits(machine):
    return machine.status.pending and machine.status.pending.waiting_for


class TestGates:
    @pytest.mark.parametrize(
        ("read", "gate", "reason", "opens"),
        [
            ({"policies": NIGHTLY}, "Window", "AwaitingWindow", at("2026-01-01T02:00")),
            ({"policies": NIGHTLY + FROZEN}, "Freeze", "Frozen", at("2026-01-04T02:00")),
            ({"policies": (policy(windows=[window("soon")]),)}, "Policy", "PolicyUnreadable", None),
            ({"policies_unknown": "It is forbidden."}, "Policy", "PolicyUnreadable", None),
        ],
    )
    def test_a_policy_holds_only_upgrades_and_is_no_failure(self, read, gate, reason, opens):
        machine = Machine().decide("1.0.0").reconcile(**read)
        machine.edit(config={"configType": "Inline", "inline": {"a": 1}}).decide("1.0.0").reconcile(**read)
        assert machine.status.install.revision == 2
        held = machine.decide("1.1.0").reconcile(**read).status.model_copy(deep=True)
        assert (waits(machine), held.pending.opens_at) == (gate, opens)
        assert (machine.says("Progressing"), machine.says("Ready")) == (("False", reason), ("True", "Succeeded"))
        assert machine.did(do.Apply)
        assert machine.wait(3600).reconcile(**read).status == held

    def test_a_path_stops_between_hops_when_its_window_ends(self):
        machine = Machine().install("1.0.0").wait(7190).decide("1.1.0", then=["1.2.0"]).reconcile(policies=NIGHTLY)
        assert next_look(machine.state, machine.now, 60) == pytest.approx(10.1)
        machine.wait(3600).reconcile(policies=NIGHTLY, faults=[fault(Reason.NOT_READY)])
        assert machine.status.pivot.target.version == "1.1.0"
        assert machine.wait(60).reconcile(policies=NIGHTLY).status.install.bundle.version == "1.1.0"
        machine.decide("1.2.0").reconcile(policies=NIGHTLY)
        assert (machine.status.pending.opens_at, machine.says("Ready")[0]) == (at("2026-01-02T02:00"), "True")
        assert machine.wait(23 * 3600).reconcile(policies=NIGHTLY).status.install.bundle.version == "1.2.0"

    def test_a_rollback_passes_a_freeze_and_lifting_it_does_not(self):
        machine = Machine().install("1.0.0").install("1.1.0").edit(rollback={"to": "1.0.0", "avoid": ["1.1.0"]})
        machine.decide("1.0.0", action="rollback").reconcile(policies=FROZEN)
        assert machine.status.install.bundle.version == "1.0.0"
        assert waits(machine.edit(rollback=None).decide("1.1.0").reconcile(policies=FROZEN)) == "Freeze"

    def test_a_rollback_of_the_configuration_does_not_wait_behind_a_held_upgrade(self):
        machine = Machine().install("1.0.0").edit(config={"configType": "Inline", "inline": {"a": 1}}).install("1.0.0")
        rollback = {"to": "1.0.0", "configuration": {}, "insteadOf": machine.extension.spec.configuration.digest}
        machine.edit(rollback=rollback).decide("1.1.0").reconcile(policies=FROZEN).reconcile(policies=FROZEN)
        assert ([r.restores for r in machine.status.revisions], waits(machine)) == ([None, None, 1], "Freeze")
        machine.edit(config={"configType": "Inline", "inline": {"a": 2}}).decide("1.1.0").reconcile(policies=FROZEN)
        assert "The change of configuration waits with it" in machine.status.pending.message

    def test_waiting_for_a_provider_that_is_held_is_no_failure(self):
        machine = Machine().install("1.0.0").decide("1.1.0").reconcile(late=("base",), provider_held=True)
        assert (machine.says("Progressing"), machine.says("Ready")[0]) == (("False", "AwaitingProviders"), "True")

    def test_an_override_passes_and_is_recorded(self):
        approval = {"by": "reviewer", "override": {"version": "1.1.0", "reason": "a leak"}}
        machine = Machine().install("1.0.0").edit(approval=approval).decide("1.1.0", urgent=True)
        (begin,) = machine.reconcile(policies=FROZEN).did(do.Begin)
        assert "approved by reviewer for 1.1.0, by version only, overriding policy: a leak" in begin.fact.summary()
        assert waits(machine.decide("1.2.0").reconcile(policies=FROZEN)) == "Freeze"

    def approved(self, version):
        approval = {"mode": "Manual", "approved": version, "digest": REVIEWED, "by": "reviewer"}
        return Machine().install("1.0.0").edit(approval=approval).decide("1.1.0")

    def test_other_content_than_was_reviewed_waits_again(self):
        machine = self.approved("1.1.0").reconcile(bundle=holding("1.1.0", OTHER))
        assert (waits(machine), machine.status.pending.digest) == ("Approval", OTHER)
        assert machine.events[-1] == "pivot.proposed"
        record = machine.reconcile(bundle=holding("1.1.0", REVIEWED)).status.revisions[-1].approval
        assert (record.by, record.digest) == ("reviewer", REVIEWED)

    @pytest.mark.parametrize("digest", [None, REVIEWED])
    def test_so_does_other_content_of_what_is_installed(self, digest):
        machine = self.approved("1.1.0").reconcile(bundle=holding("1.1.0", REVIEWED))
        machine.edit(approval={"mode": "Manual", "approved": "1.1.0", "digest": digest}).decide("1.1.0")
        assert waits(machine.reconcile(bundle=holding("1.1.0", OTHER))) == "Approval"

    def test_a_digest_holds_no_later_hop(self):
        machine = self.approved("1.2.0").reconcile(bundle=holding("1.1.0", REVIEWED)).install("1.2.0")
        record = machine.status.revisions[-1].approval
        assert (machine.status.install.bundle.version, record.by, record.digest) == ("1.2.0", "reviewer", None)


@pytest.mark.parametrize(("said", "override", "held"), [("True", "False", True), ("False", "True", False)])
def test_an_override_of_upgradeable_wins_either_way(said, override, held):
    def upgradeable(status):
        return [{"type": "Upgradeable", "status": status, "reason": "Testing", "message": "Not now."}]

    live = {"apiVersion": "operators.coreos.com/v2", "kind": "OperatorCondition", "metadata": {"name": "a"}}
    found = objection(live | {"spec": {"conditions": upgradeable(said), "overrides": upgradeable(override)}})
    assert ("an override in the OperatorCondition a says Upgradeable=False" in found, bool(found)) == (held, held)
