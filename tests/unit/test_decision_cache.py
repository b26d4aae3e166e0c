"""The resolver splits and solves only what a change can reach, and must come out as if it had done all."""

import random

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from clubhaul.digests import canonical
from clubhaul.resolve import RULES, CatalogRef, Facts, Installed, Request, Want
from clubhaul_resolver.decision_cache import DecisionCache
from tests.support.blobs import catalog, conflicts, gvk, metadata, needs, needs_api, package, prop, provides

NAMES, KINDS, VERSIONS = [f"p{n}" for n in range(10)], "UVWXYZ", ("1.0.0", "2.0.0")
REFS = (CatalogRef("main", "digest"),)


def make_packages(chance):
    def properties():
        name, kind = chance.choice(NAMES), chance.choice(KINDS)
        odds = [
            (0.3, provides(kind)),
            (0.1, needs(name, chance.choice(VERSIONS))),
            (0.1, needs_api(chance.choice(KINDS))),
            (0.05, conflicts(name)),
            (0.1, metadata(nativeAPIs=[gvk(chance.choice(KINDS))])),
            (0.15, prop("olm.label", label="shared")),
            (0.03, prop("olm.label.required", label="shared")),
        ]
        return [found for share, found in odds if chance.random() < share]

    return catalog(*(package(name, {version: properties() for version in VERSIONS}) for name in NAMES)).packages


def changed(request, packages, chance):
    name, api = chance.choice(NAMES), f"example.com/v1 {chance.choice(KINDS)}"
    wants, facts = [want for want in request.wants if want.key != name], request.facts
    installed = [item for item in request.installed if item.name != name]
    bundle = chance.choice(list(packages[name].bundles.values()))
    # Content from no catalog can meet a need too.
    other = chance.choice(list(packages[chance.choice(NAMES)].bundles.values()))
    running = Installed(name, *chance.choice([(replace(bundle, properties=other.properties),), (bundle, "main")]))
    change = chance.choice(
        [
            *[{"wants": (*wants, Want(name, version=chance.choice([None, *VERSIONS])))}] * 4,
            {"wants": tuple(wants)},
            {"wants": request.wants[::-1]},
            *[{"installed": tuple(sorted([*installed, running], key=lambda item: item.name))}] * 2,
            {"installed": tuple(installed)},
            {"facts": replace(facts, apis=tuple(sorted({api} ^ set(facts.apis))))},
            {"facts": replace(facts, managed_apis=tuple(sorted({api} ^ set(facts.managed_apis))))},
        ]
    )
    return replace(request, **change)


def outcome(groups):
    return sorted(canonical([group.request, group.decision]) for group in groups)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers())
def test_after_any_changes_the_groups_are_those_of_a_new_resolver(seed):
    chance, cache = random.Random(seed), DecisionCache()
    request, snapshots = Request(RULES, (), REFS, (), Facts(apis=())), {"digest": make_packages(chance)}
    for _ in range(25):
        request = changed(request, snapshots["digest"], chance)
        assert outcome(cache.groups(request, snapshots)) == outcome(DecisionCache().groups(request, snapshots))


def test_one_more_extension_and_its_api_leave_the_other_groups_alone():
    packages = catalog(*(package(name, {"1.0.0": [provides(name)]}) for name in NAMES)).packages
    cache, request = DecisionCache(), Request(RULES, tuple(map(Want, NAMES[:-1])), REFS, (), Facts(apis=()))
    before = cache.groups(request, {"digest": packages})
    request = replace(request, wants=tuple(map(Want, NAMES)), facts=Facts(apis=(f"example.com/v1 {NAMES[-1]}",)))
    *others, new = cache.groups(request, {"digest": packages})
    assert list(map(id, others)) == list(map(id, before))
    assert new.decision.versions == {NAMES[-1]: "1.0.0"}


def test_a_new_need_for_a_label_finds_what_runs_from_no_catalog():
    snapshots = {"digest": catalog(package("client", {"1.0.0": [prop("olm.label.required", label="x")]})).packages}
    (bundle,) = catalog(package("own", {"1.0.0": [prop("olm.label", label="x")]})).packages["own"].bundles.values()
    cache, request = DecisionCache(), Request(RULES, (), REFS, (Installed("own", bundle),))
    cache.groups(request, snapshots)
    (group,) = cache.groups(replace(request, wants=(Want("client"),)), snapshots)
    assert group.decision.choice("client").action == "install"
