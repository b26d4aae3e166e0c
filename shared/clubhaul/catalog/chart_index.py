"""Read a chart repository's index.yaml as a stream: it may have tens of megabytes. A bad entry hurts only itself."""

import codecs
import io
import json
import re
from collections.abc import Callable, Container, Iterator
from typing import IO, Any
from urllib.parse import urljoin

import yaml

from clubhaul.catalog.blobs import MAX_YAML_FILE_BYTES
from clubhaul.catalog.charts import CHECKSUM, Chart
from clubhaul.catalog.validate import is_image
from clubhaul.documents.document import LOADER, MAX_DEPTH, MAX_NODES
from clubhaul.errors import InputError

MAX_ENTRIES = 100_000
_MAX_URL = 2048
_NULLS = {"", "~", "null", "Null", "NULL"}
# What libyaml refuses a whole file for.
_UNPRINTABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_DIGEST = re.compile(r"(?:sha256:)?([0-9a-f]{64})")
_PLAIN_PATH = re.compile(r"\w[\w+-]*(?:[./]\w[\w+-]*)*", re.ASCII)
_URL = re.compile(r"(?:https?|oci)://(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::[0-9]{1,5})?/[^\x00-\x1f\x7f]+")


def read_index(
    file: IO[bytes], url: str, report: Callable[[str], None], only: Container[str] | None = None
) -> dict[str, list[Chart]]:
    """The versions of each chart that can be installed. `url` is the repository's, with no query."""
    if file.seek(0, io.SEEK_END) > MAX_YAML_FILE_BYTES:
        raise InputError(f"Its index.yaml is over the limit of {MAX_YAML_FILE_BYTES >> 20} MiB. Split the repository.")
    file.seek(0)
    charts: dict[str, list[Chart]] = {}
    count, base = 0, f"{url.rstrip('/')}/"
    for name, entries in _Reader(file).charts():
        if only is not None and name not in only:
            continue
        if not isinstance(entries, list | None):
            report(f"Chart {name[:80]} is left out, since it has no list of versions. Make the index again.")
            continue
        for entry in entries or ():
            if (count := count + 1) > MAX_ENTRIES:
                raise InputError(f"Its index has over {MAX_ENTRIES:,} entries. Name the charts that you need.")
            try:
                if chart := _chart(entry, base):
                    charts.setdefault(name, []).append(chart)
            except InputError as error:
                version = entry.get("version") if isinstance(entry, dict) else None
                report(
                    f"Chart {name[:80]}{f' {version[:80]}' if isinstance(version, str) else ''} is left out: {error}"
                )
    return charts


def _chart(entry: Any, base: str) -> Chart | None:
    if not isinstance(entry, dict) or not isinstance(version := entry.get("version"), str):
        raise InputError("an entry has no version. Make the index again.")
    if entry.get("type") == "library" or entry.get("removed") == "true":
        return None
    match entry.get("urls"):
        case [str(url), *_] if 0 < len(url.strip()) <= _MAX_URL:
            address = _absolute(url.strip().partition("#")[0], base)
        case _:
            raise InputError("it has no URL. Make the index again.")
    if address.startswith("oci://"):
        # An image's tag cannot hold a plus.
        image = address.removeprefix("oci://")
        tagged = image if ":" in image.rpartition("/")[2] else f"{image}:{version}"
        if not is_image(tagged := tagged.replace("+", "_")):
            raise InputError("its URL names no image. Correct it.")
        return Chart.of(entry, version, tagged)
    if not (digest := entry.get("digest")):
        return Chart.of(entry, version, address)
    if not (found := isinstance(digest, str) and _DIGEST.fullmatch(digest.lower())):
        raise InputError("its digest is no SHA-256. Make the index again.")
    return Chart.of(entry, version, f"{address}{CHECKSUM}{found[1]}")


def _absolute(url: str, base: str) -> str:
    try:
        # Joining takes as long as all the rest of an entry.
        address = base + url if _PLAIN_PATH.fullmatch(url) else url if _URL.match(url) else urljoin(base, url)
    except ValueError:
        address = ""
    if not _URL.fullmatch(address) or len(address) > _MAX_URL:
        raise InputError("its URL is not https://, http:// or oci://, or holds a login. Correct it.")
    return address


class _Text:
    """A stray byte in one description must not make the rest unreadable."""

    def __init__(self, file: IO[bytes]) -> None:
        encoding = json.detect_encoding(file.read(4))
        file.seek(0)
        self._file, self._decode = file, codecs.getincrementaldecoder(encoding)("replace").decode

    def read(self, size: int = -1, /) -> str:
        return _UNPRINTABLE.sub("\ufffd", self._decode(self._file.read(size)))


class _Reader:
    """Builds one chart's entries at a time. Scalars stay text, so that 1.10 is not 1.1, and aliases are not copied."""

    def __init__(self, file: IO[bytes]) -> None:
        self._next = LOADER(_Text(file)).get_event
        self._anchors: dict[str, Any] = {}
        self._left = MAX_NODES

    def charts(self) -> Iterator[tuple[str, Any]]:
        found = False
        try:
            event = [self._next() for _ in range(3)][-1]
            for key, value in self._pairs(event) if type(event) is yaml.MappingStartEvent else ():
                found = found or key == "entries"
                if key != "entries" or type(value) is not yaml.MappingStartEvent:
                    self._value(value, 1)
                    continue
                for name, entries in self._pairs(value):
                    # What anchors hold stays in memory, and so goes on counting.
                    left, anchors = self._left, len(self._anchors)
                    yield name, self._value(entries, 2)
                    self._left = left if len(self._anchors) == anchors else self._left
        except yaml.YAMLError as error:
            mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", "it is no text")
            raise InputError(f"index.yaml, line {mark.line + 1 if mark else 1}: {cause}. Make it again.") from None
        if not found:
            raise InputError("Its index.yaml has no entries. Check that the URL is that of a chart repository.")

    def _pairs(self, start: Any) -> Iterator[tuple[str, Any]]:
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = self._value(event, 1)
            yield key if isinstance(key, str) else "", self._next()

    def _value(self, event: Any, depth: int) -> Any:
        kind, following, scalar = type(event), self._next, yaml.ScalarEvent
        value: Any
        if kind is yaml.AliasEvent:
            self._left -= 1
            return self._anchors.get(event.anchor)
        if kind is scalar:
            value = None if not event.style and event.value in _NULLS else event.value
        else:
            value = []
            end = yaml.MappingEndEvent if kind is yaml.MappingStartEvent else yaml.SequenceEndEvent
            while (inner := type(item := following())) is not end:
                self._left -= 1
                if self._left < 0 or depth > MAX_DEPTH:
                    limits = f"{MAX_NODES:,} values for a chart, or {MAX_DEPTH} levels"
                    raise InputError(f"index.yaml, line {item.start_mark.line + 1}: it passes the limit of {limits}.")
                plain = inner is scalar and item.anchor is None and item.value not in _NULLS
                value.append(item.value if plain else self._value(item, depth + 1))
            if kind is yaml.MappingStartEvent:
                value = {key: each for key, each in zip(value[::2], value[1::2], strict=True) if type(key) is str}
                if isinstance(merged := value.pop("<<", None), dict):
                    self._left -= len(merged)
                    value = merged | value
        if event.anchor:
            self._anchors[event.anchor] = value
        return value
