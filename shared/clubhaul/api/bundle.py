"""Bundle: a source, and the immutable content that it gave."""

from typing import Literal

from pydantic import Field

from clubhaul.api.conditions import Conditioned
from clubhaul.api.model import AGE, Cause, Column, Model, Resource, immutable
from clubhaul.api.source import Source
from clubhaul.api.source_policy import Trust
from clubhaul.documents import Object

# On the Bundles that the unpacker makes for catalog installs.
INTERNAL_LABEL = "clubhaul.dev/internal"
# On a Bundle that `clubhaul run` or `bundle pack` made, the name that it was given.
NAME_LABEL = "clubhaul.dev/name"


class BundleSpec(Model):
    source: Source


class BundleStatus(Conditioned):
    phase: Literal["Pending", "Unpacked", "Failing"] | None = None
    format: str | None = None
    """plain+v0, registry+v1 or helm+v3, as detected from the content."""
    package: str | None = None
    version: str | None = None
    """What the content says of itself. Plain manifests need not say."""
    facts: Object | None = None
    """What the resolver needs to know, as a catalog would have said it."""
    digest: str | None = None
    """The SHA-256 of the content. It never changes once it is set."""
    resolved_source: Source | None = None
    """The source, pinned to what was fetched."""
    trust: Trust | None = None
    """What the SourcePolicies say of that source now. Absent when none matches."""
    active_in: list[str] | None = None
    """The extensions that run this content, or are moving to it."""
    content_url: str | None = None
    """Where the content is uploaded and downloaded, by those whom RBAC allows bundles/content."""
    event: Cause | None = None


class Bundle(Resource):
    """The content of one release of an operator."""

    PLURAL = "bundles"
    COLUMNS = [
        Column(name="Type", json_path=".spec.source.type"),
        Column(name="Phase", json_path=".status.phase"),
        Column(name="Format", json_path=".status.format"),
        Column(name="Package", json_path=".status.package"),
        Column(name="Version", json_path=".status.version"),
        Column(name="Active In", json_path=".status.activeIn"),
        Column(name="Digest", json_path=".status.digest", priority=1),
        AGE,
    ]

    spec: BundleSpec = Field(json_schema_extra=immutable("spec"))
    status: BundleStatus = Field(default_factory=BundleStatus)

    @property
    def pinned_source(self) -> Source:
        """Where to fetch the same content again."""
        return (self.status.resolved_source or self.spec.source).with_query_of(self.spec.source)
