"""What the status of another extension means for a pivot that depends on it."""

from collections.abc import Mapping

from clubhaul.api import ClusterExtension
from clubhaul.api.extension_policy import with_dependents
from clubhaul_applier.pivot.conditions import HELD
from clubhaul_applier.pivot.state import revision_of


def provides(provider: ClusterExtension | None) -> bool:
    """Whether it is Ready on its own decision."""
    if provider is None or not (decided := provider.decided) or not (install := provider.status.install):
        return False
    return provider.status.is_true("Ready") and install.target.bundle == (decided.target and decided.target.bundle)


def is_held(provider: ClusterExtension | None) -> bool:
    progress = provider.status.condition("Progressing") if provider else None
    return progress is not None and progress.reason in HELD


def has_moved_ahead(other: ClusterExtension, extension: ClusterExtension) -> bool:
    """Whether the other has begun a step that both must take, and the extension has not. A decision outlasts that."""
    theirs, own = (revision_of(e.status, e.status.running) for e in (other, extension))
    if not (decided := other.decided) or not theirs or not own:
        return False
    joint = theirs.decision == decided.id and extension.name in (decided.together or ())
    return joint and own.started_at < theirs.started_at


def bound_to(extension: ClusterExtension, others: Mapping[str, ClusterExtension]) -> list[ClusterExtension]:
    """Those whose policies hold its upgrade: itself, the ones that must move with it, and whom any of them is for."""
    together = (extension.decided and extension.decided.together) or ()
    partners = [p for name in together if (p := others.get(name)) and not (p.decided and p.decided.urgent)]
    return [bound for member in (extension, *partners) for bound in with_dependents(member, others)]
