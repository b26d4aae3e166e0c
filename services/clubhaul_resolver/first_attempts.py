"""Hold back a refusal that may be only a race with a catalog or a Bundle that was created at the same time."""

import time
from collections.abc import Collection

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.cluster.request import matching
from clubhaul.cluster.state import State
from clubhaul.resolve import Choice

# The objects of one `kubectl apply` arrive one by one, and each kind through a watch of its own.
_ARRIVAL_SECONDS = 2
_MENDED_BY_A_CATALOG = {"loading", "no-package", "no-catalog", "no-channel", "no-version", "no-path", "absent"}


class FirstAttempts:
    def __init__(self) -> None:
        # When each new extension was first about to be refused, by its UID.
        self._since: dict[str, float] = {}

    @property
    def is_timing(self) -> bool:
        """Whether a wait ends by itself, which no watch will tell of."""
        return any(time.monotonic() - since < 2 * _ARRIVAL_SECONDS for since in self._since.values())

    def keep_only(self, extensions: Collection[ClusterExtension]) -> None:
        self._since = {uid: self._since[uid] for e in extensions if (uid := e.metadata.uid) in self._since}

    def awaited(self, extension: ClusterExtension, choice: Choice, state: State) -> str | None:
        """What the decision waits for, if it does. A wait of a moment is not worth a word."""
        kinds, before = {cause.kind for cause in choice.conflict}, extension.status.resolution
        # A namespace that lost its label is given up whatever else waits.
        narrows = before and choice.watch is not None and not set(before.watch or ()) <= set(choice.watch)
        if narrows or not kinds & {*_MENDED_BY_A_CATALOG, "no-bundle"}:
            return None
        if "no-bundle" in kinds:
            names = [f"the Bundle {b.name}" for b in matching(extension, state.bundles) if _is_unpacking(b)]
        else:
            unloaded = {ref.name for ref in state.request.catalogs if not ref.snapshot}
            names = [f"the catalog {c.name}" for c in state.catalogs if c.name in unloaded and not _has_failed(c)]
        if names:
            return f"{extension.name} waits for the first attempt to load {names[0]}. If this lasts, see its status."
        now = time.monotonic()
        if before is None and now - self._since.setdefault(extension.metadata.uid, now) < _ARRIVAL_SECONDS:
            return ""
        return None


def _has_failed(catalog: ClusterCatalog) -> bool:
    """One whose snapshot NATS has lost still says Succeeded, until the attempt to fetch it again fails."""
    found = catalog.status.condition("Progressing")
    return (
        found is not None and found.reason != "Succeeded" and found.observed_generation == catalog.metadata.generation
    )


def _is_unpacking(bundle: Bundle) -> bool:
    found = bundle.status.condition("Unpacked")
    return found is None or found.reason == "Fetching"
