from pathlib import Path
from typing import Annotated

import typer

from clubhaul_cli.arguments import Overwrite
from clubhaul_cli.output import Format, Output


def command(
    source: Annotated[str, typer.Argument(help="The catalog: a folder, a file, an image, or oci:FOLDER.")],
    target: Annotated[str, typer.Argument(help="A registry, as host[:port][/path], or oci:FOLDER.")],
    name: Annotated[
        str, typer.Option(metavar="REPOSITORY:TAG", help="The catalog's name there. By default, after the source.")
    ] = "",
    settings: Annotated[
        Path | None, typer.Option(help="Write the ClusterCatalog and the nodes' mirror settings to this folder.")
    ] = None,
    jobs: Annotated[int, typer.Option(min=1, max=64, help="How many images to copy at once.")] = 4,
    output: Output = Format.text,
    since: Annotated[
        str,
        typer.Option(metavar="PARCEL", help="Leave out what this parcel brought: its folder, or its clubhaul.json."),
    ] = "",
    overwrite: Overwrite = False,
) -> None:
    """Copy a catalog with its bundle and related images, keeping digests and skipping what is there.

    The catalog goes last, and only when every image has arrived. Exits with 1 when one did not.

    Examples:
      clubhaul catalog mirror ./curated mirror.example/operators --settings ./settings
      clubhaul catalog mirror ./curated oci:parcel
    """
    from clubhaul_cli.mirror.report import report
    from clubhaul_cli.mirror.run import mirror

    result = mirror(source, target, name, jobs, settings_wanted=settings is not None, since=since, overwrite=overwrite)
    report(result, settings, output)
    raise typer.Exit(0 if result.catalog else 1)
