"""What one reconcile of one extension reads and writes with."""

from dataclasses import dataclass, field
from typing import Any

from clubhaul.api import ClusterExtension
from clubhaul.api.conditions import ConditionUpdate
from clubhaul.api.extension import ExtensionStatus
from clubhaul.api.model import now
from clubhaul.api.rollout import Install, Pivot, Revision
from clubhaul.cluster.inventory import Inventory
from clubhaul.cluster.revisions import Revisions
from clubhaul.documents import Object
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.kube.events import record_event
from clubhaul.kube.status import write_status
from clubhaul.runtime import Context
from clubhaul_applier.history import History
from clubhaul_applier.labelled import rebuild
from clubhaul_applier.pivot.faults import FaultError, Reason
from clubhaul_applier.pivot.recovery import copy_of
from clubhaul_applier.pivot.state import revision_of
from clubhaul_applier.settings import ApplierSettings

# The rest of the status is the resolver's.
_OWNED = tuple(ExtensionStatus.model_fields.keys() - {"conditions", "resolution"})


class SupersededError(Exception):
    """The spec or its decision has changed since the reconcile read them."""


@dataclass
class Run:
    context: Context
    settings: ApplierSettings
    # As it was read. Only its status follows our writes, so a run never mixes two specs.
    extension: ClusterExtension
    # The service's own knows of an outage that an earlier run met.
    shared_history: History | None = None
    history: History = field(init=False)
    # As the machine's last step left it.
    status: ExtensionStatus = field(init=False)
    # For installed objects: the extension's service account, if it names one.
    kube: Kube = field(init=False)
    revisions: Revisions = field(init=False)
    # What `config.valuesFrom` holds, or a rollback puts in its place, and the digest of that.
    values: Object = field(default_factory=dict)
    values_digest: str = ""
    _inventory: Inventory | None = None
    # The last resource version at which the extension is known to ask for the step that was read.
    _version: str = field(init=False)

    def __post_init__(self) -> None:
        spec, own = self.extension.spec, self.context.kube
        self.status = self.extension.status.model_copy(deep=True)
        self._version = self.extension.metadata.resource_version
        self.history = self.shared_history or History(self.context.bus)
        account = spec.service_account
        kube = own.acting_as(f"system:serviceaccount:{spec.namespace}:{account.name}") if account else own
        self.kube = kube.hiding_values_of(self.extension)
        self.revisions = Revisions(own, self.context.settings.system_namespace, self.name, self.kube.sensitive)

    @property
    def name(self) -> str:
        return self.extension.name

    @property
    def running(self) -> Pivot | Install | None:
        return self.status.running

    def revision_of(self, holder: Pivot | Install | None) -> Revision | None:
        return revision_of(self.status, holder)

    async def inventory(self) -> Inventory:
        """One that is damaged, or missing although a pivot has begun, is made again. It never reads as empty."""
        if self._inventory is None:
            inventory = await Inventory.load(self.context.kube, self.context.settings.system_namespace, self.name)
            if inventory.damaged or (inventory.missing and self.status.revisions):
                await rebuild(self.kube, inventory, self.revisions, self.extension)
                await inventory.save()
                # A first pivot is on record a moment before its inventory is, and has applied nothing by then.
                if inventory.damaged or inventory.refs or self.status.install:
                    message = "The inventory was missing or damaged, and is made again from revisions and owner labels."
                    await self.record_event("InventoryRebuilt", message, str(now()), warning=True)
            self._inventory = inventory
        if self.running:
            self._inventory.status_copy = copy_of(self.extension, self.status)
        return self._inventory

    async def take_records(self, *, moved: bool, all_lost: bool) -> None:
        """Those that an earlier extension left. After a move, its objects become ours only with the first pivot."""
        inventory = await self.inventory()
        if moved:
            await self.revisions.keep_only(())
        else:
            inventory.orphaned = []
        for entry in filter(None, map(inventory.get, inventory.refs if all_lost else ())):
            entry.sent, entry.held, entry.finished = "", "", False
        await inventory.save()

    async def missing_account(self) -> str:
        """The API server lets an account that is gone be impersonated, with whatever is still bound to its name."""
        advice = "`clubhaul bundle rbac` prints one."
        if account := self.extension.spec.service_account:
            ref = Ref("v1", "ServiceAccount", account.name, self.extension.spec.namespace)
            found = await self.context.kube.get(ref, metadata_only=True)
            return "" if found else f"The {ref} does not exist. Create it; {advice}"
        required = self.settings.require_service_account
        return f"This cluster requires spec.serviceAccount. Set it; {advice}" if required else ""

    async def check_account(self) -> None:
        if cause := await self.missing_account():
            raise FaultError(cause, Reason.MISSING_OBJECT)

    async def check_decision(self) -> None:
        """Raises unless the extension still asks for the step that was read."""
        current = await self.context.kube.read(ClusterExtension, self.name)
        if not current or _step(current) != _step(self.extension):
            raise SupersededError
        self._version = current.metadata.resource_version

    async def write_start(self, verdicts: list[ConditionUpdate]) -> None:
        """A decision that was made without knowing of this pivot would undo it, so the two writes must not cross."""
        while True:
            try:
                return await self.write(verdicts, version=self._version)
            except KubeError as error:
                if error.status not in (404, 409):
                    raise
            await self.check_decision()

    async def write(self, verdicts: list[ConditionUpdate], generation: int | None = None, *, version: str = "") -> None:
        """`generation` is the one that the conditions speak of, if not the present one.

        With `version`, the API server answers 409 unless that is still the extension's resource version.
        """
        before = self.extension.status
        fields = {
            name: getattr(self.status, name) or None
            for name in _OWNED
            if getattr(self.status, name) or getattr(before, name)
        }
        metadata = self.extension.metadata.model_copy(update={} if generation is None else {"generation": generation})
        metadata.resource_version = version
        fields["observed_generation"] = metadata.generation
        stated = self.extension.model_copy(update={"metadata": metadata})
        written = await write_status(self.context.kube, stated, fields, verdicts, if_unchanged=bool(version))
        self._version = written.metadata.resource_version if version else self._version
        mine = {name: getattr(written.status, name) for name in (*_OWNED, "conditions")}
        self.extension = self.extension.model_copy(update={"status": before.model_copy(update=mine)})

    async def record_event(self, reason: str, message: str, identity: Any, *, warning: bool = False) -> None:
        """Leave a Kubernetes Event, once for each `identity`. Failing to is no reason to stop."""
        await record_event(self.context.kube, "applier", self.extension, reason, message, identity, warning=warning)


def _step(extension: ClusterExtension) -> object:
    """Another decision for the same step does not stop it."""
    if not (decided := extension.decided):
        return None
    target = decided.target and decided.target.bundle
    return decided.uid, decided.generation, target, decided.refused, decided.approved, decided.watch
