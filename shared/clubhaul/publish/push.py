"""Hand over a catalog: check it, see that it destroys nothing, push it and sign it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from clubhaul.catalog import Catalog
from clubhaul.catalog.blobs import catalog_files
from clubhaul.catalog.validate import validate
from clubhaul.content import list_files
from clubhaul.curate.bundle_blob import Described
from clubhaul.curate.diff import Packages, dropped
from clubhaul.errors import InputError, RejectedError
from clubhaul.local.bundles import pull_all
from clubhaul.local.catalogs import opened
from clubhaul.release.findings import listing
from clubhaul.render.formats import open_bundle
from clubhaul.reporter import Reporter
from clubhaul.sources.references import parse_reference

if TYPE_CHECKING:
    from clubhaul.sources.settings import SourceSettings


# Takes a reference by digest.
Signer = Callable[[str], None]


def require_valid(folder: Path, advice: str, reporter: Reporter) -> None:
    if errors := validate(folder).errors:
        for problem in errors:
            reporter.note(f"error: {problem.package}: {problem.message}" if problem.package else f"error: {problem}")
        raise RejectedError(f"The catalog would not be valid, so nothing was written. {advice}")


def published_at(ref: str, reporter: Reporter, settings: "SourceSettings | None" = None) -> Packages:
    from clubhaul.local.registry import present, spell

    for pinned in present([ref], settings).values():
        with opened(spell(parse_reference(pinned)), reporter, settings) as root:
            return Catalog.load(root).packages
    return {}


def check_catalog_image(folder: Path, ref: str, advice: str, reporter: Reporter) -> None:
    """Refuse to push a catalog over one that has more in it."""
    if lost := dropped(published_at(ref, reporter), Catalog.load(folder).packages):
        raise InputError(f"{ref} has {listing(lost)}, which this push would drop. {advice}, or add --overwrite.")


def check_bundle_images(bundles: Mapping[Path, Described], reporter: Reporter) -> dict[Path, Described]:
    """Those that are not in the registry yet. One that is there with other files is refused."""
    from clubhaul.local.registry import present

    pinned = present(bundle.image for bundle in bundles.values())
    pulled = pull_all(pinned.values(), reporter)
    for folder, bundle in bundles.items():
        if bundle.image in pinned:
            ours, theirs = (open_bundle(f, authored=True) for f in (folder, pulled[pinned[bundle.image]]))
            if changed := [name for name in sorted({*ours, *theirs}) if ours.get(name) != theirs.get(name)]:
                raise InputError(
                    f"{bundle.image} is published, and {folder} differs from it in {changed[0]}. "
                    "Release it as a new version, or add --overwrite if nobody has installed it."
                )
    return {folder: bundle for folder, bundle in bundles.items() if bundle.image not in pinned}


def push_bundles(bundles: Mapping[Path, Described], reporter: Reporter) -> None:
    from clubhaul.local.registry import push_folder

    for folder, bundle in bundles.items():
        reporter.note(f"Pushing {bundle.image}")
        push_folder(folder, open_bundle(folder, authored=True), bundle.image, bundle.labels)


def files_to_publish(path: Path) -> tuple[Path, list[str]]:
    """A catalog's folder and the files in it that are read, which leaves out what .indexignore lists."""
    if path.is_file():
        return path.parent, [path.name]
    read = set(catalog_files(path))
    names = list_files(path, lambda found: found in read or found.is_dir())
    if not names:
        raise InputError(f"{path} has no files. Check the path.")
    return path, names


def push_catalog(path: Path, ref: str, sign: Signer | None = None) -> str:
    from clubhaul.local.registry import push_folder
    from clubhaul.sources.images import CATALOG_FOLDER, CATALOG_LABEL

    return push_folder(*files_to_publish(path), ref, {CATALOG_LABEL: CATALOG_FOLDER}, CATALOG_FOLDER, sign)
