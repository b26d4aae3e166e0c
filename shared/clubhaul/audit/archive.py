"""A history in one ZIP file: its events, its anchor, and all that its decisions were made from.

    manifest.json      the format, the origin, and which parts hold each object's events
    events/N.jsonl     a line for each message: sequence, NATS subject, and the event, or base64 of what is not one
    content/HEX        requests, catalog snapshots and the checkpoint's pages, by SHA-256

ZIP has a checksum for each member and its directory at the end, so damage and truncation both show.
"""

import os
import zipfile
import zlib
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import msgspec
from msgspec.structs import replace

from clubhaul.audit.history import DECIDED, Entry, History, Joined, MissingInputError, Origin, filed_under
from clubhaul.audit.inputs import needed_by
from clubhaul.catalog.model import Record
from clubhaul.catalog.snapshot import decode_snapshot
from clubhaul.digests import canonical, digest, short
from clubhaul.errors import InputError

FORMAT = 1
MAX_MEMBER_BYTES = 64 * 2**20
_PART_EVENTS = 64
_PART_BYTES = 2**20
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, OSError)


class Manifest(Record, frozen=True):
    format: int
    origin: Origin
    events: int
    parts: int
    index: dict[str, list[int]]


class _Versioned(msgspec.Struct):
    format: int


class _Line(Record, frozen=True):
    sequence: int
    subject: str
    event: msgspec.Raw = msgspec.Raw()
    raw: bytes | None = None


class Summary(Record, frozen=True):
    events: int
    decisions: int
    objects: int
    # Inputs of decisions that the history no longer held.
    missing: tuple[str, ...]


_decode_line = msgspec.json.Decoder(_Line).decode


class Archive(History):
    exported = True

    def __init__(self, path: Path, members: zipfile.ZipFile) -> None:
        self._path, self._members = path, members
        if "manifest.json" not in members.NameToInfo:
            raise InputError(f"{path} is not a Clubhaul export: it has no manifest. Use `clubhaul audit export`.")
        text = self._read("manifest.json")
        try:
            if (found := msgspec.json.decode(text, type=_Versioned).format) != FORMAT:
                raise InputError(f"{path} has format {found}, and this release reads {FORMAT}. Upgrade Clubhaul.")
            self.manifest = msgspec.json.decode(text, type=Manifest)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise self._damaged(f"manifest.json: {error}") from None
        self.origin = self.manifest.origin
        # The manifest is not signed, so the checkpoint's word comes first.
        if signed := self.origin.checkpoint:
            self.origin = replace(self.origin, time=signed.time, retention_seconds=signed.retention_seconds)

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator["Archive"]:
        with path.open("rb") as file:
            begun = file.read(2) == b"PK"
            try:
                members = zipfile.ZipFile(file)
            except _DAMAGE:
                fault = "is truncated or damaged: its end is missing" if begun else "is not a Clubhaul export"
                raise InputError(f"{path} {fault}. Copy it again, or make one with `clubhaul audit export`.") from None
            with members:
                yield cls(path, members)

    async def entries(self, *, name: str = "", topic: str = "", after: int = 0) -> AsyncIterator[Entry]:
        index, count, last = self.manifest.index, 0, 0
        listed = {} if name else {key: set(parts) for key, parts in index.items()}
        parts = range(self.manifest.parts)
        for part in sorted({part for part in index.get(name, ()) if part in parts}) if name else parts:
            for line in self._lines(part):
                under, about = filed_under(line.subject)
                if line.sequence <= last or not (name or part in listed.get(about, ())):
                    raise self._damaged(f"message {line.sequence} is out of place")
                count, last = count + 1, line.sequence
                if name in ("", about) and topic in ("", under) and last > after:
                    yield Entry.read(last, line.subject, bytes(line.event) if line.raw is None else line.raw)
        if not name and count != self.manifest.events:
            raise self._damaged(f"it has {count} of its {self.manifest.events} events")

    async def content(self, name: str) -> bytes:
        if (member := _member(name)) not in self._members.NameToInfo:
            raise MissingInputError(f"The export does not hold the content {short(name)}.")
        if digest(data := self._read(member)) != name:
            raise MissingInputError(f"The content {short(name)} in the export does not match its digest.")
        return data

    @property
    def span(self) -> tuple[int, int]:
        """The sequence numbers of its first and last messages."""
        lines = [*self._lines(0), *self._lines(self.manifest.parts - 1)] if self.manifest.parts else []
        return (lines[0].sequence, lines[-1].sequence) if lines else (0, 0)

    def digests(self) -> list[str]:
        names = self._members.namelist()
        return [f"sha256:{name[8:]}" for name in names if name.startswith("content/") and name[8:]]

    def _lines(self, part: int) -> list[_Line]:
        try:
            return [_decode_line(line) for line in self._read(_part(part)).splitlines()]
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise self._damaged(f"{_part(part)}: {error}") from None

    def _read(self, name: str) -> bytes:
        if name not in self._members.NameToInfo:
            raise self._damaged(f"{name} is missing")
        try:
            with self._members.open(name) as member:
                data = member.read(MAX_MEMBER_BYTES + 1)
        except _DAMAGE as error:
            raise self._damaged(f"{name}: {error}") from None
        if len(data) > MAX_MEMBER_BYTES:
            raise self._damaged(f"{name} has more than {MAX_MEMBER_BYTES} bytes")
        return data

    def _damaged(self, cause: str) -> InputError:
        return InputError(f"{self._path} is damaged ({cause}). Use another copy, or export again.")


async def write_archive(history: History, file: IO[bytes]) -> Summary:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as members:
        writer = _Writer(history, members)
        async for entry in history.entries():
            await writer.add(entry)
        return await writer.finish()


class _Writer:
    def __init__(self, history: History, members: zipfile.ZipFile) -> None:
        self._history, self._members = history, members
        self._lines: list[bytes] = []
        self._index: dict[str, list[int]] = {}
        self._events = self._decisions = self._parts = self._bytes = 0
        self._snapshots: set[str] = set()
        self._copied: set[str] = set()
        self._missing: set[str] = set()

    async def add(self, entry: Entry) -> None:
        body = entry.body
        if entry.event and body == body.strip() and b"\n" not in body and b"\r" not in body and _is_text(body):
            line = _Line(entry.sequence, entry.address, msgspec.Raw(body))
        else:
            line = _Line(entry.sequence, entry.address, raw=body)
        self._lines.append(msgspec.json.encode(line) + b"\n")
        self._events, self._bytes = self._events + 1, self._bytes + len(body)
        parts = self._index.setdefault(filed_under(entry.address)[1], [])
        if self._parts not in parts[-1:]:
            parts.append(self._parts)
        if len(self._lines) >= _PART_EVENTS or self._bytes >= _PART_BYTES:
            self._end_part()
        if entry.event and entry.event.topic == DECIDED:
            self._decisions += 1
            self._snapshots |= (await needed_by(entry.event, self._copy))[1]

    async def finish(self) -> Summary:
        self._end_part()
        for snapshot in sorted(self._snapshots):
            try:
                indexes = decode_snapshot(await self._copy(snapshot)).packages.values()
            except (msgspec.DecodeError, InputError):
                self._missing.add(snapshot)
                continue
            for index in sorted(set(indexes) - self._copied - self._missing):
                await self._copy(index)
        async for name, page in self._history.pages():
            self._keep(name, canonical(page))
        manifest = Manifest(FORMAT, self._history.origin, self._events, self._parts, self._index)
        self._write("manifest.json", canonical(manifest))
        return Summary(self._events, self._decisions, len(self._copied), tuple(sorted(self._missing)))

    async def _copy(self, name: str) -> bytes:
        try:
            data = await self._history.content(name)
        except MissingInputError:
            self._missing.add(name)
            return b""
        self._keep(name, data)
        return data

    def _keep(self, name: str, data: bytes) -> None:
        if name not in self._copied:
            self._copied.add(name)
            self._write(_member(name), data)

    def _end_part(self) -> None:
        if self._lines:
            self._write(_part(self._parts), b"".join(self._lines))
            self._lines, self._bytes, self._parts = [], 0, self._parts + 1

    def _write(self, name: str, data: bytes) -> None:
        info = zipfile.ZipInfo(name)
        info.external_attr = 0o644 << 16
        self._members.writestr(info, data, zipfile.ZIP_DEFLATED)


def _is_text(body: bytes) -> bool:
    return body.isascii() or body.decode(errors="ignore").encode() == body


def _part(number: int) -> str:
    return f"events/{number:06}.jsonl"


def _member(name: str) -> str:
    return f"content/{name.removeprefix('sha256:')}"


@contextmanager
def joined(paths: Iterable[Path], live: History | None = None) -> Iterator[History]:
    """A folder stands for its ZIP files. Those of another history are passed over there, and refused if named."""
    with ExitStack() as exits:
        opened = [
            (exits.enter_context(Archive.open(file)), file, file == path) for path in paths for file in _files(path)
        ]
        archives = [archive for archive, _, _ in opened]
        history = (live or max(archives, key=lambda archive: archive.origin.time)).origin.history
        for archive, file, named in opened:
            if named and archive.origin.history != history:
                raise InputError(f"{file} is of another history. Read it apart from the rest, with --from.")
        if len(opened) == 1 and not live:
            yield archives[0]
            return
        spans = {archive: archive.span for archive in archives if archive.origin.history == history}
        latest = live or max(spans, key=lambda archive: (spans[archive][1], archive.origin.time))
        yield Joined([*sorted(spans, key=spans.__getitem__), *filter(None, [live])], latest)


def _files(path: Path) -> list[Path]:
    if not (files := sorted(path.glob("[!.]*.zip")) if path.is_dir() else [path]):
        raise InputError(f"The folder {path} holds no .zip file. Name the folder that has the archives.")
    return files


async def save(history: History, file: Path) -> Summary:
    """Returns once it is on the disk, since the events may be dropped next."""
    partial = file.with_name(f".{file.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as sink:
            summary = await write_archive(history, sink)
            sink.flush()
            os.fsync(sink.fileno())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(file.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
    return summary
