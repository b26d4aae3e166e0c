"""Make the Bundles that decisions name, keep every Bundle's content stored, and collect what nothing needs."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.api.bundle import INTERNAL_LABEL
from clubhaul.api.model import Cause, spec_change
from clubhaul.api.source import Source
from clubhaul.api.source_policy import Trust
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError, about
from clubhaul.events import CONSUMERS, Event
from clubhaul.events.bundle import BundleCollected
from clubhaul.kube import Informer, Ref
from clubhaul.runtime import Context, Done, Failed, Outcome, Service, Wait, caused_by
from clubhaul.runtime.queue import without_worker
from clubhaul.runtime.service import wake_all
from clubhaul.runtime.settings import load_settings
from clubhaul.sources.settings import SourceSettings
from clubhaul.sources.tree import scratch_folder
from clubhaul.sources.trust import TrustedFetcher, require
from clubhaul.sources.web import ThrottledError
from clubhaul_unpacker.contents import Content, Contents
from clubhaul_unpacker.http import ContentServer
from clubhaul_unpacker.references import Reference, References, references_of, with_catalog_login
from clubhaul_unpacker.settings import UnpackerSettings
from clubhaul_unpacker.snapshots import fetch_from_snapshot, review_inline
from clubhaul_unpacker.status import NATS_FAULTS, OUTAGES, StatusWriter, describe

# The key under which stored content is collected. No Bundle can have this name.
_CONTENT = "/content"
# A fetch that takes longer is reported as under way, and goes on in the background.
_WAIT_SECONDS = 3
_MAX_THROTTLE_SECONDS = 3600
_Fetch = asyncio.Task[tuple[Content, Source, Trust | None]]


class Unpacker(Service):
    NAME = "unpacker"
    CONSUMES = CONSUMERS[NAME]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        kube, sources, own = context.kube, load_settings(SourceSettings), load_settings(UnpackerSettings)
        self._grace = own.collect_after_seconds
        self._fetcher = TrustedFetcher(sources, kube, context.settings.system_namespace, partial(wake_all, self))
        self._contents = Contents(context.bus, self._grace)
        self._server = ContentServer(context, own, sources, self._contents)
        # Fetches occupy no worker, but checking what they bring takes memory.
        self._storing = asyncio.Semaphore(context.settings.workers)
        # Each by the Bundle's name.
        self._fetches: dict[str, tuple[str, _Fetch]] = {}
        self._unneeded_since: dict[str, float] = {}
        self._throttled_until: dict[str, float] = {}
        self._bundles = Informer(kube, Ref.to(Bundle), _essentials, self._bundle_changed)
        self._extensions = Informer(kube, Ref.to(ClusterExtension), references_of, self._references_changed)
        self.informers = [self._bundles, self._extensions, self._fetcher.informer]

    def _bundle_changed(self, old: tuple[str, ...] | None, new: tuple[str, ...] | None) -> None:
        if essentials := new or old:
            self.context.wake(essentials[0])
        if new is None:
            self.context.wake(_CONTENT)

    def _references_changed(self, old: References | None, new: References | None) -> None:
        before, after = (references.bundles if references else {} for references in (old, new))
        for name in before.keys() | after.keys():
            if before.get(name) != after.get(name):
                self.context.wake(name)

    def keys(self) -> Iterable[str]:
        return {_CONTENT, *self._bundles.items, *(name for e in self._extensions.items.values() for name in e.bundles)}

    def keys_for(self, event: Event) -> Iterable[str]:
        references = self._extensions.items.get(event.subject)
        return [name for name, ref in references.bundles.items() if ref.awaited] if references else []

    async def serve(self) -> None:
        try:
            await self._server.run()
        finally:
            for name in list(self._fetches):
                self._forget(name)

    async def reconcile(self, key: str) -> Outcome:
        if key == _CONTENT:
            return Done(await self._contents.collect({digest for *_, digest in self._bundles.items.values()}))
        references = {e.extension: e.bundles[key] for e in self._extensions.items.values() if key in e.bundles}
        bundle = await self.context.kube.read(Bundle, key)
        if bundle is None or self._fetches.get(key, (bundle.metadata.uid,))[0] != bundle.metadata.uid:
            self._forget(key)
        if (bundle := bundle or await self._create(key, references.values())) is None:
            return Done()
        cause = next((ref.cause for ref in references.values() if ref.cause), spec_change(bundle))
        writer = StatusWriter(self.context, bundle, cause)
        writer.set(active_in=sorted(name for name in references if references[name].active) or None)
        writer.set(content_url=self._server.url(key))
        if not references and INTERNAL_LABEL in bundle.metadata.labels:
            return await self._collect(writer)
        self._unneeded_since.pop(key, None)
        try:
            return await self._keep_stored(writer, awaited=any(ref.awaited for ref in references.values()))
        except NATS_FAULTS as error:
            # Content that is stored stays so. Any other status might still blame the bundle for an earlier try.
            if bundle.status.phase != "Unpacked":
                await writer.failed(describe(error), unreachable=True)
            raise

    def _forget(self, name: str) -> None:
        self._unneeded_since.pop(name, None)
        self._throttled_until.pop(name, None)
        if name in self._fetches:
            task = self._fetches.pop(name)[1]
            task.cancel()
            # Nobody wants its failure any more.
            task.add_done_callback(lambda done: done.cancelled() or done.exception())

    async def _create(self, name: str, references: Iterable[Reference]) -> Bundle | None:
        if (source := next((ref.source for ref in references if ref.source), None)) is None:
            return None
        made = Ref.to(Bundle, name).stub() | {"spec": {"source": source.to_object()}}
        made["metadata"]["labels"] = {INTERNAL_LABEL: "true"}
        return Bundle.model_validate(await self.context.kube.create(made))

    async def _collect(self, writer: StatusWriter) -> Outcome:
        bundle, now = writer.bundle, time.monotonic()
        if (left := self._unneeded_since.setdefault(bundle.name, now) + self._grace - now) > 0:
            await writer.unchanged()
            return Done(left)
        await writer.publish(BundleCollected(digest=bundle.status.digest), None)
        await self.context.kube.delete(Ref.to(Bundle, bundle.name), uid=bundle.metadata.uid)
        return Done()

    async def _keep_stored(self, writer: StatusWriter, *, awaited: bool) -> Outcome:
        bundle, status = writer.bundle, writer.bundle.status
        verify_every = self.context.settings.resync_seconds if awaited else None
        if status.digest and bundle.name not in self._fetches and await self._contents.has(status.digest, verify_every):
            async with without_worker():
                trust = await self._review(status.resolved_source or bundle.spec.source, status.trust)
            await writer.reviewed(trust)
            return Failed(trust.message) if trust and trust.passed is None else Done()
        if bundle.spec.source.type == "Upload":
            writer.set(trust=(trust := await self._review(bundle.spec.source, status.trust)))
            if trust and not trust.passed:
                await writer.failed(trust.message, unreachable=False)
                return Done()
            lost = "The content was lost. Upload the same again" if status.digest else "Upload the content"
            await writer.pending("AwaitingUpload", f"{lost}, with clubhaul run or to status.contentUrl.")
            # A standby replica that takes a repeated upload changes nothing that would wake this one.
            return Done(_WAIT_SECONDS if status.digest else None)
        if (left := self._throttled_until.get(bundle.name, 0) - time.monotonic()) > 0:
            await writer.unchanged()
            return Done(left)
        return await self._fetch(writer)

    async def _fetch(self, writer: StatusWriter) -> Outcome:
        bundle = writer.bundle
        if bundle.name not in self._fetches:
            task = asyncio.create_task(self._download(bundle, writer.cause))
            self._fetches[bundle.name] = bundle.metadata.uid, task
            async with without_worker():
                await asyncio.wait([task], timeout=_WAIT_SECONDS)
            if not task.done():
                task.add_done_callback(lambda _: self.context.wake(bundle.name))
        if not (task := self._fetches[bundle.name][1]).done():
            failing = bundle.status.phase == "Failing"
            await (writer.unchanged() if failing else writer.pending("Fetching", "The source is being fetched."))
            return Done()
        del self._fetches[bundle.name]
        try:
            content, pinned, trust = task.result()
        except ThrottledError as error:
            await writer.failed(str(error), unreachable=True)
            seconds = min(max(error.seconds, 1), _MAX_THROTTLE_SECONDS)
            self._throttled_until[bundle.name] = time.monotonic() + seconds
            return Wait(seconds)
        except NATS_FAULTS:
            raise
        except Exception as error:
            await writer.failed(describe(error), unreachable=isinstance(error, OUTAGES))
            raise
        writer.set(**asdict(content), resolved_source=pinned, trust=trust)
        await writer.unpacked()
        return Done()

    async def _download(self, bundle: Bundle, cause: Cause) -> tuple[Content, Source, Trust | None]:
        with caused_by(cause, "fetch"):
            async with scratch_folder() as folder:
                # Lost content is fetched again from where it was pinned, so that it stays the same.
                pinned = bundle.pinned_source
                if pinned.snapshot:
                    await fetch_from_snapshot(self.context.bus.store, pinned.snapshot, folder, self._fetcher.settings)
                elif (pinned.image or pinned.http) and INTERNAL_LABEL in bundle.metadata.labels:
                    anonymous = pinned.model_dump(exclude={"image": {"pull_secret"}, "http": {"auth"}}, by_alias=True)
                    pinned = await self._fetch_for_catalog(bundle.name, Source.model_validate(anonymous), folder)
                else:
                    pinned = await self._fetcher.fetch(pinned, folder)
                # A policy may have changed during the download.
                require(trust := await self._review(pinned, None, fresh=True))
                with about(f"The bundle {pinned.image.ref if pinned.image else bundle.name} cannot be read"):
                    async with self._storing:
                        return await self._contents.add(folder, bundle.status.digest), pinned, trust

    async def _fetch_for_catalog(self, name: str, source: Source, folder: Path) -> Source:
        """The catalog's login comes second, since it may open nothing but the catalog."""
        try:
            return await self._fetcher.fetch(source, folder)
        except ClubhaulError as error:
            listed_in = {e.bundles[name].catalog for e in self._extensions.items.values() if name in e.bundles}
            catalogs = await self.context.kube.read_all(ClusterCatalog)
            lent = with_catalog_login(source, listed_in, catalogs, self._fetcher.settings.registry_mirrors)
            if not lent or isinstance(error, ThrottledError):
                raise
        return await self._fetcher.fetch(lent, folder)

    async def _review(self, pinned: Source, before: Trust | None, *, fresh: bool = False) -> Trust | None:
        if pinned.snapshot:
            return await review_inline(self.context, self._fetcher, pinned.snapshot, before, fresh=fresh)
        return await self._fetcher.review(pinned, before, fresh=fresh)


def _essentials(bundle: Object) -> tuple[str, str, str]:
    """Its name, UID and digest: a change to anything else is our own write."""
    return bundle["metadata"]["name"], bundle["metadata"]["uid"], (bundle.get("status") or {}).get("digest", "")
