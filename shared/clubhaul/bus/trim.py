"""Drop the oldest events. The stream denies deletes and purges for good, so a limit is lowered for a moment."""

import asyncio
from dataclasses import replace

from nats.js import JetStreamContext
from nats.js.api import DiscardPolicy

from clubhaul.bus.streams import EVENTS, description_of, first_sequence, history_id

# Long enough for a cluster to store what it has already accepted.
_DRAIN_SECONDS = 0.25


async def drop_events(jetstream: JetStreamContext, through: int) -> None:
    """New events are refused meanwhile, since each would push out one more. Their publishers try again."""
    await reopen(jetstream)
    stream = await jetstream.stream_info(EVENTS)
    closed = replace(usual := stream.config, max_msg_size=1)
    try:
        await jetstream.update_stream(closed)
        last = -1
        while last != stream.state.last_seq:
            last = stream.state.last_seq
            await asyncio.sleep(_DRAIN_SECONDS)
            stream = await jetstream.stream_info(EVENTS)
        usual.description = description_of(history_id(stream), max(through, first_sequence(stream) - 1))
        # Newer servers apply a lower limit to what they hold only if they may discard the old.
        dropping, kept = replace(usual, max_msg_size=1, discard=DiscardPolicy.OLD), last - through
        await jetstream.update_stream(replace(dropping, max_msgs=kept) if kept > 0 else replace(dropping, max_bytes=1))
        await asyncio.sleep(_DRAIN_SECONDS)
    finally:
        await jetstream.update_stream(usual)


async def reopen(jetstream: JetStreamContext) -> None:
    """Undo what a drop that was cut short has left."""
    if (config := (await jetstream.stream_info(EVENTS)).config).max_msg_size == 1:
        max_bytes = -1 if config.max_bytes == 1 else config.max_bytes
        config = replace(config, max_msg_size=-1, max_msgs=-1, max_bytes=max_bytes, discard=DiscardPolicy.NEW)
        await jetstream.update_stream(config)
