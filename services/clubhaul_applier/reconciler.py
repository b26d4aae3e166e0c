"""One reconcile: observe, step the machine, carry out its actions, and write the status whatever happened.

It holds no rule. Those are in `pivot/`.
"""

from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from typing import assert_never

import structlog

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.api.extension_policy import ExtensionPolicy, read_policy, selecting
from clubhaul.api.resolution import Resolution
from clubhaul.errors import ClubhaulError
from clubhaul.kube import Ref
from clubhaul.render.registry.operator_condition import CONDITION
from clubhaul.runtime import Done, Failed, Outcome, caused_by, spec_change
from clubhaul_applier.apply.operator_condition import objection
from clubhaul_applier.apply.revision import RunningRevision
from clubhaul_applier.failures import EXPECTED, fault_of
from clubhaul_applier.pivot import actions as do
from clubhaul_applier.pivot.conditions import conditions, next_look, notices, observed_generation, to_retry
from clubhaul_applier.pivot.machine import step
from clubhaul_applier.pivot.neighbours import has_moved_ahead, is_held, provides
from clubhaul_applier.pivot.observations import Failure, Observation, Pruned, Published, Read, Trimmed, Uninstalled
from clubhaul_applier.pivot.state import Outage, State, Timing
from clubhaul_applier.pivot.target import is_installed, unpacked
from clubhaul_applier.prepare.preparation import Preparation
from clubhaul_applier.run import Run, SupersededError
from clubhaul_applier.storage.dependent import Dependent
from clubhaul_applier.storage.revisions import LostRevisionError
from clubhaul_applier.uninstall import dependents, orphan, uninstall

_log = structlog.get_logger()


class Reconciler:
    def __init__(self, run: Run, preparation: Preparation, revision: RunningRevision) -> None:
        self._run, self._preparation, self._revision = run, preparation, revision
        self.state = State(
            run.extension, run.status, Timing(run.settings.trial_seconds, run.settings.probation_seconds)
        )

    async def reconcile(self, bundles: Mapping[str, Bundle], extensions: Mapping[str, ClusterExtension]) -> Outcome:
        if not await self.drive(self.step(await self.observe(bundles, extensions))):
            return Done(1)
        if not self.state.removed:
            await self._record()
        for notice in notices(self.state, _now()):
            await self._act(notice)
        if failure := to_retry(self.state):
            return Failed(failure)
        return Done(next_look(self.state, _now(), self._run.context.settings.max_retry_seconds))

    async def observe(self, bundles: Mapping[str, Bundle], extensions: Mapping[str, ClusterExtension]) -> Read:
        run, resolution = self._run, self._run.extension.decided
        if self.state.deleted_at:
            orphaned = await Dependent(run.context, run.extension).is_orphaned()
            return Read(dependents=tuple(dependents(run.name, extensions)), orphaned=orphaned)
        if not resolution or not (target := resolution.target):
            return Read()
        read, running = Read(bundles.get(target.bundle)), self.state.revision_of(self.state.running)
        runs = running and running.bundle == target.bundle
        if run.status.install and not (running and runs and unpacked(read.bundle, target) in ("", running.digest)):
            read = await self._with_policies(read, resolution)
        if runs or is_installed(self.state, target):
            return read
        providers = {name: await self._other(name) for name in resolution.after}
        late = {name: provider for name, provider in providers.items() if not provides(provider)}
        objection = await self._objection() if run.status.install else ""
        return replace(
            read, late=tuple(late), provider_held=any(map(is_held, late.values())), not_upgradeable=objection
        )

    async def drive(self, actions: Iterable[do.Action]) -> bool:
        """False if the decision was replaced before its pivot began. Then `state` must not be recorded."""
        queue = deque(actions)
        try:
            while queue:
                if observation := await self._attempt(queue.popleft()):
                    queue.extend(self.step(observation))
        except SupersededError:
            _log.info("pivot not started, as its decision was replaced")
            self._run.status = self._run.extension.status.model_copy(deep=True)
            return False
        return True

    def step(self, observation: Observation) -> list[do.Action]:
        before, outage = self.state.stage, self._run.context.last_outage()
        self.state.outage = Outage(*outage) if outage else None
        self.state, actions = step(self.state, observation, _now())
        self._run.status = self.state.status
        if (stage := self.state.stage) is not before:
            holder = self.state.status.pending or self.state.running
            with self._span(f"{before} -> {stage}"):
                _log.info("transition", before=before, after=stage, bundle=holder and holder.target.name)
        return actions

    async def _attempt(self, action: do.Action) -> Observation | None:
        if isinstance(action, do.Record):
            # Nothing may be applied unless its start is on record.
            return await self._act(action)
        try:
            with self._traced(action):
                return await self._act(action)
        except SupersededError:
            raise
        except EXPECTED as error:
            return Failure(action, fault_of(error), error.number if isinstance(error, LostRevisionError) else None)
        except Exception as error:
            # One odd object must not end the maintenance of the rest, or go unreported.
            _log.exception("action crashed", action=type(action).__name__)
            return Failure(
                action, fault_of(error, f"Clubhaul failed with {type(error).__name__}. See the applier's log.")
            )

    async def _act(self, action: do.Action) -> Observation | None:
        run = self._run
        match action:
            case do.Preview(plan):
                return await self._preparation.preview(plan)
            case do.Provide(plan):
                return await self._preparation.provide(plan)
            case do.Check(plan):
                return await self._preparation.check(plan)
            case do.Begin():
                return await self._preparation.begin(action)
            case do.Record():
                await run.write_start(conditions(self.state))
            case do.Apply(mode):
                return await self._revision.apply(mode)
            case do.SuspendWebhooks():
                await self._revision.suspend_webhooks()
            case do.Prune():
                await self._revision.prune()
                return Pruned()
            case do.Publish():
                return Published(await run.history.catch_up(run.name, run.status.unpublished))
            case do.Trim(kept):
                await run.revisions.keep_only(kept)
                return Trimmed(kept)
            case do.Notice():
                await run.notice(action.reason, action.message, action.identity, warning=action.warning)
            case do.Uninstall():
                return Uninstalled(await (orphan(run) if action.orphan else uninstall(run)))
            case _:
                assert_never(action)
        return None

    async def _record(self) -> None:
        if updates := conditions(self.state):
            await self._run.write(updates, observed_generation(self.state))

    async def _with_policies(self, read: Read, resolution: Resolution) -> Read:
        """They are listed anew, since a freeze may have come with the very change that it is to hold."""
        run, partners = self._run, resolution.together or []
        try:
            policies = list(map(read_policy, await run.context.kube.items(Ref.to(ExtensionPolicy))))
            near = [
                await run.context.kube.read(ClusterExtension, name)
                for name in (*partners, *resolution.after)
                if policies
            ]
        except ClubhaulError as error:
            return replace(read, policies_unknown=str(error))
        others = [other for other in near if other]
        bound = [other for other in others if other.name in partners and not (other.decided and other.decided.urgent)]
        found = {p.name: p for member in (run.extension, *bound) for p in selecting(policies, member.metadata)}
        moved = any(has_moved_ahead(other, run.extension) for other in others)
        return replace(read, policies=tuple(found[name] for name in sorted(found)), partner_moved=moved)

    async def _other(self, name: str) -> ClusterExtension | None:
        """None also if it cannot be read."""
        try:
            return await self._run.context.kube.read(ClusterExtension, name)
        except ClubhaulError:
            return None

    async def _objection(self) -> str:
        """If the operator cannot be asked, its upgrade waits."""
        try:
            refs = (ref for ref in (await self._run.inventory()).refs if (ref.group, ref.kind) == CONDITION)
            found = [await self._run.kube.get(ref) for ref in refs]
        except ClubhaulError as error:
            return f"the OperatorCondition cannot be read: {error}"
        return " ".join(filter(None, (objection(self._run.kube.for_quoting(live)) for live in found if live)))

    def _traced(self, action: do.Action) -> AbstractContextManager[object]:
        name = type(action).__name__.lower()
        match action:
            case do.Preview(plan) | do.Provide(plan) | do.Check(plan) | do.Begin(plan):
                return caused_by(plan.cause, name)
            case do.Apply(do.Mode.ROLL_OUT) | do.Prune():
                return self._span(name)
        return nullcontext()

    def _span(self, name: str) -> AbstractContextManager[object]:
        """In the trace of the decision that is pending, or else of the pivot that runs."""
        state, resolution = self.state, self._run.extension.decided
        holder = resolution if state.status.pending else state.running
        cause = holder.event if holder and not state.deleted_at else spec_change(state.extension)
        return caused_by(cause, name)


def _now() -> datetime:
    return datetime.now(UTC)
