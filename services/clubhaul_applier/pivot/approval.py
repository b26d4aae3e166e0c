"""Whether an approval covers the very content of a pivot, and what goes on record about it."""

from clubhaul.api import ClusterExtension
from clubhaul.api.resolution import Resolution
from clubhaul.api.rollout import ApprovalRecord
from clubhaul.digests import short
from clubhaul_applier.pivot.recovery import is_unknown
from clubhaul_applier.pivot.state import State
from clubhaul_applier.pivot.target import Plan, is_installed, is_new_content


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
