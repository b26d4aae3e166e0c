"""What each extension ran, worked out by going through its events in order."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import msgspec

from clubhaul.audit.history import DECIDED, RESTORED, Envelope, History
from clubhaul.documents.times import show_time


class ExtensionRecord(msgspec.Struct, rename="camel"):
    name: str
    uid: str
    package: str = ""
    version: str | None = None
    # When that version's pivot completed. None if that was before the history begins.
    since: datetime | None = None
    # The decision behind that pivot.
    decision: str | None = None
    # The decision that is in force.
    decided: str | None = None
    # The version that it is on its way to, and how far that is: decided, proposed, blocked, started or failed.
    pending: str | None = None
    stage: str | None = None
    # Why the latest decision refuses what the spec asks for.
    refusal: str | None = None
    removed: bool = False
    # Why what is installed is unhealthy, until it recovers.
    fault: str | None = None
    # Why the pivot in flight is stuck or has failed. That lasts while a successor waits.
    failure: str | None = None
    # Why the pivot that is decided does not start.
    hold: str | None = None

    @property
    def health(self) -> str:
        if self.removed:
            return "removed"
        if self.failure is not None:
            return "stuck" if self.stage == "started" else "failed"
        if self.fault is not None:
            return "unhealthy"
        stages = {"proposed": "awaiting approval", "started": "rolling out", "failed": "failed", "blocked": "stuck"}
        if self.stage in stages:
            return stages[self.stage]
        return "refused" if self.refusal else "running" if self.version else "not installed"


class State:
    def __init__(self) -> None:
        self.extensions: dict[str, ExtensionRecord] = {}

    def add(self, event: Envelope) -> None:
        topic, uid = event.topic, event.text("uid")
        if topic == RESTORED:
            self._restore(event)
        if not event.is_about_extension or not uid:
            return
        record = self.extensions.get(event.subject)
        if record is None or record.uid != uid:
            record = self.extensions[event.subject] = ExtensionRecord(event.subject, uid)
            if event.text("previous") or event.text("previousVersion"):
                record.version = _running_before(event)
        if topic == DECIDED:
            _decided(record, event)
        elif topic == "pivot.completed":
            record.package, record.version = event.text("package"), event.text("version")
            record.since, record.decision, record.failure = event.time, event.text("decision"), None
            if record.stage != "decided" or record.pending == record.version:
                record.pending = record.stage = None
        elif topic in ("pivot.proposed", "pivot.started", "pivot.failed"):
            record.package, record.pending = event.text("package"), event.text("version")
            record.stage, record.hold = topic.removeprefix("pivot."), None
            if record.stage != "proposed":
                record.failure = event.text("message") if record.stage == "failed" else None
        elif topic == "pivot.stuck":
            record.package, record.pending = event.text("package"), event.text("version")
            record.stage, record.failure = "started", event.text("message")
        elif topic == "pivot.blocked":
            record.package, record.hold = event.text("package"), event.text("message")
            if record.stage not in ("started", "failed"):
                record.pending, record.stage = event.text("version"), "blocked" if event.text("blame") else "decided"
        elif topic in ("extension.unhealthy", "extension.recovered"):
            record.package = record.package or event.text("package")
            record.version = record.version or event.text("version")
            record.fault = event.text("message") if topic == "extension.unhealthy" else None
        elif topic == "extension.removed":
            record.removed, record.version, record.pending, record.stage = True, None, None, None

    def _restore(self, event: Envelope) -> None:
        with suppress(msgspec.ValidationError):
            found = msgspec.convert(event.data.get("extensions"), list[ExtensionRecord])
            gone = [ExtensionRecord(old.name, old.uid, old.package, removed=True) for old in self.extensions.values()]
            self.extensions = {record.name: record for record in (*gone, *found)}


class Span(NamedTuple):
    """What a history covers."""

    # The number of its first message, and the time of its first event.
    sequence: int
    first: datetime | None
    # Only if it is an export: up to when it can tell.
    ended: datetime | None

    @classmethod
    def of(cls, history: History, sequence: int, first: datetime | None, last: datetime | None) -> "Span":
        checkpoint, until = history.origin.checkpoint, history.origin.until
        is_part = checkpoint and until and until < checkpoint.page.end
        return cls(sequence, first, last if is_part else history.ended)

    def caveats(self, at: datetime | None) -> list[str]:
        """What it cannot tell of a time."""
        said = ["Older events are trimmed or expired, so extensions may be missing here. Add --archive."]
        said *= self.sequence > 1
        if at and self.first and at < self.first:
            said.append(f"The history begins at {show_time(self.first)}, and cannot tell what ran before.")
        elif at and self.ended and at > self.ended.replace(microsecond=999999):
            said.append(f"The export ends at {show_time(self.ended)}, and cannot tell what came after.")
        return said


async def walk(history: History, at: datetime | None, add: Callable[[Envelope], None]) -> Span:
    """Give `add` every event up to a time."""
    first, last, sequence = None, None, 0
    async for entry in history.entries():
        sequence = sequence or entry.sequence
        if event := entry.event:
            first, last = first or event.time, event.time
            if at is None or event.time <= at:
                add(event)
    return Span.of(history, sequence, first, last)


async def state_at(history: History, at: datetime | None) -> tuple[list[ExtensionRecord], list[str]]:
    """The extensions of that time by name, and what the history cannot tell of it."""
    span = await walk(history, at, (state := State()).add)
    return [record for _, record in sorted(state.extensions.items()) if not record.removed], span.caveats(at)


def says_stuck(decision: Envelope) -> bool:
    """Whether the resolver was told that the extension's pivot in flight is stuck."""
    match decision.data:
        case {"inputs": {"installed": list(installed)}}:
            return any(isinstance(i, dict) and i.get("name") == decision.subject and i.get("stuck") for i in installed)
    return False


def _decided(record: ExtensionRecord, event: Envelope) -> None:
    # The applier says again what blocks a new decision.
    record.decided, record.hold = event.id, None
    if record.stage == "started" and record.failure is None and says_stuck(event):
        # Up to 0.2.0, nothing else told of it.
        record.failure = f"{record.package} {record.pending} is stuck."
    record.package = event.text("choice", "package") or record.package
    record.refusal = event.text("choice", "reason") if event.text("choice", "action") == "refuse" else None
    version = event.chosen or None
    choice = event.data.get("choice")
    approved = isinstance(choice, dict) and choice.get("approved") is not False
    # A rollout stays what is happening until the next one starts. A proposal ends when it is approved.
    if record.stage not in ("started", "failed") and (
        version != record.pending or approved or record.stage == "blocked"
    ):
        moving = version not in (None, record.version)
        record.pending, record.stage = (version, "decided") if moving else (None, None)


def _running_before(event: Envelope) -> str | None:
    """For an extension that is older than the history."""
    if event.text("choice", "action") in ("keep", "refuse", "rollback"):
        return event.chosen or None
    return event.text("choice", "previousVersion") or event.text("previousVersion") or None
