"""Results go to stdout and progress to stderr. Text from catalogs and clusters never controls the terminal."""

import json
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from typing import Annotated, Any

import msgspec
import typer

from clubhaul.documents import Object, dump_yaml
from clubhaul.reporter import Reporter

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Format(StrEnum):
    text = "text"
    json = "json"


class Form(StrEnum):
    """For results that are also manifests."""

    text = "text"
    json = "json"
    yaml = "yaml"


class Report(StrEnum):
    text = "text"
    json = "json"
    sarif = "sarif"


class Comment(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"


class Syntax(StrEnum):
    json = "json"
    yaml = "yaml"


Output = Annotated[Format, typer.Option("--output", "-o", help="The form of the result.")]


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    """Later lines are indented, so that none passes for a message of its own."""
    print(re.sub(r"\n(?! )", "\n  ", printable(text)), file=sys.stderr, flush=True)


def say_json(value: Any, *, one_line: bool = False) -> None:
    print(json.dumps(msgspec.to_builtins(value), indent=None if one_line else 2), flush=True)


def say_result(output: StrEnum, value: Any, text: str) -> None:
    if output == "json":
        say_json(value)
    else:
        say(text)


def say_objects(objects: list[Object], output: StrEnum) -> None:
    """For kubectl. Content must arrive as it is, and YAML itself escapes what could control a terminal."""
    if output == "json":
        say_json({"apiVersion": "v1", "kind": "List", "items": objects})
    else:
        sys.stdout.write(dump_yaml(objects))


def say_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Align columns as kubectl does. On a terminal the last one wraps; in a pipe each row is one line."""
    cells = [[printable(" ".join(str(cell).split())) for cell in row] for row in rows]
    if sys.stdout.isatty():
        from rich.console import Console
        from rich.table import Table
        from rich.text import Text

        table = Table(box=None, pad_edge=False)
        for header in headers:
            table.add_column(header, no_wrap=header != headers[-1], overflow="fold")
        for row in cells:
            table.add_row(*map(Text, row))
        Console(width=shutil.get_terminal_size().columns).print(table)
        return
    widths = [max(map(len, column)) for column in zip(headers, *cells, strict=True)]
    for line in (headers, *cells):
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


@contextmanager
def progress(doing: str, total: int, unit: str) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, and one line elsewhere. Yields the function that advances it."""
    if not sys.stderr.isatty():
        note(f"{doing} {total:,} {unit.removesuffix('s') if total == 1 else unit}")
        yield lambda size: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, MofNCompleteColumn, Progress, TransferSpeedColumn

    counts = (DownloadColumn(), TransferSpeedColumn()) if unit == "bytes" else (MofNCompleteColumn(), unit)
    with Progress(doing, BarColumn(), *counts, console=Console(stderr=True)) as bar:
        task = bar.add_task(doing, total=total)
        yield lambda size: bar.advance(task, size)


TERMINAL = Reporter(note, progress)
