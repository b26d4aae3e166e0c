import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clubhaul.errors import InputError
from clubhaul_cli.auditing.source import From, open_history
from clubhaul_cli.auditing.times import end_of_second, parse_time
from clubhaul_cli.output import Format, Output, note, say, say_json

if TYPE_CHECKING:
    from clubhaul_cli.auditing.selection import Selection


def command(
    extension: Annotated[str, typer.Option("--extension", "-e", metavar="NAME", help="Only this extension's.")] = "",
    package: Annotated[str, typer.Option("--package", "-p", metavar="NAME", help="Only about this package.")] = "",
    types: Annotated[
        list[str] | None, typer.Option("--type", "-t", metavar="TYPE", help="Like pivot.failed, or pivot. Repeatable.")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="A UTC date or time, or an age like 2h.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Likewise, and inclusive.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing events as they come.")] = False,
    export: From = None,
    output: Output = Format.text,
) -> None:
    """List events, oldest first. As JSON, one CloudEvent a line."""
    from clubhaul_cli.auditing.selection import Selection, topics_of

    if follow and (export or until):
        raise InputError(f"--follow cannot go with {'--from' if export else '--until'}. Leave one of them out.")
    if len(extension) > 253:
        raise InputError("--extension is longer than any name. `clubhaul status` lists the extensions.")
    start = parse_time(since, "--since") if since is not None else None
    end = end_of_second(parse_time(until, "--until")) if until is not None else None
    if start and end and start > end:
        raise InputError("--since is later than --until, so nothing can match. Swap them.")
    asyncio.run(_log(Selection(extension, package, topics_of(types or []), start, end), follow, export, output))


async def _log(selection: "Selection", follow: bool, export: Path | None, output: Format) -> None:
    from clubhaul_cli.auditing.prose import line

    shown = False
    async with open_history(export) as history:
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
        note("No events match.")
