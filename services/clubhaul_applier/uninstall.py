"""Remove an extension that is being deleted. This needs only its inventory."""

from clubhaul.api.model import now
from clubhaul.errors import UnreachableError
from clubhaul.events.pivot import ExtensionRemoved
from clubhaul.runtime import caused_by, spec_change
from clubhaul_applier.apply.prune import Removal
from clubhaul_applier.prepare.handover import identities
from clubhaul_applier.run import NoAccountError, Run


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
