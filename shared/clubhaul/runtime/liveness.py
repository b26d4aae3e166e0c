"""Whether each service has an active replica, as its Lease tells a reader."""

import asyncio
from datetime import UTC, datetime
from typing import NamedTuple

from clubhaul.api.state import Services
from clubhaul.documents import Object
from clubhaul.documents.times import show_time
from clubhaul.kube import Kube, KubeError
from clubhaul.runtime.lease import lease_ref

# With what waits while each is stopped.
JOBS = {
    "catalog-watcher": "No catalog is refreshed.",
    "resolver": "Nothing is decided, and no event is signed.",
    "unpacker": "No new bundle is fetched.",
    "applier": "Nothing is installed or mended, and no operator's health is known.",
}


class Liveness(NamedTuple):
    active: bool
    message: str
    has_lease: bool = True


async def read_leases(kube: Kube, namespace: str) -> dict[str, Liveness]:
    leases = await asyncio.gather(*(kube.get(lease_ref(service, namespace)) for service in JOBS))
    return {service: _liveness(lease, namespace) for service, lease in zip(JOBS, leases, strict=True)}


async def read_services(kube: Kube, namespace: str) -> Services:
    cause = "Health is unknown, since nothing tells whether Clubhaul's services run."
    try:
        found = await read_leases(kube, namespace)
    except KubeError as error:
        if error.status != 403:
            raise
        return Services(
            unknown=f"{cause} Ask to read their Leases: the Role clubhaul-auditor in {namespace} grants that."
        )
    if not any(each.has_lease for each in found.values()):
        return Services(unknown=f"{cause} {namespace} has no Lease of theirs. Check CLUBHAUL_SYSTEM_NAMESPACE.")
    return Services({name: f"{each.message} {JOBS[name]}" for name, each in found.items() if not each.active})


def _liveness(lease: Object | None, namespace: str) -> Liveness:
    spec = (lease or {}).get("spec", {})
    if not (holder := (spec.get("holderIdentity") or "").rpartition("_")[0]):
        return Liveness(False, f"No replica is active in {namespace}.", bool(spec))
    renewed = datetime.fromisoformat(spec["renewTime"])
    if (datetime.now(UTC) - renewed).total_seconds() > spec["leaseDurationSeconds"]:
        return Liveness(False, f"{holder} last renewed its Lease at {show_time(renewed)}, too long ago by this clock.")
    return Liveness(True, f"{holder} is active.")
