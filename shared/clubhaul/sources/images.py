"""Resolve, pull and push images that hold files. Errors and results use the name as it was given, not a mirror's."""

import asyncio
import contextlib
import gzip
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Self, cast

from clubhaul import content
from clubhaul.digests import canonical, digest
from clubhaul.documents.text import about_address
from clubhaul.errors import ClubhaulError, InputError, UnreachableError
from clubhaul.sources import oci
from clubhaul.sources.archive import Selection, read_archive
from clubhaul.sources.credentials import Keychain
from clubhaul.sources.limits import limited
from clubhaul.sources.mirror_sets import MirrorSets
from clubhaul.sources.references import Reference, parse_reference
from clubhaul.sources.registry import Repository
from clubhaul.sources.settings import SourceSettings
from clubhaul.sources.tree import split_path, staged
from clubhaul.sources.web import Web

CATALOG_LABEL = "operators.operatorframework.io.index.configs.v1"
CATALOG_FOLDER = "/configs"
BUNDLE_LABEL = "operators.operatorframework.io.bundle.mediatype.v1"
_MAX_INDEX_DEPTH = 4


class Images:
    def __init__(
        self,
        settings: SourceSettings,
        keychain: Keychain | None = None,
        mirror_sets: MirrorSets | None = None,
        authorities: Mapping[str, str] | None = None,
    ) -> None:
        self._settings, self._keychain = settings, keychain or Keychain()
        self._mirror_sets, self._authorities = mirror_sets or MirrorSets(), authorities

    async def __aenter__(self) -> Self:
        self._web = Web(self._settings, authorities=self._authorities)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._web.aclose()

    def _repository(self, image: Reference, actions: str = "pull") -> Repository:
        return Repository(self._web, image.mirrored(self._settings.registry_mirrors), self._keychain, actions)

    async def _first_with(self, image: Reference, actions: str = "pull", *, listing: bool = False) -> Repository:
        """The first place that has the image or, for `listing`, any tags."""
        if (places := self._mirror_sets.places(image)) == [image]:
            return self._repository(image, actions)
        errors = []
        for repository in (self._repository(place, actions) for place in places):
            try:
                await (repository.tags() if listing else repository.resolve(image.version))
            except ClubhaulError as error:
                errors.append(error)
            else:
                return repository
        # While one is down, nothing says that the image does not exist.
        kind = UnreachableError if any(isinstance(error, UnreachableError) for error in errors) else ClubhaulError
        causes = " ".join(map(str, errors)) or "They bar its source, and name no mirror for a tag."
        raise kind(f"The cluster's mirror sets lead to no copy of it. {causes}")

    @contextlib.asynccontextmanager
    async def repository(self, ref: str, actions: str = "pull") -> AsyncIterator[Repository]:
        """An image's repository, for as long as a fetch may take."""
        with about_address(ref):
            async with limited(self._settings):
                image = parse_reference(ref)
                yield await self._first_with(image, actions, listing=ref == image.name)

    async def resolve(self, ref: str) -> str:
        """Pin a reference by digest, without downloading the image."""
        async with self.repository(ref) as repository:
            image = parse_reference(ref)
            return image.pinned(await repository.resolve(image.version))

    async def pull(self, ref: str, target: Path, *, folder_label: str | None = None) -> str:
        """Unpack an image into an empty or absent folder, and return its pinned reference.

        With `folder_label`, only the folder that this label names is unpacked, into `target` itself.
        """
        with about_address(ref):
            image = parse_reference(ref)
            async with limited(self._settings) as budget:
                repository = await self._first_with(image)
                pinned, manifest, labels = await _describe(repository, image.version)
                selection = _selection(labels, folder_label)
                budget.expect_download(sum(layer.size for layer in manifest.archives))
                with staged(target, budget) as tree:
                    download = tree.scratch / "layer"
                    for layer in manifest.archives:
                        await repository.save_blob(layer, download, budget)
                        tree.layer += 1
                        await budget.in_thread(partial(read_archive, download, tree, selection))
                    if not await budget.in_thread(partial(tree.write, target)):
                        where = "/".join((*selection.folder, *selection.only[:1]))
                        raise InputError(f"It has no files under /{where}. Check that it is the right image.")
            return image.pinned(pinned)

    async def push(
        self,
        folder: Path,
        names: Iterable[str],
        ref: str,
        *,
        prefix: str = "",
        labels: Mapping[str, str] | None = None,
        sign: Callable[[str], None] | None = None,
    ) -> str:
        """Push files as an image of one layer, each under `prefix`. The same files give the same digest.

        `sign` is given the pinned reference, and the tag moves only once it has returned.
        """
        with about_address(ref), tempfile.TemporaryDirectory(prefix="clubhaul-") as scratch:
            image = parse_reference(ref)
            if image.is_pinned:
                raise InputError("An image cannot be pushed to a digest. Give a tag.")
            layer = Path(scratch, "layer")
            prefix = "".join(f"{part}/" for part in split_path(prefix.lstrip("/")))
            unpacked, packed = await asyncio.to_thread(_write_layer, folder, names, prefix, layer)
            config = canonical(
                {
                    "architecture": "amd64",
                    "os": "linux",
                    "config": {"Labels": dict(labels or {})},
                    "rootfs": {"type": "layers", "diff_ids": [unpacked]},
                }
            )
            manifest = canonical(
                {
                    "schemaVersion": 2,
                    "mediaType": oci.MANIFEST,
                    "config": {"mediaType": oci.CONFIG, "digest": digest(config), "size": len(config)},
                    "layers": [{"mediaType": oci.LAYER, "digest": packed, "size": layer.stat().st_size}],
                }
            )
            repository = self._repository(image, "pull,push")
            await repository.put_blob(packed, layer)
            await repository.put_blob(digest(config), config)
            if sign:
                await repository.put_manifest(digest(manifest), oci.MANIFEST, manifest)
                await asyncio.to_thread(sign, image.pinned(digest(manifest)))
            await repository.put_manifest(image.version, oci.MANIFEST, manifest)
            return image.pinned(digest(manifest))


async def _describe(repository: Repository, version: str) -> tuple[str, oci.Manifest, dict[str, str]]:
    """The digest that the reference names, the manifest of one image behind it, and that image's labels."""
    pinned, data = await repository.manifest(version)
    manifest = oci.decode(data, oci.Manifest)
    for _ in range(_MAX_INDEX_DEPTH):
        if manifest.manifests is not None:
            manifest = oci.decode((await repository.manifest(manifest.choose().digest))[1], oci.Manifest)
    if manifest.config is None:
        raise InputError("Its manifest is neither OCI nor Docker schema 2. Push it again with a current tool.")
    return pinned, manifest, oci.decode(await repository.small_blob(manifest.config), oci.Config).labels


def _selection(labels: Mapping[str, str], folder_label: str | None) -> Selection:
    if folder_label:
        return Selection(split_path((labels.get(folder_label) or CATALOG_FOLDER).lstrip("/")), image=True)
    # A bundle may be built on a base image, whose files are none of our business.
    known = labels.get(BUNDLE_LABEL) in ("registry+v1", "plain+v0")
    return Selection(only=("manifests", "metadata") if known else (), image=True)


def _write_layer(folder: Path, names: Iterable[str], prefix: str, path: Path) -> tuple[str, str]:
    """Return the digests before and after compression."""
    with path.open("wb") as file, gzip.GzipFile("", "wb", 6, file, mtime=0) as compressed:
        unpacked = content.pack(folder, names, cast(IO[bytes], compressed), prefix)
    return unpacked, content.file_digest(path)
