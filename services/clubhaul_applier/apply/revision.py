"""Apply the revision that runs. While the watches show nothing new, that takes no read of an installed object."""

import time
from collections import defaultdict
from dataclasses import dataclass, field

from clubhaul.cluster.revisions import Rendering
from clubhaul.documents import Object
from clubhaul.events.pivot import DriftCorrected
from clubhaul.install.ownership import owned, owner_of
from clubhaul.kube import KubeError, Ref
from clubhaul.render.formats import REGISTRY
from clubhaul.render.hooks import runs_to_an_end
from clubhaul.render.manifests import ADMISSION, CRD, kind_of
from clubhaul_applier.apply.apply import HOOKED, Pass
from clubhaul_applier.apply.drift import Conflict
from clubhaul_applier.apply.health import unprobed
from clubhaul_applier.apply.hooks import Hooks
from clubhaul_applier.apply.prune import Removal
from clubhaul_applier.apply.watches import Watches
from clubhaul_applier.pivot.actions import Mode, RunHooks
from clubhaul_applier.pivot.faults import Fault, foremost
from clubhaul_applier.pivot.observations import Applied, Hooked
from clubhaul_applier.prepare.handover import Handover
from clubhaul_applier.prepare.preflight import missing_needs, stated
from clubhaul_applier.prepare.scope import namespaced, place
from clubhaul_applier.run import Run
from clubhaul_applier.serving_certificates import secret_stubs, unanswering_webhook, with_certificates

# How long the watches alone are trusted. After that every object is read again, and certificates are checked.
_TRUST_SECONDS = 600


@dataclass
class Memory:
    """What the last pass found."""

    about: object = None
    # An object that two revisions share stays settled, for as long as it is judged on the same terms.
    terms: object = None
    since: float = 0
    settled: dict[Ref, str | None] = field(default_factory=dict)
    # Those in which a former manager has left fields, which only a pivot removes.
    unclaimed: set[Ref] = field(default_factory=set)
    skipped: list[Ref] = field(default_factory=list)
    well: bool = False
    conflicts: dict[Ref, Conflict] = field(default_factory=lambda: defaultdict(Conflict))


@dataclass
class RunningRevision:
    run: Run
    watches: Watches
    memory: Memory
    # Of the pass that this reconcile made.
    _wanted: list[Ref] = field(default_factory=list)
    _refusals: list[KubeError] = field(default_factory=list)

    async def apply(self, mode: Mode) -> Applied:
        run, memory, number, metadata = self.run, self.memory, self.run.status.in_place, self.run.extension.metadata
        assert number
        terms = metadata.uid, run.extension.spec.install.ignore_fields, mode is Mode.OBSERVE
        if memory.about != (about := (terms, metadata.generation, number)):
            memory.about, memory.well = about, False
            memory.conflicts.clear()
        if memory.terms != terms or time.monotonic() - memory.since > _TRUST_SECONDS:
            memory.terms, memory.since, memory.settled, memory.well = terms, time.monotonic(), {}, False
        if mode is Mode.ROLL_OUT:
            memory.settled = {ref: version for ref, version in memory.settled.items() if ref not in memory.unclaimed}
            memory.unclaimed.clear()
        await run.check_account()
        if not run.status.pivot and await self._unchanged():
            return Applied(mode, unserved=bool(memory.skipped))
        memory.well = False
        rendering, inventory = await run.revisions.load(number), await run.inventory()
        placed = await place(run.kube, rendering.objects, run.name, run.extension.spec.namespace)
        memory.skipped = placed.skipped
        self._wanted = list(map(Ref.of, [*placed.objects, *secret_stubs(placed.objects)]))
        if mode is not Mode.OBSERVE:
            inventory.add(self._wanted)
            await inventory.save()
        memory.settled = {ref: memory.settled[ref] for ref in self._wanted if ref in memory.settled}
        objects = await with_certificates(run.kube, placed.objects, run.name, renew=True)
        # A rollback keeps the later CRDs, which may have dropped a field that the revision's own objects set.
        later_crds = any(r.number == number and r.bundle != rendering.crds_bundle for r in run.status.revisions)
        done = await self._pass(objects, mode, lenient=rendering.bundle_format == REGISTRY or later_crds)
        for slip in done.slips:
            await run.record_event("FieldDropped", slip, slip, warning=True)
        memory.well, self._refusals = not done.faults, done.refusals
        skipped = [f"{ref}: the cluster does not serve {ref.api_version}" for ref in placed.skipped]
        skipped += (f"{ref}: a sample that the bundle's own CRD refuses" for ref in done.left_out)
        needs = await missing_needs(run, [*objects, *rendering.hooks]) if done.faults and done.whole else []
        return Applied(
            mode,
            tuple(done.faults),
            whole=done.whole,
            unprobed=tuple(str(Ref.of(obj)) for obj in objects if not done.faults and unprobed(obj)),
            skipped=(*skipped, *rendering.skipped),
            unserved=bool(placed.skipped),
            needs=tuple(map(stated, needs)),
            drift=tuple((self._drift(ref, fields), version) for ref, version, fields in done.restored),
        )

    async def run_hooks(self, action: RunHooks) -> Hooked:
        run, inventory, namespace = self.run, await self.run.inventory(), self.run.extension.spec.namespace
        await run.check_account()
        rendering = await run.revisions.load(action.revision)
        self.memory.settled, self.memory.well = {}, False
        if run.status.in_place != action.revision and (fault := await self._add_crds(rendering)):
            return Hooked(action.event, fault)
        maintained = list(map(Ref.of, (await place(run.kube, rendering.objects, run.name, namespace)).objects))
        try:
            hooked = await Hooks(run, inventory, action, {ref.identity for ref in maintained}).carry_out(
                rendering.hooks
            )
            for entry in filter(None, map(inventory.get, maintained)):
                if not hooked.fault and action.event.startswith("post-") and entry.held:
                    entry.held = HOOKED
        finally:
            await inventory.save()
        if hooked.fault:
            awaited = (ref for ref in inventory.hook_refs if runs_to_an_end(ref.stub()))
            self.watches.follow(run.name, run.kube, awaited, also=True)
        return hooked

    async def _add_crds(self, rendering: Rendering) -> Fault | None:
        """A hook may be an object of the chart's own API. The CRDs of the version that runs stay as they are."""
        run, inventory = self.run, await self.run.inventory()
        present = (await run.revisions.load(run.status.in_place)).objects if run.status.in_place else []
        names = {Ref.of(obj).name for obj in present if kind_of(obj) == CRD}
        crds = [owned(o, run.name) for o in rendering.objects if kind_of(o) == CRD and Ref.of(o).name not in names]
        made = Pass(run.kube, inventory, run.name, Mode.ROLL_OUT, False, {}, self._version)
        made.releases = Handover(run).releases
        inventory.add(map(Ref.of, crds))
        await inventory.save()
        await made.run(crds)
        await inventory.save()
        self.watches.follow(run.name, run.kube, map(Ref.of, crds), also=True)
        return foremost(made.faults)

    async def prune(self) -> None:
        run, inventory = self.run, await self.run.inventory()
        removal = Removal(run.kube, inventory, run.name)
        # The inventory is saved when the reconcile ends. Until then it only lists too much.
        await removal.prune(self._wanted)
        for warning in removal.warnings:
            await run.record_event("ConversionWebhookRemoved", warning, warning, warning=True)
        for name in removal.kept:
            message = f"{name} is no longer in the bundle. It is kept, for its data or its resource policy."
            await run.record_event("ObjectKept", message, name)

    async def suspend_webhooks(self) -> None:
        """A dead webhook of this extension could refuse its own repair."""
        run, inventory = self.run, await self.run.inventory()
        for ref in (ref for ref in inventory.refs if ref.group == ADMISSION and self._refusals):
            live = await run.kube.get(ref)
            if live and owner_of(live) == run.name and any(unanswering_webhook(e, [live]) for e in self._refusals):
                await run.kube.delete(ref, uid=live["metadata"]["uid"])
                inventory.drop(ref)
                await inventory.save()
                message = f"{ref} does not answer and blocked the pivot. It is removed until the rollout is done."
                await run.record_event("WebhookSuspended", message, live["metadata"]["uid"], warning=True)

    async def _pass(self, objects: list[Object], mode: Mode, *, lenient: bool) -> Pass:
        run, inventory = self.run, await self.run.inventory()
        made = Pass(run.kube, inventory, run.name, mode, lenient, self.memory.settled, self._version)
        made.ignore_fields, made.conflicts = run.extension.spec.install.ignore_fields or (), self.memory.conflicts
        made.releases = Handover(run).releases if mode is Mode.ROLL_OUT else None
        made.unclaimed = self.memory.unclaimed
        try:
            await made.run(objects)
        finally:
            applied = (entry.ref for ref in self._wanted if (entry := inventory.get(ref)) and entry.sent)
            self.watches.follow(run.name, run.kube, applied, also=bool(run.status.pivot and run.status.pivot.hooks))
            await inventory.save()
        return made

    def _version(self, ref: Ref) -> str | None:
        return self.watches.version(self.run.name, self.run.kube, ref)

    async def _unchanged(self) -> bool:
        memory = self.memory
        if not memory.well or any(self._version(ref) != version for ref, version in memory.settled.items()):
            return False
        # Reading it is what mends a lost one.
        await self.run.inventory()
        kinds = {Ref(ref.api_version, ref.kind) for ref in memory.skipped}
        return all([await namespaced(self.run.kube, kind) is None for kind in kinds])

    def _drift(self, ref: Ref, fields: list[str]) -> DriftCorrected:
        return DriftCorrected(
            uid=self.run.extension.metadata.uid,
            api_version=ref.api_version,
            kind=ref.kind,
            namespace=ref.namespace or None,
            name=ref.name,
            recreated=not fields,
            fields=fields,
        )
