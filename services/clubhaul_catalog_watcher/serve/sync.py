"""Keep the cache equal to what the catalogs' statuses name. Every replica does this, active or standby."""

import asyncio
import contextlib
import tempfile
from collections.abc import Awaitable, Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

import nats.errors
import structlog

from clubhaul.api import ClusterCatalog
from clubhaul.bus import MissingContentError
from clubhaul.bus.store import Store
from clubhaul.catalog.snapshot import decode_snapshot
from clubhaul.errors import ClubhaulError
from clubhaul_catalog_watcher.serve.cache import Cache, ServedSnapshot

T = TypeVar("T")
_log = structlog.get_logger()
_AT_ONCE = 4
_RETRY_SECONDS = 5


async def for_each(items: Iterable[T], work: Callable[[T], Awaitable[object]]) -> None:
    """A few at a time: round trips overlap, and memory stays bounded."""
    pending = iter(items)

    async def worker() -> None:
        for item in pending:
            await work(item)

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(_AT_ONCE):
                workers.create_task(worker())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


class Syncer:
    def __init__(
        self, cache: Cache, store: Store, catalogs: Mapping[str, ClusterCatalog], lost: Callable[[str], None]
    ) -> None:
        self.cache, self.store, self._catalogs, self._lost = cache, store, catalogs, lost
        self.stale = asyncio.Event()
        # What this replica has just loaded, held until a status names it, so that it is not fetched back.
        self._staged: dict[str, contextlib.ExitStack] = {}

    def is_behind(self, name: str) -> bool:
        served = self.cache.served.get(name)
        return _named(self._catalogs.get(name)) != (served and served.snapshot)

    def is_expected(self, name: str) -> bool:
        """A client may read a status before this replica's watch brings it."""
        catalog = self._catalogs.get(name)
        return self.is_behind(name) or bool(catalog and catalog.available and name not in self.cache.served)

    def stage(self, name: str, files: Mapping[str, Path]) -> None:
        """Move files, by their digest, into the cache."""
        (stack := contextlib.ExitStack()).enter_context(self.cache.holding(files))
        self._unstage(name)
        self._staged[name] = stack
        for digest, path in files.items():
            # Replacing a file makes the file system write the new one to disk at once.
            if not self.cache.path(digest).exists():
                path.replace(self.cache.path(digest))

    def _unstage(self, name: str) -> None:
        if stack := self._staged.pop(name, None):
            stack.close()

    async def fetch(self, digests: Iterable[str]) -> None:
        """The caller holds these in the cache."""
        await for_each([digest for digest in digests if not self.cache.path(digest).exists()], self._fetch)

    async def _fetch(self, digest: str) -> None:
        with tempfile.TemporaryDirectory(dir=self.cache.folder) as scratch:
            with Path(scratch, "part").open("wb") as file:
                await self.store.get_file(digest, file)
            Path(scratch, "part").replace(self.cache.path(digest))

    async def run(self) -> None:
        while True:
            self.stale.clear()
            names = {*self._catalogs, *self.cache.served}
            for name in set(self._staged) - names:
                self._unstage(name)
            await for_each(filter(self.is_behind, names), self._follow)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_RETRY_SECONDS if any(map(self.is_behind, names)) else None):
                    await self.stale.wait()

    async def _follow(self, name: str) -> None:
        catalog = self._catalogs.get(name)
        if not (digest := _named(catalog)) or not catalog or not catalog.status.last_unpacked:
            return self.cache.serve(name, None)
        try:
            contents = decode_snapshot(await self.store.get(digest)).contents
            with self.cache.holding(contents.values()):
                await self.fetch(contents.values())
                self.cache.serve(name, ServedSnapshot(digest, catalog.status.last_unpacked, contents))
            self._unstage(name)
        except (ClubhaulError, nats.errors.Error, OSError) as error:
            _log.warning("cannot serve the current snapshot yet", catalog=name, error=str(error))
            if isinstance(error, MissingContentError):
                self._lost(name)
        return None


def _named(catalog: ClusterCatalog | None) -> str | None:
    return catalog.status.snapshot if catalog and catalog.available else None
