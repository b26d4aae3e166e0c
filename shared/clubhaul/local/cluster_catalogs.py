"""ClusterCatalogs and Bundles, fetched from their sources by this machine, with the user's own logins."""

import asyncio
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from clubhaul.api import ClusterCatalog
from clubhaul.api.catalog import Curated
from clubhaul.api.source import ImageSource, Source
from clubhaul.catalog import Catalog
from clubhaul.curate import Rules, curate
from clubhaul.curate.folder import split
from clubhaul.curate.inputs import curated_rules
from clubhaul.curate.subset import write_curated
from clubhaul.digests import digest_of
from clubhaul.documents import Object
from clubhaul.errors import InputError, about
from clubhaul.kube import Ref
from clubhaul.local.charts import write_listed
from clubhaul.local.registry import open_images
from clubhaul.reporter import Reporter
from clubhaul.sources.fetch import Fetcher
from clubhaul.sources.images import CATALOG_LABEL, Images
from clubhaul.sources.settings import SourceSettings


class _UserFetcher(Fetcher):
    """It has no cluster."""

    def __init__(self, get: Callable[[Ref], Awaitable[Object | None]], namespace: str) -> None:
        super().__init__(SourceSettings.from_environment(), None, namespace)
        self._find = get

    async def _get(self, ref: Ref) -> Object | None:
        return await self._find(ref)

    async def _images(self, image: ImageSource) -> Images:
        return open_images()


@dataclass
class Downloads:
    """Each source is fetched once, into `scratch`. `get` finds the ConfigMaps and Secrets that sources name."""

    scratch: Path
    get: Callable[[Ref], Awaitable[Object | None]]
    namespace: str
    reporter: Reporter
    _loaded: dict[Path, Catalog] = field(default_factory=dict)

    def fetch(self, source: Source, label: str | None = None) -> Path:
        if not (folder := self._folder(source.to_object())).exists():
            asyncio.run(_UserFetcher(self.get, self.namespace).fetch(source, folder, folder_label=label))
        return folder

    def catalog(
        self, name: str, catalogs: Mapping[str, ClusterCatalog], installed: Rules, given: Mapping[str, Path]
    ) -> Path:
        """Its files. A catalog that has loaded on a cluster is read as it was then. `given` ones are not fetched."""
        if name in given:
            return given[name]
        if name not in catalogs:
            raise InputError(f"There is no ClusterCatalog {name}, or Curated ones follow each other. Correct that.")
        spec, origin = catalogs[name].spec.source, catalogs[name].status.resolved_source
        with about(f"The catalog {name}"):
            if spec.curated:
                others = {other: found for other, found in catalogs.items() if other != name}
                return self._curated(
                    self.catalog(spec.curated.from_, others, installed, given), spec.curated, installed
                )
            if spec.helm:
                if not (folder := self._folder(spec.helm.to_object())).exists():
                    write_listed(spec.helm, folder)
                return folder
            source = origin.as_source(spec) if origin else Source.model_validate(spec.to_object())
            return self.fetch(source, CATALOG_LABEL)

    def load(self, folder: Path) -> Catalog:
        if folder not in self._loaded:
            self._loaded[folder] = Catalog.load(folder)
            for problem in self._loaded[folder].problems[:5]:
                self.reporter.warn(problem)
        return self._loaded[folder]

    def _curated(self, source: Path, spec: Curated, installed: Rules) -> Path:
        packages = self.load(source).packages
        running = tuple(each for each in installed.installed if each.package in packages and spec.keep_installed_paths)
        curation = curate(packages, curated_rules(spec.to_object()) | Rules(installed=running), strict=False)
        parts = split(source, Path(tempfile.mkdtemp(dir=self.scratch)), lambda problem: None, curation.packages)
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        write_curated({name: part.path for name, part in parts.items()}, curation, folder)
        return folder

    def _folder(self, source: Object) -> Path:
        return self.scratch / digest_of(source).partition(":")[2]
