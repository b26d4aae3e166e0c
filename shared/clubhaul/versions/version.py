"""SemVer precedence, then the release that tells rebuilds of one version apart."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from clubhaul.errors import InputError

Identifiers = tuple[tuple[int, int, str], ...]
# Major, minor, patch, whether it is a final version, and the prerelease.
Precedence = tuple[int, int, int, bool, Identifiers]

NUMBER = r"[0-9]{1,20}"
DOTTED = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
MAX_LENGTH = 256
_MAX_RELEASE = 20
_VERSION = re.compile(rf"(v)?({NUMBER})(?:\.({NUMBER}))?(?:\.({NUMBER}))?(?:-({DOTTED}))?(?:\+({DOTTED}))?")


@dataclass(frozen=True, order=True, slots=True)
class Version:
    precedence: Precedence
    release: Identifiers
    text: str = field(compare=False)

    @property
    def is_prerelease(self) -> bool:
        return not self.precedence[3]

    def __str__(self) -> str:
        return self.text


def identifiers(dotted: str) -> Identifiers:
    """Numbers compare as numbers and sort below words."""
    return tuple((0, int(part), "") if part.isdigit() else (1, 0, part) for part in dotted.split(".") if part)


def precedence(major: int, minor: int, patch: int, prerelease: str) -> Precedence:
    return major, minor, patch, not prerelease, identifiers(prerelease)


def is_release(text: str) -> bool:
    return len(text) <= _MAX_RELEASE and bool(re.fullmatch(DOTTED, text)) and not _zero_padded(text)


def _zero_padded(dotted: str) -> bool:
    return any(part.isdigit() and len(part) > 1 and part[0] == "0" for part in dotted.split("."))


@lru_cache(maxsize=16384)
def parse_version(text: str, release: str = "", *, strict: bool = False) -> Version:
    """Read a version. Unless `strict`, a leading v and missing parts are read as meant."""
    match = _VERSION.fullmatch(text if strict else text.strip()) if len(text) <= MAX_LENGTH else None
    if not match:
        raise InputError(f"{text[:80]!r} is not a version. Write it as major.minor.patch, like 1.2.3.")
    prefix, major, minor, patch, prerelease, build = match.groups("")
    if strict and (prefix or not patch or _zero_padded(f"{major}.{minor}.{patch}.{prerelease}")):
        raise InputError(f"{text!r} is not strict SemVer. Write it like 1.2.3, with no v and no leading zeros.")
    if release and not is_release(release):
        raise InputError(f"{release[:80]!r} is not a release. Use at most 20 letters, digits, dots and dashes.")
    release = release or (build if is_release(build) else "")
    return Version(precedence(int(major), int(minor or 0), int(patch or 0), prerelease), identifiers(release), text)
