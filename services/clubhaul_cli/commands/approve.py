import asyncio
from typing import Annotated

import typer

from clubhaul.errors import InputError
from clubhaul_cli.arguments import DryRun, Extension
from clubhaul_cli.output import Format, Output

_TARGET = "A version or a Bundle; it covers each hop towards it. By default, the pivot that `clubhaul diff` shows."


def command(
    name: Extension,
    target: Annotated[str, typer.Argument(metavar="[TARGET]", help=_TARGET, show_default=False)] = "",
    dry_run: DryRun = False,
    output: Output = Format.text,
) -> None:
    """Accept a pivot that waits for approval."""
    asyncio.run(_approve(name, target, dry_run, output))


async def _approve(name: str, target: str, dry_run: bool, output: Format) -> None:
    from clubhaul_cli.cluster import open_kube, read_extension
    from clubhaul_cli.editing import edit_spec

    async with open_kube() as kube:
        extension = await read_extension(kube, name)
        pending = extension.status.pending
        if extension.spec.approval.mode != "Manual":
            raise InputError(f"{name} needs no approval. Set spec.approval.mode to Manual if it should.")
        if not target:
            if pending is None:
                raise InputError(f"No pivot of {name} is pending. Name a version to approve it in advance.")
            target = pending.target.version if extension.spec.source.catalog else pending.target.bundle
        spec = {"approval": {"approved": target}}
        await edit_spec(kube, extension, spec, f"{name} is approved for {target}.", dry_run=dry_run, output=output)
