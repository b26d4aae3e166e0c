"""Try a CRD's CEL rule on a stored value, as the API server would on an update that changes nothing.

Only standard CEL is known here. A rule that uses Kubernetes' own libraries or typed strings gives no answer.
"""

import re
from functools import lru_cache
from typing import Any

from clubhaul.documents import Object

_MAX_LENGTH = 4096
# Kubernetes hands CEL these as timestamps, durations and bytes.
_TYPED_FORMATS = {"byte", "date", "date-time", "duration"}
_RESERVED = re.compile(
    "true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|"
    "void|while"
)
_ESCAPES = (("__", "__underscores__"), (".", "__dot__"), ("-", "__dash__"), ("/", "__slash__"))
_ONLY_FORBIDS_CHANGE = ("self==oldSelf", "oldSelf==self")


class _UnknownError(Exception):
    pass


def passes(rule: Object, schema: Object, value: Any) -> bool | None:
    """None when that cannot be told."""
    text = rule["rule"]
    if rule.get("optionalOldSelf"):
        return None
    if "".join(text.split()) in _ONLY_FORBIDS_CHANGE:
        return True
    if (program := _compile(text)) is None:
        return None
    try:
        seen = _as_seen(value, schema, text)
        answer = program.eval(data={"self": seen, "oldSelf": seen}).value()
    except (_UnknownError, OverflowError, RuntimeError, TypeError):
        return None
    return answer if isinstance(answer, bool) else None


@lru_cache(maxsize=256)
def _compile(text: str) -> Any:
    from cel_expr_python import cel

    # The runtime limits iterations, but not the size of what a loop builds.
    if len(text) > _MAX_LENGTH or ("+" in text and "map" in text):
        return None
    try:
        return cel.NewEnv(variables={"self": cel.Type.DYN, "oldSelf": cel.Type.DYN}).compile(text)
    except (RuntimeError, TypeError):
        return None


def _as_seen(value: Any, schema: Object, rule: str) -> Any:
    """The value after defaulting, with the types and the field names that CEL gets."""
    if isinstance(value, list):
        return [_as_seen(item, schema.get("items") or {}, rule) for item in value]
    if isinstance(value, dict) and isinstance(rest := schema.get("additionalProperties"), dict):
        return {key: _as_seen(member, rest, rule) for key, member in value.items()}
    if isinstance(value, dict):
        known = schema.get("properties") or {}
        defaults = {name: member["default"] for name, member in known.items() if "default" in member}
        seen = {name: member for name, member in (defaults | value).items() if member is not None}
        # A field that the rule does not name needs no translation.
        for name in list(seen):
            for spelling in (s for s in (_escaped(name), name) if s in rule):
                seen[spelling] = _as_seen(seen[name], known.get(name) or {}, rule)
        return seen
    if schema.get("format") in _TYPED_FORMATS and isinstance(value, str):
        raise _UnknownError
    return float(value) if schema.get("type") == "number" and isinstance(value, int) else value


def _escaped(name: str) -> str:
    if _RESERVED.fullmatch(name):
        return f"__{name}__"
    for plain, escaped in _ESCAPES:
        name = name.replace(plain, escaped)
    return name
