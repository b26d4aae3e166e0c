"""Read an olm.bundle blob, building only the parts that decisions need."""

import binascii
from collections import Counter
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Raw, Struct

from clubhaul.catalog.blobs import Blob
from clubhaul.catalog.csv import csv_facts, mentions_highest, metadata_facts
from clubhaul.catalog.model import Bundle, Property
from clubhaul.documents import Object, parse_documents
from clubhaul.documents.document import MAX_NODES, Budget
from clubhaul.documents.reader import json_document, most_values
from clubhaul.documents.text import may_hold_login, shown
from clubhaul.errors import InputError

_KEPT_VALUES = 50_000


class _Property(Struct):
    type: str | None = None
    value: Raw = Raw(b"null")


class _Related(Struct):
    image: str | None = None


class _Shape(Struct, rename="camel"):
    image: str | None = None
    properties: list[_Property] | None = None
    related_images: list[_Related] | None = None


class _Metadata(Struct):
    installModes: Raw = Raw(b"null")  # noqa: N815
    minKubeVersion: Raw = Raw(b"null")  # noqa: N815
    nativeAPIs: Raw = Raw(b"null")  # noqa: N815
    labels: Raw = Raw(b"null")
    annotations: Raw = Raw(b"null")


class _Object(Struct):
    data: str = ""


_decode_shape = msgspec.json.Decoder(_Shape).decode
_decode_metadata = msgspec.json.Decoder(_Metadata | None).decode


@dataclass(slots=True)
class ReadBundle:
    bundle: Bundle
    related_images: list[str]
    has_objects: bool


class BundleReader:
    """Most properties repeat from one version to the next, so equal text is decoded once and shared."""

    def __init__(self) -> None:
        self._properties: dict[tuple[str, bytes], Property] = {}
        self._facts: dict[tuple[bytes, ...], dict[str, Any]] = {}
        # How many values the properties of each package come to. The resolver holds them all.
        self._values: Counter[str] = Counter()

    def read(self, blob: Blob) -> ReadBundle:
        if len(self._properties) > _KEPT_VALUES:
            self._properties.clear()
            self._facts.clear()
        shape = _decode_shape(blob.data)
        kept, objects, facts = [], [], None
        for item in shape.properties or ():
            if item.type == "olm.csv.metadata":
                facts = self._metadata(item.value, blob)
            elif item.type == "olm.bundle.object":
                objects.append(item.value)
            else:
                key = item.type or "", bytes(item.value)
                self._values[blob.package] += most_values(key[1])
                if self._values[blob.package] > MAX_NODES:
                    raise InputError(f"its package's properties pass the limit of {MAX_NODES:,} values. Remove some.")
                if (known := self._properties.get(key)) is None:
                    value = json_document(key[1], blob.source, blob.line).value
                    known = self._properties[key] = Property(key[0], value)
                kept.append(known)
        own = [item.value for item in kept if item.type == "olm.package"]
        if len(own) != 1:
            raise InputError(f"it has {len(own)} olm.package properties. Give it exactly one.")
        version, release = (own[0].get(key) if isinstance(own[0], dict) else None for key in ("version", "release"))
        if not isinstance(version, str) or not version or not isinstance(release or "", str):
            raise InputError("its olm.package property needs a version, and any release, as text. Write it like 1.2.3.")
        if facts is None:
            facts = csv_facts(csv_among(objects, blob) or {}) if objects else {}
        # No image with a login in its name can be pulled, and the name would be copied into problems and decisions.
        images = [shape.image or "", *(related.image or "" for related in shape.related_images or ())]
        image, *related = (shown(each) if may_hold_login(each) else each for each in images)
        bundle = Bundle(blob.package, blob.name, version, release or "", image, tuple(kept), **facts)
        _ = bundle.order
        return ReadBundle(bundle, related, bool(objects))

    def _metadata(self, value: Raw, blob: Blob) -> dict[str, Any]:
        texts = tuple(map(bytes, msgspec.structs.astuple(_decode_metadata(value) or _Metadata())))
        if not mentions_highest(texts[-1].decode("latin-1")):
            texts = (*texts[:-1], b"null")
        if (facts := self._facts.get(texts)) is None:
            values = (json_document(text, blob.source, blob.line).value for text in texts)
            facts = self._facts[texts] = metadata_facts(dict(zip(_Metadata.__struct_fields__, values, strict=True)))
        return facts


def object_bytes(value: Raw) -> bytes:
    try:
        return binascii.a2b_base64(msgspec.json.decode(value, type=_Object).data)
    except ValueError:
        raise InputError("an olm.bundle.object is not base64. Render the catalog again.") from None


def csv_among(objects: list[Raw], blob: Blob) -> Object | None:
    for data in map(object_bytes, objects):
        if b"ClusterServiceVersion" in data:
            for document in parse_documents(data, f"an olm.bundle.object of {blob.name}", Budget(0, 0)):
                if isinstance(document.value, dict) and document.value.get("kind") == "ClusterServiceVersion":
                    document.keep_text(document.value.get("spec"), "minKubeVersion")
                    return document.value
    return None
