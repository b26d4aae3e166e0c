"""An operator that was not written for Clubhaul, in order: it installs, serves a team, is upgraded and is removed."""

import json

from clubhaul_dev import sample
from tests.pods import images
from tests.pods.operators import DASK_RELEASES, dask_cluster, dask_image, write_dask_bundle
from tests.pods.steps import install_with, pods, processes, publish, push, team, wait_ready
from tests.support.waiting import eventually

OLD, NEW = DASK_RELEASES
TEAM = ("-n", "team")
SUM = """
import distributed
with distributed.Client("sums-scheduler.team.svc.cluster.local:8786", timeout=120) as client:
    client.wait_for_workers({workers}, timeout=180)
    print(client.submit(sum, range(101)).result())
"""


def release(cluster, version):
    images.push(f"dask-{version}", cluster.registry, dask_image(version))
    write_dask_bundle(folder := cluster.folder / "bundles" / version, version)
    push(cluster, "bundle", folder, sample.bundle_image("dask", version))
    blobs = sample.catalog_blobs("dask", DASK_RELEASES[: DASK_RELEASES.index(version) + 1])
    for blob in blobs[2:]:
        blob["properties"] = [entry for entry in blob["properties"] if entry["type"] == "olm.package"]
    publish(cluster, blobs, version)


def python(cluster, namespace, deployment, code):
    return cluster.kubectl("exec", "-n", namespace, f"deploy/{deployment}", "--", "python3", "-c", code).stdout.strip()


def running_version(cluster):
    return python(cluster, "dask", "dask", "import importlib.metadata as m; print(m.version('dask-kubernetes'))")


def compute(cluster, workers):
    def log():
        return cluster.kubectl("logs", "-n", "dask", "deploy/dask", "--tail=60").stdout

    eventually(lambda: len(pods(cluster, "team")) == workers + 1, 240, log)
    assert python(cluster, "team", "sums-scheduler", SUM.format(workers=workers)) == "5050"


def test_it_installs(cluster):
    release(cluster, OLD)
    install_with(cluster, "dask")
    wait_ready(cluster, "dask", OLD)
    assert running_version(cluster) == OLD


def test_it_acts_on_the_resource_of_a_user_who_has_only_edit(cluster):
    def create(user, namespace, expect):
        wanted = json.dumps(dask_cluster(namespace))
        return cluster.kubectl("create", f"--as={user}", "-f", "-", input=wanted, expect=expect).stderr

    team(cluster, editor="edit", viewer="view")
    assert "Forbidden" in create("viewer", "team", 1)
    assert "Forbidden" in create("editor", "default", 1)
    create("editor", "team", 0)
    compute(cluster, 1)
    assert cluster.get("daskcluster", "sums", *TEAM, "--as=viewer")["status"]["phase"] in ("Pending", "Running")


def test_an_upgrade_leaves_the_resource_and_its_pods_alone(cluster):
    def state():
        found = cluster.get("daskcluster", "sums", *TEAM)
        return found["metadata"]["uid"], found["spec"], processes(cluster, "team")

    before = state()
    release(cluster, NEW)
    wait_ready(cluster, "dask", NEW)
    assert running_version(cluster) == NEW
    assert state() == before
    more = json.dumps({"spec": {"worker": {"replicas": 2}}})
    cluster.kubectl("patch", "daskcluster", "sums", *TEAM, "--as=editor", "--type=merge", "-p", more)
    compute(cluster, 2)


def test_it_is_uninstalled_and_the_teams_data_stays(cluster):
    before = cluster.get("daskcluster", "sums", *TEAM)["metadata"]["uid"]
    cluster.kubectl("delete", "clusterextension", "dask", "--timeout=3m")
    eventually(lambda: not cluster.get("pods", "-n", "dask")["items"], 120)
    kinds = "deployments,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,operatorconditions"
    assert cluster.get(kinds, "-A", "-l", "olm.operatorframework.io/owner-name=dask")["items"] == []
    assert cluster.get("daskcluster", "sums", *TEAM)["metadata"]["uid"] == before
