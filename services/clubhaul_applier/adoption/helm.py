"""Helm as an origin. It lets go when its records are set aside, which is done with the extension's own rights."""

import asyncio

import msgspec

from clubhaul.api.resolution import Target
from clubhaul.cluster.helm_release import Records, check_flux
from clubhaul.cluster.revisions import Rendering
from clubhaul.documents import Object
from clubhaul.errors import InputError, RejectedError, about
from clubhaul.install.ownership import owner_labels, owner_of
from clubhaul.install.values import merged
from clubhaul.kube import Ref
from clubhaul.render.formats import HELM
from clubhaul.takeover.helm import Release
from clubhaul_applier.adoption.origin import Origin, metadata_of
from clubhaul_applier.adoption.way_back import HELM_MANAGER
from clubhaul_applier.apply.managed_fields import fields_of
from clubhaul_applier.apply.update import claim
from clubhaul_applier.pivot.faults import FaultError, Reason


class Helm(Origin):
    _release: Release

    def __post_init__(self) -> None:
        self._records = Records(self.run.kube, self.source.key, self.uid)

    async def first_revision(self, target: Target, rendering: Rendering) -> Rendering:
        await self.require([self._records.secrets.stub()], "list", "create", "patch", "delete")
        try:
            with about(f"The {self.source} is not taken over"):
                release = self._release = await self._records.read()
                await check_flux(self.run.context.kube, release)
                await asyncio.to_thread(self._require_same, target, rendering)
        except (InputError, RejectedError) as error:
            raise FaultError(str(error), Reason.DENIED) from None
        objects = await asyncio.to_thread(release.first_objects, rendering.objects)
        return msgspec.structs.replace(rendering, objects=objects)

    def _require_same(self, target: Target, rendering: Rendering) -> None:
        """The first revision is what runs, so it must not pass for anything else."""
        spec, running = self.run.extension.spec, self._release.running
        same = {
            "chart": (rendering.bundle_format, target.package) == (HELM, running.chart.metadata.name),
            "version": (target.version, running.bundle) == (self.mark.pin, self.mark.bundle),
            "namespace": spec.namespace == running.namespace,
            "release name": (spec.install.release_name or self.run.name) == running.name,
            "values": merged(rendering.values, rendering.config) == (running.config or {}),
            "components": rendering.components != "APIs",
            "patches": not rendering.patches,
        }
        if others := [what for what, holds in same.items() if not holds]:
            raise RejectedError(
                f"It runs {running}, and the extension differs from that in its {' and '.join(others)}. "
                f"Run `clubhaul adopt --helm {self.source.key} --apply` again, and make changes afterwards."
            )

    async def check(self, target: Target | None, objects: list[Object]) -> bool:
        found = [live for obj in objects if (live := await metadata_of(self.run.kube, Ref.of(obj)))]
        if obstacles := self._release.foreign(found, self.run.name):
            raise FaultError("\n".join(obstacles))
        self._taken = [live for live in (*found, *self._release.leftovers()) if not owner_of(live)]
        await self.require(self._release.leftovers(), "patch", "delete")
        return not await self._records.aside()

    async def let_go(self, objects: list[Object]) -> None:
        run, inventory = self.run, await self.run.inventory()
        await self._records.set_aside()
        for live in self._release.leftovers():
            # Keys that another manager has set count as a user's data, and would keep it from being pruned.
            if live["kind"] == "ConfigMap" and (fields := fields_of(live, HELM_MANAGER)):
                await claim(run.kube, live, fields)
        for live in self._taken:
            await run.kube.patch(Ref.of(live), {"metadata": {"labels": owner_labels(run.name)}})
        # The pivot prunes the first, and does not make the second again.
        inventory.add([*map(Ref.of, self._release.leftovers()), *(jobs := self._release.finished_jobs())])
        for entry in filter(None, map(inventory.get, jobs)):
            entry.finished = True
