"""One pass over a revision's objects: apply those that differ, in phases, and judge their health."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

from opentelemetry import trace

from clubhaul.api.extension import IgnoreFields
from clubhaul.cluster.crd_safety import release_stored_versions
from clubhaul.cluster.inventory import Entry, Inventory
from clubhaul.documents import Object
from clubhaul.install.ownership import Releases, collision
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.render.manifests import CRD, kind_of
from clubhaul.render.registry.operator_condition import CONDITION
from clubhaul_applier.apply import phases
from clubhaul_applier.apply.drift import Conflict, fingerprint, ours, restored_fields, rival_of
from clubhaul_applier.apply.health import holds_up_phases, judge
from clubhaul_applier.apply.ignored import Path, filled_keys, ignored_paths, without
from clubhaul_applier.apply.managed_fields import former_fields
from clubhaul_applier.apply.operator_condition import acknowledge
from clubhaul_applier.apply.phases import together
from clubhaul_applier.apply.pods import workload_fault
from clubhaul_applier.apply.prune import STRANDED_ANNOTATION
from clubhaul_applier.apply.sanitize import stray_samples
from clubhaul_applier.apply.update import claim, give_back, with_carried, write
from clubhaul_applier.failures import fault_of
from clubhaul_applier.pivot.actions import Mode
from clubhaul_applier.pivot.faults import Fault, FaultError, Reason
from clubhaul_applier.serving_certificates import called_service, clients

_JOB, _TTL = ("batch", "Job"), "ttlSecondsAfterFinished"
# In place of the digest of what was sent: the object is ours, and its next apply is no correction of drift.
_CLAIMED = "claimed"
# In place of the digest of what the server held: a hook may have changed it since, and that is no drift either.
HOOKED = "hooked"
# A new CRD is established within moments. Waiting for that saves a reconcile, with its writes.
_ESTABLISHING = (0.03, 0.1, *[0.25] * 10)
_tracer = trace.get_tracer("clubhaul")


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
    faults: list[Fault] = field(default_factory=list)
    # Each restored object, with its resource version and the fields that were put back; none if it was gone.
    restored: list[tuple[Ref, str, list[str]]] = field(default_factory=list)
    slips: list[str] = field(default_factory=list)
    # The stray samples that their own CRD has refused.
    left_out: list[Ref] = field(default_factory=list)
    ignore_fields: Sequence[IgnoreFields] = ()
    conflicts: dict[Ref, Conflict] = field(default_factory=lambda: defaultdict(Conflict))
    releases: Releases | None = None
    refusals: list[KubeError] = field(default_factory=list)
    # Whether it got as far as writing the workloads.
    whole: bool = True
    # The objects in which a former manager has left fields, outside a pivot.
    unclaimed: set[Ref] = field(default_factory=set)
    _strays: set[Ref] = field(default_factory=set)
    _written: set[Ref] = field(default_factory=set)

    async def run(self, objects: list[Object]) -> None:
        self._strays = stray_samples(objects) if self.lenient else set()
        sent = await asyncio.to_thread(lambda: {Ref.of(obj): fingerprint(obj) for obj in objects})
        traced = self.mode is Mode.ROLL_OUT
        for phase in phases.in_phases(objects):
            place = phases.phase_of(kind_of(phase[0]))
            with _tracer.start_as_current_span(f"phase {phases.NAMES[place]}") if traced else nullcontext():
                found = await together(self._settle(obj, sent[Ref.of(obj)]) for obj in phase)
                if kind_of(phase[0]) == CRD:
                    await self._establish(phase, sent, found)
            self.faults += filter(None, found)
            pairs = zip(map(kind_of, phase), found, strict=True)
            if self.mode is Mode.ROLL_OUT and any(f and (f.refused or holds_up_phases(kind)) for kind, f in pairs):
                self.whole = place > phases.WORKLOADS or (place == phases.WORKLOADS and not self.refusals)
                break
        self.left_out = [ref for ref in sorted(self._strays) if (entry := self.inventory.get(ref)) and entry.finished]

    async def _establish(self, crds: list[Object], sent: dict[Ref, str], found: list[Fault | None]) -> None:
        """The API server takes up new CRDs one after another, and is slowed by each read of a large one."""
        pauses = iter(_ESTABLISHING)
        await asyncio.sleep(next(pauses) if any(found) else 0)
        for place, crd in enumerate(crds):
            if (fault := found[place]) and fault.reason is Reason.NOT_READY and (ref := Ref.of(crd)) in self._written:
                while (fault := await self._settle(crd, sent[ref])) and (pause := next(pauses, 0)):
                    await asyncio.sleep(pause)
                found[place] = fault

    async def _settle(self, obj: Object, sent: str) -> Fault | None:
        ref = Ref.of(obj)
        entry = self.inventory.get(ref) or Entry(ref)
        if entry.sent == sent and self.settled.get(ref, "") == self.version(ref):
            return None
        self.settled.pop(ref, None)
        try:
            try:
                return await self._bring_about(obj, entry, sent)
            except KubeError as error:
                if error.status != 409:
                    raise
                # A write that carries live values is conditional, and a controller may have been quicker.
                return await self._bring_about(obj, entry, sent)
        except KubeError as error:
            if error.status == 422 and ref in self._strays and not entry.held:
                entry.sent, entry.finished, self.settled[ref] = sent, True, None
                self.slips.append(f"{ref} was left out: {error}")
                return None
            self.refusals.append(error)
            return fault_of(error, f"The cluster refused {ref}: {error}")
        except FaultError as error:
            return fault_of(error)

    async def _bring_about(self, obj: Object, entry: Entry, sent: str) -> Fault | None:
        ref, live = entry.ref, await self.kube.get(entry.ref)
        if live is None and entry.finished and entry.sent in (sent, ""):
            entry.sent, self.settled[ref] = sent, None
            return None
        cause = collision(live, self.extension, applied=bool(entry.sent))
        if cause and not (live and self.releases and await self.releases(live)):
            return Fault(Reason.COLLISION, cause)
        if live and live["metadata"].get("deletionTimestamp"):
            if entry.finished and entry.sent == sent:
                return None
            return Fault(Reason.NOT_READY, f"{ref} is being deleted, and is made again once it is gone.")
        obj, deferred = split_ttl(obj)
        if live or not entry.carried:
            entry.filled = filled_keys(obj, live, entry.filled)
        ignored = await ignored_paths(self.kube, obj, live, self.ignore_fields, entry.filled)
        conflict = self.conflicts.get(ref) if entry.sent == sent else None
        if live and entry.held == HOOKED:
            entry.held = _held(obj, live, ignored)
        same = live is not None and (entry.sent, entry.held) == (sent, _held(obj, live, ignored))
        # Only in a pivot, since dropping what the former manager left may restart pods.
        if live and (former := former_fields(obj, live, self.kube.manager, ignored)):
            if self.mode is Mode.ROLL_OUT:
                entry.sent, same = entry.sent and _CLAIMED, False
                live = await claim(self.kube, live, former)
            else:
                self.unclaimed.add(ref)
        held_back = not same and conflict and conflict.holds_back(time.monotonic())
        if not same and not held_back and self.mode is not Mode.OBSERVE:
            live = await self._apply(obj, live, entry, sent, ignored)
            self._written.add(ref)
            if self.mode is Mode.ROLL_OUT and (health := judge(live)).cause is Reason.PENDING:
                # It can have no new pod to ask yet.
                return Fault(health.cause, f"{ref}: {health.reason}.")
        if live and kind_of(obj) == CONDITION and self.mode is not Mode.OBSERVE:
            await acknowledge(self.kube, live)
        # A conflict is about the cluster, and must not fail a pivot.
        if conflict and (held_back or conflict.is_fresh(time.monotonic())) and (self.mode is Mode.MAINTAIN or not live):
            return conflict.fault(ref)
        return await self._judge(live, entry, deferred) if live else Fault(Reason.MISSING_OBJECT, f"{ref} is missing.")

    async def _apply(self, obj: Object, before: Object | None, entry: Entry, sent: str, ignored: list[Path]) -> Object:
        async def carry(keys: Object) -> None:
            entry.carried = keys
            await self.inventory.save()

        if before and entry.carried:
            # The last replacement was interrupted.
            before = await give_back(self.kube, before, entry.carried)
        if before and kind_of(obj) == CRD:
            await release_stored_versions(self.kube, before, obj)
        whole = obj if before else with_carried(obj, entry.carried)
        live, dropped = await write(self.kube, whole, before, ignored, carry, lenient=self.lenient)
        if entry.carried:
            live, entry.carried = await give_back(self.kube, live, entry.carried), {}
        self.slips += (f"{entry.ref} was applied without {self.kube.hide(slip)}." for slip in dropped)
        if STRANDED_ANNOTATION in (live["metadata"].get("annotations") or {}) and self._has_webhook(live):
            live = await self.kube.patch(entry.ref, {"metadata": {"annotations": {STRANDED_ANNOTATION: None}}})
        fields = restored_fields(obj, before, live) if before else []
        if entry.sent == sent and (fields or before is None):
            self.restored.append((entry.ref, live["metadata"]["resourceVersion"], fields))
            rival = rival_of(before, live, self.kube.manager) if before else ""
            self.conflicts[entry.ref].corrected(rival, fields, time.monotonic())
        entry.sent, entry.held, entry.finished = sent, _held(obj, live, ignored), False
        return live

    def _has_webhook(self, crd: Object) -> bool:
        services = (Ref("v1", "Service", name, namespace) for namespace, name in map(called_service, clients(crd)))
        return all(self.inventory.get(service) for service in services)

    async def _judge(self, live: Object, entry: Entry, deferred: Object) -> Fault | None:
        if not judge(live).ready:
            live = self.kube.for_quoting(live)
            health, pod = judge(live), await workload_fault(self.kube, live)
            reason = pod.reason if pod and pod.reason is not Reason.NOT_READY else health.cause
            return Fault(reason, f"{entry.ref}: {health.reason}{f'; {pod.message}' if pod else ''}.")
        entry.finished = kind_of(live) == _JOB and not live["spec"].get("suspend")
        if entry.finished and deferred.keys() - live["spec"].keys():
            if self.mode is Mode.OBSERVE:
                return None
            await self.inventory.save()
            live = await self.kube.patch(entry.ref, {"spec": deferred})
        self.settled[entry.ref] = live["metadata"]["resourceVersion"]
        return None


def split_ttl(obj: Object) -> tuple[Object, Object]:
    """What to send now, and what to add to the spec once the object has finished.

    A Job that cleans itself up could be gone before its end is seen, and would then be run again.
    """
    if kind_of(obj) != _JOB or _TTL not in (obj.get("spec") or {}):
        return obj, {}
    return without(obj, [("spec", _TTL)]), {_TTL: obj["spec"][_TTL]}


def _held(obj: Object, live: Object, ignored: list[Path]) -> str:
    return fingerprint(without(ours(obj, live), ignored))
