"""The resolver's part of an extension's status: the one decision that the applier may act on."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator

from clubhaul.api.model import Cause, Model
from clubhaul.api.source import Source
from clubhaul.documents import Object

# On an extension that is there because others need it. It names them.
REQUIRED_BY_ANNOTATION = "clubhaul.dev/required-by"


class Target(Model):
    """A bundle that a decision chose. The applier copies it whole into its own status."""

    name: str
    version: str
    package: str
    catalog: str | None = None
    bundle: str
    """The name of the Bundle resource that holds its content."""
    source: Annotated[Source, AfterValidator(Source.without_query)]
    facts: Object
    """What the resolver knows of the bundle, kept here so that it outlives the catalog."""

    def is_named(self, text: str | None) -> bool:
        return text in (self.version, f"v{self.version}", self.name, self.bundle)


class Resolution(Model):
    id: str
    """The id of the `resolution.decided` event."""
    uid: str
    generation: int
    """The generation of the spec that was decided on."""
    history: str
    """Which event stream holds the decision. A stream that was lost and made again has another id."""
    news: str
    """A digest of what the decision says, by which a repeat of it is known."""
    target: Target | None = None
    """What should run. With a refusal, what keeps running, if anything."""
    refused: bool = False
    action: Literal["install", "upgrade", "rollback", "keep", "refuse"] | None = None
    """What the decision asked for when it was made."""
    then: list[str] = []
    """The versions that follow the target, up to the one that is aimed at."""
    held: str | None = None
    """The highest version that a pin, a constraint or a wait holds back."""
    approved: bool = True
    """Whether `spec.approval` covers the step. Until it does, the step is only proposed."""
    exceeds: str | None = None
    """The `automaticUpTo` of an ExtensionPolicy, if the step is larger and so needs approval. ChartMajor for a
    step to another major version of a chart."""
    approval_problem: str | None = None
    """Why `spec.approval` has no effect, if it names no release that can be reached."""
    urgent: bool | None = None
    """Whether `spec.approval.override` covers the step."""
    opens_at: datetime | None = None
    """When the first of the releases that `minimumAge` holds back is old enough."""
    first_seen: datetime | None = None
    """When this cluster first saw the newest of the releases that an upgrade leads through."""
    providers: list[str] = []
    """The extensions that meet the target's needs."""
    after: list[str] = []
    """The extensions that must be ready on their own decisions before the step starts."""
    together: list[str] | None = None
    """The extensions that must move with it or right after it. Their windows and freezes hold it too."""
    watch: list[str] | None = None
    """With `watchNamespaceSelector`, the namespaces to watch. An empty list means none, and never all."""
    message: str
    event: Cause
