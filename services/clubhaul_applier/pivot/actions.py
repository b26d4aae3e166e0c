"""What the machine asks the reconciler to do. Each is carried out in turn, and may be repeated after a crash."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from clubhaul.api.rollout import Migration
from clubhaul.events.pivot import PivotStarted
from clubhaul_applier.pivot.target import Plan


class Mode(Enum):
    ROLL_OUT = auto()  # A phase waits for the one before it.
    MAINTAIN = auto()  # One faulty object does not keep the others from being restored.
    OBSERVE = auto()  # Nothing is written.


@dataclass(frozen=True)
class Preview:
    """Render a pivot that waits at a gate, and say what it would change."""

    plan: Plan
    # Keep a chart's rendering, so that what is reviewed is applied.
    draft: bool = False


@dataclass(frozen=True)
class Provide:
    """Create what the pivot needs and will never own: its namespace, and the OperatorCondition API."""

    plan: Plan


@dataclass(frozen=True)
class Check:
    """Find every obstacle. This only reads."""

    plan: Plan
    # Whether what its pods lack counts as one.
    needs: bool = True


@dataclass(frozen=True)
class Migrate:
    """Rewrite one more page of a CRD's objects in its storage version. After the last, record that in the CRD."""

    plan: Plan
    progress: Migration


@dataclass(frozen=True)
class Begin:
    """Take over from a former installer, and store the revision."""

    plan: Plan
    revision: int
    fact: PivotStarted
    # Whether to note which custom resources are ready.
    operands: bool = False


@dataclass(frozen=True)
class RunHooks:
    """Take the hooks of one event as far as they go now."""

    event: str
    revision: int
    # Names the pivot or the deletion. For each of these, a hook runs once.
    occasion: str
    # Whether a failed one is run again if the spec has been edited since.
    again: bool = True
    # Once a hook has been due for this long, it is no longer started.
    seconds: float | None = None


@dataclass(frozen=True)
class Record:
    """Write the status now, so that a crash cannot lose it."""


@dataclass(frozen=True)
class Recover:
    """Write a status that was taken from an inventory, and make what was left the extension's own."""

    # It has another name or namespace now, so no stored revision fits it.
    moved: bool
    # None of the inventory's objects exists, so making them is no correction of drift.
    all_lost: bool = False


@dataclass(frozen=True)
class Reread:
    """Begin again with a new `Read`."""


@dataclass(frozen=True)
class Apply:
    """One pass over the objects of the revision that runs."""

    mode: Mode


@dataclass(frozen=True)
class SuspendWebhooks:
    """Remove those of the extension's webhook configurations that did not answer. The last phase brings them back."""


@dataclass(frozen=True)
class Prune:
    pass


@dataclass(frozen=True)
class Publish:
    """Send the events in `status.unpublished`."""

    # Also if the history is full.
    last_chance: bool = False


@dataclass(frozen=True)
class Trim:
    """Delete the Secrets of all other revisions."""

    kept: tuple[int, ...]


@dataclass(frozen=True)
class RecordEvent:
    """Leave a Kubernetes Event, once for each `identity`."""

    reason: str
    message: str
    identity: Any
    warning: bool = False


@dataclass(frozen=True)
class KeepDependent:
    """Make the Secret again by which a deletion is known not to be an orphaning."""


@dataclass(frozen=True)
class Survey:
    """Read the inventory, and look for the service account."""


@dataclass(frozen=True)
class Drain:
    """Delete the shipped custom resources while the controller still runs, and with `crds` their CRDs too."""

    crds: bool


@dataclass(frozen=True)
class Uninstall:
    crds: str
    warnings: tuple[str, ...] = ()
    # Whether what hooks have left goes too.
    hooks: bool = True


@dataclass(frozen=True)
class Orphan:
    """Leave every object as it is, and mark the inventory with what a successor will know the operator by."""

    identities: tuple[str, ...]
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Forget:
    """Delete the inventory and the revisions."""


Starting = Preview | Provide | Check | Migrate | Begin | Record | Recover | Reread
Maintaining = RunHooks | Apply | SuspendWebhooks | Prune | Publish | Trim | RecordEvent
Removing = KeepDependent | Survey | Drain | Uninstall | Orphan | Forget
Action = Starting | Maintaining | Removing
