"""One reconcile: observe, step the machine, carry out its actions, and write the status whatever happened.

It holds no rule. Those are in `pivot/`.
"""

from collections import deque
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime

import structlog

from clubhaul.api.model import spec_change
from clubhaul.cluster.revisions import LostRevisionError
from clubhaul.runtime import Done, Failed, Outcome, caused_by
from clubhaul_applier import uninstall
from clubhaul_applier.adoption.way_back import HELM_MANAGER, move_fields
from clubhaul_applier.apply.revision import RunningRevision
from clubhaul_applier.failures import EXPECTED, fault_of
from clubhaul_applier.observer import Observer
from clubhaul_applier.pivot import actions as do
from clubhaul_applier.pivot.conditions import (
    conditions,
    installed,
    new_events,
    next_look,
    observed_generation,
    to_retry,
)
from clubhaul_applier.pivot.machine import step
from clubhaul_applier.pivot.observations import Failure, Migrated, Observation, Pruned, Published, Trimmed
from clubhaul_applier.pivot.state import Outage, State, Timing
from clubhaul_applier.pivot.target import Plan
from clubhaul_applier.prepare.migration import migrate_page
from clubhaul_applier.prepare.preparation import Claims, LastCheck, Preparation
from clubhaul_applier.run import SupersededError

_log = structlog.get_logger()


class Reconciler:
    def __init__(self, observer: Observer, claims: Claims, last_check: LastCheck, revision: RunningRevision) -> None:
        run = self._run = observer.run
        self._observer, self._revision = observer, revision
        self._decided, self._repair = Preparation(run, claims, last_check), Preparation(run, claims, LastCheck())
        self.state = State(
            run.extension, run.status, Timing(run.settings.trial_seconds, run.settings.probation_seconds)
        )

    async def reconcile(self) -> Outcome:
        if not await self.drive(self.step(await self._observer.read(self.state))):
            return Done(1)
        if not self.state.removed:
            await self._record()
        for event in new_events(self.state, _now()):
            await self._act(event)
        if self.state.running and not self.state.removed:
            # For its copy of the status.
            await (await self._run.inventory()).save()
        if failure := to_retry(self.state):
            return Failed(failure)
        return Done(next_look(self.state, _now(), self._run.context.settings.max_retry_seconds))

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
        if isinstance(action, do.Record | do.Recover | do.Reread):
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
                return await self._preparation(plan).preview(action)
            case do.Provide(plan):
                return await self._preparation(plan).provide(plan)
            case do.Check(plan):
                return await self._preparation(plan).check(action)
            case do.Migrate(plan, progress):
                return Migrated(plan, await migrate_page(run.kube, progress))
            case do.Begin(plan):
                return await self._preparation(plan).begin(action)
            case do.Record():
                await run.write_start(conditions(self.state))
            case do.Recover(moved, all_lost):
                await move_fields(run, HELM_MANAGER, run.kube.manager)
                await run.take_records(moved=moved, all_lost=all_lost)
                await run.write_start([installed(run.status)])
            case do.Reread():
                return await self._observer.read(self.state)
            case do.RunHooks():
                return await self._revision.run_hooks(action)
            case do.Apply(mode):
                return await self._revision.apply(mode)
            case do.SuspendWebhooks():
                await self._revision.suspend_webhooks()
            case do.Prune():
                await self._revision.prune()
                return Pruned()
            case do.Publish(last_chance):
                return Published(await run.history.catch_up(run.name, run.status.unpublished, last_chance=last_chance))
            case do.Trim(kept):
                await run.revisions.keep_only(kept)
                return Trimmed(kept)
            case do.RecordEvent():
                await run.record_event(action.reason, action.message, action.identity, warning=action.warning)
            case _:
                return await uninstall.carry_out(run, action)
        return None

    def _preparation(self, plan: Plan) -> Preparation:
        return self._repair if plan.repairs else self._decided

    async def _record(self) -> None:
        if updates := conditions(self.state):
            await self._run.write(updates, observed_generation(self.state))

    def _traced(self, action: do.Action) -> AbstractContextManager[object]:
        name = type(action).__name__.lower()
        match action:
            case do.Preview(plan) | do.Provide(plan) | do.Check(plan) | do.Migrate(plan) | do.Begin(plan):
                return caused_by(plan.cause, name)
            case do.Apply(do.Mode.ROLL_OUT) | do.RunHooks() | do.Prune():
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
