"""A history read once into a temporary database, so that a query costs the same however long the history is.

It only finds events. What they mean is left to the code that the `audit` commands use too.
"""

import heapq
import math
import sqlite3
import weakref
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import msgspec

from clubhaul.audit.history import DECIDED, NOT_EXTENSIONS, RESTORED, Entry, Envelope, History, MissingInputError
from clubhaul.audit.selection import Packages, Selection
from clubhaul.audit.state import ExtensionRecord, State, says_stuck
from clubhaul.audit.story import MAX_CAUSES, MAX_EFFECTS, Story, find_decision, story_of

# Stands for the `pivot.started` of a pivot that got stuck or was displaced. Its remark tells what came of that.
TROUBLED = "troubled pivot"
_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE events (sequence INTEGER PRIMARY KEY, address, body, id, topic, follows);
CREATE INDEX ids ON events (id);
CREATE INDEX effects ON events (follows);
-- An empty name or package stands for any.
CREATE TABLE keys (name, package, topic, sequence, time, PRIMARY KEY (name, package, topic, sequence)) WITHOUT ROWID;
CREATE TABLE records (name, sequence, record, PRIMARY KEY (name, sequence)) WITHOUT ROWID;
"""
_END = 2**62


class Found(NamedTuple):
    sequence: int
    event: Envelope
    # What became of a pivot, where only later events show it.
    remark: str = ""


@dataclass
class _Rollout:
    sequence: int
    time: float
    stuck: bool = False
    cause: str = ""


class Index:
    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.executescript(_SCHEMA)
        self.count, self.first_sequence = 0, 0
        self.first_time: datetime | None = None
        self.last_time: datetime | None = None
        self.last: Entry | None = None
        self.catalogs: set[str] = set()
        self._state, self._packages, self._topics = State(), Packages(), set[str]()
        self._written: dict[str, bytes] = {}
        self._rollouts: dict[str, _Rollout] = {}
        self._remarks: dict[int, str] = {}
        # Events are stored nearly in the order of their times. For each, the latest time so far; and the worst delay.
        self._sequences, self._reached, self._lag = array("q"), array("d"), 0.0

    def add(self, entry: Entry) -> None:
        self.count, self.last, self.first_sequence = self.count + 1, entry, self.first_sequence or entry.sequence
        if (event := entry.event) is None:
            return
        sequence, topic, time = entry.sequence, event.topic, event.time.timestamp()
        self.first_time, self.last_time = self.first_time or event.time, event.time
        self._sequences.append(sequence)
        self._reached.append(max(time, self._reached[-1]) if self._reached else time)
        self._lag = max(self._lag, self._reached[-1] - time)
        self._topics.add(topic)
        row = sequence, entry.address, entry.body, event.id, topic, event.text("decision") or event.causationid
        self._db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", row)
        self._add_keys(event.subject, self._packages.of(event), topic, sequence, time)
        if topic.startswith("catalog."):
            self.catalogs.add(event.subject)
        self._state.add(event)
        for name in self._state.extensions if topic == RESTORED else [event.subject]:
            record = self._state.extensions.get(name)
            if record and (encoded := msgspec.json.encode(record)) != self._written.get(name):
                self._written[name] = encoded
                self._db.execute("INSERT INTO records VALUES (?, ?, ?)", (name, sequence, encoded))
        self._follow_rollout(sequence, event)

    def _add_keys(self, name: str, packages: Iterable[str], topic: str, sequence: int, time: float) -> None:
        keys = [(by, package, topic, sequence, time) for by in ("", name) for package in ("", *packages)]
        self._db.executemany("INSERT OR IGNORE INTO keys VALUES (?, ?, ?, ?, ?)", keys)

    def _follow_rollout(self, sequence: int, event: Envelope) -> None:
        rollout, topic, remark = self._rollouts.get(event.subject), event.topic, ""
        if topic == RESTORED:
            self._rollouts.clear()
        elif rollout and (topic == "pivot.stuck" or (topic == DECIDED and says_stuck(event))):
            rollout.stuck, rollout.cause, remark = True, event.text("message") or rollout.cause, "It got stuck."
        elif rollout and topic == "pivot.interrupted":
            rollout.cause = event.text("message")
        elif rollout and topic == "pivot.started":
            fate = "got stuck" if rollout.stuck else "never completed"
            remark = f"It {fate}, and a pivot to {event.text('version')} took its place."
        elif rollout and rollout.stuck and topic == "pivot.completed":
            remark = "It was stuck for a while, and then completed."
        if rollout and remark:
            self._remarks[rollout.sequence] = f"{remark} {rollout.cause}".strip()
            self._add_keys(event.subject, (), TROUBLED, rollout.sequence, rollout.time)
        if topic == "pivot.started":
            self._rollouts[event.subject] = _Rollout(sequence, event.time.timestamp())
        elif topic in ("pivot.completed", "pivot.failed", "extension.removed"):
            self._rollouts.pop(event.subject, None)

    def select(
        self, selection: Selection, limit: int, *, before: int | None = None, after: int | None = None
    ) -> list[Found]:
        """Newest first: the last before a sequence number, or the first after one."""
        topics = selection.topics or self._topics
        topics = {topic for topic in topics if not (selection.extension and topic.startswith(NOT_EXTENSIONS))}
        return self._select(selection, topics, limit, _END if before is None else before, after)

    def latest(self, name: str, *topics: str, at: datetime | None = None) -> Envelope | None:
        found = self._select(Selection(name, until=at), topics, 1, _END, None)
        return found[0].event if found else None

    def _select(self, wanted: Selection, topics: Iterable[str], limit: int, end: int, after: int | None) -> list[Found]:
        since = wanted.since.timestamp() if wanted.since else -math.inf
        until = wanted.until.timestamp() if wanted.until else math.inf
        low = max(self._last_of(bisect_left(self._reached, since)), after or 0)
        high = min(self._last_of(bisect_right(self._reached, until + self._lag + 1)), end - 1)
        query = (
            "SELECT sequence FROM keys WHERE name = ? AND package = ? AND topic = ? AND sequence > ? AND sequence <= ? "
            f"AND time BETWEEN ? AND ? ORDER BY sequence {'DESC' if after is None else 'ASC'} LIMIT ?"
        )
        keys = ((wanted.extension, wanted.package, topic, low, high, since, until, limit) for topic in topics)
        sequences = sorted({row[0] for key in keys for row in self._db.execute(query, key)}, reverse=after is None)
        entries = map(self._entry, sorted(sequences[:limit], reverse=True))
        return [self.found(entry) for entry in entries]

    def event(self, name: str) -> Found | None:
        entry = self._with_id(name)
        return self.found(entry) if entry else None

    def message(self, sequence: int) -> Entry | None:
        """If it is an event."""
        place = bisect_left(self._sequences, sequence)
        return self._entry(sequence) if sequence in self._sequences[place : place + 1] else None

    def found(self, entry: Entry) -> Found:
        assert entry.event
        return Found(entry.sequence, entry.event, self._remarks.get(entry.sequence, ""))

    def records(self, at: datetime | None = None) -> dict[str, ExtensionRecord]:
        if at is None:
            return self._state.extensions
        state, settled = State(), self._last_of(bisect_right(self._reached, at.timestamp()))
        query = "SELECT record FROM records WHERE name = ? AND sequence <= ? ORDER BY sequence DESC LIMIT 1"
        for name in self._state.extensions:
            if row := self._db.execute(query, (name, settled)).fetchone():
                state.extensions[name] = msgspec.json.decode(row[0], type=ExtensionRecord)
        for late in reversed(self.select(Selection(until=at), _END, after=settled)):
            state.add(late.event)
        return state.extensions

    async def decision(self, wanted: str) -> Entry:
        start = f"sha256:{wanted.removeprefix('sha256:').lower()}"
        query = "SELECT min(sequence) FROM events WHERE id BETWEEN ? AND ? AND topic = ? GROUP BY id LIMIT 5"
        sequences = [row[0] for row in self._db.execute(query, (start, f"{start}~", DECIDED))]
        sequences += [found.sequence for found in self.select(Selection(wanted, topics={DECIDED}), 1)]
        return await find_decision(_Excerpt(map(self._entry, sorted(set(sequences)))), wanted)

    async def story(self, decision: Entry) -> Story:
        related, cause = {decision.sequence: decision}, decision
        for _ in range(MAX_CAUSES):
            assert cause.event
            if (earlier := self._with_id(cause.event.causationid)) is None:
                break
            related[earlier.sequence] = cause = earlier
        waiting, most = self._effects(decision), len(related) + MAX_EFFECTS
        while waiting and len(related) < most:
            if (sequence := heapq.heappop(waiting)) not in related:
                related[sequence] = effect = self._entry(sequence)
                for later in self._effects(effect) if effect.event and effect.event.topic != DECIDED else ():
                    heapq.heappush(waiting, later)
        return await story_of(_Excerpt(related[sequence] for sequence in sorted(related)), decision)

    def _effects(self, cause: Entry) -> list[int]:
        assert cause.event
        query = "SELECT sequence FROM events WHERE follows = ? AND sequence > ? ORDER BY sequence LIMIT ?"
        return [row[0] for row in self._db.execute(query, (cause.event.id, cause.sequence, MAX_EFFECTS))]

    def _with_id(self, name: str) -> Entry | None:
        (sequence,) = self._db.execute("SELECT min(sequence) FROM events WHERE id = ?", (name,)).fetchone()
        return None if sequence is None else self._entry(sequence)

    def _entry(self, sequence: int) -> Entry:
        query = "SELECT sequence, address, body FROM events WHERE sequence = ?"
        return Entry.read(*self._db.execute(query, (sequence,)).fetchone())

    def _last_of(self, count: int) -> int:
        """The sequence number at which the first so many events end."""
        return self._sequences[count - 1] if count else 0


class _Excerpt(History):
    """The few events that can bear on a question."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._entries = list(entries)

    async def entries(self, *, name: str = "", topic: str = "", after: int = 0) -> AsyncIterator[Entry]:
        for entry in self._entries:
            event = entry.event
            if event and name in ("", event.subject) and topic in ("", event.topic) and entry.sequence > after:
                yield entry

    async def content(self, name: str) -> bytes:
        raise MissingInputError("An excerpt holds only events.")
