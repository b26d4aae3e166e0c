"""Remove an extension that is being deleted. This needs only its inventory."""

from clubhaul.api import ClusterExtension
from clubhaul.api.model import now
from clubhaul.documents import Object
from clubhaul.errors import UnreachableError
from clubhaul.events.pivot import ExtensionRemoved
from clubhaul.kube import Ref
from clubhaul.runtime import Context, caused_by, spec_change
from clubhaul_applier.apply.prune import Removal
from clubhaul_applier.prepare.handover import identities
from clubhaul_applier.run import NoAccountError, Run

_UID_LABEL = "clubhaul.dev/dependent-of"


async def uninstall(run: Run) -> str:
    """Go as far as possible. Returns what is being waited for, or nothing when the extension is removed."""
    extension, inventory = run.extension, await run.inventory()
    if inventory.orphaned:
        # An earlier extension of this name left these objects, and this one has not taken them over.
        return await orphan(run)
    removal, policy = Removal(run.kube, inventory, run.name), extension.spec.uninstall.crds
    try:
        await run.check_account()
    except NoAccountError:
        removal.kept = list(map(str, inventory.refs))
        if removal.kept:
            removal.warnings.append(
                "It has no service account to act as, so its objects are left. They carry its owner labels."
            )
    else:
        if waiting := await _drain(run, removal):
            return waiting
        await removal.uninstall(policy)
    await _conclude(run, ExtensionRemoved(uid=extension.metadata.uid, kept=removal.kept, warnings=removal.warnings))
    await inventory.delete()
    return ""


async def orphan(run: Run, cause: str = "") -> str:
    """Leave every object. The inventory and the revisions stay too, for an extension that takes them over."""
    inventory, revision = await run.inventory(), run.revision_of(run.running)
    if run.running and revision:
        components = run.status.scope.components if run.status.scope else "All"
        inventory.orphaned = identities(components, run.running.target.package, revision.digest)
        await inventory.save()
    kept = list(map(str, inventory.refs))
    warnings = [cause] if cause else []
    await _conclude(run, ExtensionRemoved(uid=run.extension.metadata.uid, kept=kept, warnings=warnings, orphaned=True))
    return ""


async def _conclude(run: Run, fact: ExtensionRemoved) -> None:
    kept = run.status.unpublished
    if len(await run.history.catch_up(run.name, kept, last_chance=True)) < len(kept):
        raise UnreachableError("NATS has not stored its last events. Check it with `clubhaul doctor`.")
    with caused_by(spec_change(run.extension), "uninstall") as cause:
        await run.history.publish(fact, run.name, cause, [fact.uid])
    await run.notice("Orphaned" if fact.orphaned else "Uninstalled", fact.summary(), "", warning=bool(fact.warnings))


async def _drain(run: Run, removal: Removal) -> str:
    spec, since = run.extension.spec, run.extension.metadata.deletion_timestamp or now()
    everything = spec.uninstall.crds == "Delete"
    left = ", ".join(map(str, await removal.drain(delete_crds=everything)))
    if left and everything:
        return (
            f"Waiting for {left} to go while the controller still runs. If it cannot finish them, set "
            "uninstall.crds to Keep."
        )
    if left and (now() - since).total_seconds() < spec.progress_deadline_minutes * 60:
        return f"Waiting for the controller to finish {left}."
    if left:
        removal.warnings.append(
            f"The controller did not finish {left} in time. Removing the finalizers by hand deletes them, and "
            "leaves behind what they guard."
        )
    return ""


# How the applier knows of `kubectl delete --cascade=orphan`, even if it was down at the time.
# The garbage collector takes the finalizer `orphan` away within moments. What lasts is that it first takes the owner
# reference off every dependent. So each extension has one dependent, an empty Secret.
class Dependent:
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
        owner = {"apiVersion": ClusterExtension.API_VERSION, "kind": "ClusterExtension"}
        secret: Object = self._ref.stub() | {"type": "clubhaul.dev/dependent"}
        secret["metadata"]["ownerReferences"] = [owner | {"name": self._metadata.name, "uid": self._metadata.uid}]
        secret["metadata"]["labels"] = {_UID_LABEL: self._metadata.uid}
        await self._kube.apply(secret)

    async def delete(self) -> None:
        await self._kube.delete(self._ref)
