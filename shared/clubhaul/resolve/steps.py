"""Put a solution in order: who provides for whom, who moves first, and who waits for a partner."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from clubhaul.resolve.causes import Cause, needed, versions, worded
from clubhaul.resolve.change_control import is_approved
from clubhaul.resolve.options import Option, Slot, clash, crds_of
from clubhaul.resolve.rules import GroupRules
from clubhaul.resolve.search import Demand


class Steps:
    def __init__(self, rules: GroupRules, chosen: Mapping[str, Option]) -> None:
        self.rules, self.chosen = rules, chosen
        self.providers = {name: self.providers_of(option) for name, option in chosen.items()}
        self._dependents: dict[str, list[Option]] = {}
        for name, providers in self.providers.items():
            for provider in providers:
                self._dependents.setdefault(provider, []).append(chosen[name])
        self.moving = {name: option for name, option in chosen.items() if option is not option.slot.stay}
        # For each move, the moves without which it would break something.
        self.relies: dict[str, set[str]] = {name: set() for name in chosen}
        handovers = {name: self._link(name, option) for name, option in self.moving.items()}
        for name, option in chosen.items():
            self._protect(name, option)
        order = {name: {*self.providers[name], *handovers.get(name, ())} for name in chosen}
        cycle = _cycles(order)
        self.after = {name: tuple(sorted(o for o in order[name] if cycle[o] != cycle[name])) for name in chosen}
        self.missing = {name: self._missing(name) for name, o in chosen.items() if not o.slot.want.add_dependencies}
        self.held = self._held()

    def providers_of(self, option: Option) -> tuple[str, ...]:
        names = set()
        for demand in self.rules.demands(option):
            meeting = [o for o in demand.options if self.chosen.get(o.slot.name) is o or o is option]
            if meeting and option not in meeting:
                names.add(meeting[0].slot.name)
        return tuple(sorted(names - {option.slot.name}))

    def partners_of(self, name: str) -> tuple[str, ...]:
        """The upgrades that a move relies on, directly or through each other, and that it does not wait for."""
        found = [name]
        for member in found:
            found += sorted(self.relies[member] & self.moving.keys() - {*found, *self.after[name]})
        return tuple(sorted(other for other in found[1:] if self.moving[other].slot.stay))

    def _link(self, name: str, option: Option) -> list[str]:
        for demand in self.rules.demands(option):
            meeting = self._meeting(demand)
            safe = any(o is option or (o.slot.stay and o.slot.stay in demand.options) for o in meeting)
            if meeting and not safe:
                self.relies[name].add(meeting[0].slot.name)
        near = self.rules.neighbours(option.slot)
        handovers = [slot.name for slot in near if self._makes_way(slot, option)]
        self.relies[name].update(handovers)
        return handovers

    def _makes_way(self, slot: Slot, option: Option) -> bool:
        """Whether another extension's move gives up something that the option takes."""
        if slot.name not in self.moving or not slot.stay:
            return False
        dropped = crds_of(slot.stay) - crds_of(self.moving[slot.name]) if self.rules.world.rules >= 2 else set()
        return bool(clash(option, slot.stay) or dropped & crds_of(option))

    def _protect(self, name: str, option: Option) -> None:
        """A provider that moves away from what a running bundle needs relies on whatever makes up for that."""
        for demand in self.rules.demands(option.slot.stay) if option.slot.stay else ():
            present = [o.slot.name for o in demand.options if o is o.slot.stay]
            future = [o.slot.name for o in demand.options if self.chosen.get(o.slot.name) is o]
            if set(present).isdisjoint(future):
                for provider in present:
                    self.relies[provider].add(name if name in self.moving or not future else future[0])

    def obstacle(self, option: Option) -> tuple[int, Cause] | None:
        """Where a path must end so that each dependent, at its own target, still has what it needs."""
        path, found = [option.bundle, *option.route()], []
        for dependent in self._dependents.get(option.slot.name, ()) if path[1:] else ():
            last = replace(dependent, bundle=[dependent.bundle, *dependent.route()][-1])
            shared = [d for d in self.rules.demands(dependent) if self._meeting(d) != [option]]
            for need in (need for need in last.needs if all(need != demand.tag.need for demand in shared)):
                test = need._replace(kind="api") if need.kind == "crd" else need
                fitting = [place for place, bundle in enumerate(path) if self.rules.world.accepts(test, bundle)]
                if fitting and fitting[-1] < len(path) - 1:
                    subject = versions([last.bundle.version or last.bundle.name], of=last.slot.name)
                    found.append((fitting[-1], worded("needs", subject, needed(test))))
        return min(found, key=lambda pair: pair[0], default=None)

    def _meeting(self, demand: Demand) -> list[Option]:
        return [option for option in demand.options if self.chosen.get(option.slot.name) is option]

    def added_for(self, names: Iterable[str]) -> list[str]:
        """The added packages that some extensions need, directly or through each other."""
        found: dict[str, None] = {}
        queue = list(names)
        for name in queue:
            fresh = [p for p in self.providers[name] if self.chosen[p].slot.added and p not in found]
            found.update(dict.fromkeys(fresh))
            queue += fresh
        return list(found)

    def _missing(self, name: str) -> tuple[str, ...]:
        options = [self.chosen[added] for added in sorted(self.added_for([name]))]
        return tuple(f"{o.bundle.package}/{o.channel}@{o.bundle.version}" for o in options)

    def _held(self) -> dict[str, Cause]:
        """The moves that must wait, each with the cause. One that only lacks its own approval is still proposed."""
        held = {n: Cause("missing", n, ", ".join(wants)) for n, wants in self.missing.items() if wants}
        held = {name: cause for name, cause in held.items() if name in self.moving}
        unapproved = {n: Cause("unapproved", n, o.bundle.version) for n, o in self.moving.items() if not is_approved(o)}
        dependents: dict[str, list[str]] = {}
        for name in self.moving:
            for other in sorted(self.relies[name]):
                dependents.setdefault(other, []).append(name)
        for causes in (dict(held), unapproved):
            queue = list(causes.items())
            for name, cause in queue:
                for dependent in dependents.get(name, ()):
                    if dependent not in held and dependent not in causes:
                        held[dependent] = cause
                        queue.append((dependent, cause))
        return held


def _cycles(edges: Mapping[str, set[str]]) -> dict[str, str]:
    """A name for the strongly connected component of each node, by Kosaraju's two passes."""
    finished: list[str] = []
    seen: set[str] = set()
    stack = [(name, False) for name in edges]
    while stack:
        name, done = stack.pop()
        if done:
            finished.append(name)
        elif name not in seen:
            seen.add(name)
            stack += [(name, True), *((other, False) for other in edges[name])]
    backward: dict[str, list[str]] = {name: [] for name in edges}
    for name, others in edges.items():
        for other in others:
            backward[other].append(name)
    component: dict[str, str] = {}
    for root in reversed(finished):
        queue = [root]
        for name in queue:
            if name not in component:
                component[name] = root
                queue += backward[name]
    return component
