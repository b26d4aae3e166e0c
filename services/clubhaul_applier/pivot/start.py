"""The machine from a decision to the start of its pivot: Waiting and Checking.

No installed object is written in these stages, so a pivot that is held leaves the running version whole.
"""

from dataclasses import replace
from datetime import datetime

from clubhaul.api.conditions import clip
from clubhaul.api.resolution import Resolution, Target
from clubhaul.api.rollout import HOLDS, Migration, Operands, Pending, Pivot, Reviewed, Revision, WaitingFor
from clubhaul.api.state import is_at_fault
from clubhaul.events.pivot import PivotBlocked, PivotProposed, PivotStarted
from clubhaul.install.rendering import next_revision
from clubhaul_applier.pivot.actions import (
    Action,
    Begin,
    Check,
    Migrate,
    Preview,
    Provide,
    Publish,
    Record,
    RecordEvent,
    Reread,
)
from clubhaul_applier.pivot.faults import Fault, Reason, foremost, message_of
from clubhaul_applier.pivot.gates import approval_of, closed_gates
from clubhaul_applier.pivot.hooks import occasion_of
from clubhaul_applier.pivot.observations import Begun, Checked, Migrated, Previewed, Read
from clubhaul_applier.pivot.operands import are_noted
from clubhaul_applier.pivot.records import emit, event_id, is_proven, mark_stuck, pivot_facts, record_of, seconds
from clubhaul_applier.pivot.recovery import is_unknown
from clubhaul_applier.pivot.rollout import interrupt
from clubhaul_applier.pivot.state import State
from clubhaul_applier.pivot.target import (
    Plan,
    is_installed,
    is_reconfigured,
    plan_for,
    reconfiguration_for,
    rescope_for,
)

# The gates that a change of configuration alone would pass.
_OF_UPGRADES = ("Approval", "Policy", "Freeze", "Window", "Operands")


def decided(state: State, resolution: Resolution, read: Read, now: datetime) -> list[Action]:
    """The next action towards the decided pivot. None if it is not due, or has to wait."""
    status, target = state.status, resolution.target
    if target is None or _is_overtaken(state, resolution, target):
        status.pending = None
        return []
    plan, running = plan_for(state, resolution, target, read.bundle), state.revision_of(state.running)
    due = not running or running.inputs != plan.inputs
    if not due and state.running:
        state.running.target = target
    if resolution.refused and not (plan.restores and target.bundle != (running and running.bundle)):
        due = False
    gates = closed_gates(state, resolution, plan, read, now) if due else []
    held = not due or any(gate.waiting_for != "Content" for gate in gates)
    if (held or not is_installed(state, target)) and (rescope := rescope_for(state, resolution, held=held)):
        plan, due, gates = rescope, True, []
    elif held and gates and (restored := reconfiguration_for(state, resolution, target)):
        plan, gates = restored, []
    if not due:
        status.pending = None
        return []
    plan = replace(plan, occasion=occasion_of(state, plan))
    if not gates:
        _hold(state, plan, "Preflight", f"{plan.target.name} is being checked.", now)
        return [Provide(plan)]
    message = gates[0].message
    installed = None if status.pivot else state.revision_of(status.install)
    if gates[0].waiting_for in _OF_UPGRADES and installed and installed.inputs and is_reconfigured(state):
        message += " The change of configuration waits with it. To apply that now, pin the installed version."
    pending = _hold(state, plan, gates[0].waiting_for, message, now)
    pending.opens_at, state.provider_held = gates[0].opens_at, read.provider_held
    if gates[1:]:
        # Nobody has let this bundle through yet, so what is wrong with it costs no hop.
        state.obstacle, pending.fault = gates[0].fault, None
    else:
        _obstruct(state, pending, gates[0].fault, now)
    return [] if pending.waiting_for == "Content" or pending.changes else [_preview(pending, plan)]


def previewed(state: State, preview: Previewed, now: datetime) -> list[Action]:
    pending, plan, resolution = state.status.pending, preview.plan, state.extension.decided
    assert pending
    pending.changes, pending.compared = preview.changes, plan.compared
    if state.unrecorded and resolution and resolution.approved and not is_unknown(state, plan):
        # It is the release that runs, so nobody has to be asked.
        return [Reread()]
    if pending.waiting_for == "Approval":
        facts = pivot_facts(state.extension, state.status, plan.decision, plan.target, plan.digest)
        fact = PivotProposed.model_validate(facts | {"changes": preview.changes})
        emit(state, fact, plan.cause, [plan.decision, plan.compared], now)
    return []


def hold_at_gate(state: State, fault: Fault) -> None:
    """A pivot that waits anyway cannot be shown. That is reported, and costs no hop."""
    assert state.status.pending
    state.obstacle, state.status.pending.message = fault, clip(fault.message)


def announce_wait(state: State, resolution: Resolution, now: datetime) -> None:
    """The steps of any pivot are no news, and an approval has an event of its own."""
    if not (pending := state.status.pending):
        return
    fault, gate = pending.fault if is_at_fault(pending) else None, pending.waiting_for
    if not (fault or gate in {*HOLDS, "Resume"} - {"Approval"} or (gate == "Providers" and state.provider_held)):
        return
    facts = pivot_facts(state.extension, state.status, resolution.id, pending.target, pending.digest or "")
    said = {"waitingFor": gate, "blame": fault and fault.blame, "message": clip(pending.message, 4096)}
    fact = PivotBlocked.model_validate(facts | said)
    identity = [resolution.id, pending.target.bundle, gate, fault and fault.reason, str(pending.since)]
    if pending.announced != event_id(state, fact, identity):
        pending.announced = emit(state, fact, resolution.event, identity, now).id


def checked(state: State, check: Checked, now: datetime) -> list[Action]:
    status, plan, pending = state.status, check.plan, state.status.pending
    if plan.repairs and check.obstacles:
        # Nothing is wrong with the release that runs, so this must not fail it.
        cause = f"{plan.target.name} cannot be rendered again: {message_of(check.obstacles)}"
        state.repairing, state.unrepaired = False, (Fault(Reason.UNAVAILABLE, cause),)
        return []
    if worst := foremost(check.obstacles):
        assert pending
        lines = [fault.message for fault in check.obstacles]
        if check.changes:
            lines.insert(0, f"{plan.target.name} cannot be applied, and nothing was changed.")
            pending.changes, pending.compared = check.changes, plan.compared
        pending.message, pending.needs = clip("\n".join(lines)), list(check.needs) or None
        _obstruct(state, pending, Fault(worst.reason, pending.message), now)
        return []
    if check.migrations and pending:
        begun = pending.migration if pending.migration and pending.migration.crd in check.migrations else None
        return [Migrate(plan, begun or Migration(crd=check.migrations[0]))]
    number = next_revision(status)
    facts = pivot_facts(state.extension, status, plan.decision, plan.target, plan.digest)
    facts |= {"revision": number, "restores": plan.restores, "approval": approval_of(state, plan)}
    return [Begin(plan, number, PivotStarted.model_validate(facts), are_noted(state, plan))]


def migrated(state: State, result: Migrated) -> list[Action]:
    pending, plan, progress = state.status.pending, result.plan, result.progress
    assert pending
    done = f"{progress.rewritten:,} objects of {progress.crd} are rewritten in its storage version"
    pending.fault, pending.migration = None, progress if progress.continue_from else None
    if not pending.migration:
        event = RecordEvent("StorageMigrated", f"All {done}.", [progress.crd, progress.generation])
        return [event, Check(plan, needs=not plan.restores)]
    pending.message = f"{plan.target.name} drops a stored version. So far, {done}."
    return [Record(), Migrate(plan, progress)]


def begun(state: State, start: Begun, now: datetime) -> list[Action]:
    status, plan, target, time = state.status, start.plan, start.plan.target, now.replace(microsecond=0)
    approval = approval_of(state, plan)
    if approval and approval.digest:
        status.reviewed = Reviewed(digest=plan.digest, version=target.version, approved=state.spec.approval.approved)
    state.repairing, occasion, in_place = False, plan.occasion, status.in_place
    interrupt(state, target.version, now)
    # It is written together with the pivot, so the history tells of no start that did not happen.
    event = emit(state, start.fact, plan.cause, [plan.decision, start.revision], now)
    revision = Revision(
        number=start.revision,
        name=target.name,
        version=target.version,
        bundle=target.bundle,
        digest=plan.digest,
        inputs=plan.inputs,
        watch=plan.watch,
        state="RollingOut",
        decision=plan.decision,
        started_at=time,
        restores=plan.restores,
        approval=approval,
        delete_hooks={event: names for event, names in start.hooks.items() if event.endswith("-delete")} or None,
    )
    status.revisions.append(revision)
    status.pivot = Pivot(target=target, decision=plan.decision, revision=start.revision, started_at=time, event=event)
    status.pivot.hooks = [event for event in start.hooks if event.endswith(f"-{occasion}")] or None
    if f"pre-{occasion}" in start.hooks:
        status.pivot.hooking, status.pivot.replaces = True, in_place
    if start.operands:
        approved = state.spec.approval.approved
        status.pivot.operands = Operands(
            count=start.operands, revision=start.revision, noted_at=time, approved=approved
        )
    status.pending, status.scope = None, start.scope
    status.stuck_pivots = [stuck for stuck in status.stuck_pivots if stuck.target.bundle != target.bundle]
    message = f"Applying {target.name}{f', {approval}' if approval else ''}."
    if approval and approval.override:
        return [Record(), Publish(), RecordEvent("PolicyOverridden", message, start.revision, warning=True)]
    return [Record(), Publish(), RecordEvent("PivotStarted", message, start.revision)]


def _preview(pending: Pending, plan: Plan) -> Preview:
    """A chart may render differently each time. One that only waits for providers is yet to see their APIs."""
    return Preview(plan, draft=pending.waiting_for != "Providers" and not plan.restores)


def _is_overtaken(state: State, resolution: Resolution, target: Target) -> bool:
    """Whether the decision was made without knowing what runs. Another will come."""
    if resolution.action == "install":
        return state.running is not None and state.running.target.bundle != target.bundle
    # A failed pivot may complete while its rollback is being decided.
    by_hand = state.spec.rollback and target.is_named(state.spec.rollback.to)
    return resolution.action == "rollback" and not by_hand and not is_installed(state, target)


def _hold(state: State, plan: Plan, waiting_for: WaitingFor, message: str, now: datetime) -> Pending:
    before = state.status.pending
    pending = Pending(
        target=plan.target, waiting_for=waiting_for, since=now.replace(microsecond=0), message=clip(message)
    )
    pending.digest = plan.digest or None
    if before and (before.target.bundle, before.waiting_for) == (plan.target.bundle, waiting_for):
        pending.since, pending.fault, pending.announced = before.since, before.fault, before.announced
    # Reaching the approval gate previews again, since that is what proposes the pivot.
    if before and before.compared == plan.compared and (waiting_for != "Approval" or before.waiting_for == "Approval"):
        pending.changes, pending.compared = before.changes, before.compared
        pending.needs = before.needs if waiting_for == "Preflight" else None
    pending.migration = before.migration if before else None
    state.status.pending = pending
    return pending


def _obstruct(state: State, pending: Pending, fault: Fault | None, now: datetime) -> None:
    state.obstacle, pending.fault = fault, record_of(state, fault, pending.fault, now)
    if fault and pending.fault:
        overdue = seconds(pending.fault.since, now) >= state.spec.progress_deadline_minutes * 60
        if is_proven(pending.fault, now) or (overdue and fault.is_demand(reconfigured=is_reconfigured(state))):
            mark_stuck(state.status, pending.target, fault.message)
