"""Put an export into an empty NATS, under the id that its history had, so that its anchor still holds."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

from nats.js.api import StreamConfig, StreamInfo

from clubhaul.audit.archive import Archive
from clubhaul.audit.history import Entry
from clubhaul.bus.connection import CONTENT_TYPE, Bus
from clubhaul.bus.history import StreamHistory
from clubhaul.bus.streams import EVENTS, IMPORTING, description_of, ensure_streams
from clubhaul.errors import InputError
from clubhaul.events import SUBJECTS

_AT_ONCE = 32
_FILLER = f"{SUBJECTS}.import.filler.none"


class OtherHistoryError(InputError):
    """NATS holds events that are not the start of the export."""


async def restore(bus: Bus, archive: Archive, anchor: Callable[[], Awaitable[None]] | None = None) -> int:
    """Returns how many events were added. It can be run again after an interruption.

    `anchor` gives the cluster what vouches for this history, before any service may go on with it.
    """
    # Damage must show before anything is written, since the stream cannot be emptied again.
    async for _ in archive.entries():
        pass
    for name in archive.digests():
        await archive.content(name)

    history = archive.origin.history
    await ensure_streams(bus.jetstream, bus.settings, history)
    stream = await bus.jetstream.stream_info(EVENTS)
    present, entries = StreamHistory(bus, stream), aiter(archive.entries())
    empty = not stream.state.messages or present.origin.history == IMPORTING
    async for stored in present.entries(after=stream.state.last_seq if empty else 0):
        exported = await anext(entries, None)
        if present.origin.history != history or exported is None or exported[1:3] != stored[1:3]:
            raise OtherHistoryError(
                f"NATS at {bus.settings.address} already holds other events, and histories cannot be merged. "
                "Export those if you need them, stop the services, and import into a NATS with empty storage."
            )
    if empty:
        stream = await _begin_at(bus, stream.config, archive.span[0])

    for name in archive.digests():
        await bus.store.put(await archive.content(name))
    last, batch = stream.state.last_seq, []
    async for entry in entries:
        batch.append(entry)
        if len(batch) == _AT_ONCE:
            last, batch = await _append(bus, batch, last), []
    added = await _append(bus, batch, last) - stream.state.last_seq
    if anchor:
        await anchor()
    if empty:
        await bus.jetstream.update_stream(replace(stream.config, description=description_of(history), deny_purge=True))
    return added


async def _begin_at(bus: Bus, config: StreamConfig, first: int) -> StreamInfo:
    """Archives and checkpoints name messages by number, and NATS 2.9 skips numbers only by using them up."""
    await bus.jetstream.delete_stream(EVENTS)
    await bus.jetstream.add_stream(replace(config, description=description_of(IMPORTING), deny_purge=False))
    for last in range(0, first - 1, _AT_ONCE):
        await _append(bus, [Entry(0, _FILLER, b"", None)] * min(_AT_ONCE, first - 1 - last), last)
    await bus.jetstream.purge_stream(EVENTS)
    return await bus.jetstream.stream_info(EVENTS)


async def _append(bus: Bus, entries: list[Entry], last: int) -> int:
    """Each names the sequence number before it, so after a failure or a stranger's event the rest are refused."""
    sent = []
    for before, entry in enumerate(entries, last):
        headers = {"content-type": CONTENT_TYPE, "Nats-Expected-Last-Sequence": str(before)}
        sent.append(bus.jetstream.publish(entry.address, entry.body, stream=EVENTS, headers=headers))
    for outcome in await asyncio.gather(*sent, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
    return last + len(entries)
