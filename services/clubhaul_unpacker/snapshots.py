"""The files of a bundle that has no image, from the olm.bundle.object properties in its catalog's snapshot."""

import asyncio
import base64
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import msgspec

from clubhaul.api import ClusterCatalog
from clubhaul.api.source import SnapshotSource
from clubhaul.api.source_policy import Trust
from clubhaul.bus.store import MissingContentError, Store
from clubhaul.catalog.blobs import Blob
from clubhaul.catalog.snapshot import decode_snapshot
from clubhaul.curate.bundle_objects import as_unpacked
from clubhaul.digests import canonical, digest_of
from clubhaul.documents import mappings_in
from clubhaul.errors import InputError
from clubhaul.runtime import Context
from clubhaul.sources.limits import Budget
from clubhaul.sources.settings import SourceSettings
from clubhaul.sources.trust import TrustedFetcher


async def fetch_from_snapshot(store: Store, source: SnapshotSource, target: Path, limits: SourceSettings) -> None:
    objects, budget = await _objects(store, source), Budget(limits)
    for data in objects:
        budget.unpack(len(data))
    await asyncio.to_thread(_write, objects, source.package, target)


async def review_inline(
    context: Context, fetcher: TrustedFetcher, source: SnapshotSource, before: Trust | None, *, fresh: bool
) -> Trust | None:
    """It has no address of its own, and passes if a catalog that passes holds the same manifests now."""
    policies = await fetcher.policies(fresh=fresh)
    if not (strict := sorted(policy.name for policy in policies if policy.spec.action != "Allow")):
        return None
    checked = digest_of(sorted((policy.name, canonical(policy.spec.to_object()).decode()) for policy in policies))
    if before and before.passed and before.checked == checked:
        return before
    message = (
        f"No catalog holds these manifests of {source.bundle}, so the SourcePolicy {strict[0]} cannot judge them. "
        "Install it from a catalog."
    )
    trust: Trust | None = Trust(passed=False, policies=strict, message=message, checked=checked)
    catalogs = {catalog.name: catalog for catalog in await context.kube.read_all(ClusterCatalog)}
    for catalog in catalogs.values():
        root = followed(catalog, catalogs)
        judged = root.status.resolved_source.judged() if root.status.resolved_source else None
        if judged and await _holds(context, catalog, source):
            trust = await fetcher.verifier.review(policies, judged, root.status.trust)
            if trust is None or trust.passed:
                break
    return trust and trust.model_copy(update={"checked": checked})


def followed(catalog: ClusterCatalog, catalogs: Mapping[str, ClusterCatalog]) -> ClusterCatalog:
    """The catalog whose files these were. A cycle of Curated ones ends at one of them."""
    for _ in catalogs:
        if (origin := catalog.status.resolved_source) and origin.curated:
            catalog = catalogs.get(origin.curated.from_, catalog)
    return catalog


async def _holds(context: Context, catalog: ClusterCatalog, source: SnapshotSource) -> bool:
    if catalog.status.snapshot in (None, source.digest):
        return catalog.status.snapshot is not None
    now = source.model_copy(update={"digest": catalog.status.snapshot})
    try:
        return await _objects(context.bus.store, now) == await _objects(context.bus.store, source)
    except (InputError, MissingContentError):
        return False


async def _objects(store: Store, source: SnapshotSource) -> list[bytes]:
    try:
        blobs = decode_snapshot(await store.get(source.digest)).contents[source.package]
    except (KeyError, msgspec.MsgspecError):
        raise InputError(
            f"{source.digest} is no snapshot with the package {source.package}. Check the source."
        ) from None
    with tempfile.TemporaryFile() as file:
        await store.get_file(blobs, file)
        return await asyncio.to_thread(_read, file, source.bundle)


def _read(file: IO[bytes], bundle: str) -> list[bytes]:
    file.seek(0)
    blob = next((b for b in map(Blob.parse, file) if (b.schema, b.name) == ("olm.bundle", bundle)), None)
    properties = mappings_in(blob.document().value.get("properties")) if blob else []
    try:
        objects = [base64.b64decode(p["value"]["data"]) for p in properties if p.get("type") == "olm.bundle.object"]
    except (KeyError, TypeError, ValueError):
        objects = []
    if not objects:
        raise InputError(f"{bundle} has no image and no readable olm.bundle.object. Correct the catalog.")
    return objects


def _write(objects: list[bytes], package: str, target: Path) -> None:
    for name, data in as_unpacked(objects, package).items():
        (target / name).parent.mkdir(exist_ok=True)
        (target / name).write_bytes(data)
