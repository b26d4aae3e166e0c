"""What each extension ran, worked out by going through its events in order."""

from datetime import datetime

import msgspec

from clubhaul.audit.history import DECIDED, Envelope, History
from clubhaul.documents.times import end_of_second, show_time


class ExtensionRecord(msgspec.Struct, rename="camel"):
    name: str
    uid: str
    package: str = ""
    version: str | None = None
    # When that version's pivot completed. None if that was before the history begins.
    since: datetime | None = None
    # The decision behind that pivot.
    decision: str | None = None
    # The version that it is on its way to, and how far that is: decided, proposed, started or failed.
    pending: str | None = None
    stage: str | None = None
    # Why the latest decision refuses what the spec asks for.
    refusal: str | None = None
    removed: bool = False
    # Why what is installed is unhealthy, until it recovers.
    fault: str | None = None
    # Why the pivot in flight has failed. That lasts while a successor waits.
    failure: str | None = None

    @property
    def health(self) -> str:
        if self.removed:
            return "removed"
        if self.failure is not None:
            return "failed"
        if self.fault is not None:
            return "unhealthy"
        stages = {"proposed": "awaiting approval", "started": "rolling out", "failed": "failed"}
        if self.stage in stages:
            return stages[self.stage]
        return "refused" if self.refusal else "running" if self.version else "not installed"


class State:
    def __init__(self) -> None:
        self.extensions: dict[str, ExtensionRecord] = {}

    def add(self, event: Envelope) -> None:
        topic, uid = event.topic, event.text("uid")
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
            record.stage = topic.removeprefix("pivot.")
            if record.stage != "proposed":
                record.failure = event.text("message") if record.stage == "failed" else None
        elif topic in ("extension.unhealthy", "extension.recovered"):
            record.package = record.package or event.text("package")
            record.version = record.version or event.text("version")
            record.fault = event.text("message") if topic == "extension.unhealthy" else None
        elif topic == "extension.removed":
            record.removed, record.version, record.pending, record.stage = True, None, None, None


async def state_at(history: History, at: datetime | None, *, exported: bool) -> tuple[list[ExtensionRecord], list[str]]:
    """The extensions of that time by name, and what the history cannot tell of it."""
    state, first, sequence = State(), None, 0
    async for entry in history.entries():
        sequence = sequence or entry.sequence
        if event := entry.event:
            first = first or event.time
            if at is None or event.time <= at:
                state.add(event)
    records = [record for _, record in sorted(state.extensions.items()) if not record.removed]
    return records, caveats(at, sequence, first, history.origin.time if exported else None)


def _decided(record: ExtensionRecord, event: Envelope) -> None:
    record.package = event.text("choice", "package") or record.package
    record.refusal = event.text("choice", "reason") if event.text("choice", "action") == "refuse" else None
    version = event.chosen or None
    choice = event.data.get("choice")
    approved = isinstance(choice, dict) and choice.get("approved") is not False
    # A rollout stays what is happening until the next one starts. A proposal ends when it is approved.
    if record.stage not in ("started", "failed") and (version != record.pending or approved):
        moving = version not in (None, record.version)
        record.pending, record.stage = (version, "decided") if moving else (None, None)


def _running_before(event: Envelope) -> str | None:
    """For an extension that is older than the history."""
    if event.text("choice", "action") in ("keep", "refuse", "rollback"):
        return event.chosen or None
    return event.text("choice", "previousVersion") or event.text("previousVersion") or None


def caveats(at: datetime | None, sequence: int, first: datetime | None, exported: datetime | None) -> list[str]:
    """What a history cannot tell of a time, given the sequence number and the time at which it begins."""
    said = ["Older events are trimmed or expired, so extensions may be missing here. Add --archive."] * (sequence > 1)
    if at and first and at < first:
        said.append(f"The history begins at {show_time(first)}, and cannot tell what ran before.")
    elif at and exported and at > end_of_second(exported):
        said.append(f"The export was made at {show_time(exported)}, and cannot tell what came after.")
    return said
