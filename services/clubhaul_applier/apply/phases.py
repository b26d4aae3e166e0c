"""The order in which objects are applied. A phase starts when the one before it is healthy."""

import asyncio
from collections.abc import Awaitable, Iterable
from itertools import groupby
from typing import TypeVar

from clubhaul.documents import Object
from clubhaul.render.manifests import API_SERVICE, CRD, RBAC, WEBHOOKS, Kind, kind_of
from clubhaul.render.registry.operator_condition import CONDITION

_ORDER: dict[str, set[Kind]] = {
    "namespaces": {("", "Namespace")},
    "policies": {
        ("networking.k8s.io", "NetworkPolicy"),
        ("policy", "PodDisruptionBudget"),
        ("scheduling.k8s.io", "PriorityClass"),
        ("", "LimitRange"),
        ("", "ResourceQuota"),
    },
    "accounts": {("", "ServiceAccount")},
    "configuration": {("", "Secret"), ("", "ConfigMap"), CONDITION},
    "storage": {("storage.k8s.io", "StorageClass"), ("", "PersistentVolume"), ("", "PersistentVolumeClaim")},
    "CRDs": {CRD},
    "roles": {(RBAC, "ClusterRole"), (RBAC, "Role")},
    "bindings": {(RBAC, "ClusterRoleBinding"), (RBAC, "RoleBinding")},
    "services": {("", "Service")},
    # Other kinds go here too: their CRDs exist by then, and a workload may need them to start.
    "workloads": set(),
    "webhooks": WEBHOOKS,
    # One that is down breaks discovery for everyone, so it comes last and is removed first.
    "API services": {API_SERVICE},
}
NAMES = list(_ORDER)
WORKLOADS = NAMES.index("workloads")
_PHASE = {kind: place for place, kinds in enumerate(_ORDER.values()) for kind in kinds}
# How many objects of one extension are sent at once.
_AT_ONCE = 8
T = TypeVar("T")


def phase_of(kind: Kind) -> int:
    return _PHASE.get(kind, WORKLOADS)


def in_phases(objects: Iterable[Object]) -> list[list[Object]]:
    def place(obj: Object) -> int:
        return phase_of(kind_of(obj))

    return [list(members) for _, members in groupby(sorted(objects, key=place), place)]


async def together(calls: Iterable[Awaitable[T]]) -> list[T]:
    """A few at a time. The first error is raised once all have ended, so that no write goes on unrecorded behind it."""
    queue, results, errors = enumerate(calls), dict[int, T](), dict[int, Exception]()

    async def work() -> None:
        for place, call in queue:
            try:
                results[place] = await call
            except Exception as error:
                errors[place] = error
            # A call may end without waiting for anything, and the Lease must be renewed meanwhile.
            await asyncio.sleep(0)

    await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
    if errors:
        raise errors[min(errors)]
    return [results[place] for place in range(len(results))]
