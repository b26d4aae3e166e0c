"""Reduce blobs to package indexes, one blob at a time. An unreadable package is set aside alone."""

import binascii
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from clubhaul.catalog.blobs import Blob
from clubhaul.catalog.bundles import BundleReader, ReadBundle
from clubhaul.catalog.model import Entry, Package
from clubhaul.digests import canonical
from clubhaul.documents.keys import keys, nearest
from clubhaul.errors import InputError

SCHEMAS = ("olm.package", "olm.channel", "olm.bundle", "olm.deprecations")
ENTRY = keys("name replaces skips skipRange")


class _Declaration(Struct, rename="camel"):
    default_channel: str | None = None
    icon: Any = None


class _Entry(Struct, rename="camel"):
    name: str | None = None
    replaces: str | None = None
    skips: list[str] | None = None
    skip_range: str | None = None


class _Channel(Struct):
    entries: list[_Entry] | None = None


class _KnownEntry(_Entry, forbid_unknown_fields=True):
    pass


class _KnownChannel(Struct):
    entries: list[_KnownEntry] | None = None


class Reference(Struct, frozen=True):
    schema: str = ""
    name: str | None = None


class Deprecation(Struct):
    reference: Reference = Reference()
    message: str | None = None


class _Deprecations(Struct):
    entries: list[Deprecation] | None = None


@dataclass
class Parts:
    """A package's blobs as they were read, repeats included, each with where it is."""

    default_channels: list[tuple[str, str]] = field(default_factory=list)
    channels: list[tuple[str, str, tuple[Entry, ...]]] = field(default_factory=list)
    bundles: list[tuple[str, ReadBundle]] = field(default_factory=list)
    deprecations: list[tuple[str, list[Deprecation]]] = field(default_factory=list)
    # Where, the schema and name, and why.
    unreadable: list[tuple[str, str, str, str]] = field(default_factory=list)
    bad_icons: list[str] = field(default_factory=list)
    stray_keys: list[tuple[str, str]] = field(default_factory=list)


def is_icon(icon: Any) -> bool:
    try:
        data = icon.get("base64data") or "" if icon else ""
        binascii.a2b_base64(data.replace("\n", "").replace("\r", ""), strict_mode=True)
    except (AttributeError, ValueError):
        return False
    return True


def _entries(blob: Blob, parts: Parts) -> Sequence[_Entry]:
    """A misspelt key of an entry is a lost edge, so it is noted."""
    with suppress(msgspec.ValidationError):
        return msgspec.json.decode(blob.data, type=_KnownChannel).entries or ()
    entries = msgspec.json.decode(blob.data, type=_Channel).entries or ()
    for entry in blob.document().value["entries"]:
        for key in (key for key in entry if key not in ENTRY):
            fix = f"Did you mean {meant}?" if (meant := nearest(key, ENTRY)) else "Remove it."
            fix += f" The keys of an entry are {', '.join(ENTRY)}."
            cause = f"the entry {entry.get('name')} has the unknown key {key[:80]}"
            parts.stray_keys.append((blob.where, f"channel {blob.name} of {blob.package}: {cause}. {fix}"))
    return entries


class Indexer:
    def __init__(self) -> None:
        self.problems: list[str] = []
        self.parts: dict[str, Parts] = {}
        self._reader = BundleReader()

    def add(self, blob: Blob) -> None:
        if blob.schema not in SCHEMAS:
            return
        if not blob.package:
            self.problems.append(f"{blob.where}: this {blob.schema} names no package. Add the name.")
            return
        parts = self.parts.get(blob.package) or self.parts.setdefault(blob.package, Parts())
        try:
            self._add(parts, blob)
        except InputError as error:
            parts.unreadable.append((blob.where, blob.schema, blob.name, str(error)))
        except (msgspec.MsgspecError, RecursionError) as error:
            parts.unreadable.append((blob.where, blob.schema, blob.name, f"{error}. Correct that field."))

    def _add(self, parts: Parts, blob: Blob) -> None:
        if not blob.name and blob.schema != "olm.deprecations":
            raise InputError("it has no name. Add one.")
        match blob.schema:
            case "olm.bundle":
                parts.bundles.append((blob.where, self._reader.read(blob)))
            case "olm.channel":
                listed = _entries(blob, parts)
                entries = (
                    Entry(e.name or "", e.replaces or "", tuple(e.skips or ()), e.skip_range or "") for e in listed
                )
                parts.channels.append((blob.where, blob.name, tuple(entries)))
            case "olm.package":
                declared = msgspec.json.decode(blob.data, type=_Declaration)
                parts.default_channels.append((blob.where, declared.default_channel or ""))
                parts.bad_icons += [] if is_icon(declared.icon) else [blob.where]
            case _:
                parts.deprecations.append(
                    (blob.where, msgspec.json.decode(blob.data, type=_Deprecations).entries or [])
                )

    def finish(self) -> dict[str, Package]:
        packages = {name: package_from(name, self.parts[name]) for name in sorted(self.parts)}
        self.problems += [f"Package {p.name} is set aside. {p.problem}" for p in packages.values() if p.problem]
        return packages


def package_from(name: str, parts: Parts) -> Package:
    """Of blobs that repeat a name, content and not order decides which one counts."""
    if parts.unreadable:
        where, schema, blob, why = parts.unreadable[0]
        return Package(name, problem=f"{where}: {schema} {blob or name}: {why}")
    if not parts.default_channels:
        return Package(name, problem="It has no olm.package blob. Add one.")
    channels: dict[str, tuple[Entry, ...]] = {}
    for _, channel, entries in parts.channels:
        repeated = channel in channels
        channels[channel] = tuple(sorted({*channels[channel], *entries}, key=canonical)) if repeated else entries
    bundles = [read.bundle for _, read in parts.bundles]
    if len({bundle.name for bundle in bundles}) < len(bundles):
        bundles.sort(key=canonical)
    deprecations = sorted(
        (entry.reference.schema, entry.reference.name or "", entry.message or "It is deprecated.")
        for _, entries in parts.deprecations
        for entry in entries
    )
    return Package(
        name,
        max(default for _, default in parts.default_channels),
        dict(sorted(channels.items())),
        dict(sorted({bundle.name: bundle for bundle in bundles}.items())),
        next((message for schema, _, message in deprecations if schema == "olm.package"), ""),
        {subject: message for schema, subject, message in deprecations if schema == "olm.channel"},
        {subject: message for schema, subject, message in deprecations if schema == "olm.bundle"},
    )
