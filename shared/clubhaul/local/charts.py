"""Chart repositories and archives, with the logins that `helm repo add` has stored."""

import asyncio
import contextlib
import tempfile
from pathlib import Path

from pydantic import ValidationError

from clubhaul.addresses import is_loopback
from clubhaul.api.catalog import HelmRepository
from clubhaul.api.source import HttpSource, ImageSource, Source
from clubhaul.content import file_digest
from clubhaul.documents import at, mappings_in, read_documents
from clubhaul.documents.text import about_address, shown
from clubhaul.errors import InputError, about
from clubhaul.local.cache import cache_folder
from clubhaul.local.registry import open_images
from clubhaul.sources.archive import read_archive
from clubhaul.sources.chart_repository import ChartRepository, Memory, versions_in
from clubhaul.sources.credentials import Login, helm_config
from clubhaul.sources.http import DOWNLOAD, expected_checksum, fetch_http
from clubhaul.sources.images import Images
from clubhaul.sources.limits import Budget, limited
from clubhaul.sources.references import parse_reference
from clubhaul.sources.settings import SourceSettings
from clubhaul.sources.tree import staged
from clubhaul.sources.web import Web, parse_url, same_origin


class _UserAccess:
    def web(self) -> contextlib.aclosing[Web]:
        return contextlib.aclosing(Web(SourceSettings.from_environment()))

    def images(self, image: ImageSource) -> Images:
        return open_images()

    async def check_address(self, source: Source) -> None:
        """SourcePolicies bind the cluster."""

    async def login(self, http: HttpSource) -> Login | None:
        """That of the repository on this very server whose URL has the most in common with this one."""
        url, path = parse_url(http.url), helm_config("HELM_REPOSITORY_CONFIG", "repositories.yaml")
        documents = (
            read_documents(path) if path.is_file() and (url.scheme == "https" or is_loopback(url.host or "")) else ()
        )
        found = []
        for document in documents:
            for entry in mappings_in(at(document.value, "repositories")):
                document.keep_text(entry, "username", "password")
                with contextlib.suppress(InputError):
                    if entry.get("password") and same_origin(own := parse_url(str(entry.get("url"))), url):
                        found.append((url.path.startswith(own.path), len(own.path), entry))
        best = max(found, key=lambda each: each[:2])[2] if found else None
        return Login(str(best.get("username") or ""), str(best["password"])) if best else None


def write_repository(url: str, folder: Path) -> list[str]:
    """Write a repository as a catalog, and return what was left out. An oci:// address is that of one chart."""
    base, _, chart = url.rstrip("/").rpartition("/") if url.startswith("oci://") else (url, "", "")
    try:
        spec = HelmRepository(url=base.removesuffix("/index.yaml"), charts=[chart] if chart else None)
    except ValidationError:
        raise InputError(f"{shown(url)[:200]} is no chart repository. Write it with no version.") from None
    return write_listed(spec, folder)


def write_listed(spec: HelmRepository, folder: Path) -> list[str]:
    asyncio.run((repository := ChartRepository(_UserAccess(), spec, Memory())).read())
    return repository.write(folder)


def image_of(address: str) -> str:
    """The image behind oci://host/chart[:version]. Without a version, as for Helm, its highest release."""

    async def highest() -> str:
        async with open_images() as images, images.repository(image) as repository:
            if releases := [pair for pair in await versions_in(repository) if not pair[0].is_prerelease]:
                return f"{image}:{max(releases)[1]}"
            raise InputError("None of its tags is a release. Add :VERSION.")

    image = address.removeprefix("oci://").replace("+", "_")
    with about_address(address):
        is_bare = parse_reference(image).name == image
    return asyncio.run(highest()) if is_bare else image


async def download(image: str) -> Path:
    """The archive that a catalog names, in the cache under its digest."""
    http, access, root = Source.of_listed(image).http, _UserAccess(), cache_folder("charts")
    assert http
    if http.sha256 and (known := root / expected_checksum(http)).is_file():
        return known
    with about_address(http.url), tempfile.TemporaryDirectory(prefix=".partial-", dir=root) as scratch:
        async with access.web() as web, limited(web.settings) as budget:
            with staged(Path(scratch), budget) as tree:
                found = await fetch_http(web, http, await access.login(http), tree)
                return (tree.scratch / DOWNLOAD).replace(root / found)


def unpacked(archive: Path) -> Path:
    """The files of a gzipped tar, in the cache."""
    folder = cache_folder("bundles") / file_digest(archive).replace(":", "-")
    if not folder.is_dir():
        with about(str(archive)), tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
            with staged(files := Path(scratch, "files"), Budget(SourceSettings.from_environment())) as tree:
                read_archive(archive, tree)
                tree.write(files)
            # Another run may have brought the same.
            with contextlib.suppress(OSError):
                files.rename(folder)
    return folder


def archive_of(folder: Path) -> Path:
    """The download that was unpacked there."""
    return cache_folder("charts") / folder.name.removeprefix("sha256-")
