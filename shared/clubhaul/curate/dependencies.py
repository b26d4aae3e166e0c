"""Ask the resolver what a kept bundle needs, so that curation and installation never disagree.

It is shown ever wider views of the source, and the first that installs the bundle counts: what the rules select,
then other packages too, then any version that suits the platforms, then everything.
"""

from collections.abc import Callable, Mapping
from functools import cached_property

from msgspec.structs import replace

from clubhaul.catalog import Bundle, Catalog, Package
from clubhaul.catalog.constraints import traits_of
from clubhaul.catalog.providers import providers_in
from clubhaul.curate.rules import Kept, Rules
from clubhaul.resolve import Decision, Want, dependencies_of, resolve


class Providers:
    def __init__(self, packages: Mapping[str, Package], selected: Kept, rules: Rules) -> None:
        self._packages, self._selected, self._rules = packages, selected, rules
        # Dependencies whose own dependencies were all named together with them.
        self._covered: set[tuple[str, str]] = set()

    def of(self, bundle: Bundle) -> tuple[list[Bundle], str]:
        """The other bundles that installing this one takes, or else why it cannot be installed.

        A bundle that an earlier answer has covered gets an empty one, or a long chain would cost its square.
        """
        if not traits_of(bundle).needs or (bundle.package, bundle.name) in self._covered:
            return [], ""
        for view in self._views:
            decision = dependencies_of([Catalog("source", view)], bundle)
            if decision.ok:
                others = [chosen for chosen in _chosen(decision) if chosen.package != bundle.package]
                self._covered |= _unconstrained(others, view)
                return others, ""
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


def _unconstrained(chosen: list[Bundle], view: Mapping[str, Package]) -> set[tuple[str, str]]:
    """Those that got their first choice for every need, as did their providers. Alone, they would take the same."""
    found = {(bundle.package, bundle.name) for bundle in chosen}
    # For each bundle, those whose first choice it is.
    preferring: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for bundle in chosen:
        for need in traits_of(bundle).needs:
            offered = providers_in(view).meeting(need) if need.kind in ("package", "api") else []
            first = (offered[0][1].package, offered[0][1].name) if offered else ("", "")
            preferring.setdefault(first, []).append((bundle.package, bundle.name))
    constrained = [first for first in preferring if first not in found]
    for key in constrained:
        constrained += [dependent for dependent in preferring.get(key, ()) if dependent in found]
        found.difference_update(preferring.get(key, ()))
    return found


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
