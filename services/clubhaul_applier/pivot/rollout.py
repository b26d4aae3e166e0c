"""The machine from the start of a pivot on: Applying, RollingOut and Running."""

from datetime import datetime
from typing import Any

from clubhaul.api.conditions import clip
from clubhaul.api.model import Cause
from clubhaul.api.rollout import REMEMBERED, BundleMetadata, FailedPivot, FaultRecord, Install, Installed, Pivot
from clubhaul.api.state import is_at_fault
from clubhaul.events.pivot import (
    DriftCorrected,
    ExtensionRecovered,
    ExtensionUnhealthy,
    PivotCompleted,
    PivotFailed,
    PivotInterrupted,
    PivotStuck,
)
from clubhaul_applier.pivot import deadline, operands
from clubhaul_applier.pivot.actions import Action, Mode, Prune, RecordEvent, SuspendWebhooks
from clubhaul_applier.pivot.faults import GRACE_SECONDS, Blame, Fault, Reason, foremost, message_of
from clubhaul_applier.pivot.observations import Applied
from clubhaul_applier.pivot.records import emit, is_proven, mark_stuck, pivot_facts, record_of, seconds
from clubhaul_applier.pivot.state import State

# How long a pivot waits for its own webhook before it takes that out of the way.
_WEBHOOK_SECONDS = 30


def _note(state: State, result: Applied, before: FaultRecord | None, now: datetime) -> list[Action]:
    state.faults = tuple(deadline.reappraised(state, fault, before, now) for fault in result.faults)
    state.unserved, state.status.needs = result.unserved, list(result.needs)
    if result.skipped is not None:
        state.status.skipped = list(result.skipped)
    return corrections(state, result, now)


def corrections(state: State, result: Applied, now: datetime) -> list[Action]:
    return [_corrected(state, fact, version, now) for fact, version in result.drift]


def progressed(state: State, result: Applied, now: datetime) -> list[Action]:
    pivot = state.status.pivot
    assert pivot
    actions = _note(state, result, pivot.fault, now)
    if result.mode is Mode.OBSERVE:
        return actions
    pivot.applied = pivot.applied or result.whole or None
    pivot.available_since = None if result.faults else pivot.available_since or now
    state.faults = state.faults or _trial(state, pivot, result.unprobed, now)
    if not state.faults:
        pivot.stuck = None
        return [*actions, Prune()]
    return [*actions, *delayed(state, now)]


def delayed(state: State, now: datetime) -> list[Action]:
    """The pivot in flight cannot complete yet. Note whether it is stuck, or has failed."""
    pivot = state.status.pivot
    assert pivot
    age = seconds(pivot.started_at, now)
    pivot.fault = record_of(state, foremost(state.faults), pivot.fault, now)
    # A hook runs once, so waiting would not help.
    hook_failed = pivot.hooking and any(fault.reason is Reason.HOOK_FAILED for fault in state.faults)
    if hook_failed or (is_proven(pivot.fault, now) and not deadline.has_worked(pivot)):
        mark_stuck(state.status, pivot.target, message_of(state.faults))
    deadline.keep_time(state, pivot, now)
    if hook_failed or ((left := deadline.seconds_left(state, pivot, now)) is not None and left <= 0):
        _fail(state, pivot, now)
    _note_stuck(state, pivot, now)
    unanswered = any(fault.refused and fault.reason is Reason.UNAVAILABLE for fault in state.faults)
    return [SuspendWebhooks()] if unanswered and age >= _WEBHOOK_SECONDS else []


def _note_stuck(state: State, pivot: Pivot, now: datetime) -> None:
    """Whoever is to blame, a person should hear of it, and the history should keep the cause."""
    lasts = pivot.fault and is_at_fault(pivot) and seconds(pivot.fault.since, now) >= GRACE_SECONDS
    if not (lasts or state.overdue):
        pivot.stuck = None
        return
    pivot.stuck = clip(message_of(state.faults), 1024)
    if (revision := state.revision_of(pivot)) and revision.state == "RollingOut" and not revision.trouble:
        revision.trouble = pivot.stuck
        # What an earlier release found stuck is no news, so upgrading Clubhaul publishes nothing.
        if all(known.target.bundle != pivot.target.bundle for known in state.extension.status.stuck_pivots):
            fact = PivotStuck.model_validate(_facts(state, pivot) | {"message": pivot.stuck})
            emit(state, fact, pivot.event, [pivot.event.id], now)


def complete(state: State, now: datetime) -> list[Action]:
    status, pivot, revision = state.status, state.status.pivot, state.revision_of(state.status.pivot)
    assert pivot
    assert revision
    before, target = status.install, pivot.target
    event = emit(state, PivotCompleted.model_validate(_facts(state, pivot)), pivot.event, [pivot.event.id], now)
    revision.state, revision.trouble = "Completed", None
    if not before or before.target.bundle != target.bundle:
        status.stuck_pivots, status.failed_pivots = [], []
    status.failed_pivots = [failed for failed in status.failed_pivots if failed.revision != pivot.revision]
    upgraded = before and before.target.bundle != target.bundle and not revision.restores
    status.install = Install(
        bundle=BundleMetadata(name=target.name, version=target.version),
        target=target,
        digest=revision.digest,
        decision=pivot.decision,
        revision=pivot.revision,
        providers=before.providers if before else None,
        event=event,
        previous=Installed.model_validate(dict(before)) if before and upgraded else None,
        unhealthy=before.unhealthy if before else None,
        operands=operands.after(state, pivot, before, now),
    )
    status.pivot = None
    return [RecordEvent("PivotCompleted", f"{target.name} is installed.", pivot.revision), *_health_events(state, now)]


def interrupt(state: State, successor: str, now: datetime) -> None:
    """End the pivot in flight, unless it has failed and so has its end."""
    status, pivot, revision = state.status, state.status.pivot, state.revision_of(state.status.pivot)
    if pivot and revision and revision.state == "RollingOut":
        revision.state = "Interrupted"
        stuck = (stuck.message for stuck in status.stuck_pivots if stuck.target.bundle == pivot.target.bundle)
        held = f"It was held up ({pivot.fault.reason})." if pivot.fault else None
        revision.trouble = next(stuck, pivot.stuck or revision.trouble or held)
        message = revision.trouble or "It had not finished."
        fact = PivotInterrupted.model_validate(_facts(state, pivot) | {"successor": successor, "message": message})
        emit(state, fact, pivot.event, [pivot.event.id], now)


def way_back(state: State, now: datetime) -> Installed | None:
    """What was installed before, while the upgrade from it is on probation or a fault that began then lasts."""
    install = state.status.install
    if not install or not install.previous or not install.event.time or not state.revision_of(install.previous):
        return None
    age = seconds(install.event.time, install.fault.since if install.fault else now)
    return install.previous if age < state.timing.probation_seconds else None


def _trial(state: State, pivot: Pivot, unprobed: tuple[str, ...], now: datetime) -> tuple[Fault, ...]:
    """Completing prunes the old objects and lets the next hop start, so what no probe vouches for must run first."""
    revision, trial = state.revision_of(pivot), state.timing.trial_seconds
    if not state.status.install or not revision or revision.restores:
        return ()
    if seconds(pivot.available_since or now, now) >= trial:
        return ()
    cause = f"has a container with no readiness probe, so it must stay up for {trial:g} s."
    return tuple(Fault(Reason.NOT_READY, f"{workload} {cause}") for workload in unprobed)


def maintained(state: State, result: Applied, now: datetime) -> list[Action]:
    status, install, revision = state.status, state.status.install, state.revision_of(state.status.install)
    assert install
    actions = _note(state, result, install.fault, now)
    fault = foremost(state.faults)
    install.fault = record_of(state, fault, install.fault, now)
    crashes = fault and fault.reason is Reason.CRASHING and is_proven(install.fault, now)
    previous = way_back(state, now)
    if not (crashes and previous and revision and result.mode is Mode.MAINTAIN and state.extension.decided):
        return [*actions, *_health_events(state, now)]
    # The upgrade has not worked after all. Its pivot is in flight again, and has failed.
    status.install = Install.model_validate(dict(previous) | {"unhealthy": install.unhealthy})
    status.pivot = Pivot(
        target=install.target,
        decision=install.decision,
        revision=install.revision,
        started_at=revision.started_at,
        event=install.event,
        applied=True,
        fault=install.fault,
    )
    _fail(state, status.pivot, now)
    return actions


def _health_events(state: State, now: datetime) -> list[Action]:
    install = state.status.install
    assert install
    about = {"uid": state.extension.metadata.uid, "package": install.target.package, "version": install.bundle.version}
    if (fault := install.fault) and not install.unhealthy:
        # A restart or a moved pod is no event, unless it lasts.
        if fault.blame != Blame.CLUSTER.value or seconds(fault.since, now) >= GRACE_SECONDS:
            said = {"reason": fault.reason, "blame": fault.blame, "message": clip(message_of(state.faults), 4096)}
            fact, identity = (
                ExtensionUnhealthy.model_validate(about | said),
                [install.event.id, fault.since.isoformat()],
            )
            install.unhealthy = emit(state, fact, Cause(id=install.event.id), identity, now)
    elif not fault and (unhealthy := install.unhealthy):
        recovered, install.unhealthy = ExtensionRecovered.model_validate(about), None
        emit(state, recovered, unhealthy, [unhealthy.id], now)
        return [RecordEvent("Recovered", recovered.summary(), unhealthy.id)]
    return []


def _corrected(state: State, fact: DriftCorrected, version: str, now: datetime) -> RecordEvent:
    assert state.running
    identity = [[fact.api_version, fact.kind, fact.name, fact.namespace or ""], version]
    emit(state, fact, Cause(id=state.running.event.id), identity, now)
    advice = "" if fact.recreated else ". To keep such an edit, list the field in spec.install.ignoreFields."
    return RecordEvent("DriftCorrected", fact.summary() + advice, identity, warning=True)


def _facts(state: State, pivot: Pivot) -> dict[str, Any]:
    revision = state.revision_of(pivot)
    assert revision
    facts = pivot_facts(state.extension, state.status, pivot.decision, pivot.target, revision.digest)
    return facts | {"revision": revision.number, "restores": revision.restores, "approval": revision.approval}


def _fail(state: State, pivot: Pivot, now: datetime) -> None:
    status, revision, message = state.status, state.revision_of(pivot), message_of(state.faults)
    generation = state.extension.metadata.generation
    assert revision
    if before := next((failed for failed in status.failed_pivots if failed.revision == pivot.revision), None):
        # The spec was edited and the pivot is as it was, so it has failed under this spec too.
        before.generation, before.values_digest = generation, status.values_digest
        before.uid, before.spec_digest = state.extension.metadata.uid, state.spec.digest
        return
    fact = PivotFailed.model_validate(_facts(state, pivot) | {"message": clip(message, 4096)})
    revision.state, revision.trouble = "Failed", clip(message, 1024)
    failed = FailedPivot(
        target=pivot.target,
        digest=revision.digest,
        revision=pivot.revision,
        generation=generation,
        values_digest=status.values_digest,
        uid=state.extension.metadata.uid,
        spec_digest=state.spec.digest,
        failed_at=now.replace(microsecond=0),
        message=clip(message, 1024),
        event=emit(state, fact, pivot.event, [pivot.event.id], now),
    )
    others = [other for other in status.failed_pivots if other.target.bundle != pivot.target.bundle]
    status.failed_pivots = [*others, failed][-REMEMBERED:]
