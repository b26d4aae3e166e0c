"""Arguments that the commands about one extension share."""

from typing import Annotated

import typer

Extension = Annotated[str, typer.Argument(metavar="NAME", help="The ClusterExtension.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the edit of the spec, for Git, and change nothing.")]
