"""The operators that OLM v0 runs, as the resolver sees what is installed."""

import re
from collections.abc import Iterable, Mapping

import msgspec

from clubhaul.catalog.csv import bundle_from_csv
from clubhaul.documents import Object, at, mappings_in
from clubhaul.errors import InputError
from clubhaul.olm_v0.marks import GROUP, key_of
from clubhaul.resolve.request import Installed
from clubhaul.takeover.marks import Source, adopting
from clubhaul.takeover.olm_v1 import installed_name

MANAGER = "OLM v0"


def provider_of(csv: Object) -> Installed | None:
    """None for a copy, for a CSV on its way out, and for one that cannot be read."""
    metadata = csv["metadata"]
    leaving = metadata.get("deletionTimestamp") or at(csv, "status", "phase") in ("Replacing", "Deleting")
    if leaving or "olm.copiedFrom" in (metadata.get("labels") or {}):
        return None
    try:
        bundle = bundle_from_csv(csv, package=package_of(csv), properties=_properties(csv))
    except InputError:
        return None
    targets = str(at(metadata, "annotations", "olm.targetNamespaces") or "").split(",")
    return Installed(key_of(csv), bundle, components="All", watch=tuple(sorted(filter(None, targets))), manager=MANAGER)


def not_adopted(providers: Iterable[Installed], extensions: Iterable[tuple[str, Mapping[str, str]]]) -> list[Installed]:
    """Without what extensions, each given by its namespace and annotations, are taking over from either OLM."""
    taken = {
        installed_name(source.key) if source.origin == "OLM v1" else f"{namespace}/{mark.bundle}"
        for namespace, annotations in extensions
        if (mark := adopting(annotations)) and (source := Source.of(annotations))
    }
    return sorted((provider for provider in providers if provider.name not in taken), key=lambda found: found.name)


def package_of(csv: Object) -> str:
    """A CSV has no field for its package. OLM v0 notes it in an annotation and a label; the name is a last resort."""
    metadata = csv["metadata"]
    for item in _properties(csv):
        if item.get("type") == "olm.package" and (name := at(item, "value", "packageName")):
            return str(name)
    for label in sorted(metadata.get("labels") or ()):
        if found := re.fullmatch(rf"{re.escape(GROUP)}/(.+)\.[^.]+", label):
            return found[1]
    return re.sub(r"[.-]v?\d+\.\d+.*", "", metadata["name"])


def _properties(csv: Object) -> list[Object]:
    text = at(csv, "metadata", "annotations", "operatorframework.io/properties")
    try:
        return mappings_in(at(msgspec.json.decode(text or "{}"), "properties"))
    except (msgspec.MsgspecError, RecursionError):
        return []
