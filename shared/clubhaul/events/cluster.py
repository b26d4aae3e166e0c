"""What became of the cluster as a whole."""

from datetime import datetime

from clubhaul.api.model import Model
from clubhaul.events.envelope import Fact


class RestoredExtension(Model):
    name: str
    uid: str
    package: str = ""
    version: str | None = None
    """What is installed."""
    since: datetime | None = None
    decision: str | None = None
    """The decision behind that version."""
    decided: str | None = None
    """The decision that is in force."""
    pending: str | None = None
    """The version that it is on its way to."""
    stage: str | None = None
    """How far that is: decided, proposed, blocked, started or failed."""
    refusal: str | None = None
    fault: str | None = None
    """Why what is installed is unhealthy."""
    failure: str | None = None
    """Why its pivot is stuck."""
    hold: str | None = None
    """Why its pivot does not start."""


class ClusterRestored(Fact):
    """The cluster is older than its history, as after etcd was restored from a backup. The history goes on."""

    TOPIC = "cluster.restored"
    PUBLISHER = "resolver"

    since: datetime | None = None
    """Up to when the cluster knew of the history."""
    decisions: int
    """How many decisions it had forgotten."""
    extensions: list[RestoredExtension]
    """All that it has now. This replaces what earlier events say."""

    def summary(self) -> str:
        return (
            f"it is older than its history, as after a restore: it had forgotten {self.decisions} decisions, "
            f"and has {len(self.extensions)} extensions"
        )
