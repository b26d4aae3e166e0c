"""Durable consumers, and the one wrapper that turns an outcome into an acknowledgement.

FastStream drops a message whose handler raises, and retries with no delay, so acknowledging is done by hand.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import nats.errors
import structlog
from faststream import AckPolicy
from faststream.nats import JStream, NatsMessage, PullSub
from nats.aio.msg import Msg
from pydantic import ValidationError

from clubhaul.bus import Bus
from clubhaul.bus.connection import MAX_EVENT_BYTES
from clubhaul.bus.streams import ACK_SECONDS, DEAD_SUBJECTS, EVENTS, ensure_consumer
from clubhaul.errors import ClubhaulError
from clubhaul.events import Event, Fact
from clubhaul.runtime.outcome import Done
from clubhaul.runtime.queue import WorkQueue
from clubhaul.runtime.service import Service, jittered, wake_all

_PULL_PAUSE_SECONDS = 1
_log = structlog.get_logger()


def durables(service: type[Service]) -> dict[str, type[Fact]]:
    """One consumer for each topic, since NATS 2.9 knows only one filter a consumer."""
    return {f"{service.NAME}-{kind.TOPIC.replace('.', '-')}": kind for kind in service.CONSUMES}


class Delivery:
    def __init__(self, service: Service, queue: WorkQueue, tasks: asyncio.TaskGroup) -> None:
        self._service, self._queue, self._tasks = service, queue, tasks
        self._bus = service.context.bus
        self._durables = durables(type(service))

    async def ensure_consumers(self) -> None:
        for durable, kind in self._durables.items():
            await ensure_consumer(self._bus.jetstream, durable, kind.subject())

    async def start(self) -> None:
        subscribers = [self._subscribe(durable, kind) for durable, kind in self._durables.items()]
        await self._bus.broker.start()
        for subscriber in subscribers:
            subscriber.subscription.fetch = _paced(subscriber.subscription.fetch)

    def _subscribe(self, durable: str, kind: type[Fact]) -> Any:
        async def receive(message: NatsMessage) -> None:
            # Settling waits for the handler, and a slow object must not hold up the others.
            self._tasks.create_task(self._settle(message.raw_message, kind))

        subscriber = self._bus.broker.subscriber(
            kind.subject(),
            stream=JStream(EVENTS, declare=False),
            durable=durable,
            pull_sub=PullSub(batch_size=1, timeout=10),
            ack_policy=AckPolicy.MANUAL,
            decoder=_undecoded,
            no_reply=True,
        )
        subscriber(receive)
        return subscriber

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


def _paced(fetch: Callable[..., Awaitable[list[Msg]]]) -> Callable[..., Awaitable[list[Msg]]]:
    """FastStream restarts a pull that fails at once and in silence, so a lasting fault would spin and leak tasks."""

    async def paced(**options: Any) -> list[Msg]:
        try:
            return await fetch(**options)
        except TimeoutError:
            return []
        except Exception as error:
            _log.warning("events cannot be pulled", error=str(error) or repr(error))
            await asyncio.sleep(_PULL_PAUSE_SECONDS)
            return []

    return paced


async def _undecoded(message: Any) -> bytes:
    return b""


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
