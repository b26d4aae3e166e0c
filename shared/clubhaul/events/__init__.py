"""The events that services publish: CloudEvents 1.0 whose data holds facts and digests, never content or secrets.

Within v1, fields are only added, and readers ignore those they do not know.
"""

from clubhaul.events import bundle, catalog, pivot, resolution
from clubhaul.events.envelope import SUBJECTS, Event, Fact, subject_token, topics_named

__all__ = [
    "SUBJECTS",
    "Event",
    "Fact",
    "adoption",
    "bundle",
    "catalog",
    "pivot",
    "resolution",
    "subject_token",
    "topics_named",
]
