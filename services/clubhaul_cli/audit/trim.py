"""Move old events from NATS to an archive."""

import asyncio
from datetime import datetime
from pathlib import Path

import typer

from clubhaul.audit.archive import Summary
from clubhaul.documents.times import parse_time, show_time
from clubhaul.runtime.archiving import Archiver, UnsoundError
from clubhaul_cli.audit.archive import check_destination, note_missing
from clubhaul_cli.connect.cluster import open_bus, open_kube, system_namespace
from clubhaul_cli.output import Format, note, say, say_json


def trim(before: str, file: Path, accepted: list[str], output: Format) -> None:
    time = parse_time(before, "--before")
    check_destination(file, "Choose another name.")
    try:
        summary = asyncio.run(_trim(time, file, accepted))
    except UnsoundError as error:
        note(f"error: {error}")
        raise typer.Exit(1) from None
    if output == Format.json:
        say_json(summary)
    elif summary.events:
        say(f"Moved {summary.events} events, {summary.decisions} of them decisions, to {file}.")
        say(f"Keep it: NATS no longer has them. `clubhaul audit verify --archive {file}` reads both as one.")
    else:
        say(f"No event is older than {show_time(time)}, so nothing was written.")
    note_missing(summary)


async def _trim(before: datetime, file: Path, accepted: list[str]) -> Summary:
    async with open_kube() as kube, open_bus() as bus:
        archiver = Archiver(bus, kube, system_namespace())
        await archiver.verify(accepted)
        if (summary := await archiver.archive(file, before)) is None:
            return Summary(0, 0, 0, ())
        await archiver.drop(await archiver.check(file))
        await archiver.countersign(file)
        return summary
