"""What the applier did: pivots, drift, health, removal and takeovers."""

from clubhaul.api.model import Model
from clubhaul.api.rollout import ApprovalRecord, Changes, not_ready_in_words
from clubhaul.events.envelope import Fact
from clubhaul.takeover.marks import OriginName, Source


class PivotFact(Fact):
    uid: str
    decision: str
    """The id of the decision that it carries out."""
    package: str
    bundle: str
    version: str
    previous_version: str | None = None
    digest: str | None = None
    """The digest of the content."""
    revision: int | None = None
    restores: int | None = None
    """The earlier revision that it goes back to."""
    approval: ApprovalRecord | None = None

    def summary(self) -> str:
        moved = self.previous_version and self.previous_version != self.version
        return f"{self.package} {f'{self.previous_version} -> ' if moved else ''}{self.version}"


class PivotProposed(PivotFact):
    """A pivot waits for approval."""

    TOPIC = "pivot.proposed"
    PUBLISHER = "applier"

    changes: Changes

    def summary(self) -> str:
        return f"{super().summary()} waits for approval; permissions gained: {len(self.changes.permissions_gained)}"


class PivotBlocked(PivotFact):
    """A pivot that is decided does not start. That is told once for each decision and cause."""

    TOPIC = "pivot.blocked"
    PUBLISHER = "applier"

    waiting_for: str
    """As in `status.pending`."""
    blame: str | None = None
    """Bundle, Configuration or Permission. Without it, the pivot waits as someone asked."""
    message: str

    def summary(self) -> str:
        return f"{super().summary()}: {self.message}"


class Images(Model):
    run: list[str] = []
    """Of the containers in its objects, after configuration and patches."""
    named: list[str] = []
    """Those that the operator may run: its relatedImages, and the images in its variables and arguments."""
    bundle: str | None = None
    """The bundle's own image, which never runs."""


class PivotStarted(PivotFact):
    """The applier is about to write a bundle's objects."""

    TOPIC = "pivot.started"
    PUBLISHER = "applier"

    images: Images | None = None

    def summary(self) -> str:
        return super().summary() + (f", {self.approval}" if self.approval else "")


class PivotCompleted(PivotFact):
    """Every object is applied and healthy, and the old ones are pruned."""

    TOPIC = "pivot.completed"
    PUBLISHER = "applier"


class PivotStuck(PivotFact):
    """A pivot in flight does not get on. Its deadline has not failed it, and it may still complete."""

    TOPIC = "pivot.stuck"
    PUBLISHER = "applier"

    message: str

    def summary(self) -> str:
        return f"{super().summary()}: {self.message}"


class PivotFailed(PivotFact):
    """A pivot passed its deadline, or crashed soon after it completed. It may still recover."""

    TOPIC = "pivot.failed"
    PUBLISHER = "applier"

    message: str

    def summary(self) -> str:
        return f"{super().summary()}: {self.message}"


class PivotInterrupted(PivotFact):
    """Another pivot has taken the place of one that had neither completed nor failed."""

    TOPIC = "pivot.interrupted"
    PUBLISHER = "applier"

    successor: str
    """The version of the pivot that took its place."""
    message: str
    """What it was waiting for, or what was wrong with it."""

    def summary(self) -> str:
        return f"{super().summary()} gave way to {self.successor}: {self.message}"


class DriftCorrected(Fact):
    """Someone changed or deleted an installed object, and it was restored."""

    TOPIC = "drift.corrected"
    PUBLISHER = "applier"

    uid: str
    api_version: str
    kind: str
    namespace: str | None = None
    name: str
    recreated: bool
    fields: list[str] = []
    """The fields that were put back."""
    count: int | None = None
    """How many corrections it stands for, if many piled up while NATS was away."""

    def summary(self) -> str:
        what = f"{self.kind} {'/'.join(filter(None, (self.namespace, self.name)))}"
        return f"recreated {what}" if self.recreated else f"restored {', '.join(self.fields)} of {what}"


class HealthFact(Fact):
    uid: str
    package: str
    version: str


class ExtensionUnhealthy(HealthFact):
    """What is installed has stopped being healthy."""

    TOPIC = "extension.unhealthy"
    PUBLISHER = "applier"

    reason: str
    blame: str
    """Bundle, Configuration, Permission or Cluster."""
    message: str

    def summary(self) -> str:
        return f"{self.package} {self.version} is unhealthy: {self.message}"


class ExtensionRecovered(HealthFact):
    """What is installed is healthy again."""

    TOPIC = "extension.recovered"
    PUBLISHER = "applier"

    def summary(self) -> str:
        return f"{self.package} {self.version} is healthy again"


class OperandsChanged(HealthFact):
    """Custom resources that were ready before an upgrade have stopped being so, or all are ready again."""

    TOPIC = "operands.changed"
    PUBLISHER = "applier"

    not_ready: list[str]
    """The first of them."""
    not_ready_count: int

    def summary(self) -> str:
        if not self.not_ready:
            return f"the custom resources of {self.package} {self.version} are ready again"
        return f"under {self.package} {self.version}, {not_ready_in_words(self.not_ready, self.not_ready_count)}"


class ExtensionRemoved(Fact):
    """An extension was uninstalled."""

    TOPIC = "extension.removed"
    PUBLISHER = "applier"

    uid: str
    kept: list[str] = []
    """The objects that were left in place."""
    warnings: list[str] = []
    orphaned: bool | None = None
    """Only the extension was deleted, and its operator runs on."""

    def summary(self) -> str:
        done = f"uninstalled, keeping {', '.join(self.kept)}" if self.kept else "uninstalled"
        if self.orphaned:
            done = f"orphaned: its {len(self.kept)} objects stay, and the operator runs on unmanaged"
        return ". ".join([done, *(warning.rstrip(".") for warning in self.warnings)])


class AdoptionFact(Fact):
    uid: str
    subscription: str
    """The Subscription, or the Helm release, as namespace/name."""
    csv: str
    """The CSV, or the chart with its version."""
    version: str
    origin: OriginName | None = None
    """Without it, OLM v0."""

    @property
    def source(self) -> Source:
        return Source(self.origin or "OLM v0", self.subscription)


class AdoptionStarted(AdoptionFact):
    """The applier is about to take the operator's objects, and to make its origin let go of them."""

    TOPIC = "adoption.started"
    PUBLISHER = "applier"

    decision: str
    """The id of the decision that keeps the running version."""

    def summary(self) -> str:
        return f"taking {self.csv} over from the {self.source}"


class AdoptionCompleted(AdoptionFact):
    """The extension runs the operator, and its origin has nothing more to do with it."""

    TOPIC = "adoption.completed"
    PUBLISHER = "applier"

    def summary(self) -> str:
        return f"took {self.csv} over from the {self.source}"
