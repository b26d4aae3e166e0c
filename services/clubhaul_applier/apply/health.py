"""Judge an object by its status, as kstatus does. `docs/guides/maintenance.md` says where the two differ."""

from collections.abc import Callable
from dataclasses import dataclass

from clubhaul.documents import Object
from clubhaul.render.manifests import API_SERVICE, CRD, Kind, kind_of
from clubhaul.render.registry.operator_condition import CONDITION
from clubhaul_applier.apply.pods import condition_of, said_by
from clubhaul_applier.pivot.faults import Reason

_PROBED = {("apps", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet")}


@dataclass(frozen=True)
class Health:
    ready: bool
    # Waiting alone will not help.
    failing: bool = False
    reason: str = ""
    cause: Reason = Reason.NOT_READY


_READY = Health(True)


def judge(live: Object) -> Health:
    """An object that reports nothing about itself is ready once it exists."""
    if live["metadata"].get("deletionTimestamp"):
        return Health(False, reason="it is being deleted")
    status, generation = live.get("status"), live["metadata"].get("generation", 0)
    status = status if isinstance(status, dict) else {}
    # A workload's controller always says what it has seen, and other controllers need not.
    seen = status.get("observedGeneration", 0 if live["apiVersion"] == "apps/v1" and "spec" in live else generation)
    if isinstance(seen, int) and seen < generation:
        # A workload's controller is the cluster's, and that of a custom resource may be the release itself.
        cause = Reason.PENDING if kind_of(live) in _RULES else Reason.NOT_READY
        return Health(False, reason="its controller has not seen the latest change", cause=cause)
    return _RULES.get(kind_of(live), _by_convention)(live.get("spec") or {}, status)


def holds_up_phases(kind: Kind) -> bool:
    """A custom resource may need the webhooks and API services that come after it, so it holds up only the end."""
    return kind in _RULES


def unprobed(obj: Object) -> bool:
    """Whether a workload has a container that counts as ready the moment it starts, even if it then crashes."""
    if kind_of(obj) not in _PROBED or obj["spec"].get("replicas") == 0:
        return False
    return not all(container.get("readinessProbe") for container in obj["spec"]["template"]["spec"]["containers"])


def _by_convention(spec: Object, status: Object) -> Health:
    if stalled := condition_of(status, "Stalled", "True"):
        return Health(False, True, f"it has stalled ({said_by(stalled)})")
    if busy := condition_of(status, "Reconciling", "True") or condition_of(status, "Ready", "False", "Unknown"):
        return Health(False, reason=f"it is not ready ({said_by(busy)})")
    return _READY


def _count(status: Object, field: str, wanted: int, state: str) -> Health | None:
    have = status.get(field, 0)
    return Health(False, reason=f"{have} of {wanted} pods are {state}") if have < wanted else None


def _surplus(status: Object, wanted: int, reason: str = "it has more pods than it should") -> Health | None:
    return Health(False, reason=reason) if status.get("replicas", 0) > wanted else None


def _or_refused(waiting: Health | None, status: Object) -> Health:
    if waiting and (failure := condition_of(status, "ReplicaFailure", "True")):
        return Health(False, True, f"{waiting.reason} ({said_by(failure)})", Reason.PODS_REFUSED)
    if waiting and (late := condition_of(status, "Progressing", "False")):
        return Health(False, True, f"{waiting.reason} ({said_by(late)})")
    return waiting or _READY


def _deployment(spec: Object, status: Object) -> Health:
    wanted = spec.get("replicas", 1)
    waiting = (
        _count(status, "updatedReplicas", wanted, "up to date")
        or _surplus(status, status.get("updatedReplicas", 0), "its new pods are not available, so old ones still run")
        or _count(status, "availableReplicas", wanted, "available")
        or _surplus(status, wanted)
    )
    return _or_refused(waiting, status)


def _replica_set(spec: Object, status: Object) -> Health:
    wanted = spec.get("replicas", 1)
    return _or_refused(_count(status, "availableReplicas", wanted, "available") or _surplus(status, wanted), status)


def _stateful_set(spec: Object, status: Object) -> Health:
    wanted, strategy = spec.get("replicas", 1), spec.get("updateStrategy") or {}
    held = wanted if strategy.get("type") == "OnDelete" else (strategy.get("rollingUpdate") or {}).get("partition", 0)
    return (
        _count(status, "updatedReplicas", wanted - held, "up to date")
        or _count(status, "availableReplicas", wanted, "available")
        or _surplus(status, wanted)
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
    if failure := condition_of(status, "Failed", "True") or condition_of(status, "FailureTarget", "True"):
        # Evictions and a lack of nodes fail a Job too. Only its pods can show that the bundle is at fault.
        return Health(False, True, f"it failed ({said_by(failure)})")
    if spec.get("suspend") or condition_of(status, "Complete", "True"):
        return _READY
    return Health(False, reason="it has not completed")


def _pod(spec: Object, status: Object) -> Health:
    if status.get("phase") == "Succeeded" or condition_of(status, "Ready", "True"):
        return _READY
    return Health(False, status.get("phase") == "Failed", f"it is {status.get('phase', 'Pending')} and not ready")


def _claim(spec: Object, status: Object) -> Health:
    """A claim may wait for its first pod, which comes in a later phase and is judged in its stead."""
    return Health(False, True, "its volume is lost") if status.get("phase") == "Lost" else _READY


def _definition(spec: Object, status: Object) -> Health:
    if refusal := condition_of(status, "NamesAccepted", "False"):
        return Health(False, True, f"its names are refused ({said_by(refusal)})", Reason.COLLISION)
    return _READY if condition_of(status, "Established", "True") else Health(False, reason="it is not established yet")


def _api_service(spec: Object, status: Object) -> Health:
    if condition_of(status, "Available", "True"):
        return _READY
    return Health(False, reason=f"it is not available ({said_by(condition_of(status, 'Available', 'False') or {})})")


_RULES: dict[Kind, Callable[[Object, Object], Health]] = {
    ("apps", "Deployment"): _deployment,
    ("apps", "ReplicaSet"): _replica_set,
    ("apps", "StatefulSet"): _stateful_set,
    ("apps", "DaemonSet"): _daemon_set,
    ("batch", "Job"): _job,
    ("", "Pod"): _pod,
    ("", "PersistentVolumeClaim"): _claim,
    # Its conditions are the operator's word on upgrades.
    CONDITION: lambda spec, status: _READY,
    API_SERVICE: _api_service,
    CRD: _definition,
}
