"""Find the keys that a reader would pass over: misspelt, in the wrong place, or given twice."""

import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple, TypeVar

import msgspec

from clubhaul.differences import field_name
from clubhaul.documents.document import Document, Object, Steps
from clubhaul.errors import InputError

T = TypeVar("T")
# The known keys of a mapping, or of each mapping in a list. Below None, anything may stand.
Shape = Mapping[str, "Shape | None"]


class Stray(NamedTuple):
    source: str
    line: int
    cause: str
    fix: str
    # The known key that was probably meant.
    meant: str = ""
    key: str = ""

    def __str__(self) -> str:
        return f"{self.source}, line {self.line}: {self.cause} {self.fix}"


def keys(names: str = "", /, **nested: Shape | None) -> Shape:
    return dict.fromkeys(names.split()) | nested


def shape_of(schema: Object, root: Object | None = None) -> Shape | None:
    """From a JSON schema."""
    root = root or schema
    if "$ref" in schema:
        return shape_of(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "properties" in schema:
        return {key: shape_of(member, root) for key, member in schema["properties"].items()}
    inner = [*schema.get("anyOf", ()), *filter(None, [schema.get("items")])]
    return next(filter(None, (shape_of(member, root) for member in inner)), None)


def check_keys(document: Document, shape: Shape) -> None:
    if found := stray_keys(document, shape):
        raise InputError("\n".join(map(str, found[:10])))


def stray_keys(document: Document, shape: Shape) -> list[Stray]:
    found = [_stray(document, steps, key, known, shape) for steps, key, known in _unknown(document.value, shape, ())]
    for steps, line in document.outline.repeats:
        if steps[: len(document.steps)] == document.steps and _is_described(shape, steps[len(document.steps) : -1]):
            cause = f"the key {steps[-1]} is given twice {_place(steps[len(document.steps) : -1])}."
            fix = "Remove one, or add the - or --- that should separate them."
            found.append(Stray(document.source, line, cause, fix, str(steps[-1])))
    return sorted(found)


def fold_case(document: Document, shape: Shape | None) -> None:
    """Respell keys that differ from a known one only by case, since Go's programs read them alike."""
    for steps, key, known in _unknown(document.value, shape, (), fold=True):
        mapping = document.part(*steps).value
        if (meant := _same_letters(key, known)) and meant not in mapping:
            mapping[meant] = mapping.pop(key)
            if spelt := document.spellings.get((id(mapping), key)):
                document.spellings[id(mapping), meant] = spelt
            old, lines = (*document.steps, *steps, key), document.outline.lines
            lines |= {(*old[:-1], meant, *s[len(old) :]): n for s, n in lines.items() if s[: len(old)] == old}


def nearest(word: str, known: Iterable[str]) -> str:
    """The known word that this one may be a slip for, or nothing."""
    by_letters = {name.lower(): name for name in known}
    return next((by_letters[close] for close in get_close_matches(word.lower()[:100], by_letters, 1, 0.7)), "")


def _is_described(shape: Shape | None, steps: Steps) -> bool:
    for key in (step for step in steps if isinstance(step, str)):
        shape = shape.get(key if key in shape else _same_letters(key, shape)) if shape else None
    return shape is not None


def _same_letters(key: str, known: Iterable[str]) -> str:
    return next((name for name in known if name.lower() == key.lower()), "")


def _unknown(value: Any, shape: Shape | None, steps: Steps, fold: bool = False) -> Iterator[tuple[Steps, str, Shape]]:
    if shape is not None and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unknown(item, shape, (*steps, index), fold)
    elif shape is not None and isinstance(value, dict):
        for key in list(value):
            if key not in shape:
                yield steps, key, shape
                key = _same_letters(key, shape) if fold else key
            yield from _unknown(value.get(key), shape.get(key), (*steps, key), fold)


def _stray(document: Document, steps: Steps, key: str, known: Shape, whole: Shape) -> Stray:
    here = [step for step in steps if isinstance(step, str)]
    homes = [home for home, shape in _mappings(whole, ()) if key in shape]
    if homes and not _same_letters(key, known):
        home = min(homes, key=lambda home: (not _has(document.value, home), len(set(home) ^ set(here)), home))
        meant, fix = key, f"It belongs {_place(home)}: check its indentation."
        fix += f" The keys {_place(steps)} are {', '.join(known)}."
    else:
        meant, fix = nearest(key, known), _instead_of(key, known)
    cause = f"the key {key[:80]} is not known {_place(steps)}."
    return Stray(document.source, document.line_of(*steps, key), cause, fix, meant, key)


def _has(value: Any, steps: tuple[str, ...]) -> bool:
    if isinstance(value, list):
        return any(_has(item, steps) for item in value)
    return not steps or (isinstance(value, dict) and steps[0] in value and _has(value[steps[0]], steps[1:]))


def _instead_of(key: str, known: Iterable[str]) -> str:
    guess = f"Did you mean {meant}? " if (meant := nearest(key, known)) else ""
    return f"{guess}The keys there are {', '.join(known)}."


def keys_beside(error: Exception, kind: type) -> str:
    """If msgspec refused a key within this type: the keys of that level, in a sentence. Otherwise nothing."""
    if not (found := re.match(r"Object contains unknown field `(.*?)`(?: - at `\$|\Z)", str(error), re.DOTALL)):
        return ""
    shape = shape_of(msgspec.json.schema(kind))
    for step in steps_in(error):
        shape = shape.get(step) if shape and isinstance(step, str) else shape
    return _instead_of(found[1], shape) if shape else ""


def _mappings(shape: Shape, steps: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Shape]]:
    yield steps, shape
    for key, inner in shape.items():
        yield from _mappings(inner, (*steps, key)) if inner else ()


def convert(document: Document, kind: type[T]) -> T:
    """Check the types of a document's values. A null counts as absent, as it does in Go."""
    try:
        return msgspec.convert(_without_nulls(document.value), kind)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`$.", "`")
        raise InputError(f"{document.at(*steps_in(error))}: {cause}. Correct that field.") from None


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(member) for key, member in value.items() if member is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def steps_in(error: Exception) -> Steps:
    """Where one of msgspec's errors lies."""
    place = str(error).rpartition(" - at `$")[2] if " - at `$" in str(error) else ""
    return tuple(key or int(index) for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", place))


def _place(steps: Steps) -> str:
    return f"in {field_name(steps)}" if steps else "at the top level"
