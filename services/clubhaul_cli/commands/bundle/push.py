from pathlib import Path
from typing import Annotated

import typer

from clubhaul.content import list_files, read_files
from clubhaul.render.formats import select_content
from clubhaul.render.registry.bundle import ANNOTATIONS, read_annotations
from clubhaul_cli.output import Format, Output


def command(
    folder: Annotated[Path, typer.Argument(help="The bundle's folder.")],
    ref: Annotated[str, typer.Argument(help="The image to push, such as registry.example/my-bundle:v1.0.0.")],
    output: Output = Format.text,
) -> None:
    """Push a bundle as an image, and print its reference by digest."""
    from clubhaul.sources.images import BUNDLE_LABEL
    from clubhaul.sources.web import about
    from clubhaul_cli.pushing import push

    found = list_files(folder)
    with about(str(folder)):
        format_, names = select_content(found)
        annotations = read_annotations(read_files(folder, {ANNOTATIONS} & set(names)))
    labels = {key: value for key, value in annotations.items() if isinstance(value, str)}
    push(folder, names, ref, "", labels | {BUNDLE_LABEL: format_}, output)
