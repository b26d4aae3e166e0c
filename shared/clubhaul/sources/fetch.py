"""Any source into a folder. Nothing is remembered between calls, so a failure is never cached."""

import contextlib
import tempfile
import time
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

import structlog

from clubhaul.api.source import GitRef, GitSource, HttpSource, ImageSource, Source
from clubhaul.documents import Object
from clubhaul.documents.text import about_address
from clubhaul.errors import InputError, UnreachableError
from clubhaul.kube import Kube, Ref
from clubhaul.sources.configmaps import fetch_config_maps
from clubhaul.sources.credentials import Keychain, Login
from clubhaul.sources.git import Git
from clubhaul.sources.git_remote import prepare_remote
from clubhaul.sources.http import expected_checksum, fetch_http
from clubhaul.sources.images import Images
from clubhaul.sources.limits import Budget, HostLimiter, limited
from clubhaul.sources.openshift import Registries, read_registries
from clubhaul.sources.references import parse_reference
from clubhaul.sources.secrets import SourceSecret
from clubhaul.sources.settings import SourceSettings
from clubhaul.sources.tree import Tree, staged
from clubhaul.sources.web import Web, parse_url

# Many pulls at once share one reading of OpenShift's settings.
_REGISTRIES_SECONDS = 2
_log = structlog.get_logger()


class Fetcher:
    """Secrets and ConfigMaps are read from `namespace` and from nowhere else."""

    def __init__(self, settings: SourceSettings, kube: Kube | None, namespace: str) -> None:
        self.settings, self._kube, self._namespace = settings, kube, namespace
        self._limiter, self._registries, self._registries_until = HostLimiter(), Registries(), 0.0

    async def resolve(self, source: Source) -> Source | None:
        """What `fetch` would return now, or None when only a download can tell."""
        async with self._limiter.slot(self._host(source)):
            return await self._resolve(source)

    async def _resolve(self, source: Source) -> Source | None:
        if image := source.image:
            async with await self._images(image) as images:
                return _with_ref(image, await images.resolve(image.ref))
        if git := source.git:
            with about_address(git.repository):
                async with limited(self.settings) as budget, self._git(git, budget) as repository:
                    commit = await repository.resolve(git.ref)
            return _with_commit(git, commit) if commit else None
        if http := source.http:
            return _with_checksum(http, expected_checksum(http)) if http.sha256 else None
        return source

    async def fetch(self, source: Source, target: Path, *, folder_label: str | None = None) -> Source:
        """Fill an empty or absent folder, and return the source pinned to what was fetched.

        `folder_label` chooses the folder of an image, as for `Images.pull`.
        """
        async with self._limiter.slot(self._host(source)):
            return await self._fetch(source, target, folder_label)

    @contextlib.asynccontextmanager
    async def images(self, image: ImageSource) -> AsyncIterator[Images]:
        """A client with that image's logins."""
        async with (
            self._limiter.slot(self._host(Source.of_image(image.ref))),
            await self._images(image) as images,
        ):
            yield images

    async def login(self, http: HttpSource) -> Login | None:
        if not http.auth:
            return None
        return (await self._secret(http.auth.secret.name)).login(parse_url(http.url))

    def web(self) -> contextlib.aclosing[Web]:
        """For Git and HTTP sources."""
        return contextlib.aclosing(Web(self.settings))

    def _host(self, source: Source) -> str:
        """The server that is asked. ConfigMaps, and images that the fetch will refuse, have none."""
        if source.image:
            with contextlib.suppress(InputError):
                return parse_reference(source.image.ref).mirrored(self.settings.registry_mirrors).host.lower()
        address = source.git.repository if source.git else source.http.url if source.http else ""
        _, scheme, rest = address.partition("://")
        return (rest.partition("/")[0] if scheme else address.partition(":")[0]).rpartition("@")[2].lower()

    async def _fetch(self, source: Source, target: Path, folder_label: str | None) -> Source:
        if image := source.image:
            async with await self._images(image) as images:
                return _with_ref(image, await images.pull(image.ref, target, folder_label=folder_label))
        if git := source.git:
            async with self._filling(git.repository, target) as tree, self._git(git, tree.budget) as repository:
                return _with_commit(git, await repository.fetch(git.ref, git.directory or "", tree))
        if http := source.http:
            async with self._filling(http.url, target) as tree, self.web() as web:
                return _with_checksum(http, await fetch_http(web, http, await self.login(http), tree))
        if source.config_maps:
            async with self._filling("ConfigMaps", target) as tree:
                await fetch_config_maps(partial(self._read, "ConfigMap"), source.config_maps, tree)
                return source
        raise InputError(f"A source of the type {source.type} cannot be fetched.")

    @contextlib.asynccontextmanager
    async def _filling(self, subject: str, target: Path) -> AsyncIterator[Tree]:
        with about_address(subject):
            async with limited(self.settings) as budget:
                with staged(target, budget) as tree:
                    yield tree
                    if not await budget.in_thread(partial(tree.write, target)):
                        raise InputError("It has no files there. Check the source and its directory.")

    @contextlib.asynccontextmanager
    async def _git(self, source: GitSource, budget: Budget) -> AsyncIterator[Git]:
        secret = await self._secret(source.auth.secret.name) if source.auth else SourceSecret()
        with tempfile.TemporaryDirectory(prefix="clubhaul-", ignore_cleanup_errors=True) as home:
            async with self.web() as web:
                remote = await prepare_remote(web, source.repository, secret, Path(home))
            yield Git(remote, budget)

    async def _get(self, ref: Ref) -> Object | None:
        return await self._kube.get(ref) if self._kube else None

    async def _read(self, kind: str, name: str) -> Object:
        if (found := await self._get(Ref("v1", kind, name, self._namespace))) is None:
            raise _AbsentError(f"The {kind} {name} is not in the namespace {self._namespace}. Create it there.")
        return found

    async def _secret(self, name: str) -> SourceSecret:
        return SourceSecret.of(await self._read("Secret", name))

    async def _images(self, image: ImageSource) -> Images:
        if self._kube and time.monotonic() > self._registries_until:
            self._registries = await read_registries(self._kube, self._namespace)
            self._registries_until = time.monotonic() + _REGISTRIES_SECONDS
        found = self._registries
        return Images(self.settings, await self._keychain(image) | found.keychain, found.mirror_sets, found.authorities)

    async def _keychain(self, image: ImageSource) -> Keychain:
        keychain = Keychain()
        if image.pull_secret:
            keychain = (await self._secret(image.pull_secret)).keychain()
        if default := self.settings.default_pull_secret:
            try:
                keychain |= (await self._secret(default)).keychain()
            except (_AbsentError, InputError) as error:
                # Public images do not depend on it.
                _log.warning("the default pull secret is not used", error=str(error))
        return keychain


class _AbsentError(UnreachableError):
    """It may be created later, and says nothing about the content."""


def _with_ref(image: ImageSource, ref: str) -> Source:
    return Source(type="Image", image=image.model_copy(update={"ref": ref}))


def _with_commit(git: GitSource, commit: str) -> Source:
    return Source(type="Git", git=git.model_copy(update={"ref": GitRef(commit=commit)}))


def _with_checksum(http: HttpSource, sha256: str) -> Source:
    return Source(type="HTTP", http=http.model_copy(update={"sha256": sha256}))
