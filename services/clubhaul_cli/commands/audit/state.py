import asyncio
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clubhaul.digests import short
from clubhaul_cli.auditing.source import From, open_history
from clubhaul_cli.auditing.times import end_of_second, parse_time, show_time
from clubhaul_cli.output import Format, Output, note, say, say_json, say_table

if TYPE_CHECKING:
    from clubhaul.audit.state import Standing


def command(
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="A UTC date or time, or an age like 2h. Default: the end.")
    ] = None,
    export: From = None,
    output: Output = Format.text,
) -> None:
    """Say what was running at some time, by the history."""
    import msgspec

    standings = asyncio.run(_state(None if at is None else end_of_second(parse_time(at, "--at")), export))
    if output == Format.json:
        say_json({"extensions": [msgspec.to_builtins(found) | {"state": found.health} for found in standings]})
    elif standings:
        headers = ["EXTENSION", "PACKAGE", "VERSION", "SINCE", "DECISION", "PENDING", "STATE"]
        say_table(headers, [[cell or "-" for cell in _row(found)] for found in standings])
    else:
        say("The history knows of no extension at that time.")


def _row(found: "Standing") -> list[str | None]:
    since, decision = show_time(found.since) if found.since else None, found.decision and short(found.decision)
    return [found.name, found.package, found.version, since, decision, found.pending, found.health]


async def _state(at: datetime | None, export: Path | None) -> list["Standing"]:
    from clubhaul.audit.state import State

    state, first = State(), None
    async with open_history(export) as history:
        async for event in history.events():
            first = first or event.time
            if at is None or event.time <= at:
                state.add(event)
        if at and first and at < first:
            note(f"The history begins at {show_time(first)}, and cannot tell what ran before.")
        elif at and export and at > end_of_second(history.origin.time):
            note(f"The export was made at {show_time(history.origin.time)}, and cannot tell what came after.")
    return [found for _, found in sorted(state.extensions.items()) if not found.removed]
