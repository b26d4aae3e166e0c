"""OLM v0 as an origin.

The Subscription goes first, so that OLM v0 upgrades nothing more. The objects are cut loose before the CSV goes,
because OLM v0 deletes by label and Kubernetes by owner reference.
"""

from clubhaul.api.resolution import Target
from clubhaul.documents import Object, at
from clubhaul.errors import ClubhaulError
from clubhaul.install.ownership import owner_labels
from clubhaul.kube import KubeError, Ref
from clubhaul.olm_v0 import marks
from clubhaul.olm_v0.marks import GENERATED_KINDS, handed_over, replaced
from clubhaul.runtime.settings import load_settings
from clubhaul.takeover.marks import ADOPTED_BY
from clubhaul_applier.adoption.origin import Origin, metadata_of
from clubhaul_applier.pivot.faults import FaultError, Reason
from clubhaul_applier.settings import AdoptionSettings


class OlmV0(Origin):
    def __post_init__(self) -> None:
        namespace = self.run.extension.spec.namespace
        self.csv = Ref(*marks.CSVS, self.mark.bundle, namespace)
        self.subscription = Ref(*marks.SUBSCRIPTIONS, self.source.key.partition("/")[2], namespace)
        self.owner = f"{namespace}/{self.mark.bundle}"

    async def check(self, target: Target | None, objects: list[Object]) -> bool:
        own = self.run.context.kube
        self._csv = await own.get(self.csv)
        self._subscription = await own.get(self.subscription) if self._csv and self.subscription.name else None
        begun = not self._csv or at(self._csv, "metadata", "annotations", ADOPTED_BY) == self.uid
        if self._subscription or not begun:
            self._check_consent(self._subscription, target)
        self._surveyed = await self._survey(objects)
        return not begun

    async def let_go(self, objects: list[Object]) -> None:
        own = self.run.context.kube
        if self._csv:
            await own.patch(self.csv, {"metadata": {"annotations": {ADOPTED_BY: self.uid}}})
            if self._subscription:
                await own.delete(self.subscription, uid=self._subscription["metadata"]["uid"])
            await self._cut_loose(*self._surveyed)
            await self._delete_csv(self._csv)
        # Again, since OLM v0 restores its marks for as long as the CSV exists.
        await self._cut_loose(*await self._survey(objects))

    async def clean_up(self) -> bool:
        """Delete what OLM v0 generated, now that the extension's own roles and webhooks are in place."""
        run = self.run
        if await run.context.kube.get(self.csv, metadata_only=True):
            return False
        await run.check_account()
        for kind in GENERATED_KINDS:
            for obj in await run.kube.items(Ref(*kind), labels=f"{marks.REPLACED_BY}={run.name}", metadata_only=True):
                await run.kube.delete(Ref.of(obj), uid=obj["metadata"]["uid"])
        return True

    def _check_consent(self, subscription: Object | None, target: Target | None) -> None:
        """The extension's annotations prove nothing: its writer may have no rights over the Subscription."""
        everyone = load_settings(AdoptionSettings).adopt_all
        if not subscription or not marks.opted_in(subscription, by_default=everyone):
            raise FaultError(
                f"The {self.subscription} has not asked to be taken over, so OLM v0 keeps {self.mark.bundle}. "
                f"Annotate it with {marks.ADOPT}=true, or delete this extension.",
                Reason.DENIED,
            )
        runs = at(subscription, "spec", "name"), at(subscription, "status", "installedCSV"), self.mark.pin
        if not target or (target.package, self.mark.bundle, target.version) != runs:
            raise FaultError(
                f"The {self.subscription} runs {runs[1]}, and a takeover keeps the running version. "
                "Leave the extension's version as the takeover sets it.",
                Reason.DENIED,
            )

    async def _survey(self, objects: list[Object]) -> tuple[list[Object], list[Object]]:
        """The bundle's objects that exist, and the CSV's generated ones that the bundle has under no name."""
        kube = self.run.kube
        await self.require([Ref(*kind).stub() for kind in GENERATED_KINDS], "list")
        taken = [live for obj in objects if (live := await metadata_of(kube, Ref.of(obj)))]
        for live in taken:
            owners = marks.owning_csvs(live)
            if owners and self.owner not in owners:
                raise FaultError(
                    f"{Ref.of(live)} belongs to OLM v0's {min(owners)}. Uninstall that operator first, and keep its "
                    "CRDs: deleting one deletes every custom resource of it."
                )
        wanted = {Ref.of(obj).identity for obj in objects}
        found: dict[Ref, Object] = {}
        for kind in GENERATED_KINDS:
            listed = await kube.items(Ref(*kind), labels=f"olm.owner.namespace={self.csv.namespace}")
            if kind[1].startswith("Role"):
                listed += await kube.items(Ref(*kind, namespace=self.csv.namespace))
            found |= {Ref.of(obj): obj for obj in listed if marks.owning_csvs(obj) == {self.owner}}
        generated = [obj for ref, obj in found.items() if ref.identity not in wanted]
        await self.require(generated, "patch", "delete")
        return taken, generated

    async def _cut_loose(self, taken: list[Object], generated: list[Object]) -> None:
        kube, name = self.run.kube, self.run.name
        doomed = replaced(generated)
        changes = [(obj, handed_over(obj, owner_labels(name))) for obj in taken]
        changes += [(obj, handed_over(obj, {marks.REPLACED_BY: name} if obj in doomed else {})) for obj in generated]
        for obj, metadata in changes:
            if metadata:
                try:
                    await kube.patch(Ref.of(obj), {"metadata": metadata})
                except KubeError as error:
                    raise KubeError(error.status, f"{Ref.of(obj)} could not be taken from OLM v0: {error}") from None

    async def _delete_csv(self, csv: Object) -> None:
        own = self.run.context.kube
        # With Orphan, the garbage collector lets go of what the CSV owns and the bundle does not list.
        options = {"propagationPolicy": "Orphan", "preconditions": {"uid": csv["metadata"]["uid"]}}
        if not csv["metadata"].get("deletionTimestamp"):
            await own.call("DELETE", await own.path(self.csv), options)
        if not (left := await metadata_of(own, self.csv)):
            return
        # OLM v0 has nothing left to clean up, and may have been switched off.
        held = left["metadata"].get("finalizers") or []
        if (kept := [name for name in held if not name.startswith(f"{marks.GROUP}/")]) != held:
            version = left["metadata"]["resourceVersion"]
            try:
                await own.patch(self.csv, {"metadata": {"finalizers": kept, "resourceVersion": version}})
            except KubeError as error:
                if error.status not in (404, 409):
                    raise
        raise ClubhaulError(f"Waiting for the {self.csv} to go. Its objects stay.")
