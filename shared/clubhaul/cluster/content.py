"""Move a Bundle's content to and from the unpacker, with nothing but a kubeconfig."""

import contextlib
import hashlib
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import IO, Any

import aiohttp
from yarl import URL

from clubhaul.addresses import is_loopback, proxy_for
from clubhaul.api import Bundle
from clubhaul.api.content_access import ACCOUNTS, AUDIENCE, TOKEN_HEADER
from clubhaul.errors import ClubhaulError, UnreachableError
from clubhaul.kube import Kube, KubeError
from clubhaul.reporter import Reporter
from clubhaul.sources.archive import read_archive
from clubhaul.sources.limits import CHUNK, Budget
from clubhaul.sources.settings import SourceSettings
from clubhaul.sources.tree import staged

# The shortest life that Kubernetes gives a token.
_TOKEN_SECONDS = 600


def _service(url: URL) -> tuple[str, str] | None:
    """The namespace, and the name and port, of a URL that only pods can reach."""
    parts = (url.host or "").split(".")
    return (parts[1], f"{parts[0]}:{url.port}") if parts[2:3] == ["svc"] else None


async def _token(kube: Kube, verb: str, namespace: str, url: URL) -> str:
    request = {"spec": {"audiences": [AUDIENCE], "expirationSeconds": _TOKEN_SECONDS}}
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{ACCOUNTS[verb]}/token"
    try:
        return str((await kube.call("POST", path, request))["status"]["token"])
    except KubeError as error:
        own = next(iter((await kube.transport.credentials()).values()), "").partition(" ")[2]
        # The user's own token opens the whole cluster, so it never leaves this machine but for the API server.
        if own and is_loopback(url.host or ""):
            return own
        raise ClubhaulError(
            f"You may not {'upload' if verb == 'update' else 'download'} content. "
            f"Ask to be bound to the Role {ACCOUNTS[verb]} in {namespace}. ({error})"
        ) from None


@contextlib.asynccontextmanager
async def _request(kube: Kube, address: str, namespace: str, body: Any = None) -> AsyncIterator[aiohttp.ClientResponse]:
    url, options = URL(address), dict[str, Any]()
    service = _service(url)
    token = await _token(kube, "update" if body else "get", service[0] if service else namespace, url)
    headers = {TOKEN_HEADER: token}
    async with contextlib.AsyncExitStack() as stack:
        if service:
            headers |= await kube.transport.credentials()
            session, configuration = kube.transport.session, kube.transport.configuration
            url = URL(f"{configuration.host}/api/v1/namespaces/{service[0]}/services/{service[1]}/proxy{url.path}")
            options = {"proxy": configuration.proxy, "server_hostname": configuration.tls_server_name}
        else:
            session = await stack.enter_async_context(aiohttp.ClientSession())
            options = {"proxy": proxy_for(url)}
        options |= {"timeout": aiohttp.ClientTimeout(sock_connect=15, sock_read=900), "allow_redirects": False}
        try:
            async with session.request(
                "PUT" if body else "GET", url, headers=headers, data=body, **options
            ) as response:
                if response.status != 200:
                    raise ClubhaulError(await _message(response))
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            raise UnreachableError(
                f"The unpacker at {address} does not answer ({type(error).__name__}). Check that it is running."
            ) from None


async def _message(response: aiohttp.ClientResponse) -> str:
    with contextlib.suppress(ValueError, KeyError, TypeError):
        return str((await response.json(content_type=None))["message"])
    return f"The unpacker answered with status {response.status}. Read its log."


async def upload(kube: Kube, url: str, namespace: str, file: IO[bytes], reporter: Reporter) -> None:
    with reporter.progress("Uploading", file.seek(0, os.SEEK_END), "bytes") as advance:

        async def chunks() -> AsyncIterator[bytes]:
            file.seek(0)
            while chunk := file.read(CHUNK):
                yield chunk
                advance(len(chunk))

        async with _request(kube, url, namespace, chunks()):
            pass


async def download(kube: Kube, bundle: Bundle, namespace: str, file: IO[bytes], reporter: Reporter) -> str:
    """Returns the digest in the Bundle's status, which what arrives must have."""
    digest, url, arrived = bundle.status.digest, bundle.status.content_url, hashlib.sha256()
    if not digest or not url:
        why = condition.message if (condition := bundle.status.condition("Unpacked")) else "Wait for the unpacker."
        raise ClubhaulError(f"The Bundle {bundle.name} has no content yet. {why}")
    async with _request(kube, url, namespace) as response:
        with reporter.progress("Downloading", response.content_length or 0, "bytes") as advance:
            async for chunk in response.content.iter_chunked(CHUNK):
                arrived.update(chunk)
                advance(file.write(chunk))
    if f"sha256:{arrived.hexdigest()}" != digest:
        raise ClubhaulError(f"What arrived does not have the digest {digest}. Try again.")
    return digest


def extract(archive: IO[bytes], out: Path) -> int:
    """Returns how many files it had. The archive is a file with a name."""
    archive.flush()
    with staged(out, Budget(SourceSettings.from_environment())) as tree:
        read_archive(Path(archive.name), tree)
        return tree.write(out)
