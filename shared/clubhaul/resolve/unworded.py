"""What a recorded choice says once its English is left out, under each version of the rules.

Choices are taken as JSON, so that one with a field that this release does not know still differs.
"""

import re
from collections.abc import Callable
from typing import Any

# Rules 1 recorded no terms. They are what is left of a cause without the words that release 0.1.0 put between them.
_WORDS_OF_RULES_1 = re.compile(
    "a|all|and|any|API|api|at|bundle|cel|channels?|constraint|down|from|is|its|label|more|namespaces|none|not|of|one"
    "|package|passes|rule|that|the|to|unreadable|version|with"
)
_TEXTS = ("subject", "detail", "other")


def content_of(choice: Any, rules: int) -> Any:
    if not isinstance(choice, dict):
        return choice
    told = _told_under_rules_1 if rules == 1 else _told
    found = {key: value for key, value in choice.items() if key != "reason"}
    found |= {key: _each(told, found[key]) for key in ("conflict", "warnings") if key in found}
    if "lost" in found:
        found["lost"] = _each(lambda loss: loss | {"causes": _each(told, loss.get("causes"))}, found["lost"])
    return found


def _each(change: Callable[[dict[str, Any]], Any], items: Any) -> Any:
    return [change(item) if isinstance(item, dict) else item for item in items] if isinstance(items, list) else items


def _told(cause: dict[str, Any]) -> dict[str, Any]:
    """A suggestion is advice, and no reason."""
    worded = ("suggestion", *(_TEXTS if "terms" in cause else ()))
    return {key: value for key, value in cause.items() if key not in worded}


def _told_under_rules_1(cause: dict[str, Any]) -> dict[str, Any]:
    # The detail of these two is an error's message.
    texts = _TEXTS[:1] if cause.get("kind") in ("unreadable", "bad-range") else _TEXTS
    terms = cause["terms"] if isinstance(cause.get("terms"), list) else [cause.get(key, "") for key in texts]
    words = re.findall(r"[^\s,;()]+", " ".join(map(str, terms)))
    return {"kind": cause.get("kind"), "terms": [word for word in words if not _WORDS_OF_RULES_1.fullmatch(word)]}
