"""Where content comes from. The Secrets and ConfigMaps that a source names are in the system namespace."""

import re
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from clubhaul.api.model import DnsName, Model, rules, union
from clubhaul.catalog.charts import CHECKSUM, is_archive

ImageRef = Annotated[str, Field(min_length=1, max_length=1000)]
Url = Annotated[str, Field(min_length=1, max_length=2048)]
RelativePath = Annotated[str, Field(max_length=1024)]
RefName = Annotated[str, Field(min_length=1, max_length=255)]


def no_password(field: str) -> tuple[str, str]:
    """A source is copied into statuses and events, so it must hold no secret."""
    return (
        f"!self.{field}.matches('^(?i)(https?://[^/]*@|[a-z]+://[^/@]*:[^/]*@)')",
        f"{field} must not hold credentials; put them in a Secret and name it in auth",
    )


class Named(Model):
    name: DnsName


class Auth(Model):
    secret: Named
    """A Secret with username and password. For Git over SSH, with ssh-privatekey and ssh-knownhosts."""


class ImageSource(Model):
    ref: ImageRef
    """The image, with a tag or a digest."""
    pull_secret: DnsName | None = None
    """A Secret of the type kubernetes.io/dockerconfigjson. It is tried before the default one.
    A catalog's also serves its bundles on the same registry."""


class GitRef(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            (
                "(has(self.branch) ? 1 : 0) + (has(self.tag) ? 1 : 0) + (has(self.commit) ? 1 : 0) == 1",
                "set exactly one of branch, tag and commit",
            )
        )
    )

    branch: RefName | None = None
    tag: RefName | None = None
    commit: Annotated[str, Field(max_length=40, pattern="^[0-9a-fA-F]{7,40}$")] | None = None
    """A full hash is fetched alone. A shortened one needs the whole history."""


class GitSource(Model):
    model_config = ConfigDict(json_schema_extra=rules(no_password("repository")))

    repository: Url
    """An https://, http:// or ssh:// URL, or user@host:path."""
    directory: RelativePath | None = None
    """The folder within the repository. Without it, the root."""
    ref: GitRef
    auth: Auth | None = None


class HttpSource(Model):
    model_config = ConfigDict(json_schema_extra=rules(no_password("url")))

    url: Url
    """A gzipped tar."""
    sha256: Annotated[str, Field(max_length=71, pattern="^(sha256:)?[0-9a-fA-F]{64}$")] | None = None
    """The checksum that the download must have."""
    directory: RelativePath | None = None
    """The folder within the archive. Without it, the root."""
    auth: Auth | None = None


class ConfigMapMount(Model):
    config_map: Named
    """An immutable ConfigMap. Each of its keys is a file."""
    path: RelativePath | None = None
    """The folder that its files go into. Without it, the root."""
    archive: bool | None = None
    """Its data is a piece of a gzipped tar. Pieces of one path are joined in the order of this list and unpacked."""


class SnapshotSource(Model):
    """A bundle that a catalog holds as olm.bundle.object properties, with no image. Only decisions name this."""

    digest: Annotated[str, Field(max_length=71, pattern="^sha256:[0-9a-f]{64}$")]
    """The catalog's snapshot."""
    package: RefName
    bundle: RefName


MAX_CONFIG_MAPS = 500
ConfigMapMounts = Annotated[list[ConfigMapMount], Field(min_length=1, max_length=MAX_CONFIG_MAPS)]
MEMBERS = {"Image": "image", "Git": "git", "HTTP": "http", "ConfigMaps": "configMaps"}


def bare_url(address: str) -> str:
    return re.split("[?#]", address)[0]


class Source(Model):
    model_config = ConfigDict(json_schema_extra=rules(*union("type", MEMBERS | {"Snapshot": "snapshot"})))

    type: Literal["Image", "Git", "HTTP", "ConfigMaps", "Upload", "Snapshot"]
    """Set the field of the same name too. An Upload has none."""
    image: ImageSource | None = None
    git: GitSource | None = None
    http: HttpSource | None = None
    config_maps: ConfigMapMounts | None = None
    snapshot: SnapshotSource | None = None

    @classmethod
    def of_image(cls, ref: str) -> "Source":
        return cls(type="Image", image=ImageSource(ref=ref))

    @classmethod
    def of_listed(cls, image: str) -> "Source":
        """What a catalog gives as a bundle's image. For a chart, that may be an archive."""
        url, _, sha256 = image.partition(CHECKSUM)
        return (
            cls(type="HTTP", http=HttpSource(url=url, sha256=sha256 or None))
            if is_archive(url)
            else cls.of_image(image)
        )

    def as_listed(self) -> str:
        if self.http:
            return self.http.url + (f"{CHECKSUM}{self.http.sha256}" if self.http.sha256 else "")
        return self.image.ref if self.image else ""

    def without_query(self) -> "Source":
        """As statuses and events hold it. A URL's query may be a token, which stays in the spec."""
        source = self.model_copy(deep=True)
        if source.http:
            source.http.url = bare_url(source.http.url)
        if source.git:
            source.git.repository = bare_url(source.git.repository)
        return source

    def with_query_of(self, spec: "Source") -> "Source":
        """What a status holds, fit to be fetched again. A query is given only to the address that it came with."""
        source = self.model_copy(deep=True)
        if source.http and spec.http and source.http.url == bare_url(spec.http.url):
            source.http.url = spec.http.url
        if source.git and spec.git and source.git.repository == bare_url(spec.git.repository):
            source.git.repository = spec.git.repository
        return source
