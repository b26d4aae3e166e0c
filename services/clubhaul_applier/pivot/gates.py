"""The reasons for which a decided pivot waits. A new reason to wait is a new function in `GATES`."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from clubhaul.api import ClusterExtension
from clubhaul.api.resolution import Resolution
from clubhaul.api.rollout import ApprovalRecord, WaitingFor
from clubhaul.digests import short
from clubhaul.resolve.decision import why_larger
from clubhaul_applier.pivot import operands, schedule
from clubhaul_applier.pivot.faults import Fault, Reason
from clubhaul_applier.pivot.observations import Read
from clubhaul_applier.pivot.recovery import is_unknown
from clubhaul_applier.pivot.state import State
from clubhaul_applier.pivot.target import (
    Plan,
    has_source,
    is_installed,
    is_new_content,
    is_upgrade,
    not_as_pinned,
    unpacked,
)


class Closed(NamedTuple):
    waiting_for: WaitingFor
    message: str
    fault: Fault | None = None
    opens_at: datetime | None = None


def _content(state: State, resolution: Resolution, plan: Plan, read: Read, now: datetime) -> Closed | None:
    bundle, fault = read.bundle, None
    trust = bundle.status.condition("Trusted") if bundle and not is_installed(state, plan.target) else None
    if trust and trust.status != "True":
        reason = Reason.BAD_CONTENT if trust.status == "False" else Reason.UNAVAILABLE
        return Closed("Content", trust.message, Fault(reason, trust.message))
    if plan.restores or unpacked(bundle, plan.target):
        return None
    if bundle and not has_source(bundle, plan.target):
        advice = "Delete it, which loses its content if that was uploaded."
        message = f"The Bundle {bundle.name} has another source than the one decided on. {advice}"
        fault = Fault(Reason.MISSING_OBJECT, message)
    elif bundle and bundle.status.phase == "Failing" and (said := bundle.status.condition("Unpacked")):
        fault = Fault(Reason.UNAVAILABLE if said.reason == "Unreachable" else Reason.BAD_CONTENT, said.message)
    return Closed("Content", fault.message if fault else f"{plan.target.name} waits to be unpacked.", fault)


def _pin(state: State, resolution: Resolution, plan: Plan, read: Read, now: datetime) -> Closed | None:
    # What is installed already is reported, and a way back to it stays open.
    if not (other := not_as_pinned(state, plan.target, plan.digest)) or not is_new_content(state, resolution, plan):
        return None
    return Closed("Content", other, Fault(Reason.OTHER_CONTENT, other))


def _resume(state: State, resolution: Resolution, plan: Plan, read: Read, now: datetime) -> Closed | None:
    if not state.spec.paused:
        return None
    advice = f"Run `clubhaul resume {state.extension.name}`."
    return Closed("Resume", f"{plan.target.name} waits while the extension is paused. {advice}")


def _approval(state: State, resolution: Resolution, plan: Plan, read: Read, now: datetime) -> Closed | None:
    if not resolution.approved:
        larger = resolution.exceeds and why_larger(resolution.exceeds)
        cause = " ".join(filter(None, [larger, resolution.approval_problem]))
    elif not (cause := unreviewed(state, resolution, plan)):
        return None
    name = state.extension.name
    advice = f"See it with `clubhaul diff {name}`, and accept it with `clubhaul approve {name}`."
    return Closed("Approval", " ".join(filter(None, [f"{plan.target.name} waits for approval.", cause, advice])))


def _providers(state: State, resolution: Resolution, plan: Plan, read: Read, now: datetime) -> Closed | None:
    # Going back, or changing only the configuration, asks nothing new of a provider.
    if not read.late or is_installed(state, plan.target):
        return None
    verb = "are" if read.late[1:] else "is"
    return Closed("Providers", f"{plan.target.name} waits until {', '.join(read.late)} {verb} Ready.")


def _policy(state: State, resolution: Resolution, plan: Plan, read: Read, now: datetime) -> Closed | None:
    # A step of several extensions that has begun is finished, since half of it leaves one without what it needs.
    if resolution.urgent or read.partner_moved or not (is_upgrade(state, resolution, plan) or is_unknown(state, plan)):
        return None
    waits = f"{plan.target.name} waits"
    content = f" --digest {short(plan.digest)}" if plan.digest else ""
    advice = f"Let an urgent fix through with `clubhaul approve {state.extension.name}{content} --override REASON`."
    if read.policies_unknown:
        return Closed("Policy", f"{waits}, as the ExtensionPolicies cannot be listed: {read.policies_unknown}")
    for policy in read.policies:
        if problem := schedule.problem_of(policy, now):
            cause = f"the ExtensionPolicy {policy.name} cannot be read: {problem}"
            return Closed("Policy", f"{waits}, as {cause}. Correct it. {advice}")
    if (opens := schedule.opens_at(read.policies, now)) == now:
        return None
    when = f"It may start at {opens:%Y-%m-%dT%H:%M:%SZ}." if opens else "The windows of its policies do not meet."
    for policy in read.policies:
        if freeze := schedule.freeze_at(policy, now):
            cause = f"a freeze of the ExtensionPolicy {policy.name}{f' ({freeze.reason})' if freeze.reason else ''}"
            return Closed("Freeze", f"{waits} for the end of {cause}. {when} {advice}", opens_at=opens)
    # Naming only those that are closed just now would rewrite the status whenever one of several opens.
    names = " and ".join(policy.name for policy in read.policies if policy.spec.windows)
    return Closed("Window", f"{waits} for a window of the ExtensionPolicy {names}. {when} {advice}", opens_at=opens)


def _operator(state: State, resolution: Resolution, plan: Plan, read: Read, now: datetime) -> Closed | None:
    # A pivot in flight has left that operator behind already, and its own word must not stop its fix.
    if not read.not_upgradeable or state.status.pivot or is_installed(state, plan.target):
        return None
    return Closed("Operator", f"{plan.target.name} waits, as {read.not_upgradeable}")


def _operands(state: State, resolution: Resolution, plan: Plan, read: Read, now: datetime) -> Closed | None:
    if state.status.pivot or not plan.digest or not is_upgrade(state, resolution, plan):
        return None
    if not (cause := operands.objection(state, resolution, plan, now)):
        return None
    return Closed(
        "Operands", f"{plan.target.name} waits {cause}. `clubhaul approve {state.extension.name}` lets it go on."
    )


GATES: list[Callable[[State, Resolution, Plan, Read, datetime], Closed | None]] = [
    _content,
    _pin,
    _resume,
    _approval,
    _providers,
    _policy,
    _operator,
    _operands,
]


def closed_gates(state: State, resolution: Resolution, plan: Plan, read: Read, now: datetime) -> list[Closed]:
    """In order. The first is what the pivot waits for."""
    return [closed for gate in GATES if (closed := gate(state, resolution, plan, read, now))]


def unreviewed(state: State, resolution: Resolution, plan: Plan) -> str:
    """Why a step whose version is approved must wait all the same, or nothing."""
    approval, running = state.spec.approval, state.running
    if not plan.digest or plan.digest == approval.digest:
        return ""
    if is_unknown(state, plan):
        return (
            f"It would replace workloads that have this extension's labels and run {', '.join(state.unrecorded)}. "
            "Nothing records which release that is, so a required upgrade might be skipped. To go on from there "
            "instead, pin the version that runs."
        )
    if not _rests_on_approval(state, resolution, plan):
        return ""
    stays = is_installed(state, plan.target) or (running and running.target.bundle == plan.target.bundle)
    if stays or resolution.action == "rollback":
        return f"Its content is now {short(plan.digest)}, which is not what has run here."
    if approval.digest and not _is_spent(state, plan):
        return f"Its content is {short(plan.digest)}, and {short(approval.digest)} was approved."
    return ""


def approval_of(state: State, plan: Plan) -> ApprovalRecord | None:
    approval, resolution = state.spec.approval, state.extension.decided
    assert resolution
    override = approval.override if resolution.urgent and is_new_content(state, resolution, plan) else None
    if not override and not _rests_on_approval(state, resolution, plan):
        return None
    return ApprovalRecord(
        approved=override.version if override else approval.approved or plan.target.version,
        by=approval.by or None,
        manager=_manager(state.extension, "f:override" if override else "f:approved"),
        digest=plan.digest if plan.digest == approval.digest else None,
        override=override.reason if override else None,
    )


def _rests_on_approval(state: State, resolution: Resolution, plan: Plan) -> bool:
    approval = state.spec.approval
    named = approval.digest and plan.target.is_named(approval.approved)
    asked = approval.mode == "Manual" or resolution.exceeds or resolution.urgent or named
    return bool(asked) and is_new_content(state, resolution, plan)


def _is_spent(state: State, plan: Plan) -> bool:
    """Whether the digest was that of an earlier hop, or has been left behind by an approval of a version alone."""
    approval, reviewed = state.spec.approval, state.status.reviewed
    if not reviewed or reviewed.digest != approval.digest:
        return False
    return (reviewed.version, reviewed.approved) != (plan.target.version, approval.approved)


def _manager(extension: ClusterExtension, field: str) -> str | None:
    entries = extension.metadata.managed_fields
    writers = [e for e in entries if field in e.get("fieldsV1", {}).get("f:spec", {}).get("f:approval", {})]
    return max(writers, key=lambda entry: entry.get("time", "")).get("manager") if writers else None
