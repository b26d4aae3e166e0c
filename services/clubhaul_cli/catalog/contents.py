"""The files of a catalog's bundles: from the author's folders, from the catalog itself, or from their images."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from clubhaul.catalog.blobs import Blob
from clubhaul.curate.bundle_blob import describe
from clubhaul.curate.diff import changed_fields
from clubhaul.documents import Object, UnreadableError
from clubhaul.errors import ClubhaulError, InputError, about
from clubhaul.release.bundle_checks import document_of
from clubhaul.render.formats import open_bundle
from clubhaul.render.registry.bundle import ANNOTATIONS, PACKAGE_KEY, read_annotations
from clubhaul_cli.bundle.cache import pull_bundles
from clubhaul_cli.bundle.catalog_entry import folder_in
from clubhaul_cli.catalog.package_folders import bundle_folders

# A package and a bundle's name.
Key = tuple[str, str]


class Contents:
    def __init__(self, roots: Sequence[Path], *, pull: bool) -> None:
        self.pull = pull
        # The author's folders that were read, and those that were not since the published bundle differs.
        self.own: dict[Key, Path] = {}
        self.differing: dict[Key, Path] = {}
        # Why the image of a folder that was read could not be pulled.
        self.uncompared: dict[Key, ClubhaulError] = {}
        # Most folders are of other packages, so only their annotations are read.
        self._folders: dict[str, list[Path]] = {}
        for folder in (folder for root in roots for folder in bundle_folders(root)):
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
        pulled = pull_bundles(images.values()) if images else {}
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


def _is_same(own: Path, published: Path | Object) -> bool:
    """As an image's files, or as the manifests in a blob."""
    with suppress(InputError):
        files = open_bundle(own, authored=True)
        if isinstance(published, Path):
            return dict(files) == dict(open_bundle(published, authored=True))
        blob = describe(files, published.get("image") or "", embed=True).blob
        return not changed_fields(published, blob | {"relatedImages": published.get("relatedImages")})
    return False
