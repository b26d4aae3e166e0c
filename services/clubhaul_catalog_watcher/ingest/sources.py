"""Where a catalog's files come from. Each feed can tell cheaply whether they changed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from clubhaul.api.catalog import Origin
from clubhaul.api.source import Source
from clubhaul.sources.fetch import Fetcher
from clubhaul.sources.images import CATALOG_LABEL
from clubhaul_catalog_watcher.ingest.validators import Validators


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
