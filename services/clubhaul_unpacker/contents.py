"""Turn a folder into stored content, and delete content that no Bundle names."""

import asyncio
import os
import tempfile
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from clubhaul.bus import Bus
from clubhaul.bus.store import MissingContentError, Store, collect
from clubhaul.bus.streams import BUNDLE_BUCKET
from clubhaul.content import pack
from clubhaul.digests import canonical, short
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.render.formats import check_files, open_bundle

_LABEL = "bundle content"
_MAX_FACTS_BYTES = 256 * 1024
_LONGEST_WRITE = timedelta(hours=1)


class OtherContentError(InputError):
    """A Bundle's content never changes."""


@dataclass(frozen=True)
class Content:
    """A Bundle's status has fields of these names."""

    digest: str
    format: str
    package: str | None
    version: str | None
    facts: Object


class Contents:
    def __init__(self, bus: Bus, grace: float) -> None:
        self._bus, self._grace = bus, grace
        self._moving = asyncio.Lock()
        self._unnamed_since: dict[str, float] = {}
        self._verified: dict[str, float] = {}

    @property
    def store(self) -> Store:
        return self._bus.bundles

    async def add(self, folder: Path, expected: str | None) -> Content:
        """Check and store the bundle in a folder. `expected` is the digest that the Bundle already has, if any."""
        files = await asyncio.to_thread(open_bundle, folder)
        format_, facts = await asyncio.to_thread(check_files, files)
        if len(canonical(facts)) > _MAX_FACTS_BYTES:
            raise InputError(f"Its properties exceed {_MAX_FACTS_BYTES // 1024} KiB. Remove some.")
        with tempfile.TemporaryFile() as packed:
            digest = await asyncio.to_thread(pack, files.root, files, packed)
            if expected not in (None, digest):
                raise OtherContentError(
                    f"The Bundle has the content {short(expected or '')}, and this is {short(digest)}. "
                    "Content never changes, so create another Bundle for it."
                )
            self._unnamed_since.pop(digest, None)
            await self.store.put_file(packed, _LABEL)
        self._unnamed_since.pop(digest, None)
        self._verified[digest] = time.monotonic()
        version = facts.version if facts.package else None
        return Content(digest, format_, facts.package or None, version, msgspec.json.decode(canonical(facts)))

    async def has(self, digest: str, verify_every: float | None = None) -> bool:
        """Reading it back finds damage, which the applier can see but not mend."""
        if not await self.store.has(digest):
            await self._move(digest)
            return await self.store.has(digest)
        if verify_every and time.monotonic() - self._verified.setdefault(digest, time.monotonic()) > verify_every:
            try:
                with Path(os.devnull).open("wb") as nowhere:
                    await self.store.get_file(digest, nowhere)
            except MissingContentError:
                return False
            self._verified[digest] = time.monotonic()
        return True

    async def _move(self, digest: str) -> None:
        """Up to 0.2.0, content was stored beside the snapshots, where readers of the history can get it."""
        async with self._moving:
            with tempfile.TemporaryFile() as file, suppress(MissingContentError):
                await self._bus.store.get_file(digest, file)
                await self.store.put_file(file, _LABEL)
            await self._bus.store.delete(digest)

    async def collect(self, named: Collection[str]) -> float | None:
        """Content is stored before a status names it, so it gets some grace. Returns when to look again."""
        for digest in await self._bus.store.labelled(_LABEL):
            await self._move(digest)
        await collect(self._bus.jetstream, named, datetime.now(UTC) - _LONGEST_WRITE, BUNDLE_BUCKET)
        unnamed, now = await self.store.labelled(_LABEL) - set(named), time.monotonic()
        self._unnamed_since = {digest: self._unnamed_since.get(digest, now) for digest in unnamed}
        for digest in unnamed:
            if now - self._unnamed_since.get(digest, now) >= self._grace:
                await self.store.delete(digest)
                self._unnamed_since.pop(digest, None)
                self._verified.pop(digest, None)
        return self._grace if self._unnamed_since else None
