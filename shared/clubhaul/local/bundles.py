"""Bundles in the cache, under their digests. A tag is looked up every time, since it can move."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from clubhaul.catalog.blobs import Blob
from clubhaul.catalog.charts import is_archive
from clubhaul.catalog.model import Bundle
from clubhaul.content import Files, Folder, require_folder
from clubhaul.digests import digest_of
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError, UnreachableError, about
from clubhaul.local.cache import cache_folder, write_atomically
from clubhaul.render.formats import check_files, open_bundle
from clubhaul.reporter import Reporter
from clubhaul.sources.references import DIGEST

_AT_ONCE = 8
# When this many fail before any succeeds, the fault is not with single images.
_GIVE_UP_AFTER = 16


def pull_bundles(refs: Iterable[str], reporter: Reporter) -> dict[str, Path | ClubhaulError]:
    """The folder of each, or why there is none."""
    root, wanted = cache_folder("bundles"), dict.fromkeys(refs)
    found: dict[str, Path | ClubhaulError] = {
        ref: folder for ref in wanted if (folder := _folder(root, ref)) and folder.is_dir()
    }
    if missing := [ref for ref in wanted if ref not in found]:
        import asyncio

        found |= asyncio.run(_pull(root, missing, reporter))
    return found


def pull_all(refs: Iterable[str], reporter: Reporter) -> dict[str, Path]:
    found = pull_bundles(refs, reporter)
    if failures := list(dict.fromkeys(str(error) for error in found.values() if isinstance(error, ClubhaulError))):
        raise ClubhaulError("\n".join(failures[:10]))
    return {ref: folder for ref, folder in found.items() if isinstance(folder, Path)}


def pull_bundle(ref: str, reporter: Reporter) -> Path:
    return pull_all([ref], reporter)[ref]


def _folder(root: Path, ref: str) -> Path | None:
    digest = ref.partition("@")[2]
    return root / digest.replace(":", "-") if DIGEST.fullmatch(digest) and not is_archive(ref) else None


async def _pull(root: Path, refs: list[str], reporter: Reporter) -> dict[str, Path | ClubhaulError]:
    import asyncio

    from clubhaul.local.charts import download, unpacked
    from clubhaul.local.registry import open_images

    found: dict[str, Path | ClubhaulError] = {}
    queue = iter(refs)

    async def pull(ref: str) -> Path:
        if is_archive(ref):
            return await asyncio.to_thread(unpacked, await download(ref))
        pinned = ref if _folder(root, ref) else await images.resolve(ref)
        folder = _folder(root, pinned)
        assert folder
        if not folder.is_dir():
            with tempfile.TemporaryDirectory(prefix=".partial-", dir=root) as scratch:
                await images.pull(pinned, Path(scratch, "bundle"))
                try:
                    Path(scratch, "bundle").rename(folder)
                except OSError:
                    # Another tag or another run may have brought the same image.
                    if not folder.is_dir():
                        raise
        return folder

    async def work() -> None:
        for ref in queue:
            if len(found) >= _GIVE_UP_AFTER and not any(isinstance(result, Path) for result in found.values()):
                found[ref] = UnreachableError(str(next(iter(found.values()))))
                continue
            try:
                found[ref] = await pull(ref)
            except ClubhaulError as error:
                found[ref] = error
            advance(1)

    async with open_images() as images:
        with reporter.progress("Fetching", len(refs), "bundle images") as advance:
            await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
    return {ref: found[ref] for ref in refs}


def folder_in(blob: Object) -> Path | None:
    """The manifests that a catalog itself holds, written into the cache."""
    from clubhaul.curate.bundle_objects import files_in

    if (files := files_in(blob)) is None:
        return None
    return cached(files, f"objects-{digest_of(blob).partition(':')[2]}")


def cached(files: Files, key: str) -> Path:
    folder = cache_folder("bundles") / key
    for name, data in files.items():
        if not (folder / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / name, data)
    return folder


class Checked(NamedTuple):
    files: Folder
    format: str
    facts: Bundle


def checked_bundle(folder: Path, label: str = "", *, authored: bool = False) -> Checked:
    """`label` is what errors call it."""
    require_folder(folder)
    with about(label or str(folder)):
        files = open_bundle(folder, authored=authored)
        return Checked(files, *check_files(files))


def find_blob(blobs: Iterable[Blob], package: str, name: str) -> Blob | None:
    return next((b for b in blobs if (b.schema, b.package, b.name) == ("olm.bundle", package, name)), None)
