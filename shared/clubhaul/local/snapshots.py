"""What a cluster's catalogs say beside their indexes. It is read from the blobs that their snapshots name."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, suppress

import msgspec

from clubhaul.bus import Bus
from clubhaul.bus.store import Store
from clubhaul.catalog import Package
from clubhaul.catalog.blobs import Blob
from clubhaul.catalog.descriptions import About, describe
from clubhaul.catalog.snapshot import decode_snapshot
from clubhaul.digests import digest_of, short
from clubhaul.local.cache import cache_folder, write_atomically

# NATS is reached only if it turns out to be needed.
OpenBus = Callable[[], AbstractAsyncContextManager[Bus]]
_AT_ONCE = 8


async def blobs_of(store: Store, snapshot: str, package: str) -> list[Blob]:
    content = decode_snapshot(await store.get(snapshot)).contents.get(package)
    return await _read(store, content) if content else []


async def descriptions(store: Store, catalog: str, snapshot: str, packages: Mapping[str, Package]) -> dict[str, About]:
    """By package. The user's cache holds them by the digest of the blobs, so only changed packages are fetched."""
    contents = {name: d for name, d in decode_snapshot(await store.get(snapshot)).contents.items() if name in packages}
    known: dict[str, About] = {}
    file = short(digest_of(catalog), 32)
    with suppress(OSError, msgspec.DecodeError):
        known = msgspec.json.decode((cache_folder("descriptions") / file).read_bytes(), type=dict[str, About])
    missing = [name for name, content in contents.items() if content not in known]
    queue = iter(missing)

    async def work() -> None:
        for name in queue:
            known[contents[name]] = describe(await _read(store, contents[name]), [packages[name]]).get(name, About())

    await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
    if missing:
        with suppress(OSError):
            write_atomically(
                cache_folder("descriptions") / file, msgspec.json.encode({d: known[d] for d in contents.values()})
            )
    return {name: known[content] for name, content in contents.items()}


async def _read(store: Store, content: str) -> list[Blob]:
    return [Blob.parse(line) for line in (await store.get(content)).split(b"\n") if line]
