"""Rewrite a CRD's objects unchanged, so that none is left in a version that the next release drops."""

from clubhaul.api.rollout import Migration
from clubhaul.crds.upgrade import storage_version
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.render.manifests import CRD
from clubhaul_applier.apply.phases import together
from clubhaul_applier.failures import is_transient, reason_of
from clubhaul_applier.pivot.faults import FaultError, Reason


async def migrate_page(kube: Kube, progress: Migration) -> Migration:
    """Rewriting an object twice does no harm, so in any doubt it starts over."""
    if not (crd := await kube.get(ref := Ref(f"{CRD[0]}/v1", CRD[1], progress.crd))):
        return Migration(crd=progress.crd)
    if progress.generation != (generation := crd["metadata"]["generation"]):
        progress = Migration(crd=progress.crd, generation=generation)
    kind = Ref(f"{crd['spec']['group']}/{storage_version(crd)}", crd["spec"]["names"]["kind"])
    try:
        page = await anext(kube.pages(kind, metadata_only=True, start=progress.continue_from or ""))
    except KubeError as error:
        if error.status != 410:
            raise
        return await migrate_page(kube, Migration(crd=progress.crd))
    await together(_rewrite(kube, Ref.of(obj)) for obj in page["items"])
    if not (token := page["metadata"].get("continue")):
        version = {"resourceVersion": crd["metadata"]["resourceVersion"]}
        recorded = {"metadata": version, "status": {"storedVersions": [storage_version(crd)]}}
        await kube.patch(ref, recorded, subresource="status")
    return progress.model_copy(
        update={"rewritten": progress.rewritten + len(page["items"]), "continue_from": token or None}
    )


async def _rewrite(kube: Kube, ref: Ref) -> None:
    """An empty patch changes no field, and is stored in the storage version."""
    try:
        await kube.patch(ref, {})
    except KubeError as error:
        if error.status != 404:
            # An object that is refused is no fault of the release, so no successor may skip that for it.
            reason = reason_of(error) if is_transient(error) else Reason.DENIED
            message = (
                f"{ref} cannot be rewritten, so no stored version is dropped: {str(error).rstrip('.')}. Mend that."
            )
            raise FaultError(message, reason) from None
