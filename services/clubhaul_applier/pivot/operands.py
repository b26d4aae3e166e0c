"""An operator that runs can still break what it manages, so an upgrade's custom resources hold the next one."""

from datetime import datetime, timedelta

from clubhaul.api.model import Cause
from clubhaul.api.resolution import Resolution
from clubhaul.api.rollout import Install, Operands, Pivot, not_ready_in_words
from clubhaul.events.pivot import OperandsChanged
from clubhaul_applier.pivot.records import emit
from clubhaul_applier.pivot.state import State
from clubhaul_applier.pivot.target import Plan, is_installed

_NAMED = 20


def are_noted(state: State, plan: Plan) -> bool:
    return (
        state.spec.install.operands == "Watch" and plan.occasion == "upgrade" and not is_installed(state, plan.target)
    )


def after(state: State, pivot: Pivot, before: Install | None, now: datetime) -> Operands | None:
    """What a completed pivot watches. A rollback or a new configuration goes on watching what broke."""
    if not pivot.operands:
        revision = state.revision_of(pivot)
        upgraded = before and before.target.bundle != pivot.target.bundle and not (revision and revision.restores)
        return before.operands if before and not upgraded else None
    return pivot.operands.model_copy(update={"until": now + timedelta(seconds=state.timing.probation_seconds)})


def looked_at(state: State, not_ready: tuple[str, ...] | None, now: datetime) -> None:
    if not (install := state.status.install) or not (watched := install.operands):
        return
    if state.spec.install.operands == "Ignore":
        install.operands = None
    elif not_ready is not None:
        named, on_probation = sorted(not_ready)[:_NAMED], watched.until and now < watched.until
        # After the probation, resources that take turns would otherwise fill the history.
        if bool(named) != bool(watched.not_ready) or (on_probation and set(named) - set(watched.not_ready)):
            about = {"uid": state.extension.metadata.uid, "package": install.target.package}
            fact = OperandsChanged(
                **about, version=install.bundle.version, not_ready=named, not_ready_count=len(not_ready)
            )
            emit(state, fact, Cause(id=install.event.id), [install.event.id, now.isoformat()], now)
        watched.not_ready, watched.not_ready_count = named, len(not_ready)
        watched.closed_at = watched.closed_at or (now if named else None)
        if not named and not on_probation:
            install.operands = None


def objection(state: State, resolution: Resolution, plan: Plan, now: datetime) -> str:
    """Why the next upgrade waits, if it does."""
    approval, install = state.spec.approval, state.status.install
    if not install or not (watched := install.operands):
        return ""
    approved = plan.target.is_named(approval.approved) and approval.approved != watched.approved
    if approved or approval.digest == plan.digest or resolution.urgent:
        return ""
    watched.closed_at, seen = watched.closed_at or now, resolution.first_seen
    # A release that has come since may be the fix. Its time has whole seconds.
    if seen and seen >= watched.closed_at.replace(microsecond=0) and seen > watched.noted_at:
        return ""
    if watched.not_ready:
        return f"as {not_ready_in_words(watched.not_ready, watched.not_ready_count)} under {install.bundle.name}"
    return (
        f"until {watched.until:%Y-%m-%dT%H:%M:%SZ}, to see that custom resources stay ready under {install.bundle.name}"
    )
