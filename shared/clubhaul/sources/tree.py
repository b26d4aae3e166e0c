"""A folder that is assembled in memory and written only when all of it is good.

Untrusted names never reach the file system until `write`, and links never do: they become copies of what they
point at. File data waits in a scratch folder under numbers, and that of small files all in one, since making a file
costs more than reading it and would delay the refusal of too many.
"""

import asyncio
import contextlib
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from clubhaul.errors import InputError
from clubhaul.sources.limits import Budget

Parts = tuple[str, ...]
MAX_PATH_BYTES = 1024
MAX_DEPTH = 64
_MAX_LINK_HOPS = 40
_SMALL_BYTES = 64 * 1024
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")


@dataclass(eq=False)
class _File:
    data: Path
    size: int
    layer: int


@dataclass(eq=False)
class _Link:
    name: str
    to: Parts
    layer: int


@dataclass(eq=False)
class _Folder:
    layer: int = 0
    entries: dict[str, "_File | _Link | _Folder"] = field(default_factory=dict)


def split_path(name: str) -> Parts:
    """The parts of a relative path that stays inside its root."""
    parts = tuple(part for part in name.split("/") if part not in ("", "."))
    if name.startswith("/") or ".." in parts:
        raise InputError(f"The path {name[:200]!r} leads outside its folder. Use a relative path with no '..'.")
    return parts


def _check_name(parts: Parts) -> None:
    name = "/".join(parts)
    if not parts or _UNPRINTABLE.search(name):
        raise InputError(f"The file name {name[:200]!r} is empty or is not printable UTF-8. Rename it.")
    if len(parts) > MAX_DEPTH or len(name.encode()) > MAX_PATH_BYTES or any(len(p.encode()) > 255 for p in parts):
        raise InputError(f"The path {name[:80]!r}... is too long or too deep. Shorten it.")


class Tree:
    def __init__(self, scratch: Path, budget: Budget) -> None:
        self.scratch, self.budget = scratch, budget
        # Image layers count upwards; a whiteout hides only what lower ones hold.
        self.layer = 0
        self._root = _Folder()
        self._count = 0
        # Where each small file that is not made yet lies in the spool.
        self._spooled: dict[Path, tuple[int, int]] = {}

    def add_file(self, parts: Parts, size: int, chunks: Iterable[bytes]) -> None:
        _check_name(parts)
        self.budget.unpack(size)
        self._count += 1
        data = self.scratch / str(self._count)
        small = size <= _SMALL_BYTES
        with (self.scratch / "spool" if small else data).open("ab") as file:
            start = file.tell()
            for chunk in chunks:
                self.budget.check()
                file.write(chunk)
            if small:
                self._spooled[data] = start, file.tell() - start
        self._folder(parts[:-1]).entries[parts[-1]] = _File(data, size, self.layer)

    def add_folder(self, parts: Parts) -> None:
        if parts:
            _check_name(parts)
            self.budget.unpack(0)
            parent = self._folder(parts[:-1])
            if not isinstance(parent.entries.get(parts[-1]), _Folder):
                parent.entries[parts[-1]] = _Folder(self.layer)

    def add_link(self, parts: Parts, to: Parts) -> None:
        """`to` starts at the root."""
        _check_name(parts)
        self.budget.unpack(0)
        self._folder(parts[:-1]).entries[parts[-1]] = _Link("/".join(parts), to, self.layer)

    def add_hard_link(self, parts: Parts, to: Parts) -> None:
        _check_name(parts)
        found = self._find(_Link("/".join(parts), to, self.layer))
        if not isinstance(found, _File):
            raise InputError(f"The hard link {'/'.join(parts)} points at a folder. Replace it with the files.")
        self.budget.unpack(found.size)
        self._folder(parts[:-1]).entries[parts[-1]] = _File(found.data, found.size, self.layer)

    def hide(self, parts: Parts) -> None:
        """Remove what lower layers hold at and below a path."""
        parent = self._root
        for part in parts[:-1]:
            if not isinstance(child := parent.entries.get(part), _Folder):
                return
            parent = child
        self._hide(parent, parts[-1:] or tuple(parent.entries))

    def _hide(self, folder: _Folder, names: Parts) -> None:
        for name in names:
            node = folder.entries.get(name)
            if isinstance(node, _Folder):
                self._hide(node, tuple(node.entries))
            if node and node.layer < self.layer and not (isinstance(node, _Folder) and node.entries):
                del folder.entries[name]

    def _folder(self, parts: Parts) -> _Folder:
        folder = self._root
        for depth, part in enumerate(parts, 1):
            if (child := folder.entries.get(part)) is None:
                self.budget.unpack(0)
                child = folder.entries[part] = _Folder(self.layer)
            if not isinstance(child, _Folder):
                raise InputError(f"{'/'.join(parts[:depth])} is both a folder and a file or link. Rename one.")
            folder = child
        return folder

    def _find(self, link: _Link) -> _File | _Folder:
        parts = link.to
        for _ in range(_MAX_LINK_HOPS):
            node: _File | _Folder = self._root
            for depth, part in enumerate(parts, 1):
                child = node.entries.get(part) if isinstance(node, _Folder) else None
                if child is None:
                    raise InputError(f"The link {link.name} points at nothing in the source. Replace it with the file.")
                if isinstance(child, _Link):
                    parts = child.to + parts[depth:]
                    break
                node = child
            else:
                return node
        raise InputError(f"The link {link.name} leads back to itself. Remove it.")

    def _walk(self, folder: _Folder, at: Parts, above: tuple[_Folder, ...], copy: bool) -> Iterator[tuple[Parts, Path]]:
        if folder in above or len(at) > MAX_DEPTH:
            raise InputError(f"The link {'/'.join(at)} leads back to a folder above it. Remove it.")
        for name, entry in folder.entries.items():
            node = self._find(entry) if isinstance(entry, _Link) else entry
            copied = copy or node is not entry
            if copied:
                _check_name((*at, name))
                self.budget.unpack(node.size if isinstance(node, _File) else 0)
            if isinstance(node, _File):
                yield (*at, name), node.data
            else:
                yield from self._walk(node, (*at, name), (*above, folder), copied)

    def files(self) -> list[tuple[Parts, Path]]:
        """Each file's path, and where its data waits."""
        files = list(self._walk(self._root, (), (), False))
        with (self.scratch / "spool").open("a+b") as spool:
            for _, data in files:
                self.budget.check()
                if place := self._spooled.pop(data, None):
                    spool.seek(place[0])
                    data.write_bytes(spool.read(place[1]))
        return files

    def write(self, target: Path) -> int:
        """Put the files into `target`, and say how many there are. Empty folders are left out."""
        files = self.files()
        ready = self.scratch / "ready"
        ready.mkdir()
        moved: dict[Path, Path] = {}
        for parts, data in files:
            self.budget.check()
            path = ready.joinpath(*parts)
            path.parent.mkdir(parents=True, exist_ok=True)
            if data in moved:
                shutil.copyfile(moved[data], path)
            else:
                moved[data] = data.rename(path)
        for path in list(ready.iterdir()):
            path.rename(target / path.name)
        return len(files)


@contextlib.contextmanager
def staged(target: Path, budget: Budget) -> Iterator[Tree]:
    """A tree to fill and then write to `target`, which is empty or absent. A failure leaves it as it was."""
    created = not target.exists()
    target.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=target) as scratch:
            yield Tree(Path(scratch), budget)
    except BaseException:
        if created:
            shutil.rmtree(target, ignore_errors=True)
        raise


@contextlib.asynccontextmanager
async def scratch_folder(parent: Path | None = None) -> AsyncIterator[Path]:
    folder = tempfile.TemporaryDirectory(prefix="clubhaul-", dir=parent, ignore_cleanup_errors=True)
    try:
        yield Path(folder.name)
    finally:
        # Deleting a large catalog takes long enough to delay a health check.
        await asyncio.to_thread(folder.cleanup)
