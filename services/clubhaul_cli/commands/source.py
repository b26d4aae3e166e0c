"""Try SourcePolicies before they are applied.

Examples:
  clubhaul source check policies.yaml --bundles-of ./catalog
"""

from pathlib import Path
from typing import Annotated

import typer

from clubhaul_cli.commands import command
from clubhaul_cli.output import Format, Output


@command("check")
def check_command(
    policies: Annotated[Path, typer.Argument(help="A file or folder of SourcePolicies.")],
    sources: Annotated[
        list[str] | None,
        typer.Argument(help="Images, Git or HTTP addresses, configmap:NAME or upload:.", show_default=False),
    ] = None,
    bundles_of: Annotated[
        str, typer.Option(metavar="CATALOG", help="Also try every bundle image of this catalog file, folder or image.")
    ] = "",
    output: Output = Format.text,
) -> None:
    """Say what SourcePolicies make of some sources, with no cluster. Exits with 1 when one is refused.

    Examples:
      clubhaul source check policies.yaml registry.example/team/catalog:latest
    """
    from clubhaul_cli.source_policies import check

    check(policies, sources or [], bundles_of, output)
