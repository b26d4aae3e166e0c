"""What was running at some time."""

import asyncio
from datetime import datetime
from pathlib import Path

import msgspec

from clubhaul.audit.state import Standing, State, caveats
from clubhaul.digests import short
from clubhaul.documents.times import end_of_second, parse_time, show_time
from clubhaul_cli.arguments import Archives
from clubhaul_cli.connect.history import open_history
from clubhaul_cli.output import Format, note, say, say_json, say_table


def show_state(at: str | None, export: Path | None, output: Format, archives: Archives = None) -> None:
    standings = asyncio.run(_state(None if at is None else end_of_second(parse_time(at, "--at")), export, archives))
    if output == Format.json:
        say_json({"extensions": [msgspec.to_builtins(found) | {"state": found.health} for found in standings]})
    elif standings:
        headers = ["EXTENSION", "PACKAGE", "VERSION", "SINCE", "DECISION", "PENDING", "STATE"]
        say_table(headers, [[cell or "-" for cell in _row(found)] for found in standings])
    else:
        say("The history knows of no extension at that time.")


def _row(found: Standing) -> list[str | None]:
    since, decision = show_time(found.since) if found.since else None, found.decision and short(found.decision)
    return [found.name, found.package, found.version, since, decision, found.pending, found.health]


async def _state(at: datetime | None, export: Path | None, archives: Archives) -> list[Standing]:
    state, first, sequence = State(), None, 0
    async with open_history(export, archives) as history:
        async for entry in history.entries():
            sequence = sequence or entry.sequence
            if event := entry.event:
                first = first or event.time
                if at is None or event.time <= at:
                    state.add(event)
    for caveat in caveats(at, sequence, first, history.origin.time if export else None):
        note(caveat)
    return [found for _, found in sorted(state.extensions.items()) if not found.removed]
