"""The cluster at one moment, as the resolver and `plan` both see it."""

from dataclasses import dataclass, field

import msgspec

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.bus import MissingContentError
from clubhaul.bus.snapshots import Snapshots
from clubhaul.catalog import Package
from clubhaul.errors import InputError
from clubhaul.resolve import CatalogRef, Request

LoadedSnapshots = dict[str, dict[str, Package]]


@dataclass(frozen=True)
class State:
    """The cluster at one moment."""

    request: Request
    snapshots: LoadedSnapshots
    extensions: dict[str, ClusterExtension]
    catalogs: list[ClusterCatalog]
    bundles: dict[str, Bundle]
    # Something is about to change that no watch will tell of.
    unsettled: bool = False
    # Why nothing can be decided for an extension, by its name.
    faults: dict[str, str] = field(default_factory=dict)
    # In how many seconds to look again, since a bundle is then old enough, or its age could not be stored.
    recheck: float | None = None


async def load_catalogs(catalogs: list[ClusterCatalog], store: Snapshots) -> tuple[list[CatalogRef], LoadedSnapshots]:
    """A catalog whose snapshot is lost or unreadable counts as one that has not loaded yet."""
    refs, snapshots = [], {}
    for catalog in catalogs:
        digest = catalog.status.snapshot or ""
        try:
            if digest:
                snapshots[digest] = await store.load(digest)
        except (MissingContentError, InputError, msgspec.DecodeError):
            digest = ""
        refs.append(CatalogRef(catalog.name, digest, catalog.spec.priority, catalog.metadata.labels))
    store.keep_only(snapshots)
    return refs, snapshots
