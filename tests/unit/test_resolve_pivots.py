"""Decisions about pivots under way, joint steps, approval, Bundle sources and scopes."""

import pytest
from msgspec.structs import replace

from clubhaul.catalog import Bundle
from clubhaul.local.fixes import reachable
from clubhaul.resolve import RULES, CatalogRef, Facts, Installed, Request, Want, decide, split
from clubhaul_resolver.decision_cache import DecisionCache
from tests.support.blobs import catalog, metadata, needs, needs_api, package, provides

MODES = metadata("AllNamespaces", "OwnNamespace", "SingleNamespace")
KAFKA = {
    "1.0.0": [provides("Kafka"), MODES],
    "2.0.0": [provides("Kafka"), provides("Kafka", "v2"), MODES],
    "3.0.0": [provides("Kafka", "v2"), MODES],
}
PACKAGES = catalog(
    package("a", ["1.0.0", "1.1.0", "1.2.0", "1.3.0"]),
    package("mast", {"1.0.0": [needs("sail", "1.0.0")], "2.0.0": [needs("sail", "2.0.0")]}),
    package("sail", ["1.0.0", "2.0.0"]),
    package("hen", {"1.0.0": [needs("egg")]}),
    package("egg", {"1.0.0": [needs("hen")]}),
    package("kafka", KAFKA),
    package("fork", KAFKA),
    package("client", {"1.0.0": [needs_api("Kafka"), MODES]}),
).packages
REFS = (CatalogRef("main", "digest"),)
SNAPSHOTS = {"digest": PACKAGES}


def bundle(name, version):
    return PACKAGES[name].bundles[f"{name}.v{version}"]


def runs(package, version, name="", **more):
    return Installed(name or package, bundle(package, version), "main", **more)


def decided(wants, *installed, refs=REFS, **facts):
    return decide(Request(RULES, tuple(wants), refs, installed, Facts(**facts)), SNAPSHOTS)


def step(want, *installed, **options):
    choice = decided([want], *installed, **options).choice(want.key)
    return choice.action, choice.bundle and choice.bundle.version


def flying(version, **more):
    return runs("a", version, in_flight=True, previous=bundle("a", "1.0.0"), previous_catalog="main", **more)


def test_a_healthy_rollout_finishes_first_and_is_no_gist():
    before, during = (decided([Want("a")], state).choice("a") for state in (runs("a", "1.0.0"), flying("1.1.0")))
    assert (during.action, during.bundle.version, during.then) == ("keep", "1.1.0", ("1.2.0", "1.3.0"))
    assert during.gist() == before.gist()


def test_a_hop_outside_the_pin_is_kept_while_in_flight():
    assert step(Want("a", version="1.3.0"), flying("1.1.0")) == ("keep", "1.1.0")


def test_an_edited_pin_interrupts_a_rollout():
    assert step(Want("a", version="1.0.0"), flying("1.1.0")) == ("rollback", "1.0.0")


def test_a_stuck_pivot_gives_way_to_its_successor():
    reason = decided([Want("a", version="1.2.0")], flying("1.1.0", stuck=True)).choice("a").reason
    assert reason.startswith("a upgrades 1.0.0 -> 1.2.0,")
    assert "in place of 1.1.0, whose pivot is stuck" in reason
    assert step(Want("a"), flying("1.1.0", stuck=True)) == ("upgrade", "1.2.0")
    assert step(Want("a"), runs("a", "1.0.0", failed=(bundle("a", "1.1.0"),))) == ("upgrade", "1.2.0")


def test_a_stuck_first_install_takes_any_better_bundle_and_otherwise_waits():
    stuck = runs("a", "1.0.0", in_flight=True, stuck=True)
    assert step(Want("a"), stuck) == ("upgrade", "1.3.0")
    assert step(Want("a", version="<1.1"), stuck) == ("keep", "1.0.0")


def test_rollback_has_no_loop():
    want, skipped = Want("a", version="<1.2", approved=""), ("a.v1.1.0",)
    back = decided([want], flying("1.1.0", stuck=True, skipped=skipped)).choice("a")
    assert (back.action, back.bundle.version, back.approved) == ("rollback", "1.0.0", True)
    restored = runs("a", "1.0.0", failed=(bundle("a", "1.1.0"),), skipped=skipped)
    assert step(want, restored) == ("keep", "1.0.0")
    assert step(Want("a"), restored) == ("upgrade", "1.2.0")


@pytest.mark.parametrize(("approved", "covered", "then"), [("", False, 2), ("1.2.0", True, 1), ("1.0.0", False, 2)])
def test_an_approval_is_aimed_at_and_covers_each_hop(approved, covered, then):
    choice = decided([Want("a", approved=approved)], runs("a", "1.0.0")).choice("a")
    assert (choice.bundle.version, choice.approved, len(choice.then)) == ("1.1.0", covered, then)


def test_a_catalog_that_never_loaded_holds_back_only_new_installs_that_it_could_outrank():
    higher, equal = ((*REFS, CatalogRef("late", priority=priority)) for priority in (1, 0))
    assert step(Want("a"), refs=higher) == ("refuse", None)
    assert step(Want("a"), refs=equal) == ("install", "1.3.0")
    assert step(Want("a"), runs("a", "1.0.0"), refs=higher) == ("upgrade", "1.1.0")


class TestJointSteps:
    installed = runs("mast", "1.0.0"), runs("sail", "1.0.0")

    def test_providers_go_first(self):
        decision = decided([Want("mast"), Want("sail")], *self.installed)
        assert decision.versions == {"mast": "2.0.0", "sail": "2.0.0"}
        assert (decision.choice("mast").after, decision.choice("sail").after) == (("sail",), ())
        assert (decision.choice("mast").together, decision.choice("sail").together) == ((), ("mast",))

    def test_a_step_that_is_half_taken_is_finished(self):
        decision = decided([Want("mast"), Want("sail")], self.installed[0], runs("sail", "2.0.0", in_flight=True))
        assert decision.choice("mast").action == "upgrade"

    @pytest.mark.parametrize("blocked", [{"paused": True}, {"approved": ""}])
    @pytest.mark.parametrize(("one", "other"), [("mast", "sail"), ("sail", "mast")])
    def test_a_blocked_member_holds_its_partner(self, one, other, blocked):
        choice = decided([Want(one, **blocked), Want(other)], *self.installed).choice(other)
        assert (choice.action, choice.held) == ("keep", "2.0.0")
        assert one in choice.explain()

    def test_a_cycle_starts_together(self):
        choices = decided([Want("hen")]).choices
        assert [(choice.providers, choice.after) for choice in choices] == [(("hen",), ()), (("egg",), ())]

    def test_manual_dependencies_wait_and_say_what_to_add(self):
        (choice,) = decided([Want("mast", add_dependencies=False)]).choices
        assert (choice.action, choice.missing) == ("refuse", ("sail/stable@2.0.0",))

    def test_a_provider_that_is_added_by_hand_gets_the_version_that_is_needed(self):
        decision = decided([Want("mast", version="1.0.0", add_dependencies=False), Want("sail")])
        assert decision.versions == {"mast": "1.0.0", "sail": "1.0.0"}


def test_the_leftover_of_a_removed_extension_meets_no_need():
    api = ("example.com/v1 Kafka",)
    assert len(decided([Want("client")], apis=api).choices) == 1
    assert len(decided([Want("client")], apis=api, managed_apis=api).choices) == 2


def test_what_olm_v0_installed_provides_and_is_not_taken():
    foreign = [runs("sail", "1.0.0", f"{namespace}/sail", manager="OLM v0") for namespace in ("x", "y")]
    decision = decided([Want("mast"), Want("a")], *foreign)
    assert decision.ok
    assert decision.versions["mast"] == "1.0.0"
    assert "managed by OLM v0" in decided([Want("sail")], *foreign).choice("sail").reason


class TestBundleSources:
    def test_the_highest_version_and_else_the_newest(self):
        plain = (Bundle("", "new", "", image="2"), Bundle("", "old", "", image="1"))
        assert decided([Want("", name="x", bundles=plain)]).choice("x").bundle.name == "new"
        assert step(Want("", name="x", bundles=(bundle("a", "1.0.0"), bundle("a", "1.3.0")))) == ("install", "1.3.0")

    def test_dependencies_bind_them_too(self):
        want = Want("", name="x", bundles=(bundle("mast", "2.0.0"), bundle("mast", "1.0.0")))
        assert step(want, runs("sail", "1.0.0")) == ("install", "1.0.0")

    def test_with_no_match_what_runs_goes_on(self):
        assert step(Want("", name="a", bundles=()), runs("a", "1.0.0")) == ("refuse", "1.0.0")


def controller(name, package="kafka", version="1.0.0", watch=None):
    watch = (name,) if watch is None else watch
    return Want(package, version=version, name=name, components="Controller", namespace=name, watch=watch)


class TestScopes:
    apis = Want("kafka", name="apis", components="APIs", namespace="apis")
    pinned = replace(apis, version="2.0.0")

    def test_controllers_repeat_in_disjoint_namespaces(self):
        decision = decided([self.pinned, controller("x"), controller("y", "fork", "2.0.0")])
        assert decision.ok
        assert decision.choice("y").after == ("apis",)

    @pytest.mark.parametrize("watch", [(), ("x",)])
    def test_an_overlap_names_both_sides(self, watch):
        choice = decided([self.pinned, controller("x"), controller("y", "fork", watch=watch)]).choice("y")
        assert (choice.action, str(choice.conflict[-1])) == ("refuse", "the controllers x and y both watch x")

    def test_a_controller_needs_its_versions_served(self):
        choice = decided([replace(self.apis, version="3.0.0"), controller("x")]).choice("x")
        assert "needs example.com/v1 Kafka served; apis is wanted at 3.0.0" in choice.reason

    def test_a_controller_holds_back_an_api_upgrade(self):
        installed = runs("kafka", "2.0.0", "apis"), runs("kafka", "1.0.0", "x")
        choice = decided([self.apis, controller("x")], *installed).choice("apis")
        assert (choice.action, choice.held) == ("keep", "3.0.0")
        assert "the controller x 1.0.0 needs example.com/v1 Kafka" in choice.explain()

    def test_a_refused_change_of_scope_keeps_the_old_one(self):
        installed = [runs("kafka", "1.0.0", name, components="Controller", watch=(name,)) for name in "xy"]
        decision = decided([self.pinned, controller("x", watch=("y",)), controller("y")], *installed)
        assert [decision.choice(name).action for name in "xy"] == ["refuse", "keep"]

    @pytest.mark.parametrize(("namespace", "action"), [("x", "install"), ("y", "refuse")])
    def test_a_need_is_met_only_by_a_controller_that_watches_there(self, namespace, action):
        client = Want("client", namespace=namespace, watch=(namespace,), add_dependencies=False)
        assert decided([self.pinned, controller("x"), client]).choice("client").action == action


def test_a_recorded_request_holds_only_its_group():
    facts = Facts(apis=("example.com/v1 Kafka", "v1 Pod"))
    parts = split(Request(RULES, (Want("a"), Want("client"), Want("kafka")), REFS, (), facts), SNAPSHOTS)
    assert [([w.key for w in p.request.wants], p.request.facts.apis) for p in parts] == [
        (["a"], ()),
        (["client", "kafka"], ("example.com/v1 Kafka",)),
    ]


def test_a_catalog_update_resolves_only_what_it_can_affect():
    cache, request = DecisionCache(), Request(RULES, (Want("a"), Want("mast")), REFS)
    before = cache.groups(request, SNAPSHOTS)
    updated = {**PACKAGES, **catalog(package("sail", ["1.0.0"])).packages}
    after = cache.groups(replace(request, catalogs=(CatalogRef("main", "next"),)), {"next": updated})
    assert after[0].decision is before[0].decision
    assert after[1].decision.versions == {"mast": "1.0.0", "sail": "1.0.0"}


@pytest.mark.parametrize(("pin", "offered"), [(None, ["2.0.0"]), ("1.0.0", [])])
def test_a_release_is_no_fix_while_a_pinned_dependent_holds_it_back(pin, offered):
    installed = tuple(Installed(name, PACKAGES[name].bundles[f"{name}.v1.0.0"], "main") for name in ("mast", "sail"))
    request = Request(RULES, (Want("mast", version=pin), Want("sail", version="1.0.0")), REFS, installed)
    assert [hop.bundle.version for hop in reachable("sail", request, SNAPSHOTS)] == offered
