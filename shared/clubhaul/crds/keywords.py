"""Compare the rules that two schemas put on one value, leaving its members aside."""

import json
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from clubhaul.documents import Object

INT_OR_STRING = "x-kubernetes-int-or-string"
_ANY_TYPE = frozenset({"array", "boolean", "integer", "number", "object", "string"})
_MAX_SHOWN = 120
_WIDER_FORMATS = {("int32", "int64"), ("float", "double")}
_INT_OR_STRING_CHOICE = [{"type": "integer"}, {"type": "string"}]

# What to say, and the new keywords that a stored value must meet.
Tightening = tuple[str, Object]


def types_of(schema: Object) -> frozenset[str]:
    if schema.get(INT_OR_STRING):
        return frozenset({"integer", "string"})
    if schema.get("type") == "number":
        return frozenset({"integer", "number"})
    return frozenset({schema["type"]}) if schema.get("type") else _ANY_TYPE


def type_name(schema: Object) -> str:
    return "integer or string" if schema.get(INT_OR_STRING) else str(schema.get("type") or "anything")


def tightenings(old: Object, new: Object) -> Iterator[Tightening]:
    for compare in (_enum, _bounds, _sizes, _text, _choices):
        yield from compare(old, new)


def added_rules(old: Object, new: Object) -> Iterator[Object]:
    """CEL rules that are new or reworded. A changed message or layout is no change."""

    def meaning(rule: Object) -> tuple[str, bool]:
        return " ".join(rule["rule"].split()), bool(rule.get("optionalOldSelf"))

    known = {meaning(rule) for rule in old.get("x-kubernetes-validations") or ()}
    return (rule for rule in new.get("x-kubernetes-validations") or () if meaning(rule) not in known)


def unique_by(schema: Object) -> frozenset[str] | None:
    """The keys that tell a list's items apart: none of them for a set, and None when items may repeat."""
    kind = schema.get("x-kubernetes-list-type")
    if kind == "map":
        return frozenset(schema.get("x-kubernetes-list-map-keys") or ())
    return frozenset() if kind == "set" else None


def brief(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _MAX_SHOWN else f"{text[:_MAX_SHOWN]}..."


def _enum(old: Object, new: Object) -> Iterator[Tightening]:
    if not (allowed := new.get("enum")):
        return
    if not old.get("enum"):
        yield f"an enum is added, {brief(allowed)}", {"enum": allowed}
    elif gone := [value for value in old["enum"] if value not in allowed]:
        yield f"the enum loses {brief(gone)}", {"enum": allowed}


def _bounds(old: Object, new: Object) -> Iterator[Tightening]:
    for key, flag, sign in (("minimum", "exclusiveMinimum", 1), ("maximum", "exclusiveMaximum", -1)):
        if new.get(key) is None:
            continue
        before, after = (_edge(schema, key, flag, sign, old.get("type") == "integer") for schema in (old, new))
        if after > before:
            limit = f"{new[key]}{' (exclusive)' if new.get(flag) else ''}"
            yield _tightened(key, old.get(key), limit), {flag if new.get(flag) else key: new[key]}
    step, old_step = new.get("multipleOf"), old.get("multipleOf") or (1 if old.get("type") == "integer" else None)
    if step and not (old_step and Fraction(str(old_step)) % Fraction(str(step)) == 0):
        yield _tightened("multipleOf", old.get("multipleOf"), step), {"multipleOf": step}


def _edge(schema: Object, key: str, flag: str, sign: int, whole: bool) -> tuple[float, bool]:
    """A bound as a pair that is greater when the bound is tighter."""
    if schema.get(key) is None:
        return float("-inf"), False
    value, exclusive = sign * (schema[key] + 0), bool(schema.get(flag))
    if whole:
        return (value // 1 + 1 if exclusive else -(-value // 1)), False
    return value, exclusive


def _sizes(old: Object, new: Object) -> Iterator[Tightening]:
    for noun in ("Length", "Items", "Properties"):
        low, high = f"min{noun}", f"max{noun}"
        if (new.get(low) or 0) > (old.get(low) or 0):
            yield _tightened(low, old.get(low), new[low]), {low: new[low]}
        if new.get(high) is not None and (old.get(high) is None or new[high] < old[high]):
            yield _tightened(high, old.get(high), new[high]), {high: new[high]}


def _text(old: Object, new: Object) -> Iterator[Tightening]:
    for key in ("pattern", "format"):
        before, after = old.get(key), new.get(key)
        if after and after != before and not (key == "format" and (before, after) in _WIDER_FORMATS):
            yield f"the {key} {'changes to' if before else 'is added,'} {brief(after)}", {key: after}


def _choices(old: Object, new: Object) -> Iterator[Tightening]:
    for key in ("allOf", "anyOf", "oneOf", "not"):
        before, after = old.get(key), new.get(key)
        if not after or after == before or after in (_INT_OR_STRING_CHOICE, [{"anyOf": _INT_OR_STRING_CHOICE}]):
            continue
        if not before or not _looser(key, before, after, old):
            yield f"{key} {'changes' if before else 'is added'}", {key: after}


def _looser(key: str, before: Any, after: Any, old: Object) -> bool:
    if key == "allOf":
        return all(part in before for part in after)
    if key == "not" or not all(part in after for part in before):
        return False
    # A further choice in oneOf can make an object match twice, unless it asks for a field that no object has yet.
    added = (part for part in after if part not in before)
    return key == "anyOf" or all(set(part.get("required") or ()) - set(old.get("properties") or ()) for part in added)


def _tightened(key: str, before: Any, after: Any) -> str:
    return f"{key} {after} is added" if before is None else f"{key} tightens from {before} to {after}"
