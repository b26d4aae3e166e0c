"""Read what the machine must know of the cluster around one extension."""

import hmac
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.api.extension import StatusCopy
from clubhaul.api.extension_policy import ExtensionPolicy, read_policy, selecting, with_dependents
from clubhaul.api.resolution import Resolution
from clubhaul.cluster.inventory import orphans
from clubhaul.cluster.revisions import LostRevisionError
from clubhaul.cluster.values import read_values
from clubhaul.digests import canonical
from clubhaul.errors import ClubhaulError, ConfigError
from clubhaul.install.dependents import dependents
from clubhaul.kube import KubeError, Ref
from clubhaul.render.manifests import CRD
from clubhaul.render.registry.operator_condition import CONDITION
from clubhaul.takeover.marks import ADOPTING
from clubhaul_applier.apply.operator_condition import objection
from clubhaul_applier.failures import fault_of
from clubhaul_applier.labelled import images_running
from clubhaul_applier.operands import not_ready
from clubhaul_applier.pivot.faults import Fault, FaultError, Reason
from clubhaul_applier.pivot.neighbours import bound_to, has_moved_ahead, is_held, provides
from clubhaul_applier.pivot.observations import Cascade, Deletion, Read
from clubhaul_applier.pivot.recovery import is_for
from clubhaul_applier.pivot.state import State
from clubhaul_applier.pivot.target import is_installed, unpacked
from clubhaul_applier.run import Run
from clubhaul_applier.uninstall import Dependent


@dataclass
class Observer:
    run: Run
    # As the watches have them: the Bundle that the decision names, every extension, and how this one was deleted.
    bundle: Bundle | None
    extensions: Mapping[str, ClusterExtension]
    witnessed: Cascade | None = None

    async def read(self, state: State) -> Read | Deletion:
        run, resolution = self.run, self.run.extension.decided
        if state.deleted_at:
            return await self._deletion()
        if not state.running and not state.spec.paused and (copy := await self._status_copy()):
            try:
                return Read(copy=copy, all_lost=await self._is_all_lost())
            except (FaultError, KubeError) as error:
                return Read(unconfigured=fault_of(error))
        watched = state.status.install.operands if state.status.install else None
        read = Read(self.bundle, not_ready=await not_ready(run, watched.revision) if watched else None)
        try:
            await run.revisions.fill_in(state.spec)
            read = replace(read, values_digest=await self._values() if resolution else None)
        except LostRevisionError as error:
            message = f"{error} spec.rollback needs it. Edit the configuration, or lift the rollback."
            return replace(read, unconfigured=Fault(Reason.INVALID_VALUES, message))
        except (ConfigError, FaultError, KubeError) as error:
            return replace(read, unconfigured=fault_of(error))
        if not resolution or not (target := resolution.target):
            return read
        running, digest = state.revision_of(state.running), unpacked(self.bundle, target)
        if digest and not state.running:
            read = replace(read, unrecorded=await images_running(run.kube, await run.inventory(), run.extension))
        runs = running and running.bundle == target.bundle
        if read.unrecorded or (run.status.install and not (running and runs and digest in ("", running.digest))):
            read = await self._with_policies(read, resolution)
        if runs or is_installed(state, target):
            return read
        providers = {name: await self._other(name) for name in resolution.after}
        late = {name: provider for name, provider in providers.items() if not provides(provider)}
        objection = await self._objection() if run.status.install else ""
        return replace(
            read, late=tuple(late), provider_held=any(map(is_held, late.values())), not_upgradeable=objection
        )

    async def _is_all_lost(self) -> bool:
        """A restore brings namespaces back by itself."""
        await self.run.check_account()
        refs = [ref for ref in (await self.run.inventory()).refs if ref.kind != "Namespace"]
        for ref in refs:
            if await self.run.kube.get(ref, metadata_only=True):
                return False
        return bool(refs)

    async def _values(self) -> str | None:
        """Gives the run its values, and returns the digest of those that `config.valuesFrom` holds now."""
        run, spec, digest = self.run, self.run.extension.spec, None
        if spec.values_from:
            await run.check_account()
            run.values, inventory = await read_values(run.kube, spec), await run.inventory()
            if not inventory.values_key:
                inventory.values_key = secrets.token_hex()
                await inventory.save()
            digest = run.values_digest = hmac.new(
                inventory.values_key.encode(), canonical(run.values), "sha256"
            ).hexdigest()
            assert run.kube.sensitive
            run.kube.sensitive.note_configuration(run.values, ())
        if stored := spec.restoring_values(digest):
            held = await run.revisions.load(stored.revision)
            if held.values_digest != stored.digest:
                raise LostRevisionError(f"Revision {stored.revision} of {run.name} has other values.")
            run.values, run.values_digest = held.values, held.values_digest
        return digest

    async def _deletion(self) -> Deletion:
        run = self.run
        crd = await run.context.kube.get(Ref(f"{CRD[0]}/v1", CRD[1], ClusterExtension.names().crd), metadata_only=True)
        owned = await Dependent(run.context, run.extension).is_owned()
        with_its_crd = not crd or "deletionTimestamp" in crd["metadata"]
        return Deletion(dependents(run.name, self.extensions), owned, self.witnessed, with_its_crd)

    async def _status_copy(self) -> StatusCopy | None:
        run, own = self.run, (await self.run.inventory()).status_copy
        if ADOPTING in run.extension.metadata.annotations:
            # What an earlier extension left has been another's since, and may have been upgraded.
            return None if (await run.inventory()).orphaned else own
        others = await orphans(run.context.kube, run.context.settings.system_namespace) if run.extension.decided else []
        return next((copy for copy in (own, *others) if copy and is_for(copy, run.extension)), None)

    async def _with_policies(self, read: Read, resolution: Resolution) -> Read:
        """All is read anew, since a freeze or a label may have come with the very change that it is to hold."""
        extension, kube = self.run.extension, self.run.context.kube
        needing = [other.name for other in with_dependents(extension, self.extensions)[1:]]
        try:
            policies = list(map(read_policy, await kube.items(Ref.to(ExtensionPolicy))))
            names = sorted({*(resolution.together or ()), *resolution.after, *needing}) if policies else []
            near = {name: found for name in names if (found := await kube.read(ClusterExtension, name))}
        except ClubhaulError as error:
            return replace(read, policies_unknown=str(error))
        bound = selecting(policies, bound_to(extension, {**self.extensions, **near}))
        moved = any(has_moved_ahead(other, extension) for other in near.values())
        return replace(read, policies=tuple(bound), partner_moved=moved)

    async def _other(self, name: str) -> ClusterExtension | None:
        """None also if it cannot be read."""
        try:
            return await self.run.context.kube.read(ClusterExtension, name)
        except ClubhaulError:
            return None

    async def _objection(self) -> str:
        """If the operator cannot be asked, its upgrade waits."""
        try:
            refs = (ref for ref in (await self.run.inventory()).refs if (ref.group, ref.kind) == CONDITION)
            found = [await self.run.kube.get(ref) for ref in refs]
        except ClubhaulError as error:
            return f"the OperatorCondition cannot be read: {error}"
        return " ".join(filter(None, (objection(self.run.kube.for_quoting(live)) for live in found if live)))
