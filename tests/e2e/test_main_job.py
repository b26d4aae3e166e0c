"""Install an operator, follow its catalog, and replay the decisions."""

import json

import pytest

from clubhaul.api import ClusterCatalog, ClusterExtension
from tests.support.data import CHECK, real_data
from tests.support.waiting import eventually


def kube_green(stack):
    data = real_data()
    versions = ["0.6.0", "0.7.0", "0.7.1"]
    for version in versions:
        image = f"registry.example/community/kube-green:{version}"
        stack.clubhaul("bundle", "push", data / "bundles/kube-green" / version, image)
    with (data / "community/catalog.json").open() as lines:
        blobs = [json.loads(line) for line in lines if '"kube-green"' in line[:200]]
    return "kube-green", versions, blobs


def lantern(stack):
    versions = ["1.0.0", "1.1.0", "1.2.1"]
    return "lantern", versions, stack.push_sample("lantern", *versions)


def without(blobs, names):
    kept = [blob for blob in blobs if blob["name"] not in names]
    return [b | {"entries": [e for e in b["entries"] if e["name"] not in names]} if "entries" in b else b for b in kept]


@pytest.mark.parametrize(
    "operator",
    [lantern, pytest.param(kube_green, marks=pytest.mark.skipif(not CHECK.exists(), reason="no real operator data"))],
)
def test_install_upgrade_and_replay(stack, operator):
    package, (first, second, last), blobs = operator(stack)
    stack.publish(package, without(blobs, {f"{package}.v{second}", f"{package}.v{last}"}))
    stack.extension(package)
    installed = stack.wait_ready(package, first)
    assert installed.status.install.bundle.to_object() == {"name": f"{package}.v{first}", "version": first}
    assert {(c.type, c.status, c.reason) for c in installed.status.conditions} >= {
        ("Installed", "True", "Succeeded"),
        ("Progressing", "True", "Succeeded"),
    }

    stack.publish(package, blobs)
    stack.wait_ready(package, last)
    (deployment,) = json.loads(stack.kubectl("get", "deployments", "-n", package, "-o", "json").stdout)["items"]
    assert deployment["metadata"]["labels"]["olm.operatorframework.io/owner-name"] == package
    assert deployment["status"]["availableReplicas"] == 1

    log = [json.loads(line) for line in stack.clubhaul("audit", "log", "-o", "json").stdout.splitlines()]
    mine = [event for event in log if event["subject"] == package and ".catalog." not in event["type"]]
    steps = [event["type"].split(".", 2)[2] for event in mine]
    assert steps == ["resolution.decided.v1", "pivot.started.v1", "pivot.completed.v1"] * 3
    assert [event["data"]["version"] for event in mine[2::3]] == [first, second, last]

    # Following causes back from the last pivot passes through all four services, in one trace.
    by_id, chain = {event["id"]: event for event in log}, [mine[-1]]
    while chain[-1]["causationid"] in by_id:
        chain.append(by_id[chain[-1]["causationid"]])
    services = {event["source"].rpartition("/")[2] for event in chain}
    assert services == {"catalog-watcher", "resolver", "unpacker", "applier"}
    assert len({event["traceparent"].split("-")[1] for event in chain}) == 1

    decisions = sum(event["type"] == "dev.clubhaul.resolution.decided.v1" for event in log)
    assert f"{decisions} of {decisions} decisions" in stack.clubhaul("audit", "replay").stdout
    assert f"{package} {package} {last}" in " ".join(stack.clubhaul("status").stdout.split())

    stack.remove(ClusterExtension, package)
    owned = ["get", "deployments,clusterroles,crds,secrets", "-A", "-o", "name"]
    eventually(lambda: not stack.kubectl(*owned, "-l", f"olm.operatorframework.io/owner-name={package}").stdout)
    stack.remove(ClusterCatalog, package)
