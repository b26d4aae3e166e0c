"""Read, verify and replay the history of decisions.

Examples:
  clubhaul audit log --since 2h
  clubhaul audit verify
"""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from clubhaul.errors import InputError
from clubhaul_cli.arguments import Accept, Archives, From, Keys, NotedHead
from clubhaul_cli.commands import command
from clubhaul_cli.output import Format, Output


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
    from clubhaul_cli.audit.archive import export_to

    export_to(file, force, export, output, archives)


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
    from clubhaul_cli.audit.archive import import_from

    import_from(file, anchor, output)


@command("key")
def key_command(
    rotate: Annotated[bool, typer.Option("--rotate", help="First replace the key with a new one.")] = False,
    output: Output = Format.text,
) -> None:
    """Print the public key that the history is signed with, for `audit verify --key`.

    Examples:
      clubhaul audit key > audit.pub
    """
    from clubhaul_cli.audit.key import show_key

    show_key(rotate, output)


@command("log")
def log_command(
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
    from clubhaul_cli.audit.log import show_log

    show_log(
        extension,
        package=package,
        types=types,
        since=since,
        until=until,
        follow=follow,
        export=export,
        output=output,
        archives=archives,
    )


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
    from clubhaul_cli.audit.replay import replay

    replay(
        decision,
        extension=extension,
        catalogs=catalogs,
        kube_version=kube_version,
        export=export,
        output=output,
        archives=archives,
    )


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
    from clubhaul_cli.audit.decision import show_decision

    asyncio.run(show_decision(decision, export, output, archives))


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
    from clubhaul_cli.audit.state import show_state

    show_state(at, export, output, archives)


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
    from clubhaul_cli.audit.trim import trim

    trim(before, to, accept or [], output)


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
    from clubhaul_cli.audit.chain import verify

    verify(head, accept, export, output, archives, keys or [])
