"""Durable consumers, and the one wrapper that turns an outcome into an acknowledgement.

FastStream drops a message whose handler raises, and retries with no delay, so acknowledging is done by hand.
"""

import asyncio
from contextlib import aclosing, suppress
from functools import partial

import nats.errors
import structlog
from nats.aio.msg import Msg
from nats.js.api import ConsumerConfig
from pydantic import ValidationError

from clubhaul.bus import Bus
from clubhaul.bus.connection import MAX_EVENT_BYTES
from clubhaul.bus.consumer import pull
from clubhaul.bus.streams import ACK_SECONDS, DEAD_SUBJECTS, consumer_config, durable_name, ensure_consumer
from clubhaul.errors import ClubhaulError
from clubhaul.events import Event, Fact
from clubhaul.runtime.outcome import Done
from clubhaul.runtime.queue import WorkQueue
from clubhaul.runtime.service import Service, jittered, wake_all
from clubhaul.runtime.tasks import supervised

_log = structlog.get_logger()


def durables(service: type[Service]) -> dict[str, type[Fact]]:
    return {durable_name(service.NAME, kind): kind for kind in service.CONSUMES}


class Delivery:
    def __init__(self, service: Service, queue: WorkQueue, tasks: asyncio.TaskGroup) -> None:
        self._service, self._queue, self._tasks = service, queue, tasks
        self._bus = service.context.bus
        # The past is not needed, because a service looks at every object when it starts.
        self._consumers = [
            (consumer_config(durable, kind.subject(), max_ack_pending=4096), kind)
            for durable, kind in durables(type(service)).items()
        ]

    async def ensure_consumers(self) -> None:
        for config, _ in self._consumers:
            await ensure_consumer(self._bus.jetstream, config)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as pulls:
            for config, kind in self._consumers:
                pulls.create_task(supervised(str(config.durable_name), partial(self._receive, config, kind)))

    async def _receive(self, config: ConsumerConfig, kind: type[Fact]) -> None:
        async with aclosing(pull(self._bus, config)) as messages:
            async for message in messages:
                # Settling waits for the handler, and a slow object must not hold up the others.
                self._tasks.create_task(self._settle(message, kind))

    async def _settle(self, message: Msg, kind: type[Fact]) -> None:
        # If NATS is away, the message comes again by itself.
        with suppress(nats.errors.Error, TimeoutError):
            try:
                event = Event.model_validate_json(message.data)
                event.fact(kind)
            except ValidationError as error:
                await self._dead_letter(message, error)
                return
            runs = {self._queue.wake(key) for key in self._service.keys_for(event)}
            while runs and (await asyncio.wait(runs, timeout=ACK_SECONDS / 3))[1]:
                await message.in_progress()
            delays = [delay or 0 for outcome, delay in (run.result() for run in runs) if not isinstance(outcome, Done)]
            await (message.nak(delay=min(delays)) if delays else message.ack())

    async def _dead_letter(self, message: Msg, error: ValidationError) -> None:
        sequence = message.metadata.sequence.stream
        reason = error.errors()[0]["type"]
        _log.warning("unreadable event set aside", sequence=sequence, reason=reason)
        headers = {"Clubhaul-Sequence": str(sequence), "Clubhaul-Reason": reason}
        subject = f"{DEAD_SUBJECTS}.{self._service.NAME}"
        await self._bus.jetstream.publish(subject, message.data[:MAX_EVENT_BYTES], headers=headers)
        await message.term()


async def prepare_streams(bus: Bus, delivery: Delivery) -> None:
    """Returns once they exist."""
    while True:
        try:
            if await bus.ensure():
                _log.error("NATS came back empty: the history before now is lost, and nothing installed is changed")
            return await delivery.ensure_consumers()
        except (ClubhaulError, nats.errors.Error, TimeoutError) as error:
            _log.warning("JetStream is not ready", error=str(error))
            await asyncio.sleep(1)


async def keep_streams(service: Service, delivery: Delivery) -> None:
    """After an outage or a loss, events may have been missed, so every object is due."""
    bus = service.context.bus
    while True:
        history = bus.history
        with suppress(TimeoutError):
            await asyncio.wait_for(bus.reconnected.wait(), jittered(service.context.settings.resync_seconds))
        interrupted = bus.reconnected.is_set()
        bus.reconnected.clear()
        await prepare_streams(bus, delivery)
        if interrupted or bus.history != history:
            wake_all(service)
