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

from clubhaul.audit.anchor import Head
from clubhaul.audit.coverage import Coverage
from clubhaul.audit.findings import UNSIGNED, Finding, Verification
from clubhaul.audit.history import DECIDED, RESTORED, Entry, Envelope, History, Origin, filed_under
from clubhaul.audit.inputs import needed_by, unreadable_among
from clubhaul.audit.signing import head_after, key_id, read_public_key
from clubhaul.catalog.model import Record
from clubhaul.digests import short
from clubhaul.documents import at
from clubhaul.documents.reader import read_text
from clubhaul.documents.times import show_time
from clubhaul.errors import InputError

_EVENTS_AT_ONCE = 64
_SHORTEST_HEAD = 12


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
    # The version that ran when it was made.
    running: str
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
        self.head = self._anchored = origin.anchor.head(origin.history) if origin.anchor else None
        self._signature = coverage.checkpoint.signature if coverage else None
        self.sequences: list[int] = []
        self._exported = False
        self._decisions: dict[str, _Decision] = {}
        self.chained: dict[str, _Decision] = {}
        # With the sequence number and the topic of the first event that says so.
        self._pivots: dict[_Pivot, tuple[int, str]] = {}
        self._found: list[Finding] = []
        self._begins_late = self._trimmed = False

    @classmethod
    async def of(cls, history: History, keys: Collection[bytes] = (), *, inputs: bool = True) -> Self:
        """With the whole history added. Given public keys, it must be signed with one of them, or a successor."""
        origin, coverage = history.origin, None
        if checkpoint := origin.checkpoint:
            coverage = Coverage(origin, checkpoint, await history.signed_pages(), keys)
        verifier = cls(origin, coverage, must_be_signed=bool(keys))
        verifier._exported, requests, snapshots = history.exported, set(history.digests()), set[str]()
        async for entry in history.entries():
            verifier.add(entry)
            if inputs and entry.event and entry.event.topic == DECIDED:
                request, named = await needed_by(entry.event, history.content)
                requests.add(request)
                snapshots |= named
            # Reading a file never waits, and the web page serves while it verifies.
            if len(verifier.sequences) % _EVENTS_AT_ONCE == 0:
                await asyncio.sleep(0)
        for name in await unreadable_among(history, snapshots, requests - {""}) if inputs else ():
            said = f"The content {short(name)} is missing or changed. `clubhaul audit replay` names what needs it."
            verifier._find("content", name, said)
        return verifier

    def add(self, entry: Entry) -> None:
        sequence = entry.sequence
        self.sequences.append(sequence)
        if self.coverage:
            self.coverage.add(entry)
        if (event := entry.event) is None:
            self._find(
                "unreadable", entry.body.hex(), f"Message {sequence} on {entry.address} is no CloudEvent.", sequence
            )
            return
        topic = event.topic
        if filed_under(entry.address) != (topic, event.subject):
            where = f"{topic} for {event.subject}, but is stored on {entry.address}"
            self._find("misfiled", event.id, f"Message {sequence} is {where}, where filters miss it.", sequence)
        if topic == DECIDED:
            self._add_decision(entry, event)
        elif topic.startswith("pivot."):
            pivot = _Pivot(event.text("decision"), event.subject, event.text("uid"), event.text("version"))
            self._pivots.setdefault(pivot, (sequence, topic))
        elif topic == RESTORED:
            said = f"At {show_time(event.time)} the cluster was older than its history, as after a restore."
            self._find("restored", event.id, said, sequence)

    def _add_decision(self, entry: Entry, event: Envelope) -> None:
        try:
            link, sealed = msgspec.convert(event.data.get("chain", {}), _Link), entry.seal()
        except (ValueError, RecursionError):
            link, sealed = _Link(), ""
        facts = event.text("uid"), event.chosen, event.text("previous"), event.text("choice", "previousVersion")
        decision = _Decision(event.id, entry.sequence, event.subject, *facts, link, sealed == event.id)
        # Only 0.1.0 signed nothing. It had the first rules.
        self._must_be_signed |= at(event.data, "inputs", "rules") not in (None, 1)
        self._must_be_signed |= bool(at(event.data, "chain", "signature"))
        if self.head and self._signature:
            self.head = head_after(self.head, entry, self._signature.key)
        known = self._decisions.get(event.id)
        if not decision.intact:
            said = f"Decision {decision} does not match its id: it was changed."
            self._find("changed", [event.id, sealed], said, entry.sequence)
        elif known and known.intact:
            self._find("repeated", event.id, f"Decision {decision} repeats message {known.sequence} exactly.")
        if known is None or (decision.intact and not known.intact):
            self._decisions[event.id] = decision

    def findings(self, noted: str | None = None) -> list[Finding]:
        """`noted` is the start of the id of a decision that the chain is known to have held."""
        anchor, origin = self._origin.anchor, self._origin
        if self.coverage:
            self._found += self.coverage.findings(exported=self._exported)
            self._begins_late = self._trimmed = self.coverage.gone in self.coverage.checkpoint.cuts
        elif origin.unanchored and not anchor:
            # Only the anchor could tell whether it should begin where it does.
            self._begins_late, self._trimmed = True, self.sequences[:1] > [1]
        elif self._must_be_signed and (anchor or self._exported or not self._decisions):
            said = "Nothing in it is signed: its checkpoint is gone, or it is from 0.1.0."
            self._found.append(Finding.of(UNSIGNED, origin.history, said, obstacle=not self._exported))
        if self.head != self._anchored:
            cause = "The cluster is older than its history, as after a restore. The resolver mends that once it runs."
            self._lacks_anchor("older", f"The anchor lacks the latest decisions. {cause}")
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
            self._lacks_anchor(origin.history, f"No anchor vouches for the end of the chain. {cause}")
        expected = {name for head in (anchor.heads if anchor else ()) for name in (head.id or "", *head.pending)}
        stray = self._walk(self.head if self.head and origin.until is None else self._own_head())
        expected.update(name for decision in self.chained.values() for name in decision.link.interrupted)
        for decision in stray:
            if decision.id in expected:
                why = "was published as the resolver stopped, and never put into effect"
                self._find("interrupted", decision.id, f"Decision {decision} {why}.", decision.sequence)
            elif decision.intact:
                said = f"Decision {decision} is not in the chain: it was slipped in."
                self._find("unchained", decision.id, said, decision.sequence)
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
                to.sequence,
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
                said = f"Decision {later} is stored before {earlier}, which it follows."
                self._find("reordered", later.id, said, later.sequence)

    def _check_pivots(self) -> None:
        firsts = {decision.uid: decision for decision in self.chained.values()}
        resumed: set[str] = set()
        for pivot, (sequence, topic) in self._pivots.items():
            what = f"Message {sequence}, {topic} of {pivot.extension} {pivot.version},"
            decision, first = self.chained.get(pivot.decision), firsts.get(pivot.uid)
            if decision:
                resumed.add(pivot.uid)
                # An extension that is restored has a new UID, and goes on with what it had begun under its old one.
                begun = self._pivots.get(former := pivot._replace(uid=decision.uid), (sequence,))[0]
                restored = begun < sequence and first is not None and first.extension == pivot.extension
                for why in _mismatches(former if restored else pivot, sequence, decision):
                    self._find(
                        "undecided", pivot, f"{what} names decision {short(decision.id)}, which {why}.", sequence
                    )
            elif self._begins_late and pivot.uid not in resumed and (first is None or first.previous):
                self._find("earlier", pivot, f"{what} follows a decision from before this history begins.")
            else:
                self._find("undecided", pivot, f"{what} has no decision in the chain.", sequence)

    def _lacks_anchor(self, about: str, message: str) -> None:
        """That an export has none, and says not why, is no passing trouble."""
        passing = bool(self._origin.unanchored) or not self._exported
        self._found.append(Finding.of("unanchored", about, message, obstacle=passing))

    def _find(self, kind: str, about: object, message: str, sequence: int | None = None) -> None:
        self._found.append(Finding.of(kind, about, message, sequence))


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

    async def verify(self, history: History, *, inputs: bool = True) -> Verification:
        """Without `inputs`, what the decisions were made from is not read."""
        verifier = await Verifier.of(history, self.keys, inputs=inputs)
        found, coverage, sequences = verifier.findings(self.head), verifier.coverage, verifier.sequences
        flags = coverage.flags if coverage else {} if history.origin.unanchored else dict.fromkeys(sequences, UNSIGNED)
        # An event stays flagged when its finding is accepted.
        flags |= {f.sequence: f.kind for f in reversed(found) if f.fault and f.sequence}
        return Verification(
            [replace(finding, fault=False) if finding.id in self.accepted else finding for finding in found],
            self.accepted,
            events=len(sequences),
            signed=coverage.signed if coverage else 0,
            decisions=len(verifier.chained),
            head=next(iter(verifier.chained), None),
            time=history.origin.time,
            flags=flags,
            last=max(sequences[-1:], default=0) if coverage or not history.origin.unanchored else 0,
            signing=_signing(coverage, vouched=bool(self.keys)),
            vouched=bool(self.keys),
        )


def _signing(coverage: Coverage | None, *, vouched: bool) -> str:
    if not coverage or not (signature := coverage.checkpoint.signature):
        return ""
    time = show_time(coverage.checkpoint.time)
    told = f"{coverage.signed} events are signed with the key {key_id(signature.key)}, as of {time}."
    return told if vouched else f"{told} The signer is unknown, and may be a forger: add --key to check."


def _mismatches(pivot: _Pivot, sequence: int, decision: _Decision) -> Iterator[str]:
    if (decision.extension, decision.uid) != (pivot.extension, pivot.uid):
        yield "is for another extension"
    elif pivot.version not in (decision.version, decision.running or None):
        # While an upgrade is held, the release that runs may be applied again under that decision.
        yield f"chose {decision.version or 'nothing'}"
    elif sequence < decision.sequence:
        yield "comes after it"


def _when(time: datetime | None) -> str:
    return time.isoformat(timespec="seconds") if time else "an unknown time"
