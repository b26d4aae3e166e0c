"""Where a catalog's files come from. Each feed can tell cheaply whether they changed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from clubhaul.api.catalog import Origin
from clubhaul.api.source import Source
from clubhaul.sources.fetch import Fetcher
from clubhaul.sources.images import CATALOG_LABEL


class Feed(Protocol):
    async def peek(self) -> Origin | None:
        """What `fetch` would return. None when only fetching can tell."""

    async def fetch(self, origin: Origin | None, folder: Path) -> tuple[Origin, list[str]]:
        """Fill an absent folder from `origin`, or else with what is current. Also returns warnings."""


@dataclass(frozen=True)
class RemoteFeed:
    fetcher: Fetcher
    source: Source

    async def peek(self) -> Origin | None:
        pinned = await self.fetcher.resolve(self.source)
        return Origin.model_validate(pinned.to_object()) if pinned else None

    async def fetch(self, origin: Origin | None, folder: Path) -> tuple[Origin, list[str]]:
        source = Source.model_validate(origin.to_object()) if origin else self.source
        pinned = await self.fetcher.fetch(source, folder, folder_label=CATALOG_LABEL)
        return origin or Origin.model_validate(pinned.to_object()), []
