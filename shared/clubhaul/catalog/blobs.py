"""Find a catalog's files and read its blobs, with text fields as they were typed."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from clubhaul.documents import Document, Object, read_documents
from clubhaul.errors import InputError


def catalog_files(root: Path) -> list[Path]:
    """The files of a catalog in order, less what `.indexignore` files exclude."""
    if root.is_file():
        return [root]
    if not root.is_dir():
        raise InputError(f"{root} does not exist. Name a catalog file or folder.")
    ignores: list[tuple[Path, Any]] = []
    found: list[Path] = []
    for directory, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if name != ".git")
        here = Path(directory)
        if ".indexignore" in names:
            from pathspec import GitIgnoreSpec

            lines = (here / ".indexignore").read_text("utf-8-sig", "replace").splitlines()
            ignores.append((here, GitIgnoreSpec.from_lines(lines)))
        found += [here / n for n in sorted(names) if n != ".indexignore" and not _ignored(here / n, ignores)]
    return found


def _ignored(path: Path, ignores: list[tuple[Path, Any]]) -> bool:
    for folder, spec in reversed(ignores):
        if path.is_relative_to(folder) and (verdict := spec.check_file(path.relative_to(folder)).include) is not None:
            return bool(verdict)
    return False


def read_blobs(root: Path, report: Callable[[str], None]) -> Iterator[Document]:
    """Yield every blob. What cannot be read is reported, and reading goes on with the next file."""
    for path in catalog_files(root):
        try:
            for document in read_documents(path, str(path.relative_to(root)) if path != root else str(path)):
                if isinstance(document.value, dict) and isinstance(document.value.get("schema"), str):
                    _keep_text(document)
                    yield document
                else:
                    report(f"{document.where}: this has no schema. Add one, or list the file in .indexignore.")
        except InputError as error:
            report(str(error))


def package_of(blob: Object) -> str:
    name = blob.get("name" if blob["schema"] == "olm.package" else "package")
    return name if isinstance(name, str) else ""


def _keep_text(document: Document) -> None:
    blob = document.value
    document.keep_text(blob, "name", "package", "defaultChannel")
    for entry in _mappings(blob.get("entries")):
        document.keep_text(entry, "name", "replaces", "skipRange", "message")
        document.keep_text(entry.get("skips"))
        document.keep_text(entry.get("reference"), "name")
    for item in _mappings(blob.get("properties")):
        if str(item.get("type")).startswith(("olm.", "clubhaul.")):
            keys = ("packageName", "version", "versionRange", "release", "label", "minKubeVersion")
            document.keep_text(item.get("value"), *keys)


def _mappings(value: Any) -> list[Object]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
