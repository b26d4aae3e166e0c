from pathlib import Path
from typing import Annotated

import typer

from clubhaul.content import list_files
from clubhaul.errors import InputError
from clubhaul_cli.output import Format, Output


def command(
    path: Annotated[Path, typer.Argument(help="The catalog: a folder or one file.")],
    ref: Annotated[str, typer.Argument(help="The image to push, such as registry.example/catalog:latest.")],
    output: Output = Format.text,
) -> None:
    """Push a catalog as an image, and print its reference by digest."""
    from clubhaul.sources.images import CATALOG_FOLDER, CATALOG_LABEL
    from clubhaul_cli.pushing import push

    folder, names = (path.parent, [path.name]) if path.is_file() else (path, list_files(path))
    if not names:
        raise InputError(f"{path} has no files. Check the path.")
    push(folder, names, ref, CATALOG_FOLDER, {CATALOG_LABEL: CATALOG_FOLDER}, output)
