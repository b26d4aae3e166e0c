"""The pivot, as one pure function. `docs/pivots.md` draws it.

A reconcile first steps with what it has `Read`, and then with what comes of each action, until none is left:

    Read -> [Preview | Provide -> Check -> Begin] -> Apply -> [Prune] -> Publish, Trim

Whatever keeps a pivot from starting, the revision that runs is still applied.
"""

from dataclasses import replace
from datetime import datetime

from clubhaul_applier.pivot import deadline, recovery, removal, rollout, start
from clubhaul_applier.pivot.actions import (
    Action,
    Apply,
    Begin,
    Check,
    Mode,
    Orphan,
    Preview,
    Provide,
    Prune,
    Publish,
    Trim,
    Uninstall,
)
from clubhaul_applier.pivot.faults import Fault, Reason
from clubhaul_applier.pivot.observations import (
    Applied,
    Begun,
    Checked,
    Deletion,
    Failure,
    Observation,
    Previewed,
    Provided,
    Pruned,
    Published,
    Read,
    Trimmed,
    Uninstalled,
)
from clubhaul_applier.pivot.state import State
from clubhaul_applier.pivot.target import repair_for


def step(state: State, observation: Observation, now: datetime) -> tuple[State, list[Action]]:
    state = replace(state, status=state.status.model_copy(deep=True))
    return state, _advance(state, observation, now)


def _advance(state: State, observation: Observation, now: datetime) -> list[Action]:
    match observation:
        case Read():
            # Events that were kept go first, so that the history stays in order.
            return [*_publish(state), *_read(state, observation, now)]
        case Deletion():
            actions = [*_publish(state), *removal.deleted(state, observation)]
            return [*actions, *_maintain(state, now)] if state.dependents else actions
        case Previewed():
            return start.previewed(state, observation, now) or _maintain(state, now)
        case Provided(plan):
            return [Check(plan)]
        case Checked():
            return start.checked(state, observation, now) or _maintain(state, now)
        case Begun():
            return [*start.begun(state, observation, now), *_maintain(state, now)]
        case Applied():
            actions = rollout.applied(state, observation, now)
            return actions if Prune() in actions else [*actions, *_finish(state, now)]
        case Pruned():
            return [*rollout.complete(state, now), *_finish(state, now)]
        case Published(ids):
            state.status.unpublished = [event for event in state.status.unpublished if event.id not in ids]
        case Trimmed(kept):
            state.status.revisions = [revision for revision in state.status.revisions if revision.number in kept]
        case Uninstalled(waiting):
            state.draining, state.removed = waiting, not waiting
        case Failure():
            return _failed(state, observation, now)
    return []


def _read(state: State, read: Read, now: datetime) -> list[Action]:
    if read.copy:
        return recovery.recover(state, read.copy, now)
    if read.unconfigured:
        state.obstacle = Fault(Reason.INVALID_VALUES, read.unconfigured)
        state.unrepaired = (state.obstacle,)
        return _maintain(state, now)
    state.unrecorded = read.unrecorded
    if resolution := state.extension.decided:
        return start.decided(state, resolution, read, now) or _maintain(state, now)
    return _maintain(state, now)


def _failed(state: State, failure: Failure, now: datetime) -> list[Action]:
    for revision in state.status.revisions:
        if revision.number == failure.lost:
            # With no inputs it matches no decision, so its bundle is rendered again as a new revision.
            revision.inputs = ""
    match failure.action:
        case Preview():
            start.hold_at_gate(state, failure.fault)
            return _maintain(state, now)
        case Provide(plan) | Check(plan) | Begin(plan):
            start.checked(state, Checked(plan, (failure.fault,)), now)
            return _maintain(state, now)
        case Apply(mode):
            return _advance(state, Applied(mode, (failure.fault, *state.unrepaired), whole=False), now)
        case Prune():
            state.faults = (failure.fault,)
            return [*rollout.delayed(state, now), *_finish(state, now)]
        case Uninstall() | Orphan():
            state.obstacle = failure.fault
    # What could not be published or trimmed is still in the status, and the next reconcile tries again.
    return []


def _maintain(state: State, now: datetime) -> list[Action]:
    if not state.unrepaired and (repair := repair_for(state)):
        return [Provide(repair)]
    if not state.running:
        return _finish(state, now)
    pivot, progress = state.status.pivot, state.extension.status.condition("Progressing")
    # A pivot goes on only under a decision for the present spec.
    if state.spec.paused or (pivot and (state.deleted_at or not state.extension.decided)):
        return [Apply(Mode.OBSERVE)]
    if pivot and progress and progress.reason == "Paused":
        deadline.restart(pivot, now)
        pivot.fault = pivot.available_since = None
    return [Apply(Mode.ROLL_OUT if pivot else Mode.MAINTAIN)]


def _finish(state: State, now: datetime) -> list[Action]:
    status, resolution = state.status, state.extension.decided
    if not resolution or state.deleted_at:
        return _publish(state)
    install, target = status.install, resolution.target
    if install and target and target.bundle == install.target.bundle and not resolution.refused:
        install.providers = resolution.providers or None
    holders = (install, status.pivot, rollout.way_back(state, now))
    recent = status.revisions[-state.spec.revision_history_limit :]
    needed = {holder.revision for holder in holders if holder} | {revision.number for revision in recent}
    if (rollback := state.spec.restoring) and rollback.stored:
        needed.add(rollback.stored.revision)
    kept = tuple(revision.number for revision in status.revisions if revision.number in needed)
    return [*_publish(state), *([Trim(kept)] if len(kept) < len(status.revisions) else [])]


def _publish(state: State) -> list[Action]:
    return [Publish()] if state.status.unpublished else []
