"""Published registry+v1 bundles have slips that OLM v0 never noticed, because it decodes them into Go types.

Server-side apply refuses an unknown field or a repeated list key, so they are taken out where the server points.
"""

import json
import re
from copy import deepcopy
from typing import Any

from clubhaul.documents import Object
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.render.manifests import kind_of
from clubhaul_applier.prepare.scope import defined_kinds

_SLIP = re.compile(
    r"(?:^|\s)(\.[^\n]*?): (?:field not declared in schema|duplicate entries for key (\[[^\n]*\]))", re.M
)
_KEY = re.compile(r'(\w+)=("(?:[^"\\]|\\.)*"|[^,\]]+)')
_STEP = re.compile(r'\[((?:"(?:[^"\\]|\\.)*"|[^\]"])*)\]')
_ROUNDS = 20
_MALFORMED = "failed to create typed patch object"
_BUILT_IN = {
    *("ConfigMap", "Secret", "Service", "ServiceAccount", "NetworkPolicy"),
    *("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"),
}


async def send(kube: Kube, obj: Object, *, lenient: bool, dry_run: bool = False) -> tuple[Object, list[str]]:
    """Apply an object. Returns it as the server holds it, and what was left out."""
    dropped: list[str] = []
    for _ in range(_ROUNDS if lenient else 0):
        try:
            return await kube.apply(obj, dry_run=dry_run), dropped
        except KubeError as error:
            obj, found = without_slips(obj, error.said)
            if not found:
                raise
            dropped += found
    return await kube.apply(obj, dry_run=dry_run), dropped


def is_malformed(error: KubeError) -> bool:
    """Server-side apply answers a field of the wrong type or name with a bare 500, so only its words tell it apart."""
    return error.status == 500 and _MALFORMED in error.said


def stray_samples(objects: list[Object]) -> set[Ref]:
    """Objects of the bundle's own CRDs that are named like a built-in kind.

    Bundle tools and OLM v0 go by the kind's name alone, so these were packed by mistake and never validated.
    """
    defined = defined_kinds(objects)
    return {Ref.of(obj) for obj in objects if kind_of(obj) in defined and obj["kind"] in _BUILT_IN}


def without_slips(obj: Object, refusal: str) -> tuple[Object, list[str]]:
    slips = _SLIP.findall(refusal) if _MALFORMED in refusal else []
    obj, dropped = deepcopy(obj) if slips else obj, []
    for path, repeated in slips:
        holder, key = _locate(obj, path)
        if holder is not None and not repeated:
            del holder[key]
            dropped.append(f"the unknown field {path[1:]}")
        elif holder is not None and len(places := _matching(holder[key], repeated)) > 1:
            # As in a container's environment, the last one counts.
            holder[key] = [item for place, item in enumerate(holder[key]) if place not in places[:-1]]
            dropped.append(f"a repeat of {path[1:]}{repeated}")
    return obj, dropped


def _locate(value: Any, path: str) -> tuple[Any, Any]:
    """The container and the key that a path leads to. Field names may hold dots themselves."""
    choices: list[tuple[Any, str]] = []
    if isinstance(value, dict):
        choices = [(key, path[len(key) + 1 :]) for key in value if path.startswith(f".{key}")]
    elif isinstance(value, list) and (step := _STEP.match(path)):
        places = [int(step[1])] if step[1].isdigit() else _matching(value, step[0])
        choices = [(place, path[step.end() :]) for place in places if place < len(value)]
    for key, rest in choices:
        found = _locate(value[key], rest) if rest else (value, key)
        if found[0] is not None:
            return found
    return None, None


def _matching(items: Any, selector: str) -> list[int]:
    """The places of the items with these keys. A key that an item leaves out has its default."""
    keys = _KEY.findall(selector)
    return [
        place
        for place, item in enumerate(items if isinstance(items, list) else ())
        if isinstance(item, dict)
        and any(name in item for name, _ in keys)
        and all(json.dumps(item[name], ensure_ascii=False) == text for name, text in keys if name in item)
    ]
