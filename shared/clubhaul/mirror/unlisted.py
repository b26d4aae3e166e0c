"""The images that bundles name and their catalog does not. opm, for one, lists none from RELATED_IMAGE variables."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from clubhaul.catalog.blobs import read_blobs
from clubhaul.curate.subset import images_of
from clubhaul.documents import parse_documents
from clubhaul.documents.text import one_line, without_login
from clubhaul.errors import ClubhaulError, InputError, UnreachableError
from clubhaul.local.bundles import folder_in, pull_bundles
from clubhaul.release.findings import listing
from clubhaul.render.formats import HELM, format_of, open_bundle, render_files
from clubhaul.render.images import images_named, images_run, related_variables
from clubhaul.render.options import Options
from clubhaul.reporter import Reporter
from clubhaul.sources.helm import template
from clubhaul.sources.references import parse_reference


@dataclass
class Unlisted:
    # From RELATED_IMAGE variables, whose one purpose is to say what a mirror needs, and from a chart's pods.
    needed: set[str] = field(default_factory=set)
    # From elsewhere in the manifests.
    likely: set[str] = field(default_factory=set)
    # The bundle images that could not be read for now, and why.
    unread: dict[str, str] = field(default_factory=dict)


def unlisted_images(root: Path, reporter: Reporter, locate: Callable[[str], str] = lambda image: image) -> Unlisted:
    """`locate` says where a bundle's image is pulled from."""
    found, listed = Unlisted(), set[str]()
    folders: dict[str, Path | ClubhaulError] = {}
    places: dict[str, str] = {}
    for blob in (document.value for document in read_blobs(root, reporter.note)):
        listed |= images_of(blob)
        if blob["schema"] == "olm.bundle":
            with suppress(InputError):
                if blob.get("image"):
                    places[blob["image"]] = locate(blob["image"])
                elif folder := folder_in(blob):
                    folders[blob["name"]] = folder
    pulled, faults = pull_bundles(places.values(), reporter), dict[str, ClubhaulError]()
    for name, content in (folders | {image: pulled[place] for image, place in places.items()}).items():
        try:
            if isinstance(content, ClubhaulError):
                raise content
            _read(name, content, found, reporter)
        except UnreachableError as error:
            found.unread[name] = str(error)
        except ClubhaulError as error:
            faults[name] = error
    if faults:
        reporter.warn(f"The images that {listing(sorted(faults))} would run are not known. {faults[min(faults)]}")
    return Unlisted(found.needed - listed, found.likely - found.needed - listed, found.unread)


def _read(bundle: str, folder: Path, found: Unlisted, reporter: Reporter) -> None:
    files = open_bundle(folder)
    if format_of(files) == HELM:
        # With its default values.
        objects = render_files(files, Options("default"), helm=template)
        found.needed.update(filter(_is_image, images_run(objects)))
    else:
        manifests = (name for name in files if name.startswith("manifests/") and b"containers" in files[name])
        objects = [document.value for name in manifests for document in parse_documents(files[name], name)]
    for value in related_variables(objects):
        if _is_image(value):
            found.needed.add(value)
        else:
            shown = one_line(without_login(value))[:200]
            reporter.warn(f"A RELATED_IMAGE of {bundle} is no image with a tag or digest, and is not mirrored: {shown}")
    found.likely.update(filter(_is_image, (*images_run(objects), *images_named(objects))))


def _is_image(text: str) -> bool:
    """With no tag, it is a name that the operator completes."""
    with suppress(InputError):
        return parse_reference(text).name != text
    return False
