"""Write one object, also where the API server will not change the live one as it stands."""

import json
import re
from collections.abc import Awaitable, Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import chain
from typing import Any

from clubhaul.documents import Object, at, mapping_at
from clubhaul.install.ownership import HOLD_KEYS
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.render.manifests import RBAC, asks_to_be_kept, kind_of
from clubhaul_applier.apply.ignored import Path, others_keys, with_live
from clubhaul_applier.apply.managed_fields import Field, claimed, fields_of, former_fields
from clubhaul_applier.apply.sanitize import send
from clubhaul_applier.pivot.faults import FaultError

_IMMUTABLE = re.compile(r"is immutable|cannot change roleRef|may not (be )?change|updates to statefulset spec")
# Kinds that hold no data of their own, so that deleting one to change it loses nothing.
_REPLACEABLE = {
    *(("apps", kind) for kind in ("Deployment", "DaemonSet", "StatefulSet", "ReplicaSet")),
    *((RBAC, kind) for kind in ("RoleBinding", "ClusterRoleBinding")),
    *(("storage.k8s.io", kind) for kind in ("StorageClass", "CSIDriver")),
    ("", "Service"),
    ("batch", "Job"),
    ("networking.k8s.io", "IngressClass"),
    ("node.k8s.io", "RuntimeClass"),
    ("scheduling.k8s.io", "PriorityClass"),
}
# Their fields have nothing to do with each other, unlike those of a probe, a volume or a variable.
_BROAD = {"", "metadata", "spec", "containers", "initContainers"}
# The manager of the keys that others had put into an object before it was replaced. They are still not ours.
_HEIR = "kept-by-clubhaul"
# Stores those keys, before the object is deleted.
Carry = Callable[[Object], Awaitable[None]]


async def write(
    kube: Kube, obj: Object, live: Object | None, ignored: list[Path], carry: Carry, *, lenient: bool
) -> tuple[Object, list[str]]:
    """Returns the object as the server holds it, and what was left out."""
    obj = with_live(_with_account(obj, live, kube.manager), live, ignored)
    if not (live and _stays_headless(obj, live)):
        try:
            return await send(kube, obj, lenient=lenient)
        except KubeError as error:
            if not live or not (must_replace(live, error) or leftovers(obj, live, error)):
                raise
            if not must_replace(live, error):
                places = range(len(live["metadata"].get("managedFields") or ()))
                await claim(kube, live, dict.fromkeys(places, leftovers(obj, live, error)))
                return await send(kube, _unconditional(obj), lenient=lenient)
    await carry(carried := _to_carry(obj, live, ignored))
    # A key that is filled in meanwhile must not be lost.
    version = live["metadata"]["resourceVersion"] if kind_of(live) in HOLD_KEYS else None
    await kube.delete(Ref.of(live), uid=live["metadata"]["uid"], version=version)
    return await send(kube, with_carried(_unconditional(obj), carried), lenient=lenient)


async def is_new(kube: Kube, obj: Object, *, lenient: bool) -> bool:
    """Whether a dry run shows that the object does not exist. Raises if such an object would be refused."""
    try:
        return not (await send(kube, obj, lenient=lenient, dry_run=True))[0]["metadata"].get("resourceVersion")
    except KubeError:
        if await kube.get(Ref.of(obj), metadata_only=True):
            return False
        raise


async def try_out(kube: Kube, obj: Object, live: Object | None, ignored: list[Path], *, lenient: bool) -> None:
    """Raise what `write` would raise, as far as a dry run can show it."""
    sent = _unconditional(with_live(obj, live, ignored))
    try:
        await send(kube, sent, lenient=lenient, dry_run=True)
    except KubeError as error:
        if not live:
            raise
        former = _may_be_mended(error) and former_fields(obj, live, kube.manager, ignored)
        if must_replace(live, error):
            sent = with_carried(sent, _to_carry(sent, live, ignored))
        elif not former and not leftovers(sent, live, error):
            raise
        await _try_as_new(kube, sent)


async def claim(kube: Kube, live: Object, fields: dict[int, set[Field]]) -> Object:
    metadata = {"managedFields": claimed(live, fields, kube.manager)}
    return await kube.patch(
        Ref.of(live), {"metadata": metadata | {"resourceVersion": live["metadata"]["resourceVersion"]}}
    )


def with_carried(obj: Object, carried: Object) -> Object:
    return obj | {part: (obj.get(part) or {}) | keys for part, keys in carried.items()}


async def give_back(kube: Kube, live: Object, carried: Object) -> Object:
    """Mark the carried keys as someone else's again, so that no later apply or prune removes them."""
    held = {part: {k: v for k, v in (live.get(part) or {}).items() if k in keys} for part, keys in carried.items()}
    return await replace(kube, manager=_HEIR).apply(Ref.of(live).stub() | held)


def must_replace(live: Object, error: KubeError) -> bool:
    """Whether a refused change can be made by deleting the object first."""
    if error.status != 422 or not _IMMUTABLE.search(error.said) or asks_to_be_kept(live):
        return False
    retention = (live.get("spec") or {}).get("persistentVolumeClaimRetentionPolicy") or {}
    return kind_of(live) in (*_REPLACEABLE, *HOLD_KEYS) and retention.get("whenDeleted") != "Delete"


def _to_carry(obj: Object, live: Object, ignored: list[Path]) -> Object:
    """The keys that the replacement inherits. Raises if a Secret's value would be lost all the same."""
    carried = others_keys(obj, live, ignored) if kind_of(live) in HOLD_KEYS else {}
    # The values of another Secret could as well be changed without replacing it.
    frozen = live.get("data") or {} if kind_of(live) == ("", "Secret") and live.get("immutable") else {}
    after = with_carried(obj, carried).get("data") or {}
    if lost := sorted(key for key, value in frozen.items() if value and after.get(key) != value):
        raise FaultError(
            f"{Ref.of(live)} is immutable, and replacing it would lose the value of {', '.join(lost)}. To keep that, "
            f"list /data/{lost[0]} in spec.install.ignoreFields. To lose it, delete the Secret."
        )
    return carried


async def _try_as_new(kube: Kube, obj: Object) -> None:
    """The server validates an object before it finds that the name is taken."""
    try:
        await kube.create(obj, dry_run=True)
    except KubeError as error:
        # The live one holds its name, its share of a quota, and a Service's address and ports.
        if error.status != 409 and not re.search("exceeded quota|already allocated", error.said):
            raise


def _may_be_mended(error: KubeError) -> bool:
    """Whether removing fields could help."""
    stored = any(field.startswith("status.") for field in error.invalid_fields)
    return error.status == 422 and bool(error.invalid_fields) and not stored and not _IMMUTABLE.search(error.said)


def leftovers(obj: Object, live: Object, error: KubeError) -> set[Field]:
    """The live fields that make `obj` invalid, and that it does not set: defaults, or what someone else set.

    The server may name such a field, as `rollingUpdate` beside `type: Recreate`, or name ours beside it.
    """
    sets = [entry.get("fieldsV1") or {} for entry in live["metadata"].get("managedFields") or ()]
    named = (re.findall(r"[^.\[\]]+", field) for field in error.invalid_fields) if _may_be_mended(error) else ()
    return {path for steps in named for path in _leftovers(obj, live, sets, steps, "")}


def _leftovers(ours: Any, live: Any, sets: list[Object], steps: list[str], parent: str) -> Iterator[Field]:
    step, rest, inner = steps[0], steps[1:], None
    if isinstance(ours, dict) and isinstance(live, dict):
        if step in live and step not in ours:
            yield (f"f:{step}",)
        elif not rest and parent not in _BROAD:
            yield from ((f"f:{key}",) for key in live if key not in ours)
        inner = f"f:{step}", ours.get(step), live.get(step), step
    elif isinstance(ours, list) and isinstance(live, list) and step.isdigit() and int(step) < len(ours):
        keys = (key for fields in sets for key in fields if _is_item(key, ours[int(step)]))
        if key := next(keys, None):
            inner = key, ours[int(step)], next((item for item in live if _is_item(key, item)), None), parent
    if inner and rest:
        key, ours, live, parent = inner
        yield from ((key, *path) for path in _leftovers(ours, live, [s.get(key, {}) for s in sets], rest, parent))


def _is_item(key: str, item: Any) -> bool:
    """Whether a key of managed fields names this list item. A part that the item leaves out has its default."""
    named = json.loads(key[2:]) if key.startswith("k:") and isinstance(item, dict) else {}
    return bool(given := [name for name in named if name in item]) and all(item[name] == named[name] for name in given)


def _with_account(obj: Object, live: Object | None, manager: str) -> Object:
    """The server copies a pod's account into a second field, and back from there when the first is left out."""
    if not live or kind_of(obj)[0] not in ("apps", "batch"):
        return obj
    for field in chain.from_iterable(fields_of(live, manager).values()):
        if field[-2:] in (("f:spec", "f:serviceAccountName"), ("f:spec", "f:serviceAccount")):
            path = [step[2:] for step in field[:-1]]
            pod = mapping_at(sent := deepcopy(obj), *path)
            account = pod.get("serviceAccount") or ""
            if not pod.get("serviceAccountName") and account != (at(live, *path, "serviceAccountName") or ""):
                pod.update(serviceAccountName=account, serviceAccount=account)
                return sent
    return obj


def _stays_headless(obj: Object, live: Object) -> bool:
    """The server keeps a Service's clusterIP when the manifest no longer has one, and says nothing."""
    if kind_of(obj) != ("", "Service") or (spec := obj.get("spec") or {}).get("type") == "ExternalName":
        return False
    return live["spec"].get("clusterIP") == "None" and not (spec.get("clusterIP") or spec.get("clusterIPs"))


def _unconditional(obj: Object) -> Object:
    return obj | {"metadata": {key: value for key, value in obj["metadata"].items() if key != "resourceVersion"}}
