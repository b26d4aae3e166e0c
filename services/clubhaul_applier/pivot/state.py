"""Where an extension stands. All that outlasts a reconcile is in its status, so a restart loses nothing."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from clubhaul.api import ClusterExtension
from clubhaul.api.extension import ExtensionSpec, ExtensionStatus
from clubhaul.api.rollout import Installed, Pivot, Revision
from clubhaul.events.pivot import ExtensionRemoved
from clubhaul_applier.pivot.faults import Fault


class Stage(StrEnum):
    ABSENT = "Absent"
    WAITING = "Waiting"
    CHECKING = "Checking"
    HOOKS = "Hooks"
    APPLYING = "Applying"
    ROLLING_OUT = "RollingOut"
    RUNNING = "Running"
    REMOVING = "Removing"


@dataclass(frozen=True)
class Timing:
    trial_seconds: float = 15
    probation_seconds: float = 300


class Outage(NamedTuple):
    began: datetime
    ended: datetime


@dataclass
class State:
    # As it was read, so a reconcile never mixes two specs.
    extension: ClusterExtension
    # The status to write.
    status: ExtensionStatus
    timing: Timing = Timing()
    # The last time that the API server was out of reach.
    outage: Outage | None = None
    # What keeps the decided pivot from starting, or the extension from being removed.
    obstacle: Fault | None = None
    # What is wrong with the revision that runs.
    faults: tuple[Fault, ...] = ()
    # If that revision is lost: whether it is being rendered again, or why it cannot be.
    repairing: bool = False
    unrepaired: tuple[Fault, ...] = ()
    # Whether the pivot in flight has been held up from outside for as long as its deadline.
    overdue: bool = False
    # The images that run under its labels, while nothing records which release they are of.
    unrecorded: tuple[str, ...] = ()
    # Whether the providers that the decided pivot waits for are themselves held.
    provider_held: bool = False
    # Whether one of its objects waits for its API to appear.
    unserved: bool = False
    # For an extension that is being deleted: who needs it, what it waits for, what was done, and whether it is gone.
    dependents: tuple[str, ...] = ()
    draining: str = ""
    warnings: tuple[str, ...] = ()
    removal: ExtensionRemoved | None = None
    removed: bool = False

    @property
    def spec(self) -> ExtensionSpec:
        return self.extension.spec

    @property
    def deleted_at(self) -> datetime | None:
        return self.extension.metadata.deletion_timestamp

    @property
    def running(self) -> Pivot | Installed | None:
        return self.status.running

    @property
    def stage(self) -> Stage:
        if self.deleted_at:
            return Stage.REMOVING
        if self.repairing:
            return Stage.CHECKING
        if pending := self.status.pending:
            return Stage.CHECKING if pending.waiting_for == "Preflight" else Stage.WAITING
        return self.revision_stage

    @property
    def revision_stage(self) -> Stage:
        """That of the revision that runs, whatever waits to follow it."""
        if pivot := self.status.pivot:
            return Stage.HOOKS if pivot.hooking else Stage.ROLLING_OUT if pivot.applied else Stage.APPLYING
        return Stage.RUNNING if self.status.install else Stage.ABSENT

    def revision_of(self, holder: Pivot | Installed | None) -> Revision | None:
        return revision_of(self.status, holder)


def revision_of(status: ExtensionStatus, holder: Pivot | Installed | None) -> Revision | None:
    return next((revision for revision in status.revisions if holder and revision.number == holder.revision), None)
