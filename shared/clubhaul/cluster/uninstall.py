"""What uninstalling an extension would delete, and what it would keep."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from clubhaul.api import ClusterExtension
from clubhaul.api.extension import Uninstall
from clubhaul.cluster.crd_safety import stored_objects
from clubhaul.cluster.inventory import Inventory
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError
from clubhaul.install.ownership import may_hold_data, owner_of
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.render.manifests import CRD, asks_to_be_kept

# Counting stops here, since a CRD may have very many objects.
_COUNTED = 1000
_OF_CRDS = {
    "DeleteIfEmpty": "each of its CRDs that has objects, with those objects",
    "Keep": "its CRDs, with their objects",
}

_AT_ONCE = 16


@dataclass
class Forecast:
    removed: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    hooks: list[str] = field(default_factory=list)


async def forecast_uninstall(
    kube: Kube, namespace: str, extension: ClusterExtension, others: Iterable[ClusterExtension], policy: Uninstall
) -> Forecast:
    try:
        forecast = await _from_inventory(kube, namespace, extension, policy.crds)
    except KubeError as error:
        forecast = _by_the_rules(policy.crds, str(error))
    if policy.hooks == "Run" and (hooks := extension.status.delete_hooks):
        # The API server sorts the keys, and so puts post-delete first.
        forecast.hooks = [f"{event}: {', '.join(names)}" for event, names in sorted(hooks.items(), reverse=True)]
        forecast.warnings.append("A hook may delete what is listed as kept, your data too. --no-hooks skips them.")
    forecast.kept.insert(0, f"the namespace {extension.spec.namespace}")
    for other in others:
        if extension.name in other.required_by:
            forecast.kept.append(f"the extension {other.name}, which was installed as a dependency of it")
    return forecast


def _by_the_rules(policy: str, cause: str) -> Forecast:
    """For a user who may not read the inventory or the objects."""
    forecast = Forecast(["the operator"], ["its volumes, and the ConfigMaps and Secrets that someone has filled in"])
    if policy == "Delete":
        forecast.removed.append("its CRDs, and all of their objects in every namespace")
    else:
        forecast.kept.append(_OF_CRDS[policy])
    forecast.warnings.append(f"Its objects cannot be listed one by one: {cause}")
    return forecast


async def _from_inventory(kube: Kube, namespace: str, extension: ClusterExtension, policy: str) -> Forecast:
    inventory, spec = await Inventory.load(kube, namespace, extension.name), extension.spec
    if (inventory.missing or inventory.damaged) and (extension.status.install or extension.status.pivot):
        return _by_the_rules(policy, f"its inventory was not found in {namespace}.")
    account = spec.service_account and Ref("v1", "ServiceAccount", spec.service_account.name, spec.namespace)
    if inventory.orphaned or (account and not await kube.get(account, metadata_only=True)):
        why = "it never took them over" if inventory.orphaned else f"the {account} is gone"
        return Forecast([], [f"all of its {len(inventory.refs)} objects, since {why}"])
    forecast, others = Forecast(), []
    refs = inventory.refs
    found = []
    for batch in (refs[start : start + _AT_ONCE] for start in range(0, len(refs), _AT_ONCE)):
        found += await asyncio.gather(*(kube.get(ref, metadata_only=(ref.group, ref.kind) != CRD) for ref in batch))
    for ref, live in zip(refs, found, strict=True):
        if not live or owner_of(live) != extension.name or ref == Ref("v1", "Namespace", spec.namespace):
            continue
        if asks_to_be_kept(live):
            forecast.kept.append(f"{ref}, as its annotation helm.sh/resource-policy asks")
        elif (ref.group, ref.kind) == CRD:
            await _judge_crd(kube, live, policy, inventory, forecast)
        elif may_hold_data(ref, live) or inventory.outlasts(ref):
            forecast.kept.append(f"{ref}, which may hold your data")
        else:
            others.append(ref)
    if others:
        workloads = [str(ref) for ref in others if ref.group == "apps"]
        kinds = ", ".join(sorted({ref.kind for ref in others if ref.group != "apps"}))
        rest = len(others) - len(workloads)
        forecast.removed[:0] = [*workloads, *([f"{rest} of these kinds: {kinds}"] if rest else [])]
    return forecast


async def _judge_crd(kube: Kube, crd: Object, policy: str, inventory: Inventory, forecast: Forecast) -> None:
    name, count, guarded = crd["metadata"]["name"], -1, 0
    with suppress(ClubhaulError):
        count, guarded = await _count(kube, crd, inventory)
    number = f"{count:,}{' or more' * (count == _COUNTED)} object{'s' * (count != 1)}"
    title = f"the CRD {name}, " + {-1: "with any objects that it has", 0: "which has no objects"}.get(
        count, f"with your {number}"
    )
    goes = policy == "Delete" or (policy == "DeleteIfEmpty" and not count)
    (forecast.removed if goes else forecast.kept).append(title)
    if goes and count:
        forecast.warnings.append(f"The objects of {name} are deleted in every namespace, and cannot be brought back.")
    elif guarded:
        forecast.warnings.append(
            f"{guarded:,} of the objects of {name} have finalizers, which only the operator may be able to clear. "
            "If you mean to delete those objects, do so first."
        )


async def _count(kube: Kube, crd: Object, inventory: Inventory) -> tuple[int, int]:
    """The objects that do not go with the bundle, and those of them that have finalizers."""
    count = guarded = 0
    async for obj in stored_objects(kube, crd):
        if not inventory.get(Ref.of(obj)) or asks_to_be_kept(obj):
            count, guarded = count + 1, guarded + bool(obj["metadata"].get("finalizers"))
        if count == _COUNTED:
            break
    return count, guarded
