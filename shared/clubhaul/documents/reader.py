"""Turn a file into documents, whether it holds YAML, JSON lines, pretty-printed JSON or an array."""

import io
import json
from collections.abc import Iterator
from pathlib import Path

import msgspec

from clubhaul.documents.document import MAX_DEPTH, MAX_NODES, Budget, Document, UnreadableError
from clubhaul.documents.json_stream import NotJsonError, check_depth, json_values, too_deep
from clubhaul.documents.kube_yaml import parse_yaml
from clubhaul.errors import InputError

MAX_FILE_BYTES = 64 * 2**20


def read_documents(path: Path) -> Iterator[Document]:
    return parse_documents(read_file(path), str(path))


def read_file(path: Path) -> bytes:
    """The whole of a file that a user names. It may be a pipe, which has no size to ask for and may never end."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UnreadableError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    if len(data) > MAX_FILE_BYTES:
        raise UnreadableError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB. Check the path, or split it.")
    return data


def read_text(path: Path) -> str:
    return decode_text(read_file(path), str(path))


def decode_text(data: bytes, source: str) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise UnreadableError(f"{source}, line {line}: this is not UTF-8 text. Save it as UTF-8.") from None


def parse_documents(data: bytes, source: str, budget: Budget | None = None) -> Iterator[Document]:
    """Yield each document that is not empty. The members of a top-level list count as documents."""
    text = decode_text(data, source)
    if text[:4096].lstrip()[:1] not in ("{", "["):
        yield from yaml_documents(text, source, budget)
        return
    documents = []
    try:
        for line, value in json_values(io.BytesIO(text.encode()), source):
            if budget:
                budget.spend(most_values(value), len(value), f"{source}, line {line}")
            documents.append(json_document(value, source, line))
    except NotJsonError as error:
        documents = yaml_instead(text, source, error, budget)
    yield from documents


def yaml_instead(text: str, source: str, error: NotJsonError, budget: Budget | None) -> list[Document]:
    """Flow-style YAML, and JSON with comments or --- between documents, start the way that JSON does."""
    try:
        return list(yaml_documents(text, source, budget))
    except InputError as other:
        raise UnreadableError(str(other if " the limit of " in str(other) else error)) from None


def yaml_documents(text: str, source: str, budget: Budget | None) -> Iterator[Document]:
    for document in parse_yaml(text, source, budget):
        if isinstance(document.value, list):
            yield from map(document.part, range(len(document.value)))
        else:
            yield document


def most_values(data: bytes) -> int:
    """Without building them. Punctuation within text counts too."""
    return 1 + len(data) - len(data.translate(None, b",:[{"))


def json_document(data: bytes | msgspec.Raw, source: str, line: int) -> Document:
    document = Document(None, source, line, text=bytes(data))
    if len(data) > MAX_NODES and most_values(bytes(data)) > MAX_NODES:
        raise UnreadableError(f"{document.where}: it is over the limit of {MAX_NODES:,} values. Split it.")
    try:
        document.value = msgspec.json.decode(data)
    except RecursionError:
        raise too_deep(document.where) from None
    except msgspec.MsgspecError as error:
        raise UnreadableError(f"{document.where}: {error}. Correct the JSON.") from None
    if len(data) > 2 * MAX_DEPTH:
        check_depth(document.value, document.where)
    return document
