"""One connection to NATS, through FastStream, and publishing on it."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from typing import Any, Self

import nats.errors
import structlog
from faststream.nats import NatsBroker
from faststream.security import BaseSecurity
from nats.aio.client import Client
from nats.js import JetStreamContext
from nats.js.errors import APIError
from opentelemetry import propagate

from clubhaul.api.model import Cause
from clubhaul.bus.settings import BusSettings, security_for
from clubhaul.bus.store import Store
from clubhaul.bus.streams import (
    BUNDLE_BUCKET,
    BUNDLE_INBOX,
    BUNDLE_USERS,
    EVENTS,
    ensure_streams,
    open_history_id,
    update_streams,
)
from clubhaul.bus.usage import TRIM, HistoryFullError, storing
from clubhaul.digests import canonical, digest_of
from clubhaul.errors import ClubhaulError, UnreachableError
from clubhaul.events import Event, Fact
from clubhaul.events.resolution import ResolutionDecided

# The server's 1 MiB counts headers too, and a message over it closes the connection for good.
MAX_EVENT_BYTES = 2**20 - 4096
CONTENT_TYPE = "application/cloudevents+json"
# These end what has already begun, so they are recorded past the limit too.
OUTCOMES = ("pivot.completed", "pivot.failed", "pivot.interrupted", "extension.removed")
_REPEAT_SECONDS = 60
_log = structlog.get_logger()


class Bus:
    client: Client
    jetstream: JetStreamContext
    # Snapshots, inputs and pages, which readers of the history need. Bundles' content is kept from them.
    store: Store
    bundles: Store

    def __init__(self, settings: BusSettings, name: str, *, reconnect: bool, security: BaseSecurity | None) -> None:
        self.settings = settings
        self.name = name
        self.history = ""
        self.reconnected = asyncio.Event()
        self.closed = asyncio.Event()
        self._reconnect, self._is_open = reconnect, False
        self._logged: dict[str, float] = {}
        self._waits: set[asyncio.Timeout] = set()
        self.broker = NatsBroker(
            settings.servers,
            name=f"clubhaul-{name}",
            logger=None,
            security=security,
            inbox_prefix=BUNDLE_INBOX if name in BUNDLE_USERS else "_INBOX",
            # By default nats-py gives up after two minutes, and FastStream then spins.
            max_reconnect_attempts=-1 if reconnect else 1,
            # Through a tunnel, the other addresses that a server advertises lead nowhere.
            allow_reconnect=reconnect,
            reconnect_time_wait=1,
            # A server that has gone silent is given up after twenty seconds.
            ping_interval=5,
            max_outstanding_pings=3,
            error_cb=self._on_error,
            reconnected_cb=self._on_reconnect,
            closed_cb=self._on_close,
        )

    @classmethod
    @asynccontextmanager
    async def connect(
        cls, settings: BusSettings, name: str = "cli", *, reconnect: bool = False, tls_hostname: str | None = None
    ) -> AsyncIterator[Self]:
        """With `reconnect`, as for services, it waits for NATS for ever."""
        async with cls.unopened(settings, name, reconnect=reconnect, tls_hostname=tls_hostname) as bus:
            await bus.open()
            yield bus

    @classmethod
    @asynccontextmanager
    async def unopened(
        cls, settings: BusSettings, name: str, *, reconnect: bool, tls_hostname: str | None = None
    ) -> AsyncIterator[Self]:
        """Until `open` has returned, its client says that it is not connected."""
        security = security_for(settings, tls_hostname)
        with _reaching(settings):
            bus = cls(settings, name, reconnect=reconnect, security=security)
        bus._use(Client())
        try:
            yield bus
        finally:
            if bus._is_open:
                with suppress(OSError, nats.errors.Error):
                    await bus.client.close()

    async def open(self) -> None:
        if not self._is_open:
            with _reaching(self.settings):
                self._use(await self.broker.connect())
            self._is_open = True

    @asynccontextmanager
    async def on_this_connection(self) -> AsyncIterator[None]:
        """Times out when the connection has been lost, since a server forgets what it was asked before."""
        async with asyncio.timeout(None) as wait:
            self._waits.add(wait)
            try:
                yield
            finally:
                self._waits.discard(wait)

    def _end_waits(self) -> None:
        while self._waits:
            self._waits.pop().reschedule(0)

    def closed_error(self) -> UnreachableError:
        return UnreachableError(
            f"NATS at {self.settings.address} closed the connection. Check its log and the credentials."
        )

    def _use(self, client: Client) -> None:
        self.client, self.jetstream = client, client.jetstream(timeout=10)
        self.store = Store(self.jetstream, self.settings.content_max_bytes)
        self.bundles = Store(self.jetstream, self.settings.content_max_bytes, BUNDLE_BUCKET)

    async def ensure(self) -> bool:
        """Create missing streams, and say whether the history has been lost since the last call."""
        before, self.history = self.history, await ensure_streams(self.jetstream, self.settings)
        # One service does this, so that two with different settings do not take turns.
        if self.name == ResolutionDecided.PUBLISHER:
            try:
                await update_streams(self.jetstream, self.settings)
            except APIError as error:
                _log.error("NATS refuses the settings for retention and replicas", error=error.description)
        return before not in ("", self.history)

    async def publish(self, fact: Fact, name: str, *, cause: Cause, identity: Any) -> Cause:
        """Store an event about the object `name`, and return it as the cause of what follows.

        Events of equal `identity` have one id, so a repeat after a crash is dropped. A string is the id itself.
        """
        event_id = identity if isinstance(identity, str) else digest_of([fact.event_type(), name, identity])
        if fact.TOPIC not in OUTCOMES:
            await self.check_free_space()
        return await self.append(fact, compose(fact, name, cause, event_id))

    async def check_free_space(self) -> str:
        """Refuse to go on when the history is at its limit. Returns the id that the history has now."""
        stream = await self.jetstream.stream_info(EVENTS)
        if stream.state.bytes >= (limit := self.settings.history_max_bytes):
            raise HistoryFullError(
                f"The history has reached its limit of {limit} bytes, so nothing new is decided or started. "
                f"{TRIM}. Or raise CLUBHAUL_HISTORY_MAX_BYTES."
            )
        return open_history_id(stream)

    async def append(self, fact: Fact, event: Event) -> Cause:
        body = canonical(event.to_object())
        if len(body) > MAX_EVENT_BYTES:
            raise ClubhaulError(
                f"The {fact.TOPIC} event for {event.subject} has {len(body)} bytes, more than NATS takes."
            )
        headers = {"Nats-Msg-Id": event.id, "content-type": CONTENT_TYPE}
        propagate.inject(headers)
        with storing():
            await self.broker.publish(body, fact.subject(event.subject), headers, stream=EVENTS, timeout=10)
        _log.info("published", topic=fact.TOPIC, subject=event.subject, id=event.id, summary=fact.summary())
        return event.as_cause()

    async def _on_error(self, error: Exception) -> None:
        text, moment = str(error) or repr(error), time.monotonic()
        # Every server is tried once a second, so an outage would flood the log.
        self._logged = {said: at for said, at in self._logged.items() if moment - at < _REPEAT_SECONDS}
        if self._reconnect and text not in self._logged:
            self._logged[text] = moment
            _log.warning("NATS connection trouble", address=self.settings.address, error=text)

    async def _on_reconnect(self) -> None:
        self._logged.clear()
        _log.info("NATS is back", address=self.settings.address)
        self.reconnected.set()
        self._end_waits()

    async def _on_close(self) -> None:
        self.closed.set()
        self._end_waits()


def compose(fact: Fact, name: str, cause: Cause, event_id: str) -> Event:
    trace: dict[str, str] = {}
    propagate.inject(trace)
    return Event(
        id=event_id,
        source=f"/clubhaul/{fact.PUBLISHER}",
        type=fact.event_type(),
        subject=name,
        time=datetime.now(UTC),
        causationid=cause.id,
        traceparent=trace.get("traceparent"),
        data=fact.to_object(),
    )


@contextmanager
def _reaching(settings: BusSettings) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, nats.errors.Error) as error:
        raise UnreachableError(
            f"NATS at {settings.address} cannot be reached ({_cause(error)}). "
            "Check CLUBHAUL_NATS_URL and the credentials."
        ) from None


def _cause(error: Exception) -> str:
    # A parser's message may quote the URL, and the URL may hold a password.
    malformed = isinstance(error, ValueError) and not isinstance(error, OSError)
    return "the URL is malformed" if malformed else str(error) or "timed out"
