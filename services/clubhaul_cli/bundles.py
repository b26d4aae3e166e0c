"""What the commands that take a bundle's folder share."""

import re
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from clubhaul.catalog.model import Bundle
from clubhaul.content import Folder, require_folder
from clubhaul.documents import Object, read_documents
from clubhaul.errors import InputError, about
from clubhaul.render.formats import check_files, open_bundle

BundleFolder = Annotated[Path, typer.Argument(help="The bundle's folder.", show_default=False)]
ConfigFile = Annotated[
    Path | None,
    typer.Option("--config", help="A YAML or JSON file that holds config.inline, such as a chart's values."),
]
SystemNamespace = Annotated[str, typer.Option(envvar="CLUBHAUL_SYSTEM_NAMESPACE", help="Where Clubhaul is installed.")]
SYSTEM_NAMESPACE = "clubhaul-system"


class Checked(NamedTuple):
    files: Folder
    format: str
    facts: Bundle


def checked_bundle(folder: Path) -> Checked:
    require_folder(folder)
    with about(str(folder)):
        files = open_bundle(folder)
        return Checked(files, *check_files(files))


def check_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name):
        raise InputError(f"{name!r} cannot be a name. Use at most 63 lower-case letters, digits and dashes.")
    return name


def read_config(path: Path | None) -> Object:
    documents = list(read_documents(path)) if path else []
    if len(documents) > 1 or (documents and not isinstance(documents[0].value, dict)):
        raise InputError(f"{path} is not one mapping. Write in it what config.inline would hold.")
    return documents[0].value if documents else {}
