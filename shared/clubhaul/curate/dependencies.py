"""Ask the resolver what a kept bundle needs, so that curation and installation never disagree.

It is shown ever wider views of the source, and the first that installs the bundle counts: what the rules select,
then other packages too, then any version that suits the platforms, then everything.
"""

from collections.abc import Callable, Mapping
from functools import cached_property

from msgspec.structs import replace

from clubhaul.catalog import Bundle, Catalog, Package
from clubhaul.catalog.constraints import traits_of
from clubhaul.curate.rules import Rules
from clubhaul.curate.selection import Kept
from clubhaul.resolve import Decision, Want, dependencies_of, resolve


class Providers:
    def __init__(self, packages: Mapping[str, Package], selected: Kept, rules: Rules) -> None:
        self._packages, self._selected, self._rules = packages, selected, rules

    def of(self, bundle: Bundle) -> tuple[list[Bundle], str]:
        """The other bundles that installing this one takes, or else why it cannot be installed."""
        if not traits_of(bundle).needs:
            return [], ""
        for view in self._views:
            decision = dependencies_of([Catalog("source", view)], bundle)
            if decision.ok:
                return [chosen for chosen in _chosen(decision) if chosen.package != bundle.package], ""
        return [], decision.explain()

    def together(self) -> list[Bundle]:
        """What the named packages take when all are installed, which may be a version that none takes alone."""
        named = () if self._rules.keeps_every_package or len(self._selected) == 1 else self._narrowed.values()
        if not any(traits_of(bundle).needs for package in named for bundle in package.bundles.values()):
            return []
        decision = resolve([Catalog("source", self._views[1])], [Want(package.name) for package in named])
        return _chosen(decision)

    @cached_property
    def _narrowed(self) -> dict[str, Package]:
        return {name: _cut(self._packages[name], _within(kept)) for name, kept in sorted(self._selected.items())}

    @cached_property
    def _views(self) -> list[Mapping[str, Package]]:
        if not self._rules.platforms:
            return [self._narrowed, {**self._packages, **self._narrowed}, self._packages]
        suited = {name: _cut(p, lambda _, bundle: self._rules.suits(bundle)) for name, p in self._packages.items()}
        return [self._narrowed, {**suited, **self._narrowed}, suited, self._packages]


def _chosen(decision: Decision) -> list[Bundle]:
    return [choice.bundle for choice in decision.choices if choice.bundle]


def _within(kept: Mapping[str, set[str]]) -> Callable[[str, Bundle], bool]:
    return lambda channel, bundle: bundle.name in kept.get(channel, ())


def _cut(package: Package, keeps: Callable[[str, Bundle], bool]) -> Package:
    channels = {
        channel: tuple(e for e in entries if e.name in package.bundles and keeps(channel, package.bundles[e.name]))
        for channel, entries in package.channels.items()
    }
    names = {entry.name for entries in channels.values() for entry in entries}
    return replace(
        package,
        channels={channel: entries for channel, entries in channels.items() if entries},
        bundles={name: bundle for name, bundle in package.bundles.items() if name in names},
    )
