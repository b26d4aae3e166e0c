"""One run of `catalog mirror`: find the images, copy them, then publish the catalog."""

import asyncio
import re
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from clubhaul.catalog import Catalog
from clubhaul.catalog.model import Record
from clubhaul.curate.diff import regressions
from clubhaul.curate.subset import images_in
from clubhaul.errors import InputError, about
from clubhaul.local.catalogs import image_in, is_repository, last_name, opened
from clubhaul.local.registry import open_images, without_mirrors
from clubhaul.mirror.charts import with_images
from clubhaul.mirror.layout import PREFIX, Layout, RecordedImage, faults_of, layout_in, record_of, recorded_images
from clubhaul.mirror.names import check_registry, mirrors
from clubhaul.mirror.transfer import Copied, Crane, Transfer
from clubhaul.mirror.unlisted import Unlisted, unlisted_images
from clubhaul.publish.push import files_to_publish, published_at
from clubhaul.release.findings import listing
from clubhaul.reporter import Reporter
from clubhaul.sources.images import CATALOG_FOLDER, CATALOG_LABEL
from clubhaul.sources.references import parse_reference
from clubhaul.sources.settings import SourceSettings


class Mirrored(Record, frozen=True, omit_defaults=False):
    # Where the catalog now is. None when an image failed.
    catalog: str | None
    images: list[Copied]
    # From each source to its mirror.
    mirrors: dict[str, str]


@dataclass(frozen=True)
class _Catalog:
    root: Path
    name: str
    # Set when it came as an image, which is then copied as it is.
    image: str
    # The images that were made of its charts' archives.
    charts: Layout | None = None


def mirror(
    source: str,
    target: str,
    reporter: Reporter,
    find_crane: Callable[[], str],
    *,
    name: str,
    jobs: int,
    since: str,
    overwrite: bool,
) -> Mirrored:
    layout, to = layout_in(source), layout_in(target) or check_registry(target)
    if not isinstance(to, Layout):
        if since:
            raise InputError("--since goes with a target oci:FOLDER. A registry is asked what it has.")
    elif since and Path(since.removeprefix(PREFIX)).resolve().is_relative_to(to.folder.resolve()):
        raise InputError(f"{target} is the archive that --since names. Write the new one to another folder.")
    elif layout:
        raise InputError(f"With {target} as the target, the source cannot be oci: too. Name a registry.")
    earlier = recorded_images(since) if since else {}
    with ExitStack() as exits:
        if layout:
            record = layout.record()
            if faults := list(faults_of(layout)):
                raise InputError(
                    "\n".join([*faults[:10], "The archive is not sound, so nothing was pushed. Copy it again."])
                )
            root, catalog = layout.catalog, _Catalog(layout.catalog, name or record.name, record.image)
        else:
            root = exits.enter_context(opened(source, reporter))
            image = "" if Path(source).exists() else image_in(source)
            name = name or _default_name(Path(last_name(source)) if is_repository(source) else root, image)
            scratch = Path(exits.enter_context(tempfile.TemporaryDirectory(prefix="clubhaul-")))
            mirrored, charts = with_images(root, scratch, reporter)
            catalog = _Catalog(mirrored, name, "" if charts else image, charts)
        with about(f"--name {catalog.name}"):
            if parse_reference(f"registry.example/{catalog.name}").is_pinned:
                raise InputError("It needs a tag, not a digest.")
        listed = images_in(catalog.root)
        if not overwrite:
            _check_replaced(catalog, to, reporter)
        unlisted = Unlisted(set(layout.record().images)) if layout else unlisted_images(root, reporter)
        refs = sorted({*listed, *unlisted.needed})
        return asyncio.run(_run(catalog, refs, unlisted, layout, to, find_crane(), jobs, earlier, overwrite, reporter))


def _check_replaced(catalog: _Catalog, target: Layout | str, reporter: Reporter) -> None:
    if isinstance(target, Layout):
        place, other = str(target.folder), "name another folder"
        there = Catalog.load(target.catalog).packages if target.catalog.is_dir() else {}
    else:
        place, other = f"{target}/{catalog.name}", "give it a --name of its own"
        there = published_at(place, reporter, without_mirrors(SourceSettings.from_environment()))
    if there and (lost := regressions(there, Catalog.load(catalog.root).packages)):
        raise InputError(
            f"{place} has {listing(lost)}, which this catalog lacks, so it is an older one or another one. "
            f"Nothing was copied. For another catalog, {other}. To replace what is there, add --overwrite."
        )


def _default_name(root: Path, image: str) -> str:
    if image:
        found = parse_reference(image)
        return f"{found.repository}:{'latest' if found.is_pinned else found.version}"
    return f"{re.sub(r'[^a-z0-9]+', '-', root.resolve().stem.lower()).strip('-') or 'catalog'}:latest"


async def _run(
    catalog: _Catalog,
    refs: list[str],
    unlisted: Unlisted,
    source: Layout | None,
    target: Layout | str,
    program: str,
    jobs: int,
    since: dict[str, RecordedImage],
    overwrite: bool,
    reporter: Reporter,
) -> Mirrored:
    settings = SourceSettings.from_environment()
    if isinstance(target, Layout):
        if since and (others := set(target.refs) - {*refs, *unlisted.likely, catalog.image}):
            raise InputError(
                f"{target.folder} holds other images, such as {min(others)}. With --since, name a new folder."
            )
        target.create()
    async with open_images(without_mirrors(settings)) as images:
        earlier = (
            source.record().earlier if source else {ref: since[ref].digest for ref in since if ref != catalog.image}
        )
        transfer = Transfer(source, target, Crane(program, settings), settings, images, earlier, catalog.charts)
        if source and (lacking := await transfer.lacking()):
            raise InputError(
                f"{target} does not have {listing(lacking)}, which an earlier archive brought, so nothing was pushed. "
                "Check the registry and the login. Then push that archive first, or make this one without --since."
            )
        if source and not overwrite and (moved := await transfer.moved_on()):
            raise InputError(
                f"{target} has had {listing(moved)} as this archive has it, and the tag has moved on since. "
                "Nothing was pushed. Push a later archive, or add --overwrite to go back."
            )
        copies = await _copy_images(transfer, refs, unlisted, jobs, reporter)
        if any(copy.outcome == "failed" for copy in copies):
            return Mirrored(None, copies, {})
        digests = {copy.image: copy.digest for copy in copies}
        if catalog.image:
            place = None if isinstance(target, Layout) else parse_reference(f"{target}/{catalog.name}")
            copies.append(await transfer.one(catalog.image, place))
            reporter.note(str(copies[-1]))
            if copies[-1].outcome == "failed":
                return Mirrored(None, copies, {})
        if isinstance(target, Layout):
            recorded = {copy.image for copy in copies if copy.outcome != "earlier"}
            record = record_of(target, digests, since, catalog.image)
            target.save_catalog(catalog.root, catalog.name, catalog.image, record)
            if since:
                target.forget([ref for ref in target.refs if ref not in recorded], record.omitted)
            return Mirrored(f"{PREFIX}{target.folder}", copies, {})
        if not catalog.image:
            folder, names = files_to_publish(catalog.root)
            labels = {CATALOG_LABEL: CATALOG_FOLDER}
            await images.push(folder, names, f"{target}/{catalog.name}", prefix=CATALOG_FOLDER, labels=labels)
    named = f"{target}/{catalog.name}" + ("" if ":" in catalog.name else ":latest")
    return Mirrored(named, copies, mirrors(target, map(parse_reference, digests)))


async def _copy_images(
    transfer: Transfer, refs: list[str], unlisted: Unlisted, jobs: int, reporter: Reporter
) -> list[Copied]:
    copies = [
        Copied(copy.image, "failed", error=unlisted.unread[copy.image]) if copy.image in unlisted.unread else copy
        for copy in await transfer.all(refs, jobs, reporter)
    ]
    for image, error in unlisted.unread.items():
        reporter.note(f"error: The images that {image} names are not known, since it cannot be read. {error}")
    for ref in sorted(unlisted.likely):
        if (copy := await transfer.one(ref)).outcome == "failed":
            reporter.warn(f"A bundle names {ref}, which its catalog does not list and is not mirrored: {copy.error}")
        else:
            reporter.note(str(copy))
            copies.append(copy)
    return copies
