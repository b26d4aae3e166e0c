"""A CRD may outlive its operator. Keep its objects usable, and say what nobody will do for them any more."""

from clubhaul.cluster.crd_safety import stored_objects
from clubhaul.crds.upgrade import storage_version
from clubhaul.documents import Object
from clubhaul.kube import Kube, KubeError, Ref

# On a CRD whose conversion webhook was deleted: what that means for its users.
STRANDED_ANNOTATION = "clubhaul.dev/conversion-webhook-removed"
_NAMED = 5


async def strand(kube: Kube, live: Object, extension: str, *, shipped: bool) -> str:
    """Deal with a CRD whose conversion webhook goes, and return a warning. One that is still `shipped` stays as it is.

    While a CRD calls a dead webhook, its objects cannot be read and their namespaces cannot be deleted. With no
    conversion, the fields that only another version has would be dropped, so only the stored versions stay served.
    """
    stored = {*live["status"].get("storedVersions", ()), storage_version(live)}
    warning = (
        f"The conversion webhook of {live['metadata']['name']} is removed, so its objects can be used only in the "
        f"version they are stored in ({', '.join(sorted(stored))}). Install a release of {extension} that has it to "
        "use the others."
    )
    if len(stored) > 1:
        warning += " An object that is written through another version than its own may lose fields."
    metadata = {"annotations": {STRANDED_ANNOTATION: warning}, "resourceVersion": live["metadata"]["resourceVersion"]}
    versions = [version | {"served": version["name"] in stored} for version in live["spec"]["versions"]]
    spec = {"conversion": {"strategy": "None", "webhook": None}, "versions": versions}
    await kube.patch(Ref.of(live), {"metadata": metadata} | ({} if shipped else {"spec": spec}))
    return warning


async def orphaned_finalizers(kube: Kube, live: Object) -> str:
    """A warning if objects of a kept CRD have finalizers, which only the removed operator may have cleared."""
    held: list[Ref] = []
    try:
        async for obj in stored_objects(kube, live):
            if obj["metadata"].get("finalizers") and len(held := [*held, Ref.of(obj)]) > _NAMED:
                break
    except KubeError:
        # Uninstalling must not hang on a warning.
        return f"The objects of {live['metadata']['name']} cannot be listed. Look for finalizers that nobody clears."
    if not held:
        return ""
    named = ", ".join(map(str, held[:_NAMED])) + (" and others" if held[_NAMED:] else "")
    return (
        f"The finalizers of {named} may now have nobody to clear them, so deleting these or their namespaces would "
        "hang. Install the operator again first, or remove the finalizers by hand and clean up what they guard."
    )
