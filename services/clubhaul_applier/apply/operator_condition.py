"""Clubhaul's side of the OperatorCondition API: serve it, acknowledge what an operator says, and heed it."""

import asyncio
from contextlib import suppress

from clubhaul.documents import Object, at, mappings_in
from clubhaul.kube import Kube, KubeError, Ref, UnknownKindError
from clubhaul.render.registry.operator_condition import CONDITION, CONDITION_API_VERSION, condition_crd
from clubhaul_applier.apply.pods import condition_of, said_by

KIND = Ref(CONDITION_API_VERSION, CONDITION[1])
_ESTABLISH_TRIES = 50


async def is_served(kube: Kube, *, fresh: bool = True) -> bool:
    try:
        return bool(await kube.served(KIND, fresh=fresh))
    except UnknownKindError:
        return False


async def is_outdated(kube: Kube) -> bool:
    """Whether an old OLM v0's CRD is in the way, which has no v2. It is not ours to change."""
    crd = None if await is_served(kube, fresh=False) else await kube.get(Ref.of(condition_crd()))
    return crd is not None and not any(v["name"] == "v2" and v["served"] for v in crd["spec"]["versions"])


async def ensure_api(kube: Kube) -> None:
    """The CRD belongs to no extension, and is never changed or removed."""
    if await is_served(kube):
        return
    if not await kube.get(Ref.of(condition_crd()), metadata_only=True):
        await kube.apply(condition_crd())
    for _ in range(_ESTABLISH_TRIES):
        if await is_served(kube):
            return
        await asyncio.sleep(0.1)
    raise KubeError(503, "The OperatorCondition API is not established yet.")


async def acknowledge(kube: Kube, live: Object) -> None:
    """Copy `spec.conditions` to the status, where an operator looks to see that it was heard."""
    said, shown = (mappings_in(at(live, part, "conditions")) for part in ("spec", "status"))
    copied = [condition | {"observedGeneration": live["metadata"]["generation"]} for condition in said]
    if (wanted := copied or _own_status(live)) != shown:
        # An installer account need not be allowed to, and the gate reads the spec.
        with suppress(KubeError):
            await kube.patch(Ref.of(live), {"status": {"conditions": wanted}}, subresource="status")


def objection(live: Object) -> str:
    """Why the operator may not be upgraded, or nothing. An admin's override wins, either way."""
    spec, ref = live.get("spec") or {}, Ref.of(live)
    where = f"kubectl edit operatorcondition {ref.name} -n {ref.namespace}"
    if override := _upgradeable(spec.get("overrides")):
        held = f"an override in the {ref} says Upgradeable=False ({said_by(override)}). Remove it with `{where}`."
        return held if override["status"] == "False" else ""
    said = _upgradeable(spec.get("conditions")) or _upgradeable(_own_status(live))
    if not said or said["status"] != "False":
        return ""
    return (
        f"{ref.name} says Upgradeable=False ({said_by(said)}). To upgrade anyway, add "
        f'{{type: Upgradeable, status: "True", reason: Override, message: ""}} to spec.overrides with `{where}`.'
    )


def _own_status(live: Object) -> list[Object]:
    """Operators built for v1 write the status themselves."""
    return [c for c in mappings_in(at(live, "status", "conditions")) if "observedGeneration" not in c]


def _upgradeable(conditions: list[Object] | None) -> Object | None:
    return condition_of({"conditions": conditions}, "Upgradeable", "True", "False", "Unknown")
