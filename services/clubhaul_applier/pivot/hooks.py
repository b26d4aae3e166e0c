"""The stage Hooks: which of a chart's hooks a pivot runs, before it applies and after it has rolled out."""

from datetime import datetime

from clubhaul.api.rollout import Pivot
from clubhaul.takeover.marks import ADOPTING
from clubhaul_applier.pivot import rollout
from clubhaul_applier.pivot.actions import Action, Apply, Mode, RunHooks
from clubhaul_applier.pivot.faults import Fault
from clubhaul_applier.pivot.state import State
from clubhaul_applier.pivot.target import Plan, is_rolled_back


def occasion_of(state: State, plan: Plan) -> str:
    """What Helm would call this pivot. Nothing if it only records again what is there."""
    resolution, running = state.extension.decided, state.revision_of(state.running)
    if running and not running.inputs and running.digest == plan.digest:
        left = state.status.pivot.hooks if state.status.pivot else None
        return left[0].partition("-")[2] if left else ""
    if not state.status.install and ADOPTING in state.extension.metadata.annotations:
        return "upgrade" if state.status.pivot else ""
    if not state.status.install:
        return "" if state.unrecorded else "install"
    # An earlier revision is also restored on the way forward, as when a rollback is lifted.
    asked = (resolution and resolution.action == "rollback") or is_rolled_back(state)
    by_hand = state.spec.restoring or state.spec.restoring_values(state.status.values_digest)
    return "rollback" if plan.restores and (asked or by_hand) else "upgrade"


def next_of(state: State, pivot: Pivot) -> RunHooks:
    assert pivot.hooks
    # An edit that brings another pivot is meant for that one.
    return RunHooks(pivot.hooks[0], pivot.revision, pivot.event.id, again=not state.status.pending)


def finished(pivot: Pivot) -> None:
    pivot.hooks = (pivot.hooks or [])[1:] or None
    pivot.hooking = pivot.replaces = pivot.fault = None


def held_up(state: State, fault: Fault, now: datetime) -> list[Action]:
    """A hook may stop the operator on purpose, so drift is corrected again only when the hook does not end."""
    state.faults = (fault,)
    actions, revision = rollout.delayed(state, now), state.revision_of(state.status.pivot)
    hopeless = state.overdue or (revision and revision.state == "Failed")
    return [*actions, Apply(Mode.MAINTAIN)] if hopeless and state.status.in_place else actions
