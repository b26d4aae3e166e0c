"""The command line and the variables of each process in the local stack."""

import os
import sys
from pathlib import Path

from clubhaul_dev.layout import ETCD_FILES, SERVICES, STAND_IN, Layout


def command_for(name: str, layout: Layout) -> list[str | Path]:
    folder, programs = layout.folder, layout.programs
    if name in SERVICES:
        return [sys.executable, "-P", "-m", "clubhaul_cli", "serve", name]
    if name == STAND_IN:
        return [sys.executable, "-P", "-m", "clubhaul_dev.kubelet_stand_in"]
    if name == "registry" and "docker-registry" in programs:
        return [programs["docker-registry"], "serve", folder / "registry.yaml"]
    if name == "registry":
        return [programs["crane"], "registry", "serve", "--address", layout.address(name)]
    if name == "nats-server":
        config, port = folder / "nats-server.conf", str(layout.ports[name])
        return [programs[name], "--config", config, "-js", "-sd", folder / "nats", "-a", "127.0.0.1", "-p", port]
    return [programs[name], *(f"--{flag}={value}" for flag, value in _flags(name, layout).items())]


def _flags(name: str, layout: Layout) -> dict[str, object]:
    folder, etcd = layout.folder, f"https://{layout.address('etcd')}"
    ca, certificate, key = (folder / f"etcd-{part}" for part in ETCD_FILES)
    if name == "etcd":
        # Only those who can read the key may connect, to either port.
        tls = {"cert-file": certificate, "key-file": key, "trusted-ca-file": ca, "client-cert-auth": "true"}
        return {
            **tls,
            **{f"peer-{flag}": value for flag, value in tls.items()},
            "data-dir": folder / "etcd",
            "listen-client-urls": etcd,
            "advertise-client-urls": etcd,
            "listen-peer-urls": f"https://{layout.address('etcd-peer')}",
            "unsafe-no-fsync": "true",
        }
    if name == "kube-apiserver":
        return {
            "etcd-servers": etcd,
            "etcd-cafile": ca,
            "etcd-certfile": certificate,
            "etcd-keyfile": key,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": layout.ports[name],
            "cert-dir": folder / "certs",
            "endpoint-reconciler-type": "none",
            "authorization-mode": "RBAC",
            "token-auth-file": folder / "tokens.csv",
            "service-account-key-file": folder / "sa.key",
            "service-account-signing-key-file": folder / "sa.key",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-cluster-ip-range": "10.96.0.0/16",
            "allow-privileged": "true",
            # No pod has an address, so a webhook must fail at once instead of dialling a cluster IP.
            "enable-aggregator-routing": "true",
            "audit-policy-file": folder / "kube-writes.yaml",
            "audit-log-path": folder / "kube-writes.jsonl",
            "audit-log-maxsize": 200,
            "audit-log-maxbackup": 1,
        }
    return {
        "kubeconfig": folder / f"{name}.kubeconfig",
        "secure-port": 0,
        "leader-elect": "false",
        # The stand-in's node sends no heartbeat.
        "controllers": "*,-node-lifecycle-controller",
        "service-account-private-key-file": folder / "sa.key",
        "root-ca-file": folder / "certs/apiserver.crt",
        "flex-volume-plugin-dir": folder / "flex",
        "kube-api-qps": 200,
        "kube-api-burst": 400,
    }


def environment_for(name: str, layout: Layout) -> dict[str, str]:
    """The caller's variables pass through, so that `CLUBHAUL_*` settings reach the services.

    Lines of NAME=VALUE in `DIR/<process>.env` reach one process alone.
    """
    file = layout.folder / f"{name}.env"
    lines = [line.strip() for line in file.read_text().splitlines()] if file.exists() else []
    own = dict(line.split("=", 1) for line in lines if "=" in line and not line.startswith("#"))
    replica = (
        {"CLUBHAUL_REPLICA_NAME": f"dev-{name}", "CLUBHAUL_HEALTH_ADDRESS": layout.address(name)}
        if name in SERVICES
        else {}
    )
    return {
        # No container runs here, so none can crash late.
        "CLUBHAUL_TRIAL_SECONDS": "0",
        **os.environ,
        **replica,
        "CLUBHAUL_CATALOG_PORT": str(layout.ports["catalogs"]),
        "CLUBHAUL_CONTENT_ADDRESS": layout.address("uploads"),
        "CLUBHAUL_CATALOG_CACHE_DIR": str(layout.folder),
        **layout.variables(),
        "KUBECONFIG": str(layout.folder / f"{name}.kubeconfig"),
        "PATH": f"{layout.folder / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        **own,
    }
