"""Everything that can be found out before the first write: owners, CRD safety, and a server-side dry run."""

import asyncio
from dataclasses import dataclass, field

from clubhaul.digests import fit_name
from clubhaul.documents import Object
from clubhaul.kube import Kube, KubeError, Ref, UnknownKindError
from clubhaul.render.manifests import CRD, kind_of
from clubhaul_applier.apply import AT_ONCE, is_passing, must_replace
from clubhaul_applier.definitions import dropped_stored_versions, in_use, objections
from clubhaul_applier.drift import fingerprint
from clubhaul_applier.inventory import Inventory
from clubhaul_applier.lenience import send
from clubhaul_applier.ownership import collision
from clubhaul_applier.placing import defined_kinds


@dataclass
class Preflight:
    kube: Kube
    inventory: Inventory
    extension: str
    enforcement: str
    objects: list[Object]
    lenient: bool
    # Objects that no extension owns are about to be taken over from OLM v0.
    adopting: bool = False
    _slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(AT_ONCE))

    async def problems(self) -> list[str]:
        """All that stands in the way, at once."""
        found: list[str] = []
        for lines in await asyncio.gather(*map(self._check, self.objects), return_exceptions=True):
            if isinstance(lines, BaseException):
                raise lines
            found += lines
        return list(dict.fromkeys(found))

    async def _check(self, obj: Object) -> list[str]:
        ref = Ref.of(obj)
        entry = self.inventory.get(ref)
        if entry and entry.sent == fingerprint(obj):
            return []
        try:
            async with self._slots:
                live = await self.kube.get(ref)
                if cause := collision(live, self.extension, applied=self.adopting or bool(entry and entry.sent)):
                    return [cause]
                if live and kind_of(obj) == CRD:
                    if found := await objections(self.kube, live, obj, self.enforcement):
                        return found
                    if dropped_stored_versions(live, obj) and not await in_use(self.kube, live):
                        return []
                # An object of the bundle's own API can be tried only under the CRD that is yet to come.
                if kind_of(obj) not in defined_kinds(self.objects):
                    await self._try(obj, live)
        except UnknownKindError as error:
            return [f"{ref} cannot be installed. {error}"]
        except KubeError as error:
            if self._too_early(obj, error):
                return []
            if is_passing(error):
                raise KubeError(error.status, f"{ref} cannot be checked: {error}") from None
            return [f"The cluster would refuse {ref}: {str(error).rstrip('.')}."]
        return []

    async def _try(self, obj: Object, live: Object | None) -> None:
        try:
            await send(self.kube, obj, lenient=self.lenient, dry_run=True)
        except KubeError as error:
            if not (live and must_replace(live, error)):
                raise
            if not self.kube.headers and kind_of(obj) != ("", "Service"):
                # It will be made anew, so try it as a new one. An account may be limited to the real name.
                metadata = obj["metadata"] | {"name": fit_name(obj["metadata"]["name"], "trial", 52)}
                await send(self.kube, obj | {"metadata": metadata}, lenient=self.lenient, dry_run=True)

    def _too_early(self, obj: Object, error: KubeError) -> bool:
        """Whether the refusal comes from something that the pivot itself provides or replaces."""
        said = str(error)
        if "does not support dry run" in said or unanswering_webhook(error, self.objects):
            return True
        needed = {
            ("Namespace", obj["metadata"].get("namespace")),
            ((obj.get("roleRef") or {}).get("kind"), (obj.get("roleRef") or {}).get("name")),
        }
        if obj["kind"] == "Pod":
            needed |= {("ServiceAccount", obj["spec"].get("serviceAccountName"))}
        coming = (o for o in self.objects if (o["kind"], o["metadata"]["name"]) in needed)
        return any(f'"{other["metadata"]["name"]}" not found' in said for other in coming)


def unanswering_webhook(error: object, objects: list[Object]) -> Object | None:
    """The configuration among these objects whose webhook the API server could not call."""
    for obj in objects:
        if any(f'failed calling webhook "{hook.get("name")}"' in str(error) for hook in obj.get("webhooks") or ()):
            return obj
    return None
