"""What a fetch may use: bytes and files, its share of a host, and time."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator, Callable
from typing import TypeVar
from weakref import WeakValueDictionary

from clubhaul.errors import InputError, UnreachableError
from clubhaul.sources.settings import SourceSettings

T = TypeVar("T")
CHUNK = 256 * 1024
_STARTING, _START_SECONDS, _IN_ALL = 8, 1, 64


class LimitError(InputError):
    """A source is larger than the settings allow."""


class Budget:
    def __init__(self, settings: SourceSettings) -> None:
        self.settings = settings
        self._downloaded = self._unpacked = self._files = 0
        self._abandoned = threading.Event()

    def fresh(self) -> "Budget":
        """For files that are counted again when they reach their place."""
        budget = Budget(self.settings)
        budget._abandoned = self._abandoned
        return budget

    def expect_download(self, size: int) -> None:
        """Refuse a declared size before any of it is read."""
        if self._downloaded + size > self.settings.max_download_bytes:
            limit = self.settings.max_download_bytes.human_readable(separator=" ")
            raise LimitError(f"It is larger than {limit}. Make it smaller, or raise CLUBHAUL_MAX_DOWNLOAD_BYTES.")

    def download(self, size: int) -> None:
        self.expect_download(size)
        self._downloaded += size

    def unpack(self, size: int) -> None:
        """Count one file, folder or link."""
        self.check()
        self._files += 1
        self._unpacked += size
        if self._files > self.settings.max_files:
            limit = f"{self.settings.max_files:,}"
            raise LimitError(f"It has more than {limit} files. Remove some, or raise CLUBHAUL_MAX_FILES.")
        if self._unpacked > self.settings.max_unpacked_bytes:
            limit = self.settings.max_unpacked_bytes.human_readable(separator=" ")
            raise LimitError(f"It unpacks to more than {limit}. Make it smaller, or raise CLUBHAUL_MAX_UNPACKED_BYTES.")

    def check(self) -> None:
        """Threads cannot be cancelled, so they call this between chunks."""
        if self._abandoned.is_set():
            raise UnreachableError("The fetch was abandoned.")

    async def in_thread(self, work: Callable[[], T]) -> T:
        """When cancelled, wait for the thread to stop, so that it writes nothing after the clean-up."""
        running = asyncio.ensure_future(asyncio.to_thread(work))
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            self._abandoned.set()
            with contextlib.suppress(Exception):
                await running
            raise


@contextlib.asynccontextmanager
async def limited(settings: SourceSettings) -> AsyncIterator[Budget]:
    """A fresh budget, and the time limit."""
    try:
        async with asyncio.timeout(settings.fetch_timeout_seconds):
            yield Budget(settings)
    except TimeoutError:
        raise UnreachableError(
            f"It took longer than {settings.fetch_timeout_seconds:g} seconds. "
            "Check the server, or raise CLUBHAUL_FETCH_TIMEOUT_SECONDS."
        ) from None


class SlowError(UnreachableError):
    """A server stayed under the least speed."""


class _HostSlots:
    def __init__(self) -> None:
        self.starting, self.in_all = asyncio.Semaphore(_STARTING), asyncio.Semaphore(_IN_ALL)


class HostLimiter:
    """A host gets a few fetches at a time. One that lasts makes room for another, up to a larger number."""

    def __init__(self) -> None:
        self._hosts = WeakValueDictionary[str, _HostSlots]()

    @contextlib.asynccontextmanager
    async def slot(self, host: str) -> AsyncIterator[None]:
        slots = self._hosts.setdefault(host, _HostSlots())
        async with slots.in_all:
            await slots.starting.acquire()
            with contextlib.ExitStack() as start:
                start.callback(slots.starting.release)
                timer = asyncio.get_running_loop().call_later(_START_SECONDS, start.close)
                try:
                    yield
                finally:
                    timer.cancel()


@contextlib.asynccontextmanager
async def least_speed(settings: SourceSettings, received: Callable[[], int] = lambda: 0) -> AsyncIterator[None]:
    """End a transfer when `received` has grown too little in one period."""
    loop, seconds = asyncio.get_running_loop(), settings.slow_fetch_seconds
    timer: asyncio.TimerHandle

    def check(before: int) -> None:
        nonlocal timer
        if (now := received()) - before < settings.min_fetch_bytes_per_second * seconds:
            limit.reschedule(loop.time())
        else:
            timer = loop.call_later(seconds, check, now)

    timer = loop.call_later(seconds, check, received())
    try:
        async with asyncio.timeout(None) as limit:
            yield
    except TimeoutError:
        if not limit.expired():
            raise
        speed = settings.min_fetch_bytes_per_second.human_readable(separator=" ")
        raise SlowError(
            f"The server sent less than {speed} a second for {seconds:g} seconds. "
            "Check it, or lower CLUBHAUL_MIN_FETCH_BYTES_PER_SECOND."
        ) from None
    finally:
        timer.cancel()
