"""Read, verify and replay the history of decisions.

Examples:
  clubhaul audit log --since 2h
  clubhaul audit verify
"""

import asyncio
from collections import Counter
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from clubhaul.digests import short
from clubhaul.errors import InputError
from clubhaul_cli.arguments import Accept, Archives, From, Keys, NotedHead
from clubhaul_cli.commands import command
from clubhaul_cli.connect.history import doubts_of, read_history
from clubhaul_cli.output import Format, Output, note, say, say_json, say_table

if TYPE_CHECKING:
    from clubhaul.audit.archive import Summary
    from clubhaul.audit.history import History
    from clubhaul.audit.state import ExtensionRecord


@command("export")
def export_command(
    file: Annotated[Path, typer.Argument(help="The ZIP file to write.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    export: From = None,
    output: Output = Format.text,
    archives: Archives = None,
) -> None:
    """Write the events, the anchor and every decision's inputs to one file. Exits 1 if inputs are missing.

    Examples:
      clubhaul audit export history.zip
    """
    from clubhaul.audit.archive import Archive, save

    async def write(history: "History") -> "Summary":
        if history.origin.unanchored:
            note(f"The export has no anchor, so it will not verify. {history.origin.unanchored}")
        summary = await save(history, file)
        with Archive.open(file) as written:
            if not history.origin.unanchored:
                await _warn_of(written)
        return summary

    if not (force and file.is_file()):
        _check_destination(file, "Choose another name, or add --force.")
    summary = read_history(export, archives, write, anchored=True)
    if output == Format.json:
        say_json(summary)
    else:
        say(f"Wrote {summary.events} events, {summary.decisions} of them decisions, to {file}.")
    _note_missing(summary)
    raise typer.Exit(1 if summary.missing else 0)


@command("import")
def import_command(
    file: Annotated[Path, typer.Argument(help="A file from `clubhaul audit export`.")],
    anchor: Annotated[
        bool, typer.Option("--anchor", help="Also give the export's anchor to a cluster that has none.")
    ] = False,
    output: Output = Format.text,
) -> None:
    """Restore an export to an empty NATS. Stop the services first.

    Examples:
      clubhaul audit import history.zip --anchor
    """
    from clubhaul.audit.archive import Archive
    from clubhaul.bus.restore import restore
    from clubhaul.cluster.history import restore_with_anchor
    from clubhaul_cli.connect.cluster import open_bus, open_kube, system_namespace

    async def run(archive: Archive) -> int:
        if not anchor:
            async with open_bus("admin") as bus:
                return await restore(bus, archive)
        if archive.origin.anchor is None:
            raise InputError(f"{file} holds no anchor. Leave --anchor out.")
        async with open_kube() as kube, open_bus("admin") as bus:
            return await restore_with_anchor(bus, kube, system_namespace(), archive)

    with Archive.open(file) as archive:
        added = asyncio.run(run(archive))
    if output == Format.json:
        say_json({"events": added})
    else:
        say(f"Restored {added} events from {file}.")


@command("key")
def key_command(
    rotate: Annotated[bool, typer.Option("--rotate", help="First replace the key with a new one.")] = False,
    output: Output = Format.text,
) -> None:
    """Print the public key that the history is signed with, for `audit verify --key`.

    Examples:
      clubhaul audit key > audit.pub
    """
    from clubhaul.audit.signing import key_id, public_pem
    from clubhaul.cluster.history import public_key, rotate_key
    from clubhaul.runtime.settings import Settings, load_settings
    from clubhaul_cli.connect.cluster import open_kube

    async def run(settings: Settings) -> bytes:
        async with open_kube() as kube:
            if not rotate:
                return await public_key(kube, settings.system_namespace)
            old, new = await rotate_key(kube, settings.private_namespace)
        note(f"The key {key_id(new)} replaces {key_id(old)}. The resolver signs with it within a minute.")
        return new

    public = asyncio.run(run(load_settings(Settings)))
    if output == Format.json:
        say_json({"id": key_id(public), "publicKey": public_pem(public)})
    else:
        say(public_pem(public).rstrip())


@command("log")
def log_command(
    extension: Annotated[str, typer.Option("--extension", "-e", metavar="NAME", help="Only this extension's.")] = "",
    package: Annotated[str, typer.Option("--package", "-p", metavar="NAME", help="Only about this package.")] = "",
    types: Annotated[
        list[str] | None, typer.Option("--type", "-t", metavar="TYPE", help="Like pivot.failed, or pivot. Repeatable.")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="A UTC date or time, or an age like 2h.")] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Likewise, and inclusive: a date counts whole.")
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing events as they come.")] = False,
    export: From = None,
    output: Output = Format.text,
    archives: Archives = None,
) -> None:
    """List events, oldest first. As JSON, one CloudEvent a line.

    Examples:
      clubhaul audit log --extension cert-manager --since 7d
      clubhaul audit log --type pivot.failed --follow
    """
    if follow and (export or until):
        raise InputError(f"--follow cannot go with {'--from' if export else '--until'}. Leave one of them out.")
    if len(extension) > 253:
        raise InputError("--extension is longer than any name. `clubhaul status` lists the extensions.")
    from clubhaul.audit.describe import line
    from clubhaul.audit.selection import selection_of
    from clubhaul.audit.story import extensions_like

    select = partial(selection_of, extension, package, types or [], since, until)
    # A mistake is told without waiting for a connection.
    if not export:
        select()

    async def show(history: "History") -> None:
        selection, shown, flags = select(history.ended), False, await _warn_of(history)
        async for entry in (history.follow if follow else history.entries)(name=extension, topic=selection.topic):
            if entry.event is None:
                note(f"Message {entry.sequence} is not a CloudEvent.")
            elif selection.admits(entry.event):
                shown = True
                if output == Format.json:
                    say_json(entry.whole(), one_line=True)
                else:
                    say(line(entry, flags))
        if not shown:
            note(f"No events match.{await extensions_like(history, extension) if extension else ''}")

    read_history(export, archives, show)


@command("replay")
def replay_command(
    decision: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="The start of an id, or an extension for its latest decision.")
    ] = None,
    extension: Annotated[str, typer.Option("--extension", "-e", metavar="NAME", help="Only this extension's.")] = "",
    catalogs: Annotated[
        list[str] | None,
        typer.Option("--catalog", metavar="[NAME=]PATH", help="What if the catalog NAME, or each, had been this one?"),
    ] = None,
    kube_version: Annotated[str | None, typer.Option(metavar="V", help="What if Kubernetes had been this?")] = None,
    export: From = None,
    output: Output = Format.text,
    archives: Archives = None,
) -> None:
    """Make decisions again from their recorded inputs. Exits 1 unless all come out the same.

    Examples:
      clubhaul audit replay
      clubhaul audit replay cert-manager --kube-version 1.31.0
    """
    if decision is not None and extension:
        raise InputError("Give an ID or --extension, not both.")
    from clubhaul.audit.describe import describe_verdict
    from clubhaul.audit.replay import WhatIf, replay_all

    what_if = WhatIf.load(catalogs or [], kube_version)
    verdicts = read_history(export, archives, lambda history: replay_all(history, decision, extension, what_if))
    counts = Counter(verdict.result for verdict in verdicts)
    if output == Format.json:
        say_json({"ok": counts["same"] == len(verdicts), "decisions": verdicts})
    else:
        for verdict in verdicts:
            if verdict.result != "same":
                say(f"{describe_verdict(verdict, what_if=bool(what_if))}\n")
        unreplayable = f" {counts['unreplayable']} cannot be replayed." if counts["unreplayable"] else ""
        result = "would change" if what_if else "came out the same"
        say(f"{counts['different' if what_if else 'same']} of {len(verdicts)} decisions {result}.{unreplayable}")
    raise typer.Exit(0 if counts["same"] == len(verdicts) else 1)


@command("show")
def show_command(
    decision: Annotated[
        str, typer.Argument(metavar="ID", help="The start of an id, or an extension for its latest decision.")
    ],
    export: From = None,
    output: Output = Format.text,
    archives: Archives = None,
) -> None:
    """Show one decision: its reasons, its inputs, what caused it and what came of it.

    Examples:
      clubhaul audit show cert-manager
    """
    from clubhaul.audit.describe import describe_decision
    from clubhaul.audit.inputs import Inputs
    from clubhaul.audit.story import find_decision, story_of

    async def show(history: "History") -> None:
        entry = await find_decision(history, decision)
        story, inputs = await story_of(history, entry), Inputs(history)
        flags = await _warn_of(history)
        assert entry.event
        if output == Format.json:
            say_json({"decision": entry.whole(), "inputs": await inputs.as_json(entry.event)} | story.to_object())
        else:
            say(await describe_decision(entry, story, inputs, flags))

    read_history(export, archives, show)


@command("state")
def state_command(
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="A UTC date or time, or an age like 2h. Default: the end.")
    ] = None,
    export: From = None,
    output: Output = Format.text,
    archives: Archives = None,
) -> None:
    """Say what was running at some time, by the history.

    Examples:
      clubhaul audit state --at 30d
    """
    from clubhaul.audit.state import state_at
    from clubhaul.documents.times import parse_end, show_time

    async def read(history: "History") -> "tuple[list[ExtensionRecord], list[str]]":
        time = None if at is None else parse_end(at, "--at", history.ended)
        await _warn_of(history)
        return await state_at(history, time)

    records, caveats = read_history(export, archives, read)
    for caveat in caveats:
        note(caveat)
    if output == Format.json:
        say_json({"extensions": [msgspec.to_builtins(record) | {"state": record.health} for record in records]})
    elif records:
        rows = []
        for record in records:
            since, decision = record.since and show_time(record.since), record.decision and short(record.decision)
            cells = record.name, record.package, record.version, since, decision, record.pending, record.health
            rows.append([cell or "-" for cell in cells])
        say_table(["EXTENSION", "PACKAGE", "VERSION", "SINCE", "DECISION", "PENDING", "STATE"], rows)
    else:
        say("The history knows of no extension at that time.")


@command("trim")
def trim_command(
    before: Annotated[str, typer.Option(metavar="TIME", help="A UTC date or time, or an age like 90d.")],
    to: Annotated[Path, typer.Option(metavar="FILE", help="The ZIP file to write.")],
    accept: Accept = None,
    output: Output = Format.text,
) -> None:
    """Archive old events, verify the archive, and then drop them from NATS. Exits 1 if the history has a fault.

    Examples:
      clubhaul audit trim --before 365d --to old.zip
    """
    from clubhaul.documents.times import parse_time, show_time
    from clubhaul.runtime.archiving import Archiver, UnsoundError
    from clubhaul_cli.connect.cluster import open_bus, open_kube, system_namespace

    async def run() -> "Summary":
        async with open_kube() as kube, open_bus() as bus:
            return await Archiver(bus, kube, system_namespace()).trim(to, time, accept or ())

    time = parse_time(before, "--before")
    _check_destination(to, "Choose another name.")
    try:
        summary = asyncio.run(run())
    except UnsoundError as error:
        note(f"error: {error}")
        raise typer.Exit(1) from None
    if output == Format.json:
        say_json(summary)
    elif summary.events:
        say(f"Moved {summary.events} events, {summary.decisions} of them decisions, to {to}.")
        say(f"Keep it: NATS no longer has them. `clubhaul audit verify --archive {to}` reads both as one.")
    else:
        say(f"No event is older than {show_time(time)}, so nothing was written.")
    _note_missing(summary)


@command("verify")
def verify_command(
    head: NotedHead = None,
    accept: Accept = None,
    export: From = None,
    output: Output = Format.text,
    archives: Archives = None,
    keys: Keys = None,
) -> None:
    """Check that no event was changed, dropped, moved or added, and that each pivot was decided. Exits 1 on a fault.

    Examples:
      clubhaul audit verify
      clubhaul audit verify --from history.zip --key audit.pub
    """
    from clubhaul.audit.verify import Criteria

    found = read_history(export, archives, Criteria.read(keys, head, accept).verify, anchored=True)
    if output == Format.json:
        counts = {"events": found.events, "signed": found.signed, "unsigned": found.events - found.signed}
        chain = {"decisions": found.decisions, "head": found.head}
        say_json({"ok": not found.faults, "verdict": found.verdict, **counts, **chain, "findings": found.findings})
    else:
        for finding in found.findings:
            say(f"{found.grade(finding)} {finding.id} {finding.kind}: {' '.join(finding.message.split())}")
        say("\n".join(found.summary))
    raise typer.Exit(1 if found.faults else 0)


async def _warn_of(history: "History") -> Mapping[int, str]:
    """Returns the flags of its events."""
    warnings, flags = await doubts_of(history)
    for warning in warnings:
        note(f"warning: {warning}")
    return flags


def _check_destination(file: Path, advice: str) -> None:
    if file.exists():
        raise InputError(f"{file} exists, and may be the only copy of a history. {advice}")
    if not file.parent.is_dir():
        raise InputError(f"The folder {file.parent} does not exist. Create it, or choose another.")


def _note_missing(summary: "Summary") -> None:
    if summary.missing:
        names = ", ".join(map(short, summary.missing[:5]))
        note(f"{len(summary.missing)} inputs are gone ({names}). `clubhaul audit replay` names their decisions.")
