"""The pivot, as one pure function, with a function for each stage. `docs/concepts/pivots.md` draws it.

    Absent -> Waiting -> Checking -> [Hooks] -> Applying -> RollingOut -> [Hooks] -> Running        any -> Removing

A reconcile first steps with what it has read, and then with what comes of each action, until none is left.
Whatever keeps a pivot from starting, the revision that runs is still applied. So Waiting, Checking and Removing hand
what they hear of that revision to the stage that it is in.
"""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from clubhaul_applier.pivot import actions as do
from clubhaul_applier.pivot import deadline, hooks, operands, recovery, removal, rollout, start
from clubhaul_applier.pivot import observations as saw
from clubhaul_applier.pivot.state import Stage, State
from clubhaul_applier.pivot.target import repair_for


def step(state: State, observation: saw.Observation, now: datetime) -> tuple[State, list[do.Action]]:
    state = replace(state, status=state.status.model_copy(deep=True))
    _keep_books(state, observation)
    return state, _STAGES[state.stage](state, observation, now)


def _absent(state: State, observation: saw.Observation, now: datetime) -> list[do.Action]:
    return _decide(state, observation, now) if isinstance(observation, saw.Read) else []


def _waiting(state: State, observation: saw.Observation, now: datetime) -> list[do.Action]:
    match observation:
        case saw.Previewed():
            return start.previewed(state, observation, now) or _maintain(state, now)
        case saw.Failure(do.Preview(), fault):
            start.hold_at_gate(state, fault)
            return _maintain(state, now)
    return _STAGES[state.revision_stage](state, observation, now)


def _checking(state: State, observation: saw.Observation, now: datetime) -> list[do.Action]:
    match observation:
        case saw.Provided(plan):
            # A way back is never barred by what its pods may lack.
            return [do.Check(plan, needs=not plan.restores)]
        case saw.Checked():
            return start.checked(state, observation, now) or _maintain(state, now)
        case saw.Migrated():
            return start.migrated(state, observation)
        case saw.Failure(do.Provide(plan) | do.Check(plan) | do.Migrate(plan) | do.Begin(plan), fault):
            return _checking(state, saw.Checked(plan, (fault,)), now)
        case saw.Begun():
            return [*start.begun(state, observation, now), *_maintain(state, now)]
    return _STAGES[state.revision_stage](state, observation, now)


def _hooks(state: State, observation: saw.Observation, now: datetime) -> list[do.Action]:
    assert state.status.pivot
    match observation:
        case saw.Read():
            return _decide(state, observation, now)
        case saw.Hooked(fault=None):
            hooks.finished(state.status.pivot)
            return [do.Record(), *_maintain(state, now)]
        case saw.Hooked(fault=fault) | saw.Failure(do.RunHooks(), fault) if fault:
            return [*hooks.held_up(state, fault, now), *_finish(state, now)]
        case saw.Applied():
            return [*rollout.corrections(state, observation, now), *_publish(state)]
    return []


def _applying(state: State, observation: saw.Observation, now: datetime) -> list[do.Action]:
    match observation:
        case saw.Read():
            return _decide(state, observation, now)
        case saw.Applied():
            actions = rollout.progressed(state, observation, now)
            return actions if do.Prune() in actions else [*actions, *_finish(state, now)]
        case saw.Failure(do.Apply(mode), fault):
            return _applying(state, saw.Applied(mode, (fault, *state.unrepaired), whole=False), now)
    return []


def _rolling_out(state: State, observation: saw.Observation, now: datetime) -> list[do.Action]:
    match observation:
        case saw.Pruned() if (pivot := state.status.pivot) and pivot.hooks:
            pivot.hooking = True
            return [do.Record(), hooks.next_of(state, pivot)]
        case saw.Pruned():
            return [*rollout.complete(state, now), *_finish(state, now)]
        case saw.Failure(do.Prune(), fault):
            state.faults = (fault,)
            return [*rollout.delayed(state, now), *_finish(state, now)]
    return _applying(state, observation, now)


def _running(state: State, observation: saw.Observation, now: datetime) -> list[do.Action]:
    match observation:
        case saw.Read():
            return _decide(state, observation, now)
        case saw.Applied():
            return [*rollout.maintained(state, observation, now), *_finish(state, now)]
        case saw.Failure(do.Apply(mode), fault):
            return _running(state, saw.Applied(mode, (fault, *state.unrepaired), whole=False), now)
    return []


def _removing(state: State, observation: saw.Observation, now: datetime) -> list[do.Action]:
    match observation:
        case saw.Deletion():
            actions = [*_publish(state), *removal.deleted(state, observation)]
            return [*actions, *_maintain(state, now)] if state.dependents else actions
        case saw.Surveyed():
            return removal.surveyed(state, observation, now)
        case saw.Hooked():
            return removal.hooked(state, observation, now)
        case saw.Failure(do.RunHooks(event), fault, lost):
            return removal.not_hooked(state, event, fault, lost=lost is not None)
        case saw.Drained():
            return removal.drained(state, observation, now)
        case saw.Removed():
            return removal.uninstalled(state, observation, now)
        case saw.Published() if state.removal:
            return removal.published(state, state.removal)
        case saw.Forgotten():
            state.removed = True
        case saw.Failure(do.Survey() | do.Drain() | do.Uninstall() | do.Orphan() | do.Forget(), fault):
            state.obstacle = fault
    return _STAGES[state.revision_stage](state, observation, now)


_STAGES: dict[Stage, Callable[[State, saw.Observation, datetime], list[do.Action]]] = {
    Stage.ABSENT: _absent,
    Stage.WAITING: _waiting,
    Stage.CHECKING: _checking,
    Stage.HOOKS: _hooks,
    Stage.APPLYING: _applying,
    Stage.ROLLING_OUT: _rolling_out,
    Stage.RUNNING: _running,
    Stage.REMOVING: _removing,
}


def _keep_books(state: State, observation: saw.Observation) -> None:
    """The same in every stage. What could not be published or trimmed stays in the status, and is tried again."""
    status = state.status
    match observation:
        case saw.Published(ids):
            status.unpublished = [event for event in status.unpublished if event.id not in ids]
        case saw.Trimmed(kept):
            status.revisions = [revision for revision in status.revisions if revision.number in kept]
        case saw.Failure(lost=lost):
            for revision in status.revisions:
                if revision.number == lost:
                    # With no inputs it matches no decision, so its bundle is rendered again as a new revision.
                    revision.inputs = ""


def _decide(state: State, read: saw.Read, now: datetime) -> list[do.Action]:
    """Where the decision leads from any stage but Removing. Kept events go first, so the history stays in order."""
    if read.copy:
        return recovery.recover(state, read.copy, now, all_lost=read.all_lost)
    operands.looked_at(state, read.not_ready, now)
    actions, state.unrecorded = _publish(state), read.unrecorded
    if read.unconfigured:
        state.obstacle, state.unrepaired = read.unconfigured, (read.unconfigured,)
    elif resolution := state.extension.decided:
        state.status.values_digest = read.values_digest
        if due := start.decided(state, resolution, read, now):
            return [*actions, *due]
    return [*actions, *_maintain(state, now)]


def _maintain(state: State, now: datetime) -> list[do.Action]:
    if not state.unrepaired and (repair := repair_for(state)):
        state.repairing = True
        return [do.Provide(replace(repair, occasion=hooks.occasion_of(state, repair)))]
    if not state.running:
        return _finish(state, now)
    pivot, progress = state.status.pivot, state.extension.status.condition("Progressing")
    # A pivot goes on only under a decision for the present spec.
    if state.spec.paused or (pivot and (state.deleted_at or not state.extension.decided)):
        return [do.Apply(do.Mode.OBSERVE)] if state.status.in_place else _finish(state, now)
    if pivot and progress and progress.reason == "Paused":
        deadline.restart(pivot, now)
        pivot.fault = pivot.available_since = None
    if pivot and pivot.hooking:
        return [hooks.next_of(state, pivot)]
    return [do.Apply(do.Mode.ROLL_OUT if pivot else do.Mode.MAINTAIN)]


def _finish(state: State, now: datetime) -> list[do.Action]:
    status, resolution = state.status, state.extension.decided
    if not resolution or state.deleted_at:
        return _publish(state)
    start.announce_wait(state, resolution, now)
    install, target = status.install, resolution.target
    if install and target and target.bundle == install.target.bundle and not resolution.refused:
        install.providers = resolution.providers or None
    holders = (install, status.pivot, rollout.way_back(state, now))
    recent = status.revisions[-state.spec.revision_history_limit :]
    needed = {holder.revision for holder in holders if holder} | {revision.number for revision in recent}
    rollback, watched = state.spec.restoring, install and install.operands
    stored = rollback and rollback.stored, state.spec.restoring_values(status.values_digest), watched
    needed |= {holder.revision for holder in stored if holder} | {status.in_place or 0}
    kept = tuple(revision.number for revision in status.revisions if revision.number in needed)
    return [*_publish(state), *([do.Trim(kept)] if len(kept) < len(status.revisions) else [])]


def _publish(state: State) -> list[do.Action]:
    return [do.Publish()] if state.status.unpublished else []
