"""The library prints nothing. Long work tells its caller how it goes."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple


class Reporter(NamedTuple):
    note: Callable[[str], None]
    # Takes what is being done, its total and its unit. Yields the function that advances it.
    progress: Callable[[str, int, str], AbstractContextManager[Callable[[int], None]]]

    def warn(self, text: str) -> None:
        self.note(f"warning: {text}")
