"""Find a catalog's files and stream its blobs as JSON, with text fields as they were typed."""

import codecs
import io
import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec

from clubhaul.catalog.abridge import abridge
from clubhaul.documents import Document, Object, mappings_in
from clubhaul.documents.document import Budget
from clubhaul.documents.json_stream import NotJsonError, json_values, too_deep
from clubhaul.documents.reader import decode_text, json_document, yaml_documents, yaml_instead
from clubhaul.errors import InputError

# JSON is streamed. Other text is held whole.
MAX_YAML_FILE_BYTES = 256 * 2**20
_TEXT_KEYS = ("packageName", "name", "version", "versionRange", "release", "label", "minKubeVersion", "kind", "group")


class _Head(msgspec.Struct):
    schema: str = ""
    package: str | None = None
    name: str | None = None


_decode_head = msgspec.json.Decoder(_Head).decode


class Blob(NamedTuple):
    schema: str
    # For olm.package, its own name.
    package: str
    name: str
    data: bytes
    source: str = "catalog"
    line: int = 1

    @classmethod
    def parse(cls, data: bytes, source: str = "catalog", line: int = 1) -> "Blob":
        """Read the identity of a JSON object, and leave the rest as text."""
        try:
            head = _decode_head(data)
        except msgspec.ValidationError:
            return cls.of(json_document(data, source, line))
        except msgspec.DecodeError as error:
            raise InputError(f"{source}, line {line}: {error}. Correct the JSON.") from None
        if not head.schema:
            raise _no_schema(f"{source}, line {line}")
        package = head.name if head.schema == "olm.package" else head.package
        return cls(head.schema, package or "", head.name or "", data, source, line)

    @classmethod
    def of(cls, document: Document) -> "Blob":
        value = document.value
        if not isinstance(value, dict) or not isinstance(value.get("schema"), str) or not value["schema"]:
            raise _no_schema(document.where)
        _keep_text(document)
        try:
            data = msgspec.json.encode(value)
        except RecursionError:
            raise too_deep(document.where) from None
        name = value["name"] if isinstance(value.get("name"), str) else ""
        return cls(value["schema"], package_of(value), name, data, document.source, document.line)

    @property
    def where(self) -> str:
        return f"{self.source}, line {self.line}"

    def json_line(self) -> bytes:
        """The blob on one line, with no line break after it."""
        return msgspec.json.format(self.data, indent=-1) if b"\n" in self.data or b"\r" in self.data else self.data

    def document(self) -> Document:
        return json_document(self.data, self.source, self.line)


def _no_schema(where: str) -> InputError:
    return InputError(f"{where}: this has no schema. Add one, or list the file in .indexignore.")


def catalog_files(root: Path) -> list[Path]:
    """The files of a catalog in order, less what `.indexignore` files exclude."""
    if root.is_file():
        return [root]
    if not root.is_dir():
        raise InputError(f"{root} does not exist. Name a catalog file or folder.")
    ignores: list[tuple[Path, Any]] = []
    found: list[Path] = []
    for directory, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if name != ".git")
        here = Path(directory)
        if ".indexignore" in names:
            from pathspec import GitIgnoreSpec

            lines = (here / ".indexignore").read_text("utf-8-sig", "replace").splitlines()
            ignores.append((here, GitIgnoreSpec.from_lines(lines)))
        found += [here / n for n in sorted(names) if n != ".indexignore" and not _ignored(here / n, ignores)]
    return found


def _ignored(path: Path, ignores: list[tuple[Path, Any]]) -> bool:
    for folder, spec in reversed(ignores):
        if path.is_relative_to(folder) and (verdict := spec.check_file(path.relative_to(folder)).include) is not None:
            return bool(verdict)
    return False


def scan_blobs(root: Path, report: Callable[[str], None], *, whole: bool = True) -> Iterator[Blob]:
    """Yield every blob. What cannot be read is reported, and reading goes on with the next file.

    Unless `whole`, blobs may lack the metadata that indexing does not read.
    """
    budget = Budget()
    for path in catalog_files(root):
        source = str(path.relative_to(root)) if path != root else str(path)
        try:
            if not path.is_file():
                raise InputError(f"{source} is not a regular file. Remove it, or list it in .indexignore.")
            with path.open("rb") as file:
                for item in _items(file, source, whole, budget):
                    try:
                        yield Blob.of(item) if isinstance(item, Document) else Blob.parse(item[1], source, item[0])
                    except InputError as error:
                        report(str(error))
        except InputError as error:
            report(str(error))
        except OSError as error:
            report(f"{source} cannot be read: {error.strerror}. Check its permissions.")


def _items(file: IO[bytes], source: str, whole: bool, budget: Budget) -> Iterator[Document | tuple[int, bytes]]:
    start = file.read(4096)
    if json.detect_encoding(start) not in ("utf-8", "utf-8-sig"):
        file = io.BytesIO(start := _text(file, source).encode())
    skipped = len(codecs.BOM_UTF8) if start.startswith(codecs.BOM_UTF8) else 0
    if start[skipped:4096].lstrip()[:1] in (b"{", b"["):
        file.seek(skipped)
        done = 0
        try:
            for item in json_values(file, source):
                yield item
                done += 1
        except NotJsonError as error:
            if file.seek(0, os.SEEK_END) > MAX_YAML_FILE_BYTES:
                raise
            yield from yaml_instead(_text(file, source), source, error, budget)[done:]
        return
    text = _text(file, source)
    documents = None
    if not whole and (shorter := abridge(text)):
        # Should the cut have broken an unusual layout, the full text is read.
        with suppress(InputError):
            documents = list(yaml_documents(shorter, source, budget))
    yield from documents or yaml_documents(text, source, budget)


def _text(file: IO[bytes], source: str) -> str:
    if file.seek(0, os.SEEK_END) > MAX_YAML_FILE_BYTES:
        raise InputError(f"{source} is over the limit of {MAX_YAML_FILE_BYTES >> 20} MiB for YAML. Split it.")
    file.seek(0)
    return decode_text(file.read(), source)


def read_blobs(root: Path, report: Callable[[str], None]) -> Iterator[Document]:
    """Yield every blob, fully parsed."""
    for blob in scan_blobs(root, report):
        try:
            yield blob.document()
        except InputError as error:
            report(str(error))


def package_of(blob: Object) -> str:
    name = blob.get("name" if blob["schema"] == "olm.package" else "package")
    return name if isinstance(name, str) else ""


def _keep_text(document: Document) -> None:
    blob = document.value
    document.keep_text(blob, "name", "package", "defaultChannel")
    for entry in mappings_in(blob.get("entries")):
        document.keep_text(entry, "name", "replaces", "skipRange", "message")
        document.keep_text(entry.get("skips"))
        document.keep_text(entry.get("reference"), "name")
    for item in mappings_in(blob.get("properties")):
        if item.get("type") == "olm.constraint":
            _keep_constraint(document, item.get("value"))
        elif str(item.get("type")).startswith(("olm.", "clubhaul.")):
            document.keep_text(item.get("value"), *_TEXT_KEYS)


def _keep_constraint(document: Document, value: Any) -> None:
    document.keep_text(value, *_TEXT_KEYS, "rule", "failureMessage")
    for member in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _keep_constraint(document, member)
