"""What must hold after every run."""

import json
from datetime import datetime

from clubhaul.cluster.inventory import Inventory
from clubhaul.kube import Ref
from clubhaul_dev.layout import SYSTEM_NAMESPACE
from tests.chaos.rig import NODES, PATIENCE
from tests.chaos.workload import NAMESPACE, OWNER, VERSIONS, lantern
from tests.support.histories import read_history
from tests.support.least_privilege import nats_violations
from tests.support.waiting import eventually

_RBAC = "rbac.authorization.k8s.io/v1"
_KINDS = [
    Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    Ref("apps/v1", "Deployment"),
    Ref("batch/v1", "Job"),
    Ref("operators.coreos.com/v2", "OperatorCondition"),
    *(Ref("v1", kind) for kind in ("ConfigMap", "ServiceAccount")),
    *(Ref(_RBAC, kind) for kind in ("ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")),
]


def check_history(rig, *, wiped):
    """The history verifies and replays, apart from saying that it was wiped. Returns its events."""

    def answer(*arguments):
        # Exit code 2 is a NATS that is still electing. 1 is a verdict.
        return eventually(
            lambda: (done := rig.stack.clubhaul(*arguments, expect=None)).returncode != 2 and done, PATIENCE
        )

    async def read():
        return [[event.model_dump(mode="json") async for _, event in read_history(rig.stack.bus)]]

    (events,) = rig.retry(read)
    verdict = json.loads(answer("audit", "verify", "-o", "json").stdout)
    assert not [f for f in verdict["findings"] if f["fault"] and not (wiped and f["kind"] == "lost")], verdict
    replay = answer("audit", "replay")
    assert replay.returncode == 0, replay.stdout
    return events


def no_custom_resource_is_lost(stack, workload):
    assert set(workload.custom_resources) == set(workload.packages)
    for package, uid in workload.custom_resources.items():
        found = stack.get(*lantern(package))
        assert (found["metadata"]["uid"], found["spec"]) == (uid, {"colour": package})


def nothing_is_downgraded_or_undecided(workload, events):
    decided = {}
    for event in events:
        if event["type"] == "dev.clubhaul.resolution.decided.v1" and (bundle := event["data"]["choice"].get("bundle")):
            decided.setdefault((event["subject"], bundle["version"]), datetime.fromisoformat(event["time"]).timestamp())
    for package in workload.packages:
        ran = workload.ran[package]
        versions = [version for version, _ in ran]
        assert None not in versions, f"the Deployment of {package} was deleted"
        assert versions == sorted(set(versions), key=VERSIONS.index), f"{package} ran {versions}"
        assert versions[-1] == workload.versions[package][-1]
        for version, seen in ran:
            assert decided.get((package, version), float("inf")) <= seen, f"{package} {version} had no decision"


def each_hook_ran_once(workload):
    """By the API server's audit log."""
    ran = workload.chart.jobs_run()
    assert ran == [f"{when}-{version}" for version in workload.chart_versions for when in ("pre", "post")], ran


def nothing_is_outside_an_inventory(stack, workload):
    found = [obj for kind in _KINDS for obj in stack.run(stack.kube.items(kind, labels=OWNER, metadata_only=True))]
    present = {(obj["metadata"]["labels"][OWNER], Ref.of(obj).identity) for obj in found}
    names = [*workload.packages, workload.chart.name]
    inventories = {name: stack.run(Inventory.load(stack.kube, SYSTEM_NAMESPACE, name)) for name in names}
    listed = {(name, ref.identity) for name, inventory in inventories.items() for ref in inventory.refs}
    assert present == listed, f"outside: {present - listed}; missing: {listed - present}"
    extras = {obj["metadata"]["name"] for obj in stack.run(stack.kube.items(Ref("v1", "ConfigMap", "", NAMESPACE)))}
    assert extras - {"kube-root-ca.crt"} == {
        f"{package}-{versions[-1]}" for package, versions in workload.versions.items()
    }


def no_service_crashed(rig):
    """A service may exit for a Lease that it could not renew, and for nothing else."""
    assert not [exit for exit in rig.exits if "Lease" not in exit[2]], rig.exits
    assert not nats_violations(*map(rig.log, NODES))
