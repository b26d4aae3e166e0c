"""The feed of a Curated catalog: another catalog's snapshot, cut by the filters and by what is installed."""

import asyncio
from collections.abc import Iterable, Mapping
from pathlib import Path

from clubhaul.api import ClusterCatalog
from clubhaul.api.catalog import CuratedOrigin, Origin
from clubhaul.bus.snapshots import Snapshots
from clubhaul.catalog.snapshot import decode_snapshot
from clubhaul.curate import Rules, Running, curate
from clubhaul.curate.inputs import curated_rules
from clubhaul.curate.subset import write_curated
from clubhaul.digests import digest_of
from clubhaul.documents.text import did_you_mean
from clubhaul.errors import ClubhaulError, InputError
from clubhaul.versions import parse_range
from clubhaul_catalog_watcher.serve.sync import Syncer


class BlockedError(InputError):
    """Trying again is no use until someone changes a spec."""


def followed_name(catalog: ClusterCatalog, catalogs: Mapping[str, ClusterCatalog]) -> str:
    chain, link = [catalog.name], catalog.spec.source.curated
    while link:
        chain.append(link.from_)
        if link.from_ in chain[:-1]:
            raise BlockedError(
                f"Curated catalogs follow each other in a cycle: {' -> '.join(chain)}. Change one of their from fields."
            )
        link = catalogs[link.from_].spec.source.curated if link.from_ in catalogs else None
    return chain[1]


def followed(catalog: ClusterCatalog, catalogs: Mapping[str, ClusterCatalog]) -> ClusterCatalog:
    """The catalog that a Curated one follows."""
    if (source := catalogs.get(name := followed_name(catalog, catalogs))) is None:
        close = did_you_mean(name, catalogs.keys() - {catalog.name})
        raise ClubhaulError(f"There is no ClusterCatalog {name} to curate.{close} Create it, or correct curated.from.")
    if not source.available:
        raise ClubhaulError(f"The catalog {source.name} is Unavailable. Make it Available, with hidden: true.")
    if not source.status.snapshot:
        raise ClubhaulError(f"The catalog {source.name} has not loaded yet. See its status.")
    return source


class CuratedFeed:
    def __init__(
        self,
        catalog: ClusterCatalog,
        source: ClusterCatalog,
        installed: Iterable[Running],
        syncer: Syncer,
        indexes: Snapshots,
    ) -> None:
        spec = catalog.spec.source.curated
        assert spec is not None
        self._source, self._snapshot = source.name, source.status.snapshot or ""
        self._installed = tuple(installed) if spec.keep_installed_paths else ()
        self._filters, self._syncer, self._indexes = curated_rules(spec.to_object()), syncer, indexes
        for keep in self._filters.keep:
            try:
                parse_range(keep.version)
            except InputError as error:
                raise BlockedError(f"The version of {keep.package} cannot be read: {error}") from None

    async def peek(self) -> Origin:
        return (await self._inputs())[0]

    async def _inputs(self) -> tuple[Origin, Rules, dict[str, str]]:
        snapshot = decode_snapshot(await self._syncer.store.get(self._snapshot))
        installed = tuple(running for running in self._installed if running.package in snapshot.packages)
        rules = self._filters | Rules(installed=installed)
        origin = {"from": self._source, "snapshot": self._snapshot, "rules": digest_of(rules)}
        return Origin(type="Curated", curated=CuratedOrigin.model_validate(origin)), rules, snapshot.contents

    async def fetch(self, origin: Origin | None, folder: Path) -> tuple[Origin, list[str]]:
        current, rules, contents = await self._inputs()
        packages = await self._indexes.load(self._snapshot)
        # A package that leaves the source must not stop the upgrades of the others.
        curation = await asyncio.to_thread(curate, packages, rules, strict=False)
        needed = {name: contents[name] for name in ("", *curation.packages) if name in contents}
        if not set(curation.packages) <= set(needed):
            raise ClubhaulError(f"The catalog {self._source} has not loaded yet. See its status.")
        cache = self._syncer.cache
        with cache.holding(needed.values()):
            await self._syncer.fetch(needed.values())
            await asyncio.to_thread(write_curated, {n: cache.path(d) for n, d in needed.items()}, curation, folder)
        return current, list(curation.warnings)
