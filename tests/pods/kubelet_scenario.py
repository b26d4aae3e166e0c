"""A real kubelet holds the same pods as the stand-in, in the same way."""

from clubhaul_dev.kubelet_stand_in import held_status, pod_status
from tests.pods import images
from tests.support.pod_specs import WAITING_CASES, container, supplies, workload
from tests.support.waiting import eventually


def outline(status):
    containers = (*(status.get("initContainerStatuses") or ()), *status.get("containerStatuses", ()))
    return status["phase"], [found["state"].get("waiting") or list(found["state"]) for found in containers]


def agree(cluster, objects, unmountable, saying):
    if objects:
        cluster.apply(*objects)
    found = {(obj["kind"], obj["metadata"]["name"]): obj for obj in cluster.get("secrets,configmaps")["items"]}

    def differences():
        pairs = {
            pod["metadata"]["name"]: (outline(pod["status"]), outline(held_status(pod, found) or pod_status(pod)))
            for pod in cluster.get("pods")["items"]
        }
        return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}

    def refused():
        """Any new pod is ContainerCreating for a moment. Only an Event says that the kubelet tried."""
        events = cluster.get("events", "--field-selector=reason=FailedMount")["items"]
        return {event["involvedObject"]["name"] for event in events if saying in event["message"]}

    eventually(lambda: refused() >= unmountable, 240, refused)
    eventually(lambda: not differences(), 240, differences)


def test_pods_wait_for_each_object_and_key(cluster):
    images.push("sleeper", cluster.registry, container()["image"])
    for name, (spec, _) in WAITING_CASES.items():
        ending = [first | {"command": ["/bin/busybox", "true"]} for first in spec.get("initContainers", ())]
        runnable = spec | {"securityContext": {"runAsUser": 1000}, "initContainers": ending}
        cluster.apply(workload("Pod", name, runnable, "default"))
    agree(cluster, [], {"mount", "projection", "mount-and-init"}, "not found")
    agree(cluster, supplies("default", keys=False), {"projection", "mount-and-init"}, "non-existent")
    agree(cluster, supplies("default"), set(), "")
    assert {pod["status"]["phase"] for pod in cluster.get("pods")["items"]} == {"Running"}
