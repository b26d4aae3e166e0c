"""For programs of your own: Clubhaul's events as models, from a consumer that remembers how far it has read."""

from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import TypeVar

import nats.errors
from nats.js.api import AckPolicy, ConsumerConfig
from pydantic import ValidationError

from clubhaul.bus.connection import Bus
from clubhaul.bus.settings import BusSettings
from clubhaul.bus.streams import EVENTS
from clubhaul.errors import InputError
from clubhaul.events import Event, Fact

F = TypeVar("F", bound=Fact)


async def consume(
    kind: type[F], durable: str, settings: BusSettings | None = None
) -> AsyncGenerator[tuple[Event, F], None]:
    """Yield each event of one kind with its data, in order, from the start of the history or from where `durable` was.

    An event is acknowledged when the next is asked for, so one whose handling fails comes again.
    """
    config = ConsumerConfig(ack_policy=AckPolicy.EXPLICIT, max_ack_pending=1)
    async with Bus.connect(settings or BusSettings(), f"consumer-{durable}", patient=True) as bus:
        reader = await bus.jetstream.pull_subscribe(kind.subject(), durable, stream=EVENTS, config=config)
        if (found := (await reader.consumer_info()).config.filter_subject) != kind.subject():
            raise InputError(f"The consumer {durable} already reads {found}. Choose another name for {kind.TOPIC}.")
        while True:
            try:
                (message,) = await reader.fetch(1, timeout=10)
            except TimeoutError:
                continue
            try:
                event = Event.model_validate_json(message.data)
                fact = event.fact(kind)
            except ValidationError:
                await message.term()
                continue
            try:
                yield event, fact
            except GeneratorExit:
                with suppress(nats.errors.Error):
                    await message.nak()
                raise
            await message.ack()
