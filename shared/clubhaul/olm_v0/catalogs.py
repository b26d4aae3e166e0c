"""The ClusterCatalog that stands for a CatalogSource."""

import math
import re

from clubhaul.digests import fit_name
from clubhaul.documents import Object
from clubhaul.olm_v0.marks import ADOPTED_FROM, dig, key_of

API_VERSION = "olm.operatorframework.io/v1"
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_TERM = rf"(\d{{1,9}}(?:\.\d*)?)({'|'.join(_SECONDS)})"
# What OLM v0 falls back on when it cannot read an interval.
_DEFAULT_POLL_MINUTES = 15


def image_of(source: Object) -> str:
    image = str(dig(source, "spec", "image") or "")
    return image if not image or re.search(r"@|:[^/]+$", image) else f"{image}:latest"


def find_catalog(source: Object, catalogs: list[Object]) -> str | None:
    """The name of a ClusterCatalog that was made from this source, or that pulls the same image."""
    made = (c for c in catalogs if dig(c, "metadata", "annotations", ADOPTED_FROM) == key_of(source))
    same = (c for c in catalogs if dig(c, "spec", "source", "image", "ref") == image_of(source))
    return next((catalog["metadata"]["name"] for catalog in (*made, *same)), None)


def convert_catalog(source: Object, taken: set[str]) -> Object:
    name = source["metadata"]["name"]
    # Extensions select a catalog by a label that holds its name.
    if name in taken or len(name) > 63:
        name = fit_name(name, key_of(source))
    image: Object = {"ref": image_of(source)}
    interval = dig(source, "spec", "updateStrategy", "registryPoll", "interval")
    if interval and "@" not in image["ref"]:
        image["pollIntervalMinutes"] = _minutes(str(interval))
    if secrets := dig(source, "spec", "secrets"):
        image["pullSecret"] = secrets[0]
    return {
        "apiVersion": API_VERSION,
        "kind": "ClusterCatalog",
        "metadata": {"name": name, "annotations": {ADOPTED_FROM: key_of(source)}},
        "spec": {"priority": dig(source, "spec", "priority") or 0, "source": {"type": "Image", "image": image}},
    }


def _minutes(duration: str) -> int:
    if not re.fullmatch(f"(?:{_TERM})+", duration):
        return _DEFAULT_POLL_MINUTES
    seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_TERM, duration))
    return max(1, math.ceil(seconds / 60))
