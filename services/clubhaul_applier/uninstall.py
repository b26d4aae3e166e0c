"""The actions of the stage Removing. They need only the inventory."""

from clubhaul.api import ClusterExtension
from clubhaul.documents import Object
from clubhaul.kube import Ref
from clubhaul.runtime import Context
from clubhaul_applier.adoption.way_back import HELM_MANAGER, move_fields
from clubhaul_applier.apply.prune import Removal
from clubhaul_applier.pivot import actions as do
from clubhaul_applier.pivot import observations as saw
from clubhaul_applier.run import Run

_UID_LABEL = "clubhaul.dev/dependent-of"


async def carry_out(run: Run, action: do.Removing) -> saw.Observation | None:
    if isinstance(action, do.KeepDependent):
        await Dependent(run.context, run.extension).create()
        return None
    inventory = await run.inventory()
    removal, objects = Removal(run.kube, inventory, run.name), tuple(map(str, inventory.refs))
    match action:
        case do.Survey():
            return saw.Surveyed(objects, bool(inventory.orphaned), not await run.missing_account())
        case do.Drain(crds):
            return saw.Drained(tuple(map(str, await removal.drain(delete_crds=crds))))
        case do.Uninstall(crds, warnings, hooks):
            await removal.uninstall(crds, hooks=hooks)
            return saw.Removed(tuple(removal.kept), (*warnings, *removal.warnings), whole=hooks)
        case do.Orphan(identities, warnings):
            if identities:
                await move_fields(run, run.kube.manager, HELM_MANAGER)
                inventory.orphaned = list(identities)
                await inventory.save()
            return saw.Removed(objects, warnings, orphaned=True)
        case do.Forget():
            await inventory.delete()
            return saw.Forgotten()


class Dependent:
    """An empty Secret, by which the applier knows of `kubectl delete --cascade=orphan` even if it was down then.

    The garbage collector takes the finalizer `orphan` away within moments. What lasts is that it first takes the
    owner reference off every dependent.
    """

    def __init__(self, context: Context, extension: ClusterExtension) -> None:
        self._kube, self._metadata = context.kube, extension.metadata
        self._ref = Ref("v1", "Secret", f"clubhaul-dependent-{extension.name}", context.settings.system_namespace)

    async def is_owned(self) -> bool | None:
        """None if it is gone, or left over from an earlier extension of this name."""
        metadata: Object = (await self._kube.get(self._ref, metadata_only=True) or {}).get("metadata", {})
        if (metadata.get("labels") or {}).get(_UID_LABEL) != self._metadata.uid:
            return None
        return bool(metadata.get("ownerReferences"))

    async def create(self) -> None:
        owner = {"apiVersion": ClusterExtension.names().api_version, "kind": ClusterExtension.names().kind}
        secret: Object = self._ref.stub() | {"type": "clubhaul.dev/dependent"}
        secret["metadata"]["ownerReferences"] = [owner | {"name": self._metadata.name, "uid": self._metadata.uid}]
        secret["metadata"]["labels"] = {_UID_LABEL: self._metadata.uid}
        await self._kube.apply(secret)

    async def delete(self) -> None:
        await self._kube.delete(self._ref)
