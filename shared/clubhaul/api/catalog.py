"""ClusterCatalog: OLM v1's, with the snapshot that decisions name."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from clubhaul.api.conditions import Conditioned
from clubhaul.api.model import AGE, Cause, Column, Model, Resource, condition_column, rules, union
from clubhaul.api.source import ImageSource, Source


class CatalogImage(ImageSource):
    model_config = ConfigDict(
        json_schema_extra=rules(
            (
                "self.ref.contains('@') || self.ref.matches(':[^/]+$')",
                "ref needs a tag or a digest, like registry.example/catalog:latest",
            ),
            (
                "!(self.ref.contains('@') && has(self.pollIntervalMinutes))",
                "an image named by digest never changes; remove pollIntervalMinutes",
            ),
        )
    )

    poll_interval_minutes: Annotated[int, Field(ge=1)] | None = None
    """How often to look for a new image. Without it, the tag is read once for each change of the spec."""


class CatalogSource(Model):
    model_config = ConfigDict(json_schema_extra=rules(*union("type", {"Image": "image"})))

    type: Literal["Image"]
    image: CatalogImage | None = None


class CatalogSpec(Model):
    source: CatalogSource
    priority: Annotated[int, Field(ge=-(2**31), le=2**31 - 1, json_schema_extra={"format": "int32"})] = 0
    """When several catalogs offer a package, the highest priority wins."""
    availability_mode: Literal["Available", "Unavailable"] = "Available"
    """An unavailable catalog is not served and takes no part in decisions."""


class CatalogStatus(Conditioned):
    resolved_source: Source | None = None
    """The source of the snapshot, pinned to what was fetched."""
    last_unpacked: datetime | None = None
    snapshot: str | None = None
    """The digest of the last good snapshot."""
    packages: int | None = None
    event: Cause | None = None


class ClusterCatalog(Resource):
    """A file-based catalog of operators."""

    API_VERSION = "olm.operatorframework.io/v1"
    PLURAL = "clustercatalogs"
    COLUMNS = [
        Column(name="LastUnpacked", json_path=".status.lastUnpacked", type="date"),
        condition_column("Serving"),
        AGE,
    ]

    spec: CatalogSpec
    status: CatalogStatus = Field(default_factory=CatalogStatus)

    @property
    def offered(self) -> bool:
        """Whether it takes part in decisions."""
        return self.spec.availability_mode == "Available" and self.metadata.deletion_timestamp is None
