"""Find the snapshots, inputs and pages that a catalog, a bundle or a retained event needs, and drop the rest."""

import time
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta

import msgspec
import structlog

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.audit.history import DECIDED, MissingInputError
from clubhaul.audit.inputs import needed_by
from clubhaul.bus.history import StreamHistory, each_entry
from clubhaul.bus.store import collect
from clubhaul.bus.streams import EVENTS, first_sequence
from clubhaul.catalog.snapshot import FORMAT, Snapshot, decode_snapshot
from clubhaul.documents import Object
from clubhaul.kube import Ref
from clubhaul.runtime import Context

# An extension takes 100 KiB once it is decoded, and Python keeps much of what it once needed.
_PAGE = 10
_log = structlog.get_logger()


class Collector:
    def __init__(self, context: Context, grace: float) -> None:
        self._bus, self._kube, self._grace = context.bus, context.kube, grace
        # What decisions need, with the sequence number of the last that does.
        self._decided: dict[str, int] = {}
        self._history, self._read = "", 0
        # What resources name, and when that was last so. A decision about it may still be on its way.
        self._named: dict[str, float] = {}

    async def collect(self, history: StreamHistory) -> None:
        before, now = datetime.now(UTC) - timedelta(seconds=self._grace), time.monotonic()
        self._named = {name: seen for name, seen in self._named.items() if now - seen < 2 * self._grace}
        self._named |= {name: now async for name in self._named_by_resources(history)}
        first = first_sequence(await self._bus.jetstream.stream_info(EVENTS))
        await self._read_decisions(history, first)
        needed = [*self._named, *self._decided, *[name async for name in _pages(history, first)]]
        if dropped := await collect(self._bus.jetstream, needed, before):
            _log.info("collected", objects=dropped)

    async def _named_by_resources(self, history: StreamHistory) -> AsyncIterator[str]:
        for catalog in await self._kube.items(Ref.to(ClusterCatalog)):
            if digest := catalog.get("status", {}).get("snapshot"):
                for name in (digest, *(await _snapshot(history, digest)).objects()):
                    yield name
        # A bundle with no image is unpacked from its snapshot, and again if its content is lost.
        inline: set[tuple[str, str]] = set()
        for resource in (Bundle, ClusterExtension):
            async for page in self._kube.pages(Ref.to(resource), limit=_PAGE):
                inline.update(found for obj in page["items"] for found in _snapshot_sources(obj))
        for digest, package in inline:
            yield digest
            yield (await _snapshot(history, digest)).contents.get(package, "")

    async def _read_decisions(self, history: StreamHistory, first: int) -> None:
        """Replay takes each package's index, and not its blobs, which are most of a snapshot."""
        if self._history != history.origin.history:
            self._history, self._read, self._decided = history.origin.history, 0, {}
        read, latest = self._read, dict[str, int]()
        async for entry in each_entry(self._bus, read, DECIDED):
            read = entry.sequence
            if entry.event:
                request, snapshots = await needed_by(entry.event, history.content)
                self._decided[request] = read
                latest |= dict.fromkeys(snapshots, read)
        for digest, sequence in latest.items():
            for name in (digest, *(await _snapshot(history, digest)).packages.values()):
                self._decided[name] = max(sequence, self._decided.get(name, 0))
        self._read, self._decided = read, {name: last for name, last in self._decided.items() if last >= first}


async def _snapshot(history: StreamHistory, digest: str) -> Snapshot:
    try:
        return decode_snapshot(await history.content(digest))
    except (MissingInputError, msgspec.DecodeError):
        return Snapshot(FORMAT, {})


def _snapshot_sources(obj: Object) -> list[tuple[str, str]]:
    held = [part for part in obj.get("status", {}).values() if isinstance(part, dict)]
    sources = [obj["spec"]["source"], *(part.get("target", {}).get("source", {}) for part in held)]
    return [(found["digest"], found["package"]) for source in sources if (found := source.get("snapshot"))]


async def _pages(history: StreamHistory, first: int) -> AsyncIterator[str]:
    """Those that list an event which the stream should still have."""
    if (checkpoint := history.origin.checkpoint) is None:
        return
    absent = checkpoint.page.end - (checkpoint.sequence - first + 1)
    cut = max((cut for cut in checkpoint.cuts if cut <= absent), default=0)
    async for name, page in history.pages():
        expired = history.origin.may_have_expired(page.marks[-1].seconds, checkpoint.retention_seconds)
        if page.end <= cut:
            return
        yield name
        if expired and page.end <= absent:
            return
