"""A stand-in for the kubelet and the scheduler. It runs no container, and marks each pod as they would leave it.

A pod waits while it lacks a claim, a mounted Secret or ConfigMap, or what a variable reads. Then it is ready, or has
completed if it is a Job's, unless an image has the tag `broken`. Every claim that exists counts as bound.
The real controllers roll workloads out from there, or fail to, as on any cluster. No service knows about it.
"""

import asyncio
from collections.abc import Iterable, Mapping

import structlog

from clubhaul.api.model import now
from clubhaul.documents import Object
from clubhaul.kube import Informer, Kube, KubeError, Ref
from clubhaul.render.pods import Pod, Reference, container_references
from clubhaul.runtime import Done, Outcome, Settings
from clubhaul.runtime.queue import WorkQueue
from clubhaul.runtime.telemetry import configure_telemetry

NAME = "kubelet-stand-in"
_MESSAGE = f"Set by {NAME}; no container really runs."
_HELD = f"Held by {NAME}:"
_CLAIM = "PersistentVolumeClaim"
_AWAITED = ("ConfigMap", "Secret", _CLAIM)
_CONFIG_ERROR = "CreateContainerConfigError"

# Objects of a pod's namespace, by kind and name.
Found = Mapping[tuple[str, str], Object | None]


def pod_status(pod: Object) -> Object:
    """The status of a pod that lacks nothing."""
    spec, time = pod["spec"], now().isoformat()
    job = any(owner["kind"] == "Job" for owner in pod["metadata"].get("ownerReferences", ()))
    broken = [c["image"] for c in (*spec.get("initContainers", ()), *spec["containers"]) if _broken(c["image"])]
    state: Object = {"running": {"startedAt": time}}
    if job:
        state = _ended(int(bool(broken)))
    elif broken:
        state = _waiting("CrashLoopBackOff", f"{NAME} fails {broken[0]} for its tag")
    ready = not job and not broken
    return {
        "phase": ("Failed" if broken else "Succeeded") if job else "Running",
        "message": _MESSAGE,
        "conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": time}],
        "initContainerStatuses": [_container(c, _ended(0)) for c in spec.get("initContainers", ())] or None,
        "containerStatuses": [_container(c, state) for c in spec["containers"]],
    }


def held_status(pod: Object, found: Found) -> Object | None:
    """The status of a pod that cannot start with only these objects, or None if it can."""
    spec, namespace = pod["spec"], pod["metadata"]["namespace"]
    initial, own = spec.get("initContainers", ()), list(_pod(pod).own_references())

    def lack(references: Iterable[Reference], *fields: str) -> str:
        for kind, name, keys in (reference for reference in references if reference.kind in _AWAITED):
            if (obj := found.get((kind, name))) is None:
                return f'{kind.lower()} "{name}" not found'
            for key in (key for key in keys if not any(key in obj.get(field, ()) for field in fields)):
                return f"couldn't find key {key} in {kind} {namespace}/{name}"
        return ""

    if cause := lack(reference for reference in own if reference.kind == _CLAIM):
        unscheduled = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": cause}
        return {"phase": "Pending", "message": f"{_HELD} {cause}", "conditions": [unscheduled]}
    cause, states = lack(own, "data", "binaryData"), []
    stopped = bool(cause)
    for place, container in enumerate((*initial, *spec["containers"])):
        if stopped:
            state = _waiting("PodInitializing" if initial else "ContainerCreating")
        elif lacking := lack(container_references(container), "data"):
            cause, stopped, state = cause or lacking, place < len(initial), _waiting(_CONFIG_ERROR, lacking)
        else:
            state = _ended(0) if place < len(initial) else {"running": {"startedAt": now().isoformat()}}
        states.append(_container(container, state))
    if not cause:
        return None
    return {
        "phase": "Pending",
        "message": f"{_HELD} {cause}",
        "conditions": [{"type": "Ready", "status": "False", "reason": "ContainersNotReady"}],
        "initContainerStatuses": states[: len(initial)] or None,
        "containerStatuses": states[len(initial) :],
    }


def _pod(pod: Object) -> Pod:
    return Pod("", pod["metadata"]["namespace"], pod["metadata"], pod["spec"])


def _container(container: Object, state: Object) -> Object:
    named = {"name": container["name"], "image": container["image"], "imageID": ""}
    return named | {"ready": "running" in state, "restartCount": 0, "state": state}


def _waiting(reason: str, message: str = "") -> Object:
    return {"waiting": {"reason": reason} | ({"message": message} if message else {})}


def _ended(code: int) -> Object:
    return {"terminated": {"exitCode": code, "reason": "Error" if code else "Completed"}}


def _broken(image: str) -> bool:
    return image.partition("@")[0].endswith(":broken")


def _unsettled(pod: Object) -> Object | None:
    """A pod that is new or held. Any other status stays, whoever wrote it."""
    status = pod.get("status", {})
    containers = (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    reasons = {container["state"].get("waiting", {}).get("reason") for container in containers}
    held = status.get("message", "").startswith(_HELD)
    held = held and reasons <= {None, "ContainerCreating", "PodInitializing", _CONFIG_ERROR}
    new = not containers and not status.get("message")
    return pod if status.get("phase") == "Pending" and (new or held) else None


async def _mark(kube: Kube, pod: Object) -> None:
    ref, parts = Ref.of(pod), _pod(pod)
    references = (*parts.own_references(), *(r for c in parts.containers for r in container_references(c)))
    wanted = {(kind, name) for kind, name, _ in references if kind in _AWAITED}
    found = {(kind, name): await kube.get(Ref("v1", kind, name, ref.namespace)) for kind, name in wanted}
    status = held_status(pod, found) or pod_status(pod)
    if status["message"] != pod["status"].get("message"):
        seen = {"resourceVersion": pod["metadata"]["resourceVersion"]}
        await kube.patch(ref, {"metadata": seen, "status": status}, subresource="status")


async def _register(kube: Kube) -> None:
    """DaemonSets need a node to have pods at all."""
    node = Ref("v1", "Node", NAME)
    labels = {"kubernetes.io/hostname": NAME, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    await kube.apply(node.stub() | {"metadata": {"name": NAME, "labels": labels}})
    await kube.patch(node, {"spec": {"taints": None}})
    ready = {"type": "Ready", "status": "True", "reason": "StandIn", "message": _MESSAGE}
    status = {"conditions": [ready], "nodeInfo": {"operatingSystem": "linux", "architecture": "amd64"}}
    await kube.patch(node, {"status": status}, subresource="status")


async def _run(settings: Settings) -> None:
    queue = WorkQueue(settings)

    def changed(old: Object | None, new: Object | None) -> None:
        if new:
            queue.wake(f"{new['metadata']['namespace']}/{new['metadata']['name']}")

    def version(obj: Object) -> tuple[str, str]:
        return obj["metadata"]["namespace"], obj["metadata"]["resourceVersion"]

    def supplied(old: tuple[str, str] | None, new: tuple[str, str] | None) -> None:
        for key in pods.items:
            if new and key.startswith(f"{new[0]}/"):
                queue.wake(key)

    async def mark(key: str) -> Outcome:
        try:
            if pod := pods.items.get(key):
                await _mark(kube, pod)
        except KubeError as error:
            # The pod has gone or changed, and the watch will say so.
            if error.status not in (404, 409):
                raise
        return Done()

    async with Kube.connect(NAME) as kube:
        await _register(kube)
        pods = Informer(kube, Ref("v1", "Pod"), _unsettled, changed)
        awaited = [Informer(kube, Ref("v1", kind), version, supplied, metadata_only=True) for kind in _AWAITED]
        structlog.get_logger().info("ready", service=NAME)
        await asyncio.gather(pods.run(), *(informer.run() for informer in awaited), queue.work(mark))


if __name__ == "__main__":
    configure_telemetry(NAME, Settings())
    asyncio.run(_run(Settings()))
