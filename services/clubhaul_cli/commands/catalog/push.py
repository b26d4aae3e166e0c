from pathlib import Path
from typing import Annotated

import typer

from clubhaul_cli.arguments import Sign
from clubhaul_cli.output import Format, Output


def command(
    path: Annotated[Path, typer.Argument(help="The catalog: a folder or one file.")],
    ref: Annotated[str, typer.Argument(help="The image to push, such as registry.example/catalog:latest.")],
    output: Output = Format.text,
    sign: Sign = "",
) -> None:
    """Check a catalog, push it as an image, and print its reference by digest. Exits with 1 if it is not valid.

    Examples:
      clubhaul catalog push ./catalog registry.example/catalog:latest
    """
    from clubhaul_cli.catalog.destination import push_as_it_is

    push_as_it_is(path, ref, sign, output)
