"""`install.patches`, as Kustomize reads them. No message quotes a value, since an object may be a Secret."""

import re
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any, NamedTuple

import jsonpatch
import jsonpointer
from pydantic_core import SchemaError, SchemaValidator, core_schema

from clubhaul.api.extension import Patch, PatchTarget
from clubhaul.api.ref import Ref
from clubhaul.documents import Object, UnreadableError, parse_documents
from clubhaul.errors import ConfigError, InputError
from clubhaul.install.diff import change_of
from clubhaul.resolve.selectors import matches

_REQUIREMENT = re.compile(
    r"\s*(?:!\s*(?P<absent>[\w./-]+)|(?P<key>[\w./-]+)"
    r"(?:\s*(?P<sign>==?|!=)\s*(?P<value>[^\s,()=!]*)|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?)\s*"
)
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
# What each needs beside its path.
_OPERATIONS = {
    "add": ["value"],
    "remove": [],
    "replace": ["value"],
    "move": ["from"],
    "copy": ["from"],
    "test": ["value"],
}
_POINTER = re.compile(r"(/([^~/]|~[01])*)*")


class Patched(NamedTuple):
    objects: list[Object]
    # What each patch did, for the diff, and those that matched nothing, for `status.skipped`.
    report: list[str]
    unmatched: list[str]


def apply_patches(objects: list[Object], patches: Sequence[Patch], namespace: str) -> Patched:
    """An object that names no namespace matches as if it were in `namespace`."""
    report, unmatched = [], []
    for number, patch in enumerate(patches):
        label = f"install.patches[{number}]"
        try:
            for target, body in _parts(patch):
                pairs = [(obj, _patched(obj, body) if _selects(target, obj, namespace) else obj) for obj in objects]
                done = [f"{label} {_outcome(old, new)}" for old, new in pairs if new is not old]
                if not done:
                    wanted = ", ".join(f"{key} {value}" for key, value in target.to_object().items())
                    unmatched.append(f"{label}: it matches no object ({wanted})")
                report += done or unmatched[-1:]
                objects = [new for _, new in pairs if new is not None]
        except InputError as error:
            raise ConfigError(f"{label} cannot be applied: {error}") from None
    return Patched(objects, report, unmatched)


def _outcome(old: Object, new: Object | None) -> str:
    if new is None:
        return f"leaves out {Ref.of(old)}"
    return f"changes {change}" if (change := change_of(old, new)) else f"changes nothing in {Ref.of(old)}"


def _parts(patch: Patch) -> list[tuple[PatchTarget, Any]]:
    """The operations of a JSON patch are read as documents, and so are several strategic-merge patches."""
    try:
        bodies = [document.value for document in parse_documents(patch.patch.encode(), "patch")]
    except UnreadableError as error:
        # The rest of the message may quote the text.
        raise InputError(f"{str(error).partition(': ')[0]} cannot be read. Correct the YAML.") from None
    if not bodies or not all(isinstance(body, dict) for body in bodies):
        raise InputError("it is neither a mapping to merge nor a list of operations. Write one of them.")
    if any({"op", "path"} & body.keys() for body in bodies):
        bodies = [bodies]
    return [(patch.target or _named_by(body), body) for body in bodies]


def _named_by(body: Any) -> PatchTarget:
    metadata = body.get("metadata") if isinstance(body, dict) else None
    if not isinstance(metadata, dict) or not metadata.get("name") or not body.get("kind"):
        raise InputError("it needs a target, or a kind and a metadata.name of its own. Add them.")
    group, _, version = str(body.get("apiVersion") or "").rpartition("/")
    named = {"group": group, "version": version, "kind": body["kind"]}
    named |= {key: metadata.get(key) for key in ("name", "namespace")}
    return PatchTarget.model_validate({key: str(value).replace(".", r"\.") for key, value in named.items() if value})


def _selects(target: PatchTarget, obj: Object, namespace: str) -> bool:
    ref, metadata = Ref.of(obj), obj["metadata"]
    patterns = (
        (target.kind, ref.kind),
        (target.name, ref.name),
        (target.group, ref.group),
        (target.version, ref.api_version.rpartition("/")[2]),
        (target.namespace, ref.namespace or namespace),
    )
    selectors = ((target.label_selector, "labels"), (target.annotation_selector, "annotations"))
    return all(_is_match(pattern, text) for pattern, text in patterns if pattern) and all(
        matches(_selector(text), metadata.get(part) or {}) for text, part in selectors if text
    )


def _is_match(pattern: str, text: str) -> bool:
    """This engine takes linear time, as Go's does. With Python's, one pattern could stall every extension."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=f"^(?:{pattern})$")).isinstance_python(text)
    except SchemaError:
        raise InputError(f"{pattern!r} in its target is no regular expression. Correct it.") from None


def _selector(text: str) -> Object:
    expressions = []
    for part in re.split(r",(?![^()]*\))", text):
        if not (found := _REQUIREMENT.fullmatch(part)):
            raise InputError(f"{text!r} in its target is no selector. Write it like app=web,tier in (a,b).")
        values = [found["value"]] if found["sign"] else [value.strip() for value in (found["values"] or "").split(",")]
        operators = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", None: "Exists"}
        operator = "DoesNotExist" if found["absent"] else operators[found["sign"] or found["word"]]
        expressions.append({"key": found["absent"] or found["key"], "operator": operator, "values": values})
    return {"matchExpressions": expressions}


def _patched(obj: Object, body: Any) -> Object | None:
    ref = Ref.of(obj)
    if isinstance(body, dict):
        # Under a target, the kind and name that a patch gives itself are only there for form's sake.
        changes = {key: value for key, value in body.items() if key not in ("apiVersion", "kind")}
        if isinstance(metadata := changes.get("metadata"), dict):
            changes["metadata"] = {key: value for key, value in metadata.items() if key not in ("name", "namespace")}
        if (new := merge(obj, changes)) is None:
            return None
    else:
        new = deepcopy(obj)
        for place, operation in enumerate(body, 1):
            try:
                new = jsonpatch.apply_patch(new, [deepcopy(operation)], in_place=True)
            except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, TypeError, ValueError):
                said = f"its operation {place} ({operation.get('op')} {operation.get('path')})"
                if lack := _malformed(operation):
                    raise InputError(f"{said} is malformed: {lack}. Correct it.") from None
                raise InputError(f"{said} does not fit {ref}, {_misfit(operation, new)}. Correct it.") from None
    with suppress(KeyError, TypeError):
        if Ref.of(new) == ref and all(
            isinstance(new["metadata"].get(k) or {}, dict) for k in ("labels", "annotations")
        ):
            return new
    raise InputError(f"it would change the kind, name or namespace of {ref}, or break its metadata. Leave those alone.")


def _malformed(operation: Object) -> str:
    if (needed := _OPERATIONS.get(str(operation.get("op")))) is None:
        return f"op must be one of {', '.join(_OPERATIONS)}"
    for key in ("path", *needed):
        if key not in operation:
            return f"it has no {key}"
        if key != "value" and not (isinstance(operation[key], str) and _POINTER.fullmatch(operation[key])):
            return f"its {key} must begin with /, and write / in a name as ~1 and ~ as ~0"
    return ""


def _misfit(operation: Object, obj: Object) -> str:
    for key in ("from", "path"):
        steps = str(operation.get(key) or "").split("/")
        last = len(steps) - (key == "path" and operation["op"] in ("add", "copy", "move"))
        for pointer in ("/".join(steps[:end]) for end in range(2, last + 1)):
            if jsonpointer.resolve_pointer(obj, pointer, obj) is obj:
                return f"which has no {pointer}"
    return "which has another value there" if operation["op"] == "test" else "where nothing can go at that place"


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
