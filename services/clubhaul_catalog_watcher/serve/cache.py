"""The catalogs that this replica serves, on its own disk.

Each package's blobs are one file named by its digest, so catalogs and their snapshots share what is equal.
The disk is only a cache: everything on it can be had from the object store again.
"""

import asyncio
import contextlib
import gzip
import shutil
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from clubhaul.digests import short

_CHUNK = 2**18


class Span(NamedTuple):
    path: Path
    start: int
    length: int


@dataclass(frozen=True)
class ServedSnapshot:
    """One snapshot of a catalog."""

    snapshot: str
    modified: datetime
    # The digest of each package's blobs.
    contents: Mapping[str, str]


class _Header(msgspec.Struct):
    schema: str
    name: Any = ""


class _Row(msgspec.Struct, gc=False):
    schema: str
    name: str
    start: int
    length: int


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.served: dict[str, ServedSnapshot] = {}
        self._held: Counter[str] = Counter()
        self._rows: dict[str, list[_Row]] = {}
        self._compressing, self._scanning = asyncio.Lock(), asyncio.Lock()

    def path(self, digest: str) -> Path:
        return self.folder / short(digest, 64)

    def serve(self, name: str, served: ServedSnapshot | None) -> None:
        """Switch at once. Responses that have begun end with the snapshot they began with."""
        before = self.served.pop(name, None)
        if served:
            self.served[name] = served
            self._held.update(_digests(served))
        if before:
            self._release(_digests(before))

    @contextlib.contextmanager
    def holding(self, digests: Iterable[str]) -> Iterator[None]:
        """Keep files, present or yet to come, from being deleted."""
        held = list(digests)
        self._held.update(held)
        try:
            yield
        finally:
            self._release(held)

    def reading(self, served: ServedSnapshot) -> contextlib.AbstractContextManager[None]:
        return self.holding(_digests(served))

    def _release(self, digests: Iterable[str]) -> None:
        for digest in digests:
            self._held[digest] -= 1
            if not self._held[digest]:
                del self._held[digest]
                self._rows.pop(digest, None)
                self.path(digest).unlink(missing_ok=True)

    def everything(self, served: ServedSnapshot) -> list[Span]:
        return [_whole(self.path(digest)) for _, digest in sorted(served.contents.items())]

    async def compressed(self, served: ServedSnapshot) -> list[Span]:
        """Everything in gzip, compressed once for all clients."""
        path = self.path(served.snapshot)
        if not path.exists():
            async with self._compressing:
                if not path.exists():
                    await asyncio.to_thread(_compress, self.everything(served), path)
        return [_whole(path)]

    async def matching(self, served: ServedSnapshot, schema: str, package: str, name: str) -> list[Span]:
        """An empty value matches everything."""
        digests = [digest for owner, digest in sorted(served.contents.items()) if package in ("", owner)]
        if any(digest not in self._rows for digest in digests):
            async with self._scanning:
                missing = {digest: self.path(digest) for digest in digests if digest not in self._rows}
                self._rows |= await asyncio.to_thread(lambda: {d: list(_scan(path)) for d, path in missing.items()})
        spans: list[Span] = []
        for digest in digests:
            path = self.path(digest)
            for row in self._rows[digest]:
                if schema in ("", row.schema) and name in ("", row.name):
                    joins = spans and spans[-1].path is path and spans[-1].start + spans[-1].length == row.start
                    last = spans.pop() if joins else Span(path, row.start, 0)
                    spans.append(last._replace(length=last.length + row.length))
        return spans


def _digests(served: ServedSnapshot) -> list[str]:
    # The compressed copy is filed under the snapshot's digest.
    return [served.snapshot, *served.contents.values()]


def _whole(path: Path) -> Span:
    return Span(path, 0, path.stat().st_size)


def _compress(spans: list[Span], path: Path) -> None:
    partial = path.with_suffix(".partial")
    try:
        with partial.open("wb") as file, gzip.GzipFile("", "wb", 3, file, mtime=0) as compressed:
            for span in spans:
                with span.path.open("rb") as source:
                    shutil.copyfileobj(source, compressed, _CHUNK)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _scan(path: Path) -> Iterator[_Row]:
    decode = msgspec.json.Decoder(_Header).decode
    start = 0
    with path.open("rb", _CHUNK) as lines:
        for line in lines:
            header = decode(line)
            yield _Row(sys.intern(header.schema), header.name if isinstance(header.name, str) else "", start, len(line))
            start += len(line)
