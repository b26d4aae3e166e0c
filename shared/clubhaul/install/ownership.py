"""Each installed object has one owner, named by its labels. What users have put into one is theirs."""

import base64
from collections.abc import Awaitable, Callable

from clubhaul.api.names import OLM, api
from clubhaul.api.ref import Ref
from clubhaul.documents import Object, at
from clubhaul.render.manifests import CRD, kind_of

_KEPT_METADATA = ("name", "namespace", "annotations", "labels")
# Whether the other extension that a live object names has let go of it.
Releases = Callable[[Object], Awaitable[bool]]
HOLD_KEYS = (("", "ConfigMap"), ("", "Secret"))
# They fill in tokens and certificates, which can be made again.
_CONTROLLERS = ("kube-controller-manager", "service-ca-operator", "cert-manager-cainjector")
HOLD_DATA = {("", "Namespace"), ("", "PersistentVolumeClaim"), ("", "PersistentVolume"), CRD}


def owned(obj: Object, extension: str) -> Object:
    """The object as it is sent."""
    sent = as_stored(obj)
    sent["metadata"]["labels"] = sent["metadata"].get("labels", {}) | owner_labels(extension)
    return sent


def owner_labels(extension: str) -> dict[str, str]:
    return {api().owner_kind_label: api().extension.kind, api().owner_name_label: extension}


def as_stored(obj: Object) -> Object:
    """Without what the server sets or never gives back."""
    metadata = {key: obj["metadata"][key] for key in _KEPT_METADATA if obj["metadata"].get(key)}
    sent = {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}
    if obj["kind"] == "ClusterRole" and obj.get("aggregationRule"):
        sent.pop("rules", None)
    if kind_of(obj) == ("", "Secret") and (text := sent.pop("stringData", None)):
        encoded = {key: base64.b64encode(str(value or "").encode()).decode() for key, value in text.items()}
        sent["data"] = (sent.get("data") or {}) | encoded
    return sent


def owner_of(live: Object) -> str | None:
    """What OLM v1 has taken is no extension's, whatever labels it still has."""
    labels: dict[str, str] = live["metadata"].get("labels") or {}
    is_ours = labels.get(api().owner_kind_label) == api().extension.kind and not olm_v1_owner(live)
    return labels.get(api().owner_name_label) if is_ours else None


def olm_v1_owner(live: Object) -> str | None:
    """Only OLM v1 refers to an owner. Its labels alone may be Clubhaul's, from before a move to `api: Own`."""
    for owner in live["metadata"].get("ownerReferences") or ():
        if owner["apiVersion"].startswith(f"{OLM.extension.group}/") and api() is not OLM:
            return str(at(live, "metadata", "labels", OLM.owner_name_label) or owner["name"])
    return None


def is_of_olm_v0(live: Object) -> bool:
    return not {"olm.owner", "olm.managed"}.isdisjoint(live["metadata"].get("labels") or ())


def release_of(live: Object) -> str:
    """The Helm release that an object's marks name, as namespace/name."""
    marks = live["metadata"].get("annotations") or {}
    name = marks.get("meta.helm.sh/release-name")
    return f"{marks.get('meta.helm.sh/release-namespace')}/{name}" if name else ""


def selector_for(extension: str = "") -> str:
    return ",".join(f"{label}={value}" for label, value in owner_labels(extension).items() if value)


def collision(live: Object | None, extension: str, *, applied: bool) -> str:
    """Why an object may not be written, or nothing. One that we applied is still ours after losing its labels."""
    if live and (theirs := olm_v1_owner(live)):
        return f"{Ref.of(live)} is managed by OLM v1. Take the operator over with `clubhaul adopt --olm-v1 {theirs}`."
    if live is None or (owner := owner_of(live)) == extension or (applied and not owner):
        return ""
    if owner:
        if kind_of(live) == CRD:
            return (
                f"{Ref.of(live)} belongs to the extension {owner}. It is handed over, with its objects, once {owner} "
                "no longer ships it, or is deleted with --cascade=orphan. To share it, set spec.install.components "
                f"to Controller. To move an operator between a bundle and a chart, run `clubhaul uninstall {owner} "
                "--crds Keep --no-hooks`, which keeps the custom resources that you made."
            )
        return (
            f"{Ref.of(live)} belongs to the extension {owner}. If that is gone and the object was kept, hand it over "
            f"with the label {api().owner_name_label}={extension}."
        )
    if is_of_olm_v0(live):
        return f"{Ref.of(live)} is managed by OLM v0. Take the operator over with `clubhaul adopt`."
    if (release := release_of(live)) and not at(live, "metadata", "labels", OLM.owner_name_label):
        shared = " To share it, set spec.install.components to Controller." if kind_of(live) == CRD else ""
        advice = f"Take that over with `clubhaul adopt --helm {release}`.{shared}"
        return f"{Ref.of(live)} belongs to the Helm release {release}. {advice}"
    return (
        f"{Ref.of(live)} exists and was not installed by Clubhaul. Hand it over with the labels "
        f"{selector_for(extension)}, or delete it and lose what it holds."
    )


def identities(components: str, package: str, digest: str) -> tuple[str, str]:
    """By either of these, two extensions are for the same operator. Plain manifests name no package."""
    return f"{components} {package}", f"{components} {digest}"


def holds_users_data(live: Object) -> bool:
    """Whether someone has filled in or added a key of a ConfigMap or Secret. Its metadata is enough to tell."""
    entries = live["metadata"].get("managedFields") or ()
    return any(keys_set_by(entry) for entry in entries if is_foreign(entry) and entry["manager"] not in _CONTROLLERS)


def is_foreign(entry: Object) -> bool:
    return not entry.get("manager", "").startswith("clubhaul-")


def keys_set_by(entry: Object) -> list[str]:
    fields = entry.get("fieldsV1") or {}
    return [
        key[2:] for part in ("f:data", "f:binaryData", "f:stringData") for key in fields.get(part, ()) if key != "."
    ]


def may_hold_data(ref: Ref, live: Object) -> bool:
    kind = ref.group, ref.kind
    return kind in HOLD_DATA or (kind in HOLD_KEYS and holds_users_data(live))
