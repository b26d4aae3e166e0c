"""A catalog from bundle folders, or those bundles added to a catalog."""

import re
import shutil
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from clubhaul.catalog.blobs import Blob, scan_blobs
from clubhaul.curate.bundle_blob import Described
from clubhaul.curate.diff import changed_fields
from clubhaul.curate.folder import FILE, check_replaceable, mark_folder, write_package
from clubhaul.curate.package import Built, add_bundles
from clubhaul.documents import Object, dump_yaml
from clubhaul.errors import InputError, RejectedError
from clubhaul.publish.folders import Folders, read_folders
from clubhaul.publish.push import (
    Signer,
    check_bundle_images,
    check_catalog_image,
    push_bundles,
    push_catalog,
    require_valid,
)
from clubhaul.reporter import Reporter


class Build(NamedTuple):
    # The versions that were added, by package.
    versions: dict[str, list[str]]
    packages: list[Built]
    pushed: str | None


def build_catalog(
    folder: Path,
    reporter: Reporter,
    *,
    bundle_image: str,
    out: Path | None,
    push: str | None,
    sign: Signer | None,
    overwrite: bool,
) -> Build:
    found = read_folders(folder, bundle_image, reporter.warn)
    for fault in found.faults[:-1]:
        reporter.note(f"error: {fault}")
    if found.faults:
        raise (InputError if found.unreadable else RejectedError)(found.faults[-1])
    names = sorted({bundle.package for bundle in found.bundles.values()})
    existing = Existing(out, names, reporter.warn)
    files = {name: existing.file_of(name, overwrite=overwrite) for name in names}
    packages = {name: _add(name, found, existing.blobs(name), overwrite) for name in names}
    listed = {
        (b["package"], b["name"]) for built in packages.values() for b in built.blobs if b["schema"] == "olm.bundle"
    }
    taken = {path: b for path, b in found.bundles.items() if (b.package, b.entry.name) in listed}
    for built in packages.values():
        _report(built, reporter)
    if not taken:
        raise RejectedError(
            "No bundle could be added, so nothing was written. Let the head of its channel replace or skip it."
        )
    pushed = None
    with tempfile.TemporaryDirectory(prefix="clubhaul-") as scratch:
        written = Path(scratch)
        for name, built in packages.items():
            write_package(written, name, built.blobs)
        if push:
            existing.copy_others(written, files.values())
        require_valid(written, "Correct the bundles' versions, channels, replaces or skips.", reporter)
        if push:
            images = taken if bundle_image else {}
            if not overwrite:
                check_catalog_image(written, push, "Add to that catalog's folder with --out", reporter)
                images = check_bundle_images(images, reporter)
            push_bundles(images, reporter)
            pushed = push_catalog(written, push, sign)
        for name in names if out else ():
            existing.write(written, name, files[name])
    return Build({name: [b.order.text for b in _members(name, taken)] for name in names}, [*packages.values()], pushed)


def _members(package: str, bundles: dict[Path, Described]) -> list[Described]:
    return sorted((bundle for bundle in bundles.values() if bundle.package == package), key=lambda b: b.order)


def _add(package: str, found: Folders, published: list[Object], overwrite: bool) -> Built:
    """A bundle that is there already stays as it is, with its channels and edges, unless told otherwise."""
    there = {blob["name"]: blob for blob in published if blob["schema"] == "olm.bundle"}
    members = _members(package, found.bundles)
    mode, placements = found.modes[package], found.placements.get(package)
    if overwrite:
        return add_bundles(members, published, mode, placements)
    for bundle in (bundle for bundle in members if bundle.entry.name in there):
        if fields := changed_fields(there[bundle.entry.name], bundle.blob):
            raise InputError(
                f"The catalog already has {bundle.entry.name}, and this one differs in {', '.join(fields[:4])}. "
                "Release it as a new version, or add --overwrite if nobody has installed it."
            )
    fresh = [bundle for bundle in members if bundle.entry.name not in there]
    built = add_bundles(fresh, published, mode, placements) if fresh else Built(published)
    if len(fresh) < len(members):
        built.warnings += _unused_edges(built, add_bundles(members, published, mode, placements))
    return built


def _unused_edges(built: Built, anew: Built) -> list[str]:
    """The folders may have been given other channels or edges since they were published."""

    def graph(made: Built) -> set[tuple[str, ...]]:
        channels = (blob for blob in made.blobs if blob["schema"] == "olm.channel")
        return {(e["name"], c["name"], e.get("replaces") or "") for c in channels for e in c["entries"]}

    names = sorted({name for name, *_ in graph(built) ^ graph(anew)})
    text = (
        "keep the channels and edges that the catalog gives them, which their folders do not. Add --overwrite to change"
    )
    return [f"These bundles {text} them: {', '.join(names)}."] if names else []


def _report(built: Built, reporter: Reporter) -> None:
    for line in built.linked:
        reporter.note(line)
    for item in built.left_out:
        reporter.warn(f"{item.bundle} is left out of the channel {item.channel}: {item.reason}.")
    for warning in built.warnings:
        reporter.warn(warning)


class Existing:
    """The catalog folder that a build adds to. Only the files of the packages that it adds to are written."""

    def __init__(self, folder: Path | None, packages: Collection[str], warn: Callable[[str], None]) -> None:
        self.folder, self._warn = folder, warn
        self._blobs: dict[str, list[Blob]] = {name: [] for name in packages}
        # The packages in each file.
        self._holds: dict[str, set[str]] = {}
        # Taken before reading, to notice a second writer.
        self._times = {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()} if folder else {}
        if folder and folder.is_dir():
            for blob in scan_blobs(folder, self._unread):
                self._holds.setdefault(blob.source, set()).add(blob.package)
                self._blobs.get(blob.package, []).append(blob)
        if folder and not self._holds:
            check_replaceable(folder)

    def _unread(self, problem: str) -> None:
        if re.match(r"[^,]*\.(json|ya?ml)\b", problem, re.IGNORECASE):
            raise InputError(f"{self.folder} cannot be added to, since part of it cannot be read. {problem}")
        self._warn(f"{self.folder}: {problem}")

    def blobs(self, package: str) -> list[Object]:
        return [blob.document().value for blob in self._blobs[package]]

    def file_of(self, package: str, *, overwrite: bool) -> str:
        """The file that the package is to be written to."""
        files = sorted({blob.source for blob in self._blobs[package]}) or [f"{package}/{FILE}"]
        if files[1:] or self._holds.get(files[0], set()) - {package}:
            raise InputError(
                f"In {self.folder}, {package} does not have one file to itself ({', '.join(files[:3])}). "
                f"Give it one: `clubhaul catalog curate {self.folder} --out NEW` writes a copy that does."
            )
        path = self.folder / files[0] if self.folder else None
        if path and path.exists() and not overwrite:
            if files[0] not in self._holds:
                raise InputError(f"{path} is no part of the catalog, and is in the way. Move it, or add --overwrite.")
            if path.suffix != ".json" and re.search(
                rb"(?m)^ {0,2}#|^\s*(- )?(name|replaces|skip\w+): .* #", path.read_bytes()
            ):
                raise InputError(f"{path} has comments, which rewriting it would drop. Add --overwrite to do so.")
        return files[0]

    def write(self, written: Path, package: str, file: str) -> None:
        """Move a package from the folder that it was checked in."""
        assert self.folder
        if not self._holds:
            mark_folder(self.folder)
        source, target = written / package / FILE, self.folder / file
        if (target.stat().st_mtime_ns if target.exists() else None) != self._times.get(target):
            raise InputError(f"{target} changed while this ran, so it was not written. Run the command again.")
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.partial")
        if target.suffix in (".yaml", ".yml"):
            blobs = scan_blobs(source, self._warn)
            partial.write_text("".join(f"---\n{dump_yaml([blob.document().value])}" for blob in blobs), "utf-8")
        else:
            shutil.copyfile(source, partial)
        partial.replace(target)

    def copy_others(self, written: Path, files: Collection[str]) -> None:
        """Put the rest of the catalog beside the packages that were built, so that all of it can be pushed."""
        for name in self._holds.keys() - set(files):
            assert self.folder
            (written / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.folder / name, written / name)
