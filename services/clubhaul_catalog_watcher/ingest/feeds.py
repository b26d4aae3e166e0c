"""Where a catalog's files come from. Each feed can tell cheaply whether they changed."""

import asyncio
import contextlib
from collections.abc import Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from clubhaul.api.catalog import HelmOrigin, HelmRepository, Origin
from clubhaul.api.source import HttpSource, Source
from clubhaul.errors import ClubhaulError, InputError
from clubhaul.kube import Kube
from clubhaul.runtime.queue import without_worker
from clubhaul.sources.chart_repository import ChartRepository, Memory
from clubhaul.sources.fetch import Fetcher
from clubhaul.sources.images import CATALOG_LABEL
from clubhaul.sources.limits import limited
from clubhaul.sources.settings import SourceSettings
from clubhaul.sources.trust import TrustedFetcher
from clubhaul.sources.web import Web, parse_url
from clubhaul_catalog_watcher.ingest.load import UnreadableError

T = TypeVar("T")


# Tell with one HEAD request whether the archive at a URL is the one that was downloaded before.
# Validators are what HTTP calls the ETag and Last-Modified headers.
@dataclass(frozen=True)
class Validators:
    settings: SourceSettings
    kube: Kube
    namespace: str

    async def of(self, source: HttpSource) -> tuple[object, ...] | None:
        """Equal validators mean equal content. With None it must be downloaded, which also reports any fault."""
        with contextlib.suppress(ClubhaulError):
            login = await Fetcher(self.settings, self.kube, self.namespace).login(source)
            headers = {"Authorization": login.basic} if login else {}
            async with (
                limited(self.settings),
                contextlib.aclosing(Web(self.settings)) as web,
                web.request("HEAD", parse_url(source.url), headers) as response,
            ):
                tag, modified, date, size = map(
                    response.headers.get, ("ETag", "Last-Modified", "Date", "Content-Length")
                )
                # A file that was written within this second can change again under the same time.
                if response.status == 200 and (tag or (modified and modified != date)):
                    return source, tag, modified, size
        return None


class Feed(Protocol):
    async def peek(self) -> Origin | None:
        """What `fetch` would return. None when only fetching can tell."""

    async def fetch(self, origin: Origin | None, folder: Path) -> tuple[Origin, list[str]]:
        """Fill an absent folder from `origin`, or else with what is current. Also returns warnings."""


@dataclass
class RemoteFeed:
    fetcher: Fetcher
    validators: Validators
    source: Source
    # The last download of an archive that has no checksum, by its validator. It outlives this feed.
    downloads: list[tuple[object, Origin]]
    _validator: object = None

    async def peek(self) -> Origin | None:
        if pinned := await self.fetcher.resolve(self.source):
            return Origin.model_validate(pinned.without_query().to_object())
        self._validator = await self.validators.of(self.source.http) if self.source.http else None
        return next((origin for validator, origin in self.downloads if validator == self._validator), None)

    async def fetch(self, origin: Origin | None, folder: Path) -> tuple[Origin, list[str]]:
        source = Source.model_validate(origin.to_object()).with_query_of(self.source) if origin else self.source
        self.downloads.clear()
        pinned = await self.fetcher.fetch(source, folder, folder_label=CATALOG_LABEL)
        origin = origin or Origin.model_validate(pinned.without_query().to_object())
        if self._validator:
            self.downloads.append((self._validator, origin))
        return origin, []


class HelmFeed:
    """A repository has no earlier listings, so what is fetched is always the current one."""

    def __init__(self, fetcher: TrustedFetcher, spec: HelmRepository, memory: Memory) -> None:
        self._spec, self._repository = spec, ChartRepository(fetcher, spec, memory)

    def _origin(self, digest: str) -> Origin:
        helm = HelmOrigin.model_validate(self._spec.without_query().to_object() | {"digest": digest})
        return Origin(type="Helm", helm=helm)

    async def peek(self) -> Origin:
        return self._origin(await self._repository.digest())

    async def fetch(self, origin: Origin | None, folder: Path) -> tuple[Origin, list[str]]:
        current = self._origin(await self._repository.read())
        try:
            return current, await asyncio.to_thread(self._repository.write, folder)
        except InputError as error:
            raise UnreadableError(str(error)) from None


class OutdatedError(Exception):
    """The catalog is gone or has another source. That is no failure to report."""


@dataclass
class InterruptibleFeed:
    feed: Feed
    outdated: asyncio.Event

    async def peek(self) -> Origin | None:
        return await self._wait(self.feed.peek())

    async def fetch(self, origin: Origin | None, folder: Path) -> tuple[Origin, list[str]]:
        return await self._wait(self.feed.fetch(origin, folder))

    async def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        async with without_worker():
            fetching, outdated = asyncio.create_task(work), asyncio.create_task(self.outdated.wait())
            try:
                await asyncio.wait([fetching, outdated], return_when=asyncio.FIRST_COMPLETED)
            finally:
                fetching.cancel()
                outdated.cancel()
                # Its folder is removed next, so it must have stopped writing.
                await asyncio.gather(fetching, outdated, return_exceptions=True)
        if self.outdated.is_set():
            raise OutdatedError
        return fetching.result()
