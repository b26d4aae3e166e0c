"""Each kind of workload installs and upgrades, and the stand-in holds the pods that a kubelet would."""

import pytest

from clubhaul.api import ClusterExtension
from clubhaul.kube import KubeError, Ref
from tests.support.pod_specs import (
    SECURITY_CASES,
    WAITING_CASES,
    container,
    container_states,
    mounting,
    pod_spec,
    supplies,
    workload,
)
from tests.support.releases import Releases
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("objects")


def namespace(stack, name, **labels):
    stack.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
    eventually(lambda: stack.get("v1", "ServiceAccount", "default", name))


@pytest.mark.parametrize(
    ("kind", "fields", "phases"),
    [
        ("StatefulSet", {"replicas": 2, "serviceName": "worker"}, ["Running"] * 2),
        ("DaemonSet", {}, ["Running"]),
        ("Job", {}, ["Succeeded"]),
    ],
    ids=["StatefulSet", "DaemonSet", "Job"],
)
def test_a_workload_installs_upgrades_and_holds_back_a_broken_release(stack, kind, fields, phases):
    def release(version, tag):
        spec = pod_spec(container(image=f"registry.example/test/worker:{tag}"))
        return op.add(version, extra=[workload(kind, "worker", spec, name, **fields)]).publish()

    def workers():
        pods = stack.run(stack.kube.items(Ref("v1", "Pod", namespace=name)))
        found = (pod for pod in pods if pod["metadata"]["name"].startswith("worker"))
        return [(pod["spec"]["containers"][0]["image"].rpartition(":")[2], pod["status"]["phase"]) for pod in found]

    op = Releases(stack, name := kind.lower())
    release("1.0.0", "one").install("1.0.0")
    assert workers() == [("one", phase) for phase in phases]
    release("1.1.0", "two")
    stack.wait_ready(name, "1.1.0")
    assert [worker for worker in workers() if worker != ("one", "Succeeded")] == [("two", phase) for phase in phases]
    release("1.2.0", "broken")
    stack.wait_for(ClusterExtension, name, "Progressing", saying="container main")
    assert op.pivots("completed") == ["1.0.0", "1.1.0"]


def test_pods_wait_for_each_object_and_key(stack):
    def states():
        return {name: container_states(stack.get("v1", "Pod", name, "waiting")) for name in WAITING_CASES}

    def said():
        return stack.get("v1", "Pod", "variable", "waiting")["status"]["containerStatuses"][0]["state"]["waiting"]

    namespace(stack, "waiting")
    for name, (spec, _) in WAITING_CASES.items():
        stack.apply(workload("Pod", name, spec, "waiting"))
    eventually(lambda: states() == {name: expected for name, (_, expected) in WAITING_CASES.items()}, describe=states)
    assert said()["message"] == 'secret "login" not found'
    for obj in supplies("waiting", keys=False):
        stack.apply(obj)
    eventually(lambda: said()["message"] == "couldn't find key password in Secret waiting/login")
    eventually(lambda: states()["mount"] == states()["variables"] == ["running"])
    assert states()["projection"] == ["ContainerCreating"]
    for obj in supplies("waiting"):
        stack.apply(obj)
    eventually(
        lambda: all(found[-1] == found[0] == "running" or found[0] == "terminated" for found in states().values())
    )


def test_a_pod_waits_for_its_claim_and_a_status_from_elsewhere_stays(stack):
    def status(name):
        return stack.get("v1", "Pod", name, "claiming")["status"]

    namespace(stack, "claiming")
    for name in ("edited", "untouched"):
        stack.apply(workload("Pod", name, mounting({"persistentVolumeClaim": {"claimName": "data"}}), "claiming"))
        eventually(lambda name=name: [c["reason"] for c in status(name).get("conditions", ())] == ["Unschedulable"])
    evicted = {"status": {"phase": "Failed", "reason": "Evicted", "message": "The node is full."}}
    stack.run(stack.kube.patch(Ref("v1", "Pod", "edited", "claiming"), evicted, subresource="status"))
    size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    stack.apply(Ref("v1", "PersistentVolumeClaim", "data", "claiming").stub() | {"spec": size})
    eventually(lambda: status("untouched")["phase"] == "Running")
    assert status("edited")["phase"] == "Failed"


def test_the_api_server_agrees_on_each_pods_security_level(stack):
    def admitted(spec, level):
        try:
            return stack.run(stack.kube.apply(workload("Pod", "one", spec, level), dry_run=True))
        except KubeError as error:
            if "violates PodSecurity" not in str(error):
                raise

    for level in SECURITY_CASES:
        namespace(stack, level, **{"pod-security.kubernetes.io/enforce": level})
    for level, specs in SECURITY_CASES.items():
        assert [next(x for x in SECURITY_CASES if admitted(spec, x)) for spec in specs] == [level] * len(specs)


def test_a_workload_follows_its_release_to_another_account_or_none(stack):
    def release(version, **account):
        accounts = [Ref("v1", "ServiceAccount", name, "accounts").stub() for name in account.values()]
        worker = workload("Deployment", "worker", pod_spec(container()) | account, "accounts")
        return op.add(version, extra=[*accounts, worker]).publish()

    def account_at(version):
        stack.wait_ready("accounts", version)
        return stack.get("apps/v1", "Deployment", "worker", "accounts")["spec"]["template"]["spec"].get(
            "serviceAccount"
        )

    op = Releases(stack, "accounts")
    release("1.0.0", serviceAccountName="first").install("1.0.0")
    release("1.1.0", serviceAccount="second")
    assert account_at("1.1.0") == "second"
    release("1.2.0")
    assert account_at("1.2.0") is None
