"""How the git program reaches one repository, with nothing of this machine's configuration, keys or files."""

import asyncio
import os
import re
import shlex
import socket
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from clubhaul.addresses import check_address, literal, proxy_for
from clubhaul.errors import InputError, UnreachableError
from clubhaul.sources.credentials import AccessError
from clubhaul.sources.http import refusal
from clubhaul.sources.secrets import SourceSecret
from clubhaul.sources.settings import SourceSettings
from clubhaul.sources.web import Web, parse_url, same_origin

_USER_AND_HOST = r"(?:(?P<user>\w[\w.-]*)@)?(?P<host>[a-zA-Z0-9][\w.-]*|\[[0-9a-fA-F:.]+\])"
_PATH = r"[\w.~/+%@ -]+"
_SSH_URL = re.compile(rf"ssh://{_USER_AND_HOST}(?::(?P<port>\d{{1,5}}))?/{_PATH}", re.ASCII)
_SCP_STYLE = re.compile(rf"{_USER_AND_HOST}:(?!-|//){_PATH}", re.ASCII)
_DISCOVERY = "/info/refs"


@dataclass(frozen=True)
class Remote:
    url: str
    # Credentials are here and not in arguments, which other processes can read.
    environment: Mapping[str, str]


async def prepare_remote(web: Web, repository: str, secret: SourceSecret, home: Path) -> Remote:
    """Key files go into `home`."""
    if repository.lower().startswith(("https://", "http://")):
        url, config = await _over_http(web, repository, secret, home)
    elif found := _SSH_URL.fullmatch(repository) or _SCP_STYLE.fullmatch(repository):
        url, config = repository, await _over_ssh(web.settings, found, secret, home)
    else:
        raise InputError("It is not an https://, http:// or ssh:// URL, or user@host:path. Correct git.repository.")
    config |= {"gc.auto": "0", "maintenance.auto": "false", "fetch.unpackLimit": "1", "pack.threads": "1"}
    environment = {
        "PATH": os.environ.get("PATH", os.defpath),
        "HOME": str(home),
        "LC_ALL": "C",
        "GIT_DIR": str(home / "repository"),
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_ALLOW_PROTOCOL": "https:http:ssh",
        "GIT_CONFIG_COUNT": str(len(config)),
    }
    for number, (key, value) in enumerate(config.items()):
        environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return Remote(url, environment)


async def _addresses(host: str, settings: SourceSettings) -> list[str]:
    """Git is told these, so that the name cannot resolve elsewhere once it has been checked."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, ValueError):
        raise UnreachableError(f"The name {host} is unknown. Check the address.") from None
    addresses = sorted({str(entry[4][0]) for entry in found}, key=lambda address: (":" in address, address))
    for address in addresses:
        check_address(address, settings.blocked_networks)
    return addresses


async def _over_http(web: Web, repository: str, secret: SourceSecret, home: Path) -> tuple[str, dict[str, str]]:
    given, login = parse_url(repository), secret.login(parse_url(repository)) if secret.name else None
    probe = given.with_path(given.raw_path.rstrip("/") + _DISCOVERY, encoded=True).with_query(service="git-upload-pack")
    headers = {"Git-Protocol": "version=2", "User-Agent": "git/clubhaul"}
    # Redirects are followed here, under the guards, and git itself follows none.
    async with web.request("GET", probe, headers | ({"Authorization": login.basic} if login else {})) as response:
        if response.status != 200:
            raise refusal(response.status, login)
        url = response.url.with_path(response.url.raw_path.removesuffix(_DISCOVERY), encoded=True)
    host = url.raw_host or ""
    if not re.fullmatch(r"[\w.:-]+", host, re.ASCII):
        raise InputError("Its host is not a name or an address. Correct git.repository.")
    config = {"http.followRedirects": "false", "http.proxy": proxy_for(url) or ""}
    if not config["http.proxy"] and not literal(host):
        addresses = (f"[{address}]" if ":" in address else address for address in await _addresses(host, web.settings))
        config["http.curloptResolve"] = f"{host}:{url.port}:{','.join(addresses)}"
    if login and same_origin(url, given):
        config["http.extraHeader"] = f"Authorization: {login.basic}"
    if extra := web.settings.source_ca_file:
        files = filter(None, (ssl.get_default_verify_paths().cafile, str(extra)))
        (home / "authorities").write_bytes(b"\n".join(Path(file).read_bytes() for file in files))
        config["http.sslCAInfo"] = str(home / "authorities")
    return str(url), config


async def _over_ssh(settings: SourceSettings, found: re.Match[str], secret: SourceSecret, home: Path) -> dict[str, str]:
    host, port = found["host"].strip("[]").lower(), int(found.groupdict().get("port") or 22)
    secret.hosts.check(host, port)
    for key in ("ssh-privatekey", "ssh-knownhosts"):
        if not (data := secret.data.get(key, b"").strip()):
            where = f"the Secret {secret.name}" if secret.name else "a Secret, and name that in auth"
            raise AccessError(f"Git over SSH needs ssh-privatekey and ssh-knownhosts. Put {key} in {where}.")
        (home / key).touch(0o600)
        # ssh takes a key only with Unix line ends and a last one.
        (home / key).write_bytes(data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n") + b"\n")
    options = {
        "HostName": (await _addresses(host, settings))[0],
        "HostKeyAlias": host if port == 22 else f"[{host}]:{port}",
        "StrictHostKeyChecking": "yes",
        "UserKnownHostsFile": f'"{home}/ssh-knownhosts"',
        "GlobalKnownHostsFile": os.devnull,
        "UpdateHostKeys": "no",
        "CheckHostIP": "no",
        "IdentityFile": f'"{home}/ssh-privatekey"',
        "IdentitiesOnly": "yes",
        "IdentityAgent": "none",
        "BatchMode": "yes",
        "ConnectTimeout": "15",
    } | ({} if found["user"] else {"User": "git"})
    command = ["ssh", "-F", os.devnull, *(f"-o{key}={value}" for key, value in options.items())]
    return {"core.sshCommand": shlex.join(command), "ssh.variant": "ssh"}
