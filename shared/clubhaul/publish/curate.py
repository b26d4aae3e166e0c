"""A catalog cut down by rules."""

import tempfile
from pathlib import Path

import msgspec
import typer

from clubhaul import Catalog
from clubhaul.curate import Curation, Keep, Rules, curate
from clubhaul.curate.folder import FILE, check_replaceable, replace_folder, split
from clubhaul.curate.rules import EVERY
from clubhaul.curate.selection import NoMatchError
from clubhaul.curate.subset import write_curated
from clubhaul.documents.text import one_line
from clubhaul.errors import InputError
from clubhaul.resolve import parse_want
from clubhaul.publish.push import check_catalog_image, push_catalog, stop_if_invalid
from clubhaul.local.catalogs import images_in
from clubhaul_cli.catalogs import cluster_rules, file_rules, installed_rules
from clubhaul.local.catalogs import blame_unread_files, opened
from clubhaul_cli.output import Format, note, say, say_json, say_table


def curate_catalog(
    source: str,
    *,
    keep: list[str] | None,
    heads_only: bool,
    platform: list[str] | None,
    installed: list[str] | None,
    files: list[Path] | None,
    select_catalog: str,
    from_cluster: bool,
    out: Path | None,
    images: Path | None,
    push: str | None,
    output: Format,
    overwrite: bool,
) -> None:
    keeps = tuple(Keep(w.package, tuple(w.channels), w.version or "") for w in map(parse_want, keep or ()))
    rules = Rules(keeps, heads_only, tuple(platform or ())) | installed_rules(installed or ())
    rules |= file_rules(files or (), select_catalog or source)
    if out:
        _check_out(Path(source), out)
    with opened(source) as root, tempfile.TemporaryDirectory(prefix="clubhaul-") as scratch:
        catalog = Catalog.load(root)
        if from_cluster:
            rules = _with_cluster(rules, catalog)
        blame_unread_files([catalog], (keep.package for keep in rules.keep if keep.package != EVERY))
        try:
            curation = curate(catalog.packages, rules)
        except NoMatchError as error:
            note(f"error: {error}")
            raise typer.Exit(1) from None
        parts = split(root, Path(scratch), lambda problem: note(f"warning: {problem}"), {"", *curation.packages})
        written = Path(scratch, "catalog")
        needed = sorted(
            write_curated({name: part.path for name, part in parts.items()}, curation, written, rules.images)
        )
        for warning in curation.warnings:
            note(f"warning: {warning}")
        stop_if_invalid(written, "The source has these faults too: correct it, or keep other versions.")
        if push and not overwrite:
            check_catalog_image(written, push, "Push to another tag")
        if out:
            _check_losses(out, catalog, curation, overwrite)
            replace_folder(written, out)
        if images:
            images.write_text("".join(f"{image}\n" for image in images_in(written)))
            note(f"{images} has what the catalog lists. `catalog mirror` also copies images that only bundles name.")
        pushed = push_catalog(written, push) if push else None
    if output is Format.json:
        say_json({**msgspec.to_builtins(curation), "images": needed, "pushed": pushed})
    else:
        _report(catalog, curation, len(needed))
        say("\n".join([f"Wrote {out}."] * bool(out) + [f"Pushed {pushed}."] * bool(push)) or "Nothing was written.")


def _check_out(source: Path, out: Path) -> None:
    if source.exists() and (
        out.resolve().is_relative_to(source.resolve()) or out.resolve() in source.resolve().parents
    ):
        raise InputError(f"{out} overlaps the source {source}. Write to a folder apart from it.")
    check_replaceable(out)


def _check_losses(out: Path, source: Catalog, curation: Curation, overwrite: bool) -> None:
    """What the source has can be had again. Anything else in the folder came from elsewhere, or is its last copy."""
    dropped = sorted({path.parent.name for path in out.glob(f"*/{FILE}")} - set(curation.packages))
    if (foreign := [name for name in dropped if name not in source.packages]) and not overwrite:
        raise InputError(
            f"{out} has {', '.join(foreign[:5])}, which the source lacks and this would delete. "
            "Write to another folder, or add --overwrite."
        )
    if dropped:
        note(f"No longer kept in {out}: {', '.join(dropped)}.")


def _with_cluster(rules: Rules, catalog: Catalog) -> Rules:
    """A cluster installs from several catalogs, so a package that this one lacks is no typo."""
    cluster = cluster_rules()
    for name in sorted({keep.package for keep in cluster.keep} - set(catalog.packages)):
        note(f"{name} is on the cluster but not in this catalog.")
    keeps = tuple(keep for keep in cluster.keep if keep.package in catalog.packages)
    if not keeps and not rules.keep:
        raise InputError("The cluster has nothing from this catalog. Name what to keep with --keep.")
    return rules | Rules(keeps, installed=tuple(r for r in cluster.installed if r.package in catalog.packages))


def _report(catalog: Catalog, curation: Curation, images: int) -> None:
    if curation.added:
        say_table(("ADDED", "CHANNEL", "BECAUSE"), ((a.bundle, a.channel, a.reason) for a in curation.added))
    for name, kept in curation.packages.items():
        if kept.default_channel != (before := catalog.packages[name].default_channel):
            say(one_line(f"The default channel of {name} is now {kept.default_channel}, not {before}."))
    bundles = sum(len(package.bundles) for package in catalog.packages.values())
    say(
        f"Kept {len(curation.packages)} of {len(catalog.packages)} packages and "
        f"{curation.bundle_count} of {bundles} bundles. Images to mirror: {images}."
    )
