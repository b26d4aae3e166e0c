"""Prune and uninstall. Users' data is deleted only when they asked for exactly that."""

from collections.abc import Collection

from clubhaul.api import ClusterExtension
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError
from clubhaul.kube import Kube, Ref
from clubhaul.render.manifests import CRD
from clubhaul_applier.apply import owner_of
from clubhaul_applier.inventory import Inventory
from clubhaul_applier.phases import phase_of

_HOLD_DATA = {("", "Namespace"), ("", "PersistentVolumeClaim"), CRD}


async def prune(kube: Kube, inventory: Inventory, wanted: Collection[Ref], extension: str) -> None:
    identities = {ref.identity for ref in wanted}
    for ref in _last_first(inventory):
        if ref not in wanted and (ref.group, ref.kind) not in _HOLD_DATA:
            if ref.identity not in identities:
                await _delete(kube, ref, extension)
            del inventory.objects[ref]
    await inventory.save()


async def uninstall(kube: Kube, inventory: Inventory, extension: ClusterExtension) -> list[str]:
    """Delete what the inventory lists, and return what was kept."""
    kept = []
    for ref in _last_first(inventory):
        if (ref.group, ref.kind) in _HOLD_DATA and (live := await kube.get(ref)):
            policy = extension.spec.uninstall.crds if (ref.group, ref.kind) == CRD else "Keep"
            if policy == "Keep" or (policy == "DeleteIfEmpty" and await _in_use(kube, live)):
                kept.append(str(ref))
                continue
        await _delete(kube, ref, extension.name)
    return kept


def _last_first(inventory: Inventory) -> list[Ref]:
    return sorted(inventory.objects, key=lambda ref: phase_of((ref.group, ref.kind)), reverse=True)


async def _delete(kube: Kube, ref: Ref, extension: str) -> None:
    live = await kube.get(ref, metadata_only=True)
    if live and owner_of(live) == extension:
        await kube.delete(ref, uid=live["metadata"]["uid"])


async def _in_use(kube: Kube, crd: Object) -> bool:
    spec = crd["spec"]
    version = next(version["name"] for version in spec["versions"] if version["storage"])
    try:
        page = await kube.call("GET", f"/apis/{spec['group']}/{version}/{spec['names']['plural']}", limit="1")
    except ClubhaulError:
        return True
    return bool(page["items"])
