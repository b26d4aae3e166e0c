"""Decide for each group of extensions, and publish what is new.

Any change can join or split groups, so there is one key and one pass. Within it, groups are published side by side.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from graphlib import TopologicalSorter

import nats.errors
import structlog

from clubhaul.api import ClusterExtension
from clubhaul.api.conditions import ConditionUpdate, clip
from clubhaul.api.model import Cause, latest, spec_change
from clubhaul.api.resolution import Resolution
from clubhaul.bus import HistoryFullError, MissingContentError
from clubhaul.bus.snapshots import Snapshots
from clubhaul.cluster.policies import opens_at
from clubhaul.cluster.request import matching, target_of
from clubhaul.cluster.state import State
from clubhaul.digests import digest_of
from clubhaul.errors import ClubhaulError, UnreachableError
from clubhaul.events import CONSUMERS, Event
from clubhaul.install.manifests import extension_for, requesters
from clubhaul.kube import KubeError
from clubhaul.kube.events import record_event
from clubhaul.kube.status import write_status
from clubhaul.resolve import Choice
from clubhaul.runtime import Context, Done, Failed, Outcome, Service, caused_by
from clubhaul.runtime.outcome import retry_delay
from clubhaul_resolver.conditions import approval_problem, condition_updates, new_warnings, undecided
from clubhaul_resolver.decision_cache import DecisionCache, Group, describe
from clubhaul_resolver.first_attempts import FirstAttempts
from clubhaul_resolver.history.keeper import Keeper
from clubhaul_resolver.informers import Observer, basis_of
from clubhaul_resolver.publish import Publisher, is_due, watch_of

_KEY = "cluster"
# A pass costs more with every extension. Resting in proportion keeps a busy cluster from costing the square.
# A new spec ends the rest.
_REST_SECONDS_EACH = 0.005
_OUTAGES = (UnreachableError, nats.errors.Error, TimeoutError)
_log = structlog.get_logger()


class Resolver(Service):
    NAME = "resolver"
    CONSUMES = CONSUMERS[NAME]
    READS_FILES = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._observer = Observer(context.kube, Snapshots(context.bus.store), lambda: context.wake(_KEY))
        self.informers = self._observer.informers
        self._decisions, self._publisher = DecisionCache(), Publisher(context)
        # Why a dependency could not be created, by its name.
        self._uncreated: dict[str, str] = {}
        self._first_attempts = FirstAttempts()
        self._rested, self._failures = 0.0, 0

    def keys(self) -> Iterable[str]:
        return [_KEY]

    def keys_for(self, event: Event) -> Iterable[str]:
        return [_KEY]

    async def serve(self) -> None:
        await self._observer.follow()

    async def lead(self) -> None:
        await Keeper(self.context, self._publisher.signer).run()

    async def reconcile(self, key: str) -> Outcome:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._observer.asked.wait(), self._rested - time.monotonic())
        state = await self._observer.state()
        groups = await asyncio.to_thread(self._decisions.groups, state.request, state.snapshots)
        self._first_attempts.keep_only(state.extensions.values())
        turns = asyncio.Semaphore(self.context.settings.workers)

        async def in_turn(work: Callable[[], Awaitable[None]]) -> None:
            async with turns:
                await work()

        unsolved = state.faults | {w.key: group.fault for group in groups if group.fault for w in group.request.wants}
        work = [partial(self._settle, group, state) for group in groups if self._has_work(group, state)]
        work += [
            partial(self._say, state.extensions[n], undecided(False, "Failed", why)) for n, why in unsolved.items()
        ]
        errors = [error for error in await asyncio.gather(*map(in_turn, work), return_exceptions=True) if error]
        self._rested = time.monotonic() + _REST_SECONDS_EACH * len(state.extensions)
        return self._outcome(errors, state)

    def _outcome(self, errors: list[BaseException], state: State) -> Outcome:
        """Every event wakes the one key, so a fault of one group is retried by a timer and not by refusing them."""
        if outage := next((error for error in errors if isinstance(error, _OUTAGES)), None):
            return Failed(str(outage) or repr(outage))
        for error in errors:
            _log.warning(
                "will retry a group", error=str(error), exc_info=not isinstance(error, ClubhaulError) and error
            )
        self._failures = self._failures + 1 if errors or state.faults else 0
        if state.unsettled or self._first_attempts.is_timing:
            return Done(1)
        longest = self.context.settings.max_retry_seconds
        retry = retry_delay(Failed(""), self._failures, longest) if self._failures else None
        return Done(min(filter(None, (retry, state.recheck)), default=None))

    async def _say(self, extension: ClusterExtension, updates: list[ConditionUpdate]) -> None:
        """Write conditions, and leave the decision as it is."""
        kube = self.context.kube
        current = await kube.read(ClusterExtension, extension.name) if _differs(extension, updates) else None
        if current and current.metadata.generation == extension.metadata.generation:
            await self._write(current, current.status.resolution, updates)

    async def _write(
        self,
        extension: ClusterExtension,
        resolution: Resolution | None,
        updates: list[ConditionUpdate],
        *,
        if_unchanged: bool = False,
    ) -> None:
        kube = self.context.kube
        written = await write_status(kube, extension, {"resolution": resolution}, updates, if_unchanged=if_unchanged)
        for reason, message in new_warnings(extension.status, written.status).items():
            await record_event(kube, self.NAME, extension, reason, message, message, warning=True)

    def _has_work(self, group: Group, state: State) -> bool:
        history, members = self.context.bus.history, (state.extensions[want.key] for want in group.request.wants)
        reported = all(group.reported.get(member.name) == (member, history) for member in members)
        return not group.fault and (not reported or any(choice.wanted_by for choice in group.decision.choices))

    async def _settle(self, group: Group, state: State) -> None:
        members = {want.key: state.extensions[want.key] for want in group.request.wants}
        if any(self._due(members[c.name], c, group) for c in group.decision.choices if c.name in members):
            await asyncio.to_thread(group.refresh)
        choices = {choice.name: choice for choice in group.decision.choices}
        # Providers first, so that the applier never sees a dependent's step before its provider's.
        order = TopologicalSorter({name: choice.after for name, choice in choices.items()}).static_order()
        faults: list[ClubhaulError] = []
        for name in order:
            if name in members:
                try:
                    if not await self._report(members[name], choices[name], group, state):
                        return
                except HistoryFullError as error:
                    faults.append(error)
                except _OUTAGES:
                    raise
                except Exception as error:
                    message = f"The decision cannot be recorded: {describe(error)}"
                    await self._say(members[name], undecided(False, "Failed", message))
                    raise
        if faults:
            raise faults[0]
        for choice in choices.values():
            if choice.wanted_by:
                await self._create(choice, group, state)

    def _due(self, extension: ClusterExtension, choice: Choice, group: Group) -> bool:
        return is_due(extension, choice, group.decision, self.context.bus.history)

    async def _report(self, extension: ClusterExtension, choice: Choice, group: Group, state: State) -> bool:
        """Returns False if `state` is out of date, in which case its catching up brings another pass."""
        kube = self.context.kube
        due = self._due(extension, choice, group)
        if due and (awaited := self._first_attempts.awaited(extension, choice, state)) is not None:
            if awaited:
                await self._say(extension, undecided(None, "WaitingForSource", awaited))
            return True
        if not due and not _differs(extension, self._conditions(extension, choice, state)):
            # The conditions of these also quote Bundles and other extensions, which may change meanwhile.
            if not (extension.spec.source.bundle or choice.providers):
                group.reported[extension.name] = extension, self.context.bus.history
            return True
        current = await kube.read(ClusterExtension, extension.name)
        if current is None or basis_of(current) != basis_of(extension):
            return False
        resolution = current.status.resolution
        if not self._due(current, choice, group):
            await self._write(current, resolution, self._conditions(current, choice, state))
            return True
        if group.inherited:
            return False
        with caused_by(_cause(current, group, state), "decide") as cause:
            try:
                resolution = await self._publish(current, choice, group, state, cause)
            except MissingContentError:
                self._observer.forget_snapshots()
                return False
            except HistoryFullError as error:
                others = self._conditions(current, choice, state)[1:]
                full: ConditionUpdate = ("Resolved", False, "HistoryFull", str(error))
                await self._write(current, resolution, [full, *others])
                raise
            return await self._enact(current, resolution, self._conditions(current, choice, state, resolution))

    async def _enact(self, extension: ClusterExtension, resolution: Resolution, updates: list[ConditionUpdate]) -> bool:
        """Name a decision in the status, unless a pivot has moved since it was made: it might undo that pivot."""
        kube, basis = self.context.kube, basis_of(extension)
        current: ClusterExtension | None = extension
        while current and basis_of(current) == basis:
            try:
                await self._write(current, resolution, updates, if_unchanged=True)
            except KubeError as error:
                if error.status != 409:
                    raise
                current = await kube.read(ClusterExtension, extension.name)
            else:
                return True
        return False

    def _conditions(
        self, extension: ClusterExtension, choice: Choice, state: State, resolution: Resolution | None = None
    ) -> list[ConditionUpdate]:
        resolution = resolution or extension.status.resolution
        updates = condition_updates(extension, choice, resolution.message if resolution else "", state)
        for provider in choice.providers:
            if provider in self._uncreated and provider not in state.extensions:
                updates[0] = ("Resolved", False, "DependenciesMissing", self._uncreated[provider])
        return updates

    async def _publish(
        self, extension: ClusterExtension, choice: Choice, group: Group, state: State, cause: Cause
    ) -> Resolution:
        target = target_of(choice, extension, state.bundles, group.request)
        event = await self._publisher.publish(extension, group.request, choice, cause)
        # Operators that OLM v0 manages are no extensions, so there is nothing to wait for or to hold.
        foreign = {item.name for item in group.request.installed if item.manager}
        return Resolution(
            id=event.id,
            uid=extension.metadata.uid,
            generation=extension.metadata.generation,
            history=self.context.bus.history,
            news=digest_of(choice.gist()),
            target=target,
            refused=choice.action == "refuse",
            action=choice.action,
            then=list(choice.then),
            held=choice.held or None,
            approved=choice.approved,
            exceeds=choice.exceeds or None,
            approval_problem=approval_problem(choice),
            urgent=choice.urgent or None,
            opens_at=opens_at(choice),
            first_seen=state.first_seen(choice) if choice.action == "upgrade" else None,
            providers=[name for name in choice.providers if name not in foreign],
            after=[name for name in choice.after if name not in foreign],
            together=list(choice.together) or None,
            watch=watch_of(choice),
            message=clip(choice.explain()),
            event=event,
        )

    async def _create(self, added: Choice, group: Group, state: State) -> None:
        parents = [state.extensions[name] for name in requesters(added, group.decision) if name in state.extensions]
        active = [p for p in parents if not p.metadata.deletion_timestamp and not p.spec.paused]
        if not active:
            return
        try:
            await self.context.kube.create(
                extension_for(added, group.decision, active[0].spec.to_object(), group.request, group.snapshots)
            )
        except KubeError as error:
            if error.status != 409:
                self._uncreated[added.name] = f"The extension {added.name} cannot be created: {error}"
                raise
        self._uncreated.pop(added.name, None)


def _differs(extension: ClusterExtension, updates: list[ConditionUpdate]) -> bool:
    return not extension.status.says(extension.metadata.generation, updates)


def _cause(extension: ClusterExtension, group: Group, state: State) -> Cause:
    """A new spec, or else the latest event that bears on its group since the decision before."""
    if (before := extension.decided) is None:
        return spec_change(extension)
    members = [state.extensions[want.key] for want in group.request.wants]
    events = [catalog.status.event for catalog in state.catalogs]
    events += [bundle.status.event for bundle in matching(extension, state.bundles)]
    for status in (member.status for member in members):
        events += [status.install.event if status.install else None, *(f.event for f in status.failed_pivots)]
    cause = latest(before.event, *events)
    if cause is not before.event:
        return cause
    edited = [member for member in members if member.decided is None and member.name != extension.name]
    return spec_change(edited[0]) if edited else Cause(id="resync")
