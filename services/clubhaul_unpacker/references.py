"""The Bundles that an extension refers to, and the login with which each is fetched."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from clubhaul.api import ClusterCatalog
from clubhaul.api.model import Cause
from clubhaul.api.source import ImageSource, Source
from clubhaul.documents import Object
from clubhaul.sources.references import parse_reference
from clubhaul.sources.web import parse_url, same_origin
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
            source = _source(target) if target.get("catalog") and not leaving else None
            cause = Cause.model_validate(held["event"]) if held.get("event") else None
            bundles[target["bundle"]] = Reference(active, not active, source, cause, target.get("catalog"))
    return References(extension["metadata"]["name"], bundles)


def _source(target: Object) -> Source:
    """A status holds no URL's query, but a chart's may be needed, and its catalog has made that public."""
    source = Source.model_validate(target["source"])
    return source.with_query_of(Source.of_listed(target["facts"]["image"])) if source.http else source


def with_catalog_login(
    source: Source, listed_in: Collection[str | None], catalogs: Sequence[ClusterCatalog], mirrors: Mapping[str, str]
) -> Source | None:
    """A catalog lends its login to what it lists on its own server, and to no other."""

    def registry(image: ImageSource) -> str:
        return parse_reference(image.ref).mirrored(mirrors).host.lower()

    by_name = {catalog.name: catalog for catalog in catalogs}
    for catalog in (followed(each, by_name) for each in catalogs if each.name in listed_in):
        helm, origin = catalog.spec.source.helm, catalog.status.resolved_source
        own = helm.source("chart") if helm else origin
        if source.image and own:
            # A pull secret names its registries itself, and an index may point into any.
            secret = helm.pull_secret if helm else own.image and own.image.pull_secret
            if secret and (not own.image or registry(own.image) == registry(source.image)):
                return Source(type="Image", image=ImageSource(ref=source.image.ref, pull_secret=secret))
        elif source.http and helm and own and own.http:
            url, index = parse_url(source.http.url), parse_url(own.http.url)
            if same_origin(url, index) and (helm.auth or index.query):
                query = f"?{index.raw_query_string}" if index.query and not url.query else ""
                http = source.http.model_copy(update={"url": source.http.url + query, "auth": helm.auth})
                return Source(type="HTTP", http=http)
    return None
