"""Keep each ClusterCatalog's snapshot in the object store and in the cache, and its status true."""

import asyncio
import contextlib
import errno
import random
import shutil
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.api.catalog import REFRESH_ANNOTATION, CatalogStatus, HelmRepository, Origin, Urls
from clubhaul.api.conditions import ConditionUpdate, clip
from clubhaul.api.model import Cause, Model, latest, spec_change
from clubhaul.api.source import Source
from clubhaul.api.source_policy import Trust, trusted
from clubhaul.api.state import failing
from clubhaul.bus import HistoryFullError
from clubhaul.bus.snapshots import Snapshots
from clubhaul.curate import Running
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError
from clubhaul.events.catalog import CatalogFailed, CatalogRecovered, CatalogRemoved
from clubhaul.kube import Informer, Ref
from clubhaul.kube.status import write_status
from clubhaul.runtime import Context, Done, Failed, Outcome, Service, Wait, caused_by
from clubhaul.runtime.queue import without_worker
from clubhaul.runtime.service import wake_all
from clubhaul.runtime.settings import load_settings
from clubhaul.sources.settings import SourceSettings
from clubhaul.sources.trust import TrustedFetcher
from clubhaul.sources.web import ThrottledError
from clubhaul_catalog_watcher.ingest.curated import BlockedError, CuratedFeed, followed, followed_name
from clubhaul_catalog_watcher.ingest.feeds import HelmFeed, InterruptibleFeed, OutdatedError, RemoteFeed, Validators
from clubhaul_catalog_watcher.ingest.publish import CatalogState, Publisher, step
from clubhaul_catalog_watcher.serve.api import application
from clubhaul_catalog_watcher.serve.cache import Cache
from clubhaul_catalog_watcher.serve.sync import Syncer
from clubhaul_catalog_watcher.serve.tls import listening
from clubhaul_catalog_watcher.settings import WatcherSettings

_ARRIVAL_SECONDS = 2


class CatalogWatcher(Service):
    NAME = "catalog-watcher"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._settings = load_settings(WatcherSettings)
        access = load_settings(SourceSettings), context.kube, context.settings.system_namespace
        self._fetcher = TrustedFetcher(*access, partial(wake_all, self))
        self._remote = partial(RemoteFeed, self._fetcher, Validators(*access))
        self._catalogs = Informer(context.kube, Ref.to(ClusterCatalog), ClusterCatalog.model_validate, self._changed)
        self._installed = Informer(context.kube, Ref.to(ClusterExtension), _running, lambda *_: self._wake_curated())
        self.informers = [self._catalogs, self._installed, self._fetcher.informer]
        self._syncer = Syncer(Cache(self._folder()), context.bus.store, self._catalogs.items, self._lost)
        self._publisher = Publisher(context.bus, self._syncer, review=partial(self._review, fresh=True))
        # Only of the catalogs that others curate.
        self._indexes, self._curating = Snapshots(context.bus.store), asyncio.Lock()
        self._states: defaultdict[str, CatalogState] = defaultdict(CatalogState)
        self._deleted: dict[str, ClusterCatalog] = {}
        # Of each catalog that is being reconciled.
        self._outdated: dict[str, asyncio.Event] = {}
        self._url, self._listening = "", asyncio.Event()

    def _folder(self) -> Path:
        if parent := self._settings.catalog_cache_dir:
            return parent / "clubhaul-catalogs"
        return Path(tempfile.gettempdir(), f"clubhaul-catalogs-{uuid.uuid4().hex}")

    async def serve(self) -> None:
        cache = self._syncer.cache
        await asyncio.to_thread(shutil.rmtree, cache.folder, ignore_errors=True)
        cache.folder.mkdir(0o700, parents=True)
        try:
            async with listening(application(self._syncer), self._settings) as self._url:
                self._listening.set()
                await self._syncer.run()
        finally:
            shutil.rmtree(cache.folder, ignore_errors=True)

    def _changed(self, old: ClusterCatalog | None, new: ClusterCatalog | None) -> None:
        self._syncer.stale.set()
        if old and (not new or new.metadata.uid != old.metadata.uid):
            self._deleted[old.name] = old
        if old and _wanted(old) != _wanted(new) and old.name in self._outdated:
            self._outdated[old.name].set()
        if (changed := new or old) and _intent(old) != _intent(new):
            self.context.wake(changed.name)
        if _intent(old) != _intent(new) or (old and new and old.status.snapshot != new.status.snapshot):
            self._wake_curated()

    def _wake_curated(self) -> None:
        for catalog in self._catalogs.items.values():
            if catalog.spec.source.curated:
                self.context.wake(catalog.name)

    def _lost(self, name: str) -> None:
        self._states[name].damaged = True
        self.context.wake(name)

    def keys(self) -> Iterable[str]:
        return self._catalogs.items

    async def reconcile(self, key: str) -> Outcome:
        await self._listening.wait()
        self._outdated[key] = asyncio.Event()
        try:
            return await self._reconcile(key)
        except OutdatedError:
            # The change has woken this key again.
            return Done()
        finally:
            del self._outdated[key]

    def _feed(self, name: str, source: Model, state: CatalogState) -> InterruptibleFeed:
        feed = (
            HelmFeed(self._fetcher, source, state.repository)
            if isinstance(source, HelmRepository)
            else self._remote(Source.model_validate(source.to_object()), state.downloads)
        )
        return InterruptibleFeed(feed, self._outdated[name])

    async def _reconcile(self, key: str) -> Outcome:
        catalog = await self.context.kube.read(ClusterCatalog, key)
        if key in self._deleted:
            await self._announce_removal(self._deleted[key])
            del self._deleted[key]
            self._states.pop(key, None)
        if catalog is None:
            return Done()
        if not catalog.available:
            await self._announce_removal(catalog)
            await self._report(catalog, catalog.status, ("Progressing", True, "Succeeded", "It is not in use."))
            return Done()
        state = self._states[key]
        if self._awaits_source(catalog, state):
            return Done(_ARRIVAL_SECONDS)
        try:
            status = await (self._curate if catalog.spec.source.curated else self._poll)(catalog, state)
        except (ClubhaulError, OSError) as error:
            return await self._fail(catalog, state, error)
        status = status.model_copy(update={"last_refresh": _refresh(catalog)})
        problems = " See status.problems." if status.problems else ""
        await self._report(
            catalog, status, ("Progressing", True, "Succeeded", f"Packages: {status.packages}.{problems}")
        )
        polled = catalog.spec.source.poll_interval_minutes
        return Done(recheck=max(state.next_poll - time.monotonic(), 0) if polled else None)

    def _awaits_source(self, catalog: ClusterCatalog, state: CatalogState) -> bool:
        """A new Curated catalog has not failed while the one it follows is being created, or loaded the first time."""
        if not catalog.spec.source.curated or catalog.status.conditions:
            return False
        # In a cycle, each would wait for the next.
        with contextlib.suppress(BlockedError):
            source = self._catalogs.items.get(followed_name(catalog, self._catalogs.items))
            return not source.status.conditions if source else time.monotonic() - state.since < _ARRIVAL_SECONDS
        return False

    async def _poll(self, catalog: ClusterCatalog, state: CatalogState) -> CatalogStatus:
        feed = self._feed(catalog.name, catalog.spec.source.helm or catalog.spec.source, state)
        minutes = catalog.spec.source.poll_interval_minutes
        due = not _is_settled(catalog) or (minutes and state.next_poll <= time.monotonic())
        with caused_by(spec_change(catalog), "load catalog") as cause:
            origin = await feed.peek() if due else catalog.status.resolved_source
            status = await self._publisher.update(catalog, feed, origin, state, cause)
        if due and minutes:
            state.next_poll = time.monotonic() + minutes * 60 * random.uniform(0.9, 1)
        return status

    async def _curate(self, catalog: ClusterCatalog, state: CatalogState) -> CatalogStatus:
        source = followed(catalog, self._catalogs.items)
        installed = [running for _, running in sorted(self._installed.items.items()) if running]
        feed = CuratedFeed(catalog, source, installed, self._syncer, self._indexes)
        before = catalog.status.resolved_source and catalog.status.resolved_source.curated
        moved = source.status.event if before and before.snapshot != source.status.snapshot else None
        with caused_by(latest(spec_change(catalog), moved), "curate catalog") as cause:
            async with self._curating:
                status = await self._publisher.update(catalog, feed, await feed.peek(), state, cause)
                self._indexes.keep_only([other.status.snapshot or "" for other in self._catalogs.items.values()])
        return status

    async def _fail(self, catalog: ClusterCatalog, state: CatalogState, error: Exception) -> Outcome:
        message = clip(_describe(error))
        progress, cause = catalog.status.condition("Progressing"), spec_change(catalog)
        if not progress or progress.message != message:
            await self._announce_failure(catalog, message)
        status = catalog.status
        # If NATS has lost the last good snapshot as well, it is fetched again from where it was pinned.
        if (pinned := status.resolved_source) and not pinned.curated:
            feed = self._feed(catalog.name, pinned.helm or pinned.as_source(catalog.spec.source), CatalogState())
            with contextlib.suppress(ClubhaulError, OSError):
                status = await self._publisher.update(catalog, feed, pinned, state, cause)
        if isinstance(error, BlockedError):
            await self._report(catalog, status, ("Progressing", False, "Blocked", message))
            return Done()
        await self._report(catalog, status, ("Progressing", True, "Retrying", message))
        return Wait(error.seconds) if isinstance(error, ThrottledError) else Failed(message)

    async def _review(self, origin: Origin | None, before: Trust | None = None, *, fresh: bool = False) -> Trust | None:
        if origin is None or (source := origin.judged()) is None:
            return None
        async with without_worker():
            return await self._fetcher.review(source, before, fresh=fresh)

    async def _announce_failure(self, catalog: ClusterCatalog, message: str) -> None:
        fact, cause = CatalogFailed(message=message), spec_change(catalog)
        # The status must still say what is wrong when the history has no free space.
        with contextlib.suppress(HistoryFullError):
            await self.context.bus.publish(fact, catalog.name, cause=cause, identity=step(catalog, message))

    async def _announce_recovery(self, catalog: ClusterCatalog, status: CatalogStatus) -> Cause | None:
        """Returns the catalog's latest event. A new snapshot tells of a recovery by itself."""
        before = catalog.status
        failed = failing(before) or (before.trust and before.trust.passed is False)
        if failed and status.snapshot and status.event == before.event:
            fact, identity = CatalogRecovered(snapshot=status.snapshot), step(catalog, status.snapshot)
            with contextlib.suppress(HistoryFullError):
                return await self.context.bus.publish(fact, catalog.name, cause=spec_change(catalog), identity=identity)
        return status.event

    async def _announce_removal(self, catalog: ClusterCatalog) -> None:
        if catalog.status.is_true("Serving"):
            fact = CatalogRemoved(snapshot=catalog.status.snapshot)
            await self.context.bus.publish(fact, catalog.name, cause=spec_change(catalog), identity=step(catalog, ""))

    async def _report(self, catalog: ClusterCatalog, status: CatalogStatus, progress: ConditionUpdate) -> None:
        serving = _serving(catalog, status)
        fields = {name: value for name, value in status if name != "conditions"}
        fields["resolved_source"] = status.resolved_source and status.resolved_source.without_query()
        fields["urls"] = Urls(base=f"{self._url}/catalogs/{catalog.name}") if serving[1] else None
        trust = fields["trust"] = await self._review(status.resolved_source if serving[1] else None, status.trust)
        if trust and trust.passed is False and trust != status.trust:
            await self._announce_failure(catalog, trust.message)
        elif serving[1] and progress[2] == "Succeeded" and not (trust and trust.passed is False):
            fields["event"] = await self._announce_recovery(catalog, status)
        fields["observed_generation"] = catalog.metadata.generation
        ready: ConditionUpdate = ("Ready", progress[2] == "Succeeded", *progress[2:])
        await write_status(self.context.kube, catalog, fields, (serving, progress, ready, *trusted(trust)))


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The catalog-watcher cannot use its temporary folder: {error.strerror}. Give it more space."
    return str(error) or repr(error)


def _running(extension: Object) -> Running | None:
    wanted = extension["spec"]["source"].get("catalog")
    bundle = extension.get("status", {}).get("install", {}).get("bundle")
    if not wanted or not bundle:
        return None
    return Running(wanted["packageName"], bundle["version"], bundle["name"], tuple(wanted.get("channels") or ()))


def _refresh(catalog: ClusterCatalog) -> str | None:
    return catalog.metadata.annotations.get(REFRESH_ANNOTATION)


def _intent(catalog: ClusterCatalog | None) -> object:
    return catalog and (catalog.metadata.uid, catalog.metadata.generation, catalog.available, _refresh(catalog))


def _wanted(catalog: ClusterCatalog | None) -> object:
    return catalog and (catalog.metadata.uid, catalog.spec.source, catalog.available)


def _is_settled(catalog: ClusterCatalog) -> bool:
    progress = catalog.status.condition("Progressing")
    seen = progress and (progress.reason, progress.observed_generation, catalog.status.last_refresh)
    return seen == ("Succeeded", catalog.metadata.generation, _refresh(catalog))


def _serving(catalog: ClusterCatalog, status: CatalogStatus) -> ConditionUpdate:
    if not catalog.available:
        return "Serving", False, "UserSpecifiedUnavailable", "availabilityMode is Unavailable."
    if status.snapshot:
        return "Serving", True, "Available", "The last good snapshot is served."
    return "Serving", False, "Unavailable", "The catalog has not loaded yet."
