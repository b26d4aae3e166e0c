import asyncio
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clubhaul.digests import short
from clubhaul.errors import InputError
from clubhaul_cli.auditing.source import From, open_history
from clubhaul_cli.output import Format, Output, note, say, say_json

if TYPE_CHECKING:
    from clubhaul.audit.archive import Summary


def command(
    file: Annotated[Path, typer.Argument(help="The ZIP file to write.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    export: From = None,
    output: Output = Format.text,
) -> None:
    """Write the events, the anchor and every decision's inputs to one file. Exits 1 if inputs are missing."""
    if file.exists() and not (force and file.is_file()):
        raise InputError(f"{file} exists, and may be the only copy of a history. Choose another name, or add --force.")
    if not file.parent.is_dir():
        raise InputError(f"The folder {file.parent} does not exist. Create it, or choose another.")
    summary = asyncio.run(_export(file, export))
    if output == Format.json:
        say_json(summary)
    else:
        say(f"Wrote {summary.events} events, {summary.decisions} of them decisions, to {file}.")
    if summary.missing:
        names = ", ".join(map(short, summary.missing[:5]))
        note(f"{len(summary.missing)} inputs are gone ({names}). `clubhaul audit replay` names their decisions.")
        raise typer.Exit(1)


async def _export(file: Path, export: Path | None) -> "Summary":
    from clubhaul.audit.archive import write_archive

    partial = file.with_name(f".{file.name}.{os.getpid()}.partial")
    try:
        async with open_history(export, anchored=True) as history:
            if history.origin.unanchored:
                note(f"The export has no anchor, so it will not verify. {history.origin.unanchored}")
            with partial.open("xb") as sink:
                summary = await write_archive(history, sink)
                sink.flush()
                os.fsync(sink.fileno())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
    return summary
