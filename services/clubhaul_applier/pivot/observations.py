"""What the reconciler tells the machine: first what it read, and then what came of each action."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from clubhaul.api import Bundle
from clubhaul.api.extension import StatusCopy
from clubhaul.api.extension_policy import ExtensionPolicy
from clubhaul.api.rollout import Changes, Migration, Need, Scope
from clubhaul.events.pivot import DriftCorrected, PivotStarted
from clubhaul_applier.pivot.actions import Action, Mode
from clubhaul_applier.pivot.faults import Fault
from clubhaul_applier.pivot.target import Plan


@dataclass(frozen=True)
class Read:
    """The cluster around an extension, at the start of a reconcile."""

    # The one that the decision names.
    bundle: Bundle | None = None
    # The providers that the decided pivot must follow, and that are not Ready on their own decisions.
    late: tuple[str, ...] = ()
    # Whether one of them waits as someone asked, which may last.
    provider_held: bool = False
    # Whether an extension that must move together with this one has begun to.
    partner_moved: bool = False
    # Why the installed operator may not be upgraded, by its OperatorCondition.
    not_upgradeable: str = ""
    # Those that select it or an extension that it moves with, or why they could not be listed.
    policies: tuple[ExtensionPolicy, ...] = ()
    policies_unknown: str = ""
    # If its status names nothing that runs: what an inventory says, or else the images that run under its labels.
    copy: StatusCopy | None = None
    unrecorded: tuple[str, ...] = ()
    # With a copy: whether nothing is left of what it names, as on a new cluster.
    all_lost: bool = False
    # Which of the custom resources that are watched are not ready. None if they were not looked at.
    not_ready: tuple[str, ...] | None = None
    # Of what `config.valuesFrom` holds.
    values_digest: str | None = None
    # Why that, or the configuration that a rollback points to, cannot be had.
    unconfigured: Fault | None = None


Cascade = Literal["Orphan", "Uninstall"]


@dataclass(frozen=True)
class Deletion:
    """What is read in place of that for an extension that is being deleted."""

    # The installed extensions that need this one.
    dependents: tuple[str, ...] = ()
    # Whether its dependent Secret still has its owner reference. None if that Secret is gone.
    dependent_owned: bool | None = True
    # What was asked for, if a watch saw it happen.
    witnessed: Cascade | None = None
    with_its_crd: bool = False


@dataclass(frozen=True)
class Previewed:
    plan: Plan
    changes: Changes


@dataclass(frozen=True)
class Provided:
    plan: Plan


@dataclass(frozen=True)
class Checked:
    plan: Plan
    obstacles: tuple[Fault, ...] = ()
    # With obstacles: what the pivot would change, and what its pods lack.
    changes: Changes | None = None
    needs: tuple[Need, ...] = ()
    # The CRDs whose objects have to be rewritten first.
    migrations: tuple[str, ...] = ()


@dataclass(frozen=True)
class Migrated:
    plan: Plan
    progress: Migration


@dataclass(frozen=True)
class Begun:
    plan: Plan
    revision: int
    fact: PivotStarted
    scope: Scope
    # The names of a chart's hooks, by event.
    hooks: dict[str, list[str]] = field(default_factory=dict)
    # How many custom resources are ready.
    operands: int = 0


@dataclass(frozen=True)
class Hooked:
    event: str
    # What holds up the next hook, and since when that has been due. Without a fault, all have finished.
    fault: Fault | None = None
    since: datetime | None = None


@dataclass(frozen=True)
class Applied:
    mode: Mode
    faults: tuple[Fault, ...] = ()
    # Whether every workload is written, so that only health and the last phases remain.
    whole: bool = True
    # The workloads that count as available as soon as they start.
    unprobed: tuple[str, ...] = ()
    # What is left out. None if that was not looked at.
    skipped: tuple[str, ...] | None = None
    # Whether some of that waits for its API to appear.
    unserved: bool = False
    needs: tuple[Need, ...] = ()
    # Each restored object, with the resource version that restored it.
    drift: tuple[tuple[DriftCorrected, str], ...] = ()


@dataclass(frozen=True)
class Pruned:
    pass


@dataclass(frozen=True)
class Published:
    ids: tuple[str, ...]


@dataclass(frozen=True)
class Trimmed:
    kept: tuple[int, ...]


@dataclass(frozen=True)
class Surveyed:
    objects: tuple[str, ...] = ()
    # An earlier extension of this name left them, and this one has not taken them over.
    inherited: bool = False
    has_account: bool = True


@dataclass(frozen=True)
class Drained:
    left: tuple[str, ...] = ()


@dataclass(frozen=True)
class Removed:
    kept: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    orphaned: bool = False
    # Whether what hooks had left is gone too.
    whole: bool = True


@dataclass(frozen=True)
class Forgotten:
    pass


@dataclass(frozen=True)
class Failure:
    """An action could not be carried out."""

    action: Action
    fault: Fault
    # The revision whose Secrets turned out to be gone.
    lost: int | None = None


OfRemoval = Deletion | Surveyed | Drained | Removed | Forgotten
OfStart = Previewed | Provided | Checked | Migrated | Begun
Observation = Read | OfStart | Hooked | Applied | Pruned | Published | Trimmed | OfRemoval | Failure
