"""Read the stream, as auditors do: through consumers of their own, which leave the services' alone."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from typing import Self

import nats.errors
from nats.aio.msg import Msg
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy, StreamInfo
from nats.js.errors import NotFoundError

from clubhaul.audit.anchor import Anchor
from clubhaul.audit.history import DECIDED, Entry, History, MissingInputError, Origin
from clubhaul.bus.connection import Bus
from clubhaul.bus.store import MissingContentError
from clubhaul.bus.streams import EVENTS, first_sequence, history_id
from clubhaul.digests import canonical
from clubhaul.errors import ClubhaulError, UnreachableError
from clubhaul.events import SUBJECTS, subject_token

_BATCH = 512
_BATCH_BYTES = 8 * 2**20
_WAIT_SECONDS = 5
_TRIES = 100


class StreamHistory(History):
    """The stream as it was when it was opened, unless it is followed."""

    def __init__(self, bus: Bus, stream: StreamInfo, anchor: Anchor | None = None, unanchored: str = "") -> None:
        self._bus, self._first, self._last = bus, first_sequence(stream), stream.state.last_seq
        retention = stream.config.max_age or None
        self.origin = Origin(history_id(stream), datetime.now(UTC), retention, anchor, unanchored)

    @classmethod
    async def open(cls, bus: Bus, unanchored: str = "") -> Self:
        return cls(bus, await _stream(bus), unanchored=unanchored)

    @classmethod
    async def open_anchored(cls, bus: Bus, read_anchor: Callable[[], Awaitable[Anchor | None]]) -> Self:
        """Take the anchor and the end of the stream as of one moment, though the resolver may be at work."""
        anchor, asked = await read_anchor(), (await _stream(bus)).state.last_seq
        for tried in range(_TRIES):
            stream = await _stream(bus)
            before, anchor = anchor, await read_anchor()
            if anchor == before:
                history = cls(bus, stream, anchor)
                # The latest events are signed within a moment, unless the resolver is away.
                if await history._end_where_signed(asked) or tried >= _TRIES // 2:
                    return history
                await asyncio.sleep(0.1)
        raise UnreachableError("The resolver is deciding without a pause, so the anchor keeps moving. Try again.")

    async def _end_where_signed(self, asked: int) -> bool:
        """Events may never pause. Those past the message `asked` can be left out, if the anchor names none of them."""
        checkpoint = self.origin.checkpoint
        if not checkpoint or (signed := checkpoint.sequence) >= self._last:
            return True
        if signed < asked or await _holds(self._bus, _filter("", DECIDED), signed + 1, self._last):
            return False
        self._last = signed
        return True

    def entries(self, *, name: str = "", topic: str = "", after: int = 0) -> AsyncIterator[Entry]:
        return self._read(_filter(name, topic), after, self._last)

    def follow(self, *, name: str = "", topic: str = "") -> AsyncIterator[Entry]:
        return self._read(_filter(name, topic), 0, None)

    async def content(self, name: str) -> bytes:
        try:
            return await self._bus.store.get(name or "nothing")
        except MissingContentError as error:
            raise MissingInputError(str(error)) from None

    async def _read(self, subject: str, after: int, last: int | None) -> AsyncIterator[Entry]:
        after = max(after, self._first - 1)
        # The server drops a consumer whose reader pauses for long, as under a pager, so there may be several.
        while last is None or after < last:
            config = ConsumerConfig(
                filter_subject=subject,
                deliver_policy=DeliverPolicy.BY_START_SEQUENCE,
                opt_start_seq=after + 1,
                ack_policy=AckPolicy.NONE,
                inactive_threshold=60,
                mem_storage=True,
                num_replicas=1,
            )
            consumer = await self._bus.jetstream.add_consumer(EVENTS, config)
            try:
                if last is not None and not consumer.num_pending:
                    return
                async with aclosing(_pull(self._bus, consumer.name, waits=last is None)) as messages:
                    async for after, pending, message in messages:
                        if last is not None and after > last:
                            return
                        yield Entry.read(after, message.subject, message.data)
                        if last is not None and (after == last or not pending):
                            return
            finally:
                with suppress(nats.errors.Error, TimeoutError):
                    await self._bus.jetstream.delete_consumer(EVENTS, consumer.name)
            if history_id(await _stream(self._bus)) != self.origin.history:
                raise UnreachableError("NATS has lost this history and begun another. Run `clubhaul audit verify`.")
            # A consumer's count of what follows can be too high, as after a trim, so the stream is asked.
            if last is not None and not await _holds(self._bus, subject, after + 1, last):
                return


async def _holds(bus: Bus, subject: str, first: int, last: int) -> bool:
    try:
        return ((await bus.jetstream.get_msg(EVENTS, first, subject, next=True)).seq or 0) <= last
    except NotFoundError:
        return False


async def _pull(bus: Bus, consumer: str, *, waits: bool) -> AsyncGenerator[tuple[int, int, Msg], None]:
    """Messages with their sequence number and how many follow, until one is lost or the consumer is.

    Unless it `waits`, it also ends when a request runs out of time.
    nats-py's `fetch` sets a timer for each message, which takes longer than reading it.
    """
    arrived: list[Msg] = []
    ready = asyncio.Event()

    async def receive(message: Msg) -> None:
        arrived.append(message)
        ready.set()

    inbox, delivered, asked = bus.client.new_inbox(), 0, 0
    request = canonical({"batch": _BATCH, "max_bytes": _BATCH_BYTES, "expires": _WAIT_SECONDS * 10**9})
    subscription = await bus.client.subscribe(inbox, cb=receive)
    try:
        while True:
            if not asked:
                await bus.client.publish(f"$JS.API.CONSUMER.MSG.NEXT.{EVENTS}.{consumer}", request, reply=inbox)
                asked = _BATCH
            try:
                await asyncio.wait_for(ready.wait(), 2 * _WAIT_SECONDS)
            except TimeoutError:
                return
            ready.clear()
            batch, arrived[:] = arrived[:], []
            for message in batch:
                if not message.reply:
                    status = message.headers or {}
                    # NATS 2.10 says this after the last message of a request, which has been counted already.
                    if status.get("Description") == "Batch Completed":
                        continue
                    expired, full = status.get("Status") == "408", "MaxBytes" in status.get("Description", "")
                    # Any other status means that the consumer is gone.
                    if not (full or (expired and waits)):
                        return
                    asked = 0
                    continue
                tokens = message.reply.split(".")
                sequence, number, _, pending = map(int, tokens[5:9] if len(tokens) == 9 else tokens[7:11])
                if number != delivered + 1:
                    return
                delivered, asked = number, max(asked - 1, 0)
                yield sequence, pending, message
    finally:
        with suppress(nats.errors.Error):
            await subscription.unsubscribe()


def _filter(name: str, topic: str) -> str:
    return f"{SUBJECTS}.{topic or '*.*'}.{subject_token(name) or '*'}" if name or topic else f"{SUBJECTS}.>"


async def _stream(bus: Bus) -> StreamInfo:
    try:
        return await bus.jetstream.stream_info(EVENTS)
    except NotFoundError:
        raise ClubhaulError(
            f"NATS at {bus.settings.address} has no history. Check that Clubhaul runs; if it has run, the history "
            "is lost, and `clubhaul audit import` restores an export."
        ) from None


async def each_entry(bus: Bus, after: int, topic: str = "") -> AsyncIterator[Entry]:
    """One request for each message. That suits a few of them better than a consumer, which a cluster must agree on."""
    while True:
        try:
            message = await bus.jetstream.get_msg(EVENTS, after + 1, _filter("", topic), next=True)
        except NotFoundError:
            return
        after = message.seq or 0
        yield Entry.read(after, message.subject or "", message.data or b"")
