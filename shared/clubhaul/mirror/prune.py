"""Find the images in a mirror that no kept catalog names, and delete them when told to."""

import asyncio
import json
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from clubhaul.errors import ClubhaulError, InputError, UnreachableError
from clubhaul.sources.credentials import user_keychain
from clubhaul.sources.images import Images
from clubhaul.sources.references import Reference, parse_reference
from clubhaul.sources.settings import SourceSettings
from clubhaul.local.catalogs import image_in
from clubhaul.local.catalogs import images_in
from clubhaul.local.catalogs import opened
from clubhaul.mirror.transfer import Crane
from clubhaul.local.registry import spell
from clubhaul.mirror.layout import PREFIX, Layout, attachment_name
from clubhaul.mirror.names import check_registry, destination
from clubhaul.mirror.layout import images_of_parcel
from clubhaul.mirror.unlisted import unlisted_images
from clubhaul_cli.output import Format, note, say, say_json

# `catalog mirror` puts each image under the host that it came from.
_SOURCE_HOST = re.compile(r"([^/]*\.[^/]*|localhost[^/]*|[^/]*-\d+)/.+")
# Signatures and attestations are tagged after the digest that they are for.
_ATTACHED = re.compile(r"(sha256)-([0-9a-f]{64})(\.\w+)?")


def prune(target: str, catalogs: Sequence[str], *, delete: bool, output: Format) -> None:
    kept: set[str] = set()
    for source in catalogs:
        kept.update(_kept_by(source, target))
    if target.startswith(PREFIX):
        unnamed = _prune_layout(Layout(Path(target.removeprefix(PREFIX))), kept, delete)
    else:
        themselves = [parse_reference(image) for image in map(image_in, catalogs) if image]
        unnamed = asyncio.run(_prune_registry(check_registry(target), kept, themselves, delete))
    if output is Format.json:
        say_json({"images": unnamed, "deleted": delete})
        return
    for image in unnamed:
        say(image)
    count = f"{len(unnamed)} image{'s' * (len(unnamed) != 1)}"
    if delete:
        note(f"Deleted {count}.")
    else:
        note(f"No kept catalog names {count}. Nothing was deleted{'; --yes deletes those listed' * bool(unnamed)}.")


def _kept_by(source: str, target: str) -> list[str]:
    if source.startswith(PREFIX):
        return images_of_parcel(Layout(Path(source.removeprefix(PREFIX))))

    def in_mirror(ref: str) -> str:
        """Behind an air gap, a bundle's own registry cannot be reached."""
        if target.startswith(PREFIX):
            return ref
        image = parse_reference(ref)
        return spell(replace(destination(check_registry(target), image), version=image.version))

    with opened(source) as root:
        listed, unlisted = images_in(root, warn=False), unlisted_images(root, in_mirror)
    for image, error in unlisted.unread.items():
        raise UnreachableError(f"Nothing is pruned, since the images that {image} names are not known. {error}")
    return [*listed, *unlisted.needed, *unlisted.likely]


def _prune_layout(layout: Layout, kept: Collection[str], delete: bool) -> list[str]:
    """The folder's own catalog is always kept."""
    own = {layout.cargo().image, *images_of_parcel(layout)}
    unnamed = [ref for ref in layout.refs if ref not in kept and ref not in own]
    if delete:
        layout.forget([*unnamed, *(attachment_name(ref, v) for ref in unnamed for v in layout.attachments(ref))])
    return unnamed


async def _prune_registry(target: str, kept: Collection[str], catalogs: list[Reference], delete: bool) -> list[str]:
    settings = SourceSettings.from_environment()
    crane = await Crane.find(settings)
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
    doomed: dict[Reference, str] = {}
    async with Images(settings.model_copy(update={"registry_mirrors": {}}), user_keychain()) as images:
        for name in sorted(set(ours) - {catalog.repository for catalog in catalogs if catalog.host == host}):
            doomed |= await _unnamed(crane, images, parse_reference(f"{host}/{name}"), wanted.get(name, set()))
    for image in dict.fromkeys(replace(tagged, version=digest) for tagged, digest in doomed.items()) if delete else ():
        try:
            await crane.delete(image)
        except ClubhaulError as error:
            raise ClubhaulError(
                f"{spell(image)} was not deleted: {error}. Let the registry and this login delete."
            ) from None
    return list(map(spell, doomed))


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
