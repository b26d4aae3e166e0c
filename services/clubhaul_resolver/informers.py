"""Informers for everything that decisions depend on."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.api.bundle import INTERNAL_LABEL
from clubhaul.api.extension_policy import ExtensionPolicy, read_policy
from clubhaul.api.model import now
from clubhaul.api.names import OWN, api
from clubhaul.bus.snapshots import Snapshots
from clubhaul.cluster.first_seen import FirstSeen
from clubhaul.cluster.policies import Policies, next_of_age
from clubhaul.cluster.request import NAMESPACES, installed_of, labels_of, selects_namespaces
from clubhaul.cluster.state import (
    CRDS,
    NODES,
    Definition,
    Discovery,
    State,
    build_state,
    definition_of,
    discover,
    load_catalogs,
    platform_of,
)
from clubhaul.documents import Object
from clubhaul.errors import UnreachableError
from clubhaul.kube import Informer, Kube, Ref
from clubhaul.kube.informer import OnDemand
from clubhaul.olm_v0.marks import CSVS, ORIGINALS
from clubhaul.olm_v0.providers import provider_of
from clubhaul.runtime.settings import Settings, load_settings
from clubhaul.runtime.tasks import supervised
from clubhaul.takeover import olm_v1

# Discovery follows a change of a CRD only after a moment, so it is read again for this long.
_SETTLE_SECONDS = 3
_DISCOVERY_SECONDS = 60
_SYNC_SECONDS = 30
_SAVE_SECONDS = 30
_UNLISTED = "Namespaces cannot be listed. Check that the resolver's role allows `list` and `watch` on them."


def basis_of(extension: ClusterExtension | None) -> object:
    """What of an extension can change a decision, its conditions or the need to publish it."""
    if extension is None:
        return None
    metadata, status = extension.metadata, extension.status
    identity = metadata.uid, metadata.generation, metadata.deletion_timestamp, metadata.annotations, metadata.labels
    try:
        return identity, installed_of(extension), status.install and status.install.target.bundle
    except msgspec.ValidationError:
        return identity


def _held_extension(obj: Object) -> ClusterExtension:
    """Only a rollback and a Bundle source look back at revisions."""
    extension = ClusterExtension.trimmed(obj)
    if not (extension.spec.rollback or extension.spec.source.bundle):
        extension.status.revisions = []
    return extension


class Observer:
    def __init__(self, kube: Kube, snapshots: Snapshots, changed: Callable[[], object]) -> None:
        self._kube, self._snapshots, self._changed = kube, snapshots, changed
        self._catalogs = Informer(kube, Ref.to(ClusterCatalog), ClusterCatalog.model_validate, self._any_changed)
        self._extensions = Informer(kube, Ref.to(ClusterExtension), _held_extension, self._ext_changed)
        self._bundles = Informer(kube, Ref.to(Bundle), hold_bundle, self._bundle_changed)
        self._crds = Informer(kube, CRDS, definition_of, self._crd_changed, metadata_only=True)
        self._nodes = Informer(kube, NODES, platform_of, self._any_changed, metadata_only=True)
        self._policies = Informer(kube, Ref.to(ExtensionPolicy), read_policy, self._any_changed)
        self.informers: list[Informer[Any]] = [self._catalogs, self._extensions, self._bundles, self._crds, self._nodes]
        self.informers.append(self._policies)
        self._first_seen = FirstSeen(kube, load_settings(Settings).system_namespace)
        self._csvs = OnDemand(Informer(kube, Ref(*CSVS), provider_of, self._any_changed, labels=ORIGINALS))
        self._olm_v1 = OnDemand(Informer(kube, Ref(*olm_v1.EXTENSIONS), olm_v1.provider_of, self._any_changed))
        self._namespaces = OnDemand(Informer(kube, NAMESPACES, labels_of, self._any_changed, metadata_only=True))
        self._discovery: Discovery | None = None
        self._discovered = self._settles = 0.0
        # A deleted CRD stays here, since discovery may list it a moment longer.
        self._managed: set[str] = set()
        self._with_bundle_source: set[str] = set()
        # Somebody has written a spec since the last look, and may be waiting for the answer.
        self.asked = asyncio.Event()

    def _any_changed(self, old: object, new: object) -> None:
        self._changed()

    def _ext_changed(self, old: ClusterExtension | None, new: ClusterExtension | None) -> None:
        if old:
            self._with_bundle_source.discard(old.name)
        if new and new.spec.source.bundle:
            self._with_bundle_source.add(new.name)
        if new and not (old and old.metadata.generation == new.metadata.generation):
            self.asked.set()
        if not old or not new or basis_of(old) != basis_of(new) or old.status.resolution != new.status.resolution:
            self._changed()

    def _bundle_changed(self, old: object, new: object) -> None:
        if self._with_bundle_source:
            self._changed()

    def _crd_changed(self, old: Definition | None, new: Definition | None) -> None:
        if new:
            (self._managed.add if new.owner else self._managed.discard)(new.name)
        self._settles = time.monotonic() + _SETTLE_SECONDS
        self._changed()

    def forget_snapshots(self) -> None:
        self._snapshots.keep_only(())
        self._changed()

    async def follow(self) -> None:
        """The watches that not every cluster needs."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(supervised("follow OLM v0", self._csvs.run))
            tasks.create_task(supervised("follow OLM v1", self._olm_v1.run))
            tasks.create_task(supervised("follow namespaces", self._namespaces.run))

    async def state(self) -> State:
        started = time.monotonic()
        if not self._discovery or self._discovered < self._settles or started - self._discovered > _DISCOVERY_SECONDS:
            self._discovery, self._discovered = await discover(self._kube), started
        csvs = await self._csvs.items(wanted=" ".join(CSVS) in self._discovery.apis, seconds=_SYNC_SECONDS)
        if csvs is None:
            raise UnreachableError("OLM v0's ClusterServiceVersions cannot be listed. Check the role.")
        beside = api() is OWN and " ".join(olm_v1.EXTENSIONS) in self._discovery.apis
        if (theirs := await self._olm_v1.items(wanted=beside, seconds=_SYNC_SECONDS)) is None:
            raise UnreachableError("OLM v1's ClusterExtensions cannot be listed. Check the role.")
        offered = [catalog for _, catalog in sorted(self._catalogs.items.items()) if catalog.offered]
        catalogs = await load_catalogs(offered, self._snapshots)
        extensions = dict(self._extensions.items)
        self.asked.clear()
        bundles = bundles_for(extensions.values(), self._bundles.items)
        selecting = [name for name, extension in extensions.items() if selects_namespaces(extension, bundles)]
        namespaces = await self._namespaces.items(wanted=bool(selecting), seconds=_SYNC_SECONDS)
        faults = dict.fromkeys(selecting, _UNLISTED) if namespaces is None else {}
        facts = self._discovery.facts(self._managed, self._nodes.items.values())
        owned = self._discovery.owned(self._crds.items.values())
        foreign = [*csvs.values(), *theirs.values()]
        await self._first_seen.note(catalogs.snapshots)
        policies = Policies(list(self._policies.items.values()), self._first_seen.of, now())
        state = await asyncio.to_thread(
            build_state, catalogs, extensions, bundles, foreign, facts, policies, namespaces, faults, owned
        )
        pauses = [max(due.timestamp() - time.time(), 0) + 0.1] if (due := next_of_age(state.request)) else []
        pauses += [_SAVE_SECONDS] if self._first_seen.unsaved else []
        lost = any(
            catalog.status.snapshot and not ref.snapshot for catalog, ref in zip(offered, catalogs.refs, strict=True)
        )
        unsettled = lost or self._discovered < self._settles
        return replace(state, unsettled=unsettled, recheck=min(pauses, default=None))


def hold_bundle(obj: Object) -> Bundle | bytes:
    bundle = Bundle.trimmed(obj)
    return bundle.packed() if INTERNAL_LABEL in bundle.metadata.labels else bundle


def bundles_for(extensions: Iterable[ClusterExtension], held: Mapping[str, Bundle | bytes]) -> dict[str, Bundle]:
    """The users' Bundles, and the internal ones that an extension names or may roll back to."""
    named = set()
    for extension in extensions:
        if (source := extension.spec.source.bundle) or extension.spec.rollback:
            named |= {source and source.name, *(revision.bundle for revision in extension.status.revisions)}
    return {
        name: bundle if isinstance(bundle, Bundle) else Bundle.model_validate_json(bundle)
        for name, bundle in held.items()
        if isinstance(bundle, Bundle) or name in named
    }
