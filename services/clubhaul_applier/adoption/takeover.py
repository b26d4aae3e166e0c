"""Take a running operator's objects from OLM v0, once the preflight of the extension's first pivot has passed.

The Subscription goes first, so that OLM v0 upgrades nothing more. The objects are cut loose before the CSV goes,
because OLM v0 deletes by label and Kubernetes by owner reference.
"""

from dataclasses import dataclass

from clubhaul.api.extension import OWNER_KIND_LABEL, OWNER_NAME_LABEL
from clubhaul.api.resolution import Resolution
from clubhaul.documents import Object, at
from clubhaul.errors import ClubhaulError
from clubhaul.events.pivot import AdoptionStarted
from clubhaul.install.permissions import Needs, on_object
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.olm_v0 import marks
from clubhaul.olm_v0.marks import GENERATED_KINDS, Adopting, handed_over, replaced
from clubhaul.runtime import caused_by
from clubhaul.runtime.settings import load_settings
from clubhaul_applier.pivot.faults import FaultError, Reason
from clubhaul_applier.prepare.permissions import unmet_needs
from clubhaul_applier.run import Run
from clubhaul_applier.settings import AdoptionSettings


def is_adopting(run: Run) -> bool:
    return not run.running and marks.adopting(run.extension.metadata.annotations) is not None


async def take_over(run: Run, resolution: Resolution, objects: list[Object]) -> None:
    """Make those of `objects` that exist the extension's. Raises while OLM v0 has not let go."""
    if not run.running and (mark := marks.adopting(run.extension.metadata.annotations)):
        await _Takeover(run, resolution, mark, objects).carry_out()


async def delete_replaced(run: Run) -> None:
    """Delete what OLM v0 generated, now that the extension's own roles and webhooks are in place."""
    await run.check_account()
    for kind in GENERATED_KINDS:
        for obj in await run.kube.items(Ref(*kind), labels=f"{marks.REPLACED_BY}={run.name}", metadata_only=True):
            await run.kube.delete(Ref.of(obj), uid=obj["metadata"]["uid"])


@dataclass
class _Takeover:
    run: Run
    resolution: Resolution
    mark: Adopting
    objects: list[Object]

    def __post_init__(self) -> None:
        namespace = self.run.extension.spec.namespace
        origin = self.run.extension.metadata.annotations.get(marks.ADOPTED_FROM, "")
        self.csv = Ref(*marks.CSVS, self.mark.csv, namespace)
        self.subscription = Ref(*marks.SUBSCRIPTIONS, origin.partition("/")[2], namespace)
        self.owner = f"{namespace}/{self.mark.csv}"

    async def carry_out(self) -> None:
        own = self.run.context.kube
        if csv := await own.get(self.csv):
            subscription = await own.get(self.subscription) if self.subscription.name else None
            begun = at(csv, "metadata", "annotations", marks.ADOPTED_BY) == self.run.extension.metadata.uid
            if subscription or not begun:
                self._check_consent(subscription)
            taken, generated = await self._survey()
            if not begun:
                await self._record()
            if subscription:
                # Until here OLM v0 has lost nothing, and deleting the extension backs out.
                await self.run.check_decision()
                await own.delete(self.subscription, uid=subscription["metadata"]["uid"])
            await self._cut_loose(taken, generated)
            await self._delete_csv(csv)
        # Again, since OLM v0 restores its marks for as long as the CSV exists.
        await self._cut_loose(*await self._survey())

    def _check_consent(self, subscription: Object | None) -> None:
        """The extension's annotations prove nothing: its writer may have no rights over the Subscription."""
        target, everyone = self.resolution.target, load_settings(AdoptionSettings).adopt_all
        if not subscription or not marks.opted_in(subscription, by_default=everyone):
            raise FaultError(
                f"The {self.subscription} has not asked to be taken over, so OLM v0 keeps {self.mark.csv}. "
                f"Annotate it with {marks.ADOPT}=true, or delete this extension.",
                Reason.DENIED,
            )
        runs = at(subscription, "spec", "name"), at(subscription, "status", "installedCSV"), self.mark.pin
        if not target or (target.package, self.mark.csv, target.version) != runs:
            raise FaultError(
                f"The {self.subscription} runs {runs[1]}, and a takeover keeps the running version. "
                "Leave the extension's version as the takeover sets it.",
                Reason.DENIED,
            )

    async def _survey(self) -> tuple[list[Object], list[Object]]:
        """The bundle's objects that exist, and the CSV's generated ones that the bundle has under no name."""
        kube = self.run.kube
        await self._require([Ref(*kind).stub() for kind in GENERATED_KINDS], "list")
        taken = [live for obj in self.objects if (live := await _metadata(kube, Ref.of(obj)))]
        for live in taken:
            owners = marks.owning_csvs(live)
            if owners and self.owner not in owners:
                raise FaultError(
                    f"{Ref.of(live)} belongs to OLM v0's {min(owners)}. Uninstall that operator first, and keep its "
                    "CRDs: deleting one deletes every custom resource of it."
                )
        wanted = {Ref.of(obj).identity for obj in self.objects}
        found: dict[Ref, Object] = {}
        for kind in GENERATED_KINDS:
            listed = await kube.items(Ref(*kind), labels=f"olm.owner.namespace={self.csv.namespace}")
            if kind[1].startswith("Role"):
                listed += await kube.items(Ref(*kind, namespace=self.csv.namespace))
            found |= {Ref.of(obj): obj for obj in listed if marks.owning_csvs(obj) == {self.owner}}
        generated = [obj for ref, obj in found.items() if ref.identity not in wanted]
        await self._require(generated, "patch", "delete")
        return taken, generated

    async def _require(self, objects: list[Object], *verbs: str) -> None:
        if self.run.extension.spec.service_account:
            needs = Needs({permission for obj in objects for permission in on_object(obj, verbs, {})})
            if lacking := await unmet_needs(self.run.kube, needs):
                intro = "The service account lacks these permissions to take over from OLM v0. Grant them."
                raise FaultError("\n".join([intro, *lacking]), Reason.FORBIDDEN)

    async def _record(self) -> None:
        run, uid = self.run, self.run.extension.metadata.uid
        fact = AdoptionStarted(
            uid=uid,
            subscription=f"{self.subscription.namespace}/{self.subscription.name}",
            csv=self.mark.csv,
            version=self.mark.pin,
            decision=self.resolution.id,
        )
        with caused_by(self.resolution.event, "start adoption") as cause:
            await run.history.publish(fact, run.name, cause, [uid, self.mark.csv])
        await run.context.kube.patch(self.csv, {"metadata": {"annotations": {marks.ADOPTED_BY: uid}}})

    async def _cut_loose(self, taken: list[Object], generated: list[Object]) -> None:
        kube, name = self.run.kube, self.run.name
        ours = {OWNER_KIND_LABEL: "ClusterExtension", OWNER_NAME_LABEL: name}
        doomed = replaced(generated)
        changes = [(obj, handed_over(obj, ours)) for obj in taken]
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
        if not (left := await _metadata(own, self.csv)):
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


async def _metadata(kube: Kube, ref: Ref) -> Object | None:
    found = await kube.get(ref, metadata_only=True)
    return found and found | {"apiVersion": ref.api_version, "kind": ref.kind}
