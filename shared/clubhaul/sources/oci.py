"""The documents that describe an image, in OCI's and Docker's spellings."""

from typing import Annotated, TypeVar

import msgspec

from clubhaul.errors import InputError
from clubhaul.sources.references import DIGEST

T = TypeVar("T")
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
CONFIG = "application/vnd.oci.image.config.v1+json"
LAYER = "application/vnd.oci.image.layer.v1.tar+gzip"
CHART_CONFIG = "application/vnd.cncf.helm.config.v1+json"
CHART_LAYER = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
MANIFEST_TYPES = (
    MANIFEST,
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
)


class Platform(msgspec.Struct):
    os: str = ""
    architecture: str = ""


class Descriptor(msgspec.Struct, rename="camel"):
    digest: Annotated[str, msgspec.Meta(pattern=rf"^(?:{DIGEST.pattern})\Z")]
    size: Annotated[int, msgspec.Meta(ge=0)] = 0
    media_type: str = ""
    artifact_type: str = ""
    platform: Platform | None = None
    annotations: dict[str, str] | None = None

    @property
    def is_attachment(self) -> bool:
        """An attestation, a signature or a bill of materials, which an index lists beside the images."""
        return (
            (self.platform is not None and "unknown" in (self.platform.os, self.platform.architecture))
            or "vnd.docker.reference.type" in (self.annotations or {})
            or (self.artifact_type not in ("", CONFIG) and self.platform is None)
        )


class Manifest(msgspec.Struct):
    """An image's manifest, or an index of them."""

    manifests: list[Descriptor] | None = None
    config: Descriptor | None = None
    layers: list[Descriptor] | None = None

    def choose(self) -> Descriptor:
        """The files are the same for every platform. The choice does not depend on this machine's."""
        images = [entry for entry in self.manifests or () if not entry.is_attachment]
        if not images:
            raise InputError("Its index lists no image, or only attestations. Push the image itself.")
        return min(images, key=lambda entry: (entry.platform != Platform("linux", "amd64"), _is_windows(entry)))

    @property
    def archives(self) -> list[Descriptor]:
        """A chart's provenance file is a layer too."""
        return [layer for layer in self.layers or () if "tar" in layer.media_type or not layer.media_type]


def _is_windows(entry: Descriptor) -> bool:
    return entry.platform is not None and entry.platform.os == "windows"


class _Container(msgspec.Struct, rename="pascal"):
    labels: dict[str, str] | None = None


class Config(msgspec.Struct):
    config: _Container | None = None

    @property
    def labels(self) -> dict[str, str]:
        return (self.config and self.config.labels) or {}


class Listing(msgspec.Struct):
    tags: list[str] | None = None


def decode(data: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise InputError(f"Its {kind.__name__.lower()} cannot be read: {error}. Push the image again.") from None
