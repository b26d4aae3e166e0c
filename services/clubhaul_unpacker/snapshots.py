"""The files of a bundle that has no image, from the olm.bundle.object properties in its catalog's snapshot."""

import asyncio
import base64
import tempfile
from pathlib import Path
from typing import IO

import msgspec

from clubhaul.api.source import SnapshotSource
from clubhaul.bus.store import Store
from clubhaul.catalog.blobs import Blob
from clubhaul.catalog.snapshot import decode_snapshot
from clubhaul.digests import canonical
from clubhaul.documents import mappings_in
from clubhaul.errors import InputError
from clubhaul.render.registry.bundle import ANNOTATIONS, PACKAGE_KEY


async def fetch_from_snapshot(store: Store, source: SnapshotSource, target: Path) -> None:
    try:
        blobs = decode_snapshot(await store.get(source.digest)).contents[source.package]
    except (KeyError, msgspec.MsgspecError):
        raise InputError(
            f"{source.digest} is no snapshot with the package {source.package}. Check the source."
        ) from None
    with tempfile.TemporaryFile() as file:
        await store.get_file(blobs, file)
        await asyncio.to_thread(_write, file, source, target)


def _write(file: IO[bytes], source: SnapshotSource, target: Path) -> None:
    file.seek(0)
    blob = next((b for b in map(Blob.parse, file) if (b.schema, b.name) == ("olm.bundle", source.bundle)), None)
    properties = mappings_in(blob.document().value.get("properties")) if blob else []
    try:
        objects = [base64.b64decode(p["value"]["data"]) for p in properties if p.get("type") == "olm.bundle.object"]
    except (KeyError, TypeError, ValueError):
        objects = []
    if not objects:
        raise InputError(f"{source.bundle} has no image and no readable olm.bundle.object. Correct the catalog.")
    files = {f"manifests/{number:04}.yaml": data for number, data in enumerate(objects)}
    for name, data in (files | {ANNOTATIONS: canonical({"annotations": {PACKAGE_KEY: source.package}})}).items():
        (target / name).parent.mkdir(exist_ok=True)
        (target / name).write_bytes(data)
