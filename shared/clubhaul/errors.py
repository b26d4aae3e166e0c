"""Errors that are written for users: what happened, to which object, why, and what to do next."""


class ClubhaulError(Exception):
    """A failure whose message is shown as it is, in a terminal or a status, with no traceback."""


class InputError(ClubhaulError, ValueError):
    """A file, an argument or a field cannot be used until someone changes it."""


class ConfigError(InputError):
    """An extension's `config` does not suit its bundle."""


class UnreachableError(ClubhaulError):
    """A server did not answer. Trying again may work."""
