"""Write a catalog as a folder: `<package>/catalog.json`, one blob a line, the same bytes for the same blobs."""

import contextlib
import re
import shutil
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from clubhaul.catalog.blobs import Blob, scan_blobs
from clubhaul.digests import canonical
from clubhaul.documents import Object
from clubhaul.documents.reader import json_document
from clubhaul.errors import InputError

FILE = "catalog.json"
# opm reads every file but this one, so it can carry the mark.
_MARKED = ".indexignore"
_MARK = "# Written by Clubhaul, which replaces each catalog.json here when it writes this folder again.\n"
ORDER = {"olm.package": 0, "olm.channel": 1, "olm.bundle": 2, "olm.deprecations": 3}
_BUFFER = 2**18


def write_package(folder: Path, package: str, blobs: Iterable[Object]) -> None:
    """Blobs of no package, whose name is empty, go into the folder itself."""
    if package and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,252}", package):
        raise InputError(f"The package name {package[:80]!r} cannot name a folder. Use letters, digits and dashes.")
    lines = {(ORDER.get(blob["schema"], len(ORDER)), str(blob.get("name")), canonical(blob)) for blob in blobs}
    (folder / package).mkdir(parents=True, exist_ok=True)
    with (folder / package / FILE).open("wb") as file:
        file.writelines(line + b"\n" for _, _, line in sorted(lines))


def check_replaceable(target: Path) -> None:
    """Only a folder that Clubhaul wrote may lose files."""
    if not target.exists() or (target.is_dir() and not any(path.name != ".git" for path in target.iterdir())):
        return
    mark = target / _MARKED
    if not mark.is_file() or _MARK.strip() not in mark.read_text("utf-8", "replace"):
        raise InputError(f"{target} already holds files that Clubhaul did not write. Name a new or an empty folder.")


def mark_folder(target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    if not (target / _MARKED).exists():
        (target / _MARKED).write_text(_MARK)


def replace_folder(written: Path, target: Path) -> None:
    """Copy a finished catalog into place, over the one that is there. Other files stay."""
    check_replaceable(target)
    mark_folder(target)
    for new in written.rglob(FILE):
        (place := target / new.relative_to(written)).parent.mkdir(exist_ok=True)
        shutil.copyfile(new, place)
    for old in [*target.glob(FILE), *target.glob(f"*/{FILE}")]:
        if not (written / old.relative_to(target)).exists():
            old.unlink()
            with contextlib.suppress(OSError):
                old.parent.rmdir()


@dataclass
class Part:
    path: Path
    # The file and line that each blob came from.
    origins: list[tuple[str, int]] = field(default_factory=list)

    def blobs(self) -> Iterator[Blob]:
        with self.path.open("rb", _BUFFER) as lines:
            for line, origin in zip(lines, self.origins, strict=True):
                yield Blob.parse(line, *origin)


def read_part(path: Path) -> Iterator[Object]:
    with path.open("rb", _BUFFER) as lines:
        yield from (json_document(line, "A package", number).value for number, line in enumerate(lines, 1))


def split(
    root: Path, folder: Path, report: Callable[[str], None], only: Container[str] | None = None
) -> dict[str, Part]:
    """Blobs of no package go under the empty name. Files are numbered, since package names are untrusted."""
    parts: dict[str, Part] = {}
    for package, blobs in groupby(scan_blobs(root, report), lambda blob: blob.package):
        if only is not None and package not in only:
            continue
        part = parts.setdefault(package, Part(folder / str(len(parts))))
        with part.path.open("ab", _BUFFER) as file:
            for blob in blobs:
                file.write(blob.json_line())
                file.write(b"\n")
                part.origins.append((blob.source, blob.line))
    return parts
