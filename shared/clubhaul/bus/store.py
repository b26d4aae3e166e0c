"""Content by its SHA-256. It is stored compressed with zstd and verified whenever it is read."""

import asyncio
import contextlib
import hashlib
import io
import tempfile
from typing import IO, cast

import zstandard
from nats.js import JetStreamContext
from nats.js.api import ObjectMeta
from nats.js.errors import DigestMismatchError, NotFoundError
from nats.js.object_store import ObjectStore

from clubhaul.bus.streams import BUCKET
from clubhaul.digests import digest, short
from clubhaul.errors import ClubhaulError

_CHUNK = 2**20
_READ_SECONDS = 300


class MissingContentError(ClubhaulError):
    """The object store does not hold this content, or holds it damaged."""


class Store:
    def __init__(self, jetstream: JetStreamContext) -> None:
        self.objects = ObjectStore(BUCKET, f"OBJ_{BUCKET}", jetstream)
        # Content that failed its check, which the next `put` replaces.
        self._damaged: set[str] = set()

    async def has(self, name: str) -> bool:
        try:
            await self.objects.get_info(name)
        except NotFoundError:
            return False
        return name not in self._damaged

    async def put(self, data: bytes) -> str:
        name = digest(data)
        if not await self.has(name):
            await self.objects.put(name, zstandard.compress(data))
            self._damaged.discard(name)
        return name

    async def put_file(self, file: IO[bytes], label: str | None = None) -> str:
        """Store a file from its start, without holding it in memory. `labelled` finds it again by `label`."""
        with tempfile.TemporaryFile() as packed:
            name = await asyncio.to_thread(_compress, file, packed)
            if not await self.has(name):
                await self.objects.put(name, cast(io.BufferedIOBase, packed), ObjectMeta(description=label))
                self._damaged.discard(name)
        return name

    async def labelled(self, label: str) -> set[str]:
        try:
            found = await self.objects.list(ignore_deletes=True)
        except NotFoundError:
            return set()
        return {info.name for info in found if info.description == label and not info.deleted}

    async def delete(self, name: str) -> None:
        with contextlib.suppress(NotFoundError):
            await self.objects.delete(name)

    async def get(self, name: str) -> bytes:
        sink = io.BytesIO()
        await self.get_file(name, sink)
        return sink.getvalue()

    async def get_file(self, name: str, sink: IO[bytes]) -> None:
        # Without `writeinto`, nats-py takes time that grows with the square of the size.
        with tempfile.SpooledTemporaryFile(_CHUNK) as packed:
            try:
                async with asyncio.timeout(_READ_SECONDS):
                    await self.objects.get(name, writeinto=cast(io.BufferedIOBase, packed))
                intact = await asyncio.to_thread(_decompress, packed, sink) == name
            except NotFoundError:
                raise MissingContentError(f"NATS does not hold the content {short(name)}.") from None
            except (DigestMismatchError, zstandard.ZstdError):
                intact = False
        if not intact:
            self._damaged.add(name)
            raise MissingContentError(f"The content {short(name)} in NATS does not match its digest.")


def _compress(file: IO[bytes], packed: IO[bytes]) -> str:
    file.seek(0)
    hashed = hashlib.sha256()
    with zstandard.ZstdCompressor().stream_writer(packed, closefd=False) as writer:
        while chunk := file.read(_CHUNK):
            hashed.update(chunk)
            writer.write(chunk)
    packed.seek(0)
    return f"sha256:{hashed.hexdigest()}"


def _decompress(packed: IO[bytes], sink: IO[bytes]) -> str:
    packed.seek(0)
    hashed = hashlib.sha256()
    for chunk in zstandard.ZstdDecompressor().read_to_iter(packed):
        hashed.update(chunk)
        sink.write(chunk)
    return f"sha256:{hashed.hexdigest()}"
