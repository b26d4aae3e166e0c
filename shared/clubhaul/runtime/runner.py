"""Wire services to NATS and the API server, and keep them running until a signal."""

import asyncio
import asyncio.sslproto
import ctypes
import gc
import signal
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial

import structlog
from pydantic import SecretStr

from clubhaul.bus import Bus
from clubhaul.errors import ClubhaulError
from clubhaul.kube import Kube, Ref
from clubhaul.kube.passwords import read_text
from clubhaul.runtime.delivery import Delivery, keep_streams, prepare_streams
from clubhaul.runtime.lease import Lease, RenewDeadlines
from clubhaul.runtime.queue import WorkQueue
from clubhaul.runtime.replica import Replica
from clubhaul.runtime.service import Context, Service, resync
from clubhaul.runtime.settings import Settings, load_settings
from clubhaul.runtime.tasks import supervised
from clubhaul.runtime.telemetry import configure_metrics, configure_telemetry, exports

_log = structlog.get_logger()
# How long handlers that are under way may take to finish after SIGTERM.
_GRACE_SECONDS = 4
_MEASURE_SECONDS = 60
# How long a service that works without NATS waits for it all the same.
_NATS_SECONDS = 3
# Less processor time than this leaves too little garbage to pay for a collection.
_BUSY_SECONDS = 0.25
_LIBC = ctypes.CDLL(None)
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8


async def with_nats_login(kube: Kube, settings: Settings) -> Settings:
    """Waits for the Secret, which the chart's Job makes while the services start."""
    if not settings.nats_secret:
        return settings
    ref, delay = Ref("v1", "Secret", settings.nats_secret, settings.private_namespace), 0.5
    while True:
        try:
            found = await read_text(kube, ref) or {}
            if found.get("user") and found.get("password"):
                login = {"nats_user": found["user"], "nats_password": SecretStr(found["password"])}
                return settings.model_copy(update=login)
            cause = f"There is no {ref} with a user and a password. Read the log of the chart's Job clubhaul-passwords."
        except ClubhaulError as error:
            cause = str(error)
        _log.warning("waiting for the NATS password", error=cause)
        await asyncio.sleep(delay := min(delay * 2, 10))


def serve(kinds: Sequence[type[Service]]) -> None:
    settings = load_settings(Settings)
    name = kinds[0].NAME if len(kinds) == 1 else "all"
    configure_telemetry(name, settings)
    configure_metrics(name, settings)
    economize(streaming=any(kind.READS_FILES for kind in kinds))
    try:
        asyncio.run(_Process(kinds, settings).run())
    except ExceptionGroup as group:
        first: Exception = group
        while isinstance(first, ExceptionGroup):
            first = first.exceptions[0]
        raise first from first.__cause__


class _Process:
    def __init__(self, kinds: Sequence[type[Service]], settings: Settings) -> None:
        self._kinds, self._settings = kinds, settings
        self._replicas: dict[str, Replica | None] = dict.fromkeys(kind.NAME for kind in kinds)
        self._deadlines = RenewDeadlines()

    async def run(self) -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with AsyncExitStack() as exits:
            if address := self._settings.health_address:
                from clubhaul.runtime.health import serving_health

                await exits.enter_async_context(serving_health(address, self._replicas))
            async with asyncio.TaskGroup() as tasks:
                running = [tasks.create_task(supervised(k.NAME, partial(self._connect, k))) for k in self._kinds]
                running.append(tasks.create_task(return_memory(self._settings.resync_seconds)))
                await stop.wait()
                queues = [replica.queue for replica in self._replicas.values() if replica]
                with suppress(TimeoutError):
                    await asyncio.wait_for(asyncio.gather(*(queue.drain() for queue in queues)), _GRACE_SECONDS)
                for task in running:
                    task.cancel()
        _log.info("stopped")

    async def _connect(self, kind: type[Service]) -> None:
        structlog.contextvars.bind_contextvars(service=kind.NAME)
        async with (
            Kube.connect(f"clubhaul-{kind.NAME}") as kube,
            Bus.unopened(settings := await with_nats_login(kube, self._settings), kind.NAME, reconnect=True) as bus,
        ):
            if not kind.WORKS_WITHOUT_NATS:
                await bus.open()
            queue, lease = WorkQueue(settings, kind.NAME), Lease(kube, kind.NAME, settings, self._deadlines)
            try:
                async with asyncio.TaskGroup() as tasks:
                    replica = Replica(kind(Context(settings, kube, bus, queue.wake, lease.last_outage)), queue, lease)
                    tasks.create_task(supervised("start", partial(self._work, replica, tasks), may_return=True))
                    await bus.closed.wait()
                    raise bus.closed_error()
            finally:
                await lease.release()

    async def _work(self, replica: Replica, tasks: asyncio.TaskGroup) -> None:
        def start(name: str, work: Callable[[], Awaitable[None]], *, may_return: bool = False) -> None:
            tasks.create_task(supervised(name, work, may_return=may_return))

        service, lease = replica.service, replica.lease
        delivery = Delivery(service, replica.queue, tasks)
        bus, timeout = service.context.bus, _NATS_SECONDS if service.WORKS_WITHOUT_NATS else None

        async def prepare() -> None:
            await bus.open()
            await prepare_streams(bus, delivery)

        prepared = tasks.create_task(prepare())
        await asyncio.wait([prepared], timeout=timeout)
        for informer in service.informers:
            start("watch", informer.run)
        for informer in service.informers:
            await informer.synced.wait()
        start("serve", service.serve, may_return=True)
        start("lease", lease.run)
        await lease.tried.wait()
        self._replicas[service.NAME] = replica
        if exports("METRICS"):
            start("measure", partial(_measure, replica))
        _log.info("ready", active=lease.held.is_set())
        if not lease.held.is_set():
            await lease.held.wait()
            # NATS may have been wiped while this replica stood by.
            if prepared.done():
                prepared = tasks.create_task(prepare_streams(bus, delivery))
                await asyncio.wait([prepared], timeout=timeout)
        _log.info("active")
        start("reconcile", partial(replica.queue.work, service.reconcile), may_return=True)
        start("lead", service.lead, may_return=True)
        start("resync", partial(resync, service))
        await prepared
        start("streams", partial(keep_streams, service, delivery))
        start("events", delivery.run, may_return=True)


async def _measure(replica: Replica) -> None:
    while True:
        await replica.measure()
        await asyncio.sleep(_MEASURE_SECONDS)


def economize(*, streaming: bool) -> None:
    """Call it once the modules are loaded, and before the event loop starts."""
    # Modules live for ever, so collections need not walk them.
    gc.freeze()
    # Decoding one large object allocates thousands of containers, and would start several collections.
    gc.set_threshold(5000)
    # Every TLS connection holds a buffer of this size, 256 KiB by default, and every watch holds a connection.
    asyncio.sslproto.SSLProtocol.max_size = 2**15
    if mallopt := getattr(_LIBC, "mallopt", None):
        # glibc would give threads arenas of their own, whose free ends `malloc_trim` does not return.
        mallopt(_M_ARENA_MAX, 1)
        # It would also move large buffers into the heap, and what lasts gets scattered among their holes.
        # Mapping each one anew prevents that, and makes reading a catalog twice as slow.
        if not streaming:
            mallopt(_M_MMAP_THRESHOLD, 2**17)


async def return_memory(seconds: float) -> None:
    """Python rarely looks for cycles among older objects, and glibc keeps what is freed unless it is asked."""
    trim = getattr(_LIBC, "malloc_trim", None)
    collected = 0.0
    while True:
        await asyncio.sleep(seconds)
        if time.process_time() - collected > _BUSY_SECONDS:
            gc.collect()
            if trim:
                trim(0)
            collected = time.process_time()
