"""The upgrade edges of one package, within some of its channels.

Bundles are numbered by ascending version and sets of them are the bits of an integer. Edges only go up, so one pass
in either direction answers a question of reach, however dense the skipRanges are.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from itertools import accumulate
from operator import or_, xor

from clubhaul.catalog import Bundle, Entry, Package
from clubhaul.catalog.charts import is_chart
from clubhaul.errors import InputError
from clubhaul.versions import Range, parse_range
from clubhaul.versions.ranges import places

_KEPT_GRAPHS = 64


def graph_of(package: Package, channels: Sequence[str] = ()) -> "Graph":
    graphs: dict[tuple[str, ...], Graph] = package.__dict__.setdefault("graphs", {})
    if (graph := graphs.get(key := tuple(channels))) is None:
        if len(graphs) >= _KEPT_GRAPHS:
            graphs.clear()
        graph = graphs[key] = Graph(package, channels)
    return graph


class Graph:
    def __init__(self, package: Package, channels: Sequence[str]) -> None:
        self._channels = [package.channels.get(channel, ()) for channel in channels or package.channels]
        listed = (entry for entries in self._channels for entry in entries)
        self.entries = [entry for entry in dict.fromkeys(listed) if entry.name in package.bundles]
        bundles = (package.bundles[name] for name in {entry.name for entry in self.entries})
        self.ascending = sorted(bundles, key=lambda b: (b.order.precedence, b.order.release, b.name))
        self.place = {bundle.name: place for place, bundle in enumerate(self.ascending)}
        self.all = (1 << len(self.ascending)) - 1
        self.deprecated = sum(1 << self.place[name] for name in package.deprecated_bundles if name in self.place)
        # A chart's prereleases, which only a range that names one takes.
        charts = enumerate(self.ascending) if is_chart(package) else ()
        self.previews = sum(1 << place for place, bundle in charts if bundle.order.is_prerelease)

    @property
    def bundles(self) -> list[Bundle]:
        return [self.ascending[place] for place in self.ranked(self.all)]

    def ranked(self, mask: int) -> Iterator[int]:
        """Best first: not deprecated, then the highest."""
        yield from places(mask & ~self.deprecated)
        yield from places(mask & self.deprecated)

    def only(self, bundle: Bundle) -> int:
        return 1 << self.place[bundle.name] if bundle.name in self.place else 0

    def within(self, wanted: Range) -> int:
        if not wanted.text:
            return self.all & ~self.previews
        return sum(1 << place for place, bundle in enumerate(self.ascending) if bundle.order in wanted)

    @cached_property
    def _sources(self) -> list[int]:
        """For each bundle, those with an edge to it."""
        precedences = [bundle.order.precedence for bundle in self.ascending]
        orders = [(bundle.order.precedence, bundle.order.release) for bundle in self.ascending]
        sources = [0] * len(orders)
        for entry in self.entries:
            mask = skipped.select(precedences) if (skipped := _skip_range(entry)) else 0
            for name in (entry.replaces, *entry.skips):
                if name in self.place:
                    mask |= 1 << self.place[name]
            place = self.place[entry.name]
            sources[place] |= mask & ((1 << bisect_left(orders, orders[place])) - 1)
        return sources

    @cached_property
    def _targets(self) -> list[int]:
        """For each bundle, those that it has an edge to. Of a skipRange's run of bits, only the ends count."""
        toggles = [0] * (len(self.ascending) + 1)
        for later, sources in enumerate(self._sources):
            for end in places(sources ^ sources << 1):
                toggles[end] ^= 1 << later
        return list(accumulate(toggles, xor))

    def after(self, bundle: Bundle) -> int:
        """The successors of a bundle, which may have left the catalog."""
        place = self.place.get(bundle.name)
        if place is not None and self.ascending[place].order == bundle.order:
            return self._targets[place]
        found = {self.place[entry.name] for entry in self.entries if _follows(entry, bundle)}
        return sum(1 << place for place in found if self.ascending[place].order > bundle.order)

    def onward(self, starts: int, through: int) -> int:
        """What can be reached from some bundles, themselves included, using only those in `through`."""
        reached = starts & through
        for place in range((reached & -reached).bit_length(), len(self.ascending)):
            if self._sources[place] & reached and through >> place & 1:
                reached |= 1 << place
        return reached

    def leading_to(self, target: int, through: int) -> int:
        found = 1 << target
        for place in range(target, -1, -1):
            if found >> place & 1:
                found |= self._sources[place] & through
        return found

    @cached_property
    def newest(self) -> int:
        """The highest bundle of each channel."""
        listed = ([self.place[e.name] for e in entries if e.name in self.place] for entries in self._channels)
        return reduce(or_, (1 << max(found) for found in listed if found), 0)

    @cached_property
    def leading_to_newest(self) -> int:
        return reduce(or_, (self.leading_to(place, self.all) for place in places(self.newest)), 0)

    def walk(self, start: int, target: int, through: int) -> list[Bundle]:
        """The bundles after `start`. Each is the best successor that still reaches the target."""
        leading, steps = self.leading_to(target, through), []
        while start != target:
            start = next(self.ranked(self._targets[start] & leading))
            steps.append(self.ascending[start])
        return steps

    def successors(self, bundle: Bundle) -> list[Bundle]:
        return [self.ascending[place] for place in self.ranked(self.after(bundle))]

    def reachable(self, start: Bundle) -> set[str]:
        return {self.ascending[place].name for place in places(self.onward(self.after(start), self.all))}


def _skip_range(entry: Entry) -> Range | None:
    try:
        return parse_range(entry.skip_range, "catalog") if entry.skip_range.strip() else None
    except InputError:
        return None


def _follows(entry: Entry, bundle: Bundle) -> bool:
    if bundle.name == entry.replaces or bundle.name in entry.skips:
        return True
    if not bundle.properties:
        # Only its version is known, and many bundles are not named after their package.
        spellings = (bundle.version, bundle.version.replace("+", "-"))
        endings = tuple(f".{prefix}{text}" for prefix in ("v", "") for text in spellings)
        if any(name.endswith(endings) for name in (entry.replaces, *entry.skips)):
            return True
    return (skipped := _skip_range(entry)) is not None and bundle.order in skipped
