"""What those who follow a published catalog would lose if another took its name."""

from collections.abc import Iterator, Mapping

from clubhaul.catalog import Package
from clubhaul.catalog.about import head_of

Packages = Mapping[str, Package]


def dropped(old: Packages, new: Packages) -> list[str]:
    """Each bundle that is gone or has another image, and each that has left a channel."""
    lost = _bundles(old).items() - _bundles(new).items()
    return sorted(name for (_, name), _ in lost) or sorted(_entries(old) - _entries(new))


def setbacks(old: Packages, new: Packages) -> list[str]:
    """A later edition may leave old bundles behind. An earlier one, or another catalog, shows in what else it lacks."""
    found = [lost for name, package in old.items() for lost in _heads_lost(package, new.get(name) or Package(name))]
    before, after = _bundles(old), _bundles(new)
    found += [f"the image of {key[1]}" for key in before.keys() & after.keys() if before[key] != after[key]]
    if not found and after.keys() <= before.keys():
        # With no new bundle, nothing says that it is the later one.
        found = dropped(old, new) or list(_edits(old) - _edits(new))
    return sorted(set(found))


def _heads_lost(old: Package, new: Package) -> Iterator[str]:
    for channel in old.channels:
        was, now = head_of(old, channel), head_of(new, channel)
        if was and (not now or now.order < was.order):
            yield f"{was.name} in the channel {channel}"


def _bundles(packages: Packages) -> dict[tuple[str, str], str]:
    return {(b.package, b.name): b.image for package in packages.values() for b in package.bundles.values()}


def _entries(packages: Packages) -> set[str]:
    channels = (item for package in packages.values() for item in package.channels.items())
    return {f"{entry.name} in the channel {channel}" for channel, entries in channels for entry in entries}


def _edits(packages: Packages) -> set[str]:
    """What a publisher adds to bundles that are out already."""
    found: set[str] = set()
    for package in packages.values():
        for entry in (entry for entries in package.channels.values() for entry in entries):
            origins = filter(None, (entry.replaces, entry.skip_range, *entry.skips))
            found.update(f"the edge from {origin} to {entry.name}" for origin in origins)
        deprecated = [*package.deprecated_bundles, *(f"{package.name}/{c}" for c in package.deprecated_channels)]
        found.update(f"the deprecation of {name}" for name in deprecated + [package.name] * bool(package.deprecation))
    return found
