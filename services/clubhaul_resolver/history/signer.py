"""Keep the anchor's checkpoint level with the stream."""

import asyncio
import math
from contextlib import suppress
from datetime import UTC, datetime

import nats.errors
from msgspec.structs import replace
from nats.js.api import StreamInfo
from nats.js.errors import NotFoundError

from clubhaul.audit.anchor import FORMAT, Anchor
from clubhaul.audit.checkpoint import PAGE_MARKS, Checkpoint, Mark, Page, TrimRequest, fingerprint
from clubhaul.audit.history import Entry, leeway
from clubhaul.audit.signing import SigningKey
from clubhaul.bus import HistoryFullError
from clubhaul.bus.history import StreamHistory, each_entry
from clubhaul.bus.streams import EVENTS, first_sequence, history_id, open_history_id
from clubhaul.digests import canonical
from clubhaul.errors import ClubhaulError, InputError, UnreachableError
from clubhaul.kube import KubeError
from clubhaul.kube.audit import AnchorStore, KeyStore
from clubhaul.runtime import Context
from clubhaul_resolver.history.restores import catch_up

FAULTS = (ClubhaulError, nats.errors.Error, TimeoutError)
# With the object store full, pages stay in the anchor, which is a ConfigMap.
_MOST_MARKS = 10_000


class Signer:
    def __init__(self, context: Context) -> None:
        self._bus, self._anchors = context.bus, AnchorStore(context.kube, context.settings.system_namespace)
        # Held by whoever reads the anchor in order to write it.
        self.turn = asyncio.Lock()
        self._keys = KeyStore(context.kube, context.settings.private_namespace)
        self._signing, self._begun = asyncio.Lock(), ""
        self._kube = context.kube
        # These two are as they were last read or written.
        self._known: Anchor | None = None
        self.key: SigningKey | None = None
        # The number of the stream's first message, when the checkpoint was last written.
        self._first = 1
        days = self._bus.settings.history_days
        self._retention = days * 86400 if days else None
        # An export shows by its signed time that events have expired, so while they do, that time must keep up.
        self.longest_pause = leeway(self._retention) / 4 if self._retention else math.inf

    async def begin(self) -> None:
        """Sign before the first decision, so that a new history is not taken for one from 0.1.0."""
        if self._begun != self._bus.history:
            self._begun = self._bus.history
            with suppress(*FAULTS):
                if not (await self._anchor()).head(self._begun).length:
                    await self.sign()

    async def sign(self, trim: TrimRequest | None = None) -> StreamHistory:
        """Returns the history as it is now signed. With nothing new, nothing is written."""
        async with self._signing:
            stream, key, anchor = await self._bus.jetstream.stream_info(EVENTS), await self._key(), await self._anchor()
            head = anchor.head(history := open_history_id(stream))
            checkpoint = head.checkpoint or Checkpoint(history, datetime.now(UTC))
            checkpoint = await self._realign(
                checkpoint, StreamHistory(self._bus, stream, anchor), first_sequence(stream)
            )
            checkpoint = await self._extend(checkpoint)
            if not (key.has_signed(head.checkpoint) if head.checkpoint else head.length == 0):
                # Whatever came before, nothing shows that it is as it was written.
                checkpoint = replace(checkpoint, inherited=checkpoint.page.end)
            if trim:
                checkpoint = checkpoint.cut(trim.position, trim.archive)
            checkpoint = replace(checkpoint, retention_seconds=self._retention)
            # Signatures are deterministic, so this also tells of a new key.
            if key.sign(checkpoint) != head.checkpoint or await self._is_outlived(checkpoint, stream):
                anchor = await self._write(key.sign(replace(checkpoint, time=datetime.now(UTC))))
                self._first = first_sequence(stream)
            return StreamHistory(self._bus, stream, anchor)

    async def holds(self, sequence: int, digest: bytes) -> bool:
        try:
            message = await self._bus.jetstream.get_msg(EVENTS, sequence)
        except NotFoundError:
            return False
        return fingerprint(message.subject or "", message.data or b"") == digest

    async def anchor(self) -> Anchor:
        """For whoever has the turn. One that this replica did not write may be from a backup, and is caught up."""
        anchor = await self._anchors.read() or Anchor(FORMAT)
        if anchor != self._known:
            head = anchor.head(history_id(await self._bus.jetstream.stream_info(EVENTS)))
            # Without the key no decision is known for its own, and deciding must go on all the same.
            with suppress(InputError, KubeError):
                self.key = await self._keys.read()
            later = await catch_up(self._bus, self._kube, head, self.key.public if self.key else b"")
            if later != head:
                await self.keep(anchor := anchor.with_head(later))
            self._known = anchor
        return anchor

    async def keep(self, anchor: Anchor) -> None:
        """For whoever has the turn."""
        await self._anchors.write(anchor)
        self._known = anchor

    async def _key(self) -> SigningKey:
        if (key := await self._keys.read()) is None:
            await self._keys.write(key := SigningKey.generate())
        self.key = key
        return key

    async def _anchor(self) -> Anchor:
        async with self.turn:
            return await self.anchor()

    async def _is_outlived(self, checkpoint: Checkpoint, stream: StreamInfo) -> bool:
        """Whether events have expired since it was signed, or are about to."""
        history, first = StreamHistory(self._bus, stream), first_sequence(stream)
        if (history.origin.time - checkpoint.time).total_seconds() < self.longest_pause:
            return False
        oldest = await anext(each_entry(self._bus, first - 1), None)
        expiring = oldest and history.origin.may_have_expired(_mark(oldest).seconds, self._retention)
        return first > self._first or bool(expiring)

    async def _write(self, checkpoint: Checkpoint) -> Anchor:
        if history_id(await self._bus.jetstream.stream_info(EVENTS)) != checkpoint.history:
            raise UnreachableError("NATS has begun a new history, which is signed in a moment.")
        async with self.turn:
            anchor = await self.anchor()
            anchor = anchor.with_head(replace(anchor.head(checkpoint.history), checkpoint=checkpoint))
            await self.keep(anchor)
        return anchor

    async def _realign(self, checkpoint: Checkpoint, history: StreamHistory, first: int) -> Checkpoint:
        """After an older backup was restored, the stream ends before the checkpoint. What it lacks stays listed."""
        if checkpoint.sequence < max(first, 1) or await self.holds(checkpoint.sequence, checkpoint.last):
            return checkpoint
        pages = await history.signed_pages()
        signed, sequence, last = {mark.digest for page in pages for mark in page.marks}, 0, b""
        async for entry in each_entry(self._bus, 0):
            if (digest := fingerprint(entry.address, entry.body)) in signed:
                sequence, last = entry.sequence, digest
        return replace(checkpoint, sequence=sequence, last=last)

    async def _extend(self, checkpoint: Checkpoint) -> Checkpoint:
        async for entry in each_entry(self._bus, checkpoint.sequence):
            if len(checkpoint.page.marks) >= _MOST_MARKS or len(checkpoint.page.marks) % PAGE_MARKS == 0:
                checkpoint = await self._turn_page(checkpoint)
                if len(checkpoint.page.marks) >= _MOST_MARKS:
                    break
            checkpoint = checkpoint.extended(_mark(entry), entry.sequence)
        return checkpoint

    async def _turn_page(self, checkpoint: Checkpoint) -> Checkpoint:
        if (page := checkpoint.page).marks:
            with suppress(HistoryFullError):
                return replace(checkpoint, page=Page(page.end, await self._bus.store.put(canonical(page))))
        return checkpoint


def _mark(entry: Entry) -> Mark:
    time = entry.event.time if entry.event else datetime.now(UTC)
    return Mark(fingerprint(entry.address, entry.body), int(time.timestamp()))
