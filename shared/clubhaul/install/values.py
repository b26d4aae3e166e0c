"""A chart's values, put together from files and from --set as Helm does it."""

import re
from collections.abc import Iterable
from typing import Any

from clubhaul.differences import field_name
from clubhaul.documents import Document, Object
from clubhaul.documents.document import Steps
from clubhaul.errors import ConfigError

_ASSIGNMENT = re.compile(r"((?:\\.|[^\\=,])*)=(?:\{((?:\\.|[^\\}])*)\},?|(?!\{)((?:\\.|[^\\,])*)(?:,|\Z))", re.DOTALL)
_ITEM = re.compile(r"((?:\\.|[^\\,])*),", re.DOTALL)
_STEP = re.compile(r"((?:\\.|[^\\.\[])+)((?:\[\d{1,5}\])*)(?:\.(?!\Z)|\Z)", re.DOTALL)
_WHOLE_NUMBER = re.compile(r"0|[-+]\d{1,19}|[1-9]\d{0,18}", re.ASCII)
_WORDS = {"true": True, "false": False, "null": None}
# Helm's limits.
_MAX_INDEX, _MAX_DEPTH = 65536, 30


def merged(earlier: Any, later: Any) -> Any:
    """Mappings are merged by key. A null stays, since it is what removes one of the chart's defaults."""
    if not isinstance(earlier, dict) or not isinstance(later, dict):
        return later
    return earlier | {key: merged(earlier.get(key), value) for key, value in later.items()}


def values_in(documents: Iterable[Document]) -> Object:
    values: Object = {}
    for document in documents:
        if document.steps or not isinstance(document.value, dict):
            raise ConfigError(f"{document.where}: this is not a mapping. Write what config.inline would hold.")
        for steps, line in document.outline.repeats:
            raise ConfigError(
                f"{document.source}, line {line}: the key {field_name(steps)} is given twice. Remove one."
            )
        values = merged(values, document.value)
    return values


def with_set(values: Object, arguments: Iterable[str]) -> Object:
    """Each argument is like `a.b=1,c[0]=x,d={x,y}`."""
    for argument in arguments:
        start = 0
        while start < len(argument):
            if not (found := _ASSIGNMENT.match(argument, start)):
                raise ConfigError(
                    "--set takes NAME=VALUE, or NAME={A,B} for a list. Write a comma within a value as \\, "
                    f"(character {start + 1})."
                )
            name, items, text = found.groups()
            value = _typed(text) if items is None else list(map(_typed, _ITEM.findall(f"{items},")))
            values, start = with_value(values, name, value), found.end()
    return values


def with_value(values: Object, name: str, value: Any) -> Object:
    changed: Object = _put(values, _steps(name), value)
    return changed


def _steps(name: str) -> Steps:
    steps: Steps = ()
    start = 0
    while found := _STEP.match(name, start):
        steps, start = (*steps, _unescaped(found[1]), *map(int, re.findall(r"\d+", found[2]))), found.end()
    too_large = len(steps) > _MAX_DEPTH or any(isinstance(step, int) and step > _MAX_INDEX for step in steps)
    if not steps or name[start:] or too_large:
        raise ConfigError(f"{name!r} cannot name a value. Write it like image.tag or tolerations[0].key.")
    return steps


def _put(holder: Any, steps: Steps, value: Any) -> Any:
    if not steps:
        return value
    step, rest = steps[0], steps[1:]
    if isinstance(step, str):
        holder = holder if isinstance(holder, dict) else {}
        return holder | {step: _put(holder.get(step), rest, value)}
    holder = list(holder) if isinstance(holder, list) else []
    holder += [None] * (step + 1 - len(holder))
    holder[step] = _put(holder[step], rest, value)
    return holder


def _typed(text: str) -> Any:
    text = _unescaped(text)
    if _WHOLE_NUMBER.fullmatch(text) and -(2**63) <= int(text) < 2**63:
        return int(text)
    return _WORDS.get(text.lower(), text)


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)
