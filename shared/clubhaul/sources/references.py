"""Image references, read the way Docker reads them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from clubhaul.errors import InputError

DOCKER_HUB = "docker.io"
DOCKER_HUB_ALIASES = ("index.docker.io", "registry-1.docker.io")
DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")
_HOST = re.compile(r"([a-zA-Z0-9][a-zA-Z0-9.-]*|\[[0-9a-fA-F:]+\])(:(?P<port>[0-9]{1,5}))?")
_PART = re.compile(r"[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*")
_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)


@dataclass(frozen=True)
class Reference:
    # As it was written, without tag and digest.
    name: str
    host: str
    repository: str
    # The digest if there is one, else the tag.
    version: str

    @property
    def is_pinned(self) -> bool:
        return ":" in self.version

    def pinned(self, digest: str) -> str:
        return f"{self.name}@{digest}"

    def mirrored(self, mirrors: Mapping[str, str]) -> "Reference":
        """Where to ask: the longest prefix of whole path parts decides."""
        full = f"{self.host}/{self.repository}"
        for prefix in sorted(mirrors, key=len, reverse=True):
            if f"{full}/".startswith(f"{prefix}/"):
                host, _, repository = (mirrors[prefix] + full[len(prefix) :]).partition("/")
                if not _is_host(host) or not repository:
                    raise InputError(f"The mirror of {prefix} is not a repository. Correct CLUBHAUL_REGISTRY_MIRRORS.")
                return replace(self, host=host, repository=repository)
        return self


def _is_host(text: str) -> bool:
    found = _HOST.fullmatch(text)
    return found is not None and int(found["port"] or 0) < 65536 and ".." not in text


def parse_reference(text: str) -> Reference:
    rest, at, digest = text.partition("@")
    name, colon, tag = rest.rpartition(":")
    if not colon or "/" in tag:
        name, tag = rest, "latest"
    host, slash, repository = name.partition("/")
    if not slash or not ("." in host or ":" in host or host == "localhost"):
        host, repository = DOCKER_HUB, name
    if host in (DOCKER_HUB, "index.docker.io"):
        host, repository = DOCKER_HUB, repository if "/" in repository else f"library/{repository}"
    if not (
        len(name) <= 255
        and _is_host(host)
        and all(_PART.fullmatch(part) for part in repository.split("/"))
        and _TAG.fullmatch(tag)
        and (not at or DIGEST.fullmatch(digest))
    ):
        raise InputError("It is not an image reference. Write host/repository:tag or host/repository@sha256:digest.")
    return Reference(name, host, repository, digest or tag)
