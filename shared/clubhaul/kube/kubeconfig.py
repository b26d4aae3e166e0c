"""Which cluster and user a kubeconfig names, by kubectl's rules.

The Kubernetes client for Python has other rules: of two files it takes the last one's context, and it drops `as`.
"""

import os
from collections.abc import Iterable
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from clubhaul.documents import Object, parse_documents
from clubhaul.errors import InputError

# What --kubeconfig names.
KUBECONFIG = ContextVar("kubeconfig", default="")
_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class _Pair(msgspec.Struct):
    name: str
    value: str = ""
    extension: Any = None


class Cluster(msgspec.Struct, rename="kebab"):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: list[_Pair] = []


class Plugin(msgspec.Struct, rename="camel"):
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]
    command: str
    args: list[str] = []
    env: list[_Pair] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["", "Never", "IfAvailable", "Always"] = ""


class User(msgspec.Struct, rename="kebab"):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    exec: Plugin | None = None
    auth_provider: dict[str, Any] | None = None
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


class _Context(msgspec.Struct):
    cluster: str = ""
    user: str = ""


class _Entry(msgspec.Struct):
    name: str = ""
    # Only the entries that are used are checked, since others may be for tools of another age.
    cluster: Object = {}
    user: Object = {}
    context: Object = {}


class _File(msgspec.Struct, rename="kebab"):
    current_context: str = ""
    clusters: list[_Entry] = []
    users: list[_Entry] = []
    contexts: list[_Entry] = []


class Contexts(NamedTuple):
    current: str
    names: list[str]


def default_kubeconfig() -> str:
    return KUBECONFIG.get() or usual_kubeconfig()


def usual_kubeconfig() -> str:
    return os.environ.get("KUBECONFIG") or str(Path.home() / ".kube/config")


def list_contexts() -> Contexts:
    path = default_kubeconfig()
    try:
        current, entries = _merged(path.split(os.pathsep))
    except (InputError, OSError) as error:
        raise InputError(f"The kubeconfig {path} cannot be used: {error}. Point KUBECONFIG at a cluster.") from None
    return Contexts(current, sorted(name for kind, name in entries if kind == "context" and name))


def _merged(paths: Iterable[str]) -> tuple[str, dict[tuple[str, str], Object]]:
    """The first file to set the current context decides it, and the first to use a name supplies that whole entry."""
    current, entries = "", dict[tuple[str, str], Object]()
    for path in (Path(path).expanduser().absolute() for path in paths if path):
        file = _read(path)
        current = current or file.current_context
        for kind, listed in (("cluster", file.clusters), ("user", file.users), ("context", file.contexts)):
            if len({entry.name for entry in listed}) < len(listed):
                raise InputError(f"{path} has two {kind}s of one name")
            for entry in listed:
                entries.setdefault((kind, entry.name), _anchored(getattr(entry, kind), path.parent))
    return current, entries


def read_kubeconfig(paths: Iterable[str], context_name: str = "") -> tuple[Cluster, User] | None:
    """None in a pod that has no kubeconfig, where the service account is used."""
    current, entries = _merged(paths)
    if not (current := context_name or current):
        if os.environ.get("KUBERNETES_SERVICE_HOST"):
            return None
        raise InputError("it has no current-context" if entries else "it is absent or empty")

    def named(kind: str, name: str) -> Object:
        if (kind, name) not in entries:
            raise InputError(f"it has no {kind} {name!r}")
        return entries[kind, name]

    context = msgspec.convert(named("context", current), _Context)
    cluster = msgspec.convert(named("cluster", context.cluster), Cluster)
    if not cluster.server:
        raise InputError(f"the cluster {context.cluster!r} has no server")
    cluster.server = (cluster.server if "://" in cluster.server else f"http://{cluster.server}").rstrip("/")
    if not cluster.server.lower().startswith("https://"):
        # No credential travels in the clear. `kubectl proxy` adds its own.
        given = entries.get(("user", context.user), {})
        return cluster, _checked(cluster, {key: value for key, value in given.items() if key.startswith("as")})
    return cluster, _checked(cluster, named("user", context.user) if context.user else {})


def _read(path: Path) -> _File:
    try:
        return _parsed(path.read_bytes(), str(path))
    except FileNotFoundError:
        return _File()
    except (InputError, msgspec.ValidationError):
        # A parser's message may quote the file, and the file holds credentials.
        raise InputError(f"{path} is malformed") from None


@lru_cache(maxsize=64)
def _parsed(data: bytes, name: str) -> _File:
    """Kept, since reading every context of a file would otherwise cost the square of their number."""
    first = next(parse_documents(data, name), None)
    return msgspec.convert(_without_nulls(first.value if first else {}), _File)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _anchored(entry: Object, folder: Path) -> Object:
    """A relative path starts at the file that holds it. A command without a slash is looked for on the PATH."""
    entry = entry | {key: str(folder / str(entry[key])) for key in _PATHS if entry.get(key)}
    if isinstance(plugin := entry.get("exec"), dict) and os.sep in (command := str(plugin.get("command"))):
        entry["exec"] = plugin | {"command": str(folder / command)}
    return entry


def _checked(cluster: Cluster, given: Object) -> User:
    user = msgspec.convert(given, User)
    authority = cluster.certificate_authority or cluster.certificate_authority_data
    for names, one, other in (
        ("certificate-authority and its -data", cluster.certificate_authority, cluster.certificate_authority_data),
        ("a certificate-authority and insecure-skip-tls-verify", authority, cluster.insecure_skip_tls_verify),
        ("client-certificate and its -data", user.client_certificate, user.client_certificate_data),
        ("client-key and its -data", user.client_key, user.client_key_data),
        ("a token and a username", user.token, user.username),
        ("exec and auth-provider", user.exec, user.auth_provider),
    ):
        if one and other:
            raise InputError(f"it sets both {names}")
    if (user.as_uid or user.as_groups or user.as_user_extra) and not user.as_user:
        raise InputError("it sets as-uid, as-groups or as-user-extra without as")
    return user
