"""A kubeconfig's cluster and user as a `Configuration` of the Kubernetes client, with credentials that stay fresh.

The client's own loader takes `token` over `tokenFile`, hides a plugin's prompts, goes on without credentials when the
plugin fails, and leaves private keys in temporary files. So it is used only for passwords and `auth-provider`.
"""

import asyncio
import base64
import contextlib
import math
import os
import re
import time
from datetime import datetime
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Annotated
from urllib.parse import quote

import msgspec
from kubernetes.aio.client import Configuration
from kubernetes.aio.config.kube_config import KubeConfigLoader

from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.kube.kubeconfig import Cluster, Plugin, User
from clubhaul.processes import communicate

TOKEN_KEY = "BearerToken"
_TOKEN_FILE_SECONDS = 60
_LOADER_SECONDS = 300


class Login:
    def __init__(self, cluster: Cluster, user: User) -> None:
        self._cluster, self._user = cluster, user
        if cluster.proxy_url and not cluster.proxy_url.startswith(("http://", "https://")):
            raise InputError("its proxy-url is not an http:// or https:// one, and SOCKS is not supported")
        self._authority = _pem(cluster.certificate_authority, cluster.certificate_authority_data)
        self.configuration = Configuration(
            cluster.server,
            api_key={TOKEN_KEY: ""},
            ca_cert_data=self._authority.decode("ascii", "ignore") or None,
            verify_ssl=not cluster.insecure_skip_tls_verify,
            tls_server_name=cluster.tls_server_name or None,
            proxy=cluster.proxy_url or None,
        )
        self.configuration.refresh_api_key_hook = self._refresh
        certificate = _pem(user.client_certificate, user.client_certificate_data)
        # The client certificate and its key, in PEM. A plugin may replace them.
        self.key_pair = certificate and certificate + b"\n" + _pem(user.client_key, user.client_key_data)
        self.impersonation = _impersonation(user)
        self._plugin = None if user.token or certificate else user.exec
        self._loader = _loader_for(user) if user.auth_provider or user.username else None
        self._header, self._expires, self._renewing = "", -math.inf, asyncio.Lock()

    def refused(self, header: str) -> bool:
        """Take note of a 401, and say whether there may be other credentials to try."""
        if header == self._header:
            self._expires = -math.inf
        return bool(self._plugin or self._user.token_file)

    async def _refresh(self, configuration: Configuration) -> None:
        # One renewal at a time, or a person would be prompted once for each request.
        async with self._renewing:
            if time.time() >= self._expires:
                self._header, self._expires = await self._renew()
                configuration.api_key[TOKEN_KEY] = self._header

    async def _renew(self) -> tuple[str, float]:
        if self._user.token_file and not self._user.auth_provider:
            return _bearer(self._token_from_file()), time.time() + _TOKEN_FILE_SECONDS
        if self._loader:
            try:
                await self._loader.load_and_set(Configuration())
                return self._loader.token, time.time() + _LOADER_SECONDS
            except Exception:
                # Its message may quote a token.
                raise InputError("its auth-provider gave no token") from None
        if not self._plugin:
            return _bearer(self._user.token), math.inf
        issued = await run_plugin(self._plugin, self._cluster, self._authority)
        if issued.client_key_data:
            self.key_pair = f"{issued.client_certificate_data}\n{issued.client_key_data}".encode()
        return _bearer(issued.token), until.timestamp() if (until := issued.expiration_timestamp) else math.inf

    def _token_from_file(self) -> str:
        try:
            return Path(self._user.token_file).read_text(errors="replace")
        except OSError as error:
            if last := self._header or self._user.token:
                return last.removeprefix("Bearer ")
            raise InputError(f"the token file {error.filename} cannot be read ({error.strerror})") from None


def _loader_for(user: User) -> KubeConfigLoader:
    basic = {"username": user.username, "password": user.password}
    given = {"auth-provider": user.auth_provider} if user.auth_provider else basic
    entries = {"cluster": {}, "user": given, "context": {"cluster": "it", "user": "it"}}
    return KubeConfigLoader({f"{kind}s": [{"name": "it", kind: entry}] for kind, entry in entries.items()}, "it")


def _pem(path: str, data: str) -> bytes:
    return Path(path).read_bytes() if path else base64.b64decode(data)


def _bearer(token: str) -> str:
    if not re.fullmatch(r"[ -~]*", token := token.strip()):
        raise InputError("the token has characters that no header may hold")
    return token and f"Bearer {token}"


def _impersonation(user: User) -> list[tuple[str, str]]:
    headers = [("User", user.as_user), ("Uid", user.as_uid), *(("Group", group) for group in user.as_groups)]
    headers += [(f"Extra-{quote(key, safe='')}", one) for key, values in user.as_user_extra.items() for one in values]
    return [(f"Impersonate-{name}", value) for name, value in headers if value]


class PluginError(InputError):
    """The plugin gave no credential. Going on without one would act as somebody else."""


class Issued(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None


class _Answer(msgspec.Struct, rename="camel"):
    api_version: str
    status: Issued


async def run_plugin(plugin: Plugin, cluster: Cluster, authority: bytes) -> Issued:
    """It shares the terminal, so that its prompts are seen and can be answered."""
    subject = f"The kubeconfig's credential plugin {plugin.command}"
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise PluginError(f"{subject} needs a terminal. Run this in one, or change its interactiveMode.")
    spec: Object = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _described(cluster, authority)
    request = msgspec.json.encode({"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec})
    variables = os.environ | {pair.name: pair.value for pair in plugin.env} | {"KUBERNETES_EXEC_INFO": request.decode()}
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command, *plugin.args, env=variables, stdin=None if interactive else DEVNULL, stdout=PIPE
        )
    except OSError as error:
        advice = plugin.install_hint.strip() or "Install it."
        raise PluginError(f"{subject} cannot be started ({error.strerror}). {advice}") from None
    output, _ = await communicate(process)
    if process.returncode:
        raise PluginError(f"{subject} failed with exit code {process.returncode}. Log in again.")
    with contextlib.suppress(msgspec.DecodeError):
        answer = msgspec.json.decode(output, type=_Answer)
        issued = answer.status
        whole = bool(issued.client_certificate_data) == bool(issued.client_key_data)
        if answer.api_version == plugin.api_version and whole and (issued.token or issued.client_key_data):
            return issued
    raise PluginError(f"{subject} printed no ExecCredential of {plugin.api_version}. Update it, or its apiVersion.")


def _described(cluster: Cluster, authority: bytes) -> Object:
    extensions = {pair.name: pair.extension for pair in cluster.extensions}
    fields = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(authority).decode(),
        "proxy-url": cluster.proxy_url,
    }
    given = {name: value for name, value in fields.items() if value}
    return given | {"config": extensions.get("client.authentication.k8s.io/exec")}
