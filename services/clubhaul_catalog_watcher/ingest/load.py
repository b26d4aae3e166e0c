"""Turn a catalog's files into a snapshot, holding one package in memory at a time."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from clubhaul.bus.store import Store
from clubhaul.catalog import Package
from clubhaul.catalog.index import Indexer
from clubhaul.catalog.snapshot import FORMAT, Snapshot
from clubhaul.catalog.validate import package_errors
from clubhaul.content import file_digest
from clubhaul.curate.folder import Part, split
from clubhaul.digests import canonical, digest
from clubhaul.documents.reader import most_values
from clubhaul.errors import InputError
from clubhaul_catalog_watcher.serve.sync import for_each

_SMALL = 2**18
# Of all indexes together, which the resolver holds in memory. Text counts by its length too.
MAX_INDEX_VALUES = 10_000_000
_BYTES_A_VALUE = 64


class UnreadableError(InputError):
    """These files hold no catalog, and reading them again would not change that."""


@dataclass(frozen=True)
class Loaded:
    snapshot: Snapshot
    # Each object that the snapshot names, by its digest.
    files: dict[str, Path]
    problems: list[str]
    # The digest of the index, by that of the blobs, of each package that has no problem.
    valid: dict[str, str]
    # How many values each index has, by its digest.
    values: dict[str, int] = field(default_factory=dict)


def load(root: Path, scratch: Path, valid: Mapping[str, str] = {}, values: Mapping[str, int] = {}) -> Loaded:
    """Packages that an earlier load found `valid` are not indexed again, and their indexes are not in `files`."""
    loaded = Loaded(Snapshot(FORMAT, {}, {}), {}, [], {})
    usable = False
    for name, part in sorted(split(root, scratch, loaded.problems.append).items()):
        content = loaded.snapshot.contents[name] = file_digest(part.path)
        loaded.files[content] = part.path
        if content in valid:
            loaded.snapshot.packages[name] = loaded.valid[content] = valid[content]
            loaded.values[valid[content]] = values.get(valid[content], 0)
            usable = True
            continue
        package, problems = _index(name, part)
        loaded.problems.extend(problems)
        if package:
            usable = usable or not package.problem
            index = loaded.snapshot.packages[name] = digest(data := canonical(package))
            loaded.files[index] = part.path.with_suffix(".index")
            loaded.files[index].write_bytes(data)
            loaded.values[index] = most_values(data) + len(data) // _BYTES_A_VALUE
            loaded.valid.update({} if problems else {content: index})
    if sum(loaded.values.values()) > MAX_INDEX_VALUES:
        raise UnreadableError(f"Its channels and properties pass the limit of {MAX_INDEX_VALUES:,} values. Split it.")
    if not usable:
        raise UnreadableError((*loaded.problems, "It holds no package. Check that the source is a catalog.")[0])
    return loaded


def _index(name: str, part: Part) -> tuple[Package | None, list[str]]:
    indexer = Indexer()
    for blob in part.blobs():
        indexer.add(blob)
    package = indexer.finish().get(name)
    # What opm would refuse is served all the same.
    faults = package_errors(name, indexer.parts[name]) if package and not package.problem else ()
    return package, [*indexer.problems, *(f"Package {name}, {where}: {fault}" for where, fault in faults)]


async def save(store: Store, loaded: Loaded, held: Snapshot | None) -> str:
    """Store what `held` does not share. The manifest goes last, so that it is there only when all of it is."""
    streaming = asyncio.Lock()

    async def put(name: str) -> None:
        if (path := loaded.files[name]).stat().st_size <= _SMALL:
            await store.put(path.read_bytes())
            return
        # Streaming takes several MiB for its window, so only one file is streamed at a time.
        async with streaming:
            with path.open("rb") as file:
                await store.put_file(file)

    await for_each(sorted(loaded.snapshot.objects() - (held.objects() if held else set())), put)
    return await store.put(canonical(loaded.snapshot))
