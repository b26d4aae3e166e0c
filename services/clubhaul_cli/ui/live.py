"""The running cluster, as the page reads it. The page outlasts a restart of NATS or of the API server."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import TypeVar

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.api.state import AT_WORK, Services
from clubhaul.audit.history import History
from clubhaul.bus import Bus
from clubhaul.bus.history import StreamHistory
from clubhaul.cluster.state import Catalogs, State, read_state
from clubhaul.errors import ClubhaulError
from clubhaul.kube import Kube
from clubhaul.runtime.liveness import read_services
from clubhaul_cli.connect.cluster import open_bus, open_kube, system_namespace
from clubhaul_cli.extension.explanation import trusts_of
from clubhaul_cli.output import TERMINAL

T = TypeVar("T")
_CLUSTER_SECONDS = 5


@dataclass(frozen=True)
class Cluster:
    """What the API server says now."""

    extensions: Sequence[ClusterExtension] = ()
    catalogs: Sequence[ClusterCatalog] = ()
    services: Services = AT_WORK
    # What SourcePolicies say of the one extension that was asked for.
    trust: Sequence[str] = ()
    # Why it cannot be read. Someone may be allowed to read NATS and not the cluster.
    problem: str = ""


class Connections:
    def __init__(self) -> None:
        self._bus: Bus | None = None
        self._kube: Kube | None = None
        self._bus_exits, self._kube_exits = AsyncExitStack(), AsyncExitStack()
        self._bus_lock, self._kube_lock = asyncio.Lock(), asyncio.Lock()

    async def bus(self) -> Bus:
        async with self._bus_lock:
            if self._bus is None or not self._bus.client.is_connected:
                await self._bus_exits.aclose()
                self._bus = await self._bus_exits.enter_async_context(open_bus())
            return self._bus

    async def history(self) -> History:
        return await StreamHistory.open(await self.bus())

    async def cluster(self, name: str = "") -> Cluster:
        """With a name, only that extension is read."""
        found = await self._ask(lambda kube: _read(kube, name))
        return Cluster(problem=found) if isinstance(found, str) else found

    async def state(self, catalogs: Catalogs) -> State | str:
        """All that the resolver sees."""
        quiet = TERMINAL._replace(note=lambda _: None)
        return await self._ask(lambda kube: read_state(kube, catalogs, system_namespace(), quiet))

    async def _ask(self, read: Callable[[Kube], Awaitable[T]]) -> T | str:
        """Returns the reason if there is no answer."""
        try:
            async with asyncio.timeout(_CLUSTER_SECONDS):
                async with self._kube_lock:
                    self._kube = self._kube or await self._kube_exits.enter_async_context(Kube.connect())
                return await read(self._kube)
        except ClubhaulError as error:
            return str(error)
        except TimeoutError:
            return f"It gave no answer in {_CLUSTER_SECONDS} s."
        except (ValueError, LookupError, TypeError):
            return "Its answer cannot be read. Check that the kubeconfig names a cluster."

    async def close(self) -> None:
        await self._bus_exits.aclose()
        await self._kube_exits.aclose()


async def read_context() -> Cluster:
    """For the fleet, over a connection of its own."""
    async with open_kube() as kube:
        return await _read(kube, "")


async def _read(kube: Kube, name: str) -> Cluster:
    catalogs, trust = await kube.read_all(ClusterCatalog), []
    if name:
        # Unlike a read by name, this takes any text.
        extensions = [found for found in await kube.read_all(ClusterExtension) if found.name == name]
        trust = [said.message for found in extensions for said in (await trusts_of(kube, found)).values()]
    else:
        extensions = await kube.read_all(ClusterExtension)
    return Cluster(extensions, catalogs, await read_services(kube, system_namespace()), trust)
