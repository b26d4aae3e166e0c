"""The stage Removing: whether a deleted extension's operator is uninstalled or left running, and when.

Survey -> Drain -> Uninstall -> Publish -> Forget        or        Orphan -> Publish
"""

from datetime import datetime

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
        return removed(state, saw.Removed(survey.objects, (_NO_ACCOUNT,) if survey.objects else ()), now)
    return [do.Drain(crds=state.spec.uninstall.crds == "Delete")]


def drained(state: State, result: saw.Drained, now: datetime) -> list[do.Action]:
    left, crds = ", ".join(result.left), state.spec.uninstall.crds
    if not left:
        return [do.Uninstall(crds)]
    if crds == "Delete":
        advice = "If it cannot finish them, set uninstall.crds to Keep."
        state.draining = f"Waiting for {left} to go while the controller still runs. {advice}"
        return []
    if seconds(state.deleted_at or now, now) < state.spec.progress_deadline_minutes * 60:
        state.draining = f"Waiting for the controller to finish {left}."
        return []
    advice = "Removing the finalizers by hand deletes them, and leaves behind what they guard."
    return [do.Uninstall(crds, (f"The controller did not finish {left} in time. {advice}",))]


def removed(state: State, result: saw.Removed, now: datetime) -> list[do.Action]:
    uid, orphaned = state.extension.metadata.uid, result.orphaned or None
    state.removal = ExtensionRemoved(uid=uid, kept=list(result.kept), warnings=list(result.warnings), orphaned=orphaned)
    emit(state, state.removal, spec_change(state.extension), [uid], now)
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
