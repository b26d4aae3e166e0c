"""Try a finding on one stored object. Values can be secret, so an answer names places and never quotes them."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from clubhaul.crds.findings import Change, Each, Finding, Path
from clubhaul.crds.rules import passes
from clubhaul.digests import canonical
from clubhaul.documents import Object

_WHOLE_OBJECT = {
    Change.SCOPE: "it exists in the present scope",
    Change.KIND: "it exists under the present kind",
    Change.STORED_VERSION: "it may still be stored in that version",
}
_INTEGER_BITS = {"int32": 31, "int64": 63}
# Formats that JSON Schema and Kubernetes read alike.
_SHARED_FORMATS = {"date", "date-time", "ipv4", "ipv6", "uuid"}


def harm(finding: Finding, obj: Object) -> str:
    """Say how the change would hurt this object, or nothing if it would not."""
    if finding.change in _WHOLE_OBJECT:
        return _WHOLE_OBJECT[finding.change]
    if finding.change is Change.REQUIRED:
        name = finding.path[-1]
        for place, holder in _values(obj, finding.path[:-1]):
            if isinstance(holder, dict) and name not in holder:
                return f"it lacks {f'{place}.{name}'.removeprefix('.')}"
        return ""
    for place, value in _values(obj, finding.path):
        if how := _harm_to_value(finding, value):
            return f"{place.removeprefix('.') or 'it'} {how}"
    return ""


def _values(value: Any, path: Path, place: str = "") -> Iterator[tuple[str, Any]]:
    if not path:
        yield place, value
    elif path[0] is Each.ITEM:
        for index, item in enumerate(value if isinstance(value, list) else ()):
            yield from _values(item, path[1:], f"{place}[{index}]")
    elif isinstance(value, dict):
        for name in value if path[0] is Each.VALUE else [path[0]]:
            if name in value:
                yield from _values(value[name], path[1:], f"{place}.{name}")


def _harm_to_value(finding: Finding, value: Any) -> str:
    if finding.change is Change.NULLABLE:
        return "is null" if value is None else ""
    if value is None:
        return ""
    if finding.change is Change.REMOVED:
        return "" if _is_default(value, finding.before) else "is set, and would be lost"
    if finding.change is Change.PRUNED:
        lost = sorted(set(value) - set(finding.after["kept"])) if isinstance(value, dict) else []
        return f"would lose {', '.join(lost[:5])}" if lost else ""
    if finding.change is Change.UNIQUE:
        return "has items that repeat" if _repeats(value, finding.after["keys"]) else ""
    if finding.change is Change.RULE:
        valid = passes(finding.after["rule"], finding.after["schema"], value)
    else:
        valid = _meets(value, finding.after)
    if valid is None:
        return "is set, and Clubhaul cannot evaluate the new rule"
    return "" if valid else "would be invalid"


def _is_default(value: Any, schema: Object) -> bool:
    """The API server puts defaults back on every read, so nobody could remove one to let the upgrade pass."""
    default = schema.get("default")
    if default is None or not isinstance(value, dict) or not isinstance(default, dict):
        return default is not None and value == default
    members = schema.get("properties") or {}
    given = {name: members.get(name, {}) | {"default": member} for name, member in default.items()}
    return all(_is_default(member, given.get(name) or members.get(name) or {}) for name, member in value.items())


def _repeats(items: Any, keys: list[str]) -> bool:
    if not isinstance(items, list):
        return False
    seen = {canonical([i.get(key) for key in keys] if keys and isinstance(i, dict) else i) for i in items}
    return len(seen) < len(items)


def _meets(value: Any, keywords: Object) -> bool | None:
    """None when that cannot be told."""
    if form := keywords.get("format"):
        if form in _INTEGER_BITS:
            return not isinstance(value, int) or -(2 ** _INTEGER_BITS[form]) <= value < 2 ** _INTEGER_BITS[form]
        if form not in _SHARED_FORMATS:
            return None
    validator = _validator(json.dumps(keywords))
    return None if validator is None else bool(validator.is_valid(value))


@lru_cache(maxsize=256)
def _validator(keywords: str) -> Any:
    import jsonschema_rs

    def no_fetching(uri: str) -> Any:
        raise LookupError(uri)

    try:
        # Like Go's, this engine for patterns runs in linear time.
        return jsonschema_rs.Draft202012Validator(
            json.loads(keywords),
            validate_formats=True,
            pattern_options=jsonschema_rs.RegexOptions(),
            retriever=no_fetching,
        )
    except (ValueError, jsonschema_rs.ReferencingError):
        return None
