from typing import Annotated

import typer

from clubhaul.render.formats import MEDIA_TYPE_KEY
from clubhaul.render.registry.bundle import read_annotations
from clubhaul_cli.bundles import BundleFolder, checked_bundle
from clubhaul_cli.output import Format, Output


def command(
    folder: BundleFolder,
    ref: Annotated[str, typer.Argument(help="The image to push, such as registry.example/my-bundle:v1.0.0.")],
    output: Output = Format.text,
) -> None:
    """Check a bundle, push it as an image, and print its reference by digest."""
    from clubhaul_cli.pushing import push

    files, format_, _ = checked_bundle(folder)
    labels = {key: value for key, value in read_annotations(files).items() if isinstance(value, str)}
    push(files.root, list(files), ref, "", labels | {MEDIA_TYPE_KEY: format_}, output)
