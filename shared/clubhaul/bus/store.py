"""Content by its SHA-256. It is stored compressed with zstd and verified whenever it is read."""

import asyncio
import contextlib
import hashlib
import io
import tempfile
from typing import IO, cast

import zstandard
from nats.js import JetStreamContext
from nats.js.api import ObjectInfo, ObjectMeta
from nats.js.errors import NotFoundError
from nats.js.object_store import ObjectStore

from clubhaul.bus.streams import BUCKET
from clubhaul.digests import digest, short
from clubhaul.errors import ClubhaulError

_CHUNK = 2**20


class MissingContentError(ClubhaulError):
    """The object store does not hold this content, or holds it damaged."""


class Store:
    def __init__(self, jetstream: JetStreamContext) -> None:
        self.objects = ObjectStore(BUCKET, f"OBJ_{BUCKET}", jetstream)
        self._jetstream = jetstream
        # The stored copies that failed their check, which the next `put` replaces.
        self._damaged: set[str] = set()

    async def has(self, name: str) -> bool:
        try:
            return (await self.objects.get_info(name)).nuid not in self._damaged
        except NotFoundError:
            return False

    async def put(self, data: bytes) -> str:
        name = digest(data)
        if not await self.has(name):
            await self.objects.put(name, zstandard.compress(data))
        return name

    async def put_file(self, file: IO[bytes], label: str | None = None) -> str:
        """Store a file from its start, without holding it in memory. `labelled` finds it again by `label`."""
        with tempfile.TemporaryFile() as packed:
            name = await asyncio.to_thread(_compress, file, packed)
            if not await self.has(name):
                await self.objects.put(name, cast(io.BufferedIOBase, packed), ObjectMeta(description=label))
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
        with tempfile.SpooledTemporaryFile(_CHUNK) as packed:
            try:
                await self._read(info := await self.objects.get_info(name), packed)
                intact = await asyncio.to_thread(_decompress, packed, sink) == name
            except NotFoundError:
                raise MissingContentError(f"NATS does not hold the content {short(name)}.") from None
            except zstandard.ZstdError:
                intact = False
        if not intact:
            self._damaged.add(info.nuid)
            raise MissingContentError(f"The content {short(name)} in NATS does not match its digest.")

    async def _read(self, info: ObjectInfo, packed: IO[bytes]) -> None:
        """One chunk at a time. nats-py's own `get` buffers tens of MiB, and waits for ever for chunks that are gone."""
        subject, sequence = f"$O.{BUCKET}.C.{info.nuid}", 0
        # What is missing then shows as damage.
        with contextlib.suppress(NotFoundError):
            for _ in range(info.chunks or 0):
                chunk = await self._jetstream.get_msg(f"OBJ_{BUCKET}", sequence + 1, subject, next=True)
                packed.write(chunk.data or b"")
                sequence = chunk.seq or sequence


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
