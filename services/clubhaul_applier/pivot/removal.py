"""The stage Removing: whether a deleted extension's operator is uninstalled or left running, and when.

Survey -> [pre-delete hooks] -> Drain -> Uninstall -> [post-delete hooks] -> Publish -> Forget
or:  Orphan -> Publish
"""

from datetime import datetime, timedelta

from clubhaul.api.model import spec_change
from clubhaul.events.pivot import ExtensionRemoved
from clubhaul.install.ownership import identities
from clubhaul_applier.pivot import actions as do
from clubhaul_applier.pivot import observations as saw
from clubhaul_applier.pivot.faults import Fault, Reason
from clubhaul_applier.pivot.records import emit, seconds
from clubhaul_applier.pivot.state import State

ORPHAN_FINALIZER = "orphan"
_FOREGROUND_FINALIZER = "foregroundDeletion"
_BEFORE, _AFTER = "pre-delete", "post-delete"
_UNKNOWN = (
    "It is not known whether it was deleted with --cascade=orphan. To uninstall the operator, create the extension "
    "again and delete it."
)
_NO_ACCOUNT = "It has no service account to act as, so its objects are left. They carry its owner labels."


def deleted(state: State, deletion: saw.Deletion) -> list[do.Action]:
    """An operator is uninstalled only on proof that someone asked for that. No action means that it waits."""
    finalizers = state.extension.metadata.finalizers
    if deletion.with_its_crd:
        return _orphan(state, "The ClusterExtension CRD was deleted, which uninstalls no operator.")
    if ORPHAN_FINALIZER in finalizers or deletion.witnessed == "Orphan" or deletion.dependent_owned is False:
        return _orphan(state)
    proven = deletion.dependent_owned or _FOREGROUND_FINALIZER in finalizers
    if not (proven or deletion.witnessed):
        return _orphan(state, _UNKNOWN)
    state.dependents = deletion.dependents
    # What a watch has seen is forgotten in a restart.
    proof: list[do.Action] = [] if proven else [do.KeepDependent()]
    return proof if state.dependents else [*proof, do.Survey()]


def surveyed(state: State, survey: saw.Surveyed, now: datetime) -> list[do.Action]:
    if survey.inherited:
        return _orphan(state)
    if not survey.has_account:
        return _removed(state, saw.Removed(survey.objects, (_NO_ACCOUNT,) if survey.objects else ()), now)
    return _hooks(state, _BEFORE) or _after_hooks(state, _BEFORE)


def hooked(state: State, result: saw.Hooked, now: datetime) -> list[do.Action]:
    """A hook that fails holds the removal for as long as a pivot's deadline, so that a person can see why."""
    if not (fault := result.fault) or not (since := result.since):
        return _after_hooks(state, result.event)
    if seconds(since, now) >= (deadline := state.spec.progress_deadline_minutes) * 60:
        return _after_hooks(state, result.event, f"{fault.message} The uninstall went on without it.")
    end = f"{since + timedelta(minutes=deadline):%Y-%m-%dT%H:%M:%SZ}"
    advice = f"The uninstall goes on without it at {end}, or once spec.uninstall.hooks is set to Skip."
    state.draining = f"{fault.message} {advice}"
    return []


def not_hooked(state: State, event: str, fault: Fault, *, lost: bool) -> list[do.Action]:
    if lost:
        return _after_hooks(state, event, f"The {event} hooks were not run. {fault.message}")
    state.obstacle = fault
    return []


def _hooks(state: State, event: str) -> list[do.Action]:
    if (
        not (revision := state.status.in_place)
        or event not in state.status.delete_hooks
        or state.spec.uninstall.hooks == "Skip"
    ):
        return []
    deadline = state.spec.progress_deadline_minutes * 60
    return [do.RunHooks(event, revision, state.extension.metadata.uid, seconds=deadline)]


def _after_hooks(state: State, event: str, *warnings: str) -> list[do.Action]:
    state.warnings, crds = (*state.warnings, *warnings), state.spec.uninstall.crds
    return [do.Drain(crds=crds == "Delete") if event == _BEFORE else do.Uninstall(crds, state.warnings)]


def _uninstall(state: State, *warnings: str) -> list[do.Action]:
    """A post-delete hook may use what an earlier hook has left."""
    return [do.Uninstall(state.spec.uninstall.crds, (*state.warnings, *warnings), hooks=not _hooks(state, _AFTER))]


def drained(state: State, result: saw.Drained, now: datetime) -> list[do.Action]:
    left, crds = ", ".join(result.left), state.spec.uninstall.crds
    if not left:
        return _uninstall(state)
    if crds == "Delete":
        advice = "If it cannot finish them, set uninstall.crds to Keep."
        state.draining = f"Waiting for {left} to go while the controller still runs. {advice}"
        return []
    if seconds(state.deleted_at or now, now) < state.spec.progress_deadline_minutes * 60:
        state.draining = f"Waiting for the controller to finish {left}."
        return []
    advice = "Removing the finalizers by hand deletes them, and leaves behind what they guard."
    return _uninstall(state, f"The controller did not finish {left} in time. {advice}")


def uninstalled(state: State, result: saw.Removed, now: datetime) -> list[do.Action]:
    if result.whole:
        return _removed(state, result, now)
    state.warnings = result.warnings
    return _hooks(state, _AFTER)


def _removed(state: State, result: saw.Removed, now: datetime) -> list[do.Action]:
    uid, orphaned = state.extension.metadata.uid, result.orphaned or None
    state.removal = ExtensionRemoved(
        uid=uid, kept=list(result.kept), warnings=list(dict.fromkeys(result.warnings)), orphaned=orphaned
    )
    # A restore of etcd brings the same extension back, and it may be removed again.
    emit(state, state.removal, spec_change(state.extension), [uid, str(state.deleted_at)], now)
    return [do.Publish(last_chance=True)]


def published(state: State, fact: ExtensionRemoved) -> list[do.Action]:
    """Events that are still in the status would go with it."""
    if state.status.unpublished:
        message = "NATS has not stored its last events. Check it with `clubhaul doctor`."
        state.obstacle = Fault(Reason.UNAVAILABLE, message, refused=True)
        return []
    event = do.RecordEvent("Orphaned" if fact.orphaned else "Uninstalled", fact.summary(), "", bool(fact.warnings))
    # An orphan's inventory and revisions stay, for an extension that takes it over.
    state.removed = bool(fact.orphaned and fact.kept)
    return [event] if state.removed else [event, do.Forget()]


def _orphan(state: State, *warnings: str) -> list[do.Action]:
    running, revision, scope = state.running, state.revision_of(state.running), state.status.scope
    if not running or not revision:
        return [do.Orphan((), warnings)]
    return [
        do.Orphan(identities(scope.components if scope else "All", running.target.package, revision.digest), warnings)
    ]
