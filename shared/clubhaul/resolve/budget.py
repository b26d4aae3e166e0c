"""Which constraints a decision may test. Each extension pays for those that it leads to, the cheapest first.

So a costly one holds back only the bundles that have it, and many of them together cost no more than one.
"""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from clubhaul.catalog import Bundle, Package
from clubhaul.catalog.cel import TooCostlyError
from clubhaul.catalog.constraints import Need, merge_traits
from clubhaul.catalog.cost import MAX_STEPS, SCANNING, price, shapes_of
from clubhaul.catalog.providers import package_traits, providers_in


def affordable(candidates: Sequence[Sequence[Bundle]], catalogs: Sequence[Mapping[str, Package]]) -> set[Need]:
    """`candidates` has the bundles of each extension."""
    others = shapes_of(
        bundle
        for bundles in candidates
        for bundle in bundles
        if not any(bundle.package in c and c[bundle.package].bundles.get(bundle.name) == bundle for c in catalogs)
    )
    prices: dict[Need, int] = {}
    paid: set[Need] = set()
    for bundles in candidates:
        left, queue = MAX_STEPS, list[tuple[int, Need]]()
        seen: set[Need | str] = set()
        arriving = list(merge_traits(bundles).needs)
        # An upgrade's route leads through bundles that are no candidates yet.
        arriving += _needs_of({bundle.package for bundle in bundles}, catalogs)
        while True:
            for need in (need for need in arriving if need not in seen):
                if need.kind in SCANNING and need not in prices:
                    prices[need] = price(need, others) + sum(providers_in(c).price(need) for c in catalogs)
                seen.add(need)
                heapq.heappush(queue, (prices.get(need, 0), need))
            if not queue or queue[0][0] > left:
                break
            cost, need = heapq.heappop(queue)
            left -= cost
            paid.add(need)
            entered = set(_providing(need, catalogs)) - seen
            seen |= entered
            arriving = _needs_of(entered, catalogs)
    return paid


def _needs_of(names: Iterable[str], catalogs: Sequence[Mapping[str, Package]]) -> list[Need]:
    return [need for name in names for found in catalogs if name in found for need in package_traits(found[name]).needs]


def _providing(need: Need, catalogs: Sequence[Mapping[str, Package]]) -> Iterator[str]:
    for packages in catalogs:
        with suppress(TooCostlyError):
            yield from (bundle.package for _, bundle in providers_in(packages).meeting(need))
