"""What the applier did about a decision."""

from clubhaul.events.envelope import Fact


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

    def summary(self) -> str:
        moved = self.previous_version and self.previous_version != self.version
        return f"{self.package} {f'{self.previous_version} -> ' if moved else ''}{self.version}"


class PivotStarted(PivotFact):
    """The applier is about to write a bundle's objects."""

    TOPIC = "pivot.started"
    PUBLISHER = "applier"


class PivotCompleted(PivotFact):
    """Every object is applied and healthy, and the old ones are pruned."""

    TOPIC = "pivot.completed"
    PUBLISHER = "applier"


class PivotFailed(PivotFact):
    """A pivot passed its deadline. It may still recover."""

    TOPIC = "pivot.failed"
    PUBLISHER = "applier"

    message: str

    def summary(self) -> str:
        return f"{super().summary()}: {self.message}"


class ExtensionRemoved(Fact):
    """An extension was uninstalled."""

    TOPIC = "extension.removed"
    PUBLISHER = "applier"

    uid: str
    kept: list[str] = []
    """The objects that were left in place."""

    def summary(self) -> str:
        return "uninstalled" + (f", keeping {', '.join(self.kept)}" if self.kept else "")
