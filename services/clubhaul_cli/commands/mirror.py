"""Look after the parcels and mirrors that `catalog mirror` makes.

Examples:
  clubhaul mirror verify oci:parcel
"""

from typing import Annotated

import typer

from clubhaul_cli.commands import command
from clubhaul_cli.output import Format, Output


@command("prune")
def prune_command(
    target: Annotated[str, typer.Argument(help="The mirror, as host[:port][/path] or oci:FOLDER.")],
    keep: Annotated[
        list[str],
        typer.Option(metavar="CATALOG", help="A catalog in use: a folder, an image or oci:FOLDER. Repeatable."),
    ],
    yes: Annotated[bool, typer.Option("--yes", help="Delete the images. They cannot be brought back.")] = False,
    output: Output = Format.text,
) -> None:
    """List the images of a mirror that no kept catalog names, and with --yes delete them.

    Examples:
      clubhaul mirror prune mirror.example/operators --keep ./curated
    """
    from clubhaul.mirror.prune import prune

    prune(target, keep, delete=yes, output=output)


@command("verify")
def verify_command(
    parcel: Annotated[str, typer.Argument(metavar="oci:FOLDER", help="The parcel.")], output: Output = Format.text
) -> None:
    """Check every byte of a parcel against its digests. It needs no registry. Exits with 1 if it is not sound.

    Examples:
      clubhaul mirror verify oci:parcel
    """
    from clubhaul.mirror.report import verify

    verify(parcel, output)
