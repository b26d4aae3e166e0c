"""What can go wrong, and whom each thing blames. The blame decides whether an upgrade may skip a bundle.

A fault is made where the failure is seen, from status codes and reasons. Its message is only for people.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from clubhaul.errors import ClubhaulError

# How long a fault of the bundle must last before a successor may skip that bundle.
GRACE_SECONDS = 10


class Blame(StrEnum):
    BUNDLE = "Bundle"
    CONFIGURATION = "Configuration"
    PERMISSION = "Permission"
    CLUSTER = "Cluster"


class Reason(StrEnum):
    BAD_CONTENT = "BadContent"
    DOES_NOT_RENDER = "DoesNotRender"
    INVALID_OBJECT = "InvalidObject"
    UNSAFE_CRD = "UnsafeCRD"
    INVALID_IMAGE = "InvalidImage"
    HOOK_FAILED = "HookFailed"
    CRASHING = "Crashing"
    INVALID_VALUES = "InvalidValues"
    MISSING_OBJECT = "MissingObject"
    MISSING_NAMESPACE = "MissingNamespace"
    MISSING_IMAGE = "MissingImage"
    MISSING_API = "MissingAPI"
    OTHER_CONTENT = "OtherContent"
    COLLISION = "Collision"
    DENIED = "DeniedByAdmission"
    PODS_REFUSED = "PodsRefused"
    CANNOT_START = "CannotStart"
    CONTESTED = "Contested"
    FORBIDDEN = "Forbidden"
    UNAVAILABLE = "Unavailable"
    UNSCHEDULABLE = "Unschedulable"
    IMAGE_PULL = "ImagePull"
    DISRUPTED = "Disrupted"
    PENDING = "Pending"
    NOT_READY = "NotReady"


# From the most to the least telling: of several faults at once, the first here is the one on record.
_BLAME = {
    Reason.BAD_CONTENT: Blame.BUNDLE,
    Reason.UNSAFE_CRD: Blame.BUNDLE,
    Reason.DOES_NOT_RENDER: Blame.BUNDLE,
    Reason.INVALID_OBJECT: Blame.BUNDLE,
    Reason.INVALID_IMAGE: Blame.BUNDLE,
    Reason.HOOK_FAILED: Blame.BUNDLE,
    Reason.CRASHING: Blame.BUNDLE,
    Reason.COLLISION: Blame.CONFIGURATION,
    Reason.MISSING_API: Blame.CONFIGURATION,
    Reason.MISSING_IMAGE: Blame.CONFIGURATION,
    Reason.INVALID_VALUES: Blame.CONFIGURATION,
    Reason.MISSING_OBJECT: Blame.CONFIGURATION,
    Reason.MISSING_NAMESPACE: Blame.CONFIGURATION,
    Reason.OTHER_CONTENT: Blame.CONFIGURATION,
    Reason.DENIED: Blame.CONFIGURATION,
    Reason.PODS_REFUSED: Blame.CONFIGURATION,
    Reason.CANNOT_START: Blame.CONFIGURATION,
    Reason.CONTESTED: Blame.CONFIGURATION,
    Reason.FORBIDDEN: Blame.PERMISSION,
    Reason.UNAVAILABLE: Blame.CLUSTER,
    Reason.UNSCHEDULABLE: Blame.CLUSTER,
    Reason.IMAGE_PULL: Blame.CLUSTER,
    Reason.DISRUPTED: Blame.CLUSTER,
    Reason.PENDING: Blame.CLUSTER,
    Reason.NOT_READY: Blame.CLUSTER,
}
# A configuration can cause these too, so they blame the bundle only under one that has worked before.
_OF_EITHER = {Reason.DOES_NOT_RENDER, Reason.INVALID_OBJECT, Reason.INVALID_IMAGE, Reason.CRASHING}
# What this release asks for and its successor may not.
_DEMANDS = {Reason.COLLISION, Reason.MISSING_API, Reason.MISSING_IMAGE, *_OF_EITHER}


@dataclass(frozen=True)
class Fault:
    reason: Reason
    message: str
    # A request failed, as against an object that is not healthy. It is tried again with growing delay.
    refused: bool = False

    def blame(self, *, reconfigured: bool = False) -> Blame:
        """`reconfigured` says that the configuration is not the one that the installed revision runs with."""
        return Blame.CONFIGURATION if reconfigured and self.reason in _OF_EITHER else _BLAME[self.reason]

    def is_demand(self, *, reconfigured: bool) -> bool:
        """Whether a successor may be free of this obstacle, and so may pass the bundle once its deadline is over."""
        return self.reason in _DEMANDS or (self.reason is Reason.INVALID_VALUES and not reconfigured)


class FaultError(ClubhaulError):
    """Raised where a fault is seen and the work cannot go on."""

    def __init__(self, message: str = "", reason: Reason = Reason.COLLISION) -> None:
        super().__init__(message)
        self.reason = reason


def foremost(faults: Iterable[Fault]) -> Fault | None:
    order = list(_BLAME)
    return min(faults, key=lambda fault: order.index(fault.reason), default=None)


def message_of(faults: Iterable[Fault]) -> str:
    return " ".join(fault.message for fault in faults)
