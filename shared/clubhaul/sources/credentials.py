"""Registry logins, from pull secrets and from Docker's config files."""

import asyncio
import base64
import json
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from clubhaul.errors import InputError
from clubhaul.processes import communicate
from clubhaul.sources.references import DOCKER_HUB, DOCKER_HUB_ALIASES, Reference

_HUB_KEY = "https://index.docker.io/v1/"
_HUB_HOSTS = ("registry-1.docker.io", "auth.docker.io")
HOSTS_ANNOTATION = "clubhaul.dev/hosts"


class AccessError(InputError):
    """A login or a setting is unusable. That says nothing about the content behind it."""


@dataclass(frozen=True)
class Hosts:
    """Where a Secret may be sent: each a host with any port, or host:port. With None, its data says where."""

    secret: str = ""
    listed: tuple[str, ...] | None = None

    def check(self, host: str, port: int | None) -> None:
        host = f"[{host}]" if ":" in host else host.lower().rstrip(".")
        names = {host, f"{host}:{port}", *[DOCKER_HUB] * (host in _HUB_HOSTS)}
        if self.listed is not None and names.isdisjoint(self.listed):
            raise AccessError(
                f"The Secret {self.secret} is not sent to {host}:{port}, which its annotation {HOSTS_ANNOTATION} "
                "does not list. Correct the source, or add that host."
            )


@dataclass(frozen=True)
class Login:
    username: str = field(default="", repr=False)
    password: str = field(default="", repr=False)
    # An OAuth refresh token, which some registries issue in place of a password.
    identity_token: str = field(default="", repr=False)
    hosts: Hosts = field(default_factory=Hosts, repr=False)

    @property
    def basic(self) -> str:
        return "Basic " + base64.b64encode(f"{self.username}:{self.password}".encode()).decode()


@dataclass(frozen=True)
class Keychain:
    # By registry, or registry and path. The first that matches is used.
    logins: tuple[tuple[str, Login], ...] = ()
    # Credential programs by registry; "" is the one for all others. Only the user's own files may name any.
    programs: Mapping[str, str] = field(default_factory=dict)

    def __or__(self, fallback: "Keychain") -> "Keychain":
        return Keychain(self.logins + fallback.logins, {**fallback.programs, **self.programs})

    async def find(self, image: Reference) -> Login | None:
        if program := self.programs.get(image.host):
            return await _ask(program, image.host)
        for key, login in self.logins:
            host, _, path = key.partition("/")
            if fnmatchcase(image.host.lower(), host) and (not path or f"{image.repository}/".startswith(f"{path}/")):
                return login
        return await _ask(self.programs[""], image.host) if self.programs.get("") else None


def _key(text: str) -> str:
    host, _, path = text.split("://")[-1].strip("/").partition("/")
    host = DOCKER_HUB if host in DOCKER_HUB_ALIASES else host.lower()
    return host if path in ("", "v1", "v2") else f"{host}/{path}"


def _login(entry: Mapping[str, Any]) -> Login:
    username, password = entry.get("username") or "", entry.get("password") or ""
    if entry.get("auth"):
        username, _, password = base64.b64decode(entry["auth"] + "==").decode().partition(":")
    return Login(str(username), str(password), str(entry.get("identitytoken") or ""))


def read_docker_config(data: bytes, source: str, *, programs: bool = False) -> Keychain:
    try:
        config = json.loads(data)
        # The older .dockercfg is the same without the outer object.
        entries = config.get("auths", {k: v for k, v in config.items() if isinstance(v, dict) and "auth" in v})
        logins = [(_key(key), login) for key, entry in (entries or {}).items() if (login := _login(entry)) != Login()]
        named = {_key(key): str(name) for key, name in (config.get("credHelpers") or {}).items()}
        named[""] = str(config.get("credsStore") or "")
    except (ValueError, AttributeError, TypeError, RecursionError):
        raise AccessError(f"{source} is not a Docker config in JSON. Create it again by logging in.") from None
    logins.sort(key=lambda item: ("*" in item[0], -len(item[0])))
    return Keychain(tuple(logins), named if programs else {})


def read_pull_secret(name: str, data: Mapping[str, bytes]) -> Keychain:
    config = data.get(".dockerconfigjson") or data.get(".dockercfg")
    if not config:
        raise AccessError(
            f"The Secret {name} has no key .dockerconfigjson. Create it with kubectl create secret docker-registry."
        )
    return read_docker_config(config, f"The Secret {name}")


def basic_login(name: str, data: Mapping[str, bytes]) -> Login:
    if "username" not in data or "password" not in data:
        raise AccessError(f"The Secret {name} lacks the key username or password. Add both.")
    # A value that was read from a file ends in a line break.
    username, password = (data[key].decode("utf-8-sig", "replace").rstrip("\r\n") for key in ("username", "password"))
    return Login(username, password)


def helm_config(variable: str, name: str) -> Path:
    usual = Path.home() / ("Library/Preferences" if sys.platform == "darwin" else ".config")
    home = os.environ.get("HELM_CONFIG_HOME") or Path(os.environ.get("XDG_CONFIG_HOME") or usual, "helm")
    return Path(os.environ.get(variable) or Path(home, name))


def user_keychain() -> Keychain:
    """What `docker login`, `podman login`, `crane auth login` and `helm registry login` have stored."""
    paths = [
        os.environ.get("REGISTRY_AUTH_FILE"),
        Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker", "config.json"),
        (runtime := os.environ.get("XDG_RUNTIME_DIR")) and Path(runtime, "containers", "auth.json"),
        helm_config("HELM_REGISTRY_CONFIG", "registry/config.json"),
    ]
    keychain = Keychain()
    for path in map(Path, filter(None, paths)):
        if path.is_file() and (data := path.read_bytes()).strip():
            keychain |= read_docker_config(data, str(path), programs=True)
    return keychain


async def _ask(program: str, host: str) -> Login | None:
    pipe, name = asyncio.subprocess.PIPE, f"docker-credential-{program}"
    try:
        process = await asyncio.create_subprocess_exec(name, "get", stdin=pipe, stdout=pipe, stderr=pipe)
    except OSError:
        # Public images must still be readable where a config file outlived its program.
        return None
    output, _ = await communicate(process, (_HUB_KEY if host == DOCKER_HUB else host).encode())
    try:
        answer = json.loads(output)
        username, secret = answer["Username"], answer["Secret"]
    except (ValueError, KeyError, TypeError):
        return None
    return Login(identity_token=secret) if username == "<token>" else Login(username, secret)
