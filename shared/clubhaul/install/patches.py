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
from clubhaul.install.strategic_merge import merge
from clubhaul.resolve.selectors import matches

_REQUIREMENT = re.compile(
    r"\s*(?:!\s*(?P<absent>[\w./-]+)|(?P<key>[\w./-]+)"
    r"(?:\s*(?P<sign>==?|!=)\s*(?P<value>[^\s,()=!]*)|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?)\s*"
)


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
                said = f" ({operation.get('op')} {operation.get('path')})"
                raise InputError(
                    f"its operation {place}{said} is malformed, or does not fit {ref}. Correct it."
                ) from None
    with suppress(KeyError, TypeError):
        if Ref.of(new) == ref and all(
            isinstance(new["metadata"].get(k) or {}, dict) for k in ("labels", "annotations")
        ):
            return new
    raise InputError(f"it would change the kind, name or namespace of {ref}, or break its metadata. Leave those alone.")
