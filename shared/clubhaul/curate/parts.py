"""Sort a catalog's blobs into one file for each package, so that later steps hold one package at a time."""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from clubhaul.catalog.blobs import Blob, scan_blobs
from clubhaul.documents import Object
from clubhaul.documents.reader import json_document

_BUFFER = 2**18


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
