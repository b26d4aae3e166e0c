"""Durable consumers, which remember how far they have read: for the services, and for programs of your own."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import TypeVar

import faststream
import nats.errors
import structlog
from faststream.nats import JStream, PullSub
from nats.aio.msg import Msg
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy
from pydantic import ValidationError

from clubhaul.bus.connection import Bus
from clubhaul.bus.settings import BusSettings
from clubhaul.bus.streams import EVENTS, ensure_consumer
from clubhaul.errors import InputError
from clubhaul.events import Event, Fact

F = TypeVar("F", bound=Fact)
_PULL_SECONDS = 60
_PAUSE_SECONDS = 1
_log = structlog.get_logger()


async def pull(bus: Bus, config: ConsumerConfig, *, if_lost: DeliverPolicy | None = None) -> AsyncGenerator[Msg, None]:
    """Yield a durable consumer's messages through any outage. The caller acknowledges them.

    A consumer that NATS has lost is made again, and starts where `if_lost` says.
    A FastStream handler would not do: its loop repeats a failed pull at once and in silence.
    """
    again = replace(config, deliver_policy=if_lost or config.deliver_policy)
    subscriber = bus.broker.subscriber(
        config.filter_subject or "",
        stream=JStream(EVENTS, declare=False),
        durable=config.durable_name,
        config=replace(again),
        pull_sub=PullSub(),
        ack_policy=faststream.AckPolicy.MANUAL,
        persistent=False,
    )
    await subscriber.start()
    received = None
    try:
        while not bus.closed.is_set():
            # nats-py swallows a cancellation that meets it while it writes.
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError
            try:
                # To a pull, a lost consumer looks like a quiet one.
                if received is None:
                    await ensure_consumer(bus.jetstream, config)
                    config = again
                async with bus.on_this_connection():
                    received = await subscriber.get_one(timeout=_PULL_SECONDS)
            except TimeoutError:
                received = None
            except Exception as error:
                received = None
                _log.warning("events cannot be pulled", consumer=config.durable_name, error=str(error) or repr(error))
                await asyncio.sleep(_PAUSE_SECONDS)
            if received is not None:
                yield received.raw_message
        raise bus.closed_error()
    finally:
        with suppress(nats.errors.Error):
            await subscriber.stop()


async def consume(
    kind: type[F], durable: str, settings: BusSettings | None = None
) -> AsyncGenerator[tuple[Event, F], None]:
    """Yield each event of one kind with its data, in order, from the start of the history or from where `durable` was.

    An event is acknowledged when the next is asked for, so one whose handling fails comes again.
    """
    config = ConsumerConfig(
        durable_name=durable, filter_subject=kind.subject(), ack_policy=AckPolicy.EXPLICIT, max_ack_pending=1
    )
    async with Bus.connect(settings or BusSettings(), f"consumer-{durable}", reconnect=True) as bus:
        if (found := (await ensure_consumer(bus.jetstream, config)).config.filter_subject) != kind.subject():
            raise InputError(f"The consumer {durable} already reads {found}. Choose another name for {kind.TOPIC}.")
        async with aclosing(pull(bus, config)) as messages:
            async for message in messages:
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
