"""Bring the running revision about and keep it so: roll out, restore drift, prune, complete or fail."""

import time
from dataclasses import dataclass, field

from clubhaul.api.conditions import clip
from clubhaul.api.model import Cause, now
from clubhaul.api.rollout import REMEMBERED, BundleMetadata, FailedPivot, Install, Pivot
from clubhaul.documents import Object
from clubhaul.events.pivot import DriftCorrected, PivotCompleted, PivotFailed
from clubhaul.kube import Ref
from clubhaul.render.formats import REGISTRY
from clubhaul.render.manifests import ADMISSION
from clubhaul.runtime import caused_by
from clubhaul_applier.apply import Mode, Pass, Unwell
from clubhaul_applier.certificates import secret_stubs, with_certificates
from clubhaul_applier.health import unprobed
from clubhaul_applier.ownership import owner_of
from clubhaul_applier.placing import namespaced, place
from clubhaul_applier.preflight import unanswering_webhook
from clubhaul_applier.removal import Removal
from clubhaul_applier.revisions import LostRevisionError, Rendering
from clubhaul_applier.run import GRACE_SECONDS, Run
from clubhaul_applier.watches import Watches

# How long the watches alone are trusted. After that every object is read again, and certificates are checked.
_TRUST_SECONDS = 600
# How long a pivot waits for its own webhook before it takes that out of the way.
_WEBHOOK_SECONDS = 30


@dataclass
class Memory:
    """What the last pass found. While the watches show nothing new, no object has to be read."""

    about: object = None
    since: float = 0
    settled: dict[Ref, str | None] = field(default_factory=dict)
    skipped: list[Ref] = field(default_factory=list)
    well: bool = False
    # Since when every pass of a rollout has found all workloads available.
    available: float | None = None


@dataclass
class Tending:
    run: Run
    watches: Watches
    memory: Memory

    async def tend(self, mode: Mode) -> list[Unwell]:
        """One pass over the running revision. Returns what is not well."""
        run, memory, running = self.run, self.memory, self.run.running
        assert running
        about = run.extension.metadata.uid, running.revision, run.kube.headers, mode is Mode.LOOK
        if memory.about != about:
            memory.available = None
        if memory.about != about or time.monotonic() - memory.since > _TRUST_SECONDS:
            memory.about, memory.since, memory.settled, memory.well = about, time.monotonic(), {}, False
        await run.check_account()
        if not run.status.pivot and await self._unchanged():
            return []
        memory.well = False
        rendering = await self._rendering(running.revision)
        objects = await self._place(rendering)
        inventory = await run.inventory()
        if mode is not Mode.LOOK:
            inventory.add(map(Ref.of, [*objects, *secret_stubs(objects)]))
            await inventory.save()
        objects = await with_certificates(run.kube, objects, run.name, renew=True)
        sweep = Pass(
            run.kube, inventory, run.name, mode, rendering.bundle_format == REGISTRY, memory.settled, self._version
        )
        try:
            await sweep.run(objects)
            run.status.skipped += (f"{ref}: a sample that the bundle's own CRD refuses" for ref in sweep.left_out)
            if mode is Mode.ROLL_OUT:
                sweep.unwell += self._trial(objects, available=not sweep.unwell)
                await (self._clear_webhooks(sweep.unwell) if sweep.unwell else self._prune(objects))
        finally:
            applied = (entry.ref for obj in objects if (entry := inventory.get(Ref.of(obj))) and entry.sent)
            self.watches.follow(run.name, run.kube, applied)
            await inventory.save()
        for ref, version, fields in sweep.restored:
            await self._announce_drift(ref, version, fields, running.event)
        for slip in sweep.slips:
            await run.notice("FieldDropped", slip, slip, warning=True)
        memory.well = not sweep.unwell
        return sweep.unwell

    async def conclude(self, pivot: Pivot, unwell: list[Unwell]) -> None:
        """Complete the pivot, or note that it is stuck or has failed."""
        run, age = self.run, (now() - pivot.started_at).total_seconds()
        if not unwell:
            await self._complete(pivot)
            return
        message = " ".join(problem.message for problem in unwell)
        if age >= GRACE_SECONDS and any(problem.failing for problem in unwell):
            run.mark_stuck(pivot.target, message)
        if age >= run.extension.spec.progress_deadline_minutes * 60:
            await self._fail(pivot, message)

    def _trial(self, objects: list[Object], *, available: bool) -> list[Unwell]:
        """Completing gives up the way back, so an upgrade that no probe vouches for has to keep running first."""
        run, memory, seconds = self.run, self.memory, self.run.settings.trial_seconds
        memory.available = (memory.available or time.monotonic()) if available else None
        revision = run.revision_of(run.status.pivot)
        upgrades = run.status.install and revision and not revision.restores
        if not upgrades or not memory.available or time.monotonic() - memory.available >= seconds:
            return []
        return [
            Unwell(f"{Ref.of(obj)} has a container with no readiness probe, so it must stay up for {seconds:g} s.")
            for obj in filter(unprobed, objects)
        ]

    def _version(self, ref: Ref) -> str | None:
        return self.watches.version(self.run.name, self.run.kube, ref)

    async def _unchanged(self) -> bool:
        memory = self.memory
        if not memory.well or any(self._version(ref) != version for ref, version in memory.settled.items()):
            return False
        if memory.settled and not (await self.run.inventory()).refs:
            return False
        kinds = {Ref(ref.api_version, ref.kind) for ref in memory.skipped}
        return all([await namespaced(self.run.kube, kind) is None for kind in kinds])

    async def _rendering(self, number: int) -> Rendering:
        run = self.run
        try:
            return await run.revisions.load(number)
        except LostRevisionError:
            # With no inputs it matches no decision, so the bundle is rendered again as a new revision.
            if revision := run.revision_of(run.running):
                revision.inputs = ""
            raise

    async def _place(self, rendering: Rendering) -> list[Object]:
        run = self.run
        placed = await place(run.kube, rendering.objects, run.name, run.extension.spec.namespace)
        self.memory.skipped = placed.skipped
        run.status.skipped = [f"{ref}: the cluster does not serve {ref.api_version}" for ref in placed.skipped]
        return placed.objects

    async def _prune(self, objects: list[Object]) -> None:
        run = self.run
        removal = Removal(run.kube, await run.inventory(), run.name)
        await removal.prune(map(Ref.of, objects))
        for warning in removal.warnings:
            await run.notice("ConversionWebhookRemoved", warning, warning, warning=True)

    async def _clear_webhooks(self, unwell: list[Unwell]) -> None:
        """A dead webhook of this extension could refuse its own repair. The last phase brings it back."""
        run, pivot = self.run, self.run.status.pivot
        said = " ".join(problem.message for problem in unwell if problem.refused)
        if not pivot or not said or (now() - pivot.started_at).total_seconds() < _WEBHOOK_SECONDS:
            return
        inventory = await run.inventory()
        for ref in (ref for ref in inventory.refs if ref.group == ADMISSION):
            live = await run.kube.get(ref)
            if live and owner_of(live) == run.name and unanswering_webhook(said, [live]):
                await run.kube.delete(ref, uid=live["metadata"]["uid"])
                inventory.drop(ref)
                message = f"{ref} does not answer and blocked the pivot. It is removed until the rollout is done."
                await run.notice("WebhookSuspended", message, live["metadata"]["uid"], warning=True)

    async def _announce_drift(self, ref: Ref, version: str, fields: list[str], last: Cause) -> None:
        run = self.run
        fact = DriftCorrected(
            uid=run.extension.metadata.uid,
            api_version=ref.api_version,
            kind=ref.kind,
            namespace=ref.namespace or None,
            name=ref.name,
            recreated=not fields,
            fields=fields,
        )
        with caused_by(Cause(id=last.id), "correct drift") as cause:
            await run.context.bus.publish(fact, run.name, cause=cause, identity=[ref, version])
        await run.notice("DriftCorrected", fact.summary(), [ref, version], warning=True)

    def _facts(self, pivot: Pivot) -> Object:
        revision = self.run.revision_of(pivot)
        assert revision
        numbers = {"revision": revision.number, "restores": revision.restores}
        return self.run.facts(pivot.decision, pivot.target, revision.digest) | numbers

    async def _complete(self, pivot: Pivot) -> None:
        run, status, target = self.run, self.run.status, pivot.target
        fact = PivotCompleted.model_validate(self._facts(pivot))
        with caused_by(pivot.event, "complete pivot") as cause:
            event = await run.context.bus.publish(fact, run.name, cause=cause, identity=[pivot.event.id])
        revision = run.revision_of(pivot)
        assert revision
        revision.state = "Completed"
        if not status.install or status.install.target.bundle != target.bundle:
            status.stuck_pivots, status.failed_pivots = [], []
        status.failed_pivots = [failed for failed in status.failed_pivots if failed.revision != pivot.revision]
        status.install = Install(
            bundle=BundleMetadata(name=target.name, version=target.version),
            target=target,
            digest=revision.digest,
            decision=pivot.decision,
            revision=pivot.revision,
            providers=status.install.providers if status.install else None,
            event=event,
        )
        status.pivot = None

    async def _fail(self, pivot: Pivot, message: str) -> None:
        run, status = self.run, self.run.status
        generation, revision = run.extension.metadata.generation, run.revision_of(pivot)
        assert revision
        before = next((failed for failed in status.failed_pivots if failed.revision == pivot.revision), None)
        if before:
            # The spec was edited and the pivot is as it was, so it has failed under this spec too.
            before.generation = generation
            return
        fact = PivotFailed.model_validate(self._facts(pivot) | {"message": clip(message, 4096)})
        with caused_by(pivot.event, "fail pivot") as cause:
            event = await run.context.bus.publish(fact, run.name, cause=cause, identity=[pivot.event.id])
        revision.state = "Failed"
        failed = FailedPivot(
            target=pivot.target,
            digest=revision.digest,
            revision=pivot.revision,
            generation=generation,
            failed_at=now(),
            message=clip(message, 1024),
            event=event,
        )
        others = [other for other in status.failed_pivots if other.target.bundle != pivot.target.bundle]
        status.failed_pivots = [*others, failed][-REMEMBERED:]
