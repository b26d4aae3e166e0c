"""Keep each ClusterCatalog's snapshot in the object store, and its status true."""

import asyncio
import random
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from clubhaul.api import ClusterCatalog
from clubhaul.api.catalog import CatalogStatus
from clubhaul.api.conditions import Verdict
from clubhaul.api.model import now
from clubhaul.api.source import Source
from clubhaul.bus import MissingContentError
from clubhaul.catalog import Catalog
from clubhaul.catalog.snapshot import Snapshot, decode_snapshot, take_snapshot
from clubhaul.digests import canonical
from clubhaul.errors import ClubhaulError
from clubhaul.events.catalog import CatalogFailed, CatalogPublished, CatalogRemoved
from clubhaul.kube import Mirror, Ref
from clubhaul.kube.status import write_status
from clubhaul.runtime import Context, Done, Failed, Outcome, Service, caused_by, spec_change
from clubhaul.runtime.settings import load_settings
from clubhaul.sources.images import Images
from clubhaul.sources.settings import SourceSettings

_CONFIGS_LABEL = "operators.operatorframework.io.index.configs.v1"
# Any change of this annotation makes the watcher look at the source at once.
REFRESH_ANNOTATION = "clubhaul.dev/refresh"


class CatalogWatcher(Service):
    NAME = "catalog-watcher"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._sources = load_settings(SourceSettings)
        self._catalogs = Mirror(context.kube, Ref.to(ClusterCatalog), ClusterCatalog.model_validate, self._changed)
        self.mirrors = [self._catalogs]
        self._next_poll: dict[str, float] = {}
        self._deleted: dict[str, ClusterCatalog] = {}

    def _changed(self, old: ClusterCatalog | None, new: ClusterCatalog | None) -> None:
        if old and not new:
            self._deleted[old.name] = old
            self.context.wake(old.name)
        elif new and (not old or _intent(old) != _intent(new)):
            if old:
                self._next_poll[new.name] = 0
            self.context.wake(new.name)

    def keys(self) -> Iterable[str]:
        return self._catalogs.items

    async def reconcile(self, key: str) -> Outcome:
        if key in self._deleted:
            await self._announce_removal(self._deleted[key])
            del self._deleted[key]
        catalog = await self.context.kube.read(ClusterCatalog, key)
        if catalog is None:
            self._next_poll.pop(key, None)
            return Done()
        if not catalog.offered:
            await self._announce_removal(catalog)
            serving = ("Serving", False, "UserSpecifiedUnavailable", "availabilityMode is Unavailable.")
            await self._report(catalog, catalog.status, serving, ("Progressing", True, "Succeeded", "Nothing to do."))
            return Done()
        with caused_by(spec_change(catalog), "load catalog"):
            try:
                await self._refresh(catalog)
            except ClubhaulError as error:
                await self._fail(catalog, str(error))
                return Failed(str(error))
        due = self._next_poll.get(key, float("inf"))
        return Done(recheck=None if due == float("inf") else max(due - time.monotonic(), 0))

    async def _refresh(self, catalog: ClusterCatalog) -> None:
        status, image = catalog.status, catalog.spec.source.image
        assert image is not None
        progress = status.condition("Progressing")
        settled = progress and (progress.reason, progress.observed_generation) == (
            "Succeeded",
            catalog.metadata.generation,
        )
        due = self._next_poll.get(catalog.name, 0 if image.poll_interval_minutes else float("inf")) <= time.monotonic()
        held = await self._stored(status.snapshot)
        if settled and held and not due:
            return
        pinned = status.resolved_source.image.ref if status.resolved_source and status.resolved_source.image else ""
        async with Images(self._sources) as images:
            current = await images.resolve(image.ref) if due or not settled else pinned
            if held and current == pinned and progress and progress.reason == "Succeeded" and status.is_true("Serving"):
                message = progress.message
            else:
                status, message = await self._load(catalog, images, current, held)
        minutes = image.poll_interval_minutes or float("inf")
        self._next_poll[catalog.name] = time.monotonic() + minutes * 60 * random.uniform(0.9, 1)
        await self._report(catalog, status, _serving(status), ("Progressing", True, "Succeeded", message))

    async def _load(
        self, catalog: ClusterCatalog, images: Images, ref: str, held: Snapshot | None
    ) -> tuple[CatalogStatus, str]:
        bus, before = self.context.bus, catalog.status
        with tempfile.TemporaryDirectory() as folder:
            await images.pull(ref, Path(folder), folder_label=_CONFIGS_LABEL)
            loaded = await asyncio.to_thread(Catalog.load, folder)
        snapshot, indexes = take_snapshot(loaded.packages)
        for index in indexes.values():
            await bus.store.put(index)
        fact = CatalogPublished(
            snapshot=await bus.store.put(canonical(snapshot)),
            previous=before.snapshot,
            source=Source.of_image(ref),
            packages=len(indexes),
            changed=snapshot.changed_since(held),
        )
        event = await bus.publish(fact, catalog.name, cause=spec_change(catalog), identity=_step(catalog, ref))
        status = CatalogStatus(
            resolved_source=fact.source,
            last_unpacked=now(),
            snapshot=fact.snapshot,
            packages=fact.packages,
            event=event,
        )
        return status, " ".join([f"Loaded {fact.packages} packages.", *loaded.problems])

    async def _stored(self, digest: str | None) -> Snapshot | None:
        try:
            return decode_snapshot(await self.context.bus.store.get(digest)) if digest else None
        except MissingContentError:
            return None

    async def _fail(self, catalog: ClusterCatalog, message: str) -> None:
        progress = catalog.status.condition("Progressing")
        if not progress or progress.message != message:
            fact = CatalogFailed(message=message)
            await self.context.bus.publish(
                fact, catalog.name, cause=spec_change(catalog), identity=_step(catalog, message)
            )
        await self._report(
            catalog, catalog.status, _serving(catalog.status), ("Progressing", True, "Retrying", message)
        )

    async def _announce_removal(self, catalog: ClusterCatalog) -> None:
        if catalog.status.is_true("Serving"):
            fact = CatalogRemoved(snapshot=catalog.status.snapshot)
            await self.context.bus.publish(fact, catalog.name, cause=spec_change(catalog), identity=_step(catalog, ""))

    async def _report(self, catalog: ClusterCatalog, status: CatalogStatus, *verdicts: Verdict) -> None:
        fields = {name: value for name, value in status if name != "conditions"}
        await write_status(self.context.kube, catalog, fields, verdicts)


def _intent(catalog: ClusterCatalog) -> object:
    return catalog.metadata.uid, catalog.metadata.generation, catalog.metadata.annotations.get(REFRESH_ANNOTATION)


def _step(catalog: ClusterCatalog, what: str) -> object:
    return [catalog.metadata.uid, catalog.metadata.generation, catalog.status.event and catalog.status.event.id, what]


def _serving(status: CatalogStatus) -> Verdict:
    if status.snapshot:
        return "Serving", True, "Available", "The last good snapshot is in use."
    return "Serving", False, "Unavailable", "The catalog has not loaded yet."
