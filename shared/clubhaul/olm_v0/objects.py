"""What has to change on an operator's objects for OLM v0 to let go of them."""

from collections.abc import Mapping

from clubhaul.documents import Object, mappings_in
from clubhaul.install.permissions import role_of
from clubhaul.olm_v0.marks import CSVS, GROUP
from clubhaul.render.components import BINDINGS
from clubhaul.render.manifests import ADMISSION, RBAC, kind_of

# The kinds that OLM v0 generates under names of its own, in the order in which they can be deleted.
GENERATED_KINDS = [
    *((f"{ADMISSION}/v1", f"{kind}WebhookConfiguration") for kind in ("Mutating", "Validating")),
    *((f"{RBAC}/v1", kind) for kind in ("ClusterRoleBinding", "RoleBinding", "ClusterRole", "Role")),
]
_LABELS = ("olm.owner", "olm.managed", "olm.deployment-spec-hash", "olm.permissions.hash", "olm.webhook-", f"{GROUP}/")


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
