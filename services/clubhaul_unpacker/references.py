"""The Bundles that an extension refers to, read from its status."""

from dataclasses import dataclass, field

from clubhaul.api.model import Cause
from clubhaul.api.source import Source
from clubhaul.documents import Object


@dataclass(frozen=True)
class Reference:
    # The extension runs it, or is moving to it.
    active: bool = False
    # Its content will be read: a decision names it, and no pivot to it has started.
    awaited: bool = False
    # Given when the Bundle is a catalog's, and so is made if it is missing.
    source: Source | None = None
    cause: Cause | None = field(default=None, compare=False)
    catalog: str | None = None


@dataclass(frozen=True)
class References:
    extension: str
    bundles: dict[str, Reference]


def references_of(extension: Object) -> References:
    status, leaving = extension.get("status") or {}, "deletionTimestamp" in extension["metadata"]
    bundles = {revision["bundle"]: Reference() for revision in status.get("revisions") or () if revision.get("bundle")}
    for part in ("pending", "resolution", "install", "pivot"):
        held = status.get(part) or {}
        if target := held.get("target"):
            active = part in ("install", "pivot")
            source = Source.model_validate(target["source"]) if target.get("catalog") and not leaving else None
            cause = Cause.model_validate(held["event"]) if held.get("event") else None
            bundles[target["bundle"]] = Reference(active, not active, source, cause, target.get("catalog"))
    return References(extension["metadata"]["name"], bundles)
