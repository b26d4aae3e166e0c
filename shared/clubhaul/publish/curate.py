"""A catalog cut down by rules."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from clubhaul import Catalog
from clubhaul.curate import Curation, Rules, curate
from clubhaul.curate.folder import FILE, check_replaceable, replace_folder, split
from clubhaul.curate.rules import EVERY, NoMatchError
from clubhaul.curate.subset import images_in, write_curated
from clubhaul.errors import InputError, RejectedError
from clubhaul.local.catalogs import blame_unread_files, opened
from clubhaul.publish.push import check_catalog_image, push_catalog, require_valid
from clubhaul.reporter import Reporter


class Curated(NamedTuple):
    source: Catalog
    curation: Curation
    # What a mirror needs.
    images: list[str]
    pushed: str | None


def curate_catalog(
    source: str,
    rules: Rules,
    reporter: Reporter,
    *,
    cluster: Rules | None,
    out: Path | None,
    images: Path | None,
    push: str | None,
    overwrite: bool,
) -> Curated:
    """`cluster` says what a cluster runs, from this catalog or others. `images` is a file to list the images in."""
    if out:
        _check_out(Path(source), out)
    with opened(source, reporter) as root, tempfile.TemporaryDirectory(prefix="clubhaul-") as scratch:
        catalog = Catalog.load(root)
        if cluster is not None:
            rules = _with_cluster(rules, cluster, catalog, reporter)
        blame_unread_files([catalog], (keep.package for keep in rules.keep if keep.package != EVERY))
        try:
            curation = curate(catalog.packages, rules)
        except NoMatchError as error:
            raise RejectedError(str(error)) from None
        parts = split(root, Path(scratch), reporter.warn, {"", *curation.packages})
        written = Path(scratch, "catalog")
        needed = write_curated({name: part.path for name, part in parts.items()}, curation, written, rules.images)
        for warning in curation.warnings:
            reporter.warn(warning)
        require_valid(written, "The source has these faults too: correct it, or keep other versions.", reporter)
        if push and not overwrite:
            check_catalog_image(written, push, "Push to another tag", reporter)
        if out:
            _check_losses(out, catalog, curation, overwrite, reporter)
            replace_folder(written, out)
        if images:
            images.write_text("".join(f"{image}\n" for image in images_in(written, reporter.warn)))
            reporter.note(
                f"{images} has what the catalog lists. `catalog mirror` also copies images that only bundles name."
            )
        return Curated(catalog, curation, sorted(needed), push_catalog(written, push) if push else None)


def _check_out(source: Path, out: Path) -> None:
    if source.exists() and (
        out.resolve().is_relative_to(source.resolve()) or out.resolve() in source.resolve().parents
    ):
        raise InputError(f"{out} overlaps the source {source}. Write to a folder apart from it.")
    check_replaceable(out)


def _check_losses(out: Path, source: Catalog, curation: Curation, overwrite: bool, reporter: Reporter) -> None:
    """What the source has can be had again. Anything else in the folder came from elsewhere, or is its last copy."""
    dropped = sorted({path.parent.name for path in out.glob(f"*/{FILE}")} - set(curation.packages))
    if (foreign := [name for name in dropped if name not in source.packages]) and not overwrite:
        raise InputError(
            f"{out} has {', '.join(foreign[:5])}, which the source lacks and this would delete. "
            "Write to another folder, or add --overwrite."
        )
    if dropped:
        reporter.note(f"No longer kept in {out}: {', '.join(dropped)}.")


def _with_cluster(rules: Rules, cluster: Rules, catalog: Catalog, reporter: Reporter) -> Rules:
    """A cluster installs from several catalogs, so a package that this one lacks is no typo."""
    for name in sorted({keep.package for keep in cluster.keep} - set(catalog.packages)):
        reporter.note(f"{name} is on the cluster but not in this catalog.")
    keeps = tuple(keep for keep in cluster.keep if keep.package in catalog.packages)
    if not keeps and not rules.keep:
        raise InputError("The cluster has nothing from this catalog. Name what to keep with --keep.")
    return rules | Rules(keeps, installed=tuple(r for r in cluster.installed if r.package in catalog.packages))
