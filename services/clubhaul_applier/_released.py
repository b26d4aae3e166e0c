"""The parts of 0.1.0's applier that the state machine replaced, for programs written against them.

Each hands over to the machine. Nothing in Clubhaul uses them.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.api.conditions import ConditionUpdate
from clubhaul.api.extension import ExtensionStatus
from clubhaul.api.resolution import Resolution, Target
from clubhaul.api.rollout import Pivot
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError, ConfigError
from clubhaul.kube import Kube, Ref
from clubhaul_applier.apply import apply, revision
from clubhaul_applier.apply.watches import Watches
from clubhaul_applier.failures import fault_of
from clubhaul_applier.pivot import rollout
from clubhaul_applier.pivot.actions import Action, Apply, Mode, Prune, Publish
from clubhaul_applier.pivot.conditions import conditions
from clubhaul_applier.pivot.faults import Blame, Fault, FaultError, Reason
from clubhaul_applier.pivot.observations import Observation, Pruned
from clubhaul_applier.pivot.state import State
from clubhaul_applier.prepare.preparation import Blockage, Claims, Preparation
from clubhaul_applier.reconciler import Reconciler
from clubhaul_applier.run import Run
from clubhaul_applier.storage.inventory import Inventory


class BlockedError(FaultError):
    """Something in the cluster stands in the way, and someone has to move it."""


class NotAllowedError(BlockedError):
    """The extension's service account lacks permissions."""


@dataclass(frozen=True)
class Unwell:
    message: str
    failing: bool = False
    refused: bool = False


class Memory(revision.Memory):
    def __init__(
        self,
        about: object = None,
        since: float = 0,
        settled: dict[Ref, str | None] | None = None,
        skipped: list[Ref] | None = None,
        well: bool = False,
        available: float | None = None,
    ) -> None:
        super().__init__(about, since, settled or {}, skipped or [], well)
        self.available = available


@dataclass
class Pass:
    kube: Kube
    inventory: Inventory
    extension: str
    mode: Mode
    lenient: bool
    settled: dict[Ref, str | None]
    version: Callable[[Ref], str | None]
    unwell: list[Unwell] = field(default_factory=list)
    restored: list[tuple[Ref, str, list[str]]] = field(default_factory=list)
    slips: list[str] = field(default_factory=list)
    left_out: list[Ref] = field(default_factory=list)

    async def run(self, objects: list[Object]) -> None:
        made = apply.Pass(
            self.kube, self.inventory, self.extension, self.mode, self.lenient, self.settled, self.version
        )
        made.restored, made.slips = self.restored, self.slips
        await made.run(objects)
        self.unwell += map(_unwell, made.faults)
        self.left_out = made.left_out


@dataclass
class Start:
    run: Run
    resolution: Resolution
    target: Target
    bundle: Bundle | None
    claims: Claims

    async def attempt(self) -> None:
        machine = _Partial(self.run, self.claims, Watches(self.run.context.wake), Memory())
        bundles: Mapping[str, Bundle] = {self.target.bundle: self.bundle} if self.bundle else {}
        if not await machine.drive(machine.step(await machine.observe(bundles, {}))):
            return
        await machine.drive([Publish()])
        if fault := machine.state.obstacle:
            kinds = {Blame.CLUSTER: ClubhaulError, Blame.PERMISSION: NotAllowedError}
            kind = ConfigError if fault.reason is Reason.INVALID_VALUES else kinds.get(fault.blame(), BlockedError)
            raise kind(fault.message)


@dataclass
class Tending:
    run: Run
    watches: Watches
    memory: Memory

    async def tend(self, mode: Mode) -> list[Unwell]:
        machine = _Partial(self.run, {}, self.watches, self.memory)
        actions = machine.step(await machine.revision.apply(mode))
        if machine.may_complete:
            await machine.revision.prune()
        await machine.drive([*actions, Publish()])
        return list(map(_unwell, machine.state.faults))

    async def conclude(self, pivot: Pivot, unwell: list[Unwell]) -> None:
        machine = _Partial(self.run, {}, self.watches, self.memory)
        machine.state.faults = tuple(map(_fault, unwell))
        actions = rollout.delayed(machine.state, datetime.now(UTC)) if unwell else machine.step(Pruned())
        await machine.drive([*actions, Publish()])


def verdicts(
    extension: ClusterExtension, status: ExtensionStatus, fault: ClubhaulError | None, unwell: list[Unwell]
) -> list[ConditionUpdate]:
    obstacle = fault_of(fault) if fault else None
    return conditions(State(extension, status, obstacle=obstacle, faults=tuple(map(_fault, unwell))))


class _Partial(Reconciler):
    """It stops short of applying and of completing, which were calls of their own."""

    def __init__(self, run: Run, claims: Claims, watches: Watches, memory: Memory) -> None:
        self.revision, self.may_complete = revision.RunningRevision(run, watches, memory), False
        super().__init__(run, Preparation(run, claims, Blockage()), self.revision)

    def step(self, observation: Observation) -> list[Action]:
        actions = super().step(observation)
        self.may_complete |= Prune() in actions
        return [action for action in actions if not isinstance(action, Apply | Prune)]


def _unwell(fault: Fault) -> Unwell:
    return Unwell(fault.message, fault.blame() is Blame.BUNDLE, fault.refused)


def _fault(unwell: Unwell) -> Fault:
    return Fault(Reason.CRASHING if unwell.failing else Reason.NOT_READY, unwell.message, unwell.refused)
