"""Upgrade paths and channels that stay valid when a catalog is cut, with no edge invented.

Finding the fewest entries that do so is a Steiner tree problem. A greedy search finds a valid answer, and smaller
sets are then tried one by one within a budget that covers the gaps of real channels.
"""

import heapq
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from itertools import chain, combinations, islice
from typing import Any, NamedTuple

from clubhaul.catalog import Bundle, Entry, Package
from clubhaul.resolve.graph import graph_of
from clubhaul.versions.ranges import places

Channel = Mapping[str, Entry]
_EXHAUSTIVE_TRIES = 4096


def heads(channel: Channel, names: Set[str]) -> set[str]:
    """Those of `names` that no other of them replaces or skips."""
    return set(names) - {older for name in names for older in _older(channel[name]) if older != name}


def is_whole(channel: Channel, names: Set[str]) -> bool:
    tops = heads(channel, names)
    if len(tops) != 1:
        return False
    skipped = {older for name in names for older in channel[name].skips}
    walked: set[str] = set()
    name = tops.pop()
    while name in names and name not in skipped:
        if name in walked:
            return False
        walked.add(name)
        name = channel[name].replaces
    return names <= walked | skipped


def reached_from(channel: Channel, head: str) -> set[str]:
    """The head, and the entries that lead to it as opm sees it: on its walk of `replaces`, or skipped."""
    names = set(channel)
    while True:
        below = _closure(head, {name: [older for older in _older(channel[name]) if older in names] for name in names})
        skipped = {older for name in below for older in channel[name].skips}
        walked, name = set[str](), head
        while name in below and name not in skipped | walked:
            walked.add(name)
            name = channel[name].replaces
        names = below & (walked | skipped | {head})
        if names == below:
            return names


def reconnect(channel: Channel, kept: Set[str], cost: Callable[[Set[str]], Any]) -> set[str] | None:
    """The fewest entries to add, with ties going to the lowest `cost`. None when nothing makes the channel whole."""
    if is_whole(channel, kept):
        return set()
    newer: dict[str, list[str]] = {}
    for name in sorted(channel):
        for older in _older(channel[name]):
            newer.setdefault(older, []).append(name)
    above = [_closure(name, newer) for name in sorted(heads(channel, kept) or kept)]
    pool = sorted(set().union(*(_closure(name, newer) for name in kept)) - kept)

    def best_of(options: Iterator[set[str]]) -> set[str] | None:
        whole = (extra for extra in options if is_whole(channel, kept | extra))
        return min(whole, key=lambda extra: (len(extra), cost(extra), sorted(extra)), default=None)

    found = best_of(chain(_greedy(channel, kept, set.intersection(*above)), [set(pool), set(channel) - kept]))
    sizes = range(1, len(pool if found is None else found) + 1)
    small = islice(chain.from_iterable(combinations(pool, size) for size in sizes), _EXHAUSTIVE_TRIES)
    return best_of(chain(map(set, small), [] if found is None else [found]))


def _older(entry: Entry) -> tuple[str, ...]:
    return (entry.replaces, *entry.skips)


def _closure(start: str, edges: Mapping[str, list[str]]) -> set[str]:
    seen, stack = {start}, [start]
    while stack:
        fresh = set(edges.get(stack.pop(), ())) - seen
        seen |= fresh
        stack += fresh
    return seen


def _greedy(channel: Channel, kept: Set[str], tops: Set[str]) -> Iterator[set[str]]:
    """From each possible head, walk `replaces` for every distance, and reach the rest by `skips`."""
    fewest = len(channel)
    for name in sorted(tops, key=lambda top: (top not in kept, top)):
        walk: set[str] = set()
        while name in channel and name not in walk and len(walk - kept) <= fewest:
            walk.add(name)
            if (members := _reach_by_skips(channel, walk, kept)) and is_whole(channel, members):
                fewest = min(fewest, len(members - kept))
                yield members - kept
            name = channel[name].replaces


def _reach_by_skips(channel: Channel, walk: Set[str], kept: Set[str]) -> set[str] | None:
    members = set(walk)
    while not kept <= members:
        through: dict[str, str] = {}
        queue = deque(sorted(members))
        while queue and kept.isdisjoint(through):
            skipper = queue.popleft()
            fresh = [n for n in channel[skipper].skips if n in channel and n not in members and n not in through]
            through.update(dict.fromkeys(fresh, skipper))
            queue += fresh
        if not (found := [name for name in through if name in kept]):
            return None
        for name in found:
            while name not in members:
                members.add(name)
                name = through[name]
    return members


class Place(NamedTuple):
    channel: str
    bundle: str


def successors(package: Package, channels: Sequence[str], bundle: Bundle) -> Iterator[Place]:
    for channel in channels or package.channels:
        yield from (Place(channel, later.name) for later in graph_of(package, (channel,)).successors(bundle))


def cheapest_paths(
    package: Package, channels: Sequence[str], start: Bundle, cost: Callable[[Place], int]
) -> dict[str, tuple[Place, ...]]:
    """The way to each bundle that `start` can reach. Ties go to fewer steps, then to higher ones."""
    ranked = sorted(package.bundles.values(), key=lambda bundle: (bundle.order, bundle.name), reverse=True)
    rank = {bundle.name: place for place, bundle in enumerate(ranked)}
    paths: dict[str, tuple[Place, ...]] = {}
    queue: list[tuple[int, int, tuple[int, ...], tuple[Place, ...]]] = [(0, 0, (), ())]
    graphs = {channel: graph_of(package, (channel,)) for channel in channels or package.channels}
    queued = dict.fromkeys(graphs, 0)
    while queue:
        spent, steps, ranks, path = heapq.heappop(queue)
        bundle = package.bundles[path[-1].bundle] if path else start
        if bundle.name in paths:
            continue
        paths[bundle.name] = path
        for channel, graph in graphs.items():
            # A step's cost is that of where it leads, so the first way to a place is the best.
            fresh = graph.after(bundle) & ~queued[channel]
            queued[channel] |= fresh
            for place in (Place(channel, graph.ascending[index].name) for index in places(fresh)):
                heapq.heappush(queue, (spent + cost(place), steps + 1, (*ranks, rank[place.bundle]), (*path, place)))
    return paths
