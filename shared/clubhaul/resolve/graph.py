"""The upgrade edges of one package, within some of its channels."""

from collections import deque
from collections.abc import Sequence

from clubhaul.catalog import Bundle, Entry, Package
from clubhaul.errors import InputError
from clubhaul.versions import parse_range


class Graph:
    def __init__(self, package: Package, channels: Sequence[str]) -> None:
        self.entries = [
            entry
            for channel in channels or package.channels
            for entry in package.channels.get(channel, ())
            if entry.name in package.bundles
        ]
        self.package = package
        self.bundles = self._ranked({entry.name for entry in self.entries})

    def _ranked(self, names: set[str]) -> list[Bundle]:
        return sorted(
            (self.package.bundles[name] for name in names),
            key=lambda b: (b.name not in self.package.deprecated_bundles, b.order, b.name),
            reverse=True,
        )

    def successors(self, bundle: Bundle) -> list[Bundle]:
        """Best first. Edges that go down in version are not followed."""
        ranked = self._ranked({entry.name for entry in self.entries if _follows(entry, bundle)})
        return [successor for successor in ranked if successor.order > bundle.order]

    def reachable(self, start: Bundle) -> set[str]:
        seen: set[str] = set()
        queue = deque([start])
        while queue:
            fresh = [bundle for bundle in self.successors(queue.popleft()) if bundle.name not in seen]
            seen.update(bundle.name for bundle in fresh)
            queue.extend(fresh)
        return seen

    def path(self, start: Bundle, target: Bundle) -> list[Bundle]:
        """Each step is the highest successor that still reaches the target."""
        steps: list[Bundle] = []
        while start.name != target.name:
            start = next(b for b in self.successors(start) if b is target or target.name in self.reachable(b))
            steps.append(start)
        return steps


def _follows(entry: Entry, bundle: Bundle) -> bool:
    if bundle.name == entry.replaces or bundle.name in entry.skips:
        return True
    try:
        return bool(entry.skip_range) and bundle.order in parse_range(entry.skip_range, "catalog")
    except InputError:
        return False
