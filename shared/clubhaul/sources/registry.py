"""One repository of a registry, by the OCI distribution specification."""

import contextlib
import hashlib
import json
import re
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from urllib.parse import urlencode

import aiohttp
from yarl import URL

from clubhaul.addresses import is_loopback
from clubhaul.errors import ClubhaulError, InputError, UnreachableError
from clubhaul.sources.credentials import AccessError, Keychain, Login
from clubhaul.sources.limits import Budget, SlowError
from clubhaul.sources.oci import MANIFEST_TYPES, Descriptor, Listing, Manifest, decode
from clubhaul.sources.references import DIGEST, DOCKER_HUB, Reference
from clubhaul.sources.web import (
    FORM,
    ThrottledError,
    Web,
    is_transient,
    location,
    maybe_cut,
    parse_url,
    read_small,
    same_origin,
    save,
)

_ACCEPT = {"Accept": ", ".join(MANIFEST_TYPES)}
_MAX_PAGES, _MAX_REFERRERS, _MAX_TAGS = 1000, 10_000, 50_000
_PARAMETER = re.compile(r'(\w+)=(?:"([^"]*)"|([^\s,]*))')


def _bearer_challenge(response: aiohttp.ClientResponse) -> dict[str, str]:
    for challenge in response.headers.getall("WWW-Authenticate", []):
        if challenge.lower().startswith("bearer"):
            return {name.lower(): quoted or bare for name, quoted, bare in _PARAMETER.findall(challenge)}
    return {}


def _verify(expected: str, found: str) -> None:
    if found != expected:
        raise InputError(f"The registry sent content with the digest {found} for {expected}. Push the image again.")


def _digest(data: bytes, like: str) -> str:
    algorithm = like.partition(":")[0] if DIGEST.fullmatch(like) else "sha256"
    return f"{algorithm}:{hashlib.new(algorithm, data).hexdigest()}"


class Repository:
    def __init__(self, web: Web, image: Reference, keychain: Keychain, actions: str = "pull") -> None:
        self._web, self._image, self._keychain, self._actions = web, image, keychain, actions
        host = "registry-1.docker.io" if image.host == DOCKER_HUB else image.host
        self._base = parse_url(f"https://{host}/v2/{image.repository}/")
        listed = image.host in web.settings.plain_http_registries
        # A loopback registry may have TLS or not. The first request finds out, and carries no credentials.
        self._guessing = not listed and is_loopback(self._base.host or "")
        if listed or self._guessing:
            self._base = self._base.with_scheme("http")
        self._authorization: dict[str, str] = {}
        self._login: Login | None = None
        # Anonymous tokens, by the origin that a redirect led to.
        self._anonymous_tokens: dict[URL, str] = {}

    async def resolve(self, version: str) -> str:
        """HEAD costs nothing against a registry's pull quota, but not every registry names the digest in it."""
        async with self._request("HEAD", f"manifests/{version}", _ACCEPT) as response:
            digest = response.headers.get("Docker-Content-Digest", "")
            if response.status == 200 and DIGEST.fullmatch(digest):
                return version if DIGEST.fullmatch(version) else digest
        return (await self.manifest(version))[0]

    async def find(self, tag: str) -> str | None:
        """The digest behind a tag that need not exist."""
        async with self._request("HEAD", f"manifests/{tag}", _ACCEPT) as response:
            if response.status == 404:
                return None
            if response.status == 200 and DIGEST.fullmatch(digest := response.headers.get("Docker-Content-Digest", "")):
                return digest
        return (await self.manifest(tag))[0]

    async def referrers(self, digest: str) -> list[Descriptor] | None:
        """None where the registry lacks the referrers API."""
        found: list[Descriptor] = []
        page: str | URL = f"referrers/{digest}"
        for _ in range(_MAX_PAGES):
            async with self._request("GET", page) as response:
                if response.status >= 300 and not is_transient(response.status):
                    return None
                await self._expect_success(response, "those referrers")
                found += decode(await read_small(response), Manifest).manifests or []
                if len(found) > _MAX_REFERRERS:
                    break
                if not (following := response.links.get("next")):
                    return found
                page = URL(following["url"])
        raise InputError(f"It has over {_MAX_REFERRERS:,} referrers, or {_MAX_PAGES:,} pages of them. Remove some.")

    async def tags(self) -> list[str]:
        found: list[str] = []
        page: str | URL = "tags/list"
        for _ in range(_MAX_PAGES):
            async with self._request("GET", page) as response:
                try:
                    await self._expect_success(response, "that repository")
                except UnreachableError as error:
                    # Many registries deny a repository that does not exist, and that is no outage.
                    raise (error if is_transient(response.status) else ClubhaulError(str(error))) from None
                found += decode(await read_small(response), Listing).tags or []
                if len(found) > _MAX_TAGS:
                    break
                if not (following := response.links.get("next")):
                    return found
                page = URL(following["url"])
        raise InputError(f"It has over {_MAX_TAGS:,} tags, or {_MAX_PAGES:,} pages of them. Remove some.")

    async def manifest(self, version: str) -> tuple[str, bytes]:
        async with self._request("GET", f"manifests/{version}", _ACCEPT) as response:
            await self._expect_success(response, "that image")
            data = await read_small(response)
        digest = _digest(data, version)
        with maybe_cut(response):
            if DIGEST.fullmatch(version):
                _verify(version, digest)
            decode(data, Manifest)
        return digest, data

    async def small_blob(self, blob: Descriptor) -> bytes:
        async with self._request("GET", f"blobs/{blob.digest}") as response:
            await self._expect_success(response, f"the blob {blob.digest}")
            data = await read_small(response)
        with maybe_cut(response):
            _verify(blob.digest, _digest(data, blob.digest))
        return data

    async def save_blob(self, blob: Descriptor, path: Path, budget: Budget) -> None:
        async with self._request("GET", f"blobs/{blob.digest}") as response:
            await self._expect_success(response, f"the layer {blob.digest}")
            found = await save(response.content, path, budget, blob.digest.partition(":")[0])
        with maybe_cut(response):
            _verify(blob.digest, found)

    async def put_blob(self, digest: str, body: bytes | Path) -> None:
        async with self._request("HEAD", f"blobs/{digest}") as response:
            if response.status == 200:
                return
        async with self._request("POST", "blobs/uploads/") as response:
            await self._expect_success(response, "that repository")
            url = location(response)
        url = URL(f"{url}{'&' if url.raw_query_string else '?'}{urlencode({'digest': digest})}", encoded=True)
        async with self._request("PUT", url, {"Content-Type": "application/octet-stream"}, body) as response:
            await self._expect_success(response, "that upload")

    async def put_manifest(self, version: str, media_type: str, body: bytes) -> None:
        async with self._request("PUT", f"manifests/{version}", {"Content-Type": media_type}, body) as response:
            await self._expect_success(response, "that repository")

    @contextlib.asynccontextmanager
    async def _request(
        self, method: str, path: str | URL, headers: Mapping[str, str] | None = None, body: bytes | Path | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        challenged = False
        while True:
            url = path if isinstance(path, URL) else self._base.join(URL(path))
            sent = {**(headers or {}), **(self._authorization if same_origin(url, self._base) else {})}
            async with contextlib.AsyncExitStack() as stack:
                try:
                    response = await stack.enter_async_context(self._web.request(method, url, sent, body))
                except UnreachableError as error:
                    if isinstance(error, ThrottledError | SlowError) or not self._try_tls():
                        raise
                    continue
                if response.status == 400 and self._try_tls():
                    continue
                self._guessing = False
                if response.status == 401 and not same_origin(response.url, self._base):
                    response.release()
                    yield await self._anonymously(stack, response, headers or {}, body)
                    return
                if response.status != 401 or challenged:
                    yield response
                    return
            challenged = True
            await self._answer(response)

    async def _anonymously(
        self,
        stack: contextlib.AsyncExitStack,
        refusal: aiohttp.ClientResponse,
        headers: Mapping[str, str],
        body: bytes | Path | None,
    ) -> aiohttp.ClientResponse:
        """A host that we were redirected to may hand out a token, but does not get to ask for the registry's login."""
        url, challenge = refusal.url, _bearer_challenge(refusal)
        for kept in (self._anonymous_tokens.get(url.origin()), None) if challenge else ():
            token = self._anonymous_tokens[url.origin()] = kept or await self._token(challenge, None, as_asked=True)
            sent = {**headers, "Authorization": f"Bearer {token}"}
            response = await stack.enter_async_context(self._web.request(refusal.method, url, sent, body))
            if response.status != 401:
                return response
            if not kept:
                break
        raise UnreachableError(
            f"{self._image.host} redirects to {url.host_port_subcomponent}, which wants credentials, and logins "
            "follow no redirect. Name that host in the image's reference."
        )

    def _try_tls(self) -> bool:
        guessing, self._guessing = self._guessing, False
        if guessing:
            self._base = self._base.with_scheme("https")
        return guessing

    async def _answer(self, refusal: aiohttp.ClientResponse) -> None:
        self._login = await self._keychain.find(self._image)
        if self._login:
            self._login.hosts.check(self._base.raw_host or "", self._base.port)
        if challenge := _bearer_challenge(refusal):
            self._authorization = {"Authorization": f"Bearer {await self._token(challenge, self._login)}"}
        elif self._login:
            self._authorization = {"Authorization": self._login.basic}

    async def _token(self, challenge: Mapping[str, str], login: Login | None, *, as_asked: bool = False) -> str:
        realm = parse_url(challenge.get("realm", ""))
        if login and realm.scheme == "http" and self._base.scheme == "https":
            raise AccessError(f"{self._image.host} asks for its password over plain HTTP. Correct the registry.")
        if login:
            login.hosts.check(realm.raw_host or "", realm.port)
        # Another host may know the repository by another name.
        scope = (as_asked and challenge.get("scope")) or f"repository:{self._image.repository}:{self._actions}"
        query = {"service": challenge.get("service", ""), "scope": scope}
        if login and login.identity_token:
            form = query | {
                "grant_type": "refresh_token",
                "refresh_token": login.identity_token,
                "client_id": "clubhaul",
            }
            headers = {"Content-Type": FORM}
            request = self._web.request("POST", realm, headers, urlencode(form).encode())
        else:
            request = self._web.request(
                "GET", realm.update_query(query), {"Authorization": login.basic} if login else {}
            )
        async with request as response:
            try:
                await self._expect_success(response, "a token service")
            except ClubhaulError as error:
                # Whatever a token service says is about the login.
                raise UnreachableError(str(error)) from None
            data = await read_small(response)
        with contextlib.suppress(ValueError, AttributeError, TypeError, RecursionError):
            answer = json.loads(data)
            if re.fullmatch(r"[!-~]+", token := answer.get("token") or answer.get("access_token")):
                return str(token)
        raise UnreachableError(f"The token service of {self._image.host} sent no token. Check the registry.")

    async def _expect_success(self, response: aiohttp.ClientResponse, wanted: str) -> None:
        host = self._image.host
        if response.status < 300:
            return
        if response.status in (401, 403):
            raise UnreachableError(
                f"{host} refused the credentials, or has no such repository. Check the name and the login."
                if self._login
                else f"{host} wants credentials, or has no such repository. Check the name, or give a pull secret: "
                "the source's pullSecret, which a catalog lends to its bundles on the same registry, or the chart's "
                "sources.pullSecret. On the command line, use docker login."
            )
        if response.status == 404:
            raise ClubhaulError(f"{host} does not have {wanted}. Check the reference, or push it first.")
        detail = ""
        with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
            detail = f" ({str(json.loads(await read_small(response))['errors'][0]['message'])[:200]!r})"
        kind = UnreachableError if is_transient(response.status) else ClubhaulError
        raise kind(f"{host} answered with status {response.status}{detail}. Check the registry.")
