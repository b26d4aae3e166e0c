"""Blank out the parts of a YAML catalog that no index reads, since building them is most of the cost of reading it.

This only knows the layout that opm writes. Other text is left as it is, and libyaml still checks all of the syntax.
"""

import re

import yaml

from clubhaul.catalog.csv import mentions_highest

_METADATA = re.compile(r"\n- type: olm\.csv\.metadata\n  value:\n(?=    [a-z])((?: [^\n]*+\n|\n)++)")
_KEY = re.compile(r"\n(?= {4}[^ \n-])")
_ANNOTATION = re.compile(r"\n(?= {6}[a-z])")
_UNREAD = re.compile(
    r" {4}(annotations|apiServiceDefinitions|crdDescriptions|description|keywords|links|maintainers|provider):"
)
# Anchors, aliases, deep nesting and unfilled templates have faults that only a full reading finds.
_SUSPECT = tuple(map(re.compile, (r"&(?<=[\s\[{,]&)[\w-]+\s", r"\*(?<=[-:] \*)[\w-]+\n", r"\{(?<=[-:] \{)\{")))
_RUNS = ("[" * 16, " " * 200, "- " * 16)
_MAX_OPEN_BRACKETS = 5000


def abridge(text: str) -> str | None:
    """The same catalog with the same line numbers, or None if there is nothing to gain or it might differ."""
    if "olm.csv.metadata" not in text or any(run in text for run in _RUNS) or any(p.search(text) for p in _SUSPECT):
        return None
    if abs(text.count("[") + text.count("{") - text.count("]") - text.count("}")) > _MAX_OPEN_BRACKETS:
        return None
    parser = getattr(yaml, "CSafeLoader", None)
    try:
        if parser is None or not parser(text).raw_parse():
            return None
    except yaml.YAMLError:
        return None
    return _METADATA.sub(_blank, text)


def _blank(found: re.Match[str]) -> str:
    return found[0][: found.start(1) - found.start()] + "\n".join(map(_field, _KEY.split(found[1])))


def _field(text: str) -> str:
    if not (key := _UNREAD.match(text)):
        return text
    if key[1] != "annotations" or not mentions_highest(text):
        return key[0] + "\n" * text.count("\n")
    first, *entries = _ANNOTATION.split(text)
    return "\n".join([first, *(entry if mentions_highest(entry) else "\n" * entry.count("\n") for entry in entries)])
