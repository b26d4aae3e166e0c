"""Errors that are written for users: what happened, to which object, why, and what to do next."""

import contextlib
from collections.abc import Iterator


class ClubhaulError(Exception):
    """A failure whose message is shown as it is, in a terminal or a status, with no traceback."""


class InputError(ClubhaulError, ValueError):
    """A file, an argument or a field cannot be used until someone changes it."""


class ConfigError(InputError):
    """An extension's `config` does not suit its bundle."""


class RejectedError(ClubhaulError):
    """The input could be read, and the answer is no."""


class UnreachableError(ClubhaulError):
    """A server did not answer. Trying again may work."""


@contextlib.contextmanager
def about(subject: str) -> Iterator[None]:
    """Start an error's message with what it is about."""
    try:
        yield
    except ClubhaulError as error:
        error.args = (f"{subject}: {error}",)
        raise
