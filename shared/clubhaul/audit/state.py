"""What each extension ran, worked out by going through its events in order."""

from datetime import datetime

import msgspec

from clubhaul.audit.history import DECIDED, NOT_EXTENSIONS, Envelope
from clubhaul.documents.times import end_of_second, show_time


class Standing(msgspec.Struct, rename="camel"):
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
        self.extensions: dict[str, Standing] = {}

    def add(self, event: Envelope) -> None:
        topic, uid = event.topic, event.text("uid")
        if topic.startswith(NOT_EXTENSIONS) or not uid:
            return
        standing = self.extensions.get(event.subject)
        if standing is None or standing.uid != uid:
            standing = self.extensions[event.subject] = Standing(event.subject, uid)
            if event.text("previous") or event.text("previousVersion"):
                standing.version = _running_before(event)
        if topic == DECIDED:
            _decided(standing, event)
        elif topic == "pivot.completed":
            standing.package, standing.version = event.text("package"), event.text("version")
            standing.since, standing.decision, standing.failure = event.time, event.text("decision"), None
            if standing.stage != "decided" or standing.pending == standing.version:
                standing.pending = standing.stage = None
        elif topic in ("pivot.proposed", "pivot.started", "pivot.failed"):
            standing.package, standing.pending = event.text("package"), event.text("version")
            standing.stage = topic.removeprefix("pivot.")
            if standing.stage != "proposed":
                standing.failure = event.text("message") if standing.stage == "failed" else None
        elif topic in ("extension.unhealthy", "extension.recovered"):
            standing.package = standing.package or event.text("package")
            standing.version = standing.version or event.text("version")
            standing.fault = event.text("message") if topic == "extension.unhealthy" else None
        elif topic == "extension.removed":
            standing.removed, standing.version, standing.pending, standing.stage = True, None, None, None


def _decided(standing: Standing, event: Envelope) -> None:
    standing.package = event.text("choice", "package") or standing.package
    standing.refusal = event.text("choice", "reason") if event.text("choice", "action") == "refuse" else None
    version = event.chosen or None
    choice = event.data.get("choice")
    approved = isinstance(choice, dict) and choice.get("approved") is not False
    # A rollout stays what is happening until the next one starts. A proposal ends when it is approved.
    if standing.stage not in ("started", "failed") and (version != standing.pending or approved):
        moving = version not in (None, standing.version)
        standing.pending, standing.stage = (version, "decided") if moving else (None, None)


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
