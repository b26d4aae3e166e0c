"""The resolver against a brute-force solver that shares no code with it."""

import itertools
import random
import sys
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clubhaul import Catalog, Want, resolve
from clubhaul.digests import canonical, digest_of
from clubhaul.resolve import Facts, decide, offline, search, split
from tests.support.blobs import conflicts, needs, needs_api, package, provides
from tests.support.programs import run


class Release(NamedTuple):
    api: str | None
    # ("api", name), or (package, lowest, highest).
    needs: list
    conflict: tuple | None
    # The earlier versions with an edge to it.
    sources: list


class Case(NamedTuple):
    releases: dict
    installed: dict
    # The lowest and highest version of each wanted package.
    wants: dict


def make_case(seed, packages=5, versions=3):
    chance = random.Random(seed)
    names = [f"p{n}" for n in range(chance.randint(2, packages))]

    def bounds():
        return tuple(sorted((chance.randint(1, versions), chance.randint(1, versions))))

    def release(name, version):
        others = [other for other in names if other != name]
        wanted = [
            ("api", chance.choice("XYZ")) if chance.random() < 0.3 else (chance.choice(others), *bounds())
            for _ in range(chance.choice((0, 1, 1, 2)))
        ]
        conflict = (chance.choice(others), *bounds()) if chance.random() < 0.12 else None
        sources = [earlier for earlier in range(1, version) if chance.random() < 0.7]
        return Release(chance.choice([*"XYZ", None, None, None]), wanted, conflict, sources)

    releases = {n: {v: release(n, v) for v in range(1, chance.randint(versions - 1, versions) + 1)} for n in names}
    installed = {name: chance.choice(list(releases[name])) for name in names if chance.random() < 0.3}
    wanted = chance.sample(names, chance.randint(1, len(names)))
    return Case(releases, installed, {name: bounds() if chance.random() < 0.3 else (1, versions) for name in wanted})


def between(low, high):
    return f">={low}.0.0 <={high}.0.0"


def blobs_of(case):
    def properties(release):
        found = [needs_api(n[1]) if n[0] == "api" else needs(n[0], between(*n[1:])) for n in release.needs]
        found += [provides(release.api)] if release.api else []
        return found + ([conflicts(release.conflict[0], between(*release.conflict[1:]))] if release.conflict else [])

    return [
        blob
        for name, releases in case.releases.items()
        for blob in package(
            name,
            {f"{v}.0.0": properties(release) for v, release in releases.items()},
            edges={f"{v}.0.0": {"skips": [f"{name}.v{s}.0.0" for s in r.sources]} for v, r in releases.items()},
        )
    ]


def arguments(case, blobs=None):
    wants = [Want(name, version=between(*limits)) for name, limits in case.wants.items()]
    installed = {name: f"{version}.0.0" for name, version in case.installed.items()}
    return [Catalog.from_blobs(blobs or blobs_of(case))], wants, installed


def solved(case, blobs=None):
    catalogs, wants, installed = arguments(case, blobs)
    return resolve(catalogs, wants, installed=installed)


class BruteForce:
    def __init__(self, case):
        self.case = case
        self.order = sorted(case.wants, key=lambda name: name not in case.installed)
        self.steps = {name: self.acceptable(name) for name in case.wants}
        worlds = itertools.product(*map(self.domain, case.releases))
        picks = ({n: v for n, v in zip(case.releases, world, strict=True) if v} for world in worlds)
        self.worlds = [world for world in picks if self.valid(world)]
        self.admitted = []
        for condition in self.conditions():
            if kept := [world for world in self.worlds if self.holds(condition, world)]:
                self.worlds = kept
                self.admitted.append(condition)

    def targets(self, name, start):
        releases, (low, high) = self.case.releases[name], self.case.wants[name]
        later = [found for v in releases if start in releases[v].sources for found in self.targets(name, v)]
        return [*later, *([start] if low <= start <= high else [])]

    def acceptable(self, name):
        """Best first."""
        releases, (low, high) = self.case.releases[name], self.case.wants[name]
        if not (now := self.case.installed.get(name)):
            return [version for version in reversed(releases) if low <= version <= high]
        steps = [version for version in releases if now in releases[version].sources and self.targets(name, version)]
        return sorted(steps, key=lambda v: (max(self.targets(name, v)), v), reverse=True) + [now] * (low <= now <= high)

    def domain(self, name):
        if name in self.case.wants:
            return list(dict.fromkeys([*self.steps[name], self.case.installed.get(name)]))
        return [self.case.installed[name]] if name in self.case.installed else [None, *self.case.releases[name]]

    def meets(self, need, world):
        if need[0] == "api":
            return any(self.case.releases[name][version].api == need[1] for name, version in world.items())
        return need[1] <= world.get(need[0], 0) <= need[2]

    def valid(self, world):
        chosen = {name: self.case.releases[name][version] for name, version in world.items()}
        stays = {name for name in world if self.case.installed.get(name) == world[name]}
        for one, other in itertools.permutations(chosen, 2):
            mine = chosen[one]
            hates = mine.conflict and mine.conflict[0] == other and self.meets(mine.conflict, world)
            if not {one, other} <= stays and (hates or (mine.api and mine.api == chosen[other].api)):
                return False
        return all(self.meets(need, world) for name in chosen.keys() - stays for need in chosen[name].needs)

    def conditions(self):
        case = self.case
        names = [name for name in (*self.order, *sorted(case.installed.keys() - case.wants)) if name in case.installed]
        running = [
            (name, need)
            for name in names
            for need in sorted(case.releases[name][case.installed[name]].needs, key=lambda n: (n[0] == "api", n))
        ]
        yield from (pair for pair in running if self.meets(pair[1], case.installed))
        yield from ((name, None) for name in self.order if name in case.installed)
        yield from running
        yield from ((name, None) for name in self.order if name not in case.installed)

    def holds(self, condition, world):
        name, need = condition
        if need is None:
            return world.get(name) in self.steps[name]
        if self.meets(need, self.case.installed):
            world = {n: version for n, version in world.items() if n in self.case.wants or n in self.case.installed}
        return world[name] != self.case.installed[name] or self.meets(need, world)

    def best(self):
        met = [name for name in self.order if (name, None) in self.admitted]
        world = min(self.worlds, key=lambda world: [self.steps[name].index(world[name]) for name in met])
        return {name: world[name] for name in met}


def compare(case):
    decision, oracle = solved(case), BruteForce(case)
    world = {name: int(version.partition(".")[0]) for name, version in decision.versions.items()}
    met = {c.name: world[c.name] for c in decision.choices if c.name in case.wants and c.action != "refuse"}
    assert met == oracle.best()
    assert world in oracle.worlds
    for added in world.keys() - case.wants.keys() - case.installed.keys():
        assert {name: version for name, version in world.items() if name != added} not in oracle.worlds
    for choice in decision.choices:
        assert not choice.wanted_by or choice.name not in case.wants
        assert bool(choice.conflict) == (choice.action == "refuse")
        assert all(loss.causes for loss in choice.lost)
        if choice.name in met:
            steps = oracle.steps[choice.name]
            explained = {version for loss in choice.lost for version in loss.versions}
            assert {f"{v}.0.0" for v in steps[: steps.index(met[choice.name])]} <= explained


quick = settings(max_examples=400, derandomize=True, deadline=None)


@quick
@given(st.integers())
def test_agrees_with_brute_force(seed):
    compare(make_case(seed))


@pytest.mark.parametrize("longest_jump", [0, 16])
def test_agrees_with_brute_force_on_deeper_searches(monkeypatch, longest_jump):
    monkeypatch.setattr(search, "_LONGEST_JUMP", longest_jump)
    for seed in range(40):
        compare(make_case(seed, packages=6, versions=4))


@settings(quick, max_examples=100)
@given(st.integers(), st.randoms())
def test_the_order_of_a_catalog_changes_no_byte(seed, chance):
    case = make_case(seed)
    blobs = blobs_of(case)
    for listed in (blobs, *(blob.get("entries", []) for blob in blobs)):
        chance.shuffle(listed)
    assert canonical(solved(case, blobs)) == canonical(solved(case))


@settings(quick, max_examples=100)
@given(st.integers())
def test_groups_decide_apart_as_they_do_together(seed):
    request, snapshots = offline(*arguments(make_case(seed)), Facts())
    apart = [choice for part in split(request, snapshots) for choice in decide(part.request, snapshots).choices]
    assert tuple(sorted(apart, key=lambda choice: choice.name)) == decide(request, snapshots).choices


def fingerprint():
    return digest_of([solved(make_case(seed, packages=8, versions=5)) for seed in range(150)])


def test_the_hash_seed_changes_no_byte():
    script = "from tests.unit.test_resolve_properties import fingerprint; print(fingerprint())"
    others = {run(sys.executable, "-c", script, env={"PYTHONHASHSEED": seed}).stdout.strip() for seed in ("1", "2")}
    assert others == {fingerprint()}
