"""What a state says to people, and when it should be looked at again."""

from datetime import datetime

from clubhaul.api.conditions import ConditionUpdate
from clubhaul.api.extension import ExtensionStatus
from clubhaul.api.rollout import HOLDS
from clubhaul.api.state import operands_not_ready
from clubhaul.versions import satisfies
from clubhaul_applier.pivot.actions import RecordEvent
from clubhaul_applier.pivot.deadline import seconds_left
from clubhaul_applier.pivot.faults import GRACE_SECONDS, Blame, Fault, Reason, foremost, message_of
from clubhaul_applier.pivot.records import seconds
from clubhaul_applier.pivot.state import State
from clubhaul_applier.pivot.target import is_rolled_back, not_as_pinned

# With these reasons of Progressing, a pivot waits as someone asked.
HELD = {"Paused", "AwaitingProviders", *HOLDS.values()}
# With these, what is installed is as it should be.
_CONTENT = {"Succeeded", *HELD}
# Reasons that say someone has to act. With any other, Progressing is True.
_HALTED = {"Blocked", "InvalidConfiguration", "ProgressDeadlineExceeded", *HELD}
_WARNINGS = {
    "Blocked",
    "Contested",
    "InvalidConfiguration",
    "PolicyUnreadable",
    "ProgressDeadlineExceeded",
    "RolledBack",
    "Unhealthy",
}
_WITH_EVENT = {*_WARNINGS, *HOLDS.values()}
# A freeze may begin or end while a pivot waits for a window, and a timer does not follow a clock that is set.
_POLICY_SECONDS = 300


def conditions(state: State) -> list[ConditionUpdate]:
    status, before = state.status, state.extension.status.condition("Progressing")
    if state.deleted_at or state.extension.decided:
        reason, message = _removal(state) if state.deleted_at else _progress(state)
    elif before:
        # Until this spec is decided on, only health is reported.
        reason, message = before.reason, before.message
    else:
        return []
    ready: ConditionUpdate = ("Ready", False, reason, message)
    if status.install and not status.pivot and reason in _CONTENT:
        ready = ("Ready", True, "Succeeded", f"{status.install.bundle.name} runs and is healthy.")
        if broken := operands_not_ready(status):
            ready = ("Ready", True, "Succeeded", f"{status.install.bundle.name} runs. {broken}")
        if is_rolled_back(state):
            ready = ("Ready", not _pinned_elsewhere(state), "RolledBack", message)
    if status.install and not status.pivot and state.faults:
        contested = all(fault.reason is Reason.CONTESTED for fault in state.faults)
        ready = ("Ready", False, "Contested" if contested else "Unhealthy", message_of(state.faults))
    progressing: ConditionUpdate = ("Progressing", reason not in _HALTED, reason, message)
    return [installed(status), progressing, ready, _stalled(state, progressing, ready)]


def _stalled(state: State, progressing: ConditionUpdate, ready: ConditionUpdate) -> ConditionUpdate:
    """kstatus reads this as a failure. So a wait that someone asked for is none, nor is what a retry may mend."""
    resolved = state.extension.status.condition("Resolved")
    refused = resolved is not None and resolved.reason == "Refused" and progressing[2] == "Retrying"
    if refused or progressing[2] in _HALTED - HELD:
        return "Stalled", True, progressing[2], progressing[3]
    if ready[1:3] == (False, "RolledBack"):
        return "Stalled", True, ready[2], ready[3]
    return "Stalled", False, "NotStalled", "See the Ready condition."


def observed_generation(state: State) -> int:
    """The generation that the conditions speak of."""
    before, current = state.extension.status.condition("Progressing"), state.extension.metadata.generation
    return current if state.deleted_at or state.extension.decided or not before else before.observed_generation or 0


def new_events(state: State, now: datetime) -> list[RecordEvent]:
    """The reasons that are new, and that an admin should notice."""
    before = state.extension.status
    reasons = {
        reason: message
        for kind, _, reason, message in conditions(state)
        if reason in _WITH_EVENT and reason != getattr(before.condition(kind), "reason", "")
    }
    return [
        RecordEvent(reason, text, [text, str(now)], warning=reason in _WARNINGS) for reason, text in reasons.items()
    ]


def installed(status: ExtensionStatus) -> ConditionUpdate:
    if status.install:
        return "Installed", True, "Succeeded", f"Installed {status.install.bundle.name}."
    if status.failed_pivots:
        return "Installed", False, "Failed", status.failed_pivots[-1].message
    return "Installed", False, "Absent", "No bundle is installed yet."


def to_retry(state: State) -> str:
    """What has failed and is tried again with growing delay, if anything. Pods' needs are cheap to look for."""
    refusal = state.obstacle or next((fault for fault in state.faults if fault.refused), None)
    pending = state.status.pending
    return (
        ""
        if not refusal or (not state.deleted_at and (state.status.pivot or (pending and pending.needs)))
        else refusal.message
    )


def next_look(state: State, now: datetime, longest: float) -> float | None:
    """Watches bring most changes, but not a pod's trouble, the end of a grace or deadline, or a new API."""
    status, pivot, pauses = state.status, state.status.pivot, []
    if state.deleted_at and state.draining:
        pauses.append(min(0.3 + seconds(state.deleted_at, now) / 5, 10))
    if pivot and not state.spec.paused:
        pauses.append(min(1 + seconds(pivot.started_at, now) / 5, longest))
        if (left := seconds_left(state, pivot, now)) is not None:
            pauses.append(left + 0.1)
    for holder in (pivot or status.install, status.pending):
        if holder and holder.fault:
            pauses.append(GRACE_SECONDS - seconds(holder.fault.since, now) + 0.1)
    if state.faults or status.unpublished or (status.pending and status.pending.needs):
        pauses.append(min(5, longest))
    if (pending := status.pending) and pending.waiting_for in ("Policy", "Freeze", "Window"):
        pauses.append(longest if pending.waiting_for == "Policy" else _POLICY_SECONDS)
        pauses += [max(seconds(now, pending.opens_at), 0) + 0.1] if pending.opens_at else []
    if status.install and (watched := status.install.operands):
        # Each look lists them all.
        pauses.append(min(3 + watched.count / 200, longest))
    if state.unserved:
        pauses.append(10)
    return min((pause for pause in pauses if pause > 0), default=None)


def _removal(state: State) -> tuple[str, str]:
    if needing := state.dependents:
        return "Blocked", (
            f"It stays installed while {', '.join(needing)} needs it. Delete {needing[0]} first, which uninstalls that "
            "operator too, or delete this one with --cascade=orphan, which leaves it running."
        )
    if state.obstacle:
        return "Retrying", f"It cannot be uninstalled yet: {state.obstacle.message}"
    return "Uninstalling", state.draining


def _reason_for(fault: Fault) -> str:
    if fault.reason is Reason.INVALID_VALUES:
        return "InvalidConfiguration"
    # An image may be pushed again, and a namespace often comes in the same sync. OLM v1 says Retrying for both.
    passing = fault.blame() is Blame.CLUSTER or fault.reason in (Reason.BAD_CONTENT, Reason.MISSING_NAMESPACE)
    return "Retrying" if passing else "Blocked"


def _progress(state: State) -> tuple[str, str]:
    status, resolution, trouble = state.status, state.extension.status.resolution, message_of(state.faults)
    pending, pivot = status.pending, status.pivot
    if state.spec.paused:
        advice = f"Run `clubhaul resume {state.extension.name}` to go on."
        return "Paused", f"Nothing is written while it is paused. {advice}"
    if state.obstacle:
        return _reason_for(state.obstacle), state.obstacle.message
    if resolution and resolution.refused:
        return "Retrying", resolution.message
    if pending and pending.waiting_for == "Providers" and state.provider_held:
        return "AwaitingProviders", pending.message
    if pending:
        return HOLDS.get(pending.waiting_for, "RollingOut"), pending.message
    if pivot and any(failed.revision == pivot.revision for failed in status.failed_pivots):
        successor = "a newer bundle or an edited spec takes its place."
        if pivot.fault and pivot.fault.reason == Reason.HOOK_FAILED:
            again = "To run the hook again as it is, pause and resume the extension."
            return "Blocked", f"{pivot.target.name} has failed, and {successor} {trouble} {again}"
        return "ProgressDeadlineExceeded", (
            f"{pivot.target.name} did not come up and stay up. {trouble} It is still tried, and {successor}"
        )
    if refusal := foremost(fault for fault in state.faults if fault.refused):
        return "Blocked" if refusal.blame() in (Blame.CONFIGURATION, Blame.PERMISSION) else "Retrying", trouble
    if pivot:
        supply = [need.message for need in status.needs]
        message = " ".join(filter(None, [f"Applying {pivot.target.name}.", trouble, *supply]))
        if state.overdue:
            advice = f"Mend it, or go back with `clubhaul rollback {state.extension.name}`." if status.install else ""
            return "Retrying", f"{message} That need not be the release's fault, so it does not fail. {advice}".strip()
        return "RollingOut", message
    if not status.install:
        return "Retrying", resolution.message if resolution else "Nothing is decided yet."
    if is_rolled_back(state):
        failed = status.failed_pivots[-1]
        return "Succeeded", (
            f"Rolled back to {status.install.bundle.name}, as {failed.target.name} failed: {failed.message} "
            "It is tried again when the spec changes."
        )
    if other := not_as_pinned(state, status.install.target, status.install.digest):
        return "Blocked", other
    if resolution and resolution.then:
        return "RollingOut", f"{status.install.bundle.name} runs, and the next step is being decided."
    notes = [f"Skipped {line}." for line in status.skipped]
    if state.spec.configuration != state.spec.own_configuration:
        notes.append("It has the configuration of spec.rollback, until its own is edited.")
    return "Succeeded", " ".join([f"{status.install.bundle.name} is rolled out.", *notes])


def _pinned_elsewhere(state: State) -> bool:
    """Whether what a rollback restored is not what the spec asks for."""
    assert state.status.install
    target, catalog, bundle = state.status.install.target, state.spec.source.catalog, state.spec.source.bundle
    if state.status.failed_pivots[-1].target.bundle == target.bundle:
        return True
    if catalog:
        return bool(catalog.version) and not satisfies(target.version, catalog.version or "", grammar="user")
    return bool(bundle and bundle.name and bundle.name != target.bundle)
