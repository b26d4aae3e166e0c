"""Bundle content as one reproducible tar, so that the same files have the same digest from every source."""

import hashlib
import io
import tarfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any, cast

from clubhaul.errors import InputError

# File contents by POSIX path, relative to the bundle's root.
Files = Mapping[str, bytes]


def list_files(folder: Path) -> list[str]:
    """Every file under a folder, in order, apart from Git's own."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Check the path.")
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(name.as_posix() for name in names if ".git" not in name.parts)


def read_files(folder: Path, names: Iterable[str]) -> Files:
    try:
        return {name: (folder / name).read_bytes() for name in names}
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.") from None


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
