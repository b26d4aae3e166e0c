"""Keep the index level with a history, and the history verified. Neither holds a page up for long."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, aclosing, nullcontext
from datetime import datetime
from typing import Any

import nats.errors

from clubhaul.audit.archive import joined
from clubhaul.audit.findings import Verification
from clubhaul.audit.history import Entry, History, MissingInputError
from clubhaul.audit.index import Index
from clubhaul.audit.state import Span
from clubhaul.audit.verify import Criteria
from clubhaul.errors import ClubhaulError
from clubhaul_cli.arguments import Archives
from clubhaul_cli.connect.history import open_history

FAILURES = (ClubhaulError, nats.errors.Error, TimeoutError, OSError)
_READ_SECONDS = 3
_VERIFY_SECONDS = 1
# Without new events, a fault can still appear: the anchor may have changed, or events may be gone.
_RECHECK_SECONDS = 60
# Verifying reads everything, so it rests this many times as long as it took.
_REST = 10
_EVENTS_AT_ONCE = 64
# Nobody is kept waiting for a history of more events.
_LONG = 2000


def message_of(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Check that file."
    return str(error) if isinstance(error, ClubhaulError) else f"NATS failed ({error}). Check that it is up."


class _Latest(History):
    """The stream as it was last opened, perhaps over another connection than before."""

    def __init__(self, opened: History) -> None:
        self.opened, self.origin = opened, opened.origin

    def entries(self, *, name: str = "", topic: str = "", after: int = 0) -> AsyncIterator[Entry]:
        return self.opened.entries(name=name, topic=topic, after=after)

    async def content(self, name: str) -> bytes:
        return await self.opened.content(name)


class Reader(History):
    """`source` gives the history as it is now. If that is the same object as before, nothing has changed."""

    def __init__(
        self,
        source: Callable[[], Awaitable[History]],
        criteria: Criteria | None = None,
        archives: Archives = None,
        *,
        live: bool = False,
    ) -> None:
        self._source, self._archives, self.live, self.exported = source, archives, live, not live
        self._criteria, self.index = criteria or Criteria(), Index()
        # Why the history cannot be read just now, and when it last could.
        self.problem = "It is still being read."
        self.read_at: datetime | None = None
        self.verification: Verification | None = None
        # Why the latest attempt to verify came to nothing.
        self.unverifiable = ""
        self._is_long = asyncio.Event()
        self._latest: _Latest | None = None
        self._whole: History | None = None
        self._files, self._in_stream = ExitStack(), True
        self._tasks: dict[str, asyncio.Task[Any]] = {}
        self._verified, self._verified_at, self._took = 0, 0.0, 0.0

    @property
    def unverified(self) -> int:
        """How many events came after the latest verification began."""
        return self.index.count - self._verified

    @property
    def span(self) -> Span:
        """Where all older events are gone, only verifying tells so."""
        index, findings = self.index, self.verification.findings if self.verification else []
        sequence = index.first_sequence or 1 + any(found.kind in ("trimmed", "expired") for found in findings)
        return Span.of(self, sequence, index.first_time, index.last_time) if self._whole else Span(sequence, None, None)

    def flag(self, sequence: int) -> str:
        """What is in doubt about a message, if anything."""
        found = self.verification
        return found.flags.get(sequence, "") if found and sequence <= found.last else "not verified"

    @property
    def starting(self) -> bool:
        """Whether a long history has yet to be read and verified once."""
        return "start" in self._tasks and not self._tasks["start"].done()

    async def start(self) -> None:
        """Returns once the history is read and verified, or has turned out to be long."""
        first = self._tasks["start"] = asyncio.create_task(self.refresh(to_the_end=True))
        self._tasks["long"] = asyncio.create_task(self._is_long.wait())
        await asyncio.wait([first, self._tasks["long"]], return_when=asyncio.FIRST_COMPLETED)
        if first.done():
            first.result()

    async def refresh(self, *, to_the_end: bool = False) -> None:
        if self.starting and not to_the_end:
            return
        if not await self._run("read", self._read, None if to_the_end else _READ_SECONDS):
            self.problem = "It is still being read, or NATS is slow to answer."
        if not self.problem and self._is_due():
            seconds = _VERIFY_SECONDS if self._took < _VERIFY_SECONDS else 0
            await self._run("verify", self._verify, None if to_the_end else seconds)

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        self._files.close()

    def entries(self, *, name: str = "", topic: str = "", after: int = 0) -> AsyncIterator[Entry]:
        return self._opened().entries(name=name, topic=topic, after=after)

    async def content(self, name: str) -> bytes:
        try:
            return await self._opened().content(name)
        except FAILURES as error:
            raise MissingInputError(message_of(error)) from None

    def _opened(self) -> History:
        if self._whole is None or self.problem:
            raise MissingInputError(f"The history cannot be read. {self.problem}")
        return self._whole

    async def _run(self, name: str, work: Callable[[], Any], seconds: float | None) -> bool:
        """Pages share one run, which goes on when they stop waiting for it."""
        if name not in self._tasks or self._tasks[name].done():
            self._tasks[name] = asyncio.create_task(work())
        done, _ = await asyncio.wait([self._tasks[name]], timeout=seconds)
        for task in done:
            task.result()
        return bool(done)

    async def _read(self) -> None:
        try:
            opened = await self._source()
            if not self._latest or opened is not self._latest.opened or self.problem:
                await self._catch_up(opened)
            self.problem, self.read_at = "", opened.origin.time
        except FAILURES as error:
            self.problem = message_of(error)

    async def _catch_up(self, opened: History) -> None:
        last, latest = self.index.last, self._latest
        if latest and latest.origin.history == opened.origin.history and await self._continues(opened):
            latest.opened = opened
            await self._add(self.index, opened, last.sequence if last else 0)
            return
        # The history was lost, restored from an older export, or trimmed past what was read.
        latest, index = _Latest(opened), Index()
        if not self._whole:
            self.origin = opened.origin
        with ExitStack() as files:
            whole = files.enter_context(joined(self._archives, latest)) if self._archives else latest
            await self._add(index, whole, 0)
            self._files.close()
            self._files = files.pop_all()
        self.origin, self._latest, self._whole, self.index = opened.origin, latest, whole, index
        self.verification, self._verified, self._verified_at = None, 0, 0
        # If the stream was empty, the archives hold the last event, and it is no use to look for that in the stream.
        self._in_stream = not self._archives or await _first(opened, 0) is not None

    async def _continues(self, opened: History) -> bool:
        """Whether the stream goes on from the last event that was read."""
        if (last := self.index.last) is None:
            return True
        following = await _first(opened, last.sequence - 1)
        if self._in_stream:
            return following == last
        self._in_stream = following is not None
        return following is None or following.sequence == last.sequence + 1

    async def _add(self, index: Index, history: History, after: int) -> None:
        async for entry in history.entries(after=after):
            index.add(entry)
            if index.count % _EVENTS_AT_ONCE == 0:
                await asyncio.sleep(0)
            if index.count == _LONG:
                self._is_long.set()

    def _is_due(self) -> bool:
        if not self._verified_at:
            return True
        age, found = time.monotonic() - self._verified_at, self.verification
        doubtful = not found or found.faults or (found.last in found.flags)
        return self.live and age >= _REST * self._took and bool(self.unverified or doubtful or age >= _RECHECK_SECONDS)

    async def _verify(self) -> None:
        index, count, start, found, problem = self.index, self.index.count, time.monotonic(), None, ""
        try:
            # The stream is opened anew, with its anchor, exactly as `audit verify` opens it.
            assert self._latest
            opening = open_history(None, self._archives, anchored=True)
            async with opening if self.live else nullcontext(self._latest.opened) as history:
                found = await self._criteria.verify(history)
        except FAILURES as error:
            problem = message_of(error)
        if index is self.index:
            self._verified_at, self.unverifiable = time.monotonic(), problem
            if found:
                self.verification, self._verified, self._took = found, count, self._verified_at - start


async def _first(history: History, after: int) -> Entry | None:
    entries: Any = history.entries(after=after)
    async with aclosing(entries):
        found: Entry | None = await anext(entries, None)
        return found
