"""A history, as the stream and an export both offer it.

Entries keep the bytes that were stored, so that nothing a later release added, and nothing malformed, is lost.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from typing import Annotated, NamedTuple
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from clubhaul.audit.anchor import Anchor, seal
from clubhaul.audit.checkpoint import Checkpoint, Page
from clubhaul.catalog.model import Record
from clubhaul.documents import Object, at
from clubhaul.errors import ClubhaulError

DECIDED, RESTORED = "resolution.decided", "cluster.restored"
# A catalog or a Bundle may have the name of an extension.
NOT_EXTENSIONS = ("catalog.", "bundle.", "cluster.")
# What the services' clocks and the server's may differ by.
_SKEW_SECONDS = 300


class MissingInputError(ClubhaulError):
    """The history does not hold this content, or holds it damaged."""


class Envelope(msgspec.Struct, frozen=True):
    id: str
    type: str
    subject: str
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    data: Object
    causationid: str = ""

    @property
    def topic(self) -> str:
        return self.type.removeprefix("dev.clubhaul.").removesuffix(".v1")

    @property
    def is_about_extension(self) -> bool:
        return not self.topic.startswith(NOT_EXTENSIONS)

    @property
    def chosen(self) -> str:
        """The version that a decision chose, if any. Content without a version counts as 0.0.0, as in its pivots."""
        return self.text("choice", "bundle", "version") or ("0.0.0" if self.text("choice", "bundle", "name") else "")

    def text(self, *path: str) -> str:
        """A string in the data, or nothing if it is absent or something else."""
        value = at(self.data, *path)
        return value if isinstance(value, str) else ""


_decode = msgspec.json.Decoder(Envelope).decode


class Entry(NamedTuple):
    sequence: int
    # The NATS subject.
    address: str
    body: bytes
    # None for a message that is no CloudEvent.
    event: Envelope | None

    @classmethod
    def read(cls, sequence: int, address: str, body: bytes) -> "Entry":
        try:
            return cls(sequence, address, body, _decode(body))
        except (ValueError, RecursionError):
            return cls(sequence, address, body, None)

    def whole(self) -> Object:
        found: Object = msgspec.json.decode(self.body)
        return found

    def seal(self) -> str:
        """The id that it must have, if it is a decision."""
        try:
            return seal(self.whole())
        except (ValueError, RecursionError):
            return ""


def filed_under(address: str) -> tuple[str, str]:
    """The topic and the object's name in a subject like `clubhaul.v1.pivot.started.a%2Eb`."""
    topic, _, token = address.removeprefix("clubhaul.v1.").rpartition(".")
    return topic, unquote(token)


class Origin(Record, frozen=True):
    """What is known of a history apart from its events."""

    history: str
    # When it was read. Of an export, when it was signed, or else when it says that it was made.
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    retention_seconds: float | None = None
    anchor: Anchor | None = None
    # Why there is no anchor, if it could not be read.
    unanchored: str = ""
    # An archive of older events ends at this event of the checkpoint.
    until: int | None = None

    @property
    def checkpoint(self) -> Checkpoint | None:
        return self.anchor.head(self.history).checkpoint if self.anchor else None

    def may_have_expired(self, timestamp: float, retention: float | None) -> bool:
        return bool(retention and timestamp < self.time.timestamp() - retention + leeway(retention))


def leeway(retention: float) -> float:
    """How many seconds before its time an event may be gone."""
    return min(_SKEW_SECONDS, retention / 2)


class History(ABC):
    origin: Origin
    # Whether it ends in a file, and so will neither grow nor be signed any further.
    exported = False

    @property
    def ended(self) -> datetime | None:
        """The present of an export, from which an age counts."""
        return self.origin.time if self.exported else None

    @abstractmethod
    def entries(self, *, name: str = "", topic: str = "", after: int = 0) -> AsyncIterator[Entry]:
        """Oldest first, past the sequence number `after`. One object's entries are found without reading the rest."""

    def follow(self, *, name: str = "", topic: str = "") -> AsyncIterator[Entry]:
        """Like `entries`, but goes on for as long as the history can grow."""
        return self.entries(name=name, topic=topic)

    @abstractmethod
    async def content(self, name: str) -> bytes:
        """By its digest, and checked against it. Raises MissingInputError."""

    def digests(self) -> list[str]:
        """The content that it holds in files."""
        return []

    async def events(self, *, name: str = "", topic: str = "") -> AsyncIterator[Envelope]:
        async for entry in self.entries(name=name, topic=topic):
            if entry.event:
                yield entry.event

    async def signed_pages(self) -> list[Page]:
        """All that can be read of the checkpoint's list, oldest first."""
        checkpoint = self.origin.checkpoint
        return [checkpoint.page, *[page async for _, page in self.pages()]][::-1] if checkpoint else []

    async def pages(self) -> AsyncIterator[tuple[str, Page]]:
        """The checkpoint's full pages by their digests, newest first, as far back as they can be read."""
        page = checkpoint.page if (checkpoint := self.origin.checkpoint) else Page()
        while name := page.prior:
            try:
                earlier = msgspec.json.decode(await self.content(name), type=Page)
            except (MissingInputError, ValueError, RecursionError):
                return
            if earlier.end != page.start or not earlier.marks:
                return
            yield name, (page := earlier)


class Joined(History):
    """`parts` are of one history, ordered by their first message. Where they overlap, the earlier is read."""

    def __init__(self, parts: Sequence[History], latest: History) -> None:
        self._parts, self._latest, self.origin = parts, latest, latest.origin
        self.exported = latest.exported

    def digests(self) -> list[str]:
        return [name for part in self._parts for name in part.digests()]

    async def entries(self, *, name: str = "", topic: str = "", after: int = 0) -> AsyncIterator[Entry]:
        for part in self._parts:
            async for entry in part.entries(name=name, topic=topic, after=after):
                after = entry.sequence
                yield entry

    async def follow(self, *, name: str = "", topic: str = "") -> AsyncIterator[Entry]:
        after = 0
        async for entry in self.entries(name=name, topic=topic):
            after = entry.sequence
            yield entry
        async for entry in self._latest.follow(name=name, topic=topic):
            if entry.sequence > after:
                yield entry

    async def content(self, name: str) -> bytes:
        *others, last = self._parts
        for part in others:
            try:
                return await part.content(name)
            except MissingInputError:
                continue
        return await last.content(name)


class Stretch(History):
    """The messages past the sequence number `after`, up to `last`, which is the checkpoint's event `position`."""

    def __init__(self, whole: History, after: int, last: int, position: int) -> None:
        self._whole, self._after, self._last = whole, after, last
        self.origin = replace(whole.origin, until=position)

    async def entries(self, *, name: str = "", topic: str = "", after: int = 0) -> AsyncIterator[Entry]:
        async for entry in self._whole.entries(name=name, topic=topic, after=max(after, self._after)):
            if entry.sequence <= self._last:
                yield entry

    async def content(self, name: str) -> bytes:
        return await self._whole.content(name)
