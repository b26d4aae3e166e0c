"""What became of a catalog."""

from clubhaul.api.catalog import Origin
from clubhaul.api.source_policy import signed_by
from clubhaul.digests import short
from clubhaul.events.envelope import Fact


class CatalogPublished(Fact):
    """A catalog has a new snapshot."""

    TOPIC = "catalog.published"
    PUBLISHER = "catalog-watcher"

    snapshot: str
    previous: str | None = None
    source: Origin
    signers: list[str] | None = None
    """Who signed the image, where a SourcePolicy had that verified."""
    packages: int
    changed: list[str]
    """The packages that were added, changed or removed."""

    def summary(self) -> str:
        changed = f"{len(self.changed)} of {self.packages} packages changed"
        return f"snapshot {short(self.snapshot)}, {changed}{signed_by(self.signers)}"


class CatalogFailed(Fact):
    """A catalog could not be loaded. Its last good snapshot stays in use."""

    TOPIC = "catalog.failed"
    PUBLISHER = "catalog-watcher"

    message: str

    def summary(self) -> str:
        return self.message


class CatalogRecovered(Fact):
    """A catalog that had failed loads again, and has the snapshot that it had."""

    TOPIC = "catalog.recovered"
    PUBLISHER = "catalog-watcher"

    snapshot: str

    def summary(self) -> str:
        return f"it loads again, with the snapshot {short(self.snapshot)}"


class CatalogRemoved(Fact):
    """A catalog was deleted or made unavailable."""

    TOPIC = "catalog.removed"
    PUBLISHER = "catalog-watcher"

    snapshot: str | None = None

    def summary(self) -> str:
        return "no longer offered"
