"""Review and steer upgrades."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from clubhaul.errors import InputError
from clubhaul_cli.arguments import Catalogs, DryRun, Extension
from clubhaul_cli.commands import command
from clubhaul_cli.output import Comment, Format, Output

_INSTALL = "Review a first install, with no extension: package[/channel][@range], or a file of ClusterExtensions."
_TARGET = "A version or a Bundle; it covers each hop towards it. By default, the pivot that `clubhaul diff` shows."
_DIGEST = "Refuse unless this is the pending content. By default, what `clubhaul diff` last showed you."
_OVERRIDE = "Let it pass every window, freeze and minimum age. The reason goes on record."
_TO = "A version or a revision from `clubhaul history`. By default, the last that differs from what is wanted now."
_MARKDOWN = "With --base and --head, markdown prints a review comment."


@command("diff")
def diff_command(
    name: Annotated[str, typer.Argument(metavar="[NAME]", help="The ClusterExtension.", show_default=False)] = "",
    output: Annotated[Comment, typer.Option("--output", "-o", help=_MARKDOWN)] = Comment.text,
    from_: Annotated[int | None, typer.Option("--from", metavar="REVISION", help="Compare from this revision.")] = None,
    to: Annotated[
        int | None, typer.Option(metavar="REVISION", help="To this one. Either defaults to what runs.")
    ] = None,
    install: Annotated[str, typer.Option(metavar="WANT", help=_INSTALL, show_default=False)] = "",
    namespace: Annotated[str, typer.Option("--namespace", "-n", help="Where WANT would go.", show_default=False)] = "",
    catalog: Catalogs = None,
    base: Annotated[Path | None, typer.Option(metavar="DIR", help="A folder of manifests, as it runs now.")] = None,
    head: Annotated[Path | None, typer.Option(metavar="DIR", help="That folder after a change.")] = None,
) -> None:
    """Show what a pending pivot, a first install or a pull request would change, or how two revisions differ.

    Exits with 1 when there is a change. With --base and --head it needs no cluster, reads the catalogs that the folders
    name unless --catalog is given, and exits with 1 only if the change cannot be made.

    Examples:
      clubhaul diff cert-manager
      clubhaul diff cert-manager --from 1 --to 2
      clubhaul diff --install cert-manager/stable
      clubhaul diff --base main/operators --head operators -o markdown
    """
    revisions = from_ is not None or to is not None
    if base or head or output is Comment.markdown:
        if not (base and head) or name or install or revisions or namespace:
            raise InputError(
                "Give --base and --head together, and only --catalog and -o with them. Markdown needs them."
            )
        from clubhaul_cli.extension.review import show_review

        raise typer.Exit(show_review(base, head, catalog or (), output))
    form = Format(output)
    if bool(name) == bool(install) or (revisions if install else namespace or catalog):
        raise InputError(
            "Give NAME, with --from and --to if wanted, or else --install, with --namespace and --catalog."
        )
    if install:
        from clubhaul_cli.extension.diff import show_install

        raise typer.Exit(show_install(install, namespace, catalog, form))
    from clubhaul_cli.extension.diff import show_diff, show_revisions

    raise typer.Exit(asyncio.run(show_revisions(name, from_, to, form) if revisions else show_diff(name, form)))


@command("approve")
def approve_command(
    name: Extension,
    target: Annotated[str, typer.Argument(metavar="[TARGET]", help=_TARGET, show_default=False)] = "",
    dry_run: DryRun = False,
    output: Output = Format.text,
    digest: Annotated[str, typer.Option(help=_DIGEST, show_default=False)] = "",
    override: Annotated[str | None, typer.Option(metavar="REASON", help=_OVERRIDE)] = None,
) -> None:
    """Accept a pivot that waits for approval, in your name and for the content that you reviewed.

    Examples:
      clubhaul approve cert-manager
      clubhaul approve cert-manager 1.16.5 --override "Fixes a CVE"
    """
    from clubhaul_cli.extension.approval import approve

    asyncio.run(approve(name, target, dry_run, output, digest=digest, override=override))


@command("pause")
def pause_command(name: Extension, dry_run: DryRun = False, output: Output = Format.text) -> None:
    """Stop every write to an extension's objects, apart from uninstalling and renewing certificates.

    Examples:
      clubhaul pause cert-manager
    """
    from clubhaul_cli.extension.spec import set_paused

    asyncio.run(set_paused(name, True, dry_run=dry_run, output=output))


@command("resume")
def resume_command(name: Extension, dry_run: DryRun = False, output: Output = Format.text) -> None:
    """Let a paused extension be upgraded and maintained again.

    Examples:
      clubhaul resume cert-manager
    """
    from clubhaul_cli.extension.spec import set_paused

    asyncio.run(set_paused(name, False, dry_run=dry_run, output=output))


@command("history")
def history_command(name: Extension, output: Output = Format.text) -> None:
    """List an extension's revisions, oldest first.

    Examples:
      clubhaul history cert-manager
    """
    from clubhaul_cli.extension.explanation import show_history

    asyncio.run(show_history(name, output))


@command("rollback")
def rollback_command(
    name: Extension,
    to: Annotated[str | None, typer.Option("--to", metavar="VERSION|REVISION", help=_TO, show_default=False)] = None,
    dry_run: DryRun = False,
    output: Output = Format.text,
    lift: Annotated[bool, typer.Option("--lift", help="End a rollback, and let what it avoids back in.")] = False,
) -> None:
    """Return to the bundle and configuration of an earlier revision, and avoid what came after. CRDs stay.

    Examples:
      clubhaul rollback cert-manager
      clubhaul rollback cert-manager --to 1.16.5
      clubhaul rollback cert-manager --lift
    """
    if lift and to is not None:
        raise InputError("--lift ends a rollback, and --to begins one. Give one of them.")
    from clubhaul_cli.extension.spec import lift_rollback, roll_back

    if lift:
        asyncio.run(lift_rollback(name, dry_run=dry_run, output=output))
    else:
        asyncio.run(roll_back(name, to, dry_run=dry_run, output=output))
