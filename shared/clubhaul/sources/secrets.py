"""The Secrets that sources name. Whoever writes a source chooses the server too, so a Secret may refuse to go there."""

import base64
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from yarl import URL

from clubhaul.addresses import is_loopback
from clubhaul.documents import Object
from clubhaul.sources.credentials import (
    HOSTS_ANNOTATION,
    AccessError,
    Hosts,
    Keychain,
    Login,
    basic_login,
    read_pull_secret,
)

_OWN_LABELS = ("app.kubernetes.io/name", "app.kubernetes.io/part-of")
# Also those that the admin brings in place of the chart's.
_OWN_NAMES = ("clubhaul-nats-",)
_OWN_TYPES = ("clubhaul.dev/", "kubernetes.io/service-account-token", "kubernetes.io/tls", "helm.sh/")


@dataclass(frozen=True)
class SourceSecret:
    name: str = ""
    data: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    hosts: Hosts = field(default_factory=Hosts)
    namespace: str = ""

    @classmethod
    def of(cls, secret: Object) -> "SourceSecret":
        metadata = secret["metadata"]
        name, labels = metadata["name"], metadata.get("labels") or {}
        if (
            name.startswith(_OWN_NAMES)
            or secret.get("type", "").startswith(_OWN_TYPES)
            or "clubhaul" in map(labels.get, _OWN_LABELS)
        ):
            raise AccessError(
                f"The Secret {name} is one of Clubhaul's own, by its name, type or labels, and is never a login. "
                "Name another."
            )
        listed = (metadata.get("annotations") or {}).get(HOSTS_ANNOTATION)
        data = {key: base64.b64decode(value) for key, value in (secret.get("data") or {}).items()}
        hosts = Hosts(name, None if listed is None else tuple(listed.lower().replace(",", " ").split()))
        return cls(name, data, hosts, metadata["namespace"])

    def login(self, url: URL) -> Login:
        """A password names no host of its own, as a Docker config and SSH's known hosts do."""
        if url.scheme != "https" and not is_loopback(url.host or ""):
            raise AccessError(f"The Secret {self.name} is not sent over plain HTTP. Use an https:// URL.")
        if self.hosts.listed is None:
            host = shlex.quote(url.host_port_subcomponent or "")
            raise AccessError(
                f"The Secret {self.name} does not say where it may be sent. If it is meant for this host, run: "
                f"kubectl -n {self.namespace} annotate secret {self.name} {HOSTS_ANNOTATION}={host}"
            )
        self.hosts.check(url.raw_host or "", url.port)
        return basic_login(self.name, self.data)

    def keychain(self) -> Keychain:
        logins = read_pull_secret(self.name, self.data).logins
        return Keychain(tuple((key, replace(login, hosts=self.hosts)) for key, login in logins))
