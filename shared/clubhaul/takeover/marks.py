"""What a takeover from any origin notes on its extension."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, Self

import msgspec

from clubhaul.catalog.model import Record
from clubhaul.digests import canonical

# On an extension, for good: its `Source`.
ADOPTED_FROM = "clubhaul.dev/adopted-from"
# On an extension, until the takeover is complete: an `Adopting`. Meanwhile also a finalizer on OLM v1's.
ADOPTING = "clubhaul.dev/adopting"
# On what the origin keeps its own records in, once the takeover has begun: the UID of the extension.
ADOPTED_BY = "clubhaul.dev/adopted-by"

OriginName = Literal["OLM v0", "OLM v1", "Helm"]
# How the annotation begins for each origin, and what it names.
_ORIGINS: dict[OriginName, tuple[str, str]] = {
    "Helm": ("helm:", "Helm release"),
    "OLM v1": ("olm-v1:", "OLM v1 ClusterExtension"),
    "OLM v0": ("", "Subscription"),
}


class Source(NamedTuple):
    """What stood for the operator before the extension did."""

    origin: OriginName
    # As namespace/name, or the name of what has no namespace.
    key: str

    @classmethod
    def of(cls, annotations: Mapping[str, str]) -> Self:
        text = annotations.get(ADOPTED_FROM, "")
        return next(cls(name, text[len(start) :]) for name, (start, _) in _ORIGINS.items() if text.startswith(start))

    @property
    def annotation(self) -> str:
        return _ORIGINS[self.origin][0] + self.key

    def __str__(self) -> str:
        return f"{_ORIGINS[self.origin][1]} {self.key}"


class Adopting(Record, frozen=True):
    # The bundle that runs, as the origin names it.
    bundle: str = msgspec.field(name="csv")
    # Its version, which the extension is pinned to meanwhile.
    pin: str
    # What the extension follows afterwards.
    version: str | None = None
    channels: list[str] | None = None
    # The namespace in which OLM v1 keeps its records.
    records: str = ""

    @property
    def annotation(self) -> str:
        return canonical(self).decode()


def adopting(annotations: Mapping[str, str]) -> Adopting | None:
    try:
        return msgspec.json.decode(annotations.get(ADOPTING, ""), type=Adopting)
    except msgspec.MsgspecError:
        return None
