"""Prune and uninstall. Users' data is deleted only when they asked for exactly that."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import groupby

from clubhaul.cluster.crd_safety import in_use, stored_objects
from clubhaul.cluster.inventory import Inventory
from clubhaul.crds.upgrade import storage_version
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError
from clubhaul.install.ownership import HOLD_DATA, HOLD_KEYS, holds_users_data, owner_of
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.render.manifests import CRD, asks_to_be_kept
from clubhaul_applier.apply.phases import phase_of, together
from clubhaul_applier.serving_certificates import called_service, clients

# On a CRD whose conversion webhook was deleted: what that means for its users.
STRANDED_ANNOTATION = "clubhaul.dev/conversion-webhook-removed"
_NAMED = 5


def prunable(inventory: Inventory, wanted: Iterable[Ref]) -> list[Ref]:
    identities = {ref.identity for ref in (*wanted, *inventory.hook_refs)}
    return [ref for ref in inventory.refs if ref.identity not in identities and _kind(ref) not in HOLD_DATA]


@dataclass
class Removal:
    kube: Kube
    inventory: Inventory
    extension: str
    kept: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    async def prune(self, wanted: Iterable[Ref]) -> None:
        """Delete what the revision no longer has. What holds data stays, and stays listed."""
        doomed = prunable(self.inventory, wanted := list(wanted))
        await self._strand(self._crds(), doomed, wanted)
        spared = await self._delete_all(doomed)
        self.kept = list(map(str, spared))
        for ref in set(doomed) - set(spared):
            self.inventory.drop(ref)

    async def drain(self, *, delete_crds: bool) -> list[Ref]:
        """Delete what needs the controller to finish it, while that still runs. Returns what is not gone yet."""
        groups = {ref.name.partition(".")[2] for ref in self._crds()}
        first = [ref for ref in self.inventory.refs if ref.group in groups or (delete_crds and _kind(ref) == CRD)]
        spared = await self._delete_all(first)
        return [ref for ref in first if ref not in spared and await self._ours(ref)]

    async def uninstall(self, crds: str, *, hooks: bool = True) -> None:
        spared = set(() if hooks else self.inventory.hook_refs)
        refs = [ref for ref in self.inventory.refs if ref not in spared]
        doomed = [ref for ref in refs if _kind(ref) not in HOLD_DATA and not self.inventory.outlasts(ref)]
        kept = await self._delete_all(doomed)
        for ref in refs:
            if (_kind(ref) in HOLD_DATA or self.inventory.outlasts(ref)) and (
                live := await self._ours(ref, whole=_kind(ref) == CRD)
            ):
                if _kind(ref) != CRD or crds == "Keep" or asks_to_be_kept(live) or await self._may_be_in_use(live):
                    kept.append(ref)
                else:
                    await self.kube.delete(ref, uid=live["metadata"]["uid"])
        await self._strand([ref for ref in kept if _kind(ref) == CRD], doomed, ())
        for ref in kept:
            if _kind(ref) == CRD and (live := await self._ours(ref, whole=True)):
                self.warnings += filter(None, [await orphaned_finalizers(self.kube, live)])
        self.kept = list(map(str, kept))

    async def _may_be_in_use(self, crd: Object) -> bool:
        try:
            return await in_use(self.kube, crd)
        except ClubhaulError:
            return True

    def _crds(self) -> list[Ref]:
        return [ref for ref in self.inventory.refs if _kind(ref) == CRD]

    async def _strand(self, crds: list[Ref], doomed: Collection[Ref], shipped: Collection[Ref]) -> None:
        services = {(ref.namespace, ref.name) for ref in doomed if _kind(ref) == ("", "Service")}
        for ref in crds if services else ():
            live = await self._ours(ref, whole=True)
            if live and any(called_service(client) in services for client in clients(live)):
                self.warnings.append(await strand(self.kube, live, self.extension, shipped=ref in shipped))

    async def _delete_all(self, refs: Iterable[Ref]) -> list[Ref]:
        """In the reverse order of the phases. Returns those that are spared, for their data or their annotation."""

        def place(ref: Ref) -> int:
            return -phase_of(_kind(ref))

        spared: list[Ref] = []
        for _, phase in groupby(sorted(refs, key=place), place):
            spared += filter(None, await together(map(self._delete, phase)))
        return spared

    async def _delete(self, ref: Ref) -> Ref | None:
        if (live := await self._ours(ref)) and not live["metadata"].get("deletionTimestamp"):
            if asks_to_be_kept(live) or (_kind(ref) in HOLD_KEYS and holds_users_data(live)):
                return ref
            await self.kube.delete(ref, uid=live["metadata"]["uid"])
        return None

    async def _ours(self, ref: Ref, *, whole: bool = False) -> Object | None:
        live = await self.kube.get(ref, metadata_only=not whole)
        return live if live and owner_of(live) == self.extension else None


def _kind(ref: Ref) -> tuple[str, str]:
    return ref.group, ref.kind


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
