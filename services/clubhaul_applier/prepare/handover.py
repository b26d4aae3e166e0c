"""When an extension may take an object that carries another's name.

A CRD holds users' data, so it stays when its extension drops it or is removed, and any other may then take it. What was
orphaned goes as a whole to an extension for the same operator, which is how one is renamed or moved.
"""

import asyncio
from collections.abc import Collection

from clubhaul.api import ClusterExtension
from clubhaul.cluster.helm_release import Records
from clubhaul.cluster.inventory import Inventory
from clubhaul.cluster.revisions import LostRevisionError, Revisions
from clubhaul.documents import Object
from clubhaul.install.ownership import olm_v1_owner, owner_labels, owner_of
from clubhaul.kube import KubeError, Ref
from clubhaul.render.manifests import CRD, kind_of
from clubhaul.takeover.marks import Source, adopting
from clubhaul_applier.run import Run


class Handover:
    """It reads about another owner only when an object of that one is in the way, and then once."""

    def __init__(self, run: Run, own_identities: Collection[str] = ()) -> None:
        self._run, self._identities, self._turn = run, set(own_identities), asyncio.Lock()
        # The CRDs that each other owner still ships. None if that cannot be known.
        self._shipped: dict[str, set[str] | None] = {}
        self._orphaned: dict[str, Inventory] = {}

    @property
    def has_orphans(self) -> bool:
        return bool(self._orphaned)

    async def releases(self, live: Object) -> bool:
        if theirs := olm_v1_owner(live):
            # Only to the checks of a takeover, at whose end OLM v1 lets go.
            marks = self._run.extension.metadata.annotations
            return not self._run.running and bool(adopting(marks)) and Source.of(marks) == ("OLM v1", theirs)
        if not (owner := owner_of(live)):
            return False
        async with self._turn:
            if owner not in self._shipped:
                self._shipped[owner] = await self._look_up(owner)
        dropped = (shipped := self._shipped[owner]) is not None and Ref.of(live).name not in shipped
        return owner in self._orphaned or (kind_of(live) == CRD and dropped)

    async def take_orphans(self, wanted: Collection[Ref]) -> None:
        """All of them, so that the pivot prunes those that it lacks."""
        run, own = self._run, await self._run.inventory()
        for owner, inventory in self._orphaned.items():
            own.inherit(inventory)
            await own.save()
            # The wanted ones go last, since they are what leads here again after a crash.
            for ref in sorted(inventory.refs, key=lambda ref: ref in wanted):
                if (live := await run.kube.get(ref, metadata_only=True)) and owner_of(live) == owner:
                    await run.kube.patch(ref, {"metadata": {"labels": owner_labels(run.name)}})
            await inventory.delete()
            await run.record_event("TookOver", f"It has taken over the objects that {owner} left.", owner)

    async def _look_up(self, owner: str) -> set[str] | None:
        kube, namespace = self._run.context.kube, self._run.context.settings.system_namespace
        if (extension := await kube.read(ClusterExtension, owner)) is None:
            inventory = await Inventory.load(kube, namespace, owner)
            if self._identities.intersection(inventory.orphaned) and not await self._is_helms(inventory):
                self._orphaned[owner] = inventory
        if not extension or not (running := extension.status.running):
            return set()
        try:
            rendering = await Revisions(kube, namespace, owner).load(running.revision)
        except LostRevisionError:
            return None
        return {Ref.of(obj).name for obj in rendering.objects if kind_of(obj) == CRD}

    async def _is_helms(self, orphaned: Inventory) -> bool:
        """Helm 3 leaves the owner labels on what it has taken back."""
        if not (copy := orphaned.status_copy):
            return False
        key = f"{copy.namespace}/{copy.release_name or copy.name}"
        if Source.of(self._run.extension.metadata.annotations) == ("Helm", key):
            return False
        try:
            return bool(await Records(self._run.kube, key).with_helm())
        except KubeError as error:
            if error.status != 403:
                raise
            return False


async def foreign_crds(run: Run, objects: list[Object]) -> dict[Ref, str]:
    """The CRDs among these that another extension has, each with its name."""
    refs = [Ref.of(obj) for obj in objects if kind_of(obj) == CRD]
    found = [(ref, await run.kube.get(ref, metadata_only=True)) for ref in refs]
    return {ref: owner for ref, live in found if live and (owner := owner_of(live)) and owner != run.name}
