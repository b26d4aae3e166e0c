"""OLM v1 as an origin.

Its ClusterExtension owns the CRDs, and OLM v1 puts an owner reference back for as long as it reconciles. So that is
deleted with Orphan, and a finalizer keeps it until OLM v1 has seen the deletion and no object refers to it any more.
"""

import asyncio

import msgspec

from clubhaul.api.resolution import Target
from clubhaul.cluster.olm_v1 import Records
from clubhaul.cluster.revisions import Rendering
from clubhaul.documents import Object, at
from clubhaul.errors import InputError, RejectedError, about
from clubhaul.install.ownership import collision, olm_v1_owner
from clubhaul.kube import Ref
from clubhaul.kube.wait import wait_for
from clubhaul.render.formats import REGISTRY
from clubhaul.render.manifests import kind_of
from clubhaul.render.serving_certificates import requested_secrets
from clubhaul.takeover.marks import ADOPTED_BY, ADOPTING
from clubhaul.takeover.olm_v1 import DEPLOYMENT, EXTENSIONS, GROUP, Release, handed_over, require_helm_runtime
from clubhaul_applier.adoption.origin import Origin, metadata_of
from clubhaul_applier.pivot.faults import FaultError, Reason
from clubhaul_applier.serving_certificates import called_service, clients, secret_stubs

_LET_GO_SECONDS = 10


class OlmV1(Origin):
    _release: Release

    def __post_init__(self) -> None:
        run, self._ref = self.run, Ref(*EXTENSIONS, self.source.key)
        # No operator's account should have to read the Secrets of OLM v1's namespace, unless the applier may not.
        kube = run.kube if run.settings.require_service_account else run.context.kube
        self._records = Records(kube, self.source.key, self.mark.records)
        self._again = f"Run `clubhaul adopt --olm-v1 {self.source.key} --apply`"

    async def first_revision(self, target: Target, rendering: Rendering) -> Rendering:
        theirs = await self._consenting()
        if self.run.settings.require_service_account:
            await self.require([Ref("v1", "Secret", namespace=self.mark.records).stub()], "list", "delete")
        release = self._release = await self._read()
        same = {
            "bundle": (rendering.bundle_format, target.package, target.name)
            == (REGISTRY, release.package, release.bundle),
            "namespace": self.run.extension.spec.namespace == release.record.namespace,
            "config": not theirs or rendering.config == (at(theirs, "spec", "config", "inline") or {}),
            "components": rendering.components == "All",
            "patches": not rendering.patches,
        }
        if others := [what for what, holds in same.items() if not holds]:
            raise FaultError(
                f"OLM v1 runs {release.bundle}, and the extension differs from that in its {' and '.join(others)}. "
                f"{self._again} again, and make changes afterwards.",
                Reason.DENIED,
            )
        refs = [Ref.of(obj) for obj in await asyncio.to_thread(lambda: release.objects) if kind_of(obj) == DEPLOYMENT]
        deployments = filter(None, [await self.run.kube.get(ref) for ref in refs])
        objects = await asyncio.to_thread(release.first_objects, rendering.objects, deployments)
        return msgspec.structs.replace(rendering, objects=objects)

    async def check(self, target: Target | None, objects: list[Object]) -> bool:
        theirs, found = await self._consenting(), await self._existing(self._release.objects)
        known = {Ref.of(obj).identity for obj in (*found, *secret_stubs(objects))}
        for live in await self._existing([obj for obj in objects if Ref.of(obj).identity not in known]):
            if cause := collision(live, self.run.name, applied=False):
                raise FaultError(cause)
        wanted = {Ref.of(obj).identity for obj in objects}
        await self.require([live for live in found if Ref.of(live).identity not in wanted], "patch", "delete")
        return bool(theirs and not theirs["metadata"].get("deletionTimestamp"))

    async def let_go(self, objects: list[Object]) -> None:
        await self._stop_olm()
        if (await self._read()).secret != self._release.secret:
            raise FaultError(f"OLM v1 has just made another revision. {self._again} again.", Reason.DENIED)
        kube, inventory = self.run.kube, await self.run.inventory()
        wanted = {Ref.of(obj).identity: obj for obj in objects}
        for live in await self._existing(self._release.objects):
            own = wanted.get((ref := Ref.of(live)).identity)
            if not own and ref.group == "cert-manager.io":
                # It would write the Secret again, which must outlast it.
                await kube.call("DELETE", await kube.path(ref), {"propagationPolicy": "Orphan"})
            elif olm_v1_owner(live) in (None, self.source.key):
                await kube.patch(ref, {"metadata": handed_over(live, own, self.run.name)})
                # The pivot prunes those that it lacks, once its own roles are in place.
                inventory.add([Ref.of(own) if own else ref])
        await self._take_certificates(objects)

    async def clean_up(self) -> bool:
        """The ClusterExtension goes last. One that was made again would otherwise find its records."""
        theirs = await metadata_of(self.run.context.kube, self._ref)
        if not theirs or self._is_ours(theirs):
            await self._records.delete()
        if theirs and self._is_ours(theirs):
            await self._set_finalizers(theirs, [name for name in _finalizers(theirs) if name != ADOPTING])
        return True

    def _is_ours(self, theirs: Object) -> bool:
        return bool(at(theirs, "metadata", "annotations", ADOPTED_BY) == self.uid)

    async def _consenting(self) -> Object | None:
        """The extension's annotations prove nothing: its writer may have no rights over the ClusterExtension."""
        theirs = await self.run.context.kube.get(self._ref)
        if not self.mark.records or (theirs and not self._is_ours(theirs)):
            raise FaultError(f"The {self.source} has not been given to this extension. {self._again}.", Reason.DENIED)
        if theirs and theirs["metadata"].get("deletionTimestamp") and ADOPTING not in _finalizers(theirs):
            raise FaultError(f"The {self.source} is being deleted. Delete this extension too.", Reason.DENIED)
        return theirs

    async def _read(self) -> Release:
        try:
            with about(f"The {self.source} is not taken over"):
                require_helm_runtime(await self.run.context.kube.get(self._ref) or {})
                return await self._records.read()
        except (InputError, RejectedError) as error:
            raise FaultError(str(error), Reason.DENIED) from None

    async def _existing(self, objects: list[Object]) -> list[Object]:
        return [live for obj in objects if (live := await metadata_of(self.run.kube, Ref.of(obj)))]

    async def _set_finalizers(self, theirs: Object, names: list[str]) -> None:
        metadata = {"finalizers": names, "resourceVersion": theirs["metadata"]["resourceVersion"]}
        await self.run.context.kube.patch(self._ref, {"metadata": metadata})

    async def _stop_olm(self) -> None:
        """OLM v1 clears its finalizers once it has finished whatever it was applying. Nothing else tells that."""
        own = self.run.context.kube
        if (theirs := await self._consenting()) and not theirs["metadata"].get("deletionTimestamp"):
            await self._set_finalizers(theirs, list(dict.fromkeys([*_finalizers(theirs), ADOPTING])))
            options = {"propagationPolicy": "Orphan", "preconditions": {"uid": theirs["metadata"]["uid"]}}
            await own.call("DELETE", await own.path(self._ref), options)

        async def has_let_go() -> bool:
            return not any(name.startswith((f"{GROUP}/", "orphan")) for name in _finalizers(await own.get(self._ref)))

        if not await wait_for(has_let_go, seconds=_LET_GO_SECONDS):
            raise FaultError(
                f"Waiting for OLM v1 to let go of the {self._ref}. If OLM v1 is stopped for good, remove the "
                f"finalizers that begin with {GROUP}/ from it.",
                Reason.PENDING,
            )

    async def _take_certificates(self, objects: list[Object]) -> None:
        """The pods serve the old certificate until they reload, so its authority must stay trusted."""
        kube = self.run.kube
        for service in objects:
            place, names = (
                (Ref.of(service).namespace, Ref.of(service).name),
                requested_secrets(service, openshift=False),
            )
            if not names or not (secret := await kube.get(Ref("v1", "Secret", names[0], place[0]))):
                continue
            changes = {"metadata": handed_over(secret, None, self.run.name, issued=True)}
            # OpenShift puts the authority only into the callers.
            for caller in () if at(secret, "data", "ca.crt") else filter(lambda obj: any(clients(obj)), objects):
                for client in clients(await kube.get(Ref.of(caller)) or caller):
                    if called_service(client) == place and client.get("caBundle"):
                        changes.setdefault("data", {"ca.crt": client["caBundle"]})
            await kube.patch(Ref.of(secret), changes)


def _finalizers(obj: Object | None) -> list[str]:
    return at(obj, "metadata", "finalizers") or []
