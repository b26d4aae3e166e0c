"""What the machine writes into a status about faults and events."""

from datetime import datetime
from typing import Any

from clubhaul.api import ClusterExtension
from clubhaul.api.conditions import clip
from clubhaul.api.extension import ExtensionStatus
from clubhaul.api.model import Cause
from clubhaul.api.resolution import Target
from clubhaul.api.rollout import REMEMBERED, FaultRecord, StuckPivot, Unpublished
from clubhaul.digests import digest_of
from clubhaul.events import Fact
from clubhaul.events.pivot import DriftCorrected
from clubhaul_applier.pivot.faults import GRACE_SECONDS, Blame, Fault
from clubhaul_applier.pivot.state import State
from clubhaul_applier.pivot.target import is_reconfigured

# Beyond this many unpublished events, further drift of one object is counted in one event.
_KEPT_APART = 50


def record_of(state: State, fault: Fault | None, before: FaultRecord | None, now: datetime) -> FaultRecord | None:
    """A fault keeps the time at which it began for as long as the blame stays the same."""
    if fault is None:
        return None
    reconfigured = is_reconfigured(state)
    blame, demand = fault.blame(reconfigured=reconfigured), fault.is_demand(reconfigured=reconfigured)
    # Only a demand's time counts towards the deadline, so it does not inherit that of another mistake.
    goes_on = (
        before
        and before.blame == blame
        and (blame is not Blame.CONFIGURATION or not demand or before.reason == fault.reason)
    )
    since = before.since if before and goes_on else now
    if demand and state.outage and blame is Blame.CONFIGURATION:
        since = max(since, state.outage.ended)
    return FaultRecord(reason=fault.reason.value, blame=blame.value, since=since)


def is_proven(record: FaultRecord | None, now: datetime) -> bool:
    """Whether a fault of the bundle has outlasted its grace."""
    return record is not None and record.blame == Blame.BUNDLE.value and seconds(record.since, now) >= GRACE_SECONDS


def seconds(since: datetime, now: datetime) -> float:
    return (now - since).total_seconds()


def mark_stuck(status: ExtensionStatus, target: Target, message: str) -> None:
    """From here on, the bundle's successors may skip it."""
    known = [holder.target.bundle for holder in (*status.stuck_pivots, status.install) if holder]
    if target.bundle not in known:
        stuck = StuckPivot(target=target, message=clip(message, 1024))
        status.stuck_pivots = [*status.stuck_pivots, stuck][-REMEMBERED:]


def pivot_facts(
    extension: ClusterExtension, status: ExtensionStatus, decision: str, target: Target, digest: str
) -> dict[str, Any]:
    """What every pivot event says."""
    return {
        "uid": extension.metadata.uid,
        "decision": decision,
        "package": target.package,
        "bundle": target.bundle,
        "version": target.version,
        "previousVersion": status.install.bundle.version if status.install else None,
        "digest": digest,
    }


def event_id(state: State, fact: Fact, identity: Any) -> str:
    return digest_of([fact.event_type(), state.extension.name, identity])


def emit(state: State, fact: Fact, cause: Cause, identity: Any, now: datetime) -> Cause:
    """Put an event in the status, where it stays until NATS has it. Returns it as the cause of what follows."""
    waiting, name = state.status.unpublished, event_id(state, fact, identity)
    merged = isinstance(fact, DriftCorrected) and len(waiting) >= _KEPT_APART and _count_in(waiting, fact)
    if not merged and all(event.id != name for event in waiting):
        waiting.append(Unpublished(id=name, type=fact.event_type(), time=now, cause=cause, data=fact.to_object()))
    return Cause(id=name, time=now, traceparent=cause.traceparent)


def _count_in(waiting: list[Unpublished], fact: DriftCorrected) -> bool:
    for event in reversed(waiting):
        earlier = DriftCorrected.model_validate(event.data) if event.type == fact.event_type() else None
        if earlier and (earlier.kind, earlier.namespace, earlier.name) == (fact.kind, fact.namespace, fact.name):
            earlier.fields = sorted({*earlier.fields, *fact.fields})[:20]
            earlier.recreated |= fact.recreated
            earlier.count = (earlier.count or 1) + 1
            event.data = earlier.to_object()
            return True
    return False
