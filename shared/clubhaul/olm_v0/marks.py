"""The names, labels and annotations by which OLM v0 and an adoption know their objects."""

from collections.abc import Mapping

from clubhaul.documents import Object, at, mappings_in
from clubhaul.install.permissions import role_of
from clubhaul.render.components import BINDINGS
from clubhaul.render.manifests import ADMISSION, RBAC, kind_of

GROUP = "operators.coreos.com"
CSVS = (f"{GROUP}/v1alpha1", "ClusterServiceVersion")
SUBSCRIPTIONS = (f"{GROUP}/v1alpha1", "Subscription")
CATALOG_SOURCES = (f"{GROUP}/v1alpha1", "CatalogSource")
OPERATOR_GROUPS = (f"{GROUP}/v1", "OperatorGroup")
# Selects the CSVs that are not copies of one in another namespace.
ORIGINALS = "!olm.copiedFrom"
# On a Subscription: "true" asks for the takeover, and "false" keeps it out of a cluster-wide one.
ADOPT = "clubhaul.dev/adopt"
# On a Subscription: why its takeover cannot begin.
PROBLEM = "clubhaul.dev/adoption-problem"
# A label on a role, binding or webhook configuration that goes once the named extension runs its own.
REPLACED_BY = "clubhaul.dev/replaced-by"
# The kinds that OLM v0 generates under names of its own, in the order in which they can be deleted.
GENERATED_KINDS = [
    *((f"{ADMISSION}/v1", f"{kind}WebhookConfiguration") for kind in ("Mutating", "Validating")),
    *((f"{RBAC}/v1", kind) for kind in ("ClusterRoleBinding", "RoleBinding", "ClusterRole", "Role")),
]
_LABELS = ("olm.owner", "olm.managed", "olm.deployment-spec-hash", "olm.permissions.hash", "olm.webhook-", f"{GROUP}/")


def opted_in(subscription: Object, *, by_default: bool) -> bool:
    said = str(at(subscription, "metadata", "annotations", ADOPT) or "").lower()
    return said == "true" or (by_default and not said)


def owning_csvs(obj: Object) -> set[str]:
    """The CSVs, as namespace/name, whose deletion would delete this object."""
    metadata = obj["metadata"]
    references = (owner for owner in mappings_in(metadata.get("ownerReferences")) if owner.get("kind") == CSVS[1])
    owners = {f"{metadata.get('namespace')}/{owner['name']}" for owner in references}
    labels = metadata.get("labels") or {}
    if "olm.owner" in labels and labels.get("olm.owner.kind", CSVS[1]) == CSVS[1]:
        owners.add(f"{labels.get('olm.owner.namespace') or metadata.get('namespace')}/{labels['olm.owner']}")
    return owners


def key_of(obj: Object) -> str:
    return f"{obj['metadata'].get('namespace')}/{obj['metadata']['name']}"


def replaced(generated: list[Object]) -> list[Object]:
    """All but the roles that none of these binds, which the operator may refer to by name."""
    bound = {role_of(obj) for obj in generated if kind_of(obj) in BINDINGS}
    return [
        obj
        for obj in generated
        if not obj["kind"].endswith("Role")
        or (obj["kind"], obj["metadata"]["name"], obj["metadata"].get("namespace") or "") in bound
    ]


def handed_over(live: Object, labels: Mapping[str, str]) -> Object:
    """A merge patch for the metadata that drops OLM v0's marks and adds `labels`; empty if that is done."""
    metadata, patch = live["metadata"], Object()
    present = metadata.get("labels") or {}
    changed: Object = {key: None for key in present if key.startswith(_LABELS)}
    if changed := changed | {key: value for key, value in labels.items() if present.get(key) != value}:
        patch["labels"] = changed
    owners = mappings_in(metadata.get("ownerReferences"))
    if (kept := [owner for owner in owners if owner.get("kind") != CSVS[1]]) != owners:
        patch["ownerReferences"] = kept or None
    return patch and patch | {"resourceVersion": metadata["resourceVersion"]}
