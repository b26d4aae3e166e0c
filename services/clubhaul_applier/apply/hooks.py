"""Run a chart's hooks for one event: in order, and each Job once, whatever crashes.

A hook carries the name of its run, so one that exists is never made again. Its end is in the inventory before anything
deletes it.
"""

from dataclasses import dataclass
from datetime import timedelta

from clubhaul.api.model import now
from clubhaul.cluster.inventory import HookProgress, Inventory
from clubhaul.digests import digest_of, short
from clubhaul.documents import Object, at
from clubhaul.install.ownership import collision, may_hold_data
from clubhaul.kube import KubeError, Ref
from clubhaul.render import hooks
from clubhaul.render.manifests import asks_to_be_kept
from clubhaul_applier.apply.apply import split_ttl
from clubhaul_applier.apply.ignored import filled_keys, ignored_paths, with_live
from clubhaul_applier.apply.pods import condition_of, said_by, workload_fault
from clubhaul_applier.failures import fault_of
from clubhaul_applier.pivot.actions import RunHooks
from clubhaul_applier.pivot.faults import Fault, FaultError, Reason
from clubhaul_applier.pivot.observations import Hooked
from clubhaul_applier.prepare.scope import place
from clubhaul_applier.run import Run

_RUN_ANNOTATION = "clubhaul.dev/hook-run"


@dataclass
class Hooks:
    run: Run
    inventory: Inventory
    action: RunHooks
    # A hook may also be one of the revision's own objects. That one is never deleted.
    maintained: set[tuple[str, str, str, str]]

    @property
    def _name(self) -> str:
        return f"{self.action.event} {short(digest_of(self.action.occasion))}"

    async def carry_out(self, stored: list[Object]) -> Hooked:
        run, inventory, generation = self.run, self.inventory, self.run.extension.metadata.generation
        ordered = hooks.hooks_for(self.action.event, stored)
        ordered = (await place(run.kube, ordered, run.name, run.extension.spec.namespace)).objects
        if not (progress := inventory.hooks.get(self._name)):
            progress, occasion = HookProgress(now()), self._name.partition(" ")[2]
            inventory.hooks = {name: held for name, held in inventory.hooks.items() if name.endswith(occasion)}
            inventory.hooks[self._name] = progress
            await self._list(ordered)
        elif progress.failure and progress.generation != generation and self.action.again:
            await self._prepare_retry(ordered, progress)
        fault = Fault(Reason.HOOK_FAILED, progress.failure) if progress.failure else None
        while not fault and progress.done < len(ordered):
            hook = ordered[progress.done]
            if not (fault := await self._advance(hook, progress)):
                progress.done, progress.since = progress.done + 1, now()
            elif fault.reason is Reason.HOOK_FAILED:
                progress.failure, progress.generation = fault.message, generation
            if fault or hooks.runs_to_an_end(hook) or progress.done == len(ordered):
                await inventory.save()
        if not fault or progress.failure:
            await self._clean_up(ordered, progress)
        return Hooked(self.action.event, fault, progress.since)

    async def _list(self, ordered: list[Object]) -> None:
        self.inventory.add((ref for ref in map(Ref.of, ordered) if ref.identity not in self.maintained), hook=True)
        await self.inventory.save()

    async def _prepare_retry(self, ordered: list[Object], progress: HookProgress) -> None:
        """The failed one may need the account that was deleted after it. A Job that has succeeded is not repeated."""
        await self._list(ordered)
        for hook in ordered[: progress.done]:
            if not hooks.runs_to_an_end(hook):
                await self._made(hook)
        await self._delete(await self._own(ordered[progress.done]))
        progress.failure, progress.since = "", now()
        await self.inventory.save()

    async def _advance(self, hook: Object, progress: HookProgress) -> Fault | None:
        title, seconds = f"The {self.action.event} hook {Ref.of(hook)}", self.action.seconds
        try:
            late = seconds is not None and now() - progress.since >= timedelta(seconds=seconds)
            live = await (self._own(hook) if late else self._made(hook))
        except KubeError as error:
            return fault_of(error, f"{title} is refused: {str(error).rstrip('.')}.")
        except FaultError as error:
            return fault_of(error)
        if not live:
            return Fault(Reason.NOT_READY, f"{title} has not been started.")
        status = (live := self.run.kube.for_quoting(live)).get("status") or {}
        if (
            not hooks.runs_to_an_end(hook)
            or condition_of(status, "Complete", "True")
            or status.get("phase") == "Succeeded"
        ):
            return None
        pod, failure = await workload_fault(self.run.kube, live), condition_of(status, "Failed", "True")
        cause = f"; {pod.message}." if pod else "."
        if not failure and status.get("phase") != "Failed":
            return Fault(pod.reason if pod else Reason.NOT_READY, f"{title} has not finished{cause}")
        if pod and pod.reason is Reason.DISRUPTED:
            await self._delete(live)
            return Fault(pod.reason, f"{title} is run again{cause}")
        return Fault(Reason.HOOK_FAILED, f"{title} failed{f' ({said_by(failure)})' if failure else ''}{cause}")

    async def _made(self, hook: Object) -> Object | None:
        """None while the one of an earlier run is being deleted."""
        kube, ref = self.run.kube, Ref.of(hook)
        if (live := await kube.get(ref)) and self._is_own(live):
            return live
        # Helm does not mark the hooks that it leaves behind as a release's.
        if cause := collision(live, self.run.name, applied=bool(at(live, "metadata", "annotations", "helm.sh/hook"))):
            raise FaultError(cause)
        if live and (hooks.runs_to_an_end(hook) or hooks.BEFORE_CREATION in hooks.deletion_policies(hook)):
            await self._delete(live)
            live = await kube.get(ref)
        if live and live["metadata"].get("deletionTimestamp"):
            return None
        obj, _ = split_ttl(hook)
        annotations = obj["metadata"]["annotations"] | {_RUN_ANNOTATION: self._name}
        obj = obj | {"metadata": obj["metadata"] | {"annotations": annotations}}
        ignored = await ignored_paths(kube, obj, live, (), filled_keys(obj, live, ()))
        return await kube.apply(with_live(obj, live, ignored))

    async def _clean_up(self, ordered: list[Object], progress: HookProgress) -> None:
        for number, hook in reversed(list(enumerate(ordered[: progress.done + 1]))):
            ref, (_, ttl) = Ref.of(hook), split_ttl(hook)
            if (hooks.SUCCEEDED if number < progress.done else hooks.FAILED) in hooks.deletion_policies(hook):
                await self._delete(await self._own(hook))
                if ref in self.inventory.hook_refs and not await self.run.kube.get(ref, metadata_only=True):
                    self.inventory.drop(ref)
            elif ttl and (live := await self._own(hook)) and ttl.keys() - live["spec"].keys():
                await self.run.kube.patch(ref, {"spec": ttl})

    async def _own(self, hook: Object) -> Object | None:
        """The object that this very run made."""
        live = await self.run.kube.get(Ref.of(hook))
        return live if live and self._is_own(live) else None

    def _is_own(self, live: Object) -> bool:
        return bool(at(live, "metadata", "annotations", _RUN_ANNOTATION) == self._name)

    async def _delete(self, live: Object | None) -> None:
        """No deletion policy reaches what holds users' data."""
        if not live or live["metadata"].get("deletionTimestamp"):
            return
        ref = Ref.of(live)
        if hooks.runs_to_an_end(live) or not (
            may_hold_data(ref, live) or asks_to_be_kept(live) or ref.identity in self.maintained
        ):
            await self.run.kube.delete(ref, uid=live["metadata"]["uid"])
