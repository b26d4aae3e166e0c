"""Back up all that Clubhaul knows, and restore it."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clubhaul.errors import InputError
from clubhaul_cli.commands import command
from clubhaul_cli.output import TERMINAL, Format, Output, say_result

if TYPE_CHECKING:
    from clubhaul.backup.file import Backup


@command("backup")
def backup_command(
    file: Annotated[Path, typer.Argument(help="The ZIP file to write.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    output: Output = Format.text,
) -> None:
    """Write the catalogs, extensions, policies, revisions and history to one file.

    The file holds keys and Secrets, and this says which. Your custom resources and volumes are not in it.

    Examples:
      clubhaul backup clubhaul.zip
    """
    from clubhaul.backup.save import save_backup
    from clubhaul_cli.connect.cluster import open_bus, open_kube, system_namespace

    async def save() -> "Backup":
        async with open_kube() as kube, open_bus("admin") as bus:
            return await save_backup(kube, bus, system_namespace(), file, TERMINAL)

    if file.exists() and not (force and file.is_file()):
        raise InputError(f"{file} exists. Choose another name, or add --force.")
    if not file.parent.is_dir():
        raise InputError(f"The folder {file.parent} does not exist. Create it first.")
    backup = asyncio.run(save())
    names = [operator.extension["metadata"]["name"] for operator in backup.operators]
    lines = [f"Wrote {len(names)} extensions and the history to {file}."]
    lines += ["Keep it as safe as the cluster's Secrets. It holds, with no encryption:"] * bool(backup.secrets)
    lines += [*(f"  {held}" for held in backup.secrets), "Your custom resources and volumes need their own backup."]
    say_result(output, {"file": str(file), "extensions": names, "secrets": backup.secrets}, "\n".join(lines))


@command("restore")
def restore_command(
    file: Annotated[Path, typer.Argument(help="A file from `clubhaul backup`.")], output: Output = Format.text
) -> None:
    """Restore a backup to a cluster that has Clubhaul installed.

    Each operator comes back at the version that it had, and one that still runs is not restarted. What the cluster has
    already is left as it is.

    Examples:
      clubhaul restore clubhaul.zip
    """
    from clubhaul.backup.file import open_backup
    from clubhaul.backup.restore import Restore
    from clubhaul_cli.connect.cluster import open_bus, open_kube, system_namespace

    async def run() -> Restore:
        with open_backup(file) as (backup, members):
            async with open_kube() as kube, open_bus("admin") as bus:
                await (restore := Restore(kube, bus, system_namespace(), backup, TERMINAL)).run(members)
                return restore

    done = asyncio.run(run())
    lines = [
        f"Restored {len(done.created)} objects and {done.events} events, as of {done.backup.time:%Y-%m-%dT%H:%MZ}."
    ]
    lines += [f"These were there already, and are left as they are: {', '.join(done.present)}."] * bool(done.present)
    lines.append("`clubhaul status --watch` follows the operators.")
    say_result(output, {"created": done.created, "present": done.present, "events": done.events}, "\n".join(lines))
