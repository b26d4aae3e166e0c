"""The files and ports of one local stack. They are made once, so a second `dev up` keeps the data."""

import json
import os
import random
import re
import secrets
import shlex
import socket
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from clubhaul.api.names import OLM, Api, api_named
from clubhaul.documents import dump_yaml
from clubhaul.errors import InputError
from clubhaul.kube.certificates import ensure_certificate
from clubhaul_dev.programs import nats_version

SYSTEM_NAMESPACE = "clubhaul-system"
MIRRORED_REGISTRY = "registry.example"
SERVICES = ("catalog-watcher", "resolver", "unpacker", "applier")
STAND_IN = "kubelet-stand-in"
ETCD_FILES = ("ca.crt", "tls.crt", "tls.key")
_PORTS = ("etcd", "etcd-peer", "kube-apiserver", "nats-server", "registry", "catalogs", "uploads", *SERVICES)


class Layout:
    def __init__(self, folder: Path, programs: dict[str, Path], api: Api | None = None) -> None:
        self.folder, self.programs = folder, programs
        if not (folder / "api").exists():
            (folder / "api").write_text((OLM if (folder / "ports.json").exists() else api or OLM).name)
        self.api = api_named((folder / "api").read_text())
        if api not in (None, self.api):
            raise InputError(
                f"The stack in {folder} has the API {self.api.name}. Leave out --api, or name a new --dir."
            )
        self.ports: dict[str, int] = {}
        with suppress(FileNotFoundError):
            self.ports = json.loads((folder / "ports.json").read_text())
        for name in _PORTS:
            if name not in self.ports:
                self.ports[name] = free_port(set(self.ports.values()))
        (folder / "ports.json").write_text(json.dumps(self.ports, indent=2))
        if not (folder / "nats.password").exists():
            self._write_secret("nats.password", secrets.token_hex())

    def _nats_password(self) -> str:
        """Empty where `nats.conf` has users of its own."""
        own = self.folder / "nats.conf"
        has_users = own.exists() and re.search(r"^\s*(authorization|accounts)\b", own.read_text(), re.MULTILINE)
        return "" if has_users else (self.folder / "nats.password").read_text()

    def address(self, name: str) -> str:
        return f"127.0.0.1:{self.ports[name]}"

    def variables(self) -> dict[str, str]:
        """What `DIR/env` exports, apart from the PATH."""
        others = [m for m in os.environ.get("CLUBHAUL_REGISTRY_MIRRORS", "").split(",") if m]
        mirrors = [mirror for mirror in others if not mirror.startswith(f"{MIRRORED_REGISTRY}=")]
        login = f"admin:{password}@" if (password := self._nats_password()) else ""
        return {
            "KUBECONFIG": str(self.folder / "kubeconfig"),
            "CLUBHAUL_API": self.api.name,
            "CLUBHAUL_NATS_URL": f"nats://{login}{self.address('nats-server')}",
            "CLUBHAUL_REGISTRY": self.address("registry"),
            "CLUBHAUL_REGISTRY_MIRRORS": ",".join([f"{MIRRORED_REGISTRY}={self.address('registry')}", *mirrors]),
            "CLUBHAUL_SYSTEM_NAMESPACE": SYSTEM_NAMESPACE,
        }

    def write(self) -> None:
        folder = self.folder
        if not (folder / "tokens.csv").exists():
            self._write_credentials()
        if not (folder / "etcd-tls.key").exists():
            issued = ensure_certificate(None, ["127.0.0.1"], datetime.now(UTC), peer=True)
            for part in ETCD_FILES:
                self._write_secret(f"etcd-{part}", issued[part].decode())
        (folder / "bin").mkdir(exist_ok=True)
        links = {name: self.programs[name] for name in ("kubectl", "crane", "helm", "cosign") if name in self.programs}
        own_programs = ("clubhaul", "kubectl-clubhaul", "kubectl_complete-clubhaul")
        for name, path in (links | {name: Path(sys.executable).with_name(name) for name in own_programs}).items():
            if path.exists():
                target = path.resolve()
                (folder / "bin" / name).unlink(missing_ok=True)
                (folder / "bin" / name).symlink_to(target)
        exports = [f"export {name}={shlex.quote(value)}\n" for name, value in self.variables().items()]
        self._write_secret("env", "".join(exports) + f'export PATH={shlex.quote(str(folder / "bin"))}:"$PATH"\n')
        registry = {
            "version": "0.1",
            "log": {"level": "warn"},
            "storage": {"filesystem": {"rootdirectory": str(folder / "registry")}, "delete": {"enabled": True}},
            "http": {"addr": self.address("registry"), "secret": "local"},
        }
        (folder / "registry.yaml").write_text(dump_yaml([registry]))
        own = 'include "nats.conf"\n' if (folder / "nats.conf").exists() else ""
        if password := self._nats_password():
            own += f'authorization {{ user: admin, password: "{password}" }}\n'
        self._write_secret("nats-server.conf", f"jetstream {{ {nats_sync(self.programs['nats-server'])} }}\n{own}")
        verbs = ["create", "update", "patch", "delete", "deletecollection"]
        rules = [{"level": "None", "users": ["system:apiserver"]}, {"level": "Metadata", "verbs": verbs}]
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": rules}
        (folder / "kube-writes.yaml").write_text(dump_yaml([policy]))

    def _write_credentials(self) -> None:
        key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        self._write_secret("sa.key", key.decode())
        tokens = {user: secrets.token_urlsafe() for user in ("admin", "kube-controller-manager", STAND_IN, *SERVICES)}
        cluster = {
            "server": f"https://{self.address('kube-apiserver')}",
            "certificate-authority": str(self.folder / "certs/apiserver.crt"),
        }
        for user, token in tokens.items():
            config = {
                "apiVersion": "v1",
                "kind": "Config",
                "current-context": "clubhaul-dev",
                "clusters": [{"name": "clubhaul-dev", "cluster": cluster}],
                "users": [{"name": user, "user": {"token": token}}],
                "contexts": [{"name": "clubhaul-dev", "context": {"cluster": "clubhaul-dev", "user": user}}],
            }
            self._write_secret("kubeconfig" if user == "admin" else f"{user}.kubeconfig", dump_yaml([config]))
        self._write_secret("tokens.csv", "".join(f"{t},{user},{user},system:masters\n" for user, t in tokens.items()))

    def _write_secret(self, name: str, text: str) -> None:
        (self.folder / name).touch(mode=0o600)
        (self.folder / name).chmod(0o600)
        (self.folder / name).write_text(text)


def nats_sync(program: Path) -> str:
    """The setting that puts each write on disk before it is acknowledged. NATS 2.9 refuses it."""
    return "sync_interval: always" if nats_version(program) >= (2, 10) else ""


def free_port(taken: set[int]) -> int:
    # Below the range of outgoing connections, so that none takes the port of a server that is restarting.
    while True:
        port = random.SystemRandom().randrange(15000, 32000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in taken:
                _reserve(probe)
                return port


def _reserve(probe: socket.socket) -> None:
    """Leave the port in TIME_WAIT. For a minute a server can bind it, and another stack's probe cannot."""
    probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    probe.listen()
    with socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
