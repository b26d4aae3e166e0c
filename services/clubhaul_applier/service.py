"""Carry out the decision that each extension's status names, and nothing else."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import structlog
from pydantic import ValidationError

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.api.conditions import ConditionUpdate
from clubhaul.api.extension_policy import ExtensionPolicy, read_policy
from clubhaul.api.model import now
from clubhaul.cluster.values import holder_of
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError
from clubhaul.events import CONSUMERS, Event
from clubhaul.kube import Informer, Ref
from clubhaul.kube.status import set_finalizer, write_status
from clubhaul.runtime import Context, Done, Outcome, Service
from clubhaul.runtime.settings import load_settings
from clubhaul_applier.adoption.controller import follow
from clubhaul_applier.apply.revision import Memory, RunningRevision
from clubhaul_applier.apply.watches import Watches
from clubhaul_applier.history import History
from clubhaul_applier.observer import Observer
from clubhaul_applier.pivot.observations import Cascade
from clubhaul_applier.pivot.removal import ORPHAN_FINALIZER
from clubhaul_applier.pivot.schedule import problem_of
from clubhaul_applier.prepare.preparation import Claims, LastCheck
from clubhaul_applier.reconciler import Reconciler
from clubhaul_applier.run import Run
from clubhaul_applier.settings import ApplierSettings
from clubhaul_applier.uninstall import Dependent

FINALIZER = "clubhaul.dev/uninstall"
# The key of a policy begins with this, as no name can.
_POLICY = "ExtensionPolicy/"
_UNPACKING_SECONDS = 2
_log = structlog.get_logger()


class _HeldBundle(NamedTuple):
    """Every revision has one, and a reconcile reads only the decided one."""

    name: str
    packed: bytes
    # Whether the unpacker has said anything of it.
    is_tried: bool


class Applier(Service):
    NAME = "applier"
    CONSUMES = CONSUMERS[NAME]
    WORKS_WITHOUT_NATS = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        kube = context.kube
        self._extensions = Informer(kube, Ref.to(ClusterExtension), _held_extension, self._changed)
        self._bundles = Informer(kube, Ref.to(Bundle), _held_bundle, self._bundle_changed)
        self._policies = Informer(kube, Ref.to(ExtensionPolicy), read_policy, self._policy_changed)
        self.informers = [self._extensions, self._bundles, self._policies]
        self._settings = load_settings(ApplierSettings)
        self._watches = Watches(context.wake)
        self._history = History(context.bus)
        self._memories: dict[str, Memory] = defaultdict(Memory)
        self._last_checks: dict[str, LastCheck] = defaultdict(LastCheck)
        self._claims: Claims = {}
        # The extensions that wait for a provider, a dependent or the policy of one.
        self._waiting: set[str] = set()
        # The UID of each extension that is known to have its dependent.
        self._with_dependent: dict[str, str] = {}
        # How each extension was deleted, by its UID, if the watch saw that.
        self._witnessed: dict[str, Cascade] = {}
        # The extensions whose decisions name each Bundle.
        self._users: dict[str, set[str]] = {}

    def _changed(self, old: ClusterExtension | None, new: ClusterExtension | None) -> None:
        changed = new or old
        assert changed
        self._witness(old, new)
        if before := _decided_bundle(old):
            self._users[before].discard(changed.name)
            if not self._users[before]:
                del self._users[before]
        if after := _decided_bundle(new):
            self._users.setdefault(after, set()).add(changed.name)
        if not old or not new or _asked(old) != _asked(new):
            self.context.wake(changed.name)
        self._waiting.discard(changed.name)
        for name in self._waiting:
            self.context.wake(name)
        pending = changed.status.pending
        held = ("Providers", "Freeze", "Window") if changed.required_by else ("Providers",)
        if new and (new.metadata.deletion_timestamp or (pending and pending.waiting_for in held)):
            self._waiting.add(new.name)
            if not old or old.status.pending != pending:
                # Its provider may have become ready before this status arrived here.
                self.context.wake(new.name)

    def _witness(self, old: ClusterExtension | None, new: ClusterExtension | None) -> None:
        if old and (not new or self._extensions.listing):
            # A list may have missed a second deletion, with --cascade=orphan.
            self._witnessed.pop(old.metadata.uid, None)
        if new and ORPHAN_FINALIZER in new.metadata.finalizers and new.metadata.deletion_timestamp:
            self._witnessed[new.metadata.uid] = "Orphan"
        elif (
            old
            and new
            and not self._extensions.listing
            and new.metadata.deletion_timestamp
            and not old.metadata.deletion_timestamp
        ):
            self._witnessed[new.metadata.uid] = "Uninstall"

    def _bundle_changed(self, old: _HeldBundle | None, new: _HeldBundle | None) -> None:
        for key in self._users.get(new.name, ()) if new else ():
            self.context.wake(key)

    def _policy_changed(self, old: ExtensionPolicy | None, new: ExtensionPolicy | None) -> None:
        if new:
            self.context.wake(_POLICY + new.name)
        if not old or not new or old.spec != new.spec or old.problem != new.problem:
            for name in self._extensions.items:
                self.context.wake(name)

    def keys(self) -> Iterable[str]:
        return [*self._extensions.items, *(_POLICY + name for name in self._policies.items)]

    def keys_for(self, event: Event) -> Iterable[str]:
        return sorted(self._users.get(event.subject, ()))

    async def serve(self) -> None:
        await self._watches.supervise()

    async def lead(self) -> None:
        await follow(self.context, self._extensions.items)

    async def reconcile(self, key: str) -> Outcome:
        kube = self.context.kube
        if key.startswith(_POLICY):
            return await self._report_on(key.removeprefix(_POLICY))
        if left := self._unpacking_for(key):
            return Done(left)
        extension = await kube.read(ClusterExtension, key)
        if extension is None or (
            extension.metadata.deletion_timestamp and FINALIZER not in extension.metadata.finalizers
        ):
            self._forget(key)
            return Done()
        watched = self._extensions.items.get(key)
        if extension.metadata.deletion_timestamp and not (watched and watched.metadata.deletion_timestamp):
            # The watch is about to tell how it was deleted.
            return Done(1)
        if extension.decided and not extension.metadata.deletion_timestamp:
            await self._ensure_dependent(extension)
            extension = await set_finalizer(kube, extension, FINALIZER, present=True)
        run = Run(self.context, self._settings, extension, self._history)
        # An installer account may be allowed to get its values and not to watch them.
        holders = (holder_of(source, extension.spec.namespace)[0] for source in extension.spec.values_from)
        self._watches.follow_values(key, run.kube if self._settings.require_service_account else kube, holders)
        revision = RunningRevision(run, self._watches, self._memories[key])
        held = self._bundles.items.get(_decided_bundle(extension))
        bundle = Bundle.model_validate_json(held.packed) if held else None
        observer = Observer(run, bundle, self._extensions.items, self._witnessed.get(extension.metadata.uid))
        reconciler = Reconciler(observer, self._claims, self._last_checks[key], revision)
        try:
            outcome = await reconciler.reconcile()
        finally:
            if not run.status.pivot:
                self._release(key)
        if not reconciler.state.removed:
            return outcome
        self._forget(key)
        if current := await kube.read(ClusterExtension, key):
            await set_finalizer(kube, current, FINALIZER, present=False)
        # It goes last, since a reconcile that is repeated after a crash reads it.
        await Dependent(self.context, extension).delete()
        return Done()

    def _unpacking_for(self, name: str) -> float:
        """How long a new decision is still left to the unpacker, which is mostly done before a status could say so."""
        extension = self._extensions.items.get(name)
        if not extension or extension.metadata.deletion_timestamp or not (decided := extension.decided):
            return 0
        held = self._bundles.items.get(_decided_bundle(extension))
        if not decided.target or not decided.event.time or (held and held.is_tried):
            return 0
        left = _UNPACKING_SECONDS - (datetime.now(UTC) - decided.event.time).total_seconds()
        return left if 0 < left <= _UNPACKING_SECONDS else 0

    async def _ensure_dependent(self, extension: ClusterExtension) -> None:
        """Failing to is no reason to stop maintaining it."""
        if self._with_dependent.get(extension.name) != extension.metadata.uid:
            try:
                dependent = Dependent(self.context, extension)
                if FINALIZER not in extension.metadata.finalizers or not await dependent.is_owned():
                    await dependent.create()
                self._with_dependent[extension.name] = extension.metadata.uid
            except ClubhaulError as error:
                _log.warning("a deletion while the applier is down would leave the operator running", error=str(error))

    async def _report_on(self, name: str) -> Outcome:
        if found := await self.context.kube.get(Ref.to(ExtensionPolicy, name)):
            policy = read_policy(found)
            ready: ConditionUpdate = ("Ready", True, "Succeeded", "It applies to the extensions that it selects.")
            if problem := problem_of(policy, now()):
                ready = ("Ready", False, "Unreadable", f"{problem}. It holds the upgrades that it selects.")
            # The answer is read as a whole policy, which this one may not be.
            with suppress(ValidationError):
                await write_status(
                    self.context.kube, policy, {"observed_generation": policy.metadata.generation}, [ready]
                )
        return Done()

    def _release(self, name: str) -> None:
        for identity in [identity for identity, holder in self._claims.items() if holder == name]:
            del self._claims[identity]

    def _forget(self, name: str) -> None:
        self._release(name)
        self._memories.pop(name, None)
        self._last_checks.pop(name, None)
        self._with_dependent.pop(name, None)
        self._watches.follow(name, self.context.kube, ())
        self._watches.follow_values(name, self.context.kube, ())


def _held_bundle(obj: Object) -> _HeldBundle:
    bundle = Bundle.trimmed(obj)
    return _HeldBundle(bundle.name, bundle.packed(), bool(bundle.status.phase))


def _held_extension(obj: Object) -> ClusterExtension:
    """A reconcile reads its own extension anew, and nothing of another's past."""
    extension = ClusterExtension.trimmed(obj)
    extension.status.revisions = []
    if install := extension.status.install:
        install.previous = None
    return extension


def _decided_bundle(extension: ClusterExtension | None) -> str:
    decided = extension.decided if extension else None
    return decided.target.bundle if decided and decided.target else ""


def _asked(extension: ClusterExtension) -> object:
    """A pivot that has only changed the watched namespaces may leave the decided one still to do."""
    metadata, install = extension.metadata, extension.status.install
    asked = (
        metadata.uid,
        metadata.generation,
        metadata.labels,
        metadata.finalizers if metadata.deletion_timestamp else (),
    )
    return asked, extension.decided, install and install.revision
