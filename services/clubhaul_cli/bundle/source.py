"""A bundle argument: a folder, an image, or a package and version in a catalog."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from clubhaul.catalog.model import Bundle
from clubhaul.content import Folder, require_folder
from clubhaul.documents import Object, read_documents
from clubhaul.documents.keys import field_name
from clubhaul.errors import InputError, about
from clubhaul.render.formats import check_files, open_bundle
from clubhaul_cli.arguments import image_in


class Checked(NamedTuple):
    files: Folder
    format: str
    facts: Bundle


def locate(source: str | Path, catalogs: list[str] | None) -> Path:
    """The bundle's folder. What is not on disk already is put into the cache."""
    text = str(source)
    # A package's own folder may lie here, and is no bundle.
    if Path(text).exists() and not (catalogs and "/" not in text and not Path(text, "manifests").exists()):
        require_folder(Path(text))
        return Path(text)
    if image := image_in(text):
        from clubhaul_cli.bundle.cache import pull_all

        return pull_all([image])[image]
    if (catalogs or "@" in text) and not text.startswith((".", "/")):
        from clubhaul_cli.bundle.catalog_entry import folder_of

        return folder_of(text, catalogs)
    raise InputError(f"{text} is not a folder. Name one, an image as host/name:tag, or package@version in a catalog.")


def checked_bundle(folder: Path, label: str = "", *, authored: bool = False) -> Checked:
    """`label` is what errors call it."""
    require_folder(folder)
    with about(label or str(folder)):
        files = open_bundle(folder, authored=authored)
        return Checked(files, *check_files(files))


def open_source(source: str | Path, catalogs: list[str] | None) -> Checked:
    folder = locate(source, catalogs)
    return checked_bundle(folder, str(source), authored=folder == Path(source))


def check_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name):
        raise InputError(f"{name!r} cannot be a name. Use at most 63 lower-case letters, digits and dashes.")
    return name


def read_config(path: Path | None) -> Object:
    """Several documents are merged, as by Helm."""
    config: Object = {}
    for document in read_documents(path) if path else ():
        if document.steps or not isinstance(document.value, dict):
            raise InputError(f"{document.where}: this is not a mapping. Write what config.inline would hold.")
        for steps, line in document.outline.repeats:
            raise InputError(f"{path}, line {line}: the key {field_name(steps)} is given twice. Remove one.")
        config = _merged(config, document.value)
    return config


def _merged(earlier: Any, later: Any) -> Any:
    if not isinstance(earlier, dict) or not isinstance(later, dict):
        return later
    return earlier | {key: _merged(earlier.get(key), value) for key, value in later.items()}
