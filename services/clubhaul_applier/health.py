"""Judge an object by its status, and say what is wrong with a workload's pods."""

from collections.abc import Callable
from dataclasses import dataclass

from clubhaul.documents import Object
from clubhaul.render.manifests import CRD, Kind, kind_of

_STARTING = {"ContainerCreating", "PodInitializing"}
_PULLING = {"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}


@dataclass(frozen=True)
class Health:
    ready: bool
    # Waiting alone will not help.
    failing: bool = False
    reason: str = ""


_READY = Health(True)


def judge(live: Object) -> Health:
    """Kinds that report nothing about themselves are ready once they exist."""
    rule = _RULES.get(kind_of(live))
    if rule is None:
        return _READY
    if live["metadata"].get("deletionTimestamp"):
        return Health(False, reason="it is being deleted")
    status = live.get("status") or {}
    if live["apiVersion"] == "apps/v1" and status.get("observedGeneration", 0) < live["metadata"].get("generation", 1):
        return Health(False, reason="its controller has not seen the latest change")
    return rule(live.get("spec") or {}, status)


def unprobed(obj: Object) -> bool:
    """Whether a workload has a container that counts as ready the moment it starts, even if it then crashes."""
    if obj["apiVersion"] != "apps/v1" or kind_of(obj) not in _RULES or obj["spec"].get("replicas") == 0:
        return False
    return not all(container.get("readinessProbe") for container in obj["spec"]["template"]["spec"]["containers"])


def pod_trouble(pods: list[Object]) -> str:
    """The first cause that these pods give for not running, newest pod first."""
    for pod in sorted(pods, key=lambda pod: pod["metadata"].get("creationTimestamp", ""), reverse=True):
        if not pod["metadata"].get("deletionTimestamp") and (trouble := _trouble(pod.get("status") or {})):
            return f"pod {pod['metadata']['name']} {trouble}"
    return ""


def _trouble(status: Object) -> str:
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        state, name = container.get("state") or {}, container["name"]
        waiting, ended = state.get("waiting") or {}, state.get("terminated") or {}
        reason = waiting.get("reason")
        if reason in _PULLING:
            return f"cannot pull the image {container.get('image')} ({_said(waiting)})"
        if reason == "CrashLoopBackOff":
            last = (container.get("lastState") or {}).get("terminated")
            return f"keeps crashing in container {name} ({reason}{f', {_ending(last)}' if last else ''})"
        if reason and reason not in _STARTING:
            return f"cannot start container {name} ({_said(waiting)})"
        if ended.get("exitCode"):
            return f"failed in container {name} ({_ending(ended)})"
    if unscheduled := _condition(status, "PodScheduled", "False"):
        return f"cannot be scheduled ({_said(unscheduled)})"
    if status.get("phase") == "Failed":
        return f"failed ({_said(status)})"
    unready = [
        c["name"] for c in status.get("containerStatuses", ()) if "running" in c.get("state", ()) and not c.get("ready")
    ]
    return f"runs, but container {unready[0]} does not pass its readiness probe" if unready else ""


def _ending(terminated: Object) -> str:
    return f"{terminated.get('reason') or 'Error'} with exit code {terminated.get('exitCode')}"


def _said(holder: Object) -> str:
    return ": ".join(filter(None, (holder.get("reason"), holder.get("message")))) or "no reason given"


def _condition(status: Object, kind: str, value: str) -> Object | None:
    return next((c for c in status.get("conditions") or () if (c["type"], c["status"]) == (kind, value)), None)


def _count(status: Object, field: str, wanted: int, state: str) -> Health | None:
    have = status.get(field, 0)
    return Health(False, reason=f"{have} of {wanted} pods are {state}") if have < wanted else None


def _deployment(spec: Object, status: Object) -> Health:
    wanted = spec.get("replicas", 1)
    old = status.get("replicas", 0) - status.get("updatedReplicas", 0)
    waiting = (
        _count(status, "updatedReplicas", wanted, "up to date")
        or (Health(False, reason="its new pods are not available, so old ones still run") if old > 0 else None)
        or _count(status, "availableReplicas", wanted, "available")
    )
    if waiting is None:
        return _READY
    if failure := _condition(status, "ReplicaFailure", "True") or _condition(status, "Progressing", "False"):
        return Health(False, True, f"{waiting.reason} ({_said(failure)})")
    return waiting


def _stateful_set(spec: Object, status: Object) -> Health:
    wanted, strategy = spec.get("replicas", 1), spec.get("updateStrategy") or {}
    held = wanted if strategy.get("type") == "OnDelete" else (strategy.get("rollingUpdate") or {}).get("partition", 0)
    return (
        _count(status, "updatedReplicas", wanted - held, "up to date")
        or _count(status, "availableReplicas", wanted, "available")
        or _READY
    )


def _daemon_set(spec: Object, status: Object) -> Health:
    wanted = status.get("desiredNumberScheduled", 0)
    rolling = (spec.get("updateStrategy") or {}).get("type") != "OnDelete"
    return (
        _count(status, "updatedNumberScheduled", wanted if rolling else 0, "up to date")
        or _count(status, "numberAvailable", wanted, "available")
        or _READY
    )


def _job(spec: Object, status: Object) -> Health:
    if failure := _condition(status, "Failed", "True") or _condition(status, "FailureTarget", "True"):
        return Health(False, True, f"it failed ({_said(failure)})")
    if spec.get("suspend") or _condition(status, "Complete", "True"):
        return _READY
    return Health(False, reason="it has not completed")


def _definition(spec: Object, status: Object) -> Health:
    if refusal := _condition(status, "NamesAccepted", "False"):
        return Health(False, True, f"its names are refused ({_said(refusal)})")
    return _READY if _condition(status, "Established", "True") else Health(False, reason="it is not established yet")


_RULES: dict[Kind, Callable[[Object, Object], Health]] = {
    ("apps", "Deployment"): _deployment,
    ("apps", "StatefulSet"): _stateful_set,
    ("apps", "DaemonSet"): _daemon_set,
    ("batch", "Job"): _job,
    CRD: _definition,
}
