"""Bundle content as one reproducible tar, so that the same files have the same digest from every source."""

import hashlib
import io
import os
import tarfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, cast

from clubhaul.errors import InputError

# File contents by POSIX path, relative to the bundle's root.
Files = Mapping[str, bytes]


def require_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Check the path.")


def list_files(folder: Path, keep: Callable[[Path], bool] = lambda path: True) -> list[str]:
    """The files under a folder, in order, apart from Git's own. `keep` chooses the files and folders.

    A link counts as what it points at, which must be inside the folder: these files get published.
    """
    require_folder(folder)
    root = folder.resolve()

    def walk(at: Path, above: tuple[Path, ...]) -> Iterator[str]:
        for path in at.iterdir():
            if path.name == ".git" or not keep(path):
                continue
            real = Path(os.path.realpath(path)) if path.is_symlink() else above[-1] / path.name
            if not real.is_relative_to(root) or real in above or not real.exists():
                if path.name.startswith("."):
                    # An editor's lock file is such a link.
                    continue
                raise InputError(f"The link {path} points outside the folder or at no file. Replace it with the file.")
            if real.is_dir():
                yield from walk(path, (*above, real))
            elif real.is_file():
                yield path.relative_to(folder).as_posix()

    return sorted(walk(folder, (root,)))


class Folder(Mapping[str, bytes]):
    """Files that are read from disk each time they are asked for."""

    def __init__(self, root: Path, names: Iterable[str]) -> None:
        self.root, self._names = root, dict.fromkeys(names)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> bytes:
        if name not in self._names:
            raise KeyError(name)
        return read_files(self.root, [name])[name]


def open_file(files: Files, name: str) -> IO[bytes]:
    return (files.root / name).open("rb") if isinstance(files, Folder) else io.BytesIO(files[name])


def size_of(files: Files, name: str) -> int:
    return (files.root / name).stat().st_size if isinstance(files, Folder) else len(files[name])


def read_files(folder: Path, names: Iterable[str]) -> Files:
    try:
        return {name: (folder / name).read_bytes() for name in names}
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.") from None


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


class _Hashing:
    def __init__(self, sink: IO[bytes] | None) -> None:
        self.sink, self.hashed = sink, hashlib.sha256()

    def write(self, data: bytes) -> None:
        self.hashed.update(data)
        if self.sink:
            self.sink.write(data)


def pack(folder: Path, names: Iterable[str], sink: IO[bytes] | None, prefix: str = "") -> str:
    """Write the named files as a tar with no times, owners or modes of their own, and return its digest."""
    hashing = _Hashing(sink)
    with tarfile.open(fileobj=cast(Any, hashing), mode="w|", format=tarfile.PAX_FORMAT) as tar:
        for name in sorted(names):
            member = tarfile.TarInfo(prefix + name)
            member.size = (folder / name).stat().st_size
            with (folder / name).open("rb") as file:
                tar.addfile(member, file)
    return f"sha256:{hashing.hashed.hexdigest()}"


def unpack(packed: bytes) -> Files:
    """Read what `pack` wrote."""
    with tarfile.open(fileobj=io.BytesIO(packed)) as tar:
        return {member.name: file.read() for member in tar if (file := tar.extractfile(member))}
