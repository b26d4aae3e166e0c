"""Find the images in a mirror that no kept catalog names, and delete them when told to."""

import asyncio
import json
import re
import tempfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from clubhaul.catalog.charts import is_archive
from clubhaul.curate.subset import images_in
from clubhaul.errors import ClubhaulError, InputError, UnreachableError
from clubhaul.local.catalogs import image_in, opened
from clubhaul.local.registry import open_images, spell, without_mirrors
from clubhaul.mirror.charts import with_images
from clubhaul.mirror.layout import PREFIX, Layout, attachment_name, images_of_layout, layout_in
from clubhaul.mirror.names import check_registry, destination
from clubhaul.mirror.transfer import Crane
from clubhaul.mirror.unlisted import unlisted_images
from clubhaul.reporter import Reporter
from clubhaul.sources.images import Images
from clubhaul.sources.references import Reference, parse_reference
from clubhaul.sources.settings import SourceSettings

# `catalog mirror` puts each image under the host that it came from.
_SOURCE_HOST = re.compile(r"([^/]*\.[^/]*|localhost[^/]*|[^/]*-\d+)/.+")
# Signatures and attestations are tagged after the digest that they are for.
_ATTACHED = re.compile(r"(sha256)-([0-9a-f]{64})(\.\w+)?")


def prune(
    target: str, catalogs: Sequence[str], reporter: Reporter, find_crane: Callable[[], str], *, delete: bool
) -> list[str]:
    kept = {image for source in catalogs for image in _kept_by(source, target, reporter)}
    if layout := layout_in(target):
        return _prune_layout(layout, kept, delete)
    themselves = [parse_reference(image) for image in map(image_in, catalogs) if image]
    return asyncio.run(_prune_registry(check_registry(target), kept, themselves, find_crane(), delete))


def _kept_by(source: str, target: str, reporter: Reporter) -> list[str]:
    if layout := layout_in(source):
        return images_of_layout(layout)

    def in_mirror(ref: str) -> str:
        """Behind an air gap, a bundle's own registry cannot be reached."""
        if target.startswith(PREFIX) or is_archive(ref):
            return ref
        image = parse_reference(ref)
        return spell(replace(destination(check_registry(target), image), version=image.version))

    with opened(source, reporter) as root, tempfile.TemporaryDirectory(prefix="clubhaul-") as scratch:
        listed = images_in(with_images(root, Path(scratch), reporter)[0])
        unlisted = unlisted_images(root, reporter, in_mirror)
    for image, error in unlisted.unread.items():
        raise UnreachableError(f"Nothing is pruned, since the images that {image} names are not known. {error}")
    return [*listed, *unlisted.needed, *unlisted.likely]


def _prune_layout(layout: Layout, kept: Collection[str], delete: bool) -> list[str]:
    """The folder's own catalog is always kept."""
    own = {layout.record().image, *images_of_layout(layout)}
    unnamed = [ref for ref in layout.refs if ref not in kept and ref not in own]
    if delete:
        layout.forget([*unnamed, *(attachment_name(ref, v) for ref in unnamed for v in layout.attachments(ref))])
    return unnamed


async def _prune_registry(
    target: str, kept: Collection[str], catalogs: list[Reference], program: str, delete: bool
) -> list[str]:
    settings = SourceSettings.from_environment()
    crane = Crane(program, settings)
    host, _, path = target.partition("/")
    wanted: dict[str, set[str]] = {}
    for image in map(parse_reference, kept):
        place = destination(target, image)
        wanted.setdefault(place.repository, set()).update([place.version, *[image.version] * image.is_pinned])
    prefix = f"{path}/" * bool(path)
    ours = [
        name
        for name in await crane.repositories(host)
        if name.startswith(prefix) and _SOURCE_HOST.fullmatch(name[len(prefix) :])
    ]
    if wanted and not wanted.keys() & set(ours):
        raise InputError(f"{target} has no image of the kept catalogs. Name the target that they were mirrored to.")
    unneeded: dict[Reference, str] = {}
    async with open_images(without_mirrors(settings)) as images:
        for name in sorted(set(ours) - {catalog.repository for catalog in catalogs if catalog.host == host}):
            unneeded |= await _unnamed(crane, images, parse_reference(f"{host}/{name}"), wanted.get(name, set()))
    for image in (
        dict.fromkeys(replace(tagged, version=digest) for tagged, digest in unneeded.items()) if delete else ()
    ):
        try:
            await crane.delete(image)
        except ClubhaulError as error:
            raise ClubhaulError(
                f"{spell(image)} was not deleted: {error}. Let the registry and this login delete."
            ) from None
    return list(map(spell, unneeded))


async def _unnamed(crane: Crane, images: Images, repository: Reference, wanted: set[str]) -> dict[Reference, str]:
    """Deleting goes by digest and takes every tag along, so a digest stays if anything kept leads to it."""
    tagged = [replace(repository, version=tag) for tag in sorted(await crane.tags(repository))]
    if all(image.version in wanted for image in tagged):
        return {}
    digests = {image: (await images.resolve(spell(image))).rpartition("@")[2] for image in tagged}
    needed = list({digest for image, digest in digests.items() if wanted & {image.version, digest}})
    attached: dict[str, list[str]] = {}
    for image, digest in digests.items():
        if found := _ATTACHED.fullmatch(image.version):
            attached.setdefault(f"{found[1]}:{found[2]}", []).append(digest)
    for digest in needed:
        members = json.loads(await crane.manifest(replace(repository, version=digest))).get("manifests") or ()
        following = [member["digest"] for member in members] + attached.get(digest, [])
        needed += [each for each in following if each not in needed]
    return {image: digest for image, digest in digests.items() if digest not in needed}
