"""Requests through the Kubernetes client, with none of its typed APIs: the first of them costs a second and 25 MiB."""

import asyncio
import os
import re
import ssl
import tempfile
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Self

import aiohttp
import msgspec
from kubernetes.aio.client import ApiClient, Configuration
from kubernetes.aio.config import ConfigException, load_incluster_config
from yarl import URL

from clubhaul.addresses import proxy_for
from clubhaul.api.names import CONTEXT
from clubhaul.errors import InputError, UnreachableError
from clubhaul.kube.errors import KubeError
from clubhaul.kube.kubeconfig import default_kubeconfig, read_kubeconfig
from clubhaul.kube.login import TOKEN_KEY, Login, PluginError

# What YAML, which apply patches are parsed as, does not take raw.
_NOT_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_APPLY = "application/apply-patch+yaml"
_MAX_RETRIES = 10


class Transport:
    def __init__(self, configuration: Configuration, login: Login | None = None) -> None:
        self.configuration, self._login, self._sessions = configuration, login, AsyncExitStack()
        configuration.proxy = configuration.proxy or proxy_for(URL(configuration.host))
        # As in Go, no authority needs a key identifier.
        configuration.disable_strict_ssl_verification = True
        self._connect(login.key_pair if login else b"")

    @classmethod
    async def open(cls, kubeconfig: str | None = None) -> Self:
        path = kubeconfig or default_kubeconfig()
        try:
            if found := read_kubeconfig(path.split(os.pathsep), "" if kubeconfig else CONTEXT.get()):
                login = Login(*found)
                await login.configuration.get_api_key_with_prefix(TOKEN_KEY)
                return cls(login.configuration, login)
            load_incluster_config(configuration := Configuration())
            return cls(configuration)
        except PluginError:
            raise
        except ConfigException as error:
            raise InputError(
                f"The pod's service account cannot be used: {error} Mount it, or set KUBECONFIG."
            ) from None
        except (OSError, ValueError, msgspec.ValidationError) as error:
            # Other messages may quote the file, and the file holds credentials.
            cause = error if isinstance(error, InputError | OSError | msgspec.ValidationError) else "it is malformed"
            raise InputError(f"The kubeconfig {path} cannot be used: {cause}. Point KUBECONFIG at a cluster.") from None

    async def close(self) -> None:
        await self._sessions.aclose()

    def _connect(self, key_pair: bytes) -> None:
        try:
            client = ApiClient(self.configuration)
        except ssl.SSLError:
            raise InputError("its certificate-authority holds no PEM certificate") from None
        tls = client.rest_client.ssl_context
        # As in Go, an intermediate authority is trusted without its root.
        tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if key_pair:
            with tempfile.NamedTemporaryFile(buffering=0) as file:
                file.write(key_pair)
                try:
                    tls.load_cert_chain(file.name, password="")
                except ssl.SSLError:
                    raise InputError("the client certificate and key are not a pair in PEM") from None
        # The client's own session would ignore networks in NO_PROXY, and let watches use up its connections.
        connector = aiohttp.TCPConnector(ssl=tls, limit=0)
        self.session = aiohttp.ClientSession(connector=connector, middlewares=[self._impersonate])
        self._sessions.push_async_callback(self.session.close)
        client.rest_client.pool_manager = self.session
        self._client, self._key_pair = client, key_pair

    async def credentials(self) -> dict[str, str]:
        """To a service, credentials that fail in mid-flight are an outage, and say nothing of what it was sending."""
        try:
            header = await self.configuration.get_api_key_with_prefix(TOKEN_KEY)
            if self._login and self._login.key_pair != self._key_pair:
                # No connection with the old certificate may be used again.
                self._connect(self._login.key_pair)
        except (InputError, OSError, ConfigException) as error:
            raise UnreachableError(
                f"The credentials for {self.configuration.host} cannot be renewed: {error}"
            ) from None
        return {"Authorization": header.strip()} if header else {}

    async def _impersonate(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        # A request that acts as somebody must not gain the groups that the kubeconfig acts as.
        if self._login and "Impersonate-User" not in request.headers:
            request.headers.extend(self._login.impersonation)
        return await send(request)

    @asynccontextmanager
    async def send(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        body: Any = None,
        seconds: float = 60,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        url = URL(self.configuration.host + path).extend_query(params or {})
        given = {"User-Agent": "clubhaul", **(headers or {})}
        if given.get("Content-Type") == _APPLY:
            # The client would write an emoji with JSON's escapes, which are not YAML's. With a charset, it sends bytes.
            given["Content-Type"] += "; charset=utf-8"
            body = _NOT_YAML.sub(lambda c: f"\\u{ord(c[0]):04x}", msgspec.json.encode(body).decode()).encode()
        else:
            body = msgspec.to_builtins(body)
        timeout = aiohttp.ClientTimeout(total=seconds, sock_connect=10)
        deadline, renewed = time.monotonic() + seconds, False
        try:
            # The client's own retries leave out writes, and overrun the deadline.
            for retries_left in range(_MAX_RETRIES, -1, -1):
                credentials = await self.credentials()
                answer = await self._client.call_api(method, url, credentials | given, body, _request_timeout=timeout)
                async with answer.response as response:
                    if response.status < 400:
                        yield response
                        return
                    refusal, wait = _refusal(response.status, await response.read()), _retry_after(response)
                sent = credentials.get("Authorization", "")
                if refusal.status == 401 and not renewed and self._login and self._login.refused(sent):
                    renewed, wait = True, 0
                if wait is None or not retries_left or time.monotonic() + wait > deadline:
                    raise refusal
                await asyncio.sleep(wait)
        except (aiohttp.ClientError, TimeoutError) as error:
            # aiohttp's message holds the repr of the SSL context.
            cause = re.sub(r" ssl:<[^>]*>", "", str(error)) or "timed out"
            raise UnreachableError(
                f"The API server at {self.configuration.host} does not answer ({cause}). Check that the cluster is up."
            ) from None


def _retry_after(response: aiohttp.ClientResponse) -> int | None:
    text = response.headers.get("Retry-After", "")
    busy = response.status == 429 or response.status >= 500
    return int(text) if busy and re.fullmatch("[0-9]{1,9}", text) else None


def _refusal(status: int, body: bytes) -> KubeError:
    try:
        said = msgspec.json.decode(body)
        return KubeError(status, str(said["message"]), said.get("reason", ""), said.get("details"))
    except (msgspec.DecodeError, KeyError, TypeError):
        return KubeError(status, body[:500].decode(errors="replace").strip())
