"""Where two JSON values differ. A missing key counts as null."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

Path = tuple[str | int, ...]


class Change(NamedTuple):
    path: Path
    before: Any
    after: Any

    @property
    def field(self) -> str:
        return field_name(self.path)


def field_name(path: Path) -> str:
    """Like `spec.containers[0].image`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def changes(before: Any, after: Any, *, whole: Callable[[Change], bool] = lambda change: False) -> Iterator[Change]:
    """The innermost changes, ordered by key. One for which `whole` holds is not looked into.

    Lists of one length are compared item by item, and others as a whole.
    """

    def within(change: Change) -> Iterator[Change]:
        path, old, new = change
        if old == new:
            return
        if isinstance(old, dict) and isinstance(new, dict) and not whole(change):
            for key in sorted(old.keys() | new.keys()):
                yield from within(Change((*path, key), old.get(key), new.get(key)))
        elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new) and not whole(change):
            for index, pair in enumerate(zip(old, new, strict=True)):
                yield from within(Change((*path, index), *pair))
        else:
            yield change

    return within(Change((), before, after))
