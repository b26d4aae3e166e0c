"""The Bundles that an extension refers to, and the login with which each is fetched."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from clubhaul.api import ClusterCatalog
from clubhaul.api.model import Cause
from clubhaul.api.source import ImageSource, Source
from clubhaul.documents import Object
from clubhaul.sources.references import parse_reference
from clubhaul_unpacker.snapshots import followed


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


def catalog_pull_secret(
    image: ImageSource,
    listed_in: Collection[str | None],
    catalogs: Sequence[ClusterCatalog],
    mirrors: Mapping[str, str],
) -> str | None:
    def registry(source: ImageSource) -> str:
        return parse_reference(source.ref).mirrored(mirrors).host.lower()

    by_name = {catalog.name: catalog for catalog in catalogs}
    for catalog in (followed(each, by_name) for each in catalogs if each.name in listed_in):
        own = catalog.status.resolved_source and catalog.status.resolved_source.image
        if own and own.pull_secret and registry(own) == registry(image):
            return own.pull_secret
    return None
