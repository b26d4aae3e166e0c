"""What a catalog says of its packages for people: names, descriptions and keywords. No decision reads these."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, Struct

from clubhaul.catalog.blobs import Blob
from clubhaul.catalog.bundles import csv_among
from clubhaul.catalog.charts import CHART, is_chart
from clubhaul.catalog.model import Bundle, Package, Record
from clubhaul.catalog.validate import heads
from clubhaul.errors import InputError


class About(Record, frozen=True):
    title: str = ""
    summary: str = ""
    provider: str = ""
    keywords: tuple[str, ...] = ()


class _Property(Struct):
    type: str = ""
    value: Raw = Raw(b"null")


class _Shape(Struct):
    properties: list[_Property] = []


def head_of(package: Package, channel: str) -> Bundle | None:
    """Of several heads, the highest. Of a chart, the highest release."""
    if is_chart(package):
        return max(package.bundles.values(), key=lambda bundle: (not bundle.order.is_prerelease, bundle.order))
    found = [package.bundles[name] for name in heads(package.channels.get(channel, ())) if name in package.bundles]
    return max(found, key=lambda bundle: bundle.order, default=None)


def describe(blobs: Iterable[Blob], packages: Iterable[Package]) -> dict[str, About]:
    """By package, from the head of its default channel."""
    heads = ((p, head_of(p, p.default_channel)) for p in packages)
    # A chart is described by its package's own blob.
    wanted = {(p.name, p.name if is_chart(p) else head.name) for p, head in heads if head}
    found = {}
    for blob in blobs:
        if blob.schema in ("olm.bundle", "olm.package") and (blob.package, blob.name) in wanted:
            # Metadata of an odd shape only leaves the package without a description.
            with suppress(AttributeError, TypeError):
                found[blob.package] = _about(metadata_of(blob))
    return found


def metadata_of(blob: Blob) -> Any:
    """A bundle's olm.csv.metadata, or the like from its manifests. None if that cannot be read."""
    with suppress(InputError, msgspec.MsgspecError, AttributeError, TypeError):
        return _metadata(blob)
    return None


def _metadata(blob: Blob) -> Any:
    properties = msgspec.json.decode(blob.data, type=_Shape).properties
    for item in properties:
        if item.type in ("olm.csv.metadata", CHART):
            return msgspec.json.decode(item.value)
    csv = csv_among([item.value for item in properties if item.type == "olm.bundle.object"], blob) or {}
    return {**csv.get("spec", {}), "annotations": csv.get("metadata", {}).get("annotations")}


def _about(metadata: Any) -> About:
    text = (metadata.get("annotations") or {}).get("description") or metadata.get("description") or ""
    return About(
        str(metadata.get("displayName") or ""),
        " ".join(str(text).strip().partition("\n\n")[0].split())[:300],
        str((metadata.get("provider") or {}).get("name") or ""),
        tuple(map(str, metadata.get("keywords") or ())),
    )
