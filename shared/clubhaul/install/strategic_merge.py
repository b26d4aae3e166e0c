"""Strategic merge, as Kustomize does it. The lists of a custom resource have no keys, and are replaced."""

from typing import Any

from clubhaul.api.ref import Ref
from clubhaul.documents import Object
from clubhaul.errors import InputError

_BY_NAME = "containers env ephemeralContainers imagePullSecrets initContainers matchConditions resourceClaims"
_BY_NAME += " schedulingGates secrets variables volumes webhooks"
# The key of each list that Kubernetes merges. A container's ports and a Service's are told apart by their parent.
_KEYS = dict.fromkeys(_BY_NAME.split(), "name") | {
    "hostAliases": "ip",
    "ownerReferences": "uid",
    "topologySpreadConstraints": "topologyKey",
    "volumeDevices": "devicePath",
    "volumeMounts": "mountPath",
}
_PORT_KEYS = {"containers": "containerPort", "initContainers": "containerPort", "spec": "port"}
_DIRECTIVE = "$patch"


def merge(obj: Object, patch: Object) -> Object | None:
    """None if the patch deletes the object."""
    group = Ref.of(obj).group
    merged: Object | None = _merge(obj, patch, ("", ""), keyed="." not in group or group.endswith(".k8s.io"))
    return merged


def _merge(old: Any, patch: Any, path: tuple[str, str], *, keyed: bool) -> Any:
    """`path` has the names of the field and of its parent."""
    if isinstance(patch, list):
        parent, name = path
        key = (_PORT_KEYS.get(parent) if name == "ports" else _KEYS.get(name)) if keyed else None
        items = [item for item in patch if item != {_DIRECTIVE: "replace"}]
        return _merge_list(old if isinstance(old, list) and items == patch else [], items, key, path) if key else items
    if not isinstance(patch, dict):
        return patch
    directive = patch.get(_DIRECTIVE, "merge")
    if directive not in ("merge", "replace", "delete"):
        raise InputError(f"{_DIRECTIVE} has an unknown value. Use merge, replace or delete.")
    if directive == "delete":
        return None
    merged = dict(old) if isinstance(old, dict) and directive == "merge" else {}
    for name, value in patch.items():
        if name.startswith(("$setElementOrder/", "$deleteFromPrimitiveList/", "$retainKeys")):
            raise InputError(f"{name} is not supported. Use a JSON patch.")
        if name != _DIRECTIVE:
            merged[name] = _merge(merged.get(name), value, (path[1], name), keyed=keyed)
            if merged[name] is None:
                del merged[name]
    return merged


def _merge_list(old: list[Any], patch: list[Any], key: str, path: tuple[str, str]) -> list[Any]:
    """The patch's items come first."""
    rest, merged = list(old), []
    for item in patch:
        if not isinstance(item, dict) or key not in item:
            raise InputError(f"an item of {path[1]} has no {key}. Add it.")
        same = next((other for other in rest if _is_same(other, item, key)), None)
        if same is not None:
            rest.remove(same)
        merged.append(_merge(same, item, path, keyed=True))
    return [item for item in merged if item is not None] + rest


def _is_same(old: Any, item: Object, key: str) -> bool:
    """One port may be listed for TCP and for UDP."""
    if not isinstance(old, dict) or old.get(key) != item[key]:
        return False
    return "protocol" not in item or old.get("protocol", "TCP") == item["protocol"]
