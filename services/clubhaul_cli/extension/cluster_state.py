"""Read the cluster's catalogs, and all that the resolver sees, as the user."""

import asyncio
import tempfile
from pathlib import Path

from clubhaul.api import ClusterCatalog
from clubhaul.bus.snapshots import Snapshots
from clubhaul.catalog import Catalog
from clubhaul.catalog.descriptions import About
from clubhaul.cluster.state import Catalogs, State, load_catalogs, read_state
from clubhaul.curate import Rules
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError, InputError
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.local.snapshots import descriptions
from clubhaul.resolve import CatalogRef
from clubhaul_cli.connect.cluster import open_bus, open_kube, system_namespace
from clubhaul_cli.connect.nats_route import NoAuditorError
from clubhaul_cli.output import TERMINAL, note


async def _catalogs(kube: Kube) -> Catalogs:
    offered = [catalog for catalog in await kube.read_all(ClusterCatalog) if catalog.offered]
    async with open_bus() as bus:
        catalogs = await load_catalogs(offered, Snapshots(bus.store))
    for ref in catalogs.refs:
        if not ref.snapshot:
            note(f"warning: The catalog {ref.name} has not loaded.")
    return catalogs


async def read_catalogs(*, described: bool) -> list[tuple[Catalog, dict[str, About]]]:
    """Each catalog, and if `described`, what it says of its packages for people."""
    async with open_kube() as kube:
        _, refs, snapshots = await _catalogs(kube)
    loaded = [
        (ref, Catalog(ref.name, snapshots[ref.snapshot], ref.priority, ref.labels)) for ref in refs if ref.snapshot
    ]
    if not described:
        return [(catalog, {}) for _, catalog in loaded]
    async with open_bus() as bus:
        return [(c, await descriptions(bus.store, ref.name, ref.snapshot, c.packages)) for ref, c in loaded]


async def read_cluster_state(*, from_sources: bool = True) -> State:
    async with open_kube() as kube:
        try:
            catalogs = await _catalogs(kube)
        except NoAuditorError:
            if not from_sources:
                raise
            catalogs = await asyncio.to_thread(_from_sources, await kube.read_all(ClusterCatalog))
        return await read_state(kube, catalogs, system_namespace(), TERMINAL)


def _from_sources(resources: list[ClusterCatalog]) -> Catalogs:
    """Snapshots are in NATS, beside the history. Whoever may not read that fetches what they were made from."""
    from clubhaul.local.cluster_catalogs import Downloads

    async def get(ref: Ref) -> Object | None:
        async with open_kube() as kube:
            return await kube.get(ref)

    catalogs, by_name = Catalogs([c for c in resources if c.offered], [], {}), {c.name: c for c in resources}
    with tempfile.TemporaryDirectory(prefix="clubhaul-") as scratch:
        downloads = Downloads(Path(scratch), get, system_namespace(), TERMINAL)
        for catalog in catalogs.resources:
            note(f"Fetching the catalog {catalog.name}. With the Role clubhaul-auditor, the cluster's copy is read.")
            try:
                if digest := catalog.status.snapshot or "":
                    folder = downloads.catalog(catalog.name, by_name, Rules(), {})
                    catalogs.snapshots[digest] = dict(downloads.load(folder).packages)
            except ClubhaulError as error:
                note(f"warning: It is left out of account. {error}")
                digest = ""
            catalogs.refs.append(CatalogRef(catalog.name, digest, catalog.spec.priority, catalog.metadata.labels))
    # One that was not fetched must still stop a choice if it outranks the rest, since other content would be shown.
    top = max((ref.priority for ref in catalogs.refs if ref.snapshot), default=0)
    return catalogs._replace(refs=[ref for ref in catalogs.refs if ref.snapshot or ref.priority > top])


def state_if_allowed() -> State | None:
    try:
        return asyncio.run(read_cluster_state(from_sources=False))
    except NoAuditorError:
        return None
    except KubeError as error:
        if error.status != 403:
            raise
        return None


def require_state(otherwise: str) -> State:
    """`otherwise` is what is left to a user who may not read all that a decision depends on."""
    try:
        return asyncio.run(read_cluster_state())
    except KubeError as error:
        if error.status != 403:
            raise
        raise InputError(
            f"{str(error).rstrip('.')}. To foresee the decision, you must be allowed to list ClusterCatalogs, "
            f"ClusterExtensions, Bundles, CRDs and Nodes. Ask for that, or {otherwise}."
        ) from None
