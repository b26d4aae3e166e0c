"""Split slots into groups that no dependency, conflict or API links, so that each is solved and recorded alone."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from clubhaul.catalog.cel import TooCostlyError
from clubhaul.catalog.constraints import Need
from clubhaul.catalog.providers import package_traits
from clubhaul.resolve.options import Slot, World, kinds
from clubhaul.resolve.rules import contested, slot_names


@dataclass
class Group:
    slots: list[Slot] = field(default_factory=list)
    # The packages and versionless APIs that its outcome can depend on.
    names: set[str] = field(default_factory=set)
    # Whether it has a need, such as for a label, that a bundle of any name may meet.
    is_open: bool = False


class _Links:
    """Union-find over slots, names and needs."""

    def __init__(self, slots: Sequence[Slot], world: World) -> None:
        self.slots, self.world = slots, world
        self.parent: dict[object, object] = {}
        self.followed: set[object] = {slot.want.package for slot in slots}
        self.open_needs: list[Need] = []
        self.queue: list[tuple[object, Need]] = []
        for slot in slots:
            self.join(slot, *slot_names(slot))
            self.queue += [(slot, need) for need in {need for option in slot.domain for need in option.needs}]
        while self.queue:
            owner, need = self.queue.pop()
            self.join(owner, need)
            if need not in self.followed:
                self.followed.add(need)
                self._follow(need)

    def _follow(self, need: Need) -> None:
        if need.kind == "package":
            self.join(need, need.name)
        elif need.kind in ("api", "crd"):
            self.join(need, *kinds(frozenset([need.name])))
        else:
            self.open_needs.append(need)
            self.join(
                need, *(s for s in self.slots if any(self.world.accepts(need, option.facts) for option in s.domain))
            )
        if need.kind == "crd":
            return
        for _, packages in self.world.loaded:
            with suppress(TooCostlyError):
                for name in {bundle.package for _, bundle in self.world.meeting(need, packages)}:
                    self.join(need, name)
                    self._enter(name)

    def _enter(self, package: str) -> None:
        if package in self.followed:
            return
        self.followed.add(package)
        for _, packages in self.world.loaded:
            if package in packages:
                traits = package_traits(packages[package])
                self.join(package, *contested(package, traits))
                self.queue += [(package, need) for need in traits.needs]

    def root(self, item: object) -> object:
        parent = self.parent
        while (above := parent.setdefault(item, item)) != item:
            parent[item] = item = parent[above]
        return item

    def join(self, first: object, *others: object) -> None:
        root = self.root(first)
        for other in others:
            self.parent[self.root(other)] = root


def groups_of(slots: Sequence[Slot], world: World) -> list[Group]:
    links = _Links(slots, world)
    groups: dict[object, Group] = {}
    for slot in slots:
        groups.setdefault(links.root(slot), Group()).slots.append(slot)
    for item in list(links.parent):
        if isinstance(item, str):
            groups[links.root(item)].names.add(item)
    for need in links.open_needs:
        groups[links.root(need)].is_open = True
    return list(groups.values())
