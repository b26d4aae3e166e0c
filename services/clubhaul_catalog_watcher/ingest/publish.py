"""Bring one catalog's snapshot up to date with its feed: load, store, publish, and return the status to write."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import timedelta

from clubhaul.api import ClusterCatalog
from clubhaul.api.catalog import CatalogStatus, Origin
from clubhaul.api.conditions import clip
from clubhaul.api.model import Cause, now
from clubhaul.api.source_policy import Trust
from clubhaul.bus import Bus, MissingContentError
from clubhaul.catalog.snapshot import Snapshot, decode_snapshot
from clubhaul.errors import ClubhaulError
from clubhaul.events.catalog import CatalogPublished
from clubhaul.sources.chart_repository import Memory
from clubhaul.sources.tree import scratch_folder
from clubhaul.sources.trust import require
from clubhaul_catalog_watcher.ingest.feeds import Feed
from clubhaul_catalog_watcher.ingest.load import UnreadableError, load, save
from clubhaul_catalog_watcher.serve.sync import Syncer

_MAX_PROBLEMS, _MAX_PROBLEM_BYTES = 20, 1000
# 1 keeps the highest versions that bundles declare.
_INDEX_VERSION = 1


@dataclass
class CatalogState:
    """What is known of a catalog beyond its status. Losing it costs one request to the source."""

    next_poll: float = 0
    # The store lacks part of the snapshot, although it has the manifest.
    damaged: bool = False
    # Files that held no catalog, so that retries do not download them again.
    unreadable: tuple[Origin, str] | None = None
    repository: Memory = field(default_factory=Memory)
    downloads: list[tuple[object, Origin]] = field(default_factory=list)
    # What this process has indexed already. Another release might index the same blobs differently.
    valid: dict[str, str] = field(default_factory=dict)
    since: float = field(default_factory=time.monotonic)
    values: dict[str, int] = field(default_factory=dict)


@dataclass
class Publisher:
    bus: Bus
    syncer: Syncer
    # What the SourcePolicies say of a source that was just fetched.
    review: Callable[[Origin], Awaitable[Trust | None]]
    # Reading is bound by the processor, so two at once would only take twice the memory.
    _reading: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def _held(self, catalog: ClusterCatalog, state: CatalogState) -> Snapshot | None:
        """The last good snapshot, if the store has it."""
        if not catalog.status.snapshot or state.damaged:
            return None
        try:
            snapshot = decode_snapshot(await self.bus.store.get(catalog.status.snapshot))
        except MissingContentError:
            return None
        return snapshot if snapshot.contents else None

    async def update(
        self, catalog: ClusterCatalog, feed: Feed, origin: Origin | None, state: CatalogState, cause: Cause
    ) -> CatalogStatus:
        before, held = catalog.status, await self._held(catalog, state)
        # A catalog that was announced as removed is announced again.
        known = before.resolved_source if held and before.is_true("Serving") else None
        if not origin or origin != known:
            return await self._load(catalog, feed, origin, state, cause, held, known)
        if (before.index_version or 0) < _INDEX_VERSION:
            # The snapshot is good for every decision, so a source that is gone is no failure.
            with contextlib.suppress(ClubhaulError, OSError):
                return await self._load(catalog, feed, origin, state, cause, held, known)
        return before

    async def _load(
        self,
        catalog: ClusterCatalog,
        feed: Feed,
        origin: Origin | None,
        state: CatalogState,
        cause: Cause,
        held: Snapshot | None,
        known: Origin | None,
    ) -> CatalogStatus:
        before = catalog.status
        if state.unreadable and state.unreadable[0] == origin:
            raise UnreadableError(state.unreadable[1])
        async with scratch_folder(self.syncer.cache.folder) as scratch:
            try:
                origin, warnings = await feed.fetch(origin, scratch / "source")
                if origin == known and (before.index_version or 0) >= _INDEX_VERSION:
                    return before
                # A policy may have changed during the download.
                require(trust := await self.review(origin))
                stored = held.objects() if held else set()
                valid = {content: index for content, index in state.valid.items() if index in stored}
                async with self._reading:
                    loaded = await asyncio.to_thread(load, scratch / "source", scratch, valid, state.values)
            except UnreadableError as error:
                state.unreadable = (origin, str(error)) if origin else None
                raise
            snapshot = await save(self.bus.store, loaded, held)
            self.syncer.stage(catalog.name, {name: loaded.files[name] for name in loaded.snapshot.contents.values()})
        state.damaged, state.valid, state.values = False, loaded.valid, loaded.values
        status = before.model_copy(update={"resolved_source": origin, "problems": _brief(warnings + loaded.problems)})
        status.trust, status.index_version = trust, _INDEX_VERSION
        if known and snapshot == before.snapshot:
            return status
        fact = CatalogPublished(
            snapshot=snapshot,
            previous=before.snapshot,
            source=origin.without_query(),
            signers=trust.signers if trust else None,
            packages=len(loaded.snapshot.packages),
            changed=[] if snapshot == before.snapshot else loaded.snapshot.changed_since(held),
        )
        status.event = await self.bus.publish(fact, catalog.name, cause=cause, identity=step(catalog, snapshot))
        if snapshot != before.snapshot:
            # This is Last-Modified, which counts whole seconds and must differ for each snapshot.
            earliest = before.last_unpacked + timedelta(seconds=1) if before.last_unpacked else now()
            status.last_unpacked = max(now(), earliest)
        status.snapshot, status.packages = snapshot, fact.packages
        return status


def step(catalog: ClusterCatalog, what: str) -> object:
    """The identity of an event: publishing again after a crash, before the status was written, adds nothing."""
    return [catalog.metadata.uid, catalog.metadata.generation, catalog.status.event and catalog.status.event.id, what]


def _brief(problems: list[str]) -> list[str] | None:
    more = [f"And {len(problems) - _MAX_PROBLEMS} more."] if len(problems) > _MAX_PROBLEMS else []
    return [clip(problem, _MAX_PROBLEM_BYTES) for problem in problems[:_MAX_PROBLEMS]] + more or None
