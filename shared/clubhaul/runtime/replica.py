"""One running service, as probes and metrics see it."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import nats.errors
from pydantic import ValidationError

from clubhaul.api import ClusterCatalog, ClusterExtension, state
from clubhaul.api.extension import ExtensionStatus
from clubhaul.api.model import Resource
from clubhaul.bus.streams import DEAD_LETTERS, EVENTS
from clubhaul.bus.usage import usage
from clubhaul.errors import ClubhaulError
from clubhaul.kube import Kube, Ref
from clubhaul.runtime import metrics
from clubhaul.runtime.delivery import durables
from clubhaul.runtime.lease import Lease
from clubhaul.runtime.liveness import read_services
from clubhaul.runtime.queue import WorkQueue
from clubhaul.runtime.service import Service

# It reads every extension and catalog anyway, so it alone reports on them.
_REPORTER = "resolver"
R = TypeVar("R", bound=Resource)


@dataclass(frozen=True)
class Replica:
    service: Service
    queue: WorkQueue
    lease: Lease

    async def trouble(self) -> str:
        """Why this replica is not ready, or nothing."""
        if self.lease.trouble:
            return self.lease.trouble
        bus = self.service.context.bus
        with suppress(nats.errors.Error, TimeoutError):
            if bus.client.is_connected:
                await bus.client.jetstream(timeout=3).stream_info(EVENTS)
                return ""
        return f"JetStream at {bus.settings.address} does not answer."

    async def measure(self) -> None:
        """What cannot be read now keeps its last reading, so that an outage does not reset alerts."""
        name, active = self.service.NAME, self.lease.held.is_set()
        metrics.ACTIVE.set(name, [({}, active)])
        metrics.READY.set(name, [({}, not await self.trouble())])
        metrics.QUEUE_DEPTH.set(name, [({}, self.queue.depth if active else 0)])
        for part in (
            (self._measure_bus, self._measure_cluster) if active and name == _REPORTER else (self._measure_bus,)
        ):
            with suppress(ClubhaulError, nats.errors.Error, TimeoutError):
                await asyncio.wait_for(part(), 4)

    async def _measure_bus(self) -> None:
        name, bus = self.service.NAME, self.service.context.bus
        if not bus.client.is_connected:
            return
        consumers = [await bus.jetstream.consumer_info(EVENTS, durable) for durable in durables(type(self.service))]
        metrics.CONSUMER_LAG.set(name, [({"consumer": c.name}, c.num_pending or 0) for c in consumers])
        if name == _REPORTER:
            metrics.DEAD_LETTERS.set(name, [({}, (await bus.jetstream.stream_info(DEAD_LETTERS)).state.messages)])
            stores = [({"store": found.store}, found) for found in await usage(bus.jetstream, bus.settings)]
            metrics.STORAGE_USED.set(name, [(labels, found.used) for labels, found in stores])
            metrics.STORAGE_LIMIT.set(name, [(labels, found.limit) for labels, found in stores])
            metrics.STORAGE_DAYS_LEFT.set(name, [(k, s.days_left) for k, s in stores if s.days_left is not None])

    async def _measure_cluster(self) -> None:
        context = self.service.context
        await measure_cluster(context.kube, _REPORTER, context.settings.system_namespace)


async def measure_cluster(kube: Kube, service: str, namespace: str) -> None:
    found, services = await _readable(kube, ClusterExtension), await read_services(kube, namespace)
    extensions = {extension.name: extension.status for extension in found}
    catalogs = await _readable(kube, ClusterCatalog)
    metrics.CATALOG_STALE.set(service, [({"catalog": c.name}, bool(state.failing(c.status))) for c in catalogs])
    known = [extension for extension in found if state.health_of(extension, services).state != "unknown"]
    metrics.EXTENSION_READY.set(service, [({"extension": e.name}, state.is_ready(e)) for e in known])
    metrics.PIVOT_STUCK.set(service, [({"extension": n}, bool(state.stuck(s))) for n, s in extensions.items()])
    versioned = [({"extension": name} | _installed(status), status) for name, status in extensions.items()]
    for gauge, judge in (
        (metrics.EXTENSION_UNHEALTHY, state.unhealthy),
        (metrics.EXTENSION_DEPRECATED, state.deprecated),
        (metrics.EXTENSION_UNSUPPORTED, state.unsupported),
    ):
        gauge.set(service, [(labels, bool(judge(status))) for labels, status in versioned])
    watched = [(labels, s.install.operands if s.install else None) for labels, s in versioned]
    metrics.OPERANDS_NOT_READY.set(
        service,
        [
            (labels | {"resources": ", ".join(o.not_ready[:3] if o else ())}, o.not_ready_count if o else 0)
            for labels, o in watched
        ],
    )
    metrics.EXTENSION_BEHIND.set(
        service, [(labels | {"newest": state.newest(s)}, bool(state.behind(s))) for labels, s in versioned]
    )


def _installed(status: ExtensionStatus) -> dict[str, str]:
    target = status.install.target if status.install else None
    return {"package": target.package if target else "", "version": target.version if target else ""}


async def _readable(kube: Kube, resource: type[R]) -> list[R]:
    """One that cannot be read does not cost the readings of the others."""
    found = []
    async for page in kube.pages(Ref.to(resource), limit=100):
        for obj in page["items"]:
            with suppress(ValidationError):
                found.append(resource.model_validate(obj))
    return found
