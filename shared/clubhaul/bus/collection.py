"""Drop from the object store what nobody needs, and what deletes and interrupted writes have left."""

import json
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from nats.js import JetStreamContext
from nats.js.errors import NotFoundError

from clubhaul.bus.store import RECORDS, chunk_subject, record_subject
from clubhaul.bus.streams import OBJECTS

# The server lists no more subjects at once.
_LISTED = 100_000


async def collect(jetstream: JetStreamContext, needed: Iterable[str], before: datetime) -> int:
    """Returns how many objects were dropped. Content is stored before anything names it, so what is newer stays.

    Labelled objects are left to whoever labelled them.
    """
    chunks, records = await _subjects(jetstream, chunk_subject(">")), await _subjects(jetstream, RECORDS)
    # Each object has one subject of either kind, so reading every record is rarely needed.
    seek_strays = len(chunks) != len(records) and len(records) < _LISTED
    unneeded, dropped = records.difference(map(record_subject, needed)), 0
    for subject in records if seek_strays else unneeded:
        with suppress(NotFoundError):
            record = await jetstream.get_last_msg(OBJECTS, subject)
            info = json.loads(record.data or b"")
            chunks.discard(own := chunk_subject(info["nuid"]))
            wanted = not info.get("deleted") and (subject not in unneeded or info.get("description"))
            if not wanted and record.time and record.time < before:
                # Only the record that was seen is purged, so content that is stored again meanwhile stays whole.
                await jetstream.purge_stream(OBJECTS, seq=(record.seq or 0) + 1, subject=subject)
                if not await _subjects(jetstream, subject):
                    dropped += await jetstream.purge_stream(OBJECTS, subject=own)
    for subject in chunks if seek_strays else ():
        with suppress(NotFoundError):
            if (written := (await jetstream.get_last_msg(OBJECTS, subject)).time) and written < before:
                await jetstream.purge_stream(OBJECTS, subject=subject)
    return dropped


async def _subjects(jetstream: JetStreamContext, pattern: str) -> set[str]:
    return set((await jetstream.stream_info(OBJECTS, pattern)).state.subjects or ())
