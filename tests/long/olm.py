"""Beside the real OLM v1, and in its place. The variable OLM names the folder in which it was built."""

import json
import os
import subprocess

import pytest

from clubhaul.api import ClusterExtension
from clubhaul.api.names import OLM, OWN, use_api
from clubhaul.documents import dump_yaml
from clubhaul.kube import Ref
from clubhaul.takeover.marks import ADOPTING
from clubhaul_dev.processes import Process
from tests.chaos.rig import crashing
from tests.support import olm_v1_objects as left
from tests.support.data import ROOT
from tests.support.examples import BLOCK, check_step, steps_in
from tests.support.moving import move
from tests.support.objects import frozen
from tests.support.olm_v1 import running_olm
from tests.support.programs import CLUBHAUL
from tests.support.rbac import plain
from tests.support.real_packages import real_blobs
from tests.support.stack import running_stack
from tests.support.waiting import eventually

GUIDE = (ROOT / "docs/guides/olm-v1.md").read_text()
DEPENDENT = "rabbitmq-messaging-topology-operator"
STEPS = {
    "kube-green": ("0.7.0", "0.7.1"),
    "rabbitmq-cluster-operator": ("2.22.2", "2.22.3"),
    "authorino-operator": ("0.15.1", "0.16.0"),
}
WITH_WEBHOOKS = ("kube-green", "rabbitmq-cluster-operator")
SERVERS = {name: {"tls": {"enabled": False}} for name in ("listener", "oidcServer")}
RESOURCES = [
    plain("kube-green.com/v1alpha1", "SleepInfo", "nights", "default", spec={"weekdays": "*", "sleepAt": "20:00"}),
    plain("rabbitmq.com/v1beta1", "RabbitmqCluster", "queue", "default", spec={"replicas": 1}),
    plain("operator.authorino.kuadrant.io/v1beta1", "Authorino", "gate", "default", spec=SERVERS),
]


def publish(stack, olm, data, versions):
    """One image is the catalog of both."""
    folders = {f"{package}/{version}" for package, each in versions.items() for version in each}
    for image, about in json.loads((data / "images.json").read_text()).items():
        if about["folder"] in folders:
            stack.push(data / "bundles" / about["folder"], image)
    blobs = "\n".join(json.dumps(blob) for package in versions for blob in real_blobs(package))
    stack.publish("community", blobs)
    olm.catalog("community", "registry.example/test/community:latest")
    for kind in ("certificates", "issuers", "clusterissuers"):
        crd = data / f"bundles/cert-manager/1.16.5/manifests/cert-manager.io_{kind}.yaml"
        stack.kubectl("apply", "--server-side", "-f", crd)


def store_resources(stack):
    """No container runs here to answer a webhook."""
    ignoring = [{"op": "add", "path": "/webhooks/0/failurePolicy", "value": "Ignore"}]
    with frozen(stack, "olm/operator-controller"):
        for caller in left.webhooks(stack, OLM.owner_name_label):
            stack.run(stack.kube.patch(Ref.of(caller), ignoring))
        eventually(lambda: not stack.kubectl("apply", "-f-", input=dump_yaml(RESOURCES), expect=None).returncode, 20)


def uids(stack):
    return [stack.get(*Ref.of(obj))["metadata"]["uid"] for obj in RESOURCES]


def follow_guide(stack, heading):
    for command, expected in steps_in(BLOCK.search(GUIDE.partition(heading)[2])[3]):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "cwd": stack.folder}
        path = {"PATH": f"{CLUBHAUL.parent}:{stack.env['PATH']}"}
        check_step(command, expected, subprocess.run(["sh", "-c", command], env=stack.env | path, **options))


def check_olm_takes_nothing(stack, olm, package, version):
    stack.extension(package, catalog={"version": version})
    stack.wait_ready(package, version)
    before, theirs = left.running(stack, package), Ref.of(olm.extension(package, version))
    eventually(lambda: "cannot be managed" in json.dumps(stack.get(*theirs)), describe=lambda: stack.get(*theirs))
    stack.kubectl("delete", "clusterextension", package)
    assert left.running(stack, package) == before
    assert not stack.events(package, "drift.corrected")


def crash_after_each_write(stack, name, check):
    """Returns the writes."""
    applier, seen = Process(stack.folder, "applier"), stack.scratch() / "writes"
    environment = applier.find().environ() | {"PYTHONPATH": str(ROOT), "WRITES": str(seen)}
    stack.kill("applier")
    stack.clubhaul("adopt", "--olm-v1", name, "--apply", "--timeout=0", expect=1)

    def is_complete():
        return ADOPTING not in stack.read(ClusterExtension, name).metadata.annotations

    while not is_complete():
        applier.start(crashing("applier", "each"), environment)
        eventually(lambda: not applier.find() or is_complete(), 180, lambda: stack.read(ClusterExtension, name).status)
        applier.stop()
        check()
    stack.up()
    return seen.read_text().splitlines()


@pytest.mark.timeout(2400)
def test_three_operators_are_neighbours_and_are_then_taken_over(data, tmp_path):
    with running_stack(tmp_path / "stack", api=OWN) as stack, running_olm(stack, os.environ["OLM"]) as olm:
        publish(stack, olm, data, offered := STEPS | {DEPENDENT: ["1.19.3"], "limitador-operator": ["0.11.0"]})
        for package, (first, _) in STEPS.items():
            olm.extension(package, first)
        for package, (first, _) in STEPS.items():
            olm.wait_installed(package, first)
        authorities = {name: left.issue_certificate(stack, name) for name in WITH_WEBHOOKS}
        store_resources(stack)
        for package in STEPS:
            stack.kubectl("wait", "--for=condition=Available", "--timeout=90s", "deployments", "--all", "-n", package)
        before, resources = left.running(stack, *STEPS), uids(stack)

        stack.clubhaul("install", DEPENDENT, "--version=1.19.3", "--namespace", DEPENDENT)
        assert [extension.name for extension in stack.run(stack.kube.read_all(ClusterExtension))] == [DEPENDENT]
        follow_guide(stack, "## Neighbours")
        assert not [line for line in stack.writes() if any(package in line for package in STEPS)]
        check_olm_takes_nothing(stack, olm, "limitador-operator", "0.11.0")

        def nothing_is_lost():
            assert (left.running(stack, *STEPS), uids(stack)) == (before, resources)

        follow_guide(stack, "## Taking an operator over")
        stack.clubhaul("adopt", "--olm-v1", "authorino-operator", "--apply", "--service-account=")
        writes = crash_after_each_write(stack, "kube-green", nothing_is_lost)
        print(f"{len(writes)} crashes:", *writes, sep="\n")
        assert sum(line.startswith("DELETE") for line in writes) >= 6
        eventually(lambda: not left.traces_of_olm(stack), 30, lambda: left.traces_of_olm(stack))
        for name, authority in authorities.items():
            left.check_trust(stack, name, authority)
        stack.wait_ready(DEPENDENT, "1.19.3")

        (stack.folder / "operator-controller.yaml").symlink_to(olm.built / "src/manifests/standard.yaml")
        follow_guide(stack, "## Replacing OLM v1")
        olm.stop()
        move(stack, OLM, tmp_path)
        use_api(OLM)
        for package, (first, *_) in offered.items():
            stack.wait_ready(package, first)
        nothing_is_lost()
        assert not [obj for obj in left.everything(stack) if OWN.owner_name_label in obj["metadata"].get("labels", ())]

        for package, (_, second) in STEPS.items():
            stack.clubhaul("upgrade", package, "--version", second)
            stack.wait_ready(package, second)
        assert uids(stack) == resources
        stack.clubhaul("audit", "replay")
