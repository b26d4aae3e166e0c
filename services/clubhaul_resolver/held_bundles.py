"""Hold internal Bundles as text. Every revision of a catalog's package has one, and decisions rarely read it."""

from collections.abc import Iterable, Mapping

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.api.bundle import INTERNAL_LABEL
from clubhaul.documents import Object


def hold_bundle(obj: Object) -> Bundle | bytes:
    bundle = Bundle.trimmed(obj)
    return bundle.packed() if INTERNAL_LABEL in bundle.metadata.labels else bundle


def bundles_for(extensions: Iterable[ClusterExtension], held: Mapping[str, Bundle | bytes]) -> dict[str, Bundle]:
    """The users' Bundles, and the internal ones that an extension names or may roll back to."""
    named = set()
    for extension in extensions:
        if source := extension.spec.source.bundle:
            named |= {source.name, *(revision.bundle for revision in extension.status.revisions)}
    return {
        name: bundle if isinstance(bundle, Bundle) else Bundle.model_validate_json(bundle)
        for name, bundle in held.items()
        if isinstance(bundle, Bundle) or name in named
    }
