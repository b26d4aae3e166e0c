"""Read several clusters at once. One that fails or is slow costs only its own answer."""

import asyncio
import shutil
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from clubhaul.api.names import CONTEXT
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError
from clubhaul_cli.connect.context_options import several_contexts
from clubhaul_cli.output import note, say, say_table

T = TypeVar("T")


@dataclass
class Answers(Generic[T]):
    """Each of the names is in `read`, or else in `failed` with the reason."""

    names: Sequence[str]
    read: dict[str, T] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)

    def to_object(self, convert: Callable[[T], Object]) -> Object:
        each = {n: convert(self.read[n]) if n in self.read else {"error": self.failed[n]} for n in self.names}
        return {"contexts": each}

    def note_failures(self) -> None:
        for name, why in self.failed.items():
            note(f"error: {name}: {why}")


async def read_contexts(names: Sequence[str], read: Callable[[], Awaitable[T]], seconds: float = 5) -> Answers[T]:
    """Call `read` once for each context. Within it, `open_kube` and `open_bus` reach that context's cluster."""
    seconds = several_contexts().seconds or seconds

    async def one(name: str) -> tuple[T] | str:
        CONTEXT.set(name)
        try:
            async with asyncio.timeout(seconds):
                return (await read(),)
        except TimeoutError:
            return f"It gave no answer in {seconds:g} s. Check that it is up, or raise --context-timeout."
        except ClubhaulError as error:
            return str(error)
        except Exception as error:
            # A proxy's login page, say. The message is left out, since it may quote anything.
            return f"Its answer cannot be read ({type(error).__name__}). Check that the context names a cluster."

    answers = Answers[T](names)
    for name, outcome in zip(names, await asyncio.gather(*map(one, names)), strict=True):
        if isinstance(outcome, str):
            answers.failed[name] = outcome
        else:
            answers.read[name] = outcome[0]
    return answers


def say_side_by_side(heading: str, answers: Answers[T], cells_of: Callable[[T], Mapping[str, str]]) -> None:
    """A column for each context, with `?` where it was not read. On a terminal, those that do not fit go below."""
    cells = {name: cells_of(found) for name, found in answers.read.items()}
    rows = sorted({row for column in cells.values() for row in column})
    columns = [[n, *(cells[n].get(row, "-") if n in cells else "?" for row in rows)] for n in answers.names]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    blocks: list[list[list[str]]] = []
    for column in columns:
        if not blocks or sum(max(map(len, each)) + 2 for each in (*blocks[-1], column)) > room:
            blocks.append([[heading, *rows]])
        blocks[-1].append(column)
    for place, block in enumerate(blocks):
        if place:
            say()
        headers, *lines = zip(*block, strict=True)
        say_table(headers, lines)
