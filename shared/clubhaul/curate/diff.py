"""What changes between two catalogs, and which installed versions the change would leave with nowhere to go."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from clubhaul.catalog import Bundle, Package
from clubhaul.catalog.descriptions import head_of
from clubhaul.catalog.model import Record
from clubhaul.curate.bundle_objects import METADATA, OBJECT, embedded, summarised
from clubhaul.curate.channels import successors
from clubhaul.curate.rules import Running, installed_bundle
from clubhaul.curate.subset import related_images
from clubhaul.differences import changes
from clubhaul.digests import canonical
from clubhaul.documents import Object, mappings_in, parse_documents
from clubhaul.resolve.graph import graph_of

Packages = Mapping[str, Package]


def dropped(old: Packages, new: Packages) -> list[str]:
    """Each bundle that is gone or has another image, and each that has left a channel."""
    lost = _bundles(old).items() - _bundles(new).items()
    return sorted(name for (_, name), _ in lost) or sorted(_entries(old) - _entries(new))


def regressions(old: Packages, new: Packages) -> list[str]:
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


class Change(Record, frozen=True):
    change: Literal["gained", "lost", "changed"]
    kind: Literal["package", "defaultChannel", "channel", "bundle", "edge", "deprecation"]
    package: str
    channel: str = ""
    bundle: str = ""
    detail: str = ""


class Stranded(Record, frozen=True):
    package: str
    version: str
    reason: str


class Difference(Record, frozen=True, omit_defaults=False):
    changes: tuple[Change, ...]
    stranded: tuple[Stranded, ...]


def diff(old: Packages, new: Packages, installed: Sequence[Running] | None = None) -> Difference:
    """Compare what decisions depend on. With no `installed`, every version of a package that stays is tried."""
    changes: list[Change] = []
    stranded: list[Stranded] = []
    for name in sorted({*old, *new}):
        before, after = _readable(old, name), _readable(new, name)
        if before == after:
            continue
        if before is None or after is None:
            problem = new[name].problem if name in new else ""
            changes.append(Change("gained" if after else "lost", "package", name, detail=problem))
        changes += _changes(before or Package(name), after or Package(name))
        if before and installed is not None:
            for running in (running for running in installed if running.package == name):
                if bundle := installed_bundle(before, running):
                    stranded += _stranded(before, after, bundle, running.channels)
        elif before and after:
            for bundle in sorted(before.bundles.values(), key=lambda bundle: bundle.order):
                stranded += _stranded(before, after, bundle, ())
    return Difference(tuple(changes), tuple(dict.fromkeys(stranded)))


def default_channel_gap(old: Package, new: Package) -> str:
    """What to say if the default channel moves, and the head of the old one does not lead to the head of the new."""
    was, now = old.default_channel, new.default_channel
    # The old channel may have grown since.
    head = head_of(new, was) or head_of(old, was)
    if was == now or now not in new.channels or head is None or _reaches_head(new, head, [now]):
        return ""
    return (
        f"The default channel of {new.name} moves from {was} to {now}, and nothing in {now} upgrades from {head.name}, "
        f"the head of {was}. Let a bundle in {now} replace or skip it."
    )


def _readable(packages: Packages, name: str) -> Package | None:
    return packages[name] if name in packages and not packages[name].problem else None


def _changes(old: Package, new: Package) -> Iterator[Change]:
    if old.default_channel and new.default_channel and old.default_channel != new.default_channel:
        yield Change("changed", "defaultChannel", new.name, new.default_channel, detail=f"was {old.default_channel}")
    before, after = _facts(old), _facts(new)
    yield from (Change("lost", *fact) for fact in before if fact not in after)
    yield from (Change("gained", *fact) for fact in after if fact not in before)
    for name, bundle in new.bundles.items():
        if (earlier := old.bundles.get(name, bundle)) != bundle:
            detail = "its properties" if earlier.image == bundle.image else f"its image is now {bundle.image}"
            yield Change("changed", "bundle", new.name, bundle=name, detail=detail)


_Fact = tuple[Literal["channel", "bundle", "edge", "deprecation"], str, str, str, str]


def _facts(package: Package) -> dict[_Fact, None]:
    """An ordered set. A bundle counts once for each channel, so that a promotion shows."""
    name = package.name
    facts: list[_Fact] = [("channel", name, channel, "", "") for channel in package.channels]
    for channel, entries in package.channels.items():
        for entry in entries:
            facts.append(("bundle", name, channel, entry.name, ""))
            edges = [
                ("replaces", entry.replaces),
                *(("skips", s) for s in entry.skips),
                ("skipRange", entry.skip_range),
            ]
            facts += [("edge", name, channel, entry.name, f"{kind} {target}") for kind, target in edges if target]
    facts += [("deprecation", name, "", "", package.deprecation)] if package.deprecation else []
    facts += [("deprecation", name, channel, "", text) for channel, text in package.deprecated_channels.items()]
    facts += [("deprecation", name, "", bundle, text) for bundle, text in package.deprecated_bundles.items()]
    return dict.fromkeys(facts)


def _stranded(old: Package, new: Package | None, bundle: Bundle, channels: Sequence[str]) -> Iterator[Stranded]:
    """A version is stranded when it could get to the newest bundle, or was it, and now gets to no channel's end."""
    if (new and _reaches_head(new, bundle, channels)) or not _reaches_head(old, bundle, channels):
        return
    if new is None:
        reason = "its package is gone"
    elif channels and not any(channel in new.channels for channel in channels):
        reason = f"its channel {', '.join(channels)} is gone"
    elif any(successors(new, channels, bundle)):
        reason = "its upgrades now end short of a channel's newest bundle"
    else:
        reason = "no bundle upgrades from it any more"
    yield Stranded(old.name, bundle.version, reason)


def _reaches_head(package: Package, bundle: Bundle, channels: Sequence[str]) -> bool:
    graph = graph_of(package, channels)
    return bool(graph.only(bundle) & graph.newest or graph.after(bundle) & graph.leading_to_newest)


def changed_fields(old: Object, new: Object) -> list[str]:
    # The objects can be compared only where both have them all.
    whole = min(len(embedded(old)), len(embedded(new))) > 1 or not (old.get("image") or new.get("image"))
    found = changes(_content(old, whole), _content(new, whole), whole=lambda change: len(change.path) > 3)
    return [change.field for change in found]


def _content(blob: Object, whole: bool) -> Object:
    content: Object = {"image": blob.get("image") or "", "relatedImages": sorted(related_images(blob))}
    for data in embedded(blob) if whole else ():
        for obj in mappings_in([document.value for document in parse_documents(data, f"an {OBJECT}")]):
            content[f"{obj.get('kind')} {(obj.get('metadata') or {}).get('name')}"] = obj
    for item in sorted(mappings_in(summarised(blob).get("properties")), key=canonical):
        if (kind := str(item.get("type"))) == METADATA:
            content[kind] = None if whole else _without_blanks(item.get("value"))
        elif kind != OBJECT and item.get("value") not in content.setdefault(kind, []):
            content[kind].append(item.get("value"))
    return content


def _without_blanks(value: Any) -> Any:
    """Go writes some empty fields and drops others."""
    if isinstance(value, dict):
        return {key: kept for key, member in value.items() if (kept := _without_blanks(member))}
    return list(map(_without_blanks, value)) if isinstance(value, list) else value
