"""One pass over a revision's objects: apply those that differ, in phases, and judge their health."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.render.manifests import CRD, RBAC, kind_of
from clubhaul_applier.certificates import called_service, clients
from clubhaul_applier.definitions import release_stored_versions
from clubhaul_applier.drift import fingerprint, ours, restored_fields
from clubhaul_applier.health import judge, pod_trouble
from clubhaul_applier.inventory import Entry, Inventory
from clubhaul_applier.lenience import send, stray_samples
from clubhaul_applier.ownership import collision
from clubhaul_applier.phases import in_phases
from clubhaul_applier.removal import STRANDED_ANNOTATION

# How many objects of one extension are sent at once.
AT_ONCE = 8
_IMMUTABLE = re.compile(r"is immutable|cannot change roleRef|may not (be )?change|updates to statefulset spec")
# Kinds that hold no data of their own, so that deleting one to change it loses nothing.
_REPLACEABLE = {
    *(("apps", kind) for kind in ("Deployment", "DaemonSet", "StatefulSet")),
    *((RBAC, kind) for kind in ("RoleBinding", "ClusterRoleBinding")),
    ("", "Service"),
    ("batch", "Job"),
    ("scheduling.k8s.io", "PriorityClass"),
}


class Mode(Enum):
    ROLL_OUT = auto()  # A phase waits for the one before it.
    MAINTAIN = auto()  # One unwell object does not keep the others from being restored.
    LOOK = auto()  # Nothing is written.


@dataclass(frozen=True)
class Unwell:
    message: str
    # Waiting alone is unlikely to help.
    failing: bool = False
    # The API server refused a request, which is tried again with growing delay.
    refused: bool = False


@dataclass
class Pass:
    kube: Kube
    inventory: Inventory
    extension: str
    mode: Mode
    lenient: bool
    # The resource version at which each object was last found right and healthy, and the one that it has now.
    settled: dict[Ref, str | None]
    version: Callable[[Ref], str | None]
    unwell: list[Unwell] = field(default_factory=list)
    # Each restored object, with its resource version and the fields that were put back; none if it was gone.
    restored: list[tuple[Ref, str, list[str]]] = field(default_factory=list)
    slips: list[str] = field(default_factory=list)
    # The stray samples that their own CRD has refused.
    left_out: list[Ref] = field(default_factory=list)
    _strays: set[Ref] = field(default_factory=set)
    _slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(AT_ONCE))

    async def run(self, objects: list[Object]) -> None:
        self._strays = stray_samples(objects) if self.lenient else set()
        for phase in in_phases(objects):
            self.unwell += filter(None, await asyncio.gather(*map(self._settle, phase)))
            if self.unwell and self.mode is Mode.ROLL_OUT:
                break
        self.left_out = [ref for ref in sorted(self._strays) if (entry := self.inventory.get(ref)) and entry.finished]

    async def _settle(self, obj: Object) -> Unwell | None:
        ref, sent = Ref.of(obj), fingerprint(obj)
        entry = self.inventory.get(ref) or Entry(ref)
        if entry.sent == sent and self.settled.get(ref, "") == self.version(ref):
            return None
        self.settled.pop(ref, None)
        try:
            async with self._slots:
                live = await self.kube.get(ref)
                if live is None and entry.finished and entry.sent == sent:
                    self.settled[ref] = None
                    return None
                if cause := collision(live, self.extension, applied=bool(entry.sent)):
                    return Unwell(cause, failing=True)
                if live and live["metadata"].get("deletionTimestamp"):
                    return Unwell(f"{ref} is being deleted, and is made again once it is gone.")
                same = live is not None and (entry.sent, entry.held) == (sent, fingerprint(ours(obj, live)))
                if not same and self.mode is not Mode.LOOK:
                    live = await self._apply(obj, live, entry, sent)
                return await self._judge(live, entry) if live else Unwell(f"{ref} is missing.")
        except KubeError as error:
            if error.status == 422 and ref in self._strays and not entry.held:
                entry.sent, entry.finished, self.settled[ref] = sent, True, None
                self.slips.append(f"{ref} was left out: {error}")
                return None
            return Unwell(f"The cluster refused {ref}: {error}", failing=not is_passing(error), refused=True)

    async def _apply(self, obj: Object, before: Object | None, entry: Entry, sent: str) -> Object:
        if before and kind_of(obj) == CRD:
            await release_stored_versions(self.kube, before, obj)
        try:
            live, dropped = await send(self.kube, obj, lenient=self.lenient)
        except KubeError as error:
            if not (before and must_replace(before, error)):
                raise
            await self.kube.delete(entry.ref, uid=before["metadata"]["uid"])
            live, dropped = await send(self.kube, obj, lenient=self.lenient)
        self.slips += (f"{entry.ref} was applied without {slip}." for slip in dropped)
        if STRANDED_ANNOTATION in (live["metadata"].get("annotations") or {}) and self._has_webhook(live):
            live = await self.kube.patch(entry.ref, {"metadata": {"annotations": {STRANDED_ANNOTATION: None}}})
        fields = restored_fields(obj, before, live) if before else []
        if entry.sent == sent and (fields or before is None):
            self.restored.append((entry.ref, live["metadata"]["resourceVersion"], fields))
        entry.sent, entry.held, entry.finished = sent, fingerprint(ours(obj, live)), False
        return live

    def _has_webhook(self, crd: Object) -> bool:
        services = (Ref("v1", "Service", name, namespace) for namespace, name in map(called_service, clients(crd)))
        return all(self.inventory.get(service) for service in services)

    async def _judge(self, live: Object, entry: Entry) -> Unwell | None:
        health = judge(live)
        if health.ready:
            entry.finished = kind_of(live) == ("batch", "Job") and not live["spec"].get("suspend")
            self.settled[entry.ref] = live["metadata"]["resourceVersion"]
            return None
        trouble = await self._trouble(live)
        # Every pod fails its readiness probe for a while.
        failing = health.failing or bool(trouble and "readiness probe" not in trouble)
        return Unwell(f"{entry.ref}: {'; '.join(filter(None, (health.reason, trouble)))}.", failing)

    async def _trouble(self, live: Object) -> str:
        selector = (live["spec"].get("selector") or {}).get("matchLabels")
        if not selector:
            return ""
        labels = ",".join(f"{key}={value}" for key, value in selector.items())
        try:
            pods = await self.kube.recent(Ref("v1", "Pod", namespace=live["metadata"]["namespace"]), labels=labels)
        except ClubhaulError:
            # A service account need not be allowed to see pods.
            return ""
        return pod_trouble(pods)


def is_passing(error: KubeError) -> bool:
    """Whether a refusal is about the server's state or our credentials, and says nothing of the object."""
    # Server-side apply reports a field of the wrong type as an internal error.
    if error.status >= 500:
        return "failed to create typed patch object" not in str(error)
    return error.status in (401, 409, 429) or (error.status == 403 and " cannot " in str(error))


def must_replace(live: Object, error: KubeError) -> bool:
    """Whether a refused change can be made by deleting the object first, with nothing lost."""
    if error.status != 422 or not _IMMUTABLE.search(str(error)):
        return False
    if kind_of(live) in (("", "ConfigMap"), ("", "Secret")):
        return bool(live.get("immutable"))
    retention = (live.get("spec") or {}).get("persistentVolumeClaimRetentionPolicy") or {}
    return kind_of(live) in _REPLACEABLE and retention.get("whenDeleted") != "Delete"
