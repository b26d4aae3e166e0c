"""A catalog at one moment, as objects named by digest: a manifest, and each package's index and blobs.

Snapshots share the packages that did not change. Decisions name a snapshot, and replay reads it back.
"""

from typing import Any, TypeVar

import msgspec
from msgspec.structs import asdict, replace

from clubhaul.catalog.model import Bundle, Entry, Package, Record
from clubhaul.digests import canonical
from clubhaul.errors import InputError

FORMAT = 1
T = TypeVar("T")


class _StoredPackage(Package, frozen=True):
    """Built whole, a large package would take megabytes before its repeats are shared, and Python would keep them."""

    channels: dict[str, list[msgspec.Raw]] = {}  # type: ignore[assignment]
    bundles: dict[str, msgspec.Raw] = {}  # type: ignore[assignment]


_PACKAGE = msgspec.json.Decoder(_StoredPackage)
_BUNDLE, _ENTRY = msgspec.json.Decoder(Bundle), msgspec.json.Decoder(Entry)


class Snapshot(Record, frozen=True):
    format: int
    # The digest of each package's index.
    packages: dict[str, str]
    # The digest of each package's blobs, one a line, for serving. Those of no package have the empty name.
    contents: dict[str, str] = {}

    def changed_since(self, earlier: "Snapshot | None") -> list[str]:
        before = earlier or Snapshot(FORMAT, {})
        return sorted(name for name in {*before.packages, *self.packages} if before._of(name) != self._of(name))

    def objects(self) -> set[str]:
        """Every digest that it names."""
        return {*self.packages.values(), *self.contents.values()}

    def _of(self, package: str) -> tuple[str | None, str | None]:
        return self.packages.get(package), self.contents.get(package)


def decode_snapshot(data: bytes) -> Snapshot:
    snapshot = msgspec.json.decode(data, type=Snapshot)
    if snapshot.format > FORMAT:
        raise InputError(f"A catalog snapshot has format {snapshot.format}, from a later Clubhaul. Upgrade to read it.")
    return snapshot


def decode_package(data: bytes, earlier: Package | None = None) -> Package:
    """What its bundles and channels repeat is held once, and so is what an `earlier` edition of it has too."""
    package, held, texts = _PACKAGE.decode(data), dict[bytes, Any](), dict[str, str]()

    def once(value: T) -> T:
        found: T = held.setdefault(msgspec.json.encode(value), value)
        return found

    def text(value: str) -> str:
        return texts.setdefault(value, value)

    def lean(bundle: Bundle) -> Bundle:
        return replace(
            bundle,
            package=text(bundle.package),
            name=text(bundle.name),
            properties=tuple(map(once, bundle.properties)),
            install_modes=once(bundle.install_modes),
            platforms=once(bundle.platforms),
        )

    def linked(entry: Entry) -> Entry:
        return replace(entry, name=text(entry.name), replaces=text(entry.replaces), skips=tuple(map(text, entry.skips)))

    old = earlier.bundles if earlier else {}
    # Its parts come first, and so are the ones that are shared.
    for bundle in old.values():
        lean(bundle)
    # Equal in Python is not enough, since there 1 equals True.
    bundles = {
        text(name): old[name] if name in old and canonical(old[name]) == bytes(raw) else lean(_BUNDLE.decode(raw))
        for name, raw in package.bundles.items()
    }
    channels = {name: tuple(linked(_ENTRY.decode(raw)) for raw in raws) for name, raws in package.channels.items()}
    return Package(**asdict(replace(package, bundles=bundles, channels=channels)))
