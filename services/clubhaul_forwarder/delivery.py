"""One durable consumer for each sink, with one event under way. So each gets its events in order, at its own pace."""

import asyncio
from contextlib import suppress

import nats.errors
import structlog
from nats.aio.msg import Msg
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy

from clubhaul.audit.history import Entry
from clubhaul.bus.streams import ACK_SECONDS, EVENTS
from clubhaul.errors import UnreachableError
from clubhaul.events import SUBJECTS
from clubhaul.runtime import Context, Failed, metrics
from clubhaul.runtime.outcome import retry_delay
from clubhaul_forwarder.config import Sink
from clubhaul_forwarder.senders import RefusedError, sender_for

_log = structlog.get_logger()


class SinkDelivery:
    def __init__(self, sink: Sink, context: Context) -> None:
        self._sink, self._send, self._bus = sink, sender_for(sink), context.bus
        self._longest_pause, self._durable = context.settings.max_retry_seconds, f"forwarder-{sink.name}"
        self._known = False

    async def run(self) -> None:
        while True:
            try:
                await self._follow()
            except (nats.errors.Error, TimeoutError) as error:
                _log.warning("events cannot be pulled", sink=self._sink.name, error=str(error) or repr(error))
                await asyncio.sleep(1)

    async def _follow(self) -> None:
        # A new sink is spared the past. If NATS has lost a known one's consumer, all that it now holds may be unsent.
        start = DeliverPolicy.ALL if self._known else DeliverPolicy.NEW
        config = ConsumerConfig(deliver_policy=start, ack_policy=AckPolicy.EXPLICIT, max_ack_pending=1)
        config.ack_wait = ACK_SECONDS
        reader = await self._bus.jetstream.pull_subscribe(f"{SUBJECTS}.>", self._durable, EVENTS, config)
        self._known = True
        try:
            while True:
                try:
                    (message,) = await reader.fetch(1, timeout=10)
                except TimeoutError:
                    # This fails if NATS has lost the consumer.
                    await reader.consumer_info()
                else:
                    await self._deliver(message)
        finally:
            with suppress(nats.errors.Error):
                await reader.unsubscribe()

    async def _deliver(self, message: Msg) -> None:
        about = message.metadata
        event, waiting = Entry.read(about.sequence.stream, message.subject, message.data).event, about.num_pending
        try:
            if event and self._sink.wants(event):
                await self._send(event, message.data)
        except UnreachableError as error:
            _log.warning("will retry a sink", sink=self._sink.name, event_id=event and event.id, error=str(error))
            pause = retry_delay(Failed(""), about.num_delivered, self._longest_pause) or 0
            await message.nak(max(pause, error.wait) if isinstance(error, RefusedError) else pause)
            waiting += 1
        else:
            await message.ack()
        metrics.SINK_BACKLOG.set(self._durable, [({"sink": self._sink.name}, waiting)])
