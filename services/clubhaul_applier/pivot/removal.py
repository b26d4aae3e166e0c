"""The stage Removing: whether a deleted extension's operator is uninstalled or left running, and when."""

from clubhaul_applier.pivot.actions import Action, KeepDependent, Orphan, Uninstall
from clubhaul_applier.pivot.observations import Deletion
from clubhaul_applier.pivot.state import State

ORPHAN_FINALIZER = "orphan"
_FOREGROUND_FINALIZER = "foregroundDeletion"


def deleted(state: State, deletion: Deletion) -> list[Action]:
    """An operator is uninstalled only on proof that someone asked for that. No action means that it waits."""
    finalizers = state.extension.metadata.finalizers
    if deletion.with_its_crd:
        return [Orphan("The ClusterExtension CRD was deleted, which uninstalls no operator.")]
    if ORPHAN_FINALIZER in finalizers or deletion.witnessed == "Orphan" or deletion.dependent_owned is False:
        return [Orphan()]
    if not (deletion.dependent_owned or deletion.witnessed or _FOREGROUND_FINALIZER in finalizers):
        return [
            Orphan(
                "It is not known whether it was deleted with --cascade=orphan. To uninstall the operator, "
                "create the extension again and delete it."
            )
        ]
    state.dependents = deletion.dependents
    # A foreground deletion takes the dependent, which would be needed after a restart.
    proof: list[Action] = [] if deletion.dependent_owned or _FOREGROUND_FINALIZER in finalizers else [KeepDependent()]
    return proof if state.dependents else [*proof, Uninstall()]
