"""The release check: gather two catalogs, and look into the bundles that the release touches."""

import gc
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from clubhaul.catalog import Bundle
from clubhaul.catalog.blobs import Blob, scan_blobs
from clubhaul.curate.bundle_blob import describe
from clubhaul.curate.diff import changed_fields
from clubhaul.documents import Object, UnreadableError
from clubhaul.errors import ClubhaulError, InputError, about
from clubhaul.local.bundles import folder_in, pull_bundles
from clubhaul.local.catalogs import opened
from clubhaul.publish.folders import bundle_folders
from clubhaul.release.bundle_checks import document_of
from clubhaul.release.catalogs import Release
from clubhaul.release.content import Content
from clubhaul.release.edge_checks import check_edges, check_pods, dropped_modes
from clubhaul.release.findings import Finding, Level, finding_of
from clubhaul.render.formats import open_bundle
from clubhaul.render.registry.bundle import ANNOTATIONS, PACKAGE_KEY, read_annotations
from clubhaul.render_folder import run_helm
from clubhaul.reporter import Reporter

# A package and a bundle's name.
Key = tuple[str, str]


def _is_same(own: Path, published: Path | Object) -> bool:
    """As an image's files, or as the manifests in a blob."""
    with suppress(InputError):
        files = open_bundle(own, authored=True)
        if isinstance(published, Path):
            return dict(files) == dict(open_bundle(published, authored=True))
        blob = describe(files, published.get("image") or "", embed=True).blob
        return not changed_fields(published, blob | {"relatedImages": published.get("relatedImages")})
    return False


class Contents:
    """The files of a catalog's bundles: from the author's folders, from the catalog itself, or from their images."""

    def __init__(self, roots: Sequence[Path], reporter: Reporter, *, pull: bool) -> None:
        self.pull, self._reporter = pull, reporter
        # The author's folders that were read, and those that were not since the published bundle differs.
        self.own: dict[Key, Path] = {}
        self.differing: dict[Key, Path] = {}
        # Why the image of a folder that was read could not be pulled.
        self.uncompared: dict[Key, ClubhaulError] = {}
        # Most folders are of other packages, so only their annotations are read.
        self._folders: dict[str, list[Path]] = {}
        for folder in (folder for root in roots for folder in bundle_folders(root, reporter.warn)):
            with about(str(folder)):
                annotations = {ANNOTATIONS: path.read_bytes()} if (path := folder / ANNOTATIONS).exists() else {}
                self._folders.setdefault(str(read_annotations(annotations).get(PACKAGE_KEY)), []).append(folder)

    def fetch(self, blobs: Sequence[Blob]) -> dict[Key, Path | ClubhaulError]:
        """What users would get. The author's folder stands in where it is the same, or where that cannot be had."""
        values = {(blob.package, blob.name): blob.document().value for blob in blobs}
        found: dict[Key, Path | ClubhaulError] = {}
        images: dict[Key, str] = {}
        for key, value in values.items():
            try:
                if folder := folder_in(value):
                    found[key] = folder
                elif self.pull and value.get("image"):
                    images[key] = value["image"]
                else:
                    found[key] = InputError("The catalog does not hold its manifests, and it is not pulled.")
            except UnreadableError:
                raise
            except InputError as error:
                found[key] = error
        pulled = pull_bundles(images.values(), self._reporter) if images else {}
        found |= {key: pulled[image] for key, image in images.items()}
        for key, published in found.items():
            if not (own := self._own(key)):
                continue
            if isinstance(published, Path) and not _is_same(own, published if key in images else values[key]):
                self.differing[key] = own
                continue
            if isinstance(published, ClubhaulError) and key in images:
                self.uncompared[key] = published
            found[key] = self.own[key] = own
        return found

    def _own(self, key: Key) -> Path | None:
        for folder in self._folders.get(key[0], ()):
            with about(str(folder)):
                if document_of(open_bundle(folder), "ClusterServiceVersion", key[1]).value:
                    return folder
        return None


def read_release(old: str, new: str, packages: Sequence[str], reporter: Reporter) -> Release:
    # Indexing makes many objects and no cycles, so looking for cycles only costs time.
    gc.disable()
    try:
        release = Release(_blobs(old, reporter), _blobs(new, reporter), packages)
    finally:
        gc.freeze()
        gc.enable()
    if not release.new.blobs:
        raise InputError(f"{new} has no packages. Check the path.")
    if absent := sorted(set(packages) - {*release.old.blobs, *release.new.blobs}):
        raise InputError(f"Neither catalog has the package {absent[0]}. Check its name.")
    return release


def _blobs(source: str, reporter: Reporter) -> Iterator[Blob]:
    def refuse(problem: str) -> None:
        raise InputError(f"{source} cannot be read whole, so it cannot be compared. {problem}")

    with opened(source, reporter) as root:
        prefix = "" if root.is_file() else f"{root if root == Path(source) else source}/"
        for blob in scan_blobs(root, refuse):
            yield blob._replace(source=prefix + blob.source) if prefix else blob


def check_bundles(release: Release, contents: Contents) -> Iterator[Finding]:
    sources: dict[tuple[str, str], list[Bundle]] = {(bundle.package, bundle.name): [] for bundle in release.added}
    for old, new in release.edges:
        sources.setdefault((new.package, new.name), []).append(old)
    targets = [(release.new.package(package).bundles[name], olds) for (package, name), olds in sources.items()]
    folders = contents.fetch([release.blob(bundle) for new, olds in targets for bundle in (new, *olds)])
    read: dict[tuple[str, str], Content] = {}

    def unchecked(bundle: Bundle, error: ClubhaulError, *, needed: bool) -> Finding:
        message, fix = f"The content of {bundle.name} is not checked. {error}", "--bundles reads it from its folder."
        level: Level = "error" if needed and contents.pull else "warning"
        return release.at(bundle.package, "olm.bundle", bundle.name, "unchecked", level, message, fix)

    def content(bundle: Bundle) -> Content:
        if isinstance(folder := folders[key := (bundle.package, bundle.name)], ClubhaulError):
            raise folder
        # Only one package is held at a time.
        if any(package != bundle.package for package, _ in read):
            read.clear()
        return read.get(key) or read.setdefault(key, Content(dict(open_bundle(folder)), helm=run_helm))

    def modes(bundle: Bundle) -> Collection[str] | None:
        """As its files say, or else as the catalog does."""
        with suppress(ClubhaulError):
            return content(bundle).install_modes or None
        return bundle.install_modes

    for new, olds in targets:
        if now := modes(new):
            for told in dropped_modes(new.name, now, {old.version: modes(old) or () for old in olds}):
                yield release.at(new.package, "olm.bundle", new.name, "install-mode", "error", *told)
        if isinstance(failure := folders[new.package, new.name], ClubhaulError):
            yield unchecked(new, failure, needed=True)
            continue
        yield from _mismatches(new, release, contents)
        earlier, found = {}, list[Finding]()
        for old in olds:
            try:
                earlier[old.version + f"-{old.release}" * bool(old.release)] = content(old).rendered()
            except ClubhaulError as error:
                yield unchecked(old, error, needed=False)
        try:
            found += content(new).faults() if new in release.added else ()
            found += check_pods(content(new), list(earlier.values()))
            found += check_edges(new.name, content(new), earlier)
        except InputError as error:
            found.append(finding_of("invalid", "error", str(error), "manifests"))
        yield from (_placed(finding, new, release, contents) for finding in found)


def _mismatches(bundle: Bundle, release: Release, contents: Contents) -> Iterator[Finding]:
    """Where the author's folder may not be what users get."""
    key, at = (bundle.package, bundle.name), partial(release.at, bundle.package, "olm.bundle", bundle.name)
    if folder := contents.differing.get(key):
        message = f"{folder} differs from the {bundle.name} that the catalog offers, so that one is checked."
        yield at("changed", "warning", message, "If the folder is right, push it and render the catalog again.")
    if error := contents.uncompared.get(key):
        message = f"Only the folder of {bundle.name} is checked, and not its image. {error}"
        yield at("unchecked", "warning", message, "Check again once it is pushed, or add --no-pull.")


def _placed(finding: Finding, bundle: Bundle, release: Release, contents: Contents) -> Finding:
    """In the author's own folder, or else at the blob, since no checkout has the files of an image."""
    if folder := contents.own.get((bundle.package, bundle.name)):
        return replace(finding, file=str(folder / finding.file))
    blob, message = release.blob(bundle), f"{bundle.name}, {finding.file}, line {finding.line}: {finding.message}"
    return replace(finding, file=blob.source, line=blob.line, message=message)
