"""Where a command finds the history: in an export or in the cluster's NATS, and in what was trimmed from it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from clubhaul.errors import ClubhaulError
from clubhaul_cli.arguments import Archives

if TYPE_CHECKING:
    from clubhaul.audit.history import History

T = TypeVar("T")


def read_history(
    export: Path | None, archives: Archives, read: Callable[["History"], Awaitable[T]], *, anchored: bool = False
) -> T:
    async def run() -> T:
        async with open_history(export, archives, anchored=anchored) as history:
            return await read(history)

    return asyncio.run(run())


async def doubts_of(history: "History") -> tuple[list[str], Mapping[int, str]]:
    """Anyone may have edited an export. This gives the warning, if one is due, and the flags of its events."""
    from clubhaul.audit.verify import Criteria

    if not history.exported or (found := await Criteria().verify(history, inputs=False)).verdict == "sound":
        return [], {}
    return [f"{found.summary[0]} `clubhaul audit verify` says more."], found.flags


@asynccontextmanager
async def open_history(
    export: Path | None, archives: Archives = None, *, anchored: bool = False
) -> AsyncIterator["History"]:
    from clubhaul.audit.archive import joined

    if export:
        with joined([*(archives or ()), export]) as history:
            yield history
        return
    async with _open_stream(anchored) as live:
        with joined(archives, live) if archives else nullcontext(live) as history:
            yield history


@asynccontextmanager
async def _open_stream(anchored: bool) -> AsyncIterator["History"]:
    from clubhaul.bus.history import StreamHistory
    from clubhaul.kube.audit import AnchorStore
    from clubhaul_cli.connect.cluster import open_bus, open_kube, system_namespace

    async with open_bus() as bus, AsyncExitStack() as exits:
        if not anchored:
            yield await StreamHistory.open(bus)
            return
        try:
            anchors = AnchorStore(await exits.enter_async_context(open_kube()), system_namespace())
            await anchors.read()
        except ClubhaulError as error:
            history = await StreamHistory.open(bus, unanchored=str(error))
        else:
            history = await StreamHistory.open_anchored(bus, anchors.read)
        yield history
