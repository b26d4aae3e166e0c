"""Drop from the object store what nobody needs, and what deletes and interrupted writes have left."""

import json
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from nats.js import JetStreamContext
from nats.js.errors import NotFoundError

from clubhaul.bus.store import chunk_subject, record_subject
from clubhaul.bus.streams import BUCKET

# The server lists no more subjects at once.
_LISTED = 100_000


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
