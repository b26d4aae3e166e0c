"""Read from the cluster what the resolver sees."""

from contextlib import suppress
from dataclasses import dataclass
from msgspec.structs import replace
from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.api.extension_policy import ExtensionPolicy, read_policy
from clubhaul.api.model import now
from clubhaul.bus.snapshots import Snapshots
from clubhaul.catalog import Catalog
from clubhaul.catalog.descriptions import About
from clubhaul.cluster.state import CRDS, NODES, definition_of, discover, platform_of
from clubhaul.cluster.first_seen import FirstSeen
from clubhaul.cluster.policies import Policies
from clubhaul.cluster.request import request_for, want_of
from clubhaul.cluster.state import LoadedSnapshots, State, load_catalogs
from clubhaul.kube import Kube, KubeError, Ref, UnknownKindError
from clubhaul.local.snapshots import descriptions
from clubhaul.olm_v0.providers import CSVS, ORIGINALS, provider_of
from clubhaul.resolve import CatalogRef, Request
from clubhaul_cli.connect.cluster import open_bus, open_kube, system_namespace
from clubhaul_cli.output import note
import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from clubhaul.api import ClusterExtension
from clubhaul.catalog import Bundle
from clubhaul.catalog.blobs import Blob, scan_blobs
from clubhaul.catalog.descriptions import metadata_of
from clubhaul.content import Folder, pack
from clubhaul.curate.bundle_objects import as_unpacked, embedded
from clubhaul.digests import digest_of
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError, InputError, about
from clubhaul.install.patches import Patched
from clubhaul.install.rendering import next_revision, objects_of
from clubhaul.kube import KubeError
from clubhaul.local.bundles import cached, checked_bundle, pull_bundle
from clubhaul.local.catalogs import opened
from clubhaul.local.snapshots import blobs_of
from clubhaul.render import Options
from clubhaul.render.formats import REGISTRY, format_of
from clubhaul.render.pods import mapping_at
from clubhaul.render.registry.bundle import read_registry_bundle
from clubhaul.resolve import Request
from clubhaul.sources.helm import template
from clubhaul_cli.connect.cluster import open_bus
from clubhaul_cli.output import TERMINAL, note



async def _catalogs(kube: Kube) -> tuple[list[ClusterCatalog], list[CatalogRef], LoadedSnapshots]:
    catalogs = [catalog for catalog in await kube.read_all(ClusterCatalog) if catalog.offered]
    async with open_bus() as bus:
        refs, snapshots = await load_catalogs(catalogs, Snapshots(bus.store))
    for ref in refs:
        if not ref.snapshot:
            note(f"warning: The catalog {ref.name} has not loaded.")
    return catalogs, refs, snapshots




async def _policies(kube: Kube) -> Policies:
    """A cluster that runs an earlier release has none."""
    first_seen, policies = FirstSeen(kube, system_namespace()), []
    try:
        policies = [read_policy(found) for found in await kube.items(Ref.to(ExtensionPolicy))]
        if any(policy.spec.minimum_age for policy in policies):
            await first_seen.load()
    except KubeError as error:
        if error.status not in (403, 404):
            raise
        if error.status == 403:
            note(f"warning: ExtensionPolicies are left out of account. {error}")
        policies = []
    return Policies(policies, first_seen.of, now())




async def read_catalogs() -> list[Catalog]:
    async with open_kube() as kube:
        _, refs, snapshots = await _catalogs(kube)
    return [Catalog(ref.name, snapshots[ref.snapshot], ref.priority, ref.labels) for ref in refs if ref.snapshot]




async def read_descriptions() -> list[tuple[Catalog, dict[str, About]]]:
    """Each catalog, with what it says of its packages for people."""
    async with open_kube() as kube:
        _, refs, snapshots = await _catalogs(kube)
    async with open_bus() as bus:
        return [
            (
                Catalog(ref.name, snapshots[ref.snapshot], ref.priority, ref.labels),
                await descriptions(bus.store, ref.name, ref.snapshot, snapshots[ref.snapshot]),
            )
            for ref in refs
            if ref.snapshot
        ]




@dataclass(frozen=True)
class Outlook:
    state: State
    policies: Policies

    def supposing(self, extension: ClusterExtension) -> Request:
        """The request if this extension were created or edited, and were given the dependencies that it needs."""
        state = self.state
        own = replace(state.request, wants=(replace(want_of(extension, state.bundles), add_dependencies=True),))
        (want,) = self.policies.onto(
            own, state.snapshots, state.extensions | {extension.name: extension}, state.bundles
        ).wants
        wants = {other.key: other for other in state.request.wants} | {want.key: want}
        return replace(state.request, wants=tuple(wants.values()))




async def read_state() -> State:
    return (await read_outlook()).state




async def read_outlook() -> Outlook:
    async with open_kube() as kube:
        catalogs, refs, snapshots = await _catalogs(kube)
        extensions = {extension.name: extension for extension in await kube.read_all(ClusterExtension)}
        bundles = {bundle.name: bundle for bundle in await kube.read_all(Bundle)}
        definitions = map(definition_of, await kube.items(CRDS, metadata_only=True))
        platforms = map(platform_of, await kube.items(NODES, metadata_only=True))
        facts = (await discover(kube)).facts({crd.name for crd in definitions if crd.managed}, platforms)
        csvs = []
        with suppress(UnknownKindError):
            csvs = await kube.items(Ref(*CSVS), labels=ORIGINALS)
        policies = await _policies(kube)
    request = request_for(extensions.values(), refs, bundles, filter(None, map(provider_of, csvs)), facts)
    request = policies.onto(request, snapshots, extensions, bundles)
    return Outlook(State(request, snapshots, extensions, catalogs, bundles), policies)




def outlook_for(otherwise: str) -> Outlook:
    """`otherwise` is what is left to a user who may not read all that a decision depends on."""
    try:
        return asyncio.run(read_outlook())
    except KubeError as error:
        if error.status != 403:
            raise
        raise InputError(
            f"{str(error).rstrip('.')}. To foresee the decision, you must be allowed to list ClusterCatalogs, "
            f"ClusterExtensions, Bundles, CRDs and Nodes. Ask for that, or {otherwise}."
        ) from None


