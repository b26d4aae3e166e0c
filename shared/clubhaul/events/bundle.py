"""What became of a bundle."""

from clubhaul.api.source import Source
from clubhaul.digests import short
from clubhaul.events.envelope import Fact


class BundleUnpacked(Fact):
    """A bundle's content is in the object store."""

    TOPIC = "bundle.unpacked"
    PUBLISHER = "unpacker"

    digest: str
    format: str
    source: Source

    def summary(self) -> str:
        return f"{self.format} content {short(self.digest)}"


class BundleFailed(Fact):
    """A bundle could not be fetched or read. It is tried again."""

    TOPIC = "bundle.failed"
    PUBLISHER = "unpacker"

    message: str

    def summary(self) -> str:
        return self.message


class BundleCollected(Fact):
    """A Bundle of a catalog install was deleted, because no revision needs it."""

    TOPIC = "bundle.collected"
    PUBLISHER = "unpacker"

    digest: str | None = None

    def summary(self) -> str:
        return "no revision needs it any more"
