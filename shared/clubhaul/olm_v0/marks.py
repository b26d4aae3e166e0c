"""The names, labels and annotations by which OLM v0 and an adoption know their objects."""

from collections.abc import Mapping
from typing import Any

import msgspec

from clubhaul.catalog.model import Record
from clubhaul.documents import Object, mappings_in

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
# On an extension, for good: its Subscription, as namespace/name.
ADOPTED_FROM = "clubhaul.dev/adopted-from"
# On an extension, until the takeover is complete: an `Adopting`.
ADOPTING = "clubhaul.dev/adopting"
# On a CSV whose Subscription may already be gone: the UID of the extension that is taking it.
ADOPTED_BY = "clubhaul.dev/adopted-by"
# A label on a role, binding or webhook configuration that goes once the named extension runs its own.
REPLACED_BY = "clubhaul.dev/replaced-by"


class Adopting(Record, frozen=True):
    csv: str
    # The running version, which the extension is pinned to meanwhile.
    pin: str
    # What the extension follows afterwards.
    version: str | None = None
    channels: list[str] | None = None


def adopting(annotations: Mapping[str, str]) -> Adopting | None:
    try:
        return msgspec.json.decode(annotations.get(ADOPTING, ""), type=Adopting)
    except msgspec.MsgspecError:
        return None


def opted_in(subscription: Object, *, by_default: bool) -> bool:
    said = str(dig(subscription, "metadata", "annotations", ADOPT) or "").lower()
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


def dig(value: Any, *path: str) -> Any:
    """What lies at a path of keys, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
