"""Deliver to each sink side by side, and keep archives. No other service waits for this one."""

import asyncio
from collections.abc import Iterable
from contextlib import aclosing, suppress

import nats.errors
import structlog
from nats.aio.msg import Msg
from nats.js.api import DeliverPolicy

from clubhaul.audit.history import Entry
from clubhaul.bus.consumer import pull
from clubhaul.bus.streams import consumer_config
from clubhaul.errors import UnreachableError
from clubhaul.events import SUBJECTS
from clubhaul.runtime import Context, Done, Failed, Outcome, Service, metrics
from clubhaul.runtime.outcome import retry_delay
from clubhaul.runtime.settings import load_settings
from clubhaul_forwarder.archives import Archives
from clubhaul_forwarder.config import ForwarderSettings, Sink, read_config
from clubhaul_forwarder.senders import RefusedError, sender_for, trust

_log = structlog.get_logger()


class Forwarder(Service):
    NAME = "forwarder"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        config = read_config(path := load_settings(ForwarderSettings).forwarder_config)
        if config.ca_file:
            trust(path.parent / config.ca_file)
        self._sinks = [SinkDelivery(sink, context) for sink in config.sinks]
        self._archives = Archives(config.archive, context) if config.archive else None

    def keys(self) -> Iterable[str]:
        return ["archives"] if self._archives else []

    async def reconcile(self, key: str) -> Outcome:
        assert self._archives
        failed = True
        try:
            await self._archives.keep()
            failed = False
        finally:
            metrics.ARCHIVING_FAILED.set(self.NAME, [({}, failed)])
        return Done()

    async def lead(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for sink in self._sinks:
                tasks.create_task(sink.run())


class SinkDelivery:
    """A durable consumer with one event under way, so that a sink gets its events in order, at its own pace."""

    def __init__(self, sink: Sink, context: Context) -> None:
        self._sink, self._send, self._bus = sink, sender_for(sink), context.bus
        self._longest_pause, self._durable = context.settings.max_retry_seconds, f"forwarder-{sink.name}"

    async def run(self) -> None:
        # A new sink is spared the past. If NATS has lost a known one's consumer, all that it now holds may be unsent.
        config = consumer_config(self._durable, f"{SUBJECTS}.>", max_ack_pending=1)
        async with aclosing(pull(self._bus, config, if_lost=DeliverPolicy.ALL)) as messages:
            async for message in messages:
                # If NATS is away, the message comes again by itself.
                with suppress(nats.errors.Error, TimeoutError):
                    await self._deliver(message)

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
