"""Templates, bundles and catalogs as a stream of blobs, and a catalog as a template."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from clubhaul.catalog.blobs import Blob, catalog_files, scan_blobs
from clubhaul.catalog.validate import validate_blobs
from clubhaul.curate.bundle_blob import FORMAT, Described, describe, describe_briefly
from clubhaul.curate.bundle_objects import files_in, summarised
from clubhaul.curate.subset import images_of, refuse_logins
from clubhaul.curate.templates import Template, as_basic_template, read_template, render_template
from clubhaul.digests import canonical, digest_of, short
from clubhaul.documents import Object, read_documents
from clubhaul.documents.text import did_you_mean, without_login
from clubhaul.errors import InputError, about
from clubhaul.local.bundles import pull_all
from clubhaul.local.cache import write_atomically
from clubhaul.local.catalogs import image_in, opened
from clubhaul.render.formats import open_bundle
from clubhaul.reporter import Reporter

# Reading YAML holds the interpreter, so more bundles than this are read in processes of their own.
_WORTH_PROCESSES = 8


@dataclass
class _Bundles:
    """By image."""

    blobs: dict[str, Blob] = field(default_factory=dict)
    icons: dict[str, Object] = field(default_factory=dict)


def render_catalog(
    sources: Sequence[str], reporter: Reporter, *, bundles_from: Sequence[str], bundle_image: str, objects: bool | None
) -> list[Blob]:
    """With `objects` None, what comes from a catalog keeps its form."""
    templates = [template for source in sources for template in _read(source, bundle_image, objects)]
    for warning in (warning for template in templates for warning in template.warnings):
        reporter.warn(warning)
    wanted = dict.fromkeys(image for template in templates for image in template.images)
    refuse_logins(wanted)
    bundles = _Bundles()
    for source in bundles_from:
        _take(source, {image for image in wanted if image not in bundles.blobs}, bundles, reporter)
    if (missing := [image for image in wanted if image not in bundles.blobs]) and bundles_from:
        reporter.note(
            f"--bundles-from lacks {', '.join(missing[:3])}{f' and {len(missing) - 3} more' if missing[3:] else ''}."
        )
    _pull(missing, bool(objects), bundles, reporter)
    blobs = [blob for template in templates for blob in render_template(template, bundles.blobs, bundles.icons)]
    refuse_logins(image for blob in blobs if blob.schema == "olm.bundle" for image in images_of(blob.document().value))
    blobs = blobs if objects is None else _in_form(blobs, objects, reporter)
    if any(blob.schema != "olm.bundle" for blob in blobs):
        for problem in validate_blobs(blobs).errors:
            reporter.warn(f"The catalog is not valid. {problem}")
    return blobs


def _read(source: str, bundle_image: str, objects: bool | None) -> Iterator[Template]:
    path = Path(source)
    if (path / "manifests").is_dir():
        if objects is False and not bundle_image:
            raise InputError(
                f"{source} is a folder, and with --csv-metadata a bundle needs an image. Add --bundle-image."
            )
        with about(source):
            yield Template(source, [_blob(describe(open_bundle(path), bundle_image, embed=bool(objects)), source)])
    elif any(path.glob("*/manifests")):
        raise InputError(
            f"{source} holds bundle folders. Name each, or make their catalog with `clubhaul catalog build`."
        )
    elif path.exists():
        yield from (read_template(read_documents(file), str(file)) for file in catalog_files(path))
    elif image := image_in(source):
        yield Template(source, [image])
    else:
        raise InputError(
            f"{without_login(source)} does not exist. "
            "Name a template, a bundle's folder, or its image as host/name:tag."
        )


def _blob(described: Described, source: str) -> Blob:
    return Blob.parse(canonical(described.blob), source)


class _Head(msgspec.Struct):
    image: object = None


def _take(source: str, images: set[str], bundles: _Bundles, reporter: Reporter) -> None:
    icons, packages = {}, {}
    with opened(source, reporter) as root:
        for blob in scan_blobs(root, _refuse):
            if blob.schema == "olm.package":
                icons[blob.package] = blob.document().value.get("icon")
            elif (
                blob.schema == "olm.bundle"
                and (image := str(msgspec.json.decode(blob.data, type=_Head).image)) in images
            ):
                bundles.blobs[image], packages[image] = blob, blob.package
    bundles.icons |= {image: icon for image, package in packages.items() if (icon := icons.get(package))}


def _refuse(problem: str) -> None:
    raise InputError(problem)


def _pull(images: list[str], objects: bool, bundles: _Bundles, reporter: Reporter) -> None:
    folders = pull_all(images, reporter) if images else {}
    kept = {i: f.with_name(f"{f.name}.{short(digest_of([FORMAT, i, objects]))}.jsonl") for i, f in folders.items()}
    jobs = [(image, folders[image], objects, kept[image]) for image in images if not kept[image].exists()]
    if len(jobs) > _WORTH_PROCESSES:
        from concurrent.futures import ProcessPoolExecutor

        with ProcessPoolExecutor(min(os.cpu_count() or 1, _WORTH_PROCESSES)) as pool:
            list(pool.map(_describe, *zip(*jobs, strict=True), chunksize=4))
    else:
        for job in jobs:
            _describe(*job)
    for image in images:
        icon, _, data = kept[image].read_bytes().partition(b"\n")
        bundles.blobs[image] = Blob.parse(data, image)
        bundles.icons |= {image: found} if (found := msgspec.json.decode(icon)) else {}


def _describe(image: str, folder: Path, objects: bool, kept: Path) -> None:
    with about(image):
        files = dict(open_bundle(folder))
        described = describe(files, image, embed=True) if objects else describe_briefly(files, image)
    write_atomically(kept, b"\n".join(map(canonical, (described.front.get("icon"), described.blob))))


def _in_form(blobs: list[Blob], objects: bool, reporter: Reporter) -> list[Blob]:
    values = {place: blob.document().value for place, blob in enumerate(blobs) if blob.schema == "olm.bundle"}
    imaged = {place: value for place, value in values.items() if value.get("image")}
    if objects:
        lacking = {place: value["image"] for place, value in imaged.items() if files_in(value) is None}
        _pull(list(dict.fromkeys(lacking.values())), True, pulled := _Bundles(), reporter)
        changed = {place: pulled.blobs[image] for place, image in lacking.items()}
    else:
        changed = {place: blobs[place]._replace(data=canonical(summarised(value))) for place, value in imaged.items()}
    return [changed.get(place, blob) for place, blob in enumerate(blobs)]


def template_of(source: str, packages: Sequence[str], reporter: Reporter) -> Object:
    with opened(source, reporter) as root:
        chosen = [blob for blob in scan_blobs(root, _refuse) if not packages or blob.package in packages]
        if absent := sorted(set(packages) - {blob.package for blob in chosen}) or ([] if chosen else ["at all"]):
            close = did_you_mean(absent[0], {blob.package for blob in scan_blobs(root, _refuse)})
            raise InputError(f"{source} has no package {absent[0]}.{close} `clubhaul catalog list` shows what it has.")
    return as_basic_template([blob.document().value for blob in chosen])
