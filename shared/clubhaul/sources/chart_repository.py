"""A Helm repository into a catalog folder: by its index.yaml, or by the tags of OCI repositories."""

import asyncio
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar

import msgspec

from clubhaul.api.catalog import HelmRepository
from clubhaul.api.source import HttpSource, ImageSource, Source
from clubhaul.catalog.chart_index import read_index
from clubhaul.catalog.charts import Chart, chart_blobs
from clubhaul.curate.folder import FILE
from clubhaul.digests import digest_of
from clubhaul.documents import Object
from clubhaul.documents.text import about_address
from clubhaul.errors import ClubhaulError, InputError, UnreachableError
from clubhaul.sources import oci
from clubhaul.sources.credentials import AccessError, Login
from clubhaul.sources.http import refusal
from clubhaul.sources.images import Images
from clubhaul.sources.limits import limited
from clubhaul.sources.registry import Repository
from clubhaul.sources.web import Web, parse_url, save
from clubhaul.versions import Version, parse_version

_AT_ONCE = 8
T = TypeVar("T")


class Access(Protocol):
    """Clients and logins: those of the cluster's Secrets, or the user's own."""

    def web(self) -> AbstractAsyncContextManager[Web]: ...
    def images(self, image: ImageSource) -> AbstractAsyncContextManager[Images]: ...
    async def check_address(self, source: Source) -> None: ...
    async def login(self, http: HttpSource) -> Login | None: ...


@dataclass
class Memory:
    """What spares the next poll a download."""

    # Of the last index: where it is, its digest, and the headers that ask whether it has changed.
    index: tuple[HttpSource, str, dict[str, str]] | None = None
    # By the digest of the manifest. None for what is no chart that can be installed.
    metadata: dict[str, Object | None] = field(default_factory=dict)


class ChartRepository:
    def __init__(self, access: Access, spec: HelmRepository, memory: Memory) -> None:
        self._access, self._spec, self._memory = access, spec, memory
        self._index: Path | None = None
        self._digest = ""
        self._charts: dict[str, list[Chart]] = {}
        self._problems: list[str] = []

    async def digest(self) -> str:
        """Equal digests mean equal listings."""
        if http := self._spec.source().http:
            known = self._memory.index if self._memory.index and self._memory.index[0] == http else (http, "", {})
            return await self._download(http, known[2]) or known[1]
        return await self._list()

    async def read(self) -> str:
        """As `digest`, but with the listing at hand afterwards."""
        http = self._spec.source().http
        return self._digest or await (self._download(http, {}) if http else self._list())

    def write(self, folder: Path) -> list[str]:
        """Fill an absent folder from what was read, and return what was left out."""
        with about_address(self._spec.url):
            self._write(folder)
        return self._problems

    def _write(self, folder: Path) -> None:
        wanted, report = self._spec.charts, self._problems.append
        if self._index:
            with self._index.open("rb") as file:
                self._charts = read_index(file, self._spec.without_query().url, report, wanted and set(wanted))
        if wanted and self._index:
            self._problems[:0] = [
                f"The repository has no chart {n}. Check the name." for n in wanted if n not in self._charts
            ]
        if not self._charts:
            raise InputError(next(iter(self._problems), "It lists no chart that can be installed. Check the URL."))
        folder.mkdir()
        with (folder / FILE).open("wb") as file:
            for name in sorted(self._charts):
                file.writelines(
                    msgspec.json.encode(b) + b"\n" for b in chart_blobs(name, self._charts.pop(name), report)
                )

    async def _download(self, http: HttpSource, conditions: Mapping[str, str]) -> str:
        """Returns nothing if the index has not changed."""
        await self._access.check_address(Source(type="HTTP", http=http))
        with about_address(http.url):
            login = await self._access.login(http)
            headers = {**conditions, **({"Authorization": login.basic} if login else {})}
            async with (
                self._access.web() as web,
                limited(web.settings) as budget,
                web.request("GET", parse_url(http.url), headers) as response,
            ):
                if response.status == 304 and conditions:
                    return ""
                if response.status != 200:
                    raise refusal(response.status, login)
                budget.expect_download(response.content_length or 0)
                scratch = tempfile.mkdtemp(prefix="clubhaul-")
                weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
                self._index = Path(scratch, "index.yaml")
                self._digest = await save(response.content, self._index, budget)
        tag, modified, date = map(response.headers.get, ("ETag", "Last-Modified", "Date"))
        # A file that was written within this second can change again under the same time.
        since = {"If-Modified-Since": modified} if modified and modified != date else {}
        self._memory.index = http, self._digest, {"If-None-Match": tag} if tag else since
        return self._digest

    async def _list(self) -> str:
        seen: set[str] = set()
        for name in sorted(set(self._spec.charts or ())):
            image = self._spec.source(name).image
            assert image
            try:
                await self._access.check_address(self._spec.source(name))
                async with self._access.images(image) as images, images.repository(image.ref) as repository:
                    if charts := await self._versions(repository, image.ref, seen):
                        self._charts[name] = charts
                    else:
                        raise InputError(
                            "No tag there is the version of a chart that can be installed. Check the name."
                        )
            except (UnreachableError, AccessError):
                raise
            except ClubhaulError as error:
                self._problems.append(str(error))
        if not self._charts:
            raise ClubhaulError(next(iter(self._problems), "Name the charts of an oci:// repository."))
        self._memory.metadata = {digest: found for digest, found in self._memory.metadata.items() if digest in seen}
        self._problems.sort()
        self._digest = digest_of([self._charts, self._problems])
        return self._digest

    async def _versions(self, repository: Repository, name: str, seen: set[str]) -> list[Chart]:
        """A HEAD request for each tag tells whether it has moved, and costs nothing against a pull quota."""
        known, charts, tags = self._memory.metadata, list[Chart](), iter(await versions_in(repository))

        async def work() -> None:
            for version, tag in tags:
                try:
                    seen.add(digest := await repository.resolve(tag))
                    if digest not in known:
                        known[digest] = await _metadata(repository, digest)
                except (UnreachableError, AccessError):
                    raise
                except ClubhaulError as error:
                    self._problems.append(f"{name}:{tag} is left out: {error}")
                    continue
                if (metadata := known[digest]) is not None:
                    charts.append(Chart.of(metadata, version.text, f"{name}@{digest}"))

        workers = [asyncio.create_task(work()) for _ in range(_AT_ONCE)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
        return sorted(charts, key=lambda chart: (chart.version, chart.image))


async def versions_in(repository: Repository) -> list[tuple[Version, str]]:
    """With their tags. As for Helm, a tag such as 1.2 or latest is only another name for a version."""
    found = []
    for tag in await repository.tags():
        with suppress(InputError):
            found.append((parse_version(tag.replace("_", "+").removeprefix("v"), strict=True), tag))
    return found


async def _metadata(repository: Repository, digest: str) -> Object | None:
    config = oci.decode((await repository.manifest(digest))[1], oci.Manifest).config
    if config is None or config.media_type != oci.CHART_CONFIG:
        return None
    chart = oci.decode(await repository.small_blob(config), dict)
    kept = {key: chart.get(key) for key in ("kubeVersion", "deprecated", "description", "keywords")}
    return None if chart.get("type") == "library" else kept
