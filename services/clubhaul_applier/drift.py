"""Tell changes to the fields that we set from what others add, which is not drift."""

from collections.abc import Iterator
from typing import Any

from clubhaul.digests import digest_of, short
from clubhaul.documents import Object


def fingerprint(value: Any) -> str:
    return short(digest_of(value), 16)


def ours(desired: Any, live: Any) -> Any:
    """The live values of the fields that we set. Lists count whole, so this errs towards applying again."""
    if isinstance(desired, dict) and isinstance(live, dict):
        return {key: ours(value, live.get(key)) for key, value in desired.items()}
    return live


def restored_fields(desired: Object, before: Object, after: Object) -> list[str]:
    """The fields that applying `desired` really changed."""
    return list(_differing(ours(desired, before), ours(desired, after), ""))[:20]


def _differing(before: Any, after: Any, path: str) -> Iterator[str]:
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key in sorted(before.keys() | after.keys()):
            yield from _differing(before.get(key), after.get(key), f"{path}.{key}")
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from _differing(pair[0], pair[1], f"{path}[{index}]")
    else:
        yield path.removeprefix(".")
