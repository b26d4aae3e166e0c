"""The applier's part of an extension's status."""

from datetime import datetime
from typing import Literal

from clubhaul.api.model import Cause, Model
from clubhaul.api.resolution import Target

# How many stuck pivots, and how many failed ones, a status holds.
REMEMBERED = 20

Components = Literal["All", "APIs", "Controller"]
WaitingFor = Literal["Content", "Resume", "Approval", "Providers", "Preflight"]


class BundleMetadata(Model):
    name: str
    version: str


class Install(Model):
    """What the last completed pivot installed."""

    bundle: BundleMetadata
    target: Target
    digest: str
    decision: str
    revision: int
    providers: list[str] | None = None
    """The extensions that it needs. They are not uninstalled while it is installed."""
    event: Cause


class Pivot(Model):
    """A move to another bundle, or another configuration, that has started and not completed."""

    target: Target
    decision: str
    revision: int
    started_at: datetime
    """The deadline is counted from here. Resuming a paused extension sets it anew."""
    event: Cause


class Changes(Model):
    """What a pivot would change. Fields are named, and their values are not shown."""

    permissions_gained: list[str] = []
    crd_findings: list[str] = []
    images_added: list[str] = []
    images_removed: list[str] = []
    added: list[str] = []
    changed: list[str] = []
    removed: list[str] = []


class Pending(Model):
    """A pivot that is decided and has not started."""

    target: Target
    waiting_for: WaitingFor
    since: datetime
    message: str
    changes: Changes | None = None
    compared: str | None = None
    """A digest of the two sides that `changes` compares."""


class StuckPivot(Model):
    """A bundle that could not be started or did not come up. Its successors may displace it."""

    target: Target
    message: str


class FailedPivot(Model):
    """A pivot that passed its deadline."""

    target: Target
    digest: str
    revision: int
    generation: int
    """The generation of the spec that it failed under."""
    failed_at: datetime
    message: str
    event: Cause


class Revision(Model):
    """One pivot that was started. Its objects and configuration are in Secrets in the system namespace."""

    number: int
    name: str
    version: str
    bundle: str
    digest: str
    inputs: str
    """A digest of everything that its objects were rendered from."""
    state: Literal["RollingOut", "Completed", "Failed", "Interrupted"]
    decision: str
    started_at: datetime
    restores: int | None = None
    """The revision that it went back to."""


class Scope(Model):
    components: Components
    namespaces: list[str] | None = None
    """The namespaces that the controller watches. Without any, all of them."""
    cluster_permissions: list[str] | None = None
    """What a controller that watches only some namespaces is still granted everywhere."""
