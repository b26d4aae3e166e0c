"""What `diff` last showed this user, so that `approve` accepts that and nothing else."""

from contextlib import suppress
from pathlib import Path

import msgspec

from clubhaul.api import ClusterExtension
from clubhaul.digests import digest_of, short
from clubhaul.local.cache import cache_folder


class Review(msgspec.Struct):
    # The digest of the content that was installed at the time. Once that has changed, the review is over.
    installed: str
    version: str
    digest: str


def remember(extension: ClusterExtension) -> None:
    if (pending := extension.status.pending) and pending.digest:
        with suppress(OSError):
            review = Review(_installed(extension), pending.target.version, pending.digest)
            _file(extension).write_bytes(msgspec.json.encode(review))


def recall(extension: ClusterExtension) -> Review | None:
    with suppress(OSError, msgspec.DecodeError):
        review = msgspec.json.decode(_file(extension).read_bytes(), type=Review)
        return review if review.installed == _installed(extension) else None
    return None


def forget(extension: ClusterExtension) -> None:
    with suppress(OSError):
        _file(extension).unlink()


def _installed(extension: ClusterExtension) -> str:
    return extension.status.install.digest if extension.status.install else ""


def _file(extension: ClusterExtension) -> Path:
    return cache_folder("reviews") / short(digest_of(extension.metadata.uid), 32)
