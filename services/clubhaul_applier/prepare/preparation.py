"""The actions that lead up to a pivot. Within one reconcile they share one rendering."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import msgspec
from opentelemetry import trace

from clubhaul.api.rollout import Changes, Need
from clubhaul.cluster.revisions import DRAFT, LostRevisionError, Rendering
from clubhaul.documents import Object
from clubhaul.install.diff import changes_between
from clubhaul.install.ownership import identities
from clubhaul.install.rendering import next_revision
from clubhaul.kube import KubeError, Ref
from clubhaul.render.formats import HELM, REGISTRY
from clubhaul.render.hooks import hook_names, hooks_for
from clubhaul.render.manifests import kind_of
from clubhaul.render.registry.operator_condition import CONDITION
from clubhaul_applier.adoption.origin import Origin
from clubhaul_applier.adoption.takeover import origin_of, take_over
from clubhaul_applier.apply import operator_condition
from clubhaul_applier.apply.prune import prunable
from clubhaul_applier.operands import note_ready
from clubhaul_applier.pivot.actions import Begin, Check, Preview
from clubhaul_applier.pivot.faults import Fault, FaultError, Reason
from clubhaul_applier.pivot.observations import Begun, Checked, Previewed, Provided
from clubhaul_applier.pivot.target import Plan, keeps_crds
from clubhaul_applier.prepare.handover import Handover, foreign_crds
from clubhaul_applier.prepare.permissions import missing_permissions
from clubhaul_applier.prepare.preflight import Preflight, missing_needs, stated, versions_of
from clubhaul_applier.prepare.render import keeping_crds, render, scope_of
from clubhaul_applier.prepare.scope import place
from clubhaul_applier.run import Run
from clubhaul_applier.serving_certificates import secret_stubs, with_certificates

# The extension whose pivot in flight has claimed each object, so that two that start together cannot share one.
Claims = dict[tuple[str, str, str, str], str]
# For how long a pivot that waits for its pods' needs is checked by reading only those.
_REUSE_SECONDS = 60
# A list that would not fit an event is left out whole, and `clubhaul images` says that it cannot tell.
_IMAGES_LENGTH = 200_000
_tracer = trace.get_tracer("clubhaul")


@dataclass
class LastCheck:
    """The last check that found needs, and the state of things at that time."""

    checked: Checked | None = None
    about: object = None
    at: float = 0


class Preparation:
    def __init__(self, run: Run, claims: Claims, last_check: LastCheck) -> None:
        self._run, self._claims, self._last_check = run, claims, last_check
        self._renderings: tuple[Rendering | None, Rendering] | None = None
        self._objects: list[Object] = []
        self._hooks: list[Object] = []
        self._handover = Handover(run)

    @cached_property
    def _origin(self) -> Origin | None:
        """What this pivot takes the operator over from."""
        return None if self._run.running else origin_of(self._run)

    async def preview(self, action: Preview) -> Previewed:
        _, rendering = await self._rendered(plan := action.plan)
        if action.draft and rendering.bundle_format == HELM and not rendering.draft_of:
            await self._run.revisions.save(DRAFT, msgspec.structs.replace(rendering, draft_of=self._identity(plan)))
        return Previewed(plan, await self._changes(plan))

    async def provide(self, plan: Plan) -> Provided:
        run, spec = self._run, self._run.extension.spec
        if await self._still_blocked(plan):
            return Provided(plan)
        self._last_check.checked = None
        await run.check_account()
        _, rendering = await self._rendered(plan)
        home = Ref("v1", "Namespace", spec.namespace)
        if not (live := await run.context.kube.get(home, metadata_only=True)) and spec.install.create_namespace:
            try:
                await run.kube.create(rendering.namespace or home.stub())
            except KubeError as error:
                if error.status != 409:
                    raise
        elif not live or live["metadata"].get("deletionTimestamp"):
            advice = "Create it, or set spec.install.createNamespace."
            message = f"The namespace {spec.namespace} does not exist, or is being deleted. {advice}"
            raise FaultError(message, Reason.MISSING_NAMESPACE)
        if CONDITION in map(kind_of, rendering.objects):
            await operator_condition.ensure_api(run.context.kube)
        return Provided(plan)

    async def check(self, action: Check) -> Checked:
        if self._last_check.checked:
            return self._last_check.checked
        with _tracer.start_as_current_span("preflight"):
            checked = await self._preflight(plan := action.plan, with_needs=action.needs)
        if checked.needs:
            about = await self._about(plan, checked)
            # One that was supplied during the check must not be remembered as missing.
            if await self._needs() == checked.needs:
                self._last_check.checked, self._last_check.about, self._last_check.at = checked, about, time.monotonic()
        return checked

    async def begin(self, action: Begin) -> Begun:
        run, plan, resolution = self._run, action.plan, self._run.extension.decided
        assert resolution
        present, rendering = await self._rendered(plan)
        operands = await note_ready(run, present) if present and action.operands else {}
        rendering = msgspec.structs.replace(rendering, operands=operands)
        await run.history.check_free_space()
        inventory = await run.inventory()
        # What is taken from another cannot be given back. Any other start takes effect only once it is recorded.
        if takes := self._origin or self._handover.has_orphans or inventory.orphaned:
            await run.check_decision()
        if self._origin:
            await take_over(self._origin, resolution, self._objects)
        await run.revisions.save(action.revision, rendering)
        if takes:
            await self._handover.take_orphans(refs := list(map(Ref.of, self._objects)))
            inventory.add(refs)
            inventory.orphaned = []
            await inventory.save()
        scope = await asyncio.to_thread(scope_of, rendering, plan.watch)
        images = await asyncio.to_thread(rendering.images, plan.target)
        fact = action.fact.model_copy(update={"images": images if len(str(images)) <= _IMAGES_LENGTH else None})
        hooks = dict(hook_names(rendering.hooks, plan.occasion, "delete"))
        return Begun(plan, action.revision, fact, scope, hooks, sum(map(len, operands.values())))

    async def _preflight(self, plan: Plan, *, with_needs: bool) -> Checked:
        run, spec = self._run, self._run.extension.spec
        _, rendering = await self._rendered(plan)
        placed = await place(run.kube, rendering.objects, run.name, spec.namespace)
        hooks = (await place(run.kube, rendering.hooks, run.name, spec.namespace)).objects
        events = [event for event, _ in hook_names(hooks, plan.occasion)]
        self._hooks = [hook for event in events for hook in hooks_for(event, hooks)]
        if lacking := await self._lacking(plan, [*placed.objects, *hooks]):
            return Checked(plan, (lacking,))
        objects = self._objects = await with_certificates(run.kube, placed.objects, run.name, renew=False)
        self._handover = Handover(run, identities(rendering.components, plan.target.package, plan.digest))
        preflight = Preflight(
            run.kube,
            await run.inventory(),
            run.name,
            spec.install.preflight.crd_upgrade_safety.enforcement,
            objects,
            rendering.bundle_format == REGISTRY,
            self._origin is not None,
            spec.install.ignore_fields or (),
            self._handover.releases,
            self._hooks,
            spec.install.storage_migration == "Automatic",
        )
        faults = await preflight.faults()
        needs = await self._needs() if with_needs else ()
        faults += (Fault(Reason.MISSING_OBJECT, need.message) for need in needs)
        if not (faults := faults or self._claim(objects)):
            return Checked(plan, migrations=tuple(sorted(preflight.migrations)))
        shown = run.status.pending.changes if run.status.pending and rendering.bundle_format != HELM else None
        return Checked(plan, tuple(faults), shown or await self._changes(plan), needs)

    async def _needs(self) -> tuple[Need, ...]:
        """Nothing can be put into a namespace to come."""
        shipped = (Ref.of(obj) for obj in self._objects if kind_of(obj) == ("", "Namespace"))
        coming = [ref.name for ref in shipped if not await self._run.kube.get(ref, metadata_only=True)]
        found = await missing_needs(self._run, [*self._objects, *self._hooks])
        return tuple(stated(need) for need in found if need.blocking and need.namespace not in coming)

    def _claim(self, objects: list[Object]) -> list[Fault]:
        name, refs = self._run.name, list(map(Ref.of, objects))
        taken = [(ref, other) for ref in refs if (other := self._claims.get(ref.identity, name)) != name]
        if not taken:
            self._claims.update({ref.identity: name for ref in refs})
        return [Fault(Reason.COLLISION, f"{ref} is being installed by {other}.") for ref, other in taken]

    async def _lacking(self, plan: Plan, objects: list[Object]) -> Fault | None:
        run, spec = self._run, self._run.extension.spec
        if not spec.service_account:
            return None
        pruned = prunable(await run.inventory(), map(Ref.of, [*objects, *secret_stubs(objects)]))
        advice = (
            f"The service account {spec.namespace}/{spec.service_account.name} lacks these permissions for "
            f"{plan.target.name}. Grant them; `clubhaul bundle rbac` prints the roles."
        )
        lacking = await missing_permissions(run.kube, objects, pruned)
        return Fault(Reason.FORBIDDEN, "\n".join([advice, *lacking])) if lacking else None

    async def _about(self, plan: Plan, checked: Checked) -> object:
        metadata = self._run.extension.metadata
        return plan, metadata.uid, metadata.generation, await versions_of(self._run, checked.needs)

    async def _still_blocked(self, plan: Plan) -> bool:
        last = self._last_check
        if not last.checked or time.monotonic() - last.at > _REUSE_SECONDS:
            return False
        return last.about == await self._about(plan, last.checked)

    async def _changes(self, plan: Plan) -> Changes:
        present, rendering = await self._rendered(plan)
        old = present.with_hooks if present else []
        return await asyncio.to_thread(changes_between, old, rendering.with_hooks, rendering.patched, plan.occasion)

    async def _rendered(self, plan: Plan) -> tuple[Rendering | None, Rendering]:
        """What runs, if that is known, and what the plan would run."""
        if self._renderings is None:
            with _tracer.start_as_current_span("render"):
                present = await self._present()
                self._renderings = present, await self._render(plan, present)
        return self._renderings

    async def _present(self) -> Rendering | None:
        try:
            return await self._run.revisions.load(number) if (number := self._run.status.in_place) else None
        except LostRevisionError:
            return None

    def _identity(self, plan: Plan) -> str:
        return f"{self._run.extension.metadata.uid} {next_revision(self._run.status)} {plan.compared}"

    async def _draft(self, plan: Plan) -> Rendering | None:
        with suppress(LostRevisionError):
            if (draft := await self._run.revisions.load(DRAFT)).draft_of == self._identity(plan):
                return draft
        return None

    async def _render(self, plan: Plan, present: Rendering | None) -> Rendering:
        run, target = self._run, plan.target
        if self._origin:
            return await self._origin.first_revision(target, await render(run, target, plan.digest, plan.watch))
        stored = await run.revisions.load(plan.restores) if plan.restores else None
        rendering = stored or await self._draft(plan) or await render(run, target, plan.digest, plan.watch)
        if not present or not keeps_crds(run.status, plan, present.crds_bundle, present.crds_version):
            return rendering
        # A CRD that has been handed over since stays with its new owner.
        handed = await foreign_crds(run, rendering.objects)
        rendering = keeping_crds(rendering, present)
        return msgspec.structs.replace(rendering, objects=[o for o in rendering.objects if Ref.of(o) not in handed])
