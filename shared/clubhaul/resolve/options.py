"""The terms of the search. A slot is an extension, and an option is one bundle that could fill it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from msgspec.structs import replace

from clubhaul.catalog import Bundle, Package, Property
from clubhaul.catalog.cel import TooCostlyError
from clubhaul.catalog.charts import is_chart
from clubhaul.catalog.constraints import Need, passes, traits_of
from clubhaul.catalog.cost import SCANNING, too_costly
from clubhaul.catalog.providers import providers_in
from clubhaul.errors import InputError
from clubhaul.resolve.budget import affordable
from clubhaul.resolve.causes import Cause, namespaces, needed, worded
from clubhaul.resolve.fit import Cluster
from clubhaul.resolve.request import KNOWN_RULES, RULES, CatalogRef, Components, Installed, Request, Snapshots, Want


class World:
    """A request's catalogs, best first, and its cluster."""

    def __init__(self, request: Request, snapshots: Snapshots) -> None:
        if request.rules not in KNOWN_RULES:
            raise InputError(f"This release knows the rules 1 to {RULES}, and not {request.rules}. Upgrade Clubhaul.")
        self.rules = request.rules
        self.cluster = Cluster(request.facts)
        self.refs = sorted(request.catalogs, key=lambda ref: (-ref.priority, ref.name))
        self.loaded: list[tuple[CatalogRef, Mapping[str, Package]]] = [
            (ref, snapshots[ref.snapshot]) for ref in self.refs if ref.snapshot
        ]
        # Those of the request, once they are known.
        self.slots: Sequence[Slot] = ()

    def meeting(self, need: Need, packages: Mapping[str, Package]) -> list[tuple[str, Bundle]]:
        if not self.affords(need):
            raise too_costly()
        return providers_in(packages).meeting(need)

    def accepts(self, need: Need, bundle: Bundle) -> bool:
        return self.affords(need) and accepts(need, bundle)

    def affords(self, need: Need) -> bool:
        return self.rules == 1 or need.kind not in SCANNING or need in self._affordable

    @cached_property
    def _affordable(self) -> set[Need]:
        candidates = [[option.bundle for option in slot.domain] for slot in self.slots]
        return affordable(candidates, [packages for _, packages in self.loaded])


def accepts(need: Need, bundle: Bundle) -> bool:
    try:
        return passes(bundle, need)
    except TooCostlyError:
        return False


@lru_cache(maxsize=1024)
def _provided(api: str) -> Property:
    group_version, _, kind = api.partition(" ")
    group, _, version = group_version.rpartition("/")
    return Property("olm.gvk", {"group": group, "version": version, "kind": kind})


@dataclass(eq=False)
class Option:
    slot: "Slot"
    bundle: Bundle
    catalog: str
    components: Components = "All"
    watch: tuple[str, ...] = ()
    # The bundles after this one, up to the target. Worked out only for the option that is chosen.
    route: Callable[[], list[Bundle]] = list
    # For a dependency: the channel that it is taken from, and the namespace that it inherits.
    channel: str = ""
    namespace: str = ""
    # Its selector matches no namespace, so an empty `watch` does not mean all.
    idle: bool = False

    @cached_property
    def facts(self) -> Bundle:
        """The bundle as others see it. Each version of a chart is taken to provide the APIs that it does now."""
        if not (apis := self.slot.installed.apis if self.slot.installed else ()):
            return self.bundle
        return replace(self.bundle, properties=(*self.bundle.properties, *map(_provided, apis)))

    @cached_property
    def is_chart(self) -> bool:
        return is_chart(self.bundle) or self.facts is not self.bundle

    @property
    def label(self) -> str:
        return f"{self.slot.name} {self.bundle.version or self.bundle.name}"

    @property
    def needs(self) -> tuple[Need, ...]:
        if self.components == "APIs":
            return ()
        traits = traits_of(self.bundle)
        if self.components == "All":
            return traits.needs
        return traits.needs + tuple(Need("crd", api) for api in sorted(traits.apis))

    def covers(self, other: "Option") -> bool:
        """Whether it runs a controller that watches wherever the other does."""
        within = not self.watch or (bool(other.watch) and set(other.watch) <= set(self.watch))
        everywhere = other.idle or (within and not self.idle)
        return self.components != "APIs" and everywhere


@dataclass(eq=False, slots=True)
class Slot:
    name: str
    # For a package that nobody wants, only its name.
    want: Want
    wanted: bool = True
    installed: Installed | None = None
    # A package that would be added as a dependency.
    added: bool = False
    # What would meet the want, best first.
    options: list[Option] = field(default_factory=list)
    # What runs now. It is among the options only if it meets the want.
    stay: Option | None = None
    rollback: Option | None = None
    # Candidates that were ruled out before the search.
    excluded: list[tuple[Bundle, Cause]] = field(default_factory=list)
    # Why there are no more options than these.
    limits: list[Cause] = field(default_factory=list)

    @property
    def domain(self) -> list[Option]:
        return self.options if self.stay is None or self.stay in self.options else [*self.options, self.stay]


def clash(one: Option, other: Option) -> Cause | None:
    """Why the options of two slots cannot both be chosen. What already runs side by side may go on doing so."""
    if one is one.slot.stay and other is other.slot.stay:
        return None
    if one.slot.name > other.slot.name:
        one, other = other, one
    names = one.slot.name, other.slot.name
    mine, theirs = traits_of(one.facts), traits_of(other.facts)
    same = bool(one.bundle.package) and one.bundle.package == other.bundle.package
    # As with Helm, a chart can have several releases, of which one at most has its CRDs.
    same = same and not (is_chart(one.bundle) and is_chart(other.bundle))
    if "Controller" not in (one.components, other.components):
        if one.is_chart != other.is_chart and (same or kinds(mine.apis) & kinds(theirs.apis)):
            first, second = sorted((one.slot, other.slot), key=lambda slot: not slot.installed)
            what = one.bundle.package if same else min(kinds(mine.apis) & kinds(theirs.apis))
            return Cause("one-owner", first.name, what, second.name)
        if same:
            kind = "one-bundle" if one.slot.added else "one-extension"
            return Cause(kind, names[0], one.bundle.package, names[1])
        if not mine.apis.isdisjoint(theirs.apis):
            return Cause("one-provider", names[0], min(mine.apis & theirs.apis), names[1])
    elif "APIs" not in (one.components, other.components) and (same or kinds(mine.apis) & kinds(theirs.apis)):
        shared = set(one.watch) & set(other.watch) if one.watch and other.watch else {*one.watch, *other.watch}
        if not (one.idle or other.idle) and (shared or not (one.watch or other.watch)):
            return worded("overlap", names[0], namespaces(sorted(shared)), names[1])
    for source, target, traits in ((one, other, mine), (other, one, theirs)):
        for need in traits.conflicts:
            if passes(target.bundle, need):
                return worded("conflicts", source.slot.name, needed(need))
    return None


def crds_of(option: Option) -> set[str]:
    """The kinds that it defines. A CRD has one owner for all its versions."""
    return set() if option.components == "Controller" else kinds(traits_of(option.facts).apis)


def kinds(apis: frozenset[str]) -> set[str]:
    """APIs without their versions."""
    return {f"{api.rpartition('/')[0]} {api.rpartition(' ')[2]}" for api in apis}
