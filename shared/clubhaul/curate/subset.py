"""Apply a curation to blobs. Bundles and edges pass through as they are."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from clubhaul.catalog.blobs import read_blobs
from clubhaul.catalog.charts import CHART, chained
from clubhaul.curate.curation import Curation, KeptPackage
from clubhaul.curate.folder import ORDER, read_part, write_package
from clubhaul.documents import Object, mappings_in
from clubhaul.documents.text import may_hold_login, shown
from clubhaul.errors import InputError

# A blob of no package, whose relatedImages are mirrored too. opm and OLM pass over schemas that they do not know.
ADDITIONAL_IMAGES = "clubhaul.additionalImages"


def cut(blobs: Iterable[Object], kept: KeptPackage) -> Iterator[Object]:
    """What is left of the blobs of one package."""
    bundles = kept.bundles
    alive = {"olm.channel": kept.channels, "olm.bundle": bundles}
    blobs = list(blobs)
    link = chained if any(map(is_chart_blob, blobs)) else iter
    for blob in blobs:
        schema = blob["schema"]
        if schema in alive and blob["name"] not in alive[schema]:
            continue
        if schema == "olm.package":
            yield {**blob, "defaultChannel": kept.default_channel}
        elif schema == "olm.channel":
            yield {
                **blob,
                "entries": list(link(e for e in blob["entries"] if e["name"] in kept.channels[blob["name"]])),
            }
        elif schema == "olm.deprecations":
            if entries := [entry for entry in blob.get("entries") or () if _refers(entry["reference"], alive)]:
                yield {**blob, "entries": entries}
        else:
            yield blob


def is_chart_blob(blob: Object) -> bool:
    return any(item.get("type") == CHART for item in mappings_in(blob.get("properties")))


def _refers(reference: Object, alive: dict[str, Any]) -> bool:
    return reference.get("schema") not in alive or reference.get("name") in alive[reference["schema"]]


def related_images(bundle: Object) -> set[str]:
    """What a bundle's operator runs, as far as the catalog says."""
    related = bundle.get("relatedImages")
    images = (item.get("image") for item in related if isinstance(item, dict)) if isinstance(related, list) else ()
    return {image for image in images if image and isinstance(image, str) and image != bundle.get("image")}


def lacks_runtime_images(blob: Object) -> bool:
    return blob["schema"] == "olm.bundle" and not related_images(blob)


def images_of(blob: Object) -> set[str]:
    if blob["schema"] not in ("olm.bundle", ADDITIONAL_IMAGES):
        return set()
    return related_images(blob) | ({blob["image"]} if blob.get("image") and isinstance(blob["image"], str) else set())


def write_curated(
    parts: Mapping[str, Path], curation: Curation, folder: Path, additional: Iterable[str] = ()
) -> set[str]:
    """Write the curated catalog from the source's parts, and return the images that it names."""
    images: set[str] = set()
    for name, kept in curation.packages.items():
        blobs = list(cut(read_part(parts[name]), kept))
        images.update(*map(images_of, blobs))
        write_package(folder, name, blobs)
    strays = [blob for blob in read_part(parts[""]) if blob["schema"] not in ORDER] if "" in parts else []
    if listed := [{"image": image} for image in sorted(set(additional))]:
        strays.append({"schema": ADDITIONAL_IMAGES, "relatedImages": listed})
    if strays:
        write_package(folder, "", strays)
    return images.union(*map(images_of, strays))


def refuse_logins(images: Iterable[str]) -> None:
    if found := min(filter(may_hold_login, images), default=None):
        raise InputError(f"The image {shown(found)} has a login in its name. Remove that, and use docker login.")


def images_in(root: Path, warn: Callable[[str], None] = lambda text: None) -> list[str]:
    """Of a catalog that can be read whole, since what is missed here would be left behind or deleted."""
    problems: list[str] = []
    images: set[str] = set()
    silent: set[str] = set()
    bundles = 0
    for document in read_blobs(root, problems.append):
        images |= images_of(blob := document.value)
        bundles += blob["schema"] == "olm.bundle"
        silent.update([str(blob.get("package"))] if lacks_runtime_images(blob) else [])
    if problems or not bundles:
        raise InputError(problems[0] if problems else f"{root} has no bundles. Check that it is a catalog.")
    refuse_logins(images)
    for package in sorted(silent):
        warn(f"{package} has bundles that list no related images. Mirror what their operator runs yourself.")
    return sorted(images)
