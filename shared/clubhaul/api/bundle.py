"""Bundle: a source, and the immutable content that it gave."""

from typing import Literal

from pydantic import Field

from clubhaul.api.conditions import Conditioned
from clubhaul.api.model import AGE, Cause, Column, Model, Resource, immutable
from clubhaul.api.source import Source

# On the Bundles that the unpacker makes for catalog installs.
INTERNAL_LABEL = "clubhaul.dev/internal"


class BundleSpec(Model):
    source: Source


class BundleStatus(Conditioned):
    phase: Literal["Pending", "Unpacked", "Failing"] | None = None
    format: str | None = None
    digest: str | None = None
    """The SHA-256 of the content. It never changes once it is set."""
    resolved_source: Source | None = None
    """The source, pinned to what was fetched."""
    event: Cause | None = None


class Bundle(Resource):
    """The content of one release of an operator."""

    API_VERSION = "clubhaul.dev/v1alpha1"
    PLURAL = "bundles"
    COLUMNS = [
        Column(name="Type", json_path=".spec.source.type"),
        Column(name="Phase", json_path=".status.phase"),
        Column(name="Format", json_path=".status.format"),
        AGE,
    ]

    spec: BundleSpec = Field(json_schema_extra=immutable("spec"))
    status: BundleStatus = Field(default_factory=BundleStatus)
