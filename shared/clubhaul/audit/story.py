"""One decision in its context: the events that led to it, and those that came of it."""

from typing import NamedTuple

from clubhaul.audit.history import DECIDED, Entry, History
from clubhaul.digests import short
from clubhaul.documents import Object
from clubhaul.documents.text import did_you_mean
from clubhaul.errors import InputError

MAX_CAUSES = 8
MAX_EFFECTS = 200
_SHORTEST_ID = 4


class Story(NamedTuple):
    # Nearest first.
    causes: list[Entry]
    # The id of what came before those: a change of a spec, a timer, or an event that is not shown.
    root: str
    effects: list[Entry]

    def to_object(self) -> Object:
        causes, effects = ([entry.whole() for entry in part] for part in (self.causes, self.effects))
        return {"causes": causes, "root": self.root, "effects": effects}


async def find_decision(history: History, wanted: str) -> Entry:
    """By the name of an extension, which gives its latest decision, or by the start of an id."""
    found: dict[str, Entry] = {}
    if 0 < len(wanted) <= 253:
        async for entry in history.entries(name=wanted, topic=DECIDED):
            found = {wanted: entry} if entry.event else found
    start = wanted.removeprefix("sha256:").lower()
    if not found and len(start) >= _SHORTEST_ID:
        async for entry in history.entries(topic=DECIDED):
            if entry.event and entry.event.id.removeprefix("sha256:").startswith(start):
                found.setdefault(entry.event.id, entry)
    if len(found) > 1:
        raise InputError(f"{wanted} begins several ids: {', '.join(map(short, list(found)[:5]))}. Give more of it.")
    if not found:
        raise InputError(
            f"No decision has the id or the extension {wanted[:80]!r}.{await extensions_like(history, wanted)} "
            "`clubhaul audit log --type resolution` lists them."
        )
    return next(iter(found.values()))


async def extensions_like(history: History, name: str) -> str:
    """A suggestion, unless something was decided for an extension of that very name."""
    known = {event.subject async for event in history.events(topic=DECIDED)}
    return "" if name in known else did_you_mean(name, known)


async def story_of(history: History, decision: Entry) -> Story:
    assert decision.event
    own = decision.event.id
    earlier: dict[str, tuple[str, int, str]] = {}
    effects: list[Entry] = []
    leading = {own}
    async for entry in history.entries():
        if (event := entry.event) is None:
            continue
        if entry.sequence < decision.sequence:
            earlier.setdefault(event.id, (event.causationid, entry.sequence, event.subject))
        elif entry.sequence > decision.sequence and len(effects) < MAX_EFFECTS:
            named = event.text("decision")
            if named == own or (not named and event.causationid in leading):
                effects.append(entry)
                if event.topic != DECIDED:
                    leading.add(event.id)

    causes: list[Entry] = []
    root = decision.event.causationid
    while root in earlier and len(causes) < MAX_CAUSES:
        root, sequence, name = earlier.pop(root)
        causes += [
            entry async for entry in history.entries(name=name, after=sequence - 1) if entry.sequence == sequence
        ]
    return Story(causes, root, effects)
