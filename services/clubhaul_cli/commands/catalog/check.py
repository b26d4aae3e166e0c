from pathlib import Path
from typing import Annotated

import typer

from clubhaul.errors import InputError
from clubhaul.release.findings import RULES
from clubhaul_cli.arguments import Packages
from clubhaul_cli.output import Report


def command(
    old: Annotated[str, typer.Argument(help="The published catalog: a folder, a file or an image.")],
    new: Annotated[str, typer.Argument(help="The catalog that is to replace it.")],
    packages: Packages = None,
    bundles: Annotated[
        list[Path] | None, typer.Option(metavar="FOLDER", help="Your bundle folders, for findings to point into.")
    ] = None,
    others: Annotated[
        list[str] | None, typer.Option("--with", metavar="CATALOG", help="Another catalog that meets dependencies.")
    ] = None,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help=f"Never fail for one of: {', '.join(RULES)}. Repeatable.")
    ] = None,
    pull: Annotated[bool, typer.Option(help="Pull the bundles whose manifests are not at hand.")] = True,
    upgrade: Annotated[
        bool,
        typer.Option("--upgrade", help="Also install the old head on a local cluster, with its examples, and upgrade."),
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail for warnings too.")] = False,
    output: Annotated[Report, typer.Option("--output", "-o", help="The form of the result.")] = Report.text,
) -> None:
    """Say whether a release would strand or break those who run the last one. Exits with 1 if so.

    Examples:
      clubhaul catalog check registry.example/catalog:latest ./catalog
    """
    if unknown := sorted(set(allow or ()) - set(RULES)):
        raise InputError(f"--allow {unknown[0]} names no rule. Choose from {', '.join(RULES)}.")
    from clubhaul_cli.catalog.release import Check, check_release

    check_release(
        Check(old, new, packages or (), bundles or (), others or (), allow or (), pull, upgrade, strict), output
    )
