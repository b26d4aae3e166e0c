"""The HTTP client under every source: guarded addresses, proxies, private authorities, redirects and Retry-After."""

import asyncio
import contextlib
import functools
import hashlib
import socket
import ssl
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any

import aiohttp
from yarl import URL

from clubhaul.addresses import check_address, proxy_for
from clubhaul.documents.text import shown
from clubhaul.errors import InputError, UnreachableError
from clubhaul.sources.credentials import AccessError
from clubhaul.sources.limits import CHUNK, Budget, LimitError, least_speed
from clubhaul.sources.settings import SourceSettings

FORM = "application/x-www-form-urlencoded"
_MAX_REDIRECTS = 10
_MAX_RETRIES = 3
_MAX_SMALL_BYTES = 4 * 2**20
_MAX_WAIT_SECONDS = 30


class ThrottledError(UnreachableError):
    """The server asked to be left alone for `seconds`."""

    seconds: float = 0


def parse_url(text: str) -> URL:
    try:
        # Reading the host decodes it, which can fail too.
        host = (url := URL(text)).host
    except ValueError:
        url, host = URL(), None
    if url.scheme not in ("http", "https") or not host:
        raise InputError("The URL does not start with https:// or http:// and a host. Correct it.")
    if url.user or url.password:
        raise InputError("The URL holds a user name or password. Move them to a Secret and name it in auth.")
    return url


def same_origin(one: URL, other: URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


@functools.lru_cache(maxsize=4)
def _trust(extra: str) -> ssl.SSLContext:
    context = ssl.create_default_context()
    # An intermediate authority is trusted without its root, as it is by git and by container tools.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if extra:
        context.load_verify_locations(cadata=extra)
    return context


def retry_after(response: aiohttp.ClientResponse, attempt: int) -> float:
    text = response.headers.get("Retry-After", "").strip()
    if text.isascii() and text.isdigit():
        return float(text[:9])
    try:
        return max(0, parsedate_to_datetime(text).timestamp() - time.time())
    except (ValueError, OverflowError):
        return float(2**attempt)


class Web:
    def __init__(
        self,
        settings: SourceSettings,
        check_redirect: Callable[[URL], None] = lambda url: None,
        authorities: Mapping[str, str] | None = None,
    ) -> None:
        """`authorities` has more of them as PEM: by host or host:port, and under "" for every host."""
        self.settings, self._check_redirect, self._authorities = settings, check_redirect, authorities or {}
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(socket_factory=self._socket),
            timeout=aiohttp.ClientTimeout(sock_connect=15, sock_read=60),
            headers={"User-Agent": "clubhaul", "Accept-Encoding": "identity"},
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
        )

    async def aclose(self) -> None:
        await self._session.close()

    def _socket(self, address: Any) -> socket.socket:
        # The address that is about to be dialled, so a name cannot pass the check and then resolve elsewhere.
        family, kind, protocol, _, (host, *_) = address
        check_address(host, self.settings.blocked_networks)
        return socket.socket(family, kind, protocol)

    def _tls(self, url: URL) -> ssl.SSLContext:
        path = self.settings.source_ca_file
        more = "".join(self._authorities.get(host or "", "") for host in ("", url.host_port_subcomponent))
        try:
            return _trust(more + (path.read_bytes().decode("ascii", "ignore") if path else ""))
        except (OSError, ValueError):
            raise AccessError(
                f"CLUBHAUL_SOURCE_CA_FILE ({path}) is not a file of PEM certificates. Correct it."
            ) from None

    @contextlib.asynccontextmanager
    async def request(
        self, method: str, url: URL, headers: Mapping[str, str] | None = None, body: bytes | Path | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """The final response, whatever its status. `Authorization` goes to the first origin only."""
        try:
            async with (
                await self._follow(method, url, dict(headers or {}), body) as response,
                least_speed(self.settings, lambda: response.content.total_bytes),
            ):
                yield response
        except aiohttp.ClientConnectorCertificateError as error:
            cause = getattr(error.certificate_error, "verify_message", "unknown authority")
            raise UnreachableError(
                f"The certificate of {error.host} is not trusted ({cause}). "
                "If it comes from a private authority, name that in CLUBHAUL_SOURCE_CA_FILE."
            ) from None
        except aiohttp.ClientError as error:
            raise UnreachableError(
                f"{url.host_port_subcomponent} {_describe(error)}. Check the address and that the server is running."
            ) from None

    async def _follow(
        self, method: str, url: URL, headers: dict[str, str], body: bytes | Path | None
    ) -> aiohttp.ClientResponse:
        for _ in range(_MAX_REDIRECTS):
            response = await self._with_retries(method, url, headers, body)
            if response.status not in (301, 302, 303, 307, 308) or "Location" not in response.headers:
                return response
            response.release()
            following = location(response)
            if url.scheme == "https" and following.scheme == "http":
                raise InputError(f"{url.host} redirects from HTTPS to plain HTTP. Correct the server.")
            self._check_redirect(following)
            if not same_origin(url, following):
                # The only form that is ever sent holds a refresh token.
                if headers.get("Content-Type") == FORM:
                    raise AccessError(f"{url.host} redirects a login to another host. Correct the server.")
                headers.pop("Authorization", None)
            url = following
        raise InputError(f"{url.host} redirects more than {_MAX_REDIRECTS} times. Correct the server.")

    async def _with_retries(
        self, method: str, url: URL, headers: dict[str, str], body: bytes | Path | None
    ) -> aiohttp.ClientResponse:
        check_address(url.host or "", self.settings.blocked_networks)
        options: dict[str, Any] = {"ssl": self._tls(url)} if url.scheme == "https" else {}
        attempt = 0
        while True:
            with body.open("rb") if isinstance(body, Path) else contextlib.nullcontext(body) as data:
                # Headers can trickle too. After an upload they rightly come late.
                async with contextlib.nullcontext() if isinstance(body, Path) else least_speed(self.settings):
                    response = await self._session.request(
                        method, url, headers=headers, data=data, allow_redirects=False, proxy=proxy_for(url), **options
                    )
            if response.status != 429 and (response.status != 503 or "Retry-After" not in response.headers):
                return response
            response.release()
            wait = retry_after(response, attempt)
            if attempt == _MAX_RETRIES or wait > _MAX_WAIT_SECONDS:
                error = ThrottledError(f"{url.host} is limiting requests. Wait {wait:.0f} seconds, or use a mirror.")
                error.seconds = wait
                raise error
            await asyncio.sleep(wait)
            attempt += 1


def location(response: aiohttp.ClientResponse) -> URL:
    """Taken as it is spelt, since signed URLs do not survive requoting."""
    try:
        url = response.url.join(URL(response.headers["Location"], encoded=True))
        if url.scheme in ("http", "https") and url.host and url.port:
            return url.with_user(None)
    except (KeyError, ValueError):
        pass
    raise InputError(f"{response.url.host} points at a location that is not an HTTP URL. Correct the server.")


def _describe(error: aiohttp.ClientError) -> str:
    """aiohttp's own words may quote a URL with its secrets."""
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"cannot be reached: the proxy answered {error.status}"
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return "cannot be reached: the proxy does not answer"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return f"cannot be reached: the name {error.host} is unknown"
    if isinstance(error, aiohttp.ClientSSLError):
        return "does not speak TLS (a registry without it goes in CLUBHAUL_PLAIN_HTTP_REGISTRIES)"
    if isinstance(error, aiohttp.ClientPayloadError):
        return "stopped in the middle of its answer"
    return "did not answer in time" if isinstance(error, TimeoutError) else "did not answer"


def is_transient(status: int) -> bool:
    """Whether an HTTP status is about the server, a proxy or the moment, and not about what was asked for."""
    return status >= 500 or status in (407, 408, 421, 425, 429)


@contextlib.contextmanager
def maybe_cut(response: aiohttp.ClientResponse) -> Iterator[None]:
    """Around the check of a body. Where only the closing connection ends it, a cut looks like damage."""
    try:
        yield
    except InputError as error:
        chunked = "chunked" in response.headers.get("Transfer-Encoding", "").lower()
        if chunked or response.content_length is not None or isinstance(error, LimitError):
            raise
        raise UnreachableError(f"{error} The server stated no length, so the connection may have been cut.") from None


async def read_small(response: aiohttp.ClientResponse) -> bytes:
    data = bytearray()
    async for chunk in response.content.iter_chunked(CHUNK):
        data += chunk
        if len(data) > _MAX_SMALL_BYTES:
            raise InputError(f"{shown(response.url)} is larger than {_MAX_SMALL_BYTES >> 20} MiB. Check the address.")
    return bytes(data)


async def save(stream: aiohttp.StreamReader, path: Path, budget: Budget, algorithm: str = "sha256") -> str:
    """Write a body to a file, and return its digest."""
    hashed = hashlib.new(algorithm)
    with path.open("wb") as file:
        async for chunk in stream.iter_chunked(CHUNK):
            budget.download(len(chunk))
            hashed.update(chunk)
            file.write(chunk)
    return f"{algorithm}:{hashed.hexdigest()}"
