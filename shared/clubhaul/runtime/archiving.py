"""Put a stretch of the live history into a checked archive, and have the resolver drop it from NATS."""

from collections.abc import Collection
from datetime import datetime
from pathlib import Path

from clubhaul.audit.archive import Archive, Summary, joined, save
from clubhaul.audit.checkpoint import TrimRequest, fingerprint
from clubhaul.audit.history import Stretch
from clubhaul.audit.verify import Criteria, Verifier
from clubhaul.bus import Bus
from clubhaul.bus.history import StreamHistory
from clubhaul.bus.streams import EVENTS
from clubhaul.errors import ClubhaulError, UnreachableError
from clubhaul.kube import Kube
from clubhaul.kube.audit import AnchorStore, request_object, request_ref
from clubhaul.kube.wait import wait_for

_DROP_SECONDS = 90


class UnsoundError(ClubhaulError):
    """The history does not verify, and a trim would drop the evidence."""


class Archiver:
    def __init__(self, bus: Bus, kube: Kube, namespace: str) -> None:
        self._bus, self._kube, self._namespace = bus, kube, namespace

    async def open(self) -> StreamHistory:
        return await StreamHistory.open_anchored(self._bus, AnchorStore(self._kube, self._namespace).read)

    async def trim(self, file: Path, before: datetime, accepted: Collection[str]) -> Summary:
        await self.verify(accepted)
        if (summary := await self.archive(file, before)) is None:
            return Summary(0, 0, 0, ())
        await self.drop(await self.check(file))
        await self.countersign(file)
        return summary

    async def verify(self, accepted: Collection[str]) -> None:
        if faults := (await Criteria(accepted=list(accepted)).verify(await self.open(), inputs=False)).faults:
            raise UnsoundError(
                f"The history does not verify, so nothing is dropped. {faults[0].message} "
                "`clubhaul audit verify` lists the faults. Once you have looked into one, accept it by its id."
            )

    async def archive(self, file: Path, before: datetime, after: int = 0) -> Summary | None:
        """The signed messages past `after`, up to the first that is not older than `before`, if there are any."""
        history = await self.open()
        if (coverage := (await Verifier.of(history, inputs=False)).coverage) is None:
            raise UnreachableError("The history is not signed yet. Start the resolver, and run `clubhaul doctor`.")
        last, reached = 0, False
        async for entry in history.entries(after=after):
            reached |= entry.sequence > coverage.checkpoint.sequence or bool(entry.event and entry.event.time >= before)
            last = last if reached else entry.sequence
        return await save(Stretch(history, after, last, coverage.position_of(last)), file) if last else None

    async def check(self, file: Path, after: int = 0) -> TrimRequest:
        """Read an archive back. It must hold all that NATS has past `after`, up to its own end."""
        with Archive.open(file) as archive:
            for name in archive.digests():
                await archive.content(name)
            held = {entry.sequence: fingerprint(entry.address, entry.body) async for entry in archive.entries()}
        last, origin = max(held, default=0), archive.origin
        async for entry in Stretch(await StreamHistory.open(self._bus), after, last, 0).entries():
            if held.get(entry.sequence) != fingerprint(entry.address, entry.body):
                raise UnsoundError(
                    f"{file.name} lacks message {entry.sequence}, so nothing is dropped. "
                    "Put back the archive that has it, or run `clubhaul audit trim` with a new file."
                )
        return TrimRequest(origin.history, last, held.get(last, b""), origin.until or 0, file.name)

    async def drop(self, request: TrimRequest) -> None:
        await self._kube.apply(request_object(request, self._namespace))
        try:
            if not await wait_for(lambda: self._is_dropped(request), seconds=_DROP_SECONDS):
                raise UnreachableError(
                    f"{request.archive} is complete, but the resolver has not dropped its events. "
                    "Run `clubhaul doctor`, and then trim again."
                )
        finally:
            await self._kube.delete(request_ref(self._namespace))

    async def _is_dropped(self, request: TrimRequest) -> bool:
        return (await self._bus.jetstream.stream_info(EVENTS)).state.first_seq > request.sequence

    async def countersign(self, file: Path) -> None:
        """Give an archive the checkpoint that has its cut, so that it shows by itself that it is whole."""
        live = await self.open()
        with Archive.open(file) as archive, joined([file], live) as whole:
            await save(Stretch(whole, 0, archive.span[1], archive.origin.until or 0), file)
