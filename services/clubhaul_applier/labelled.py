"""Find what an extension has installed without its records: from the stored revisions and the owner labels."""

from clubhaul.api import ClusterExtension
from clubhaul.cluster.inventory import Inventory
from clubhaul.cluster.revisions import LostRevisionError, Revisions
from clubhaul.documents import Object
from clubhaul.install.ownership import owner_of, selector_for
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.kube.discovery import discover
from clubhaul.render.hooks import is_hook
from clubhaul.render.images import images_run
from clubhaul.render.manifests import CRD
from clubhaul_applier.prepare.scope import place
from clubhaul_applier.serving_certificates import secret_stubs

# These outlive the revisions that had them.
_KEPT = {
    (f"{CRD[0]}/v1", CRD[1]),
    *(("v1", kind) for kind in ("ConfigMap", "Namespace", "PersistentVolume", "PersistentVolumeClaim", "Secret")),
}


async def rebuild(kube: Kube, inventory: Inventory, revisions: Revisions, extension: ClusterExtension) -> None:
    name, status, namespace = extension.name, extension.status, extension.spec.namespace
    shipped: dict[int, list[Ref]] = {}
    for revision in status.revisions:
        try:
            objects = (await place(kube, (await revisions.load(revision.number)).with_hooks, name, namespace)).objects
        except LostRevisionError:
            continue
        shipped[revision.number] = list(map(Ref.of, [*objects, *secret_stubs(objects)]))
    known = {ref for refs in shipped.values() for ref in refs}
    kinds = _KEPT | {ref[:2] for ref in known}
    if not shipped or len(shipped) < len(status.revisions):
        kinds |= {served[:2] for served in (await discover(kube)).kinds}
    for kind in sorted(kinds):
        # An installer account may list only in the namespaces that it writes to.
        places = sorted({namespace, *(ref.namespace for ref in known if ref[:2] == kind)})
        everywhere = await _labelled(kube, Ref(*kind), name)
        found = (
            [everywhere] if everywhere is not None else [await _labelled(kube, Ref(*kind, "", p), name) for p in places]
        )
        # Controllers copy labels, as from a Service to its Endpoints, so the label alone proves nothing.
        objects = [obj for listed in found for obj in listed or () if owner_of(obj) == name]
        for obj in objects:
            if Ref.of(obj) in known or _is_applied(obj, kube.manager):
                inventory.add([Ref.of(obj)], hook=is_hook(obj))
    # The Jobs of a completed pivot have run, and may have been cleaned up since.
    installed = shipped.get(status.install.revision, []) if status.install and not status.pivot else []
    inventory.add(
        jobs := [
            ref for ref in installed if (ref.group, ref.kind) == ("batch", "Job") and ref not in inventory.hook_refs
        ]
    )
    for entry in filter(None, map(inventory.get, jobs)):
        entry.finished = True


async def images_running(kube: Kube, inventory: Inventory, extension: ClusterExtension) -> tuple[str, ...]:
    """Of the workloads that carry its labels. Whoever labels another's for a Bundle has chosen its content too."""
    kinds = [("apps/v1", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet")]
    places = {extension.spec.namespace, *(ref.namespace for ref in inventory.refs if ref[:2] in kinds)}
    lists = [Ref(*kind, "", place) for kind in kinds for place in sorted(places)]
    found = [obj for ref in lists for obj in await _labelled(kube, ref, extension.name, whole=True) or ()]
    # What an operator makes may have its labels too, and then has an owner.
    roots = [
        obj
        for obj in found
        if all(o["kind"] == ClusterExtension.names().kind for o in obj["metadata"].get("ownerReferences", ()))
    ]
    return tuple(images_run(obj for obj in roots if extension.spec.source.catalog or _is_applied(obj, kube.manager)))


async def _labelled(kube: Kube, kind: Ref, extension: str, *, whole: bool = False) -> list[Object] | None:
    """None if they may not be listed."""
    try:
        return await kube.items(kind, labels=selector_for(extension), metadata_only=not whole)
    except KubeError as error:
        if error.status not in (403, 404, 405):
            raise
        return None if error.status == 403 else []


def _is_applied(obj: Object, manager: str) -> bool:
    entries = obj["metadata"].get("managedFields") or ()
    return any((entry.get("manager"), entry.get("operation")) == (manager, "Apply") for entry in entries)
