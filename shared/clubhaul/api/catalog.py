"""ClusterCatalog: OLM v1's, with the snapshot that decisions name."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field

from clubhaul.api.conditions import Observed
from clubhaul.api.model import AGE, Cause, Column, DnsName, Model, Resource, condition_column, rules, union
from clubhaul.api.names import Names, api
from clubhaul.api.source import (
    MEMBERS,
    Auth,
    ConfigMapMounts,
    GitSource,
    HttpSource,
    ImageSource,
    Source,
    Url,
    bare_url,
    no_password,
)
from clubhaul.api.source_policy import Trust

# Any change of this annotation makes the catalog-watcher look at the source at once.
REFRESH_ANNOTATION = "clubhaul.dev/refresh"

SourceType = Literal["Image", "Git", "HTTP", "ConfigMaps", "Curated", "Helm"]
Minutes = Annotated[int, Field(ge=1)]
Platform = Annotated[str, Field(max_length=64, pattern=r"^[a-z0-9]+/[a-z0-9_]+$")]
_MEMBERS = MEMBERS | {"Curated": "curated", "Helm": "helm"}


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

    poll_interval_minutes: Minutes | None = None
    """How often to look for a new image. Without it, the tag is read once for each change of the spec."""


class CatalogGit(GitSource):
    poll_interval_minutes: Minutes | None = None
    """How often to look for a new commit. Without it, the ref is read once for each change of the spec."""


class CatalogHttp(HttpSource):
    poll_interval_minutes: Minutes | None = None
    """How often to look for a new archive. Without it, the URL is read once for each change of the spec."""


class HelmRepository(Model):
    url: Url
    """The folder of index.yaml, like https://charts.example/stable, or of charts, like oci://registry.example/charts."""
    charts: Annotated[list[DnsName], Field(min_length=1, max_length=1000)] | None = None
    """Read only these charts. An oci:// repository needs them, since a registry does not list them."""
    auth: Auth | None = None
    """For an index.yaml, and for the archives at the same scheme, host and port."""
    pull_secret: DnsName | None = None
    """A Secret of the type kubernetes.io/dockerconfigjson, for the charts in a registry."""

    def source(self, chart: str = "") -> Source:
        """Where it is listed: its index, or else the repository of a chart."""
        base = bare_url(self.url).rstrip("/")
        if base.startswith("oci://"):
            image = ImageSource(ref=f"{base.removeprefix('oci://')}/{chart}", pull_secret=self.pull_secret)
            return Source(type="Image", image=image)
        url = f"{base}/index.yaml{self.url.removeprefix(bare_url(self.url))}"
        return Source(type="HTTP", http=HttpSource.model_construct(url=url, auth=self.auth))

    def without_query(self) -> Self:
        return self.model_copy(update={"url": bare_url(self.url)})


class CatalogHelm(HelmRepository):
    model_config = ConfigDict(
        json_schema_extra=rules(
            no_password("url"),
            ("self.url.matches('^(https?|oci)://[^/]')", "url must start with https://, http:// or oci://"),
            ("!self.url.matches('/index[.]yaml([?]|$)')", "url names the repository; leave out /index.yaml"),
            ("!self.url.startsWith('oci://') || has(self.charts)", "an oci:// repository needs charts"),
            ("!self.url.startsWith('oci://') || !has(self.auth)", "an oci:// repository takes pullSecret, not auth"),
        )
    )

    poll_interval_minutes: Minutes | None = None
    """How often to look for new versions. Without it, the repository is read once for each change of the spec."""


class HelmOrigin(HelmRepository):
    digest: str
    """Of the index, or of what the tags named."""


class CuratedPackage(Model):
    name: DnsName
    channels: Annotated[list[Annotated[str, Field(max_length=253)]], Field(max_length=256)] | None = None
    """With none, every channel."""
    version: Annotated[str, Field(max_length=256)] | None = None
    """A range, as in a ClusterExtension."""


class Curated(Model):
    from_: DnsName = Field(alias="from")
    """The ClusterCatalog to follow."""
    packages: Annotated[list[CuratedPackage], Field(min_length=1, max_length=5000)] | None = None
    """What to keep, along with its dependencies. Without this list, every package."""
    heads_only: bool = False
    """Keep only the head of each channel."""
    keep_installed_paths: bool = True
    """Also keep the bundles that installed extensions upgrade through."""
    platforms: Annotated[list[Platform], Field(max_length=64)] | None = None
    """Drop the bundles that support none of these, each written like linux/arm64."""


class CatalogSource(Model):
    model_config = ConfigDict(json_schema_extra=rules(*union("type", _MEMBERS)))

    type: SourceType
    """Set the field of the same name too."""
    image: CatalogImage | None = None
    git: CatalogGit | None = None
    http: CatalogHttp | None = None
    config_maps: ConfigMapMounts | None = None
    curated: Curated | None = None
    helm: CatalogHelm | None = None

    @property
    def poll_interval_minutes(self) -> int | None:
        polled = self.image or self.git or self.http or self.helm
        return polled.poll_interval_minutes if polled else None


class CuratedOrigin(Model):
    from_: str = Field(alias="from")
    snapshot: str
    """The snapshot of that catalog that was curated."""
    rules: str
    """A digest of the filters and of the installed versions."""


class Origin(Model):
    """A catalog's source, pinned to what was read."""

    type: SourceType
    image: ImageSource | None = None
    git: GitSource | None = None
    http: HttpSource | None = None
    config_maps: ConfigMapMounts | None = None
    curated: CuratedOrigin | None = None
    helm: HelmOrigin | None = None

    def without_query(self) -> "Origin":
        if self.curated or self.helm:
            return self.model_copy(update={"helm": self.helm and self.helm.without_query()})
        return Origin.model_validate(Source.model_validate(self.to_object()).without_query().to_object())

    def judged(self) -> Source | None:
        """What SourcePolicies judge. A Curated catalog fetches nothing, and charts in a registry are judged singly."""
        if self.helm:
            return source if (source := self.helm.source()).http else None
        return None if self.curated else Source.model_validate(self.to_object())

    def as_source(self, spec: CatalogSource) -> Source:
        """Where to fetch the same files again."""
        source = Source.model_validate(self.to_object())
        return source if spec.curated or spec.helm else source.with_query_of(Source.model_validate(spec.to_object()))


class CatalogSpec(Model):
    source: CatalogSource
    priority: Annotated[int, Field(ge=-(2**31), le=2**31 - 1, json_schema_extra={"format": "int32"})] = 0
    """When several catalogs offer a package, the highest priority wins."""
    availability_mode: Literal["Available", "Unavailable"] = "Available"
    """An unavailable catalog is not served and takes no part in decisions."""
    hidden: bool = False
    """A hidden catalog is served and can be curated, but nothing is installed from it."""


class Urls(Model):
    base: str
    """Add /api/v1/all or /api/v1/metas to read the catalog."""


class CatalogStatus(Observed):
    resolved_source: Origin | None = None
    """The source of the snapshot, pinned to what was fetched."""
    trust: Trust | None = None
    """What the SourcePolicies say of that source now. Absent when none matches."""
    last_unpacked: datetime | None = None
    snapshot: str | None = None
    """The digest of the last good snapshot."""
    packages: int | None = None
    """How many packages that snapshot has."""
    index_version: int | None = None
    """A catalog is read once more when a release of Clubhaul keeps more of it than the one that loaded it."""
    urls: Urls | None = None
    problems: list[str] | None = None
    """The first faults found in that snapshot, and the warnings of its curation."""
    last_refresh: str | None = None
    """The value of the annotation clubhaul.dev/refresh when the source was last read."""
    event: Cause | None = None


class ClusterCatalog(Resource):
    """A file-based catalog of operators, or a repository of Helm charts."""

    COLUMNS = [
        Column(name="LastUnpacked", json_path=".status.lastUnpacked", type="date"),
        condition_column("Serving"),
        AGE,
    ]

    spec: CatalogSpec
    status: CatalogStatus = Field(default_factory=CatalogStatus)

    @classmethod
    def names(cls) -> Names:
        return api().catalog

    @property
    def available(self) -> bool:
        """Whether it is loaded and served."""
        return self.spec.availability_mode == "Available" and self.metadata.deletion_timestamp is None

    @property
    def offered(self) -> bool:
        """Whether it takes part in decisions."""
        return self.available and not self.spec.hidden
