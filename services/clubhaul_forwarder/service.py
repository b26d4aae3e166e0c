"""Deliver to each sink side by side, and keep archives. No other service waits for this one."""

import asyncio
from collections.abc import Iterable

from clubhaul.runtime import Context, Done, Outcome, Service, metrics
from clubhaul.runtime.settings import load_settings
from clubhaul_forwarder.archives import Archives
from clubhaul_forwarder.config import ForwarderSettings, read_config
from clubhaul_forwarder.delivery import SinkDelivery
from clubhaul_forwarder.senders import trust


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
