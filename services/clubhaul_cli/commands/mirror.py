"""Look after the archives and mirrors that `catalog mirror` makes.

Examples:
  clubhaul mirror verify oci:archive
"""

from pathlib import Path
from typing import Annotated

import typer

from clubhaul.documents.text import counted
from clubhaul.errors import InputError
from clubhaul_cli.commands import command
from clubhaul_cli.output import TERMINAL, Format, Output, note, say, say_json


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
    from clubhaul_cli.connect.tools import find_crane

    unnamed = prune(target, keep, TERMINAL, find_crane, delete=yes)
    if output is Format.json:
        say_json({"images": unnamed, "deleted": yes})
        return
    for image in unnamed:
        say(image)
    count = counted(len(unnamed), "image")
    if yes:
        note(f"Deleted {count}.")
    else:
        note(f"No kept catalog names {count}. Nothing was deleted{'; --yes deletes those listed' * bool(unnamed)}.")


@command("verify")
def verify_command(
    archive: Annotated[str, typer.Argument(metavar="oci:FOLDER", help="The archive.")], output: Output = Format.text
) -> None:
    """Check every byte of an archive against its digests. It needs no registry. Exits with 1 if it is not sound.

    Examples:
      clubhaul mirror verify oci:archive
    """
    from clubhaul.mirror.layout import PREFIX, Layout, faults_of

    layout = Layout(Path(archive.removeprefix(PREFIX)))
    record = layout.record()
    try:
        faults = list(faults_of(layout))
    except InputError as error:
        faults = [str(error)]
    if output is Format.json:
        say_json({"ok": not faults, "problems": faults, "images": layout.refs, "earlier": sorted(record.earlier)})
    elif faults:
        say("\n".join([*faults, f"{archive} is not sound. Copy it again."]))
    else:
        needs = f" It needs {len(record.earlier)} from earlier archives in the mirror." * bool(record.earlier)
        say(f"{archive} is sound, and holds {len(layout.refs)} images.{needs}")
    raise typer.Exit(1 if faults else 0)
