"""A catalog's pull secret serves the bundles that it lists on its own registry, and no others."""

from collections.abc import Collection, Mapping, Sequence

from clubhaul.api import ClusterCatalog
from clubhaul.api.source import ImageSource
from clubhaul.sources.references import parse_reference
from clubhaul_unpacker.snapshots import followed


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
