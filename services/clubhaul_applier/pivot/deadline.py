"""The progress deadline, which counts only the time in which a release could have made progress."""

from dataclasses import replace
from datetime import datetime

from clubhaul.api.rollout import FaultRecord, Pivot
from clubhaul_applier.pivot.faults import Blame, Fault, Reason, foremost
from clubhaul_applier.pivot.records import seconds
from clubhaul_applier.pivot.state import State
from clubhaul_applier.pivot.target import is_reconfigured

# A kubelet waits at most this long before it restarts a container.
_LONGEST_BACKOFF = 300
# After an outage, kubelets and controllers take up to this long to reconnect and to report.
_CATCHING_UP = 60


def reappraised(state: State, fault: Fault, before: FaultRecord | None, now: datetime) -> Fault:
    """A pod's status does not always say whose fault it shows."""
    if fault.reason is Reason.CRASHING and (outage := state.outage):
        # An operator exits when it loses its Lease, and its next start can be as far off as the outage was long.
        backoff = min(seconds(outage.began, outage.ended), _LONGEST_BACKOFF)
        if seconds(outage.ended, now) < backoff + _CATCHING_UP:
            return replace(fault, reason=Reason.DISRUPTED)
    # Between two pulls, a kubelet before 1.32 no longer says why the last one failed.
    if fault.reason is Reason.IMAGE_PULL and before and before.reason == Reason.MISSING_IMAGE:
        return replace(fault, reason=Reason.MISSING_IMAGE)
    return fault


def has_worked(pivot: Pivot) -> bool:
    """Whether it waits only for its trial, or for old objects to be pruned."""
    return bool(pivot.available_since and not pivot.hooking)


def keep_time(state: State, pivot: Pivot, now: datetime) -> None:
    """Stop or restart the pivot's clock, by what holds it up now."""
    stopped, outage = pivot.clock_stopped_at, state.outage
    running_since = pivot.clock_resumed_at or pivot.started_at
    if not stopped and outage and outage.ended > running_since:
        _excuse(pivot, max(outage.began, running_since), outage.ended)
    if has_worked(pivot) or not _is_its_own(state):
        pivot.clock_stopped_at = stopped or now
        state.overdue = seconds(stopped or now, now) >= state.spec.progress_deadline_minutes * 60
    elif stopped:
        _excuse(pivot, stopped, now)


def restart(pivot: Pivot, now: datetime) -> None:
    pivot.started_at = now.replace(microsecond=0)
    pivot.excused_seconds = pivot.clock_stopped_at = pivot.clock_resumed_at = None


def seconds_left(state: State, pivot: Pivot, now: datetime) -> float | None:
    """None while the clock is stopped."""
    if pivot.clock_stopped_at:
        return None
    return state.spec.progress_deadline_minutes * 60 + (pivot.excused_seconds or 0) - seconds(pivot.started_at, now)


def _excuse(pivot: Pivot, began: datetime, ended: datetime) -> None:
    pivot.excused_seconds = (pivot.excused_seconds or 0) + round(seconds(began, ended))
    pivot.clock_stopped_at, pivot.clock_resumed_at = None, ended


def _is_its_own(state: State) -> bool:
    """Whether the release, or the configuration that came with it, may be what holds it up."""
    fault, reconfigured = foremost(state.faults), is_reconfigured(state)
    assert fault
    if fault.blame() is Blame.BUNDLE or fault.is_demand(reconfigured=reconfigured):
        return True
    if fault.reason in (Reason.NOT_READY, Reason.CANNOT_START):
        return reconfigured or not state.status.needs
    return reconfigured and (fault.blame() is Blame.CONFIGURATION or bool(state.status.needs))
