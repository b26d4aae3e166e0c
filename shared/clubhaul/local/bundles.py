"""Bundles in the cache, under their digests. A tag is looked up every time, since it can move."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from clubhaul.errors import ClubhaulError, UnreachableError
from clubhaul.sources.references import DIGEST
from clubhaul.local.cache import cache_folder
from clubhaul_cli.output import progress
from clubhaul.local.cache import remember
from pathlib import Path
from clubhaul.catalog.blobs import scan_blobs
from clubhaul.content import Files
from clubhaul.curate.bundle_objects import files_in
from clubhaul.digests import digest_of
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.resolve import parse_want
from clubhaul.resolve.causes import Cause, narrate, suggest
from clubhaul.resolve.graph import graph_of
from clubhaul.versions import parse_range
from clubhaul.local.cache import remember
from clubhaul.local.cache import cache_folder
from clubhaul_cli.catalogs import browse
from clubhaul.local.catalogs import opened
from clubhaul_cli.output import note
import re
from pathlib import Path
from typing import Any, NamedTuple
from clubhaul.catalog.model import Bundle
from clubhaul.content import Folder, require_folder
from clubhaul.documents import Object, read_documents
from clubhaul.documents.keys import field_name
from clubhaul.errors import InputError, about
from clubhaul.render.formats import check_files, open_bundle
from clubhaul.local.catalogs import image_in

_AT_ONCE = 8
# When this many fail before any succeeds, the fault is not with single images.
_HOPELESS = 16


def pull_bundles(refs: Iterable[str]) -> dict[str, Path | ClubhaulError]:
    """The folder of each, or why there is none."""
    root, wanted = cache_folder("bundles"), dict.fromkeys(refs)
    found: dict[str, Path | ClubhaulError] = {
        ref: folder for ref in wanted if (folder := _folder(root, ref)) and folder.is_dir()
    }
    if missing := [ref for ref in wanted if ref not in found]:
        import asyncio

        found |= asyncio.run(_pull(root, missing))
    return found




def pull_all(refs: Iterable[str]) -> dict[str, Path]:
    found = pull_bundles(refs)
    if failures := list(dict.fromkeys(str(error) for error in found.values() if isinstance(error, ClubhaulError))):
        raise ClubhaulError("\n".join(failures[:10]))
    return {ref: folder for ref, folder in found.items() if isinstance(folder, Path)}




def _folder(root: Path, ref: str) -> Path | None:
    digest = ref.partition("@")[2]
    return root / digest.replace(":", "-") if DIGEST.fullmatch(digest) else None




async def _pull(root: Path, refs: list[str]) -> dict[str, Path | ClubhaulError]:
    import asyncio

    from clubhaul.local.registry import open_images

    found: dict[str, Path | ClubhaulError] = {}
    queue = iter(refs)

    async def pull(ref: str) -> Path:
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
            if len(found) >= _HOPELESS and not any(isinstance(result, Path) for result in found.values()):
                found[ref] = UnreachableError(str(next(iter(found.values()))))
                continue
            try:
                found[ref] = await pull(ref)
            except ClubhaulError as error:
                found[ref] = error
            advance(1)

    async with open_images() as images:
        with progress("Fetching", len(refs), "bundle images") as advance:
            await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
    return {ref: found[ref] for ref in refs}




def folder_in(blob: Object) -> Path | None:
    """The manifests that a catalog itself holds, written into the cache."""
    if (files := files_in(blob)) is None:
        return None
    return cached(files, f"objects-{digest_of(blob).partition(':')[2]}")




def cached(files: Files, key: str) -> Path:
    folder = cache_folder("bundles") / key
    for name, data in files.items():
        if not (folder / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            remember(folder / name, data)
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


