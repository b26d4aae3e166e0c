"""Content by its SHA-256. It is stored compressed with zstd and verified whenever it is read."""

import asyncio
import base64
import contextlib
import hashlib
import io
import json
import math
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import IO, cast

import zstandard
from nats.js import JetStreamContext
from nats.js.api import Header, ObjectInfo, ObjectMeta, RawStreamMsg
from nats.js.errors import APIError, NotFoundError
from nats.js.object_store import ObjectStore

from clubhaul.bus.streams import BUCKET
from clubhaul.bus.usage import TRIM, HistoryFullError, content_bytes, storing
from clubhaul.digests import digest, short
from clubhaul.errors import ClubhaulError

_CHUNK = 2**20
_OTHER_SEQUENCE = 10071
# The server lists no more subjects at once.
_LISTED = 100_000


class MissingContentError(ClubhaulError):
    """The object store does not hold this content, or holds it damaged."""


class Store:
    def __init__(self, jetstream: JetStreamContext, max_bytes: int | None = None, bucket: str = BUCKET) -> None:
        self._bucket, self._stream = bucket, f"OBJ_{bucket}"
        self.objects = ObjectStore(bucket, self._stream, jetstream)
        self._jetstream, self._max_bytes = jetstream, max_bytes
        self._bytes, self._measured = 0, -math.inf
        # The stored copies that failed their check, which the next `put` replaces.
        self._damaged: set[str] = set()
        # The label of each object that has one, as of this sequence number in the stream created at this time.
        self._labels: dict[str, str] = {}
        self._listed, self._created = 0, cast(datetime | None, None)

    async def has(self, name: str) -> bool:
        try:
            return (await self.objects.get_info(name)).nuid not in self._damaged
        except NotFoundError:
            return False

    async def put(self, data: bytes) -> str:
        name = digest(data)
        if not await self._renew(name):
            await self._add(name, io.BytesIO(zstandard.compress(data)))
        return name

    async def put_file(self, file: IO[bytes], label: str | None = None) -> str:
        """Store a file from its start, without holding it in memory. `labelled` finds it again by `label`."""
        with tempfile.TemporaryFile() as packed:
            name = await asyncio.to_thread(_compress, file, packed)
            if not await self._renew(name):
                await self._add(name, packed, label)
        return name

    async def _renew(self, name: str) -> bool:
        """Whether it is here. Its record is written again, which stops a collection that is about to drop it."""
        while record := await self.record(name):
            info = ObjectInfo.from_response(json.loads(record.data or b""))
            if info.deleted or info.nuid in self._damaged:
                break
            headers: dict[str, str] = {Header.ROLLUP: "sub", Header.EXPECTED_LAST_SUBJECT_SEQUENCE: str(record.seq)}
            try:
                with storing():
                    await self._jetstream.publish(
                        record_subject(name, self._bucket), record.data or b"", headers=headers
                    )
            except APIError as error:
                if error.err_code != _OTHER_SEQUENCE:
                    raise
            else:
                return True
        return False

    async def record(self, name: str) -> RawStreamMsg | None:
        """The message that describes an object."""
        try:
            return await self._jetstream.get_last_msg(self._stream, record_subject(name, self._bucket))
        except NotFoundError:
            return None

    async def _add(self, name: str, packed: IO[bytes], label: str | None = None) -> None:
        size = packed.seek(0, io.SEEK_END)
        packed.seek(0)
        if self._max_bytes and await self._bytes_with(size, self._max_bytes) > self._max_bytes:
            raise HistoryFullError(
                f"Stored content has reached its limit of {self._max_bytes} bytes, so no more is taken. "
                f"{TRIM}. Or raise CLUBHAUL_CONTENT_MAX_BYTES."
            )
        with storing():
            data = packed.getvalue() if isinstance(packed, io.BytesIO) else cast(io.BufferedIOBase, packed)
            await self.objects.put(name, data, ObjectMeta(description=label))

    async def _bytes_with(self, size: int, limit: int) -> int:
        """A catalog is hundreds of objects. Far from the limit, a reading serves for a second of them."""
        if self._bytes + size > limit / 2 or time.monotonic() - self._measured > 1:
            self._bytes, self._measured = await content_bytes(self._jetstream), time.monotonic()
        self._bytes += size
        return self._bytes

    async def labelled(self, label: str) -> set[str]:
        """Only the records written since the last call are read. A year of decisions leaves tens of thousands."""
        try:
            stream = await self._jetstream.stream_info(self._stream)
        except NotFoundError:
            return set()
        if stream.created != self._created or stream.state.last_seq < self._listed:
            self._labels, self._listed, self._created = {}, 0, stream.created
        with contextlib.suppress(NotFoundError):
            while self._listed < stream.state.last_seq:
                record = await self._jetstream.get_msg(
                    self._stream, self._listed + 1, f"$O.{self._bucket}.M.>", next=True
                )
                info, self._listed = json.loads(record.data or b""), record.seq or 0
                self._labels.pop(info["name"], None)
                if info.get("description") and not info.get("deleted"):
                    self._labels[info["name"]] = info["description"]
        return {name for name, found in self._labels.items() if found == label}

    async def delete(self, name: str) -> None:
        with contextlib.suppress(NotFoundError):
            await self.objects.delete(name)
        # Its last record may be collected before `labelled` reads it.
        self._labels.pop(name, None)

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
        subject, sequence = chunk_subject(info.nuid, self._bucket), 0
        # What is missing then shows as damage.
        with contextlib.suppress(NotFoundError):
            for _ in range(info.chunks or 0):
                chunk = await self._jetstream.get_msg(self._stream, sequence + 1, subject, next=True)
                packed.write(chunk.data or b"")
                sequence = chunk.seq or sequence


def record_subject(name: str, bucket: str = BUCKET) -> str:
    return f"$O.{bucket}.M.{base64.urlsafe_b64encode(name.encode()).decode()}"


def chunk_subject(nuid: str, bucket: str = BUCKET) -> str:
    return f"$O.{bucket}.C.{nuid}"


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


async def collect(jetstream: JetStreamContext, needed: Iterable[str], before: datetime, bucket: str = BUCKET) -> int:
    """Returns how many objects were dropped. Content is stored before anything names it, so what is newer stays.

    Labelled objects are left to whoever labelled them.
    """
    stream = f"OBJ_{bucket}"

    async def subjects(pattern: str) -> set[str]:
        return set((await jetstream.stream_info(stream, pattern)).state.subjects or ())

    chunks, records = await subjects(chunk_subject(">", bucket)), await subjects(f"$O.{bucket}.M.>")
    # Each object has one subject of either kind, so reading every record is rarely needed.
    seek_strays = len(chunks) != len(records) and len(records) < _LISTED
    unneeded, dropped = records.difference(record_subject(name, bucket) for name in needed), 0
    for subject in records if seek_strays else unneeded:
        with suppress(NotFoundError):
            record = await jetstream.get_last_msg(stream, subject)
            info = json.loads(record.data or b"")
            chunks.discard(own := chunk_subject(info["nuid"], bucket))
            wanted = not info.get("deleted") and (subject not in unneeded or info.get("description"))
            if not wanted and record.time and record.time < before:
                # Only the record that was seen is purged, so content that is stored again meanwhile stays whole.
                await jetstream.purge_stream(stream, seq=(record.seq or 0) + 1, subject=subject)
                if not await subjects(subject):
                    dropped += await jetstream.purge_stream(stream, subject=own)
    for subject in chunks if seek_strays else ():
        with suppress(NotFoundError):
            if (written := (await jetstream.get_last_msg(stream, subject)).time) and written < before:
                await jetstream.purge_stream(stream, subject=subject)
    return dropped
