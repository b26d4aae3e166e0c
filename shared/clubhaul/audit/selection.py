"""Which events a filter of `audit log`, or of the page, admits."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from clubhaul.audit.history import Envelope
from clubhaul.documents.times import parse_time, parse_until
from clubhaul.errors import InputError
from clubhaul.events import Fact, topics_named


def topics_of(types: list[str], option: str) -> set[str]:
    known, topics = sorted(kind.TOPIC for kind in Fact.KINDS.values()), set()
    for given in (part.strip() for text in types for part in text.split(",")):
        if not (matching := topics_named(given)):
            raise InputError(f"{option} {given[:80]!r} is no event type. Choose from {', '.join(known)}, or a noun.")
        topics.update(matching)
    return topics


class Packages:
    """Which packages each event is about. Not all name theirs, so it must be shown every event, in order."""

    def __init__(self) -> None:
        self._of_extension: dict[str, str] = {}
        self._of_event: dict[str, str] = {}
        self._of_bundle: dict[str, set[str]] = {}

    def of(self, event: Envelope) -> set[str]:
        named = event.text("package") or event.text("choice", "package")
        if event.topic.startswith("catalog."):
            changed = event.data.get("changed")
            return {name for name in changed if isinstance(name, str)} if isinstance(changed, list) else set()
        if event.topic.startswith("bundle."):
            known = self._of_bundle.setdefault(event.subject, set())
            known.update(filter(None, (named, self._of_event.get(event.causationid))))
            return set(known)
        if named:
            self._of_extension[event.subject] = self._of_event[event.id] = sys.intern(named)
        return {self._of_extension[event.subject]} if event.subject in self._of_extension else set()


@dataclass
class Selection:
    extension: str = ""
    package: str = ""
    topics: set[str] = field(default_factory=set)
    since: datetime | None = None
    until: datetime | None = None
    _packages: Packages = field(default_factory=Packages)

    @property
    def topic(self) -> str:
        """The one topic that the source can be asked for, if there is one."""
        return next(iter(self.topics)) if len(self.topics) == 1 and not self.package else ""

    def admits(self, event: Envelope) -> bool:
        topic = event.topic
        return (
            (not self.package or self.package in self._packages.of(event))
            and (not self.extension or event.is_about_extension)
            and (not self.topics or topic in self.topics)
            and (self.since is None or event.time >= self.since)
            and (self.until is None or event.time <= self.until)
        )


def selection_of(
    extension: str,
    package: str,
    types: list[str],
    since: str | None,
    until: str | None,
    now: datetime | None = None,
    label: Callable[[str], str] = "--{}".format,
) -> Selection:
    """An age counts from `now`. `label` gives what the reader knows a filter as."""
    start = parse_time(since, label("since"), now) if since is not None else None
    end = parse_until(until, label("until"), now) if until is not None else None
    if start and end and start > end:
        raise InputError(f"{label('since')} is later than {label('until')}, so nothing can match. Swap them.")
    return Selection(extension, package, topics_of(types, label("type")), start, end)
