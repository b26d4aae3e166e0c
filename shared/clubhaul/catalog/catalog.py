"""A loaded catalog: its packages, and how it ranks among other catalogs."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from clubhaul.catalog.blobs import read_blobs
from clubhaul.catalog.index import Indexer
from clubhaul.catalog.model import Package
from clubhaul.errors import InputError

NAME_LABEL = "olm.operatorframework.io/metadata.name"


@dataclass(frozen=True, eq=False)
class Catalog:
    name: str
    packages: Mapping[str, Package]
    priority: int = 0
    labels: Mapping[str, str] = field(default_factory=dict)
    problems: tuple[str, ...] = ()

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
        indexer = Indexer()
        for document in read_blobs(root, indexer.problems.append):
            indexer.add(document)
        packages = indexer.finish()
        if indexer.problems and all(package.problem for package in packages.values()):
            raise InputError(indexer.problems[0])
        return cls(name or root.resolve().stem, packages, priority, dict(labels or {}), tuple(indexer.problems))
