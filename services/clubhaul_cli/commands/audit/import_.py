import asyncio
from pathlib import Path
from typing import Annotated

import typer

from clubhaul.errors import InputError
from clubhaul_cli.output import Format, Output, say, say_json


def command(
    file: Annotated[Path, typer.Argument(help="A file from `clubhaul audit export`.")],
    anchor: Annotated[
        bool, typer.Option("--anchor", help="Also give the export's anchor to a cluster that has none.")
    ] = False,
    output: Output = Format.text,
) -> None:
    """Restore an export to an empty NATS. Stop the services first."""
    added = asyncio.run(_import(file, anchor))
    if output == Format.json:
        say_json({"events": added})
    else:
        say(f"Restored {added} events from {file}.")


async def _import(file: Path, with_anchor: bool) -> int:
    from clubhaul.audit.archive import Archive
    from clubhaul.bus.restore import restore
    from clubhaul.kube.anchor import AnchorStore
    from clubhaul_cli.cluster import open_bus, open_kube, system_namespace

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
