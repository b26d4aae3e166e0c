"""Compare a history's messages with its checkpoint, and say which were changed, dropped, moved or added."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from clubhaul.audit.checkpoint import Checkpoint, Page, fingerprint
from clubhaul.audit.findings import OPEN_ENDED, UNSIGNED, Finding
from clubhaul.audit.history import Entry, Origin


class Coverage:
    """Positions count a history's messages from 1, as its checkpoint lists them. `pages` come oldest first."""

    def __init__(self, origin: Origin, checkpoint: Checkpoint, pages: Sequence[Page], keys: Collection[bytes]) -> None:
        self.checkpoint, self._origin, self._keys = checkpoint, origin, keys
        self._start, self._end = pages[0].start, min(origin.until or checkpoint.page.end, checkpoint.page.end)
        self._marks = [mark for page in pages for mark in page.marks]
        # The first place of each digest that is not taken yet, and for an exact repeat the place after.
        self._free: dict[bytes, int] = {}
        self._again: dict[int, int] = {}
        for position in range(checkpoint.page.end, self._start, -1):
            if later := self._free.get(digest := self._marks[position - self._start - 1].digest):
                self._again[position] = later
            self._free[digest] = position
        # For each message in turn, its sequence number and its position, which is 0 if it has none.
        self._sequences: list[int] = []
        self.positions: list[int] = []
        self._strangers: dict[int, tuple[str, str]] = {}
        self._reached = 0

    def add(self, entry: Entry) -> None:
        position = self._free.pop(digest := fingerprint(entry.address, entry.body), 0)
        # An earlier copy may have been trimmed.
        while position < self._reached and position in self._again:
            position = self._again[position]
        if position in self._again:
            self._free[digest] = self._again[position]
        if not position:
            self._strangers[len(self.positions)] = digest.hex(), entry.address
        self._sequences.append(entry.sequence)
        self.positions.append(position)
        self._reached = position or self._reached

    @property
    def signed(self) -> int:
        return sum(position > self.checkpoint.inherited for position in self.positions)

    @property
    def gone(self) -> int:
        """How many of the oldest messages are absent with good reason: trimmed, or past the retention."""
        absent = min(filter(None, self.positions), default=self._end + 1) - 1
        if absent in self.checkpoint.cuts:
            return absent
        # The page of the last that is absent may have been collected too.
        last = self._marks[max(absent - self._start - 1, 0)] if self._marks else None
        if absent and last and self._origin.may_have_expired(last.seconds, self.checkpoint.retention_seconds):
            return absent
        return max((cut for cut in self.checkpoint.cuts if cut < absent), default=0)

    @property
    def flags(self) -> dict[int, str]:
        """By sequence number, the messages that no signature covers."""
        pairs = zip(self._sequences, self.positions, strict=True)
        return {sequence: UNSIGNED for sequence, position in pairs if position <= self.checkpoint.inherited}

    def findings(self, *, exported: bool) -> Iterator[Finding]:
        yield from self._check_signature()
        gone, checkpoint, find = self.gone, self.checkpoint, Finding.of
        if gone in checkpoint.cuts:
            latest = f", the latest to {checkpoint.archive}" if gone == checkpoint.cuts[-1] else ""
            yield find(
                "trimmed", "", f"The first {gone} events were trimmed{latest}. Add --archive to verify them too."
            )
        elif gone:
            yield find("expired", "events", f"The first {gone} events are older than the retention, and gone.")
        if self._start > gone:
            lost = f"The checkpoint's list of the first {self._start} events is missing or damaged."
            yield find("missing", "pages", lost)
        if max(self.positions, default=0) > self._end:
            yield find("changed", "until", f"The manifest says that it ends at event {self._end}, and it goes on.")
        elif self._end < checkpoint.page.end:
            # Anyone could claim that an export ends early on purpose.
            kind = "part" if self._end in checkpoint.cuts else "cut-off" if self._keys else OPEN_ENDED
            yield find(
                kind, self._end, f"This archive ends at event {self._end} of {checkpoint.page.end}. Add the rest."
            )
        misplaced = [*self._check_presence(max(gone, self._start), exported), *self._check_order()]
        yield from misplaced or (self._check_numbers() if exported else ())

    def _check_signature(self) -> Iterator[Finding]:
        from clubhaul.audit.signing import is_intact, key_id, successors

        checkpoint, signature = self.checkpoint, self.checkpoint.signature
        if signature is None or not is_intact(checkpoint) or checkpoint.history != self._origin.history:
            yield Finding.of("changed", "checkpoint", "The checkpoint does not match its signature: it was changed.")
        elif self._keys and signature.key not in successors(self._keys, signature.successions):
            signer = key_id(signature.key)
            yield Finding.of("untrusted", signer, f"It is signed with the key {signer}, for which no --key vouches.")

    def _check_presence(self, start: int, exported: bool) -> Iterator[Finding]:
        absent = set(range(start + 1, self._end + 1)).difference(self.positions)
        position, tail = start, []
        for index, found in enumerate(self.positions):
            if found:
                position = found
                continue
            (digest, address), sequence = self._strangers[index], self._sequences[index]
            message = f"Message {sequence} on {address}"
            if position + 1 in absent:
                absent.remove(position := position + 1)
                yield Finding.of("changed", digest, f"{message} is not the event that was signed there.", sequence)
            elif position < self._end:
                yield Finding.of("unchained", digest, f"{message} is not signed: it was slipped in.", sequence)
            else:
                tail.append((digest, sequence))
        for _, run in groupby(enumerate(sorted(absent)), lambda pair: pair[1] - pair[0]):
            first, *rest = (position for _, position in run)
            last = rest[-1] if rest else first
            span = f"Events {first} to {last} are" if rest else f"Event {first} is"
            if last == self._end:
                yield Finding.of("cut-off", [first, last], f"{span} cut off the end.")
            else:
                hint = " They may have expired after it was signed." * bool(
                    first == start + 1 and self.checkpoint.retention_seconds
                )
                yield Finding.of("missing", [first, last], f"{span} signed, and missing.{hint}")
        if tail:
            (digest, sequence), count = tail[0], len(tail)
            said = f"The last {count} messages, from {sequence} on, are not signed"
            if exported:
                why = "they were added to the export, or it was made while the resolver was away"
                yield Finding.of(UNSIGNED, digest, f"{said}: {why}.", sequence)
            elif self._keys:
                yield Finding.of(
                    UNSIGNED, digest, f"{said} yet. Check that the resolver runs.", sequence, obstacle=True
                )

    def _check_order(self) -> Iterator[Finding]:
        before = 0
        for sequence, position in zip(self._sequences, self.positions, strict=True):
            if 0 < position < before:
                said = f"Message {sequence} is event {position}, but follows event {before}."
                yield Finding.of("reordered", position, said, sequence)
            before = position or before

    def _check_numbers(self) -> Iterator[Finding]:
        """Readers tell by these whether older events are gone, and where archives overlap. Only the last is signed."""
        lead, ends = self.checkpoint.sequence - self.checkpoint.page.end, self.checkpoint.page.end in self.positions
        if self.positions and not ends and lead:
            # NATS has lost messages or inherited some, perhaps since this archive's end.
            lead = self._sequences[0] - self.positions[0]
        for sequence, position in zip(self._sequences, self.positions, strict=True):
            if position and sequence != position + lead:
                said = f"Message {sequence} was signed as message {position + lead}."
                yield Finding.of("changed", ["number", position], said, sequence)
                return

    def position_of(self, sequence: int) -> int:
        """How many signed events lie at or before a message."""
        return max(self.positions[: bisect_left(self._sequences, sequence + 1)], default=0)
