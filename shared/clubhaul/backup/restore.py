"""Put a backup into a cluster. What the cluster has already stays as it is, so this can be run again."""

import shutil
import tempfile
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.api.names import api
from clubhaul.audit.archive import Archive
from clubhaul.backup.file import CONTENT, HISTORY, Backup, Operator
from clubhaul.backup.save import images_running
from clubhaul.bus import Bus
from clubhaul.bus.restore import OtherHistoryError, restore
from clubhaul.cluster.inventory import Inventory
from clubhaul.documents import Object
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.kube.audit import AnchorStore
from clubhaul.kube.passwords import private_namespace
from clubhaul.reporter import Reporter


@dataclass
class Restore:
    kube: Kube
    bus: Bus
    namespace: str
    backup: Backup
    reporter: Reporter
    events: int = 0
    created: list[str] = field(default_factory=list)
    present: list[str] = field(default_factory=list)

    async def run(self, members: zipfile.ZipFile) -> None:
        """The history goes first, since the first catalog would begin a new one."""
        # A cluster without Clubhaul is refused before anything is written.
        await self.kube.served(Ref.to(ClusterExtension))
        with tempfile.NamedTemporaryFile() as export, members.open(HISTORY) as packed:
            shutil.copyfileobj(packed, export)
            export.flush()
            with Archive.open(Path(export.name)) as archive:
                await self._history(archive)
        for name in (name for name in members.namelist() if name.startswith(CONTENT)):
            await self.bus.bundles.put(members.read(name))
        for obj in self.backup.objects:
            if await self._create(obj) and obj["kind"] == Bundle.__name__ and obj.get("status"):
                await self.kube.patch(Ref.of(obj), {"status": obj["status"]}, subresource="status")
        for operator in self.backup.operators:
            await self._operator(operator)

    async def _history(self, archive: Archive) -> None:
        anchors, anchor = AnchorStore(self.kube, self.namespace), archive.origin.anchor

        async def vouch() -> None:
            """A new installation's own key and anchor have vouched for no decision yet."""
            present = await anchors.read()
            if anchor and not (present and any(head.length for head in present.heads)):
                if key := self.backup.signing_key:
                    await self.kube.apply(self._placed(key))
                await anchors.write(anchor)

        try:
            self.events = await restore(self.bus, archive, vouch)
        except OtherHistoryError:
            if await self.bus.check_free_space() == archive.origin.history:
                await vouch()
            else:
                self.reporter.warn(
                    "The history is not restored, since this cluster has begun another. The backup keeps it: "
                    f"unzip {HISTORY} from it, and give that to `clubhaul audit` with --from."
                )

    async def _operator(self, operator: Operator) -> None:
        extension = ClusterExtension.model_validate(operator.extension)
        name, account = extension.name, extension.spec.service_account
        exists = await self.kube.get(Ref.to(ClusterExtension, name), metadata_only=True)
        if operator.records and not exists and (await Inventory.load(self.kube, self.namespace, name)).missing:
            inventory = Inventory.of(self.kube, self._placed(operator.records[-1]))
            # Applying an earlier revision over a later one would downgrade the operator.
            if set(await images_running(self.kube, name, inventory.refs)) - set(operator.images):
                self.reporter.warn(f"{name} runs other images than at the backup, so its revisions are left out.")
            else:
                for record in operator.records:
                    await self.kube.apply(self._placed(record))
        await self._create(operator.extension)
        ref = account and Ref("v1", "ServiceAccount", account.name, extension.spec.namespace)
        if ref and not await self.kube.get(ref, metadata_only=True):
            self.reporter.warn(f"{name} waits for the {ref} and its roles, which no backup holds. Create them.")

    async def _create(self, obj: Object) -> bool:
        ref = Ref.of(obj := self._placed(obj))
        try:
            await self.kube.create(obj)
        except KubeError as error:
            if error.status != 409:
                error.args = (f"The {ref} cannot be restored: {str(error).rstrip('.')}. Mend that, and restore again.",)
                raise
            self.present.append(str(ref))
            return False
        self.created.append(str(ref))
        return True

    def _placed(self, obj: Object) -> Object:
        """Under this cluster's API, and in its namespaces for Clubhaul."""
        was, metadata = self.backup.namespace, obj["metadata"]
        moved = {was: self.namespace, private_namespace(was): private_namespace(self.namespace)}
        place = {"namespace": moved[metadata["namespace"]]} if metadata.get("namespace") in moved else {}
        return api().converted(obj) | {"metadata": metadata | place}
