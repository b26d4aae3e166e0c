"""Turn a file into documents, whether it holds YAML, JSON lines, pretty-printed JSON or an array."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from clubhaul.documents.document import MAX_DEPTH, Document
from clubhaul.errors import InputError

_BLANK = re.compile(r"\s*")


def read_documents(path: Path, source: str | None = None) -> Iterator[Document]:
    """Read a file. `source` is what errors call it."""
    source = source or str(path)
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{source} cannot be read: {error.strerror}. Check the path.") from None
    return parse_documents(data, source)


def parse_documents(data: bytes, source: str) -> Iterator[Document]:
    """Yield each document that is not empty. The members of a top-level list count as documents."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise InputError(f"{source}, line {line}: this is not UTF-8 text. Save it as UTF-8.") from None
    for document in _parse(text, source):
        if isinstance(document.value, list):
            yield from (Document(item, source, document.line, document.spellings) for item in document.value)
        else:
            yield document


def _parse(text: str, source: str) -> Iterator[Document]:
    from clubhaul.documents.kube_yaml import parse_yaml

    if text[:4096].lstrip()[:1] not in ("{", "["):
        return parse_yaml(text, source)
    try:
        return iter(list(_parse_json(text, source)))
    except json.JSONDecodeError as error:
        # Flow-style YAML, and JSON with comments or --- between documents, start the same way.
        try:
            return iter(list(parse_yaml(text, source)))
        except InputError:
            raise InputError(f"{source}, line {error.lineno}: {error.msg}. Correct the JSON.") from None


def _parse_json(text: str, source: str) -> Iterator[Document]:
    decoder = json.JSONDecoder()
    position = counted = 0
    line = 1
    while (blank := _BLANK.match(text, position)) and (position := blank.end()) < len(text):
        line += text.count("\n", counted, position)
        counted = position
        try:
            value, position = decoder.raw_decode(text, position)
        except RecursionError:
            raise InputError(f"{source}, line {line}: it nests deeper than {MAX_DEPTH} levels. Flatten it.") from None
        yield Document(value, source, line)
