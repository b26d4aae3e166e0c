"""The applier's part of an extension's status."""

from datetime import datetime
from typing import Literal

from clubhaul.api.model import Cause, Model
from clubhaul.api.resolution import Target
from clubhaul.digests import short
from clubhaul.documents import Object

# How many stuck pivots, and how many failed ones, a status holds.
REMEMBERED = 20

Components = Literal["All", "APIs", "Controller"]
WaitingFor = Literal[
    "Content", "Resume", "Approval", "Providers", "Policy", "Freeze", "Window", "Operator", "Operands", "Preflight"
]
# The gates that hold a pivot as someone asked, each with the reason that Progressing then has.
HOLDS: dict[WaitingFor, str] = {
    "Approval": "AwaitingApproval",
    "Policy": "PolicyUnreadable",
    "Freeze": "Frozen",
    "Window": "AwaitingWindow",
    "Operator": "NotUpgradeable",
    "Operands": "AwaitingOperands",
}


class BundleMetadata(Model):
    name: str
    version: str


class FaultRecord(Model):
    """The foremost of the present faults."""

    reason: str
    blame: Literal["Bundle", "Configuration", "Permission", "Cluster"]
    """Only a fault of the bundle lets a successor skip it before a deadline."""
    since: datetime


class Need(Model):
    """An object that a pod cannot start without, and that nobody has provided."""

    kind: str
    name: str
    namespace: str | None = None
    keys: list[str] = []
    """The keys that it must have. For a Namespace, the label."""
    message: str


class Unpublished(Model):
    """An event that NATS has not stored yet."""

    id: str
    type: str
    time: datetime
    cause: Cause
    data: Object


class Installed(Model):
    """What a completed pivot installed."""

    bundle: BundleMetadata
    target: Target
    digest: str
    decision: str
    revision: int
    providers: list[str] | None = None
    """The extensions that it needs. They are not uninstalled while it is installed."""
    event: Cause


class Operands(Model):
    """The custom resources that were ready before an upgrade."""

    count: int
    revision: int
    """The revision whose Secret says which they are."""
    noted_at: datetime
    approved: str | None = None
    """`spec.approval.approved` at that time. Only a later approval passes them."""
    until: datetime | None = None
    """When the upgrade's probation ends. After that they are watched only while one is not ready."""
    not_ready: list[str] = []
    """The first of those that have stopped being ready."""
    not_ready_count: int = 0
    closed_at: datetime | None = None
    """Since when one has not been ready, or another upgrade has waited."""


def not_ready_in_words(names: list[str], count: int) -> str:
    more = f" and {count - len(names):,} more" if count > len(names) else ""
    return f"{', '.join(names)}{more} stopped being ready"


class Install(Installed):
    """What the last completed pivot installed."""

    previous: Installed | None = None
    """What an upgrade replaced. It counts as installed again if the upgrade crashes soon after it completed."""
    fault: FaultRecord | None = None
    unhealthy: Cause | None = None
    """The `extension.unhealthy` event that no recovery has followed yet."""
    operands: Operands | None = None


class Pivot(Model):
    """A move to another bundle, or another configuration, that has started and not completed."""

    target: Target
    decision: str
    revision: int
    started_at: datetime
    """The deadline is counted from here. Resuming a paused extension sets it anew."""
    excused_seconds: int | None = None
    """The time since then in which the release could make no progress. It does not count towards the deadline."""
    clock_stopped_at: datetime | None = None
    """Since when that has been so again."""
    clock_resumed_at: datetime | None = None
    event: Cause
    hooks: list[str] | None = None
    """The events whose hooks have yet to finish, such as pre-upgrade."""
    hooking: bool | None = None
    """Whether those of the first of these events are under way."""
    replaces: int | None = None
    """Until its first hooks have finished, the revision whose objects are still in place."""
    operands: Operands | None = None
    applied: bool | None = None
    """Whether its workloads have been written, so that it is rolling out."""
    available_since: datetime | None = None
    stuck: str | None = None
    """Why it does not get on, once that has lasted. Only `stuckPivots` lets a successor skip the bundle."""
    fault: FaultRecord | None = None


class Changes(Model):
    """What a pivot would change. Fields are named, and their values are not shown."""

    permissions_gained: list[str] = []
    crd_findings: list[str] = []
    images_added: list[str] = []
    images_removed: list[str] = []
    added: list[str] = []
    changed: list[str] = []
    removed: list[str] = []
    needs: list[str] = []
    """What its pods need and the bundle does not ship."""
    patches: list[str] = []
    """What each of `install.patches` does to the new objects."""
    hooks: list[str] | None = None
    """A chart's hooks, in the order in which they run."""
    migrations: list[str] | None = None
    """The CRDs whose objects have to be rewritten first, since a version goes in which they may be stored."""


class Migration(Model):
    """How far the objects of one CRD have been rewritten in its storage version."""

    crd: str
    generation: int = 0
    """Of the CRD. If that changes, the rewriting starts over."""
    rewritten: int = 0
    continue_from: str | None = None


class Pending(Model):
    """A pivot that is decided and has not started."""

    target: Target
    waiting_for: WaitingFor
    since: datetime
    message: str
    opens_at: datetime | None = None
    """When every window is open and no freeze holds, if that is known."""
    digest: str | None = None
    """The digest of the content, once it is unpacked. It is what `approval.digest` names."""
    changes: Changes | None = None
    compared: str | None = None
    """A digest of the two sides that `changes` compares."""
    fault: FaultRecord | None = None
    needs: list[Need] | None = None
    """What to supply. The pivot then goes on by itself."""
    migration: Migration | None = None
    announced: str | None = None
    """The id of the last `pivot.blocked` event about it."""


class StuckPivot(Model):
    """A bundle that could not be started or did not come up. Its successors may displace it."""

    target: Target
    message: str


class FailedPivot(Model):
    """A pivot that passed its deadline, or crashed soon after it completed."""

    target: Target
    digest: str
    revision: int
    generation: int
    """The generation of the spec that it failed under."""
    values_digest: str | None = None
    uid: str | None = None
    spec_digest: str | None = None
    """By these, it still counts after a restore, which begins the generations anew."""
    failed_at: datetime
    message: str
    event: Cause


class ApprovalRecord(Model):
    """What let a pivot start."""

    approved: str
    by: str | None = None
    """The user, as admission checked it."""
    manager: str | None = None
    """The field manager that wrote the approval. That names a client program, not a person."""
    digest: str | None = None
    """Set if the approval named this very content, and not only a version."""
    override: str | None = None
    """The reason that was given for passing the ExtensionPolicies."""

    def __str__(self) -> str:
        who = self.by or f"the field manager {self.manager or '(unknown)'}"
        what = f"the content {short(self.digest)}" if self.digest else f"{self.approved}, by version only"
        return f"approved by {who} for {what}" + (f", overriding policy: {self.override}" if self.override else "")


class Reviewed(Model):
    digest: str
    version: str
    approved: str | None = None


class Revision(Model):
    """One pivot that was started. Its objects and configuration are in Secrets in the system namespace."""

    number: int
    name: str
    version: str
    bundle: str
    digest: str
    inputs: str
    """A digest of everything that its objects were rendered from."""
    watch: list[str] | None = None
    """The namespaces that `watchNamespaceSelector` matched."""
    state: Literal["RollingOut", "Completed", "Failed", "Interrupted"]
    decision: str
    started_at: datetime
    restores: int | None = None
    """The revision that it went back to."""
    trouble: str | None = None
    """Why its pivot got stuck or failed, unless it completed after all."""
    approval: ApprovalRecord | None = None
    delete_hooks: dict[str, list[str]] | None = None
    """What uninstalling it would run, by event."""


class Scope(Model):
    components: Components
    namespaces: list[str] | None = None
    """The namespaces that the controller watches. If absent, all of them. If empty, it idles."""
    cluster_permissions: list[str] | None = None
    """What a controller that watches only some namespaces is still granted everywhere."""
