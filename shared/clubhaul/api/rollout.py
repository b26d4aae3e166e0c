"""The applier's part of an extension's status."""

from datetime import datetime

from clubhaul.api.model import Cause, Model
from clubhaul.api.resolution import Target


class BundleMetadata(Model):
    name: str
    version: str


class Install(Model):
    """What the last completed pivot installed."""

    bundle: BundleMetadata
    target: Target
    digest: str
    decision: str
    event: Cause


class Pivot(Model):
    """A move to another bundle, or another configuration, that has started and not completed."""

    target: Target
    decision: str
    started_at: datetime
    event: Cause
