"""Compare a manifest with the live object that was made from it, and write one that changes nothing."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from clubhaul.differences import Path, field_name
from clubhaul.documents import Object, at
from clubhaul.install.ownership import HOLD_KEYS, as_stored
from clubhaul.render.manifests import kind_of

_FACTORS = {"": Decimal(1), "m": Decimal("0.001")}
_FACTORS |= {unit: Decimal(1000**power) for power, unit in enumerate("kMGTP", 1)}
_FACTORS |= {f"{unit}i": Decimal(1024**power) for power, unit in enumerate("KMGTP", 1)}
_QUANTITY = re.compile(rf"(\d*\.?\d+)({'|'.join(_FACTORS)})")
# Its default follows the tag of the first image, so dropping it could start a rollout.
_STICKY = "imagePullPolicy"


def differing(obj: Object, live: Object) -> list[str]:
    """The fields that `obj` sets and the live object has otherwise."""
    return list(map(field_name, _differing(as_stored(obj), live, ())))


def _differing(wanted: Any, live: Any, path: Path) -> Iterator[Path]:
    if isinstance(wanted, dict) and isinstance(live, dict):
        for key, value in wanted.items():
            yield from _differing(value, live.get(key), (*path, key))
    elif isinstance(wanted, list) and isinstance(live, list) and len(wanted) == len(live):
        for index, (value, held) in enumerate(zip(wanted, live, strict=True)):
            yield from _differing(value, held, (*path, index))
    elif wanted != live and not _is_empty(wanted) and ("resources" not in path or _amount(wanted) != _amount(live)):
        yield path


def as_live(obj: Object, live: Object) -> Object:
    """The fields that `obj` sets, with the values that they have now."""
    obj = as_stored(obj)
    kept: Object = _as_live(obj, live)
    for part in ("data", "binaryData") if kind_of(obj) in HOLD_KEYS else ():
        # A key that is shipped empty is left to whoever fills it in.
        if placeholders := {key: "" for key, value in (obj.get(part) or {}).items() if not value}:
            kept[part] = kept.get(part, {}) | placeholders
    return kept | {"metadata": kept["metadata"] | {"namespace": at(obj, "metadata", "namespace") or ""}}


def _as_live(wanted: Any, live: Any) -> Any:
    if isinstance(wanted, dict) and isinstance(live, dict):
        kept = {key: live[key] for key in (_STICKY,) if key in live and "image" in wanted}
        for key, value in wanted.items():
            if key not in live:
                kept |= {key: value} if _is_empty(value) else {}
            elif value not in (None, "") or not live[key]:
                kept[key] = _as_live(value, live[key])
        return kept
    if isinstance(wanted, list) and isinstance(live, list) and all(names := [at(item, "name") for item in wanted]):
        items = dict(zip(names, wanted, strict=True))
        return [_as_live(items.get(at(item, "name")), item) for item in live]
    return live


def _is_empty(value: Any) -> bool:
    """The API server does not store most of these."""
    return all(map(_is_empty, value.values())) if isinstance(value, dict) else not value


def _amount(value: Any) -> object:
    return Decimal(found[1]) * _FACTORS[found[2]] if (found := _QUANTITY.fullmatch(str(value))) else value
