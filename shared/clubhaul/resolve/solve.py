"""Solve one group: admit its wants in the order in which they win, and refuse alone each that cannot join."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from clubhaul.resolve.options import Option, Slot, World
from clubhaul.resolve.rules import GroupRules
from clubhaul.resolve.search import Budget, Demand, GaveUpError, Search, Tag

# One search may take this many steps, and as many more for each option of the group's extensions.
STEPS = 1_000_000
STEPS_PER_OPTION = 50
# All the searches of a group together may take this many times that.
_SEARCHES = 4


@dataclass
class Solution:
    rules: GroupRules
    steps: int
    # By slot name. A slot that is refused and not installed has none.
    chosen: dict[str, Option] = field(default_factory=dict)
    search: Search | None = None
    # Each want or running need that could not be admitted, with the search that shows it, or None if that gave up.
    dropped: dict[Tag, Search | None] = field(default_factory=dict)


def roots(slots: Sequence[Slot], admitted: Collection[Tag]) -> list[Demand]:
    """For each slot what its want demands, or else that something stays installed."""
    demands = []
    for slot in slots:
        if (tag := Tag("want", slot.name)) in admitted:
            demands.append(Demand(tag, slot.options))
        elif slot.stay:
            demands.append(Demand(Tag("installed", slot.name), slot.domain))
    return demands


def solve(slots: Sequence[Slot], world: World) -> Solution:
    steps = STEPS + STEPS_PER_OPTION * sum(len(slot.options) for slot in slots)
    solution = Solution(GroupRules(slots, world), steps)
    total = Budget(steps * _SEARCHES)

    def attempt(tags: list[Tag]) -> tuple[Search | None, bool]:
        admitted = set(tags)
        budget = Budget(given := min(steps, total.left))
        search = Search(
            solution.rules, roots(slots, admitted), budget, lambda tag: tag.kind != "running-need" or tag in admitted
        )
        try:
            return search, search.run()
        except GaveUpError:
            return None, False
        finally:
            total.left -= given - max(budget.left, 0)

    # The first `known` can hold together. Each round finds the shortest longer run that cannot, and drops its last.
    tags, known = _in_order(slots, solution.rules), 0
    while True:
        size, failing, failure = len(tags), len(tags) + 1, None
        while True:
            search, solved = attempt(tags[:size])
            if solved:
                solution.search, known = search, size
            else:
                facts = search.proof().facts if search else tags[:size]
                failing, failure = max((n for n, tag in enumerate(tags[:size], 1) if tag in facts), default=0), search
            if failing <= known + 1:
                break
            size = failing - 1 if failure else (known + failing) // 2
        if known == len(tags):
            break
        solution.dropped[tags.pop(known)] = failure
    if solution.search:
        solution.chosen = _needed(solution.search, solution.rules)
    else:
        solution.chosen = {slot.name: slot.stay for slot in slots if slot.stay}
    return solution


def _in_order(slots: Sequence[Slot], rules: GroupRules) -> list[Tag]:
    """What works today, then installed wants, then what is broken today, then new wants."""
    running = [demand for slot in slots if slot.stay for demand in rules.demands(slot.stay)]
    met = [demand.tag for demand in running if any(option is option.slot.stay for option in demand.options)]
    wants = [slot for slot in slots if slot.wanted and slot.options]
    installed = [Tag("want", slot.name) for slot in wants if slot.installed]
    new = [Tag("want", slot.name) for slot in wants if not slot.installed]
    return list(dict.fromkeys([*met, *installed, *(demand.tag for demand in running), *new]))


def _needed(search: Search, rules: GroupRules) -> dict[str, Option]:
    """Leave out each added package that later choices made unnecessary."""
    given = [option for option in search.chosen if not option.slot.added]
    demands = {
        option: [
            [provider for provider in demand.options if provider in search.chosen]
            for demand in rules.demands(option)
            if search.enabled(demand.tag)
        ]
        for option in search.chosen
    }

    def closure(without: set[Option]) -> dict[Option, None] | None:
        kept, queue = dict.fromkeys(given), list(given)
        for option in queue:
            for providers in demands[option]:
                if not any(provider in kept for provider in providers):
                    if (best := next((p for p in providers if p not in without), None)) is None:
                        return None
                    kept[best] = None
                    queue.append(best)
        return kept

    kept = closure(set()) or {}
    changed = True
    while changed:
        sole = {alive[0] for o in kept for each in demands[o] if len(alive := [p for p in each if p in kept]) == 1}
        trials = (closure((demands.keys() - kept) | {o}) for o in reversed(kept) if o.slot.added and o not in sole)
        smaller = next((trial for trial in trials if trial is not None), None)
        kept, changed = (kept, False) if smaller is None else (smaller, True)
    return {option.slot.name: option for option in kept}
