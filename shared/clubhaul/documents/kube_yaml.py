"""Read and write YAML 1.1 as Kubernetes does, from libyaml's events.

PyYAML's own loader differs on y, n, dates and a bare =, recurses on depth, and expands aliases without a limit.
"""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from clubhaul.documents.document import (
    LOADER,
    MAX_ALIAS_BYTES,
    MAX_ALIAS_NODES,
    MAX_DEPTH,
    MAX_DOCUMENT_BYTES,
    MAX_NODES,
    Budget,
    Document,
    UnreadableError,
)
from clubhaul.errors import InputError

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(0[0-7]+)|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_MERGE = "\0<<"
# What pasting does to YAML, where libyaml's own words do not name it.
_SLIPS = {
    r"[ -]*\t": ("it is indented with a tab, which YAML forbids", "Use spaces"),
    r"[ -]*([\w./-]+:)?\xa0": ("it has a no-break space, as text from a web page does", "Type a plain space"),
    r"```": ("it has a Markdown fence", "Remove the lines of backticks"),
}


def plain_scalar(text: str) -> Any:
    """What an unquoted scalar means to kubectl."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789" or len(text) > 64:
        return text
    digits = text.replace("_", "")
    if integer := _INTEGER.fullmatch(digits):
        whole = int(digits, 8 if integer[1] else 0)
        if -(2**63) <= whole < 2**64:
            return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        # The trip through JSON turns 1.0 into 1.
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text


def parse_yaml(text: str, source: str, budget: Budget | None) -> Iterator[Document]:
    parser, shared = LOADER(text), budget or Budget()
    own = Budget(shared.alias_nodes + len(text) // 4, shared.alias_bytes + len(text))
    try:
        while not isinstance(event := parser.get_event(), yaml.StreamEndEvent):
            if isinstance(event, yaml.DocumentStartEvent):
                builder = _Builder(source, own)
                document = builder.build(parser)
                shared.spend(builder.nodes, builder.bytes, document.where)
                document.text = text
                if document.value is not None:
                    yield document
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cause = " ".join(filter(None, (error.problem, error.context)))
        if "nesting depth" in cause:
            cause = f"it nests deeper than the limit of {MAX_DEPTH} levels"
        line, fix = mark.line + 1 if mark else 1, "Correct the YAML"
        # A key that a no-break space follows is noticed only on the next line.
        for number, typed in reversed(list(enumerate(text.split("\n", line)[:line], 1))[-2:]):
            if slip := next((told for pattern, told in _SLIPS.items() if re.match(pattern, typed)), None):
                line, (cause, fix) = number, slip
                break
        raise UnreadableError(f"{source}, line {line}: {cause}. {fix}.") from None
    except yaml.YAMLError as error:
        line = text.encode()[: getattr(error, "position", 0)].count(b"\n") + 1
        raise UnreadableError(
            f"{source}, line {line}: {getattr(error, 'reason', error)}. Save it as plain text."
        ) from None
    finally:
        parser.dispose()
        shared.alias_nodes = max(0, min(shared.alias_nodes, own.alias_nodes))
        shared.alias_bytes = max(0, min(shared.alias_bytes, own.alias_bytes))


@dataclass(slots=True)
class _Open:
    container: Any
    anchor: str | None
    nodes_before: int
    bytes_before: int
    key: str | None = None


class _Builder:
    def __init__(self, source: str, budget: Budget) -> None:
        self.budget = budget
        self.document = Document(None, source, 0)
        self.anchors: dict[str, tuple[Any, str | None, int, int]] = {}
        self.stack: list[_Open] = []
        self.nodes = self.bytes = self.line = 0

    def build(self, parser: Any) -> Document:
        stack, get_event, scalar = self.stack, parser.get_event, yaml.ScalarEvent
        while (kind := type(event := get_event())) is not yaml.DocumentEndEvent:
            if kind is scalar and stack and event.anchor is None and event.tag is None:
                # Nine in ten events are text in a mapping. Their size is checked with the next other event.
                text, top = event.value, stack[-1]
                is_text = event.style or (text not in _WORDS and text[0] not in "+-.0123456789<")
                if is_text and type(top.container) is dict and top.key is not _MERGE and self.nodes < MAX_NODES:
                    if top.key is None:
                        top.key = text
                    else:
                        top.container[top.key], top.key = text, None
                    self.nodes += 1
                    self.bytes += len(text)
                    continue
            elif kind is yaml.MappingEndEvent and len(stack) > 1 and not stack[-1].anchor:
                top = stack[-2]
                if type(top.container) is list:
                    top.container.append(stack.pop().container)
                    continue
            self.line = event.start_mark.line + 1
            self.document.line = self.document.line or self.line
            if kind is yaml.ScalarEvent:
                self._scalar(event)
            elif kind is yaml.AliasEvent:
                self._alias(event.anchor)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                if len(self.stack) >= MAX_DEPTH:
                    raise self._fault(f"it nests deeper than the limit of {MAX_DEPTH} levels. Flatten it")
                container: Any = {} if kind is yaml.MappingStartEvent else []
                self.stack.append(_Open(container, event.anchor, self.nodes, self.bytes))
                self._count(1, 0)
            else:
                done = self.stack.pop()
                self._count(0, 0)
                if done.anchor:
                    size = self.nodes - done.nodes_before, self.bytes - done.bytes_before
                    self.anchors[done.anchor] = (done.container, None, *size)
                self._place(done.container, None)
        return self.document

    def _scalar(self, event: Any) -> None:
        text = event.value
        plain = event.tag is None and not event.style
        value = plain_scalar(text) if plain or event.tag in _TYPED_TAGS else text
        self._count(1, len(text))
        if event.anchor:
            self.anchors[event.anchor] = (value, text, 1, len(text))
        top = self.stack[-1] if self.stack else None
        merges = text == "<<" and (plain or event.tag == "tag:yaml.org,2002:merge")
        if merges and top and top.key is None and isinstance(top.container, dict):
            top.key = _MERGE
        else:
            self._place(value, text)

    def _alias(self, name: str) -> None:
        if name not in self.anchors:
            raise self._fault(f"the alias *{name} has no complete anchor before it. Define &{name} first")
        value, text, nodes, size = self.anchors[name]
        self._count(nodes, size)
        self.budget.alias_nodes -= nodes
        self.budget.alias_bytes -= size
        if min(self.budget.alias_nodes, self.budget.alias_bytes) < 0:
            limit = (
                f"{MAX_ALIAS_NODES:,} values or {MAX_ALIAS_BYTES >> 20} MiB for all files, beyond each one's own size"
            )
            raise self._fault(f"its aliases are over the limit of {limit}. Write them out")
        self._place(self._copy(value, len(self.stack)), text)

    def _copy(self, value: Any, depth: int) -> Any:
        """Aliases are copied, so that a change to one use never shows in another."""
        if not isinstance(value, dict | list):
            return value
        if depth >= MAX_DEPTH:
            raise self._fault(f"its aliases nest deeper than the limit of {MAX_DEPTH} levels. Flatten it")
        copy: Any = value.copy()
        for key in value if isinstance(value, dict) else range(len(value)):
            copy[key] = self._copy(value[key], depth + 1)
            self._carry_spelling(value, copy, key)
        return copy

    def _carry_spelling(self, origin: Any, target: Any, key: Any) -> None:
        if spelt := self.document.spellings.get((id(origin), key)):
            self.document.spellings[id(target), key] = (target, spelt[1])
        else:
            self.document.spellings.pop((id(target), key), None)

    def _place(self, value: Any, text: str | None) -> None:
        if not self.stack:
            self.document.value = value
            return
        top = self.stack[-1]
        container = top.container
        key: str | int
        if isinstance(container, list):
            key = len(container)
            container.append(value)
        elif top.key is None:
            if text is None:
                raise self._fault("a key is a list or a mapping, as in an unfilled {{ template }}. Quote it")
            top.key = value if isinstance(value, str) else "null" if value is None else str(value).lower()
            return
        else:
            key, top.key = top.key, None
            if key == _MERGE:
                self._merge(container, value)
                return
            container[key] = value
        if text is not None and value is not None and value is not text:
            # Most numbers are spelt as they print, and a note for each would take ten times their memory.
            if text != str(value).lower():
                self.document.spellings[id(container), key] = (container, text)
            else:
                self.document.spellings.pop((id(container), key), None)

    def _merge(self, container: dict[str, Any], value: Any) -> None:
        # As in kubectl, a merge also replaces the keys written above it.
        for mapping in reversed(value) if isinstance(value, list) else [value]:
            if not isinstance(mapping, dict):
                raise self._fault("<< can only merge mappings. Point it at one")
            for key in mapping:
                container[key] = mapping[key]
                self._carry_spelling(mapping, container, key)

    def _count(self, nodes: int, size: int) -> None:
        self.nodes += nodes
        self.bytes += size
        if self.nodes > MAX_NODES or self.bytes > MAX_DOCUMENT_BYTES:
            limits = f"{MAX_NODES:,} values or {MAX_DOCUMENT_BYTES >> 20} MiB"
            raise self._fault(f"the document, with its aliases expanded, is over the limit of {limits}. Split it")

    def _fault(self, cause: str) -> InputError:
        return UnreadableError(f"{self.document.source}, line {self.line}: {cause}.")


def dump_yaml(documents: Iterable[Any]) -> str:
    def text(dumper: Any, value: str) -> Any:
        style = "|" if "\n" in value else None if isinstance(plain_scalar(value), str) else '"'
        return dumper.represent_scalar("tag:yaml.org,2002:str", value, style=style)

    base = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    dumper: Any = type("Dumper", (base,), {"ignore_aliases": lambda self, data: True})
    dumper.add_representer(str, text)
    dumper.add_multi_representer(dict, dumper.represent_dict)
    return str(yaml.dump_all(documents, Dumper=dumper, sort_keys=False, allow_unicode=True, width=120))
