"""What can be found out about each object before the first write: its owner, CRD safety, and a server-side dry run."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from clubhaul.api.conditions import clip
from clubhaul.api.extension import IgnoreFields
from clubhaul.api.rollout import Need
from clubhaul.cluster.crd_safety import can_migrate, dropped_stored_versions, in_use, objections
from clubhaul.cluster.inventory import Inventory
from clubhaul.documents import Object
from clubhaul.install import pod_needs
from clubhaul.install.ownership import Releases, collision
from clubhaul.kube import Kube, KubeError, Ref, UnknownKindError
from clubhaul.render.manifests import ADMISSION, CRD, Kind, kind_of
from clubhaul_applier.apply.drift import fingerprint
from clubhaul_applier.apply.ignored import filled_keys, ignored_paths
from clubhaul_applier.apply.phases import together
from clubhaul_applier.apply.update import is_new, try_out
from clubhaul_applier.failures import fault_of, reason_of
from clubhaul_applier.pivot.faults import Fault, FaultError, Reason
from clubhaul_applier.prepare.scope import defined_kinds
from clubhaul_applier.run import Run
from clubhaul_applier.serving_certificates import unanswering_webhook


@dataclass
class Preflight:
    kube: Kube
    inventory: Inventory
    extension: str
    enforcement: str
    objects: list[Object]
    lenient: bool
    # Objects that no extension owns are about to be taken over.
    adopting: bool = False
    ignore_fields: Sequence[IgnoreFields] = ()
    releases: Releases | None = None
    # Those that the pivot runs. What they make may be what an object needs.
    hooks: Sequence[Object] = ()
    # Whether stored objects may be rewritten, and the CRDs for which that is found to be due.
    migrates: bool = False
    migrations: list[str] = field(default_factory=list)

    async def faults(self) -> list[Fault]:
        """All that stands in the way, at once."""
        return list(dict.fromkeys(fault for found in await together(map(self._check, self.objects)) for fault in found))

    @cached_property
    def _defined(self) -> set[Kind]:
        return defined_kinds(self.objects)

    async def problems(self) -> list[str]:
        return [fault.message for fault in await self.faults()]

    async def _check(self, obj: Object) -> list[Fault]:
        ref = Ref.of(obj)
        entry = self.inventory.get(ref)
        unchanged = entry is not None and entry.sent == await asyncio.to_thread(fingerprint, obj)
        if unchanged and kind_of(obj) != CRD:
            return []
        # For most objects of a first install, this one request is the whole check.
        unknown = not entry and not self.adopting and kind_of(obj) not in self._defined
        try:
            if unknown and await is_new(self.kube, obj, lenient=self.lenient):
                return []
            return await self._inspect(obj, await self.kube.get(ref), unchanged=unchanged)
        except FaultError as error:
            return [fault_of(error)]
        except UnknownKindError as error:
            return [fault_of(error, f"{ref} cannot be installed. {error}")]
        except KubeError as error:
            if await self._too_early(obj, error):
                return []
            if reason_of(error) is Reason.UNAVAILABLE:
                raise KubeError(error.status, f"{ref} cannot be checked: {error}") from None
            return [fault_of(error, f"The cluster would refuse {ref}: {str(error).rstrip('.')}.")]

    async def _inspect(self, obj: Object, live: Object | None, *, unchanged: bool) -> list[Fault]:
        entry = self.inventory.get(Ref.of(obj))
        applied = self.adopting or bool(entry and entry.sent)
        cause = collision(live, self.extension, applied=applied)
        if cause and not (live and self.releases and await self.releases(live)):
            return [Fault(Reason.COLLISION, cause)]
        if live and kind_of(obj) == CRD:
            if unchanged and not cause:
                return []
            migrating = self.migrates and can_migrate(live, obj) and await in_use(self.kube, live)
            if found := await objections(self.kube, live, obj, self.enforcement, migrating=migrating):
                return [Fault(Reason.UNSAFE_CRD, line) for line in found]
            if migrating:
                self.migrations.append(Ref.of(obj).name)
                return []
            if dropped_stored_versions(live, obj) and not await in_use(self.kube, live):
                return []
        # An object of the bundle's own API can be tried only under the CRD that is yet to come.
        if kind_of(obj) not in self._defined:
            filled = filled_keys(obj, live, entry.filled if entry else ())
            ignored = await ignored_paths(self.kube, obj, live, self.ignore_fields, filled)
            await try_out(self.kube, obj, live, ignored, lenient=self.lenient)
        return []

    async def _too_early(self, obj: Object, error: KubeError) -> bool:
        """Whether the refusal comes from something that the pivot itself provides, replaces or removes."""
        said = error.said
        if "does not support dry run" in said or unanswering_webhook(error, self.objects):
            return True
        installed = (ref for ref in self.inventory.refs if ref.group == ADMISSION and error.status >= 500)
        if unanswering_webhook(error, list(filter(None, [await self.kube.get(ref) for ref in installed]))):
            return True
        needed = {
            ("Namespace", obj["metadata"].get("namespace")),
            ((obj.get("roleRef") or {}).get("kind"), (obj.get("roleRef") or {}).get("name")),
        }
        if obj["kind"] == "Pod":
            needed |= {("ServiceAccount", obj["spec"].get("serviceAccountName"))}
        coming = (o for o in (*self.objects, *self.hooks) if (o["kind"], o["metadata"]["name"]) in needed)
        return any(f'"{other["metadata"]["name"]}" not found' in said for other in coming)


async def missing_needs(run: Run, objects: list[Object]) -> list[pod_needs.Need]:
    """What an installer account may not read is taken to be there. If it is not, the rollout says so."""
    live, unknown = [], set()
    for kind, namespace, name in await asyncio.to_thread(pod_needs.to_look_up, objects):
        ref = Ref(pod_needs.api_version_of(kind), kind, name, namespace)
        try:
            live.append(await _reader(run, ref).get(ref))
        except KubeError as error:
            if error.status != 403:
                raise
            unknown.add(ref)
    missing = await asyncio.to_thread(pod_needs.pod_needs, objects, filter(None, live))
    return [need for need in missing if _ref(need) not in unknown]


def stated(need: pod_needs.Need) -> Need:
    namespace, message = need.namespace or None, clip(need.message, 2048)
    return Need(kind=need.kind, name=need.name, namespace=namespace, keys=list(need.keys), message=message)


async def versions_of(run: Run, needs: Iterable[Need]) -> list[str | None]:
    """These change when someone supplies a need."""
    found = [await _reader(run, ref).get(ref, metadata_only=True) for ref in map(_ref, needs)]
    return [live["metadata"]["resourceVersion"] if live else None for live in found]


def _reader(run: Run, ref: Ref) -> Kube:
    """The applier reads the install namespace and its accounts itself anyway."""
    own = (ref.namespace or ref.name) == run.extension.spec.namespace and ref.kind in ("Namespace", "ServiceAccount")
    return run.context.kube if own else run.kube


def _ref(need: pod_needs.Need | Need) -> Ref:
    return Ref(pod_needs.api_version_of(need.kind), need.kind, need.name, need.namespace or "")
