"""What `explain` and `history` print: why an extension has its bundle, and its revisions."""

import asyncio
from contextlib import suppress

import typer

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.api.extension import ExtensionStatus
from clubhaul.api.source_policy import Trust
from clubhaul.api.state import hold_of, is_resolved, reasons_of
from clubhaul.documents.text import as_lines
from clubhaul.documents.times import show_time
from clubhaul.kube import Kube, KubeError
from clubhaul_cli.connect.cluster import open_kube, read_extension
from clubhaul_cli.output import Format, say, say_json, say_table


def explain(name: str, output: Format) -> None:
    extension, trusts = asyncio.run(_read(name))
    resolution = extension.status.resolution
    ok = is_resolved(extension)
    lines = [*reasons_of(extension), *(trust.message for trust in trusts.values())]
    if output is Format.json:
        found = resolution.to_object() if resolution else None
        say_json(
            {
                "name": name,
                "ok": ok,
                "explanation": as_lines(lines),
                "resolution": found,
                "trust": {holder: trust.to_object() for holder, trust in trusts.items()},
                **hold_of(extension).to_object(),
            }
        )
    else:
        say(as_lines([*lines, *([f"Decision {resolution.id}"] if resolution else [])]))
    raise typer.Exit(0 if ok else 1)


async def _read(name: str) -> tuple[ClusterExtension, dict[str, Trust]]:
    async with open_kube() as kube:
        extension = await read_extension(kube, name)
        return extension, await trusts_of(kube, extension)


async def trusts_of(kube: Kube, extension: ClusterExtension) -> dict[str, Trust]:
    """What SourcePolicies say of the installed and the decided bundle, and of their catalogs, by kind and name."""
    holders: list[Bundle | ClusterCatalog | None] = []
    for part in (extension.status.install, extension.status.resolution):
        # Reading an extension must not take the right to read these too.
        with suppress(KubeError):
            if part and (target := part.target):
                holders.append(await kube.read(Bundle, target.bundle))
                holders.append(await kube.read(ClusterCatalog, target.catalog) if target.catalog else None)
    return {f"{each.names().kind}/{each.name}": each.status.trust for each in holders if each and each.status.trust}


async def show_history(name: str, output: Format) -> None:
    async with open_kube() as kube:
        status = (await read_extension(kube, name)).status
    installed = status.install.revision if status.install else None
    if output is Format.json:
        say_json([revision.to_object() | {"installed": revision.number == installed} for revision in status.revisions])
        return
    if not status.revisions:
        say(f"{name} has no revisions yet.")
        return
    say_table(["REVISION", "BUNDLE", "STATE", "STARTED", "NOTE"], revision_rows(status))


def revision_rows(status: ExtensionStatus) -> list[list[str]]:
    installed = status.install.revision if status.install else None
    failures = {failed.revision: failed.message for failed in status.failed_pivots}
    rows = []
    for revision in status.revisions:
        notes = [
            "installed" if revision.number == installed else "",
            f"restores revision {revision.restores}" if revision.restores else "",
            str(revision.approval or ""),
            failures.get(revision.number) or revision.trouble or "",
        ]
        started = show_time(revision.started_at)
        rows.append([str(revision.number), revision.name, revision.state, started, "; ".join(filter(None, notes))])
    return rows
