"""Read an untrusted tar as a stream: plain, gzip or zstd, on its own or as a layer of an image."""

import posixpath
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self, cast

import zstandard
from zlib_ng import gzip_ng, zlib_ng

from clubhaul.errors import InputError
from clubhaul.sources.limits import CHUNK, Budget
from clubhaul.sources.tree import Parts, Tree, split_path

# tarfile holds a member's long name and extended headers in memory.
_MAX_HEADER_BYTES = 2**20
_WHITEOUT = ".wh."
_OPAQUE = ".wh..wh..opq"
_DeflateError = cast(type[Exception], zlib_ng.error)
_DAMAGED = (tarfile.TarError, EOFError, _DeflateError, gzip_ng.BadGzipFile, zstandard.ZstdError, RecursionError)


@dataclass(frozen=True)
class Selection:
    """Which part of a source is wanted."""

    folder: Parts = ()
    # If any are given, only these entries of that folder.
    only: tuple[str, ...] = ()
    # In an image, an absolute path starts at the image's root, and whiteouts apply.
    image: bool = False

    def place(self, parts: Parts) -> Parts | None:
        """Where a path lands in the tree, if it is wanted."""
        inner = parts[len(self.folder) :]
        if parts[: len(self.folder)] != self.folder or (self.only and inner and inner[0] not in self.only):
            return None
        return inner

    def link_target(self, parts: Parts, text: str, *, hard: bool = False) -> Parts:
        joined = text if hard else posixpath.join(*parts[:-1], text)
        path = posixpath.normpath(joined.lstrip("/") if self.image else joined)
        escapes = path.startswith("/") or path.split("/")[0] == ".."
        if escapes or (to := self.place(split_path(path))) is None:
            raise InputError(
                f"The link {'/'.join(parts)[:200]!r} points outside the source, at {text[:200]!r}. "
                "Replace it with the file."
            )
        return to


class _Metered:
    """Decompressed bytes, of which only so many may be read before the next member."""

    def __init__(self, stream: IO[bytes], budget: Budget) -> None:
        self.stream, self.budget, self.allowed = stream, budget, _MAX_HEADER_BYTES

    def read(self, size: int) -> bytes:
        self.budget.check()
        data = self.stream.read(size)
        self.allowed -= len(data)
        if self.allowed < 0:
            raise tarfile.ReadError("it has over 1 MiB of headers or padding in one place")
        return data


class _LayerMember(tarfile.TarInfo):
    """tarfile takes a damaged header for the end of the archive. Some builders do omit a layer's end mark."""

    ends: tuple[str, ...] = ("EOFHeaderError", "EmptyHeaderError")

    @classmethod
    def fromtarfile(cls, tar: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(tar)
        except (tarfile.HeaderError, ValueError) as error:
            if type(error).__name__ in cls.ends:
                raise
            raise tarfile.ReadError(str(error)) from None


class _Member(_LayerMember):
    ends = ("EOFHeaderError",)


def _decompressed(file: IO[bytes]) -> IO[bytes]:
    magic = file.read(4)
    file.seek(0)
    if magic[:2] == b"\x1f\x8b":
        # Three times as fast as the standard library's.
        return cast(IO[bytes], gzip_ng.open(file))  # type: ignore[no-untyped-call]
    if magic == b"\x28\xb5\x2f\xfd":
        return zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
    return file


def read_archive(path: Path, tree: Tree, selection: Selection | None = None) -> None:
    selection = selection or Selection()
    try:
        with path.open("rb") as file, _decompressed(file) as stream:
            metered = _Metered(stream, tree.budget)
            kind = _LayerMember if selection.image else _Member
            with tarfile.open(fileobj=cast(Any, metered), mode="r|", tarinfo=kind, bufsize=65536) as tar:
                while member := tar.next():
                    cast(Any, tar).members.clear()
                    if member.size < 0:
                        raise tarfile.ReadError("a file has a negative size")
                    metered.allowed = (member.size if member.isreg() else 0) + _MAX_HEADER_BYTES
                    _add(tar, member, tree, selection)
            # The checksum of a compressed stream is at its very end.
            while metered.read(CHUNK):
                pass
    except _DAMAGED as error:
        raise InputError(
            f"It is cut short, damaged or not a tar archive ({error}). Publish it again as a gzipped tar."
        ) from None


def _add(tar: tarfile.TarFile, member: tarfile.TarInfo, tree: Tree, selection: Selection) -> None:
    parts = split_path(member.name.lstrip("/") if selection.image else member.name)
    if selection.image and parts and parts[-1].startswith(_WHITEOUT):
        hidden = parts[:-1] if parts[-1] == _OPAQUE else (*parts[:-1], parts[-1].removeprefix(_WHITEOUT))
        covered = () if selection.folder[: len(hidden)] == hidden else selection.place(hidden)
        if covered is not None:
            tree.hide(covered)
    elif (place := selection.place(parts)) is None:
        return
    elif member.isdir():
        tree.add_folder(place)
    elif member.issym():
        tree.add_link(place, selection.link_target(parts, member.linkname))
    elif member.islnk():
        tree.add_hard_link(place, selection.link_target(parts, member.linkname, hard=True))
    elif member.isreg():
        tree.add_file(place, member.size, _chunks(tar, member))
    else:
        raise InputError(f"{member.name[:200]!r} is a device or a pipe, not a file. Remove it.")


def _chunks(tar: tarfile.TarFile, member: tarfile.TarInfo) -> Iterator[bytes]:
    file = tar.extractfile(member)
    while file and (chunk := file.read(CHUNK)):
        yield chunk
