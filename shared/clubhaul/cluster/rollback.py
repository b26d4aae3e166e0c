"""Work out the `spec.rollback` that leads back to an earlier revision. No field that Git applies is touched."""

from clubhaul.api import ClusterExtension
from clubhaul.api.extension import Configuration, Rollback, StoredConfiguration, StoredValues
from clubhaul.api.resolution import Target
from clubhaul.api.rollout import Revision
from clubhaul.cluster.revisions import Revisions
from clubhaul.digests import canonical
from clubhaul.errors import InputError
from clubhaul.install.rendering import inputs_of
from clubhaul.kube import Kube

# A pivot that waits for these has been let through, and cannot start.
_BLOCKED = ("Content", "Preflight")
# etcd takes 1.5 MiB for a whole object, with its status and the names of all its fields.
_BOTH_BYTES = 256 * 1024


async def rollback_to(
    kube: Kube, namespace: str, extension: ClusterExtension, to: str | None
) -> tuple[Revision, Rollback]:
    spec, revision = extension.spec, _choose(extension, to)
    rollback, configuration = _avoiding(extension, revision), spec.configuration
    rollback.values = spec.restoring_values(values := extension.status.values_digest)
    # The Secrets are read only when they must be, since fewer people may read them.
    if revision.inputs != inputs_of(revision.bundle, revision.digest, spec, revision.watch, values):
        held = await Revisions(kube, namespace, extension.name).load(revision.number)
        configuration = held.configuration
        stored = StoredValues(revision=revision.number, digest=held.values_digest, instead_of=values)
        rollback.values = stored if stored.digest != (values or "") else None
    if configuration != spec.own_configuration:
        rollback.configuration, rollback.instead_of = configuration, spec.own_configuration.digest
        if len(canonical([configuration.to_object(), spec.own_configuration.to_object()])) > _BOTH_BYTES:
            rollback.stored = StoredConfiguration(revision=revision.number, digest=configuration.digest)
            scope = {key: value for key, value in configuration.inline.items() if key.startswith("watchNamespace")}
            rollback.configuration = Configuration(inline=scope, components=configuration.components)
    return revision, rollback


def _choose(extension: ClusterExtension, to: str | None) -> Revision:
    """`to` is a number, or else it names a release, whose latest revision is meant."""
    status, name = extension.status, extension.name
    completed = [revision for revision in status.revisions if revision.state == "Completed"]
    if to is not None:
        chosen = [r for r in completed if to in (str(r.number), r.version, f"v{r.version}", r.name, r.bundle)]
    elif status.pivot or (status.pending and status.pending.waiting_for in _BLOCKED):
        chosen = completed
    else:
        chosen = [revision for revision in completed if revision.inputs != completed[-1].inputs]
    if not chosen:
        lacking = "earlier completed revision" if to is None else f"completed revision {to[:256]}"
        raise InputError(f"{name} has no {lacking}. `clubhaul history {name}` lists those that are kept.")
    return chosen[-1]


def _avoiding(extension: ClusterExtension, revision: Revision) -> Rollback:
    """Every release that came after the revision is avoided, along with those that already are."""
    status, before = extension.status, extension.spec.rollback
    later: list[Revision | Target] = [other for other in status.revisions if other.number > revision.number]
    if status.pending and status.pending.waiting_for in _BLOCKED:
        later.append(status.pending.target)
    later = [other for other in later if other.bundle != revision.bundle]
    # Rebuilds of one version differ only in their names.
    field = "name" if any(other.version == revision.version for other in later) else "version"
    field = field if extension.spec.source.catalog else "bundle"
    own = (revision.version, revision.name, revision.bundle)
    avoid = [text for text in before.avoid if text not in own] if before else []
    avoid += [getattr(other, field) for other in later if getattr(other, field) not in own]
    return Rollback(to=getattr(revision, field), avoid=list(dict.fromkeys(avoid))[-256:])
