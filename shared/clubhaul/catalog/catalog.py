"""A loaded catalog: its packages, and how it ranks among other catalogs."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from clubhaul.catalog.blobs import Blob, scan_blobs
from clubhaul.catalog.index import Indexer
from clubhaul.catalog.model import Package
from clubhaul.documents import Document, Object
from clubhaul.errors import InputError

NAME_LABEL = "olm.operatorframework.io/metadata.name"


@dataclass(frozen=True, eq=False)
class Catalog:
    name: str
    packages: Mapping[str, Package]
    priority: int = 0
    labels: Mapping[str, str] = field(default_factory=dict)
    problems: tuple[str, ...] = ()

    @property
    def unread(self) -> tuple[str, ...]:
        """The problems that belong to no package, such as a file that is not YAML."""
        set_aside = tuple(package.problem for package in self.packages.values() if package.problem)
        return tuple(problem for problem in self.problems if not problem.endswith(set_aside))

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        name: str | None = None,
        priority: int = 0,
        labels: Mapping[str, str] | None = None,
    ) -> "Catalog":
        """Read a file or a folder. Faults go into `problems`, unless they leave nothing to read."""
        root = Path(path)
        indexer = index_files(root)
        packages = indexer.finish()
        if indexer.problems and all(package.problem for package in packages.values()):
            raise InputError(indexer.problems[0])
        return cls(
            name or (root.resolve().name if root.is_dir() else root.stem),
            packages,
            priority,
            dict(labels or {}),
            tuple(indexer.problems),
        )

    @classmethod
    def from_blobs(
        cls,
        blobs: Iterable[Object | Blob],
        *,
        name: str = "catalog",
        priority: int = 0,
        labels: Mapping[str, str] | None = None,
    ) -> "Catalog":
        """Index blobs that are held in memory."""
        indexer = index_blobs(blobs, name)
        return cls(name, indexer.finish(), priority, dict(labels or {}), tuple(indexer.problems))


def index_files(root: Path) -> Indexer:
    indexer = Indexer()
    for blob in scan_blobs(root, indexer.problems.append, whole=False):
        indexer.add(blob)
    return indexer


def index_blobs(blobs: Iterable[Object | Blob], source: str) -> Indexer:
    indexer = Indexer()
    for number, blob in enumerate(blobs, 1):
        try:
            indexer.add(blob if isinstance(blob, Blob) else Blob.of(Document(blob, source, number)))
        except InputError as error:
            indexer.problems.append(str(error))
    return indexer
