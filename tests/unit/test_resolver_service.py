"""What the resolver does around a decision: faults that stay in their group, and orders that cannot deadlock."""

import pytest
from msgspec.structs import replace

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.api.bundle import INTERNAL_LABEL
from clubhaul.cluster.request import request_for
from clubhaul.digests import digest_of
from clubhaul.resolve import RULES, CatalogRef, Facts, Installed, Request, Want, decide
from clubhaul_resolver import decision_cache
from clubhaul_resolver.informers import bundles_for, hold_bundle
from clubhaul_resolver.publish import is_due
from tests.support.blobs import catalog, needs_api, package, provides

API = ("example.com/v1 Kafka",)
PACKAGES = catalog(
    package("a", {"1.0.0": [provides("Kafka")], "1.1.0": [needs_api("Kafka")]}),
    package("slow", {"1.0.0": [provides("Kafka")], "1.1.0": [], "1.2.0": [needs_api("Kafka")]}),
    package("b", {"1.0.0": [provides("Kafka")]}),
    package("old", {"1.0.0": [provides("Kafka", "v0")], "1.1.0": [needs_api("Kafka")]}),
    package("alone", ["1.0.0"]),
).packages
REFS, SNAPSHOTS = (CatalogRef("main", "digest"),), {"digest": PACKAGES}


def runs(name, version, previous=None):
    bundles = PACKAGES[name].bundles
    return Installed(
        name, bundles[f"{name}.v{version}"], "main", bool(previous), previous=bundles.get(f"{name}.v{previous}")
    )


def decided(wants, *installed, rules=RULES):
    return decide(Request(rules, tuple(wants), REFS, installed, Facts(apis=API, managed_apis=API)), SNAPSHOTS)


def extension(name, **status):
    spec = {"namespace": name, "source": {"sourceType": "Catalog", "catalog": {"packageName": name}}}
    return ClusterExtension.model_validate({"metadata": {"name": name}, "spec": spec, "status": status})


def published(choice, news=None):
    resolution = {"id": "", "uid": "", "generation": 0, "history": "h", "message": "", "event": {"id": ""}}
    resolution |= {"news": digest_of(news or choice.gist()), "after": list(choice.after)}
    return extension(choice.name, resolution=resolution)


class TestAnApiThatMovesToAnotherPackage:
    @pytest.mark.parametrize("others", [[], [Want("b")]])
    def test_both_start_together_if_the_one_that_drops_it_needs_it(self, others):
        a, b = decided([Want("a"), *others], runs("a", "1.0.0")).choices
        assert (a.action, a.providers, a.after) == ("upgrade", ("b",), ())
        assert (b.action, b.after) == ("install", ())

    @pytest.mark.parametrize("state", [runs("a", "1.1.0"), runs("a", "1.1.0", "1.0.0")])
    def test_the_kept_crd_does_not_meet_that_need(self, state):
        decision = decided([Want("a")], state)
        assert decision.choice("a").providers == ("b",)
        assert decision.choice("b").action == "install"

    @pytest.mark.parametrize(("rules", "after"), [(1, ("b",)), (RULES, ())])
    def test_nobody_waits_for_a_package_that_needs_its_crd_in_another_version(self, rules, after):
        b, old = decided([Want("old"), Want("b")], runs("old", "1.0.0"), rules=rules).choices
        assert (old.action, old.after, b.action, b.after) == ("upgrade", after, "install", ())

    def test_without_automatic_dependencies_the_upgrade_waits(self):
        choice = decided([Want("a", add_dependencies=False)], runs("a", "1.0.0")).choice("a")
        assert (choice.action, choice.missing) == ("keep", ("b/stable@1.0.0",))

    def test_a_wait_that_would_deadlock_is_decided_again(self):
        wants = [Want("slow"), Want("b")]
        first = decided(wants, runs("slow", "1.0.0")).choice("b")
        assert first.after == ("slow",)
        during = decided(wants, runs("slow", "1.1.0", "1.0.0"))
        assert not is_due(published(first), during.choice("b"), during, "h")
        later = decided(wants, runs("slow", "1.1.0"))
        assert later.choice("slow").after == ("b",)
        assert is_due(published(first), later.choice("b"), later, "h")
        assert not is_due(published(later.choice("b")), later.choice("b"), later, "h")


def test_a_refusal_that_0_1_0_published_is_not_published_again():
    decision = decided([Want("alone", version="7.x")])
    (choice,) = decision.choices
    assert not is_due(published(choice, choice.gist_under_rules_1()), choice, decision, "h")


class TestOneBadGroup:
    request = Request(RULES, (Want("alone"), Want("b")), REFS)

    def outcomes(self, request):
        groups = decision_cache.DecisionCache().groups(request, SNAPSHOTS)
        return {
            want.key: group.fault or group.decision.choice(want.key).action
            for group in groups
            for want in group.request.wants
        }

    def test_that_cannot_be_solved(self, monkeypatch):
        monkeypatch.setattr(decision_cache, "decide", lambda r, s: decide(r, s) if r.wants[0].key == "alone" else 1 / 0)
        found = self.outcomes(self.request)
        assert found["alone"] == "install"
        assert "ZeroDivisionError" in found["b"]

    def test_that_cannot_even_be_told_from_the_others(self):
        odd = Want("b", selector={"matchExpressions": [{}]})
        found = self.outcomes(
            replace(
                self.request, wants=(Want("alone"), odd, Want("a", version="1.0.0")), installed=(runs("b", "1.0.0"),)
            )
        )
        assert "KeyError" in found["b"]
        # What b runs still counts.
        assert (found["alone"], found["a"]) == ("install", "refuse")

    def test_whose_status_cannot_be_read(self):
        named = {"name": "b", "version": "1.0.0"}
        target = named | {"package": "b", "bundle": "b", "source": {"type": "Upload"}, "facts": {}}
        install = {"bundle": named, "target": target, "digest": "", "decision": "", "revision": 1, "event": {"id": ""}}
        faults = {}
        request = request_for([extension("alone"), extension("b", install=install)], REFS, {}, [], Facts(), {}, faults)
        assert (self.outcomes(request), list(faults)) == ({"alone": "install"}, ["b"])


def test_an_internal_bundle_is_read_only_for_an_extension_that_names_it_or_has_run_it():
    def bundle(name):
        writers = [{"manager": "kubectl"}, {"manager": "clubhaul-unpacker", "subresource": "status"}]
        metadata = {"name": name, "labels": {} if name == "own" else {INTERNAL_LABEL: "true"}, "managedFields": writers}
        status = {"contentUrl": "url", "facts": {"properties": [{"type": "a", "value": None}]}}
        return {"metadata": metadata, "spec": {"source": {"type": "Image", "image": {"ref": "a/b"}}}, "status": status}

    def has_run(name):
        revision = dict.fromkeys(("name", "version", "bundle", "digest", "inputs", "decision"), name)
        return extension(name, revisions=[revision | {"number": 1, "state": "Completed", "startedAt": 0}])

    moved = has_run("earlier")
    moved.spec.source = type(moved.spec.source).model_validate({"sourceType": "Bundle", "bundle": {"name": "named"}})
    held = {name: hold_bundle(bundle(name)) for name in ("own", "named", "earlier", "unread")}
    found = bundles_for([moved, has_run("unread")], held)
    assert found == {name: Bundle.trimmed(bundle(name)) for name in ("own", "named", "earlier")}
    assert found["own"].metadata.managed_fields == [{"manager": "kubectl"}]
