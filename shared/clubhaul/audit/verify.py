"""Check each event against the checkpoint, the chain of decisions against its anchor, and pivots against those.

A decision's id is the digest of the rest of its event, which names the decision before. So the anchor vouches for
the last decision, and each decision for the one before it.
"""

import asyncio
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Annotated, NamedTuple, Self

import msgspec
from msgspec.structs import replace

from clubhaul.audit.anchor import Head, seal
from clubhaul.audit.coverage import Coverage
from clubhaul.audit.history import DECIDED, Entry, Envelope, History, Origin, filed_under
from clubhaul.audit.signing import key_id, read_public_key
from clubhaul.catalog.model import Record
from clubhaul.digests import digest_of, short
from clubhaul.documents.reader import read_text
from clubhaul.documents.times import show_time
from clubhaul.errors import InputError

_EVENTS_AT_ONCE = 64
_SHORTEST_HEAD = 12
_HARMLESS = ("expired", "interrupted", "repeated", "unreadable", "earlier", "trimmed", "part")


class Finding(Record, frozen=True):
    # The same whenever this is found again, so that someone who has looked into it can accept it.
    id: str
    kind: str
    fault: bool
    message: str


class _Link(Record, frozen=True):
    position: int = 0
    prior: str | None = None
    prior_time: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    interrupted: tuple[str, ...] = ()


class _Decision(NamedTuple):
    id: str
    sequence: int
    extension: str
    uid: str
    version: str
    previous: str
    link: _Link
    intact: bool

    def __str__(self) -> str:
        return f"{short(self.id)} for {self.extension} (message {self.sequence})"


class _Pivot(NamedTuple):
    decision: str
    extension: str
    uid: str
    version: str


class Verifier:
    """Add every entry in order, and then ask for the findings."""

    def __init__(self, origin: Origin, coverage: Coverage | None = None, *, must_be_signed: bool = False) -> None:
        self._origin, self.coverage, self._must_be_signed = origin, coverage, must_be_signed
        self.head = origin.anchor.head(origin.history) if origin.anchor else None
        self.events = 0
        self._decisions: dict[str, _Decision] = {}
        self.chained: dict[str, _Decision] = {}
        # With the sequence number and the topic of the first event that says so.
        self._pivots: dict[_Pivot, tuple[int, str]] = {}
        self._found: list[Finding] = []
        self._begins_late = self._trimmed = False

    @classmethod
    async def of(cls, history: History, keys: Collection[bytes] = ()) -> Self:
        """With the whole history added. Given public keys, it must be signed with one of them, or a successor."""
        coverage = None
        if checkpoint := history.origin.checkpoint:
            pages = [checkpoint.page, *[page async for _, page in history.pages()]]
            coverage = Coverage(history.origin, checkpoint, pages[::-1], keys)
        verifier = cls(history.origin, coverage, must_be_signed=bool(keys))
        async for entry in history.entries():
            verifier.add(entry)
            # Reading a file never waits, and the web page serves while it verifies.
            if verifier.events % _EVENTS_AT_ONCE == 0:
                await asyncio.sleep(0)
        return verifier

    def add(self, entry: Entry) -> None:
        self.events += 1
        if self.coverage:
            self.coverage.add(entry)
        if (event := entry.event) is None:
            self._find("unreadable", entry.body.hex(), f"Message {entry.sequence} on {entry.address} is no CloudEvent.")
            return
        topic = event.topic
        if filed_under(entry.address) != (topic, event.subject):
            where = f"{topic} for {event.subject}, but is stored on {entry.address}"
            self._find("misfiled", event.id, f"Message {entry.sequence} is {where}, where filters miss it.")
        if topic == DECIDED:
            self._add_decision(entry, event)
        elif topic.startswith("pivot."):
            pivot = _Pivot(event.text("decision"), event.subject, event.text("uid"), event.text("version"))
            self._pivots.setdefault(pivot, (entry.sequence, topic))

    def _add_decision(self, entry: Entry, event: Envelope) -> None:
        try:
            link = msgspec.convert(event.data.get("chain", {}), _Link)
            sealed = seal(entry.whole())
        except (ValueError, RecursionError):
            link, sealed = _Link(), ""
        uid, version, previous = event.text("uid"), event.chosen, event.text("previous")
        decision = _Decision(event.id, entry.sequence, event.subject, uid, version, previous, link, sealed == event.id)
        known = self._decisions.get(event.id)
        if not decision.intact:
            self._find("changed", [event.id, sealed], f"Decision {decision} does not match its id: it was changed.")
        elif known and known.intact:
            self._find("repeated", event.id, f"Decision {decision} repeats message {known.sequence} exactly.")
        if known is None or (decision.intact and not known.intact):
            self._decisions[event.id] = decision

    def findings(self, noted: str | None = None) -> list[Finding]:
        """`noted` is the start of the id of a decision that the chain is known to have held."""
        anchor, origin = self._origin.anchor, self._origin
        if self.coverage:
            for found in self.coverage.findings():
                self._find(*found)
            self._begins_late = self._trimmed = self.coverage.gone in self.coverage.checkpoint.cuts
        elif self._must_be_signed:
            self._find("unsigned", origin.history, "Nothing in it is signed: it is from 0.1.0, or was stripped.")
        lost = [head for head in anchor.heads if head.history != origin.history and head.length] if anchor else []
        for head in lost:
            self._begins_late = True
            self._find(
                "lost",
                head.history,
                f"NATS has lost an earlier history of {head.length} decisions, the last at {_when(head.time)}. "
                "Only an export made before then still has them.",
            )
        if self.head is None and (self._decisions or origin.unanchored):
            cause = origin.unanchored or "Kubernetes holds none."
            self._find("unanchored", origin.history, f"No anchor vouches for the end of the chain. {cause}")
        expected = {name for head in (anchor.heads if anchor else ()) for name in (head.id or "", *head.pending)}
        stray = self._walk(self.head if self.head and origin.until is None else self._own_head())
        expected.update(name for decision in self.chained.values() for name in decision.link.interrupted)
        for decision in stray:
            if decision.id in expected:
                why = "was published as the resolver stopped, and never put into effect"
                self._find("interrupted", decision.id, f"Decision {decision} {why}.")
            elif decision.intact:
                self._find("unchained", decision.id, f"Decision {decision} is not in the chain: it was slipped in.")
        if noted and not any(short(name, 64).startswith(short(noted, 64)) for name in self.chained):
            hint = " It may be in an archive: add --archive." if self._trimmed else ""
            self._find("missing", noted, f"The chain does not hold {short(noted)}, which was once its head.{hint}")
        self._check_order()
        self._check_pivots()
        return list({finding.id: finding for finding in self._found}.values())

    def _own_head(self) -> Head:
        last = max(reversed(self._decisions.values()), key=lambda decision: decision.link.position, default=None)
        return Head(self._origin.history, last.link.position, last.id) if last else Head(self._origin.history)

    def _walk(self, head: Head) -> list[_Decision]:
        """Follow the chain to its start, stepping over gaps. Returns the decisions that are not in it."""
        excused = {*head.pending, *(name for d in self._decisions.values() for name in d.link.interrupted)}
        spare = sorted((d for d in self._decisions.values() if d.id not in excused), key=lambda d: d.link.position)
        position, wanted, time = head.length, head.id or "", head.time
        while position > 0:
            decision = None if wanted in self.chained else self._decisions.get(wanted)
            if decision is None:
                while spare and (spare[-1].link.position > position or spare[-1].id in self.chained):
                    spare.pop()
                decision = spare.pop() if spare and spare[-1].link.position > 0 else None
                self._report_gap(head, position, wanted, time, decision)
                if decision is None:
                    break
                position = decision.link.position
            self.chained[decision.id] = decision
            position, wanted, time = position - 1, decision.link.prior or "", decision.link.prior_time
        return [decision for decision in self._decisions.values() if decision.id not in self.chained]

    def _report_gap(self, head: Head, position: int, wanted: str, time: datetime | None, to: _Decision | None) -> None:
        first = to.link.position + 1 if to else 1
        span = f"Decision {position} is" if first == position else f"Decisions {first} to {position} are"
        kept = self._origin.retention_seconds or 0
        if to and first > position:
            self._find(
                "changed",
                [wanted, to.id],
                f"Decision {position} of the chain should be {short(wanted)} and is {to}: "
                "it, or any decision before it, was rewritten.",
            )
        elif not to and self._trimmed:
            # The checkpoint shows whether anything after the cut is gone too.
            return
        elif not to and time and self._origin.may_have_expired(time.timestamp(), kept):
            self._begins_late = True
            days = kept / 86400
            self._find("expired", "", f"{span} older than the retention of {days:g} days, and gone.")
        elif position == head.length:
            self._find("cut-off", wanted, f"{span} cut off the end. The anchor names {short(wanted)} as the last.")
        else:
            self._find("missing", wanted, f"{span} missing. The chain names {short(wanted)} at {position}.")

    def _check_order(self) -> None:
        chain = list(reversed(self.chained.values()))
        for earlier, later in pairwise(chain):
            if later.sequence < earlier.sequence:
                self._find("reordered", later.id, f"Decision {later} is stored before {earlier}, which it follows.")

    def _check_pivots(self) -> None:
        firsts = {decision.uid: decision for decision in self.chained.values()}
        resumed: set[str] = set()
        for pivot, (sequence, topic) in self._pivots.items():
            what = f"Message {sequence}, {topic} of {pivot.extension} {pivot.version},"
            decision, first = self.chained.get(pivot.decision), firsts.get(pivot.uid)
            if decision:
                resumed.add(pivot.uid)
                for why in _mismatches(pivot, sequence, decision):
                    self._find("undecided", pivot, f"{what} names decision {short(decision.id)}, which {why}.")
            elif self._begins_late and pivot.uid not in resumed and (first is None or first.previous):
                self._find("earlier", pivot, f"{what} follows a decision from before this history begins.")
            else:
                self._find("undecided", pivot, f"{what} has no decision in the chain.")

    def _find(self, kind: str, about: object, message: str) -> None:
        self._found.append(Finding(short(digest_of([kind, about])), kind, kind not in _HARMLESS, message))


class Verification(NamedTuple):
    findings: list[Finding]
    # The ids of the findings that the reader has looked into.
    accepted: Sequence[str]
    events: int
    signed: int
    decisions: int
    head: str | None
    # The verdict, in sentences.
    summary: list[str]
    time: datetime

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.fault]

    def grade(self, finding: Finding) -> str:
        return "FAULT" if finding.fault else "accepted" if finding.id in self.accepted else "note"


class Criteria(NamedTuple):
    """What a reader asks of a history, beyond being whole."""

    keys: Sequence[bytes] = ()
    head: str | None = None
    accepted: Sequence[str] = ()

    @classmethod
    def read(cls, keys: Sequence[Path] | None, head: str | None, accepted: Sequence[str] | None) -> "Criteria":
        if head is not None and len(short(head, 64)) < _SHORTEST_HEAD:
            raise InputError(f"--head is too short to prove anything. Give at least {_SHORTEST_HEAD} digits, or all.")
        return cls([read_public_key(read_text(key), key) for key in keys or ()], head, accepted or ())

    async def verify(self, history: History) -> Verification:
        verifier = await Verifier.of(history, self.keys)
        findings = [replace(f, fault=False) if f.id in self.accepted else f for f in verifier.findings(self.head)]
        last, length = next(iter(verifier.chained), None), len(verifier.chained)
        scope = f"{length} chained decisions among {verifier.events} events"
        if faults := sum(finding.fault for finding in findings):
            summary = [f"{faults} {'fault' if faults == 1 else 'faults'} in {scope}."]
        else:
            summary = [f"No fault in {scope}.", _signing(verifier, checked=bool(self.keys))]
            summary += [f"The head is {last}."] if last else []
        signed = verifier.coverage.signed if verifier.coverage else 0
        return Verification(
            findings, self.accepted, verifier.events, signed, length, last, summary, history.origin.time
        )


def _signing(verifier: Verifier, *, checked: bool) -> str:
    coverage = verifier.coverage
    if not coverage or not coverage.checkpoint.signature:
        return "It is unsigned, as 0.1.0 wrote it, so only its decisions were checked."
    checkpoint, unsigned = coverage.checkpoint, verifier.events - coverage.signed
    key = f"the key {key_id(coverage.checkpoint.signature.key)}"
    told = f"{coverage.signed} events are signed with {key}, as of {show_time(checkpoint.time)}."
    if unsigned:
        told += f" {unsigned} are unsigned: written before signing began, or since then."
    return told if checked else f"{told} Add --key to check whose key that is."


def _mismatches(pivot: _Pivot, sequence: int, decision: _Decision) -> Iterator[str]:
    if (decision.extension, decision.uid) != (pivot.extension, pivot.uid):
        yield "is for another extension"
    elif decision.version != pivot.version:
        yield f"chose {decision.version or 'nothing'}"
    elif sequence < decision.sequence:
        yield "comes after it"


def _when(time: datetime | None) -> str:
    return time.isoformat(timespec="seconds") if time else "an unknown time"
