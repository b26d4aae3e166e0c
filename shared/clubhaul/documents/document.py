"""One parsed document, with where it came from and how its scalars were spelt."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

from clubhaul.errors import InputError

Object = dict[str, Any]
# The keys and indexes that lead to a value.
Steps = tuple[str | int, ...]
MAX_DEPTH = 200
MAX_NODES = 2_000_000
MAX_ALIAS_NODES = 100_000
MAX_ALIAS_BYTES = 16 * 2**20
MAX_DOCUMENT_BYTES = 64 * 2**20
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class UnreadableError(InputError):
    """A file is not YAML or JSON, so nothing can be said of what it holds."""


@dataclass(slots=True)
class Budget:
    """What all the files of one bundle or catalog may expand to together."""

    # What aliases may stand for, beyond each file's own share: a value for 4 of its characters, and its length in text.
    alias_nodes: int = MAX_ALIAS_NODES
    alias_bytes: int = MAX_ALIAS_BYTES
    # For files that are held in memory all at once, the most values and text that they may come to.
    max_nodes: int | None = None
    max_bytes: int | None = None
    nodes: int = 0
    bytes: int = 0

    def spend(self, nodes: int, size: int, where: str) -> None:
        self.nodes += nodes
        self.bytes += size
        if self.max_nodes and self.max_bytes and (self.nodes > self.max_nodes or self.bytes > self.max_bytes):
            limits = f"{self.max_nodes:,} values or {self.max_bytes >> 20} MiB"
            raise UnreadableError(f"{where}: here the manifests together pass the limit of {limits}. Split the bundle.")


def at(value: Any, *path: str) -> Any:
    """The value down a path of keys, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def mapping_at(value: Any, *path: str) -> Object:
    found = at(value, *path)
    return found if isinstance(found, dict) else {}


def mappings_in(value: Any) -> list[Object]:
    """The mappings in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


@dataclass(slots=True)
class Document:
    value: Any
    source: str
    line: int
    # By id of container and key. The container is held too, so that its id stays its own.
    spellings: dict[tuple[int, str | int], tuple[object, str]] = field(default_factory=dict)
    # Lines are looked up only for a message, in this text. Within its document, the value lies at `steps`.
    text: str | bytes = field(default="", repr=False, compare=False)
    steps: Steps = ()
    # Holds at most one, which the parts of a document share.
    _outline: list["Outline"] = field(default_factory=list, repr=False, compare=False)

    @property
    def where(self) -> str:
        return f"{self.source}, line {self.line}"

    @property
    def outline(self) -> "Outline":
        if not self._outline:
            self._outline.append(outline_of(self.text, self.line))
        return self._outline[0]

    def line_of(self, *steps: str | int) -> int:
        """The line of a key or an item, or else of the nearest one around it."""
        if not (whole := (*self.steps, *steps)):
            return self.line
        lines = self.outline.lines
        return next((lines[whole[:end]] for end in range(len(whole), 0, -1) if whole[:end] in lines), self.line)

    def at(self, *steps: str | int) -> str:
        return f"{self.source}, line {self.line_of(*steps)}"

    def part(self, *steps: str | int) -> "Document":
        """A value within this one, such as an item of a List."""
        value = self.value
        for step in steps:
            value = value[step]
        return Document(value, self.source, self.line, self.spellings, self.text, (*self.steps, *steps), self._outline)

    def keep_text(self, container: Any, *keys: str) -> None:
        """Turn fields that are text by their schema back into what was typed: 4.10, not 4.1.

        With no keys, every member of the container is text. Anything that is no container is left alone.
        """
        places: Any
        if isinstance(container, dict):
            places = [key for key in keys if key in container] if keys else list(container)
        elif isinstance(container, list):
            places = range(len(container))
        else:
            return
        for place in places:
            value = container[place]
            if isinstance(value, bool | int | float):
                container[place] = self.spellings.get((id(container), place), (None, str(value).lower()))[1]


@dataclass
class Outline:
    lines: dict[Steps, int] = field(default_factory=dict)
    # Keys that their mapping already had, each with its own line.
    repeats: list[tuple[Steps, int]] = field(default_factory=list)


@dataclass
class _Open:
    steps: Steps
    is_mapping: bool
    keys: set[str] = field(default_factory=set)
    key: str | None = None
    items: int = 0


def outline_of(text: str | bytes, line: int) -> Outline:
    """Of the document that starts on `line`. Text is a whole YAML file, and bytes are that one JSON value."""
    rest = (
        text.decode(errors="replace").replace("\t", " ") if isinstance(text, bytes) else text.split("\n", line - 1)[-1]
    )
    outline, stack = Outline(), list[_Open]()
    # The rare JSON that is no YAML keeps the lines that were found before the fault.
    with suppress(yaml.YAMLError):
        for event in yaml.parse(rest, LOADER):
            here = line + (event.start_mark.line if event.start_mark else 0)
            if isinstance(event, yaml.DocumentEndEvent):
                break
            if isinstance(event, yaml.NodeEvent):
                steps = _enter(stack[-1], event, here, outline) if stack else ()
                if isinstance(event, yaml.CollectionStartEvent):
                    stack.append(_Open(steps, isinstance(event, yaml.MappingStartEvent)))
            elif stack and isinstance(event, yaml.CollectionEndEvent):
                stack.pop()
    return outline


def _enter(parent: _Open, event: yaml.Event, line: int, outline: Outline) -> Steps:
    if not parent.is_mapping:
        steps: Steps = (*parent.steps, parent.items)
        parent.items += 1
    elif parent.key is not None:
        steps, parent.key = (*parent.steps, parent.key), None
        return steps
    else:
        parent.key = key = getattr(event, "value", "")
        steps = (*parent.steps, key)
        if key in parent.keys and key != "<<":
            outline.repeats.append((steps, line))
        parent.keys.add(key)
    outline.lines[steps] = line
    return steps
