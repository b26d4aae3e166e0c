"""Check changes to CustomResourceDefinitions.

Examples:
  clubhaul crd check old.yaml new.yaml
"""

from pathlib import Path
from typing import Annotated

import typer

from clubhaul_cli.commands import command
from clubhaul_cli.output import Format, Output, say, say_json


@command("check")
def check_command(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A file with the CRD as it is today.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="A file with the CRD that would replace it.")],
    output: Output = Format.text,
) -> None:
    """Say whether an object that is valid under OLD could break or lose data under NEW. Exits with 1 if so.

    Examples:
      clubhaul crd check old.yaml new.yaml
    """
    from clubhaul.crds import check_crd_upgrade

    report = check_crd_upgrade(old, new)
    if output is Format.json:
        findings = [
            {"crd": f.crd, "version": f.version, "field": f.field, "change": f.change, "message": f.message}
            for f in report.findings
        ]
        say_json({"safe": report.safe, "findings": findings})
    else:
        say(report.explain())
    raise typer.Exit(0 if report.safe else 1)
