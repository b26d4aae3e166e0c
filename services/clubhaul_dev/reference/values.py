"""The chart's values, from the comments in `values.yaml`."""

import json
from collections.abc import Iterator
from itertools import takewhile

import yaml

from clubhaul_dev.reference.markdown import page, table


def values_page(text: str) -> str:
    root = yaml.compose(text)
    assert isinstance(root, yaml.MappingNode)
    return page(
        "# Chart values",
        "Set these with `helm --set` or `--values`. The chart refuses a key that is not listed. "
        "[Installing](../guides/installing.md) says which to set for what.",
        table(("Value", "Default", "Meaning"), _rows(root, text.splitlines(), "")),
    )


def _rows(mapping: yaml.MappingNode, lines: list[str], path: str) -> Iterator[tuple[str, str, str]]:
    for key, value in mapping.value:
        above = takewhile(lambda line: line.lstrip().startswith("#"), reversed(lines[: key.start_mark.line]))
        meaning = " ".join(line.lstrip("# ") for line in reversed(list(above)))
        if isinstance(value, yaml.MappingNode) and not value.flow_style:
            if meaning:
                yield f"`{path}{key.value}`", "", meaning
            yield from _rows(value, lines, f"{path}{key.value}.")
        else:
            yield f"`{path}{key.value}`", f"`{json.dumps(yaml.safe_load(yaml.serialize(value)))}`", meaning
