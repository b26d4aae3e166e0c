"""Catalog snapshots from the object store. Packages that snapshots share are fetched and held once."""

import asyncio
from collections.abc import Collection

from clubhaul.bus.store import Store
from clubhaul.catalog import Package
from clubhaul.catalog.providers import forget_providers
from clubhaul.catalog.snapshot import decode_package, decode_snapshot


class Snapshots:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._packages: dict[str, Package] = {}
        self._snapshots: dict[str, tuple[set[str], dict[str, Package]]] = {}

    async def load(self, digest: str) -> dict[str, Package]:
        if digest not in self._snapshots:
            indexes = decode_snapshot(await self._store.get(digest)).packages
            earlier = {package.name: package for package in self._packages.values()}
            missing = sorted(name for name, index in indexes.items() if index not in self._packages)
            for start in range(0, len(missing), 16):
                batch = missing[start : start + 16]
                found = await asyncio.gather(*(self._store.get(indexes[name]) for name in batch))
                for name, data in zip(batch, found, strict=True):
                    self._packages[indexes[name]] = decode_package(data, earlier.get(name))
            self._snapshots[digest] = set(indexes.values()), {name: self._packages[i] for name, i in indexes.items()}
        return self._snapshots[digest][1]

    def keep_only(self, digests: Collection[str]) -> None:
        if dropped := set(self._snapshots) - set(digests):
            for digest in dropped:
                forget_providers(self._snapshots.pop(digest)[1])
            used = set().union(*(indexes for indexes, _ in self._snapshots.values()))
            self._packages = {digest: package for digest, package in self._packages.items() if digest in used}
