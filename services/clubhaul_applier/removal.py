"""Prune and uninstall. Users' data is deleted only when they asked for exactly that."""

import asyncio
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import groupby

from clubhaul.documents import Object
from clubhaul.kube import Kube, Ref
from clubhaul.render.manifests import CRD
from clubhaul_applier.certificates import called_service, clients
from clubhaul_applier.definitions import in_use
from clubhaul_applier.inventory import Inventory
from clubhaul_applier.ownership import owner_of
from clubhaul_applier.phases import phase_of

_HOLD_DATA = {("", "Namespace"), ("", "PersistentVolumeClaim"), ("", "PersistentVolume"), CRD}
# On a CRD whose conversion webhook was deleted: what that means for its users.
STRANDED_ANNOTATION = "clubhaul.dev/conversion-webhook-removed"


def prunable(inventory: Inventory, wanted: Iterable[Ref]) -> list[Ref]:
    identities = {ref.identity for ref in wanted}
    return [ref for ref in inventory.refs if ref.identity not in identities and _kind(ref) not in _HOLD_DATA]


@dataclass
class Removal:
    kube: Kube
    inventory: Inventory
    extension: str
    kept: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    async def prune(self, wanted: Iterable[Ref]) -> None:
        """Delete what the revision no longer has. What holds data stays, and stays listed."""
        doomed = prunable(self.inventory, wanted)
        await self._announce_stranded(self._crds(), doomed)
        await self._delete_all(doomed)
        for ref in doomed:
            self.inventory.drop(ref)

    async def drain(self, *, delete_crds: bool) -> list[Ref]:
        """Delete what needs the controller to finish it, while that still runs. Returns what is not gone yet."""
        groups = {ref.name.partition(".")[2] for ref in self._crds()}
        first = [ref for ref in self.inventory.refs if ref.group in groups or (delete_crds and _kind(ref) == CRD)]
        await self._delete_all(first)
        return [ref for ref in first if await self._ours(ref)]

    async def uninstall(self, crds: str) -> None:
        refs = self.inventory.refs
        doomed = [ref for ref in refs if _kind(ref) not in _HOLD_DATA]
        await self._delete_all(doomed)
        kept = []
        for ref in refs:
            if _kind(ref) in _HOLD_DATA and (live := await self._ours(ref, whole=_kind(ref) == CRD)):
                if _kind(ref) != CRD or crds == "Keep" or await in_use(self.kube, live):
                    kept.append(ref)
                else:
                    await self.kube.delete(ref, uid=live["metadata"]["uid"])
        await self._announce_stranded([ref for ref in kept if _kind(ref) == CRD], doomed)
        self.kept = list(map(str, kept))

    def _crds(self) -> list[Ref]:
        return [ref for ref in self.inventory.refs if _kind(ref) == CRD]

    async def _announce_stranded(self, crds: list[Ref], doomed: Collection[Ref]) -> None:
        services = {(ref.namespace, ref.name) for ref in doomed if _kind(ref) == ("", "Service")}
        for ref in crds if services else ():
            live = await self._ours(ref, whole=True)
            if live and any(called_service(client) in services for client in clients(live)):
                warning = (
                    f"The conversion webhook of {ref.name} is removed, so its objects can be used only in the "
                    f"version they are stored in. Install a release of {self.extension} that has it, or delete the CRD."
                )
                await self.kube.patch(ref, {"metadata": {"annotations": {STRANDED_ANNOTATION: warning}}})
                self.warnings.append(warning)

    async def _delete_all(self, refs: Iterable[Ref]) -> None:
        def place(ref: Ref) -> int:
            return -phase_of(_kind(ref))

        for _, phase in groupby(sorted(refs, key=place), place):
            for result in await asyncio.gather(*map(self._delete, phase), return_exceptions=True):
                if result is not None:
                    raise result

    async def _delete(self, ref: Ref) -> None:
        if (live := await self._ours(ref)) and not live["metadata"].get("deletionTimestamp"):
            await self.kube.delete(ref, uid=live["metadata"]["uid"])

    async def _ours(self, ref: Ref, *, whole: bool = False) -> Object | None:
        live = await self.kube.get(ref, metadata_only=not whole)
        return live if live and owner_of(live) == self.extension else None


def _kind(ref: Ref) -> tuple[str, str]:
    return ref.group, ref.kind
