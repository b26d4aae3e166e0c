"""One spelling for JSON and one for hashes, so that equal values have equal names everywhere."""

import hashlib
import re
from typing import Any

import msgspec

DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_ENCODER = msgspec.json.Encoder(order="sorted")


def canonical(value: Any) -> bytes:
    """Encode as compact UTF-8 JSON with sorted keys. Stored ids depend on these exact bytes."""
    return _ENCODER.encode(value)


def digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def digest_of(value: Any) -> str:
    return digest(canonical(value))


def short(value: str, length: int = 12) -> str:
    """The start of a digest, for names and tables."""
    return value.removeprefix("sha256:")[:length]


def fit_name(stem: str, identity: Any, limit: int = 63) -> str:
    """A stable object name that starts with `stem` and is unique to `identity`."""
    suffix = short(digest_of(identity), 10)
    return f"{stem[: limit - len(suffix) - 1].rstrip('-.')}-{suffix}"
