"""What the page says of an extension: by the cluster if that can be read, and else by the history."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

import msgspec
from pydantic import ValidationError

from clubhaul.api import ClusterExtension
from clubhaul.api.extension import ExtensionStatus
from clubhaul.api.rollout import ApprovalRecord, Changes
from clubhaul.api.state import (
    AT_WORK,
    Concern,
    Health,
    Kind,
    Services,
    health_of,
    is_at_fault,
    needs_attention,
    pivot_state,
)
from clubhaul.audit.history import Envelope
from clubhaul.audit.state import ExtensionRecord
from clubhaul.browse import newer_elsewhere
from clubhaul.catalog import Package
from clubhaul.errors import InputError
from clubhaul.resolve import Choice
from clubhaul_cli.ui.graph import Mark
from clubhaul_cli.ui.rendering import Shell

_WAITS = {
    "Content": "waits to be unpacked",
    "Resume": "waits to be resumed",
    "Approval": "awaiting approval",
    "Providers": "waits for its providers",
    "Policy": "waits for a policy",
    "Freeze": "waits for a freeze to end",
    "Window": "waits for a window",
    "Operator": "waits for the operator",
    "Preflight": "has not passed its checks yet",
}
_PIVOTS = {
    "rolling out": Mark("waiting", "rolling out"),
    "failing": Mark("failed", "its pivot is failing"),
    "failed": Mark("failed", "its pivot failed"),
}
_STAGES = {
    "decided": Mark("planned", "decided, not started"),
    "proposed": Mark("waiting", _WAITS["Approval"]),
    "blocked": Mark("failed", "cannot be applied"),
    "started": _PIVOTS["rolling out"],
    "failed": _PIVOTS["failed"],
}


class Proposal(NamedTuple):
    """A pivot that has not started."""

    version: str
    digest: str
    changes: Changes | None
    awaits_approval: bool


@dataclass(frozen=True)
class Row:
    name: str
    uid: str
    package: str
    version: str
    health: Health
    since: datetime | None = None
    # The versions that it is on its way to.
    ahead: Mapping[str, Mark] = field(default_factory=dict)
    concerns: Sequence[Concern] = ()
    proposal: Proposal | None = None
    catalog: str = ""
    channels: Sequence[str] = ()
    # The id of the decision that is in force.
    decision: str = ""
    # Only if the row is the cluster's word.
    extension: ClusterExtension | None = None

    @property
    def tone(self) -> str:
        """Only the cluster's word can be green."""
        if self.health.failing:
            return "bad"
        if self.health.state in ("unknown", "unverified"):
            return "plain"
        if self.extension:
            return "good" if self.health.state == "ready" else "busy"
        return "busy" if self.ahead else "plain"

    @property
    def approved(self) -> str:
        """Who has approved the pivot that is under way, or the very content that still waits."""
        if not self.extension:
            return ""
        status, given = self.extension.status, self.extension.spec.approval
        if (pending := status.pending) and given.by and given.digest and given.digest == pending.digest:
            return str(ApprovalRecord(approved=given.approved or "", by=given.by, digest=given.digest))
        return approval_of(status, status.pivot.revision) if status.pivot and not pending else ""

    @property
    def marks(self) -> dict[str, Mark]:
        """For the graph. A pivot to another configuration is ahead, and has the installed version."""
        if not self.version:
            return dict(self.ahead)
        kinds = {concern.kind for concern in self.concerns}
        own, sick = self.ahead.get(self.version), "unhealthy" in kinds
        notes = ["installed", *["unhealthy"] * sick, *([own.note] if own else [])]
        kind = "failed" if sick or (own and own.kind == "failed") else "installed"
        return {**self.ahead, self.version: Mark(kind, ", ".join(notes))}


def approval_of(status: ExtensionStatus, revision: int) -> str:
    return next((str(found.approval) for found in status.revisions if found.number == revision and found.approval), "")


def of_cluster(extension: ClusterExtension, context: str = "", services: Services = AT_WORK) -> Row:
    status, source = extension.status, extension.spec.source.catalog
    install, pending, concerns = status.install, status.pending, needs_attention([extension], (), context)
    holder = install or status.resolution
    target = holder.target if holder else None
    proposal = None
    if pending:
        awaited = pending.waiting_for == "Approval"
        proposal = Proposal(pending.target.version, pending.digest or "", pending.changes, awaited)
    return Row(
        extension.name,
        extension.metadata.uid,
        source.package_name if source else target.package if target else "",
        install.bundle.version if install else "",
        health_of(extension, services),
        since=install.event.time if install else None,
        ahead=dict(_ahead(status)),
        concerns=concerns,
        proposal=proposal,
        catalog=(target and target.catalog) or "",
        channels=(source and source.channels) or (),
        decision=status.resolution.id if status.resolution else "",
        extension=extension,
    )


def _ahead(status: ExtensionStatus) -> Iterator[tuple[str, Mark]]:
    if pivot := status.pivot:
        yield pivot.target.version, _PIVOTS[pivot_state(status, pivot)]
    if (pending := status.pending) and not (pivot and pivot.target.version == pending.target.version):
        waiting = Mark("waiting", _WAITS.get(pending.waiting_for, f"waits for {pending.waiting_for}"))
        yield pending.target.version, Mark("failed", "cannot be applied") if is_at_fault(pending) else waiting


def of_history(found: ExtensionRecord, decision: Envelope | None, proposed: Envelope | None, doubt: str = "") -> Row:
    """From the extension's latest events of those two types. A `doubt` stands in for any word that would reassure."""
    choice = choice_of(decision) if decision and not found.removed else None
    concerns = [Concern.of(found.name, kind, message) for kind, message in _troubles(found, choice)]
    health, ahead = Health(found.health), {found.pending: _STAGES[found.stage]} if found.pending and found.stage else {}
    if found.stage == "started" and found.failure is not None:
        ahead = dict.fromkeys(ahead, _PIVOTS["failing"])
    if doubt and not health.failing:
        health = Health(doubt, f"By the history: {health.state}.")
    proposal = None
    if proposed and found.stage == "proposed":
        changes = None
        with suppress(ValidationError):
            changes = Changes.model_validate(proposed.data.get("changes"))
        proposal = Proposal(proposed.text("version"), proposed.text("digest"), changes, awaits_approval=True)
    return Row(
        found.name,
        found.uid,
        found.package,
        found.version or "",
        health,
        since=None if found.removed else found.since,
        ahead=ahead,
        concerns=concerns,
        proposal=proposal,
        catalog=choice.catalog if choice else "",
        decision=found.decided or "",
    )


def _troubles(found: ExtensionRecord, choice: Choice | None) -> Iterator[tuple[Kind, str]]:
    if found.removed:
        return
    if found.fault is not None:
        yield "unhealthy", found.fault
    if found.failure is not None or found.refusal:
        yield "stuck", found.failure or found.refusal or "Its pivot failed."
    if found.stage == "proposed":
        yield "approval", f"{found.package} {found.pending} waits for approval."
    elif found.stage == "blocked":
        yield "stuck", found.hold or "Its pivot is blocked."
    elif found.stage == "decided" or found.hold:
        yield "waiting", found.hold or f"{found.package} {found.pending} is decided, and its pivot has not started."
    if choice and choice.deprecations:
        yield "deprecated", "\n".join(text.strip() for text in choice.deprecations.values())
    if choice and choice.held:
        held = " ".join(loss.explain() for loss in choice.lost if choice.held in loss.versions)
        yield "behind", held or f"{choice.held} is held back."


def with_other_channels(row: Row, package: Package | None, shell: Shell) -> Row:
    newer = {}
    # A forged history may hold anything as a version.
    with suppress(InputError):
        newer = newer_elsewhere(package, row.channels, row.version) if package else {}
    if not newer:
        return row
    heads = ", and ".join(f"{version} is in the channel {channel}" for channel, version in newer.items())
    message = f"{heads}. It follows {', '.join(row.channels)}."
    line = shell.clubhaul("upgrade", row.name, f"--channel={next(iter(newer))}") if row.extension else ""
    return replace(row, concerns=[*row.concerns, Concern.of(row.name, "behind", message, line)])


def choice_of(decision: Envelope) -> Choice | None:
    try:
        return msgspec.convert(decision.data.get("choice"), Choice)
    except msgspec.ValidationError:
        return None
