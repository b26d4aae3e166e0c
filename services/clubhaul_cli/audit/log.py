"""Events, oldest first."""

import asyncio
from pathlib import Path

from clubhaul.audit.describe import line
from clubhaul.audit.selection import Selection, selection_of
from clubhaul.audit.story import extensions_like
from clubhaul_cli.arguments import Archives
from clubhaul_cli.connect.history import open_history
from clubhaul_cli.output import Format, note, say, say_json


def show_log(
    extension: str,
    *,
    package: str,
    types: list[str] | None,
    since: str | None,
    until: str | None,
    follow: bool,
    export: Path | None,
    output: Format,
    archives: Archives = None,
) -> None:
    asyncio.run(_log(selection_of(extension, package, types or [], since, until), follow, export, archives, output))


async def _log(selection: Selection, follow: bool, export: Path | None, archives: Archives, output: Format) -> None:
    shown = False
    async with open_history(export, archives) as history:
        read = history.follow if follow else history.entries
        async for entry in read(name=selection.extension, topic=selection.topic):
            if entry.event is None:
                note(f"Message {entry.sequence} is not a CloudEvent.")
            elif selection.admits(entry.event):
                shown = True
                if output == Format.json:
                    say_json(entry.whole(), one_line=True)
                else:
                    say(line(entry.event))
        if not shown:
            note(
                f"No events match.{await extensions_like(history, selection.extension) if selection.extension else ''}"
            )
