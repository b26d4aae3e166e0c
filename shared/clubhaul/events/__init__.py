"""The events that services publish: CloudEvents 1.0 whose data holds facts and digests, never content or secrets.

Within v1, fields are only added, and readers ignore those they do not know.
"""

from clubhaul.events import bundle, catalog, cluster, pivot, resolution
from clubhaul.events.envelope import SUBJECTS, Event, Fact, subject_token, topics_named

__all__ = [
    "CONSUMERS",
    "SUBJECTS",
    "Event",
    "Fact",
    "bundle",
    "catalog",
    "cluster",
    "pivot",
    "resolution",
    "subject_token",
    "topics_named",
]

# The events that wake each service.
CONSUMERS: dict[str, tuple[type[Fact], ...]] = {
    "resolver": (catalog.CatalogPublished, catalog.CatalogRemoved, pivot.PivotCompleted, pivot.PivotFailed),
    "unpacker": (resolution.ResolutionDecided,),
    "applier": (bundle.BundleUnpacked, bundle.BundleFailed),
}
