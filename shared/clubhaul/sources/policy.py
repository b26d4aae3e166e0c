"""Which SourcePolicies decide on a source. Addresses are compared in one spelling, by whole path segments."""

import contextlib
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote

from yarl import URL

from clubhaul.addresses import literal
from clubhaul.api.source import Source
from clubhaul.api.source_policy import SourcePolicy
from clubhaul.errors import InputError
from clubhaul.sources.references import DOCKER_HUB, DOCKER_HUB_ALIASES, parse_reference

_UNHOSTED = re.compile(r"(configmap:|upload:)([^/]*)")
_HOST_AND_REST = re.compile(r"(?:[^/@]*@)?(\[[^\]]*\]|[^:/]*)(.*)", re.DOTALL)
_PORT = re.compile(r":([0-9]{1,5})(?=/|\Z)")
_USUAL_PORTS = (22, 80, 443)
# Servers differ in where such a segment leads.
_AMBIGUOUS = re.compile(r"^\.\.|[\\%;]")


@dataclass(frozen=True)
class Address:
    # The host, with its port if that is unusual, and then the path.
    segments: tuple[str, ...]
    scheme: str = ""
    # It is not what the source names but another name for it, about which the empty prefix says nothing.
    indirect: bool = field(default=False, compare=False)


def parse_address(text: str, *, indirect: bool = False) -> Address:
    """A policy's prefix, a URL, user@host:path, or an image's host and repository."""
    if unhosted := _UNHOSTED.fullmatch(text):
        return Address(tuple(filter(None, unhosted.groups())))
    scheme, rest = text.split("://", 1) if re.match(r"[A-Za-z]+://", text) else ("", text)
    # As the client that fetches it reads it, which passes over tabs and leading spaces.
    with contextlib.suppress(ValueError):
        if (url := URL(text)).scheme in ("http", "https") and url.host:
            scheme, rest = url.scheme, f"{url.host_port_subcomponent}{url.raw_path}"
    found = _HOST_AND_REST.fullmatch(rest)
    assert found
    host, path = found[1].lower().rstrip("."), found[2]
    host = DOCKER_HUB if host in DOCKER_HUB_ALIASES else f"[{ip}]" if (ip := literal(host)) else host
    # In user@host:path, digits are a folder.
    if (scheme or "@" not in rest.partition("/")[0]) and (port := _PORT.match(path)):
        host, path = host if int(port[1]) in _USUAL_PORTS else f"{host}:{int(port[1])}", path[port.end() :]
    segments = (re.sub(r"(?i)(?<=.)\.git\Z", "", part) for part in unquote(path.removeprefix(":")).split("/"))
    return Address(
        (host, *(part for part in segments if part not in ("", "."))) if text else (), scheme.lower(), indirect
    )


def addresses_of(source: Source, mirrors: Mapping[str, str]) -> Iterator[Address]:
    """An image that is named in a mirror also has the address that the mirror stands for."""
    if source.image:
        image = parse_reference(source.image.ref)
        yield (own := parse_address(f"{image.host}/{image.repository}"))
        for original, mirror in mirrors.items():
            if own.segments[: len(there := parse_address(mirror).segments)] == there:
                yield Address(parse_address(original).segments + own.segments[len(there) :], indirect=True)
    elif source.git:
        repository = source.git.repository
        yield parse_address(repository if "://" in repository or "@" in repository else f"git@{repository}")
    elif source.http:
        yield parse_address(source.http.url)
    elif source.config_maps:
        yield from (Address(("configmap:", mount.config_map.name)) for mount in source.config_maps)
    else:
        yield Address((f"{source.type.lower()}:",))


def deciding(policies: Collection[SourcePolicy], *addresses: Address) -> list[SourcePolicy]:
    """For each address, the policies with the longest matching prefix. A source must satisfy them all."""
    found: dict[str, SourcePolicy] = {}
    for address in addresses:
        lengths = [(_matched(policy, prefix, address), policy) for policy in policies for prefix in policy.spec.match]
        longest = max([int(address.indirect), *(length for length, _ in lengths)])
        found |= {policy.name: policy for length, policy in lengths if length == longest}
    return [found[name] for name in sorted(found)]


def _matched(policy: SourcePolicy, text: str, address: Address) -> int:
    """The number of segments in a prefix that matches, or else -1. Doubt counts against the source."""
    prefix = parse_address(text)
    wanted, given = prefix.segments, address.segments[: len(prefix.segments)]
    if wanted[1:] and wanted[0] == given[0] and any(map(_AMBIGUOUS.search, address.segments[1:])):
        raise InputError(
            f"Its path has '..', '\\', ';' or a twice-escaped character, so the SourcePolicy {policy.name} cannot "
            "tell where it leads. Write it plainly."
        )
    if policy.spec.action != "Allow":
        # Many Git servers ignore case.
        wanted, given = (tuple(map(str.lower, segments)) for segments in (wanted, given))
    elif address.scheme == "http" and prefix.scheme not in ("", "http"):
        return -1
    return len(wanted) if wanted == given else -1
