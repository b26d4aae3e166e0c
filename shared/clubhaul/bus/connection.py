"""One connection to NATS, through FastStream, and publishing on it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any, Self

import nats.errors
import structlog
from faststream.nats import NatsBroker
from nats.aio.client import Client
from nats.js import JetStreamContext
from opentelemetry import propagate

from clubhaul.api.model import Cause
from clubhaul.bus.settings import BusSettings
from clubhaul.bus.store import Store
from clubhaul.bus.streams import EVENTS, ensure_streams
from clubhaul.digests import digest_of
from clubhaul.errors import ClubhaulError, UnreachableError
from clubhaul.events import Event, Fact

# The server's 1 MiB counts headers too, and a message over it closes the connection for good.
MAX_EVENT_BYTES = 2**20 - 4096
_log = structlog.get_logger()


class Bus:
    client: Client
    jetstream: JetStreamContext
    store: Store

    def __init__(self, settings: BusSettings, name: str, *, patient: bool) -> None:
        self.settings = settings
        self.name = name
        self.history = ""
        self.reconnected = asyncio.Event()
        self.closed = asyncio.Event()
        self._patient = patient
        self.broker = NatsBroker(
            settings.servers,
            name=f"clubhaul-{name}",
            logger=None,
            # By default nats-py gives up after two minutes, and FastStream then spins.
            max_reconnect_attempts=-1 if patient else 1,
            reconnect_time_wait=1,
            ping_interval=20,
            error_cb=self._on_error,
            reconnected_cb=self._on_reconnect,
            closed_cb=self._on_close,
        )

    @classmethod
    @asynccontextmanager
    async def connect(cls, settings: BusSettings, name: str = "cli", *, patient: bool = False) -> AsyncIterator[Self]:
        """A patient connection, as services have, waits for NATS for ever."""
        bus = cls(settings, name, patient=patient)
        try:
            bus.client = await bus.broker.connect()
        except (OSError, ValueError, nats.errors.Error) as error:
            raise UnreachableError(
                f"NATS at {settings.address} cannot be reached ({error or 'timed out'}). Check CLUBHAUL_NATS_URL."
            ) from None
        bus.jetstream = bus.client.jetstream(timeout=10)
        bus.store = Store(bus.jetstream)
        try:
            yield bus
        finally:
            with suppress(TimeoutError, nats.errors.Error):
                await asyncio.wait_for(bus.broker.stop(), 3)
            with suppress(OSError, nats.errors.Error):
                await bus.client.close()

    async def ensure(self) -> bool:
        """Create missing streams, and say whether the history has been lost since the last call."""
        before, self.history = self.history, await ensure_streams(self.jetstream, self.settings)
        return before not in ("", self.history)

    async def publish(self, fact: Fact, name: str, *, cause: Cause, identity: Any) -> Cause:
        """Store an event about the object `name`, and return it as the cause of what follows.

        Events of equal `identity` have one id, so a repeat after a crash is dropped. A string is the id itself.
        """
        trace: dict[str, str] = {}
        propagate.inject(trace)
        event = Event(
            id=identity if isinstance(identity, str) else digest_of([fact.event_type(), name, identity]),
            source=f"/clubhaul/{fact.PUBLISHER}",
            type=fact.event_type(),
            subject=name,
            time=datetime.now(UTC),
            causationid=cause.id,
            traceparent=trace.get("traceparent"),
            data=fact.to_object(),
        )
        body = event.model_dump_json(exclude_none=True).encode()
        if len(body) > MAX_EVENT_BYTES:
            raise ClubhaulError(f"The {fact.TOPIC} event for {name} has {len(body)} bytes, more than NATS takes.")
        headers = {"Nats-Msg-Id": event.id, "content-type": "application/cloudevents+json", **trace}
        await self.broker.publish(body, fact.subject(name), headers, stream=EVENTS, timeout=10)
        _log.info("published", topic=fact.TOPIC, subject=name, id=event.id, summary=fact.summary())
        return Cause(id=event.id, time=event.time, traceparent=event.traceparent)

    async def _on_error(self, error: Exception) -> None:
        if self._patient:
            _log.warning("NATS connection trouble", address=self.settings.address, error=str(error) or repr(error))

    async def _on_reconnect(self) -> None:
        self.reconnected.set()

    async def _on_close(self) -> None:
        self.closed.set()
