"""Say why a workload's pods do not run, from the reasons in their status."""

import re
from collections.abc import Callable, Iterable

from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError
from clubhaul.kube import Kube, Ref
from clubhaul_applier.pivot.faults import Blame, Fault, Reason, foremost

_STARTING = {"ContainerCreating", "PodInitializing"}
_PULLING = {"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "RegistryUnavailable", "InvalidImageName"}
# A kubelet gives one reason for a registry that is down and for one that lacks the image. The runtimes' words differ.
_NO_SUCH_IMAGE = re.compile("code = NotFound|manifest unknown|no match for platform")
_REVISION = "deployment.kubernetes.io/revision"


async def workload_fault(kube: Kube, live: Object) -> Fault | None:
    """A pod of an earlier template says nothing of this bundle, however it fails."""
    if live["kind"] == "Pod":
        return pod_fault([live])
    selector = ((live.get("spec") or {}).get("selector") or {}).get("matchLabels")
    if not selector or live["apiVersion"] not in ("apps/v1", "batch/v1"):
        return None
    namespace, labels = live["metadata"]["namespace"], ",".join(f"{key}={value}" for key, value in selector.items())
    try:
        pods = await kube.recent(Ref("v1", "Pod", namespace=namespace), labels=labels)
        # Other controllers replace a pod that has ended, as by eviction, and leave it lying.
        pods = [pod for pod in pods if live["kind"] == "Job" or pod.get("status", {}).get("phase") != "Failed"]
        pods = list(map(kube.for_quoting, pods))
        if not (fault := pod_fault(pods)):
            refused = condition_of(live.get("status") or {}, "ReplicaFailure", "True")
            return None if refused or live["kind"] == "Job" else Fault(Reason.PENDING, "no pod is at fault")
        if fault.blame() is not Blame.BUNDLE:
            return fault
        is_current = await _current(kube, live, labels)
    except ClubhaulError:
        # A service account need not be allowed to see pods.
        return None
    current = pod_fault(filter(is_current, pods))
    if current and current.reason is not Reason.PENDING:
        return current
    return Fault(Reason.PENDING, f"an earlier {fault.message}")


def pod_fault(pods: Iterable[Object]) -> Fault | None:
    """The foremost cause that these pods give for not running, newest pod first."""
    newest = sorted(pods, key=lambda pod: pod["metadata"].get("creationTimestamp", ""), reverse=True)
    return foremost(
        Fault(found[0], f"pod {pod['metadata']['name']} {found[1]}")
        for pod in newest
        if not pod["metadata"].get("deletionTimestamp") and (found := _trouble(pod.get("status") or {}))
    )


def condition_of(status: Object, kind: str, *values: str) -> Object | None:
    found = (c for c in status.get("conditions") or () if isinstance(c, dict))
    return next((c for c in found if c.get("type") == kind and c.get("status") in values), None)


def said_by(holder: Object) -> str:
    return ": ".join(str(holder[key]) for key in ("reason", "message") if holder.get(key)) or "no reason given"


async def _current(kube: Kube, live: Object, labels: str) -> Callable[[Object], bool]:
    """Tell the pods of a workload's present template, by the label that its controller gives them."""
    metadata, status = live["metadata"], live.get("status") or {}
    annotations = metadata.get("annotations") or {}
    if live["kind"] != "Job" and status.get("observedGeneration", 0) < metadata["generation"]:
        return lambda pod: False
    if live["kind"] == "Deployment":
        sets = await kube.recent(Ref("apps/v1", "ReplicaSet", namespace=metadata["namespace"]), labels=labels)
        label, values = (
            "pod-template-hash",
            [
                found["labels"].get("pod-template-hash")
                for found in (replica_set["metadata"] for replica_set in sets)
                if found.get("annotations", {}).get(_REVISION) == annotations.get(_REVISION)
                and metadata["uid"] in (owner["uid"] for owner in found.get("ownerReferences", ()))
            ],
        )
    elif live["kind"] == "StatefulSet":
        label, values = "controller-revision-hash", [status.get("updateRevision")]
    elif live["kind"] == "DaemonSet":
        label, values = "pod-template-generation", [annotations.get("deprecated.daemonset.template.generation")]
    else:
        return lambda pod: True
    return lambda pod: pod["metadata"].get("labels", {}).get(label, "") in values


def _trouble(status: Object) -> tuple[Reason, str] | None:
    # The kubelet gives a pod a reason of its own when it evicts or refuses it, and its containers then seem to fail.
    disruption = condition_of(status, "DisruptionTarget", "True")
    if disruption or (status.get("phase") == "Failed" and status.get("reason")):
        return Reason.DISRUPTED, f"was stopped ({said_by(disruption or status)})"
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        if found := _container_trouble(container):
            return found
    if unscheduled := condition_of(status, "PodScheduled", "False"):
        return Reason.UNSCHEDULABLE, f"cannot be scheduled ({said_by(unscheduled)})"
    if status.get("phase") == "Failed":
        return Reason.DISRUPTED, f"failed ({said_by(status)})"
    for container in status.get("containerStatuses", ()):
        if "running" in container.get("state", ()) and not container.get("ready"):
            return Reason.NOT_READY, f"runs, but container {container['name']} does not pass its readiness probe"
    for container in status.get("initContainerStatuses", ()):
        if "running" in container.get("state", ()) and not container.get("ready"):
            return Reason.NOT_READY, f"waits for its init container {container['name']}"
    return (Reason.PENDING, "has not started yet") if status.get("phase") == "Pending" else None


def _container_trouble(container: Object) -> tuple[Reason, str] | None:
    state, name = container.get("state") or {}, container["name"]
    waiting, ended = state.get("waiting") or {}, state.get("terminated") or {}
    reason, last = waiting.get("reason"), (container.get("lastState") or {}).get("terminated")
    if reason in _PULLING:
        cause = Reason.MISSING_IMAGE if _NO_SUCH_IMAGE.search(waiting.get("message", "")) else Reason.IMAGE_PULL
        cause = Reason.INVALID_IMAGE if reason == "InvalidImageName" else cause
        return cause, f"cannot pull the image {container.get('image')} ({said_by(waiting)})"
    if reason == "CrashLoopBackOff":
        return Reason.CRASHING, f"keeps crashing in container {name} ({reason}{f', {_ending(last)}' if last else ''})"
    if reason and reason not in _STARTING:
        return Reason.CANNOT_START, f"cannot start container {name} ({said_by(waiting)})"
    if ended.get("exitCode"):
        # After a node's restart, the kubelet no longer knows how its containers ended.
        cause = Reason.DISRUPTED if ended.get("reason") in ("Unknown", "ContainerStatusUnknown") else Reason.CRASHING
        return cause, f"failed in container {name} ({_ending(ended)})"
    return None


def _ending(terminated: Object) -> str:
    return f"{terminated.get('reason') or 'Error'} with exit code {terminated.get('exitCode')}"
