"""Carry out the decision that each extension's status names, and nothing else."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.api.conditions import Verdict
from clubhaul.api.model import latest, now
from clubhaul.api.resolution import Resolution, Target
from clubhaul.api.rollout import BundleMetadata, Install, Pivot
from clubhaul.content import unpack
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError, ConfigError, InputError
from clubhaul.events import Event
from clubhaul.events.bundle import BundleFailed, BundleUnpacked
from clubhaul.events.pivot import ExtensionRemoved, PivotCompleted, PivotStarted
from clubhaul.kube import Mirror, Ref
from clubhaul.kube.status import set_finalizer, write_status
from clubhaul.render import Options, render_files
from clubhaul.runtime import Context, Done, Failed, Outcome, Service, Wait, caused_by, spec_change
from clubhaul_applier.apply import BlockedError, apply_in_phases, claim, owned
from clubhaul_applier.certificates import with_certificates
from clubhaul_applier.inventory import Inventory
from clubhaul_applier.removal import prune, uninstall

FINALIZER = "clubhaul.dev/uninstall"


@dataclass
class _Run:
    """One reconcile. Its steps fill this in, and one routine writes the status whatever happened."""

    extension: ClusterExtension
    install: Install | None
    pivot: Pivot | None


class Applier(Service):
    NAME = "applier"
    CONSUMES = (BundleUnpacked, BundleFailed)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        kube = context.kube
        self._extensions = Mirror(kube, Ref.to(ClusterExtension), ClusterExtension.model_validate, self._changed)
        self._bundles = Mirror(kube, Ref.to(Bundle), Bundle.model_validate, self._bundle_changed)
        self.mirrors = [self._extensions, self._bundles]

    def _changed(self, old: ClusterExtension | None, new: ClusterExtension | None) -> None:
        if new and (not old or (old.metadata.generation, old.decided) != (new.metadata.generation, new.decided)):
            self.context.wake(new.name)

    def _bundle_changed(self, old: Bundle | None, new: Bundle | None) -> None:
        for key in self._users(new.name) if new else ():
            self.context.wake(key)

    def _users(self, bundle: str) -> list[str]:
        decided = ((name, extension.decided) for name, extension in self._extensions.items.items())
        return [name for name, found in decided if found and found.target and found.target.bundle == bundle]

    def keys(self) -> Iterable[str]:
        return self._extensions.items

    def keys_for(self, event: Event) -> Iterable[str]:
        return self._users(event.subject)

    async def reconcile(self, key: str) -> Outcome:
        extension = await self.context.kube.read(ClusterExtension, key)
        if extension is None:
            return Done()
        if extension.metadata.deletion_timestamp:
            return await self._remove(extension)
        if (resolution := extension.decided) is None:
            return Done()
        extension = await set_finalizer(self.context.kube, extension, FINALIZER, present=True)
        run = _Run(extension, extension.status.install, extension.status.pivot)
        try:
            waiting = await self._carry_out(run, resolution, resolution.target) if resolution.target else ""
        except ClubhaulError as error:
            reason = {ConfigError: "InvalidConfiguration", BlockedError: "Blocked"}.get(type(error), "Retrying")
            await self._report(run, reason, str(error))
            return Failed(str(error))
        if resolution.refused:
            await self._report(run, "Retrying", resolution.message)
        else:
            await self._report(run, "RollingOut" if waiting else "Succeeded", waiting or "The decided bundle runs.")
        return Wait(1) if waiting else Done()

    async def _carry_out(self, run: _Run, resolution: Resolution, target: Target) -> str:
        kube, bus, extension = self.context.kube, self.context.bus, run.extension
        bundle = await kube.read(Bundle, target.bundle)
        if bundle and bundle.spec.source != target.source:
            raise BlockedError(f"The Bundle {bundle.name} has another source than the one decided on. Delete it.")
        if bundle and bundle.status.phase == "Failing" and (unpacked := bundle.status.condition("Unpacked")):
            raise InputError(unpacked.message)
        if bundle is None or bundle.status.digest is None:
            return f"Waiting for {target.name} to be unpacked."
        if not await kube.get(Ref("v1", "Namespace", extension.spec.namespace)):
            raise InputError(f"The namespace {extension.spec.namespace} does not exist. Create it.")
        digest = bundle.status.digest
        objects = await self._render(extension, digest)
        inventory = await Inventory.load(kube, self.context.settings.system_namespace, extension.name)
        await claim(kube, inventory, objects, extension.name)
        facts = {
            "uid": extension.metadata.uid,
            "decision": resolution.id,
            "package": target.package,
            "bundle": target.bundle,
            "version": target.version,
            "previousVersion": run.install.bundle.version if run.install else None,
            "digest": digest,
        }
        running = run.pivot or run.install
        if running is None or running.target != target:
            with caused_by(latest(resolution.event, bundle.status.event), "start pivot") as cause:
                started = PivotStarted.model_validate(facts)
                event = await bus.publish(started, extension.name, cause=cause, identity=[resolution.id])
            run.pivot = Pivot(target=target, decision=resolution.id, started_at=now(), event=event)
            await self._report(run, "RollingOut", f"Applying {target.name}.")
        if waiting := await apply_in_phases(kube, inventory, objects):
            return waiting
        await prune(kube, inventory, set(map(Ref.of, objects)), extension.name)
        if run.pivot:
            with caused_by(run.pivot.event, "complete pivot") as cause:
                completed = PivotCompleted.model_validate(facts)
                event = await bus.publish(completed, extension.name, cause=cause, identity=[run.pivot.decision])
            metadata = BundleMetadata(name=target.name, version=target.version)
            run.install = Install(bundle=metadata, target=target, digest=digest, decision=resolution.id, event=event)
            run.pivot = None
        return ""

    async def _render(self, extension: ClusterExtension, digest: str) -> list[Object]:
        files = unpack(await self.context.bus.store.get(digest))
        options = Options(
            extension.spec.namespace, extension.spec.inline, extension.name, own_namespace_permissions=True
        )
        objects = await with_certificates(self.context.kube, await asyncio.to_thread(render_files, files, options))
        return [owned(obj, extension.name) for obj in objects]

    async def _report(self, run: _Run, reason: str, message: str) -> None:
        installed: Verdict = ("Installed", False, "Absent", "No bundle is installed yet.")
        if run.install:
            installed = ("Installed", True, "Succeeded", f"Installed {run.install.bundle.name}.")
        verdicts = [
            installed,
            ("Progressing", reason not in ("Blocked", "InvalidConfiguration"), reason, message),
            ("Ready", reason == "Succeeded", reason, message),
        ]
        fields = {"install": run.install, "pivot": run.pivot}
        generation = run.extension.metadata.generation
        run.extension = await write_status(self.context.kube, run.extension, fields, verdicts)
        run.extension.metadata.generation = generation

    async def _remove(self, extension: ClusterExtension) -> Outcome:
        kube = self.context.kube
        if FINALIZER in extension.metadata.finalizers:
            with caused_by(spec_change(extension), "uninstall") as cause:
                inventory = await Inventory.load(kube, self.context.settings.system_namespace, extension.name)
                removed = ExtensionRemoved(uid=extension.metadata.uid, kept=await uninstall(kube, inventory, extension))
                await self.context.bus.publish(removed, extension.name, cause=cause, identity=[removed.uid])
            await inventory.delete()
            await set_finalizer(kube, extension, FINALIZER, present=False)
        return Done()
