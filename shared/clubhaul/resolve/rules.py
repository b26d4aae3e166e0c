"""What options demand of each other and which exclude each other, worked out as the search asks."""

from collections.abc import Iterator, Sequence

from clubhaul.catalog import Bundle
from clubhaul.catalog.cel import TooCostlyError
from clubhaul.catalog.charts import is_chart
from clubhaul.catalog.constraints import Need, Traits, merge_traits, traits_of
from clubhaul.catalog.providers import package_traits
from clubhaul.resolve.causes import Cause, namespaces, prose, worded
from clubhaul.resolve.fit import watched
from clubhaul.resolve.options import Option, Slot, World, accepts, clash, kinds
from clubhaul.resolve.request import Want
from clubhaul.resolve.search import Demand, Tag


def contested(package: str, traits: Traits) -> list[str]:
    """Names over which two slots could clash: packages, and APIs without their versions."""
    return [name for name in (package, *(need.name for need in traits.conflicts), *sorted(kinds(traits.apis))) if name]


def slot_names(slot: Slot) -> list[str]:
    bundles = [option.facts for option in slot.domain]
    return [
        *sorted({bundle.package for bundle in bundles} - {""}),
        *contested(slot.want.package, merge_traits(bundles)),
    ]


def fulfils(provider: Option, need: Need, dependent: Option) -> bool:
    if need.kind == "crd":
        return provider.components != "Controller" and need.name in traits_of(provider.facts).apis
    return provider.covers(dependent) and accepts(need, provider.facts)


class GroupRules:
    def __init__(self, slots: Sequence[Slot], world: World) -> None:
        self.world, self.given = world, list(slots)
        self.slots = {slot.name: slot for slot in slots}
        # Why bundles that pass a need could not be added for it.
        self.turned_down: dict[tuple[str, Need], dict[Cause, None]] = {}
        self._by_name: dict[str, dict[Slot, None]] = {}
        self._names: dict[Slot, list[str]] = {}
        self._added: dict[tuple[str, str, str, tuple[str, ...]], Option] = {}
        self._demands: dict[Option, list[Demand]] = {}
        self._providers: dict[object, list[Option]] = {}
        for slot in slots:
            self._enlist(slot, slot_names(slot))
        self._taken = {slot.want.package for slot in slots} | {o.bundle.package for s in slots for o in s.domain}
        running = [slot.stay.facts for slot in slots if slot.stay and slot.stay.components != "Controller"]
        self._served = (world.cluster.apis or frozenset()) - merge_traits(running).apis
        self._unmanaged = self._served - set(world.cluster.facts.managed_apis)

    def _enlist(self, slot: Slot, names: list[str]) -> None:
        self._names[slot] = names
        for name in names:
            self._by_name.setdefault(name, {})[slot] = None

    def neighbours(self, slot: Slot) -> list[Slot]:
        near = dict.fromkeys(other for name in self._names[slot] for other in self._by_name[name])
        return [other for other in near if other is not slot]

    def rivals(self, option: Option) -> Iterator[tuple[Tag, Option]]:
        one = Tag("one", option.slot.name)
        yield from ((one, other) for other in option.slot.domain if other is not option)
        for slot in self.neighbours(option.slot):
            for other in slot.domain:
                if cause := clash(option, other):
                    yield Tag("clash", "", cause=cause), other

    def demands(self, option: Option) -> list[Demand]:
        if (demands := self._demands.get(option)) is None:
            kind = "running-need" if option is option.slot.stay else "need"
            demands = self._demands[option] = [
                Demand(Tag(kind, option.slot.name, need), self._offering(need, option))
                for need in option.needs
                if not self._cluster_meets(need)
            ]
        return demands

    def _cluster_meets(self, need: Need) -> bool:
        return need.name in {"api": self._unmanaged, "crd": self._served}.get(need.kind, ())

    def near(self, need: Need) -> list[Slot]:
        """The extensions that could have to do with a need."""
        if need.kind not in ("package", "api", "crd"):
            return self.given
        name = need.name if need.kind == "package" else kinds(frozenset([need.name])).pop()
        return [slot for slot in self._by_name.get(name, ()) if not slot.added]

    def _offering(self, need: Need, dependent: Option) -> list[Option]:
        slot = dependent.slot
        may_add = need.kind != "crd" and not (slot.installed and slot.installed.manager)
        namespace = dependent.namespace or slot.want.namespace
        key = need, dependent.catalog, dependent.watch, dependent.idle, namespace, may_add, dependent is slot.stay
        if (found := self._providers.get(key)) is None:
            near = self.near(need) if self.world.affords(need) else ()
            found = [option for other in near for option in other.domain if fulfils(option, need, dependent)]
            # What works today is never handed over to a package that nobody has asked for.
            if may_add and not (dependent is slot.stay and any(option is option.slot.stay for option in found)):
                found += self._addable(need, dependent, Want("", namespace=namespace))
            self._providers[key] = found
        return found

    def _addable(self, need: Need, dependent: Option, inherited: Want) -> Iterator[Option]:
        refusals = self.turned_down.setdefault((dependent.catalog, need), {})
        for ref, packages in sorted(self.world.loaded, key=lambda pair: pair[0].name != dependent.catalog):
            try:
                found = self.world.meeting(need, packages)
            except TooCostlyError as error:
                refusals[worded("unreadable", prose("a constraint"), prose(str(error)))] = None
                return
            for channel, bundle in found:
                if bundle.package in self._taken or is_chart(bundle):
                    continue
                if cause := self.world.cluster.incompatibility(bundle, inherited):
                    refusals[cause] = None
                    continue
                option = self._add(bundle, ref.name, channel, inherited)
                if option.covers(dependent):
                    yield option
                else:
                    refusals[worded("scope", bundle.package, namespaces(dependent.watch))] = None

    def _add(self, bundle: Bundle, catalog: str, channel: str, inherited: Want) -> Option:
        package, watch = bundle.package, watched(bundle, inherited)
        if (option := self._added.get(key := (catalog, package, bundle.name, watch))) is None:
            name = package
            # An extension of another package may have that name.
            while (slot := self.slots.get(name)) and not (slot.added and slot.want.package == package):
                name += "-dependency"
            if slot is None:
                slot = self.slots[name] = Slot(name, Want(package), wanted=False, added=True)
                offered = [package_traits(found[package]) for _, found in self.world.loaded if package in found]
                self._enlist(slot, [name for traits in offered for name in contested(package, traits)])
            option = Option(slot, bundle, catalog, watch=watch, channel=channel, namespace=inherited.namespace)
            slot.options.append(self._added.setdefault(key, option))
        return option
