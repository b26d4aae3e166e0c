import pytest

from clubhaul_applier.apply.health import judge
from clubhaul_applier.apply.pods import pod_fault


def live(kind, spec=None, api="apps/v1", **status):
    status = {"observedGeneration": 2} | status
    return {"apiVersion": api, "kind": kind, "metadata": {"generation": 2}, "spec": spec or {}, "status": status}


def said(kind, value="True"):
    return [{"type": kind, "status": value, "reason": "Because"}]


UP = {"replicas": 1, "updatedReplicas": 1, "availableReplicas": 1}


@pytest.mark.parametrize(
    ("obj", "ready", "failing"),
    [
        (live("Deployment", **UP), True, False),
        (live("Deployment", {"replicas": 0}), True, False),
        (live("Deployment", **UP, observedGeneration=1), False, False),
        (live("Deployment", **UP | {"replicas": 2}), False, False),
        (live("Deployment", conditions=said("ReplicaFailure")), False, True),
        (live("Deployment", api="rigging.example/v1"), True, False),
        (live("StatefulSet", **UP), True, False),
        (live("StatefulSet", availableReplicas=1), False, False),
        (live("StatefulSet", {"updateStrategy": {"type": "OnDelete"}}, availableReplicas=1), True, False),
        (live("DaemonSet", desiredNumberScheduled=2, updatedNumberScheduled=2, numberAvailable=1), False, False),
        (live("DaemonSet", desiredNumberScheduled=2, updatedNumberScheduled=2, numberAvailable=2), True, False),
        (live("Job", api="batch/v1"), False, False),
        (live("Job", api="batch/v1", conditions=said("Complete")), True, False),
        (live("Job", api="batch/v1", conditions=said("Failed")), False, True),
        (live("CustomResourceDefinition", api="apiextensions.k8s.io/v1", conditions=said("Established")), True, False),
        (live("CustomResourceDefinition", api="apiextensions.k8s.io/v1", conditions=None), False, False),
        (live("Deployment", replicas=2, updatedReplicas=2, availableReplicas=2), False, False),
        (live("StatefulSet", **UP | {"replicas": 2}), False, False),
        (live("ReplicaSet", **UP), True, False),
        (live("ReplicaSet", conditions=said("ReplicaFailure")), False, True),
        (live("Pod", api="v1", phase="Running", conditions=said("Ready")), True, False),
        (live("Pod", api="v1", phase="Running", conditions=said("Ready", "False")), False, False),
        (live("Pod", api="v1", phase="Succeeded"), True, False),
        (live("PersistentVolumeClaim", api="v1", phase="Pending"), True, False),
        (live("PersistentVolumeClaim", api="v1", phase="Lost"), False, True),
        (live("PodDisruptionBudget", api="policy/v1", observedGeneration=1), False, False),
        (live("APIService", api="apiregistration.k8s.io/v1", conditions=said("Available")), True, False),
        (live("APIService", api="apiregistration.k8s.io/v1", conditions=said("Available", "False")), False, False),
        (live("APIService", api="apiregistration.k8s.io/v1"), False, False),
        (live("Lantern", api="rigging.example/v1", observedGeneration=1), False, False),
        (live("Lantern", api="rigging.example/v1", conditions=said("Ready", "Unknown")), False, False),
        (live("Lantern", api="rigging.example/v1", conditions=said("Reconciling")), False, False),
        (live("Lantern", api="rigging.example/v1", conditions=said("Stalled")), False, True),
        (
            live("Lantern", api="rigging.example/v1", conditions=["of another shape"], observedGeneration="a"),
            True,
            False,
        ),
    ],
)
def test_judge(obj, ready, failing):
    health = judge(obj)
    assert (health.ready, health.failing, bool(health.reason)) == (ready, failing, not ready)


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ({"waiting": {"reason": "ImagePullBackOff"}}, "cannot pull the image registry.example/a:1"),
        ({"waiting": {"reason": "CrashLoopBackOff"}}, "keeps crashing"),
        ({"waiting": {"reason": "CreateContainerConfigError", "message": "no secret"}}, "no secret"),
        ({"terminated": {"reason": "OOMKilled", "exitCode": 137}}, "OOMKilled"),
        ({"running": {}}, "readiness probe"),
        ({"waiting": {"reason": "ContainerCreating"}}, ""),
    ],
)
def test_pod_trouble(state, words):
    container = {"name": "main", "image": "registry.example/a:1", "state": state}
    fault = pod_fault([{"metadata": {"name": "p"}, "status": {"containerStatuses": [container]}}])
    trouble = fault.message if fault else ""
    assert words in trouble
    assert bool(trouble) == bool(words)


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ('rpc error: code = NotFound desc = failed to resolve reference "a:1": a:1: not found', "MissingImage"),
        ("reading manifest 1 in registry.example/a: manifest unknown", "MissingImage"),
        ("unexpected status from HEAD request: 503 Service Unavailable", "ImagePull"),
        ("dial tcp: lookup registry.example: no such host", "ImagePull"),
    ],
)
def test_an_image_that_does_not_exist_is_told_from_a_registry_that_is_down(message, reason):
    container = {"name": "main", "state": {"waiting": {"reason": "ErrImagePull", "message": message}}}
    assert pod_fault([{"metadata": {"name": "p"}, "status": {"containerStatuses": [container]}}]).reason == reason
