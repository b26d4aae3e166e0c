"""A zip for whoever helps: the findings, Clubhaul's resources and pods, recent events and logs."""

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
from nats.js.errors import NotFoundError

from clubhaul.api.definitions import RESOURCES
from clubhaul.api.model import now
from clubhaul.bus.history import StreamHistory
from clubhaul.bus.streams import EVENTS
from clubhaul.doctor.cluster import Finding
from clubhaul.doctor.support_archive import redacted
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError, InputError
from clubhaul.kube import Kube, Ref, events
from clubhaul_cli.connect.cluster import open_bus, system_namespace

_OURS = "app.kubernetes.io/name=clubhaul"
_LATEST_EVENTS, _LOG_LINES = 500, 2000


async def write_archive(path: Path, findings: list[Finding]) -> list[str]:
    """Returns what could not be read, which the archive says too."""
    parts: dict[str, Any] = {"findings.json": msgspec.to_builtins(findings)}
    gaps: list[str] = []

    @contextmanager
    def optional(what: str) -> Iterator[None]:
        try:
            yield
        except (ClubhaulError, NotFoundError) as error:
            gaps.append(f"{what}: {error}")

    namespace = system_namespace()
    listings = {resource.PLURAL: (Ref.to(resource), "", "") for resource in RESOURCES} | {
        "events": (Ref("v1", "Event", namespace=events.NAMESPACE), "", "involvedObject.kind=ClusterExtension"),
        "deployments": (Ref("apps/v1", "Deployment", namespace=namespace), _OURS, ""),
        "pods": (Ref("v1", "Pod", namespace=namespace), _OURS, ""),
        "leases": (Ref("coordination.k8s.io/v1", "Lease", namespace=namespace), "", ""),
    }
    async with Kube.connect() as kube:
        with optional("the cluster's resources"):
            parts["kubernetes.json"] = await kube.call("GET", "/version")
        for name, (ref, labels, fields) in () if gaps else listings.items():
            with optional(name):
                parts[f"{name}.json"] = await kube.items(ref, labels=labels, fields=fields)
        for pod in parts.get("pods.json", ()):
            for container in pod["spec"]["containers"]:
                with optional(name := f"logs/{pod['metadata']['name']}/{container['name']}.log"):
                    parts[name] = await _log(kube, Ref.of(pod), container["name"])
    with optional("history"):
        parts["history.json"] = await _latest_events()
    parts["about.json"] = {"clubhaul": version("clubhaul"), "time": now().isoformat(), "missing": gaps}
    _write(path, {name: redacted(part) for name, part in parts.items()})
    return gaps


async def _log(kube: Kube, pod: Ref, container: str) -> str:
    asked = {"container": container, "tailLines": str(_LOG_LINES)}
    async with kube.transport.send("GET", f"{await kube.path(pod)}/log", params=asked, seconds=20) as response:
        return (await response.read()).decode(errors="replace")


async def _latest_events() -> list[Object]:
    async with open_bus() as bus:
        after = max((await bus.jetstream.stream_info(EVENTS)).state.last_seq - _LATEST_EVENTS, 0)
        return [entry.whole() async for entry in (await StreamHistory.open(bus)).entries(after=after) if entry.event]


def _write(path: Path, parts: dict[str, Any]) -> None:
    try:
        with (
            os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive,
        ):
            for name, part in parts.items():
                archive.writestr(name, part if isinstance(part, str) else json.dumps(part, indent=1))
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another file.") from None
