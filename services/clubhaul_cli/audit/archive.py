"""Write the history to a file, and restore it from one."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from clubhaul.digests import short
from clubhaul.errors import InputError
from clubhaul_cli.arguments import Archives
from clubhaul_cli.connect.history import open_history
from clubhaul_cli.output import Format, note, say, say_json

if TYPE_CHECKING:
    from clubhaul.audit.archive import Summary


def export_to(file: Path, force: bool, export: Path | None, output: Format, archives: Archives = None) -> None:
    if not (force and file.is_file()):
        check_destination(file, "Choose another name, or add --force.")
    summary = asyncio.run(_export(file, export, archives))
    if output == Format.json:
        say_json(summary)
    else:
        say(f"Wrote {summary.events} events, {summary.decisions} of them decisions, to {file}.")
    note_missing(summary)
    if summary.missing:
        raise typer.Exit(1)


def check_destination(file: Path, advice: str) -> None:
    if file.exists():
        raise InputError(f"{file} exists, and may be the only copy of a history. {advice}")
    if not file.parent.is_dir():
        raise InputError(f"The folder {file.parent} does not exist. Create it, or choose another.")


def note_missing(summary: "Summary") -> None:
    if summary.missing:
        names = ", ".join(map(short, summary.missing[:5]))
        note(f"{len(summary.missing)} inputs are gone ({names}). `clubhaul audit replay` names their decisions.")


async def _export(file: Path, export: Path | None, archives: Archives) -> "Summary":
    from clubhaul.audit.archive import save

    async with open_history(export, archives, anchored=True) as history:
        if history.origin.unanchored:
            note(f"The export has no anchor, so it will not verify. {history.origin.unanchored}")
        return await save(history, file)


def import_from(file: Path, anchor: bool, output: Format) -> None:
    added = asyncio.run(_import(file, anchor))
    if output == Format.json:
        say_json({"events": added})
    else:
        say(f"Restored {added} events from {file}.")


async def _import(file: Path, with_anchor: bool) -> int:
    from clubhaul.audit.archive import Archive
    from clubhaul.bus.restore import restore
    from clubhaul.kube.anchor import AnchorStore
    from clubhaul_cli.connect.cluster import open_bus, open_kube, system_namespace

    with Archive.open(file) as archive:
        anchor = archive.origin.anchor
        if not with_anchor:
            async with open_bus("admin") as bus:
                return await restore(bus, archive)
        if anchor is None:
            raise InputError(f"{file} holds no anchor. Leave --anchor out.")
        async with open_kube() as kube, open_bus("admin") as bus:
            anchors = AnchorStore(kube, system_namespace())
            if await anchors.read() not in (None, anchor):
                raise InputError(f"The cluster has an anchor of its own, in {anchors.ref}. Leave --anchor out.")
            added = await restore(bus, archive)
            await anchors.write(anchor)
            return added
