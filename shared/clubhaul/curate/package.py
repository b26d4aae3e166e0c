"""Put the bundles of one package into channels, beside those that it has already published."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from clubhaul.catalog import Bundle, Catalog, Entry, Package
from clubhaul.catalog.model import Record
from clubhaul.curate.bundle_blob import Described
from clubhaul.curate.channels import heads, reached_from
from clubhaul.curate.diff import default_channel_gap
from clubhaul.curate.templates import LEVELS, Streams, semver_channels
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.versions import Version, parse_range, parse_version

REPLACES, SEMVER, SKIP_PATCH = MODES = ("replaces-mode", "semver-mode", "semver-skippatch")


@dataclass
class Placement:
    """Where release-config.yaml puts a bundle."""

    # By channel. The entries have no name yet.
    entries: dict[str, Entry] = field(default_factory=dict)
    # By level of a semver template.
    levels: dict[str, Streams] = field(default_factory=dict)


class LeftOut(Record, frozen=True):
    bundle: str
    channel: str
    reason: str


@dataclass
class Built:
    blobs: list[Object] = field(default_factory=list)
    # A sentence for each edge that no file declared.
    linked: list[str] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def add_bundles(
    bundles: Sequence[Described],
    published: Sequence[Object] = (),
    mode: str = "",
    placements: Mapping[str, Placement] | None = None,
) -> Built:
    """`published` has the package's blobs so far. A bundle of the same name gives way, and all else stays as it is.

    `mode` is that of ci.yaml. With none, edges are as declared, and version order joins what would be two heads.
    """
    return _Builder(bundles, published, mode, placements or {}).run()


class _Builder:
    def __init__(
        self, bundles: Sequence[Described], published: Sequence[Object], mode: str, placements: Mapping[str, Placement]
    ) -> None:
        self.new = {b.entry.name: b for b in sorted(bundles, key=lambda bundle: (bundle.order, bundle.entry.name))}
        self.name, self.published, self.mode, self.placements = bundles[0].package, published, mode, placements
        self.old = Catalog.from_blobs(published).packages.get(self.name) or Package(self.name)
        if self.old.problem:
            raise InputError(f"The published {self.name} cannot be read, so nothing is added. {self.old.problem}")
        self.bundles = self.old.bundles | {name: _facts(described) for name, described in self.new.items()}
        self.built = Built()
        # The default channel before the present one, if it has moved.
        self.before = ""

    def run(self) -> Built:
        channels = {c: {e.name: e for e in listed if e.name not in self.new} for c, listed in self.old.channels.items()}
        homes: dict[str, list[str]] = {name: [] for name in self.new}
        for channel, entry in self._entries():
            channels.setdefault(channel, {})[entry.name] = self._readable(entry)
            homes[entry.name].append(channel)
        channels = {name: self._joined(name, entries) for name, entries in sorted(channels.items()) if entries}
        listed = {name for entries in channels.values() for name in entries}
        default = self._default(channels, {name: homes[name] for name in self.new if name in listed})
        self._write(channels, default, [described for name, described in self.new.items() if name in listed])
        return self.built

    def _order(self, name: str) -> tuple[Version, str]:
        return (self.bundles.get(name) or Bundle(self.name, name, "")).order, name

    def _entries(self) -> Iterator[tuple[str, Entry]]:
        for name, described in self.new.items():
            if placement := self.placements.get(name):
                yield from ((channel, replace(entry, name=name)) for channel, entry in placement.entries.items())
            else:
                yield from ((channel, described.entry) for channel in described.channels)
        for level in LEVELS:
            members = {n: p.levels[level] for n in self.new if (p := self.placements.get(n)) and level in p.levels}
            if members:
                earlier = (listed for c, listed in self.old.channels.items() if re.fullmatch(rf"{level}-v[\d.]+", c))
                names = {*members, *(entry.name for listed in earlier for entry in listed)} & self.bundles.keys()
                made = semver_channels({level: [self.bundles[n] for n in names]}, [*members.values()][-1])
                # The default comes last, which is where a bundle's own home is looked for.
                for channel in sorted(made.entries, key=made.default.__eq__):
                    yield from ((channel, entry) for entry in made.entries[channel] if entry.name in members)

    def _readable(self, entry: Entry) -> Entry:
        try:
            parsed = parse_range(entry.skip_range, "catalog")
        except InputError:
            # Validation reports it, with the channel.
            return entry
        return replace(entry, skip_range=parsed.corrected) if entry.skip_range and parsed.needs_correction else entry

    def _joined(self, channel: str, entries: dict[str, Entry]) -> dict[str, Entry]:
        ascending = sorted(entries, key=self._order)
        tops = heads(entries, entries.keys())
        for older, newer in pairwise(ascending):
            entry = entries[newer]
            if newer not in self.new or self.mode == REPLACES:
                continue
            if self.mode in (SEMVER, SKIP_PATCH) and newer not in self.placements:
                entries[newer] = self._by_version(entry, ascending[: ascending.index(newer)])
            elif older in tops and not entry.replaces:
                entries[newer] = replace(entry, replaces=older)
            if entries[newer].replaces != entry.replaces and not self.mode:
                self.built.linked.append(f"In the channel {channel}, {newer} replaces {older}, by version order.")
        kept = self._with_one_head(channel, entries)
        return {name: entry for name, entry in entries.items() if name in kept}

    def _by_version(self, entry: Entry, lower: list[str]) -> Entry:
        minor = self._order(entry.name)[0].precedence[:2]
        patches = [name for name in lower if self._order(name)[0].precedence[:2] == minor] * (self.mode == SKIP_PATCH)
        skips = tuple(dict.fromkeys((*entry.skips, *patches)))
        # opm's walk from the head stops at a skipped entry, so the edge must go past those.
        return replace(entry, replaces=next((name for name in reversed(lower) if name not in skips), ""), skips=skips)

    def _with_one_head(self, channel: str, entries: dict[str, Entry]) -> set[str]:
        """The highest head and what leads to it. Where that would lose too much, all stay, and validation says why."""
        if not (tops := heads(entries, entries.keys())):
            return set(entries)
        head = max(tops, key=self._order)
        kept = reached_from(entries, head)
        lost = sorted(entries.keys() - kept, key=self._order)
        gaps = [entries[name] for name in sorted(kept) if entries[name].replaces not in ("", *self.bundles)]
        gaps = [entry for entry in gaps if lost and self._order(lost[0]) < self._order(entry.name)]
        was_there = {entry.name for entry in self.old.channels.get(channel, ())}
        if was_there.intersection(lost) or any(e.name == head or not self._was_removed(e, lost) for e in gaps):
            return set(entries)
        for name in lost:
            why = f"no replaces or skips leads from it to the head, {head}"
            why += "".join(f"; {e.name} replaces {e.replaces}, which is not in the package" for e in gaps)
            self.built.left_out.append(LeftOut(name, channel, why))
        return kept

    def _was_removed(self, entry: Entry, lost: list[str]) -> bool:
        """Whether the absent bundle that an entry replaces looks like a real one, and not like a slip."""
        version = self.bundles[entry.name].version
        stem = entry.name.removesuffix(version)
        try:
            order = parse_version(entry.replaces.removeprefix(stem), strict=True)
        except InputError:
            return False
        return order < self._order(entry.name)[0] and all(order != self._order(name)[0] for name in lost)

    def _default(self, channels: Mapping[str, object], homes: dict[str, list[str]]) -> str:
        """The newest bundle that names one decides. One that was placed by release-config.yaml cannot name another."""
        floor = max(map(self._order, self.old.bundles), default=None)
        named = [
            default
            for name, home in homes.items()
            if (default := self.new[name].default_channel) in (home if name in self.placements else channels)
            and (floor is None or self._order(name) >= floor)
        ]
        choices = [name for name in (self.old.default_channel, *named) if name in channels]
        if not choices:
            newest, home = [*homes.items()][-1] if homes else ("", [*channels])
            return home[-1] if newest in self.placements and self.placements[newest].levels else home[0]
        self.before = next((name for name in reversed(choices) if name != choices[-1]), "")
        return choices[-1]

    def _write(self, channels: dict[str, dict[str, Entry]], default: str, added: list[Described]) -> None:
        by_name = {(blob["schema"], blob.get("name")): blob for blob in self.published}
        package = by_name.get(("olm.package", self.name), {})
        if added and self._order(added[-1].entry.name) >= max(
            map(self._order, [*self.old.bundles, added[0].entry.name])
        ):
            package = added[-1].front | package
        blobs = [package | {"schema": "olm.package", "name": self.name, "defaultChannel": default}]
        for name, entries in channels.items():
            blob = by_name.get(("olm.channel", name)) or {"schema": "olm.channel", "package": self.name, "name": name}
            written = {entry["name"]: entry for entry in blob.get("entries") or () if entry["name"] not in self.new}
            listed = [written.get(n) or msgspec.to_builtins(entries[n]) for n in sorted(entries, key=self._order)]
            blobs.append(blob | {"entries": listed})
        made = {("olm.bundle", described.entry.name) for described in added}
        blobs += [
            b
            for b in self.published
            if b["schema"] not in ("olm.package", "olm.channel") and (b["schema"], b.get("name")) not in made
        ]
        self.built.blobs = [*blobs, *(described.blob for described in added)]
        now = Package(self.name, default, {c: tuple(entries.values()) for c, entries in channels.items()}, self.bundles)
        self.built.warnings += filter(None, [default_channel_gap(replace(now, default_channel=self.before), now)])


def _facts(described: Described) -> Bundle:
    own = described.blob["properties"][0]["value"]
    return Bundle(described.package, described.entry.name, own["version"], own.get("release", ""))
