"""Wire services to NATS and the API server, and keep them running until a signal."""

import asyncio
import random
import signal
from collections.abc import Sequence
from contextlib import suppress

import nats.errors
import structlog

from clubhaul.bus import Bus
from clubhaul.errors import UnreachableError
from clubhaul.kube import Kube
from clubhaul.runtime.delivery import Delivery
from clubhaul.runtime.queue import WorkQueue
from clubhaul.runtime.service import Context, Service
from clubhaul.runtime.settings import Settings, load_settings
from clubhaul.runtime.telemetry import configure_telemetry

_log = structlog.get_logger()


def serve(kinds: Sequence[type[Service]]) -> None:
    settings = load_settings(Settings)
    configure_telemetry(kinds[0].NAME if len(kinds) == 1 else "all", settings)
    try:
        asyncio.run(_until_signal(kinds, settings))
    except ExceptionGroup as group:
        first: Exception = group
        while isinstance(first, ExceptionGroup):
            first = first.exceptions[0]
        raise first from first.__cause__


async def _until_signal(kinds: Sequence[type[Service]], settings: Settings) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with asyncio.TaskGroup() as tasks:
        running = [tasks.create_task(_run(kind, settings)) for kind in kinds]
        await stop.wait()
        for task in running:
            task.cancel()
    _log.info("stopped")


async def _run(kind: type[Service], settings: Settings) -> None:
    structlog.contextvars.bind_contextvars(service=kind.NAME)
    queue = WorkQueue(settings)
    async with (
        Kube.connect(f"clubhaul-{kind.NAME}") as kube,
        Bus.connect(settings, kind.NAME, patient=True) as bus,
        asyncio.TaskGroup() as tasks,
    ):
        service = kind(Context(settings, kube, bus, queue.wake))
        delivery = Delivery(service, queue, tasks)
        await _prepare(bus, delivery)
        for mirror in service.mirrors:
            tasks.create_task(mirror.run())
        for mirror in service.mirrors:
            await mirror.synced.wait()
        tasks.create_task(service.serve())
        tasks.create_task(queue.work(service.reconcile))
        tasks.create_task(_resync(service, delivery))
        await delivery.start()
        _log.info("ready")
        await bus.closed.wait()
        raise UnreachableError(f"NATS at {settings.address} closed the connection. Check its log and the credentials.")


async def _prepare(bus: Bus, delivery: Delivery) -> None:
    """Make the streams and consumers, which FastStream does not do again when NATS comes back empty."""
    while True:
        try:
            if await bus.ensure():
                _log.error("NATS came back empty: the history before now is lost, and nothing installed is changed")
            return await delivery.ensure_consumers()
        except (nats.errors.Error, TimeoutError) as error:
            _log.warning("JetStream is not ready", error=str(error))
            await asyncio.sleep(1)


async def _resync(service: Service, delivery: Delivery) -> None:
    context = service.context
    while True:
        for key in list(service.keys()):
            context.wake(key)
        with suppress(TimeoutError):
            pause = context.settings.resync_seconds * random.uniform(0.8, 1.2)
            await asyncio.wait_for(context.bus.reconnected.wait(), pause)
        context.bus.reconnected.clear()
        await _prepare(context.bus, delivery)
