"""Keep secrets out of a support archive. No Secret is read, so what is left is what people write elsewhere."""

import re
from typing import Any

from clubhaul.documents import Object
from clubhaul.documents.text import MASK, shown, without_login

# Below these keys people write anything. Only the shape stays.
_FREE = {"inline", "patch", "annotations"}
_DROPPED = {"managedFields", "inputs"}
# Below a free key, these only name other objects.
_HARMLESS = {"watchNamespace", "watchNamespaces", "clubhaul.dev/required-by", "clubhaul.dev/adopted-from"}
_ADDRESS = re.compile(r"\b[a-z][a-z0-9+]{1,10}://[^\s\"'\\]+", re.IGNORECASE)
_QUERY = re.compile(r"(?<=[\w/])\?[\w.%-]+=[^\s\"']*")
_LOGIN = re.compile(r"(?<![^\s\"'])[^\s\"':@]+:[^\s\"'@]+@[^\s\"']+")


def redacted(value: Any, *, free: bool = False) -> Any:
    if isinstance(value, dict):
        return {
            key: redacted(member, free=key not in _HARMLESS and (free or _is_free(key, value)))
            for key, member in value.items()
            if key not in _DROPPED
        }
    if isinstance(value, list):
        return [redacted(item, free=free) for item in value]
    if free and not isinstance(value, bool):
        return MASK
    if not isinstance(value, str):
        return value
    text = _ADDRESS.sub(lambda found: shown(found[0]), value)
    text = _QUERY.sub("", text)
    return _LOGIN.sub(lambda found: without_login(found[0]), text)


def _is_free(key: str, holder: Object) -> bool:
    # The value of a container's variable. That of a bundle's property has a type beside it.
    return key in _FREE or (key == "value" and "name" in holder)
