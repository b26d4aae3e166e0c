"""A command's docstring is its help: a summary, further paragraphs, and last its examples."""

import inspect
import re
from typing import Any


def split_examples(docstring: str | None) -> tuple[str, list[str]]:
    text, _, examples = inspect.cleandoc(docstring or "").partition("\n\nExamples:\n")
    return text, [line.strip() for line in examples.splitlines()]


def summary_of(text: str) -> str:
    """The first sentence."""
    return re.split(r"(?<=\.) (?=[A-Z-])", " ".join(text.partition("\n\n")[0].split()))[0]


def write_examples(examples: list[str], ctx: Any, formatter: Any) -> None:
    """Unwrapped, so that they can be copied."""
    if examples:
        with formatter.section("Examples"):
            for line in examples:
                formatter.write(f"  {ctx.find_root().info_name}{line.removeprefix('clubhaul')}\n")
