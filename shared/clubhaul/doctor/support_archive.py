"""A zip for whoever helps: the findings, Clubhaul's resources and pods, recent events and logs."""

import json
import os
import re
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
from clubhaul.api.names import api
from clubhaul.bus.history import StreamHistory
from clubhaul.bus.streams import EVENTS
from clubhaul.doctor.cluster import Finding
from clubhaul.doctor.history import OpenBus
from clubhaul.documents import Object
from clubhaul.documents.text import MASK, shown, without_login
from clubhaul.errors import ClubhaulError, InputError
from clubhaul.kube import Kube, Ref, events

# Below these keys people write anything. Only the shape stays.
_FREE = {"inline", "patch", "annotations"}
_DROPPED = {"managedFields", "inputs"}
# Below a free key, these only name other objects.
_HARMLESS = {"watchNamespace", "watchNamespaces", "clubhaul.dev/required-by", "clubhaul.dev/adopted-from"}
_ADDRESS = re.compile(r"\b[a-z][a-z0-9+]{1,10}://[^\s\"'\\]+", re.IGNORECASE)
_QUERY = re.compile(r"(?<=[\w/])\?[\w.%-]+=[^\s\"']*")
_LOGIN = re.compile(r"(?<![^\s\"'])[^\s\"':@]+:[^\s\"'@]+@[^\s\"']+")
_OURS = "app.kubernetes.io/name=clubhaul"
_LATEST_EVENTS, _LOG_LINES = 500, 2000


def redacted(value: Any, *, free: bool = False) -> Any:
    """No Secret is read, so what is left to hide is what people write elsewhere."""
    if isinstance(value, dict):
        return {
            key: redacted(member, free=key not in _HARMLESS and (free or _is_free(key, value)))
            for key, member in value.items()
            if key not in _DROPPED
        }
    if isinstance(value, list):
        return [redacted(item, free=free) for item in value]
    if free and not isinstance(value, bool):
        return MASK
    if not isinstance(value, str):
        return value
    text = _ADDRESS.sub(lambda found: shown(found[0]), value)
    text = _QUERY.sub("", text)
    return _LOGIN.sub(lambda found: without_login(found[0]), text)


def _is_free(key: str, holder: Object) -> bool:
    # The value of a container's variable. That of a bundle's property has a type beside it.
    return key in _FREE or (key == "value" and "name" in holder)


async def write_archive(path: Path, findings: list[Finding], open_bus: OpenBus, namespace: str) -> list[str]:
    """Returns what could not be read, which the archive says too."""
    parts: dict[str, Any] = {"findings.json": msgspec.to_builtins(findings)}
    gaps: list[str] = []

    @contextmanager
    def optional(what: str) -> Iterator[None]:
        try:
            yield
        except (ClubhaulError, NotFoundError) as error:
            gaps.append(f"{what}: {error}")

    listings = {resource.names().plural: (Ref.to(resource), "", "") for resource in RESOURCES} | {
        "events": (
            Ref("v1", "Event", namespace=events.NAMESPACE),
            "",
            f"involvedObject.apiVersion={api().api_version}",
        ),
        "deployments": (Ref("apps/v1", "Deployment", namespace=namespace), _OURS, ""),
        "pods": (Ref("v1", "Pod", namespace=namespace), _OURS, ""),
        "leases": (Ref("coordination.k8s.io/v1", "Lease", namespace=namespace), "", ""),
    }
    async with Kube.connect("clubhaul-doctor") as kube:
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
        parts["history.json"] = await _latest_events(open_bus)
    parts["about.json"] = {"clubhaul": version("clubhaul"), "time": now().isoformat(), "missing": gaps}
    _write(path, {name: redacted(part) for name, part in parts.items()})
    return gaps


async def _log(kube: Kube, pod: Ref, container: str) -> str:
    asked = {"container": container, "tailLines": str(_LOG_LINES)}
    async with kube.transport.send("GET", f"{await kube.path(pod)}/log", params=asked, seconds=20) as response:
        return (await response.read()).decode(errors="replace")


async def _latest_events(open_bus: OpenBus) -> list[Object]:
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
