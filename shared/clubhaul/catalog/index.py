"""Reduce blobs to package indexes, one blob at a time. An unreadable package is set aside alone."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from clubhaul.catalog.blobs import package_of
from clubhaul.catalog.model import Bundle, Entry, Package, Property
from clubhaul.documents import Document, Object
from clubhaul.errors import InputError
from clubhaul.versions import parse_version

_BULKY = ("olm.csv.metadata", "olm.bundle.object")


@dataclass
class _Parts:
    declaration: Object | None = None
    channels: dict[str, tuple[Entry, ...]] = field(default_factory=dict)
    bundles: dict[str, Bundle] = field(default_factory=dict)
    deprecations: dict[str, dict[str, str]] = field(default_factory=dict)
    problem: str = ""


class Indexer:
    def __init__(self) -> None:
        self.problems: list[str] = []
        self._parts: dict[str, _Parts] = {}

    def add(self, document: Document) -> None:
        blob = document.value
        if blob["schema"] not in ("olm.package", "olm.channel", "olm.bundle", "olm.deprecations"):
            return
        if not (name := package_of(blob)):
            self.problems.append(f"{document.where}: this {blob['schema']} names no package. Add the name.")
            return
        parts = self._parts.setdefault(name, _Parts())
        try:
            _add(parts, blob)
        except (InputError, msgspec.ValidationError) as error:
            parts.problem = parts.problem or f"{document.where}: {blob['schema']} {blob.get('name', name)}: {error}"

    def finish(self) -> dict[str, Package]:
        packages = {name: _package(name, self._parts[name]) for name in sorted(self._parts)}
        self.problems += [f"Package {p.name} is set aside. {p.problem}" for p in packages.values() if p.problem]
        return packages


def _add(parts: _Parts, blob: Object) -> None:
    match blob["schema"]:
        case "olm.package":
            parts.declaration = blob
        case "olm.channel":
            entries = [{k: v for k, v in e.items() if v is not None} for e in _list(blob.get("entries"))]
            parts.channels[_text(blob.get("name"))] = msgspec.convert(entries, tuple[Entry, ...])
        case "olm.bundle":
            bundle = _bundle(blob)
            parts.bundles[bundle.name] = bundle
        case _:
            for entry in _list(blob.get("entries")):
                reference = msgspec.convert(entry.get("reference"), dict[str, str])
                kind = parts.deprecations.setdefault(reference.get("schema", ""), {})
                kind[reference.get("name", "")] = _text(entry.get("message"))


def _bundle(blob: Object) -> Bundle:
    properties = msgspec.convert(blob.get("properties") or [], list[Property])
    own = [p.value for p in properties if p.type == "olm.package" and isinstance(p.value, dict)]
    if len(own) != 1:
        raise InputError(f"it has {len(own)} olm.package properties. Give it exactly one.")
    version, release = _text(own[0].get("version")), _text(own[0].get("release") or "")
    parse_version(version, release)
    kept = tuple(p for p in properties if p.type not in _BULKY)
    return Bundle(blob["package"], _text(blob.get("name")), version, release, _text(blob.get("image") or ""), kept)


def _package(name: str, parts: _Parts) -> Package:
    if parts.problem or parts.declaration is None:
        return Package(name, problem=parts.problem or "It has no olm.package blob. Add one.")
    return Package(
        name,
        str(parts.declaration.get("defaultChannel") or ""),
        dict(sorted(parts.channels.items())),
        dict(sorted(parts.bundles.items())),
        next(iter(parts.deprecations.get("olm.package", {}).values()), ""),
        parts.deprecations.get("olm.channel", {}),
        parts.deprecations.get("olm.bundle", {}),
    )


def _text(value: Any) -> str:
    return msgspec.convert(value, str)


def _list(value: Any) -> list[Object]:
    return msgspec.convert(value or [], list[Object])
