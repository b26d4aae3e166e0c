"""Cut a catalog down, then add back what keeps it installable, upgradable and valid.

Each addition can call for others: a step of an upgrade path has dependencies, and a dependency can be a second
head. So the three passes repeat until nothing is added.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from functools import lru_cache, partial
from typing import Literal

from clubhaul.catalog import Bundle, Package
from clubhaul.catalog.charts import is_chart, stepping_stones
from clubhaul.catalog.model import Record
from clubhaul.curate.channels import Place, cheapest_paths, reconnect
from clubhaul.curate.dependencies import Providers
from clubhaul.curate.rules import Kept, NoMatchError, Rules, Running, entries_of, installed_bundle, select, top_of
from clubhaul.resolve.graph import graph_of

Why = Literal["dependency", "upgradePath", "connection"]

# The price of a step: any number of new bundles is better than one that cannot run on the platforms.
_NEW_CHANNEL, _NEW_BUNDLE, _UNSUITED = 1, 10**4, 10**8


class Addition(Record, frozen=True):
    package: str
    channel: str
    bundle: str
    why: Why
    reason: str


class KeptPackage(Record, frozen=True):
    default_channel: str
    channels: dict[str, tuple[str, ...]]

    @property
    def bundles(self) -> set[str]:
        return {name for names in self.channels.values() for name in names}


class Curation(Record, frozen=True, omit_defaults=False):
    packages: dict[str, KeptPackage]
    added: tuple[Addition, ...]
    warnings: tuple[str, ...]

    @property
    def bundle_count(self) -> int:
        return sum(len(package.bundles) for package in self.packages.values())


def curate(packages: Mapping[str, Package], rules: Rules, *, strict: bool = True) -> Curation:
    """Choose the entries of a curated catalog. The order of the rules makes no difference.

    A rule that keeps nothing is a NoMatchError, so that a typo cannot shrink a catalog unnoticed. Unless `strict`,
    it is only a warning while other rules keep something.
    """
    kept, faults = select(packages, rules)
    if faults and strict:
        raise NoMatchError("\n".join(faults))
    return _Curator(packages, rules, kept, set(faults)).run()


class _Curator:
    def __init__(self, packages: Mapping[str, Package], rules: Rules, kept: Kept, warnings: set[str]) -> None:
        self.packages, self.rules, self.kept, self.warnings = packages, rules, kept, warnings
        self.selected: Kept = {name: {c: set(n) for c, n in kept.items()} for name, kept in self.kept.items()}
        self.providers = Providers(packages, self.selected, rules)
        self.added: list[Addition] = []
        self.resolved: set[tuple[str, str]] = set()
        # Where installed versions must be able to go, besides the heads.
        self.goals = {
            name: {Place(channel, top_of(packages[name], channel, names)) for channel, names in channels.items()}
            for name, channels in self.kept.items()
        }
        self.installed = sorted(set(rules.installed), key=lambda r: (r.package, r.version, r.bundle, r.channels))

    def run(self) -> Curation:
        size = -1
        while size < len(self.added):
            size = len(self.added)
            self._add_dependencies()
            for running in self.installed:
                self._add_paths(running)
            # Reconnecting comes last, because the other additions may close the gaps.
            if size == len(self.added):
                self._reconnect()
            if size == len(self.added):
                for bundle in self.providers.together():
                    self._add_provider(bundle, "the kept packages need it to be installed together")
        self.warnings.update(self._remaining_problems())
        kept = {name: self._finish(name) for name in sorted(self.kept)}
        return Curation(kept, tuple(self.added), tuple(sorted(self.warnings)))

    def _bundles(self, package: str) -> set[str]:
        return set().union(*self.kept.get(package, {}).values())

    def _add(self, package: str, place: Place, why: Why, reason: str) -> None:
        names = self.kept.setdefault(package, {}).setdefault(place.channel, set())
        if place.bundle in names:
            return
        names.add(place.bundle)
        self.added.append(Addition(package, place.channel, place.bundle, why, reason))
        if not self.rules.suits(self.packages[package].bundles[place.bundle]):
            platforms = " or ".join(self.rules.platforms)
            self.warnings.add(f"{place.bundle} does not declare {platforms}, but is kept because {reason}.")

    def _add_dependencies(self) -> None:
        while fresh := sorted({(p, name) for p in self.kept for name in self._bundles(p)} - self.resolved):
            self.resolved.update(fresh)
            for package, name in fresh:
                needed, refusal = self.providers.of(self.packages[package].bundles[name])
                if refusal:
                    self.warnings.add(f"{name} is kept, but the source cannot install it either. {refusal}")
                for bundle in needed:
                    self._add_provider(bundle, f"{name} needs it")

    def _add_provider(self, bundle: Bundle, reason: str) -> None:
        package, kept = self.packages[bundle.package], self.kept.get(bundle.package, {})
        named = self.selected.get(package.name, {})
        channel = min(
            (channel for channel in package.channels if graph_of(package, (channel,)).only(bundle)),
            key=lambda c: (bundle.name not in kept.get(c, ()), c not in named, c != package.default_channel, c),
        )
        self.goals.setdefault(package.name, set()).add(Place(channel, bundle.name))
        self._add(package.name, Place(channel, bundle.name), "dependency", reason)

    def _step_cost(self, package: Package, place: Place) -> int:
        kept = self.kept[package.name]
        if place.bundle in kept.get(place.channel, ()):
            return 0
        bundle = package.bundles[place.bundle]
        price = (
            _NEW_BUNDLE
            if self.rules.suits(bundle) and not (is_chart(bundle) and bundle.order.is_prerelease)
            else _UNSUITED
        )
        return price + _NEW_CHANNEL * (place.channel not in kept)

    def _add_paths(self, running: Running) -> None:
        if running.package not in self.kept:
            return
        package = self.packages[running.package]
        if (start := installed_bundle(package, running)) is None:
            return
        tops = {Place(channel, top_of(package, channel, names)) for channel, names in self.kept[package.name].items()}
        goals = sorted(tops | self.goals[package.name], key=lambda goal: (package.bundles[goal.bundle].order, goal))

        @lru_cache(8)
        def search(channels: tuple[str, ...], added: int) -> dict[str, tuple[Place, ...]]:
            """Prices change only with an addition."""
            return cheapest_paths(package, channels, start, partial(self._step_cost, package))

        walked: dict[tuple[str, ...], set[Place]] = defaultdict(set)
        for goal in goals:
            if running.channels and goal.channel not in running.channels:
                continue
            # Whoever follows only the goal's channel needs a path within it.
            for channels in ((goal.channel,), tuple(running.channels)):
                if (path := search(channels, len(self.added)).get(goal.bundle)) is not None:
                    reason = f"the installed {start.version} reaches {package.bundles[goal.bundle].version} through it"
                    known = next((n for n in range(len(path), 0, -1) if path[n - 1] in walked[channels]), 0)
                    walked[channels].update(path[known:])
                    for place in path[known:]:
                        self._add(package.name, place, "upgradePath", reason)
                    break

    def _reconnect(self) -> None:
        for name in sorted(self.kept):
            package = self.packages[name]
            for channel, names in sorted(self.kept[name].items()):
                for bundle in sorted(self._connections(package, channel, names) or ()):
                    reason = f"it reconnects the channel {channel}, which would have more than one head without it"
                    self._add(name, Place(channel, bundle), "connection", reason)

    def _connections(self, package: Package, channel: str, names: Set[str]) -> set[str] | None:
        if is_chart(package):
            return stepping_stones(package, names)
        return reconnect(entries_of(package, channel), names, partial(self._reconnect_cost, package))

    def _reconnect_cost(self, package: Package, names: Set[str]) -> tuple[object, ...]:
        bundles = [package.bundles[name] for name in names]
        highest = max(package.bundles[goal.bundle].order for goal in self.goals[package.name])
        return (
            len(names - self._bundles(package.name)),
            sum(not self.rules.suits(bundle) for bundle in bundles),
            sum(bundle.order > highest for bundle in bundles),
        )

    def _remaining_problems(self) -> Iterator[str]:
        """What could not be put right."""
        for name, channels in self.kept.items():
            for channel, names in channels.items():
                if self._connections(self.packages[name], channel, names) is None:
                    yield f"The channel {channel} of {name} is not connected in the source either. Correct it there."
        if self.rules.keeps_every_package:
            yield from (f"{p.name} is left out. {p.problem}" for p in self.packages.values() if p.problem)
        for running in self.installed:
            label = f"The installed {running.package} {running.version or running.bundle}"
            if running.package not in self.kept:
                yield f"{label} gets no upgrades, because its package is not kept."
            elif (start := installed_bundle(package := self.packages[running.package], running)) is None:
                yield f"{label} is not in the catalog, and its version is unknown. Name the version."
            elif (kept := self._bundles(package.name)).isdisjoint(
                cheapest_paths(package, running.channels, start, lambda _: 0)
            ) and any(package.bundles[name].order > start.order for name in kept):
                yield f"{label} is stranded: the source has no path from it to a kept bundle either."

    def _finish(self, name: str) -> KeptPackage:
        package, kept = self.packages[name], self.kept[name]
        asked = sorted({keep.default_channel for keep in self.rules.keep if keep.package == name} - {""})
        if asked and asked[0] not in kept:
            raise NoMatchError(f"{name} cannot default to the channel {asked[0]}, which is not kept. Keep it too.")
        # Channels that only hold additions are no place to send a new install.
        choices = sorted(self.selected.get(name) or kept)
        highest = max(choices, key=lambda c: package.bundles[top_of(package, c, kept[c])].order)
        default = asked[0] if asked else package.default_channel if package.default_channel in kept else highest
        return KeptPackage(default, {channel: tuple(sorted(kept[channel])) for channel in sorted(kept)})
