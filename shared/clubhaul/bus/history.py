"""Read the stream from its start, as auditors do."""

from collections.abc import AsyncIterator
from contextlib import suppress

import nats.errors
from nats.js.api import AckPolicy, ConsumerConfig
from nats.js.errors import NotFoundError
from pydantic import ValidationError

from clubhaul.bus.connection import Bus
from clubhaul.bus.streams import EVENTS
from clubhaul.errors import ClubhaulError
from clubhaul.events import SUBJECTS, Event


async def read_history(bus: Bus, subject: str = f"{SUBJECTS}.>") -> AsyncIterator[tuple[int, Event | None]]:
    """Yield each stored event with its sequence number, or None for a message that is no event."""
    config = ConsumerConfig(ack_policy=AckPolicy.NONE, inactive_threshold=60)
    try:
        reader = await bus.jetstream.pull_subscribe(subject, stream=EVENTS, config=config)
    except NotFoundError:
        raise ClubhaulError(f"NATS at {bus.settings.address} has no history yet. Check that Clubhaul runs.") from None
    try:
        remaining = (await reader.consumer_info()).num_pending or 0
        while remaining > 0:
            for message in await reader.fetch(min(remaining, 256), timeout=10):
                remaining -= 1
                try:
                    event = Event.model_validate_json(message.data)
                except ValidationError:
                    event = None
                yield message.metadata.sequence.stream, event
    finally:
        with suppress(nats.errors.Error):
            await reader.unsubscribe()
