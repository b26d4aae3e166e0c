"""The fields that a bundle sets and others may change: by `ignoreFields`, by scaling, or by filling a placeholder."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any

from clubhaul.api.extension import IgnoreFields
from clubhaul.documents import Object
from clubhaul.install.ownership import (
    HOLD_KEYS,
    is_foreign,
    keys_set_by,
    owned,
    owner_of,
)
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.render.manifests import kind_of

Path = tuple[str, ...]
_ABSENT = object()


async def ignored_paths(
    kube: Kube, obj: Object, live: Object | None, rules: Iterable[IgnoreFields], filled: Iterable[str]
) -> list[Path]:
    """`filled` names the keys whose placeholders have been filled in."""
    if live is None:
        return []
    ref = Ref.of(obj)
    has = {"group": ref.group, "kind": ref.kind, "name": ref.name, "namespace": ref.namespace}
    pointers = (p for rule in rules if rule.target.to_object().items() <= has.items() for p in rule.paths)
    paths = [tuple(step.replace("~1", "/").replace("~0", "~") for step in p.split("/")[1:]) for p in pointers]
    paths += [(field, key) for field in ("data", "binaryData") for key in filled if key in (obj.get(field) or ())]
    return [*paths, ("spec", "replicas")] if await _is_scaled(kube, obj, live) else paths


def filled_keys(obj: Object, live: Object | None, before: Iterable[str]) -> list[str]:
    """A key that is shipped empty is a placeholder. Once filled, it stays a person's, whatever later releases ship."""
    if live is None or kind_of(obj) not in HOLD_KEYS:
        return []
    shipped, held = _keys(obj), _keys(live)
    # A value that only we have set is an earlier release's, and not a person's.
    theirs = {
        key for entry in live["metadata"].get("managedFields") or () if is_foreign(entry) for key in keys_set_by(entry)
    }
    return sorted(key for key in {*before, *(k for k in theirs if k in shipped and not shipped[k])} if held.get(key))


def others_keys(obj: Object, live: Object, ignored: Sequence[Path]) -> Object:
    """The part of a ConfigMap's or Secret's data that applying `obj` would leave as it is."""
    entries = live["metadata"].get("managedFields") or ()
    ours = {key for entry in entries if not is_foreign(entry) for key in keys_set_by(entry)}
    ours -= {key for entry in entries if is_foreign(entry) for key in keys_set_by(entry)}
    found: Object = {}
    for part in ("data", "binaryData"):
        for key, value in (live.get(part) or {}).items():
            if key not in {*ours, *_keys(obj)} or {(part,), (part, key)}.intersection(ignored):
                found.setdefault(part, {})[key] = value
    return found


def with_live(obj: Object, live: Object | None, paths: Sequence[Path]) -> Object:
    """What to send so that these fields stay as they are. The server refuses it if they change meanwhile."""
    if not live or not paths:
        return obj
    sent = deepcopy(obj)
    for path in paths:
        _put(sent, path, _get(live, path))
    sent = owned(sent, owner_of(obj) or "")
    sent["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
    return sent


def without(value: Object, paths: Sequence[Path]) -> Object:
    value = deepcopy(value) if paths else value
    for path in paths:
        _put(value, path, _ABSENT)
    return value


async def _is_scaled(kube: Kube, obj: Object, live: Object) -> bool:
    """A person's `kubectl scale` is drift, unless an autoscaler has the workload anyway."""
    shipped = _get(obj, ("spec", "replicas"))
    if shipped is _ABSENT or shipped == _get(live, ("spec", "replicas")):
        return False
    scalers = (e["manager"] for e in live["metadata"].get("managedFields") or () if e.get("subresource") == "scale")
    if any(not manager.startswith("kubectl") for manager in scalers):
        return bool(shipped)
    try:
        autoscalers = await kube.items(Ref("autoscaling/v2", "HorizontalPodAutoscaler", "", Ref.of(obj).namespace))
    except KubeError as error:
        if error.status != 403:
            raise
        return False
    targets = [(a["spec"]["scaleTargetRef"]["kind"], a["spec"]["scaleTargetRef"]["name"]) for a in autoscalers]
    # An autoscaler does not start a workload that has no pods, nor may it wake one that is meant to idle.
    return (obj["kind"], obj["metadata"]["name"]) in targets and bool(shipped and live["spec"].get("replicas"))


def _keys(obj: Object) -> Object:
    return {**(obj.get("data") or {}), **(obj.get("binaryData") or {})}


def _get(value: Any, path: Path) -> Any:
    for step in path:
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            value = value.get(step, _ABSENT) if isinstance(value, dict) else _ABSENT
    return value


def _put(obj: Object, path: Path, value: Any) -> None:
    holder, last = _get(obj, path[:-1]), path[-1]
    if isinstance(holder, list) and _get(holder, (last,)) is not _ABSENT:
        holder[int(last) : int(last) + 1] = [] if value is _ABSENT else [value]
    elif isinstance(holder, dict) and value is _ABSENT:
        holder.pop(last, None)
    elif isinstance(holder, dict):
        holder[last] = value
