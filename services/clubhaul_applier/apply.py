"""Apply objects in phases, skipping those that are as they were left."""

import asyncio
from typing import Any

from clubhaul.api.extension import OWNER_KIND_LABEL, OWNER_NAME_LABEL
from clubhaul.digests import digest_of, short
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul_applier.health import judge, pod_trouble
from clubhaul_applier.inventory import Inventory
from clubhaul_applier.phases import in_phases

_KEPT_METADATA = ("name", "namespace", "annotations")


class BlockedError(ClubhaulError):
    """Something in the cluster stands in the way, and someone has to move it."""


def owned(obj: Object, extension: str) -> Object:
    """The object as it is sent: labelled, and without what only the server may set."""
    metadata = {key: obj["metadata"][key] for key in _KEPT_METADATA if obj["metadata"].get(key)}
    labels = {OWNER_KIND_LABEL: "ClusterExtension", OWNER_NAME_LABEL: extension}
    metadata["labels"] = (obj["metadata"].get("labels") or {}) | labels
    return {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}


def owner_of(live: Object) -> str | None:
    labels: dict[str, str] = live["metadata"].get("labels") or {}
    return labels.get(OWNER_NAME_LABEL) if labels.get(OWNER_KIND_LABEL) == "ClusterExtension" else None


async def claim(kube: Kube, inventory: Inventory, objects: list[Object], extension: str) -> None:
    """List new objects in the inventory, unless one of them is somebody else's."""
    for ref in (ref for ref in map(Ref.of, objects) if ref not in inventory.objects):
        live = await kube.get(ref, metadata_only=True)
        if live and (owner := owner_of(live)) != extension:
            holder = f"belongs to the extension {owner}" if owner else "was not installed by Clubhaul"
            raise BlockedError(f"{ref} already exists and {holder}. Remove one of the two.")
    inventory.objects = dict.fromkeys(map(Ref.of, objects), "") | inventory.objects
    await inventory.save()


async def apply_in_phases(kube: Kube, inventory: Inventory, objects: list[Object]) -> str:
    """Go as far as health allows. Returns what is being waited for, or nothing when all is well."""
    try:
        for phase in in_phases(objects):
            for live in await asyncio.gather(*(_apply(kube, inventory, obj) for obj in phase)):
                if not (health := judge(live)).ready:
                    return f"{Ref.of(live)}: {await _trouble(kube, live) or health.reason}"
        return ""
    finally:
        await inventory.save()


async def _apply(kube: Kube, inventory: Inventory, obj: Object) -> Object:
    ref = Ref.of(obj)
    live = await kube.get(ref) if inventory.objects[ref] else None
    if live is None or _fingerprint(obj, live) != inventory.objects[ref]:
        try:
            live = await kube.apply(obj)
        except KubeError as error:
            raise KubeError(error.status, f"The cluster refused {ref}: {error}") from None
        inventory.objects[ref] = _fingerprint(obj, live)
    return live


async def _trouble(kube: Kube, live: Object) -> str:
    selector = ((live.get("spec") or {}).get("selector") or {}).get("matchLabels")
    if not selector:
        return ""
    labels = ",".join(f"{key}={value}" for key, value in selector.items())
    return pod_trouble(await kube.items(Ref("v1", "Pod", namespace=live["metadata"]["namespace"]), labels=labels))


def _fingerprint(desired: Object, live: Object) -> str:
    return short(digest_of([desired, _ours(desired, live)]), 16)


def _ours(desired: Any, live: Any) -> Any:
    """The live values of the fields that we set. What others add is not drift."""
    if isinstance(desired, dict) and isinstance(live, dict):
        return {key: _ours(value, live.get(key)) for key, value in desired.items()}
    return live
