"""The packages of the catalogs, with their descriptions and icons where the store has those."""

import asyncio
import base64
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from clubhaul.api import ClusterCatalog
from clubhaul.audit.history import History, MissingInputError
from clubhaul.audit.inputs import Inputs
from clubhaul.browse import Listed
from clubhaul.catalog import Package
from clubhaul.catalog.blobs import Blob
from clubhaul.catalog.descriptions import About
from clubhaul.catalog.index import is_icon
from clubhaul.cluster.state import Catalogs
from clubhaul.local.snapshots import blobs_of, descriptions
from clubhaul.resolve import RULES, CatalogRef, Request
from clubhaul_cli.ui.descriptions import Description, description_in
from clubhaul_cli.ui.live import Connections
from clubhaul_cli.ui.reader import FAILURES
from clubhaul_cli.ui.rendering import render

SVG = "image/svg+xml"
# By how they begin, since catalogs often name the wrong type.
_RASTERS = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif", b"RIFF": "image/webp"}


class Icon(NamedTuple):
    data: bytes
    media_type: str


class Listing(NamedTuple):
    packages: list[Listed]
    # These two are by the name of the catalog.
    snapshots: dict[str, str]
    # Why its packages are not listed.
    missing: dict[str, str]


class PackageCache:
    def __init__(self, history: History, live: Connections | None) -> None:
        self._history, self._live, self._lock = history, live, asyncio.Lock()
        self._inputs: dict[str, Inputs] = {}
        self._described: dict[str, tuple[str, dict[str, About]]] = {}
        self._description: dict[tuple[str, str, str], Description] = {}

    async def listing(self, refs: Sequence[CatalogRef], *, described: bool = False) -> Listing:
        """By name, as `catalog list` has them."""
        listing = Listing([], {ref.name: ref.snapshot for ref in refs}, {})
        async with self._lock:
            for ref in sorted(refs, key=lambda ref: -ref.priority):
                try:
                    packages = await self._packages(ref)
                except MissingInputError as error:
                    listing.missing[ref.name] = str(error)
                    continue
                about = await self._about(ref, packages) if described else {}
                listing.packages.extend(Listed(ref.name, p, about.get(name, About())) for name, p in packages.items())
        listing.packages.sort(key=lambda listed: listed.package.name)
        return listing

    async def _packages(self, ref: CatalogRef) -> dict[str, Package]:
        if not ref.snapshot:
            raise MissingInputError("It has not loaded.")
        inputs = self._inputs.setdefault(ref.name, Inputs(self._history))
        return (await inputs.snapshots(Request(RULES, (), (ref,))))[ref.snapshot]

    async def _about(self, ref: CatalogRef, packages: Mapping[str, Package]) -> dict[str, About]:
        snapshot, about = self._described.get(ref.name, ("", {}))
        if self._live and snapshot != ref.snapshot:
            with suppress(*FAILURES):
                about = await descriptions((await self._live.bus()).store, ref.name, ref.snapshot, packages)
                self._described[ref.name] = ref.snapshot, about
        return about

    async def loaded(self, resources: Sequence[ClusterCatalog], refs: Sequence[CatalogRef]) -> Catalogs:
        """As the resolver takes them."""
        snapshots = {}
        async with self._lock:
            for ref in refs:
                with suppress(MissingInputError):
                    snapshots[ref.snapshot] = await self._packages(ref)
        refs = [ref if ref.snapshot in snapshots else replace(ref, snapshot="") for ref in refs]
        return Catalogs([catalog for catalog in resources if catalog.offered], refs, snapshots)

    async def description(self, snapshot: str, package: str, bundle: str) -> Description:
        """The last is kept, since a page asks for it again and again."""
        if (found := self._description.get(key := (snapshot, package, bundle))) is None:
            found = description_in(blobs := await self._blobs(snapshot, package), bundle)
            self._description = {key: found} if blobs else {}
        return found

    async def icon(self, snapshot: str, package: str) -> Icon:
        return icon_of(package, await self._blobs(snapshot, package))

    async def _blobs(self, snapshot: str, package: str) -> list[Blob]:
        if self._live:
            with suppress(*FAILURES, ValueError):
                return await blobs_of((await self._live.bus()).store, snapshot, package)
        return []


def icon_of(package: str, blobs: Sequence[Blob]) -> Icon:
    """Whatever the catalog calls it, it is served as a picture. Without one, the package's initial stands in."""
    declared = next((blob.document().value.get("icon") for blob in blobs if blob.schema == "olm.package"), None)
    data = base64.b64decode(declared.get("base64data") or "") if declared and is_icon(declared) else b""
    if kind := next((kind for start, kind in _RASTERS.items() if data.startswith(start)), SVG * (b"<svg" in data)):
        return Icon(data, kind)
    return Icon(render("initial.svg", package=package, hue=sum(package.encode()) * 47 % 360).encode(), SVG)
