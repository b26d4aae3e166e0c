"""What has to change on an operator's objects for OLM v0 to let go of them."""

from collections.abc import Mapping

from clubhaul.documents import Object, mappings_in
from clubhaul.olm_v0.marks import CSVS, GROUP
from clubhaul.render.components import BINDINGS
from clubhaul.render.manifests import ADMISSION, RBAC, kind_of
from clubhaul.render.permissions import role_of

# The kinds that OLM v0 generates under names of its own, in the order in which they can be deleted.
GENERATED_KINDS = [
    *((f"{ADMISSION}/v1", f"{kind}WebhookConfiguration") for kind in ("Mutating", "Validating")),
    *((f"{RBAC}/v1", kind) for kind in ("ClusterRoleBinding", "RoleBinding", "ClusterRole", "Role")),
]
_LABELS = ("olm.owner", "olm.managed", "olm.deployment-spec-hash", "olm.permissions.hash", "olm.webhook-", f"{GROUP}/")
# The field managers of its two controllers.
_MANAGERS = ("olm", "catalog")


def replaced(generated: list[Object]) -> list[Object]:
    """All but the roles that none of these binds, which the operator may refer to by name."""
    bound = {role_of(obj) for obj in generated if kind_of(obj) in BINDINGS}
    return [
        obj
        for obj in generated
        if not obj["kind"].endswith("Role")
        or (obj["kind"], obj["metadata"]["name"], obj["metadata"].get("namespace") or "") in bound
    ]


def handed_over(live: Object, labels: Mapping[str, str], manager: str = "") -> Object:
    """A merge patch for the metadata that drops OLM v0's marks and adds `labels`; empty if that is done.

    With `manager`, OLM v0's fields become that manager's, so that its next apply removes those it does not set.
    Otherwise an argument or a variable that a later bundle drops would stay for ever.
    """
    metadata, patch = live["metadata"], Object()
    present = metadata.get("labels") or {}
    changed: Object = {key: None for key in present if key.startswith(_LABELS)}
    if changed := changed | {key: value for key, value in labels.items() if present.get(key) != value}:
        patch["labels"] = changed
    owners = mappings_in(metadata.get("ownerReferences"))
    if (kept := [owner for owner in owners if owner.get("kind") != CSVS[1]]) != owners:
        patch["ownerReferences"] = kept or None
    entries = mappings_in(metadata.get("managedFields"))
    if manager and any(entry.get("manager") in _MANAGERS and not entry.get("subresource") for entry in entries):
        theirs = [e for e in entries if e.get("manager") in (*_MANAGERS, manager) and not e.get("subresource")]
        fields: Object = {}
        for entry in theirs:
            fields = _union(fields, entry.get("fieldsV1") or {})
        merged = theirs[0] | {"manager": manager, "operation": "Apply", "fieldsV1": fields}
        patch["managedFields"] = [merged, *(entry for entry in entries if entry not in theirs)]
    return patch and patch | {"resourceVersion": metadata["resourceVersion"]}


def _union(one: Object, other: Object) -> Object:
    return {key: _union(one.get(key, {}), other.get(key, {})) for key in (*one, *other)}
