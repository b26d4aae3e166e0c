"""The chart as real pods, in order: bootstrap on the node's network, removal, then the default layout with standbys."""

import os

import pytest

from clubhaul.documents import dump_yaml
from clubhaul_dev import sample
from clubhaul_dev.layout import SYSTEM_NAMESPACE
from tests.pods import images
from tests.pods.cluster import provide_volumes
from tests.pods.sandbox import ADDRESS
from tests.pods.steps import WAIT, chart_values, history, pods, processes, publish, push, wait_ready, wait_well
from tests.support.certificates import tls_secret
from tests.support.waiting import eventually

VERSIONS = ("1.0.0", "1.1.0", "1.2.0", "1.2.1", "1.3.0")
OURS = ("-n", SYSTEM_NAMESPACE)


@pytest.fixture(scope="module", autouse=True)
def _samples(cluster):
    for package, version in [("wick", "1.0.0"), *(("lantern", version) for version in VERSIONS)]:
        broken, folder = version == sample.BROKEN, cluster.folder / "bundles" / package / version
        controller = sample.controller_image(package, version, broken=broken)
        images.push("crasher" if broken else "sleeper", cluster.registry, controller)
        sample.write_bundle(folder, package, version, broken=broken)
        push(cluster, "bundle", folder, sample.bundle_image(package, version))


def release(cluster, last):
    """Publish the catalog up to one release of lantern, which needs wick."""
    blobs = sample.catalog_blobs("lantern", VERSIONS[: VERSIONS.index(last) + 1], broken=[sample.BROKEN])
    for blob in blobs[2:]:
        blob["properties"].append(
            {"type": "olm.package.required", "value": {"packageName": "wick", "versionRange": ">=1.0.0"}}
        )
    publish(cluster, [*blobs, *sample.catalog_blobs("wick", ["1.0.0"])], last)


def values(cluster, **nats):
    return chart_values(cluster, "lantern", "wick", **nats)


def bootstrap_values(cluster):
    server = {"KUBERNETES_SERVICE_HOST": ADDRESS, "KUBERNETES_SERVICE_PORT": cluster.layout.ports["kube-apiserver"]}
    small = {"allInOne": True, "hostNetwork": True, "tolerations": [{"operator": "Exists"}], "env": server}
    return values(cluster, persistence={"enabled": False}) | small


def wait_running(cluster, name, version):
    """The extension is Ready, and a process of that version answers in its pod."""
    wait_ready(cluster, name, version)
    pod = eventually(
        lambda: next((p for p in pods(cluster, name) if p["spec"]["containers"][0]["image"].endswith(version)), None)
    )
    assert "sleep" in cluster.kubectl("exec", "-n", name, pod["metadata"]["name"], "--", "busybox", "ps").stdout


def steps(cluster):
    return [
        (e["type"].split(".")[3], e["subject"], e["data"].get("version"))
        for e in history(cluster)
        if ".pivot." in e["type"]
    ]


def run_folder(cluster, name):
    """Upload with `clubhaul run`, and download the same content again."""
    folder = cluster.folder / name / "manifests"
    folder.mkdir(parents=True)
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"from": "a folder"}}
    (folder / "settings.yaml").write_text(dump_yaml([settings]))
    cluster.clubhaul("run", name, folder.parent, "-n", "default")
    assert eventually(lambda: "a folder" in cluster.kubectl("get", "configmap", name, "-o", "json", expect=None).stdout)
    bundle = cluster.get("clusterextension", name)["status"]["install"]["target"]["bundle"]
    cluster.clubhaul("bundle", "content", bundle, "--out", cluster.folder / f"{name}-again")
    assert (cluster.folder / f"{name}-again/manifests/settings.yaml").read_text() == dump_yaml([settings])
    cluster.kubectl("delete", "clusterextension", name)


def test_the_bootstrap_list_installs_in_dependency_order(cluster):
    release(cluster, "1.1.0")
    cluster.install(bootstrap_values(cluster), *WAIT)
    wait_running(cluster, "lantern", "1.1.0")
    wait_running(cluster, "wick", "1.0.0")
    done = steps(cluster)
    assert done.index(("completed", "wick", "1.0.0")) < done.index(("started", "lantern", "1.1.0"))
    cluster.clubhaul("doctor")


def test_a_crashing_release_fails_forward(cluster):
    release(cluster, "1.2.0")
    eventually(lambda: "CrashLoopBackOff" in cluster.kubectl("get", "pods", "-n", "lantern").stdout, 300)
    eventually(lambda: ("failed", "lantern", "1.2.0") in steps(cluster), 300, lambda: steps(cluster))
    assert "lantern: " in cluster.clubhaul("doctor", expect=1).stdout
    release(cluster, "1.2.1")
    wait_running(cluster, "lantern", "1.2.1")
    eventually(lambda: len(pods(cluster, "lantern")) == 1)
    assert ("completed", "lantern", "1.2.0") not in steps(cluster)


def test_helm_upgrade_disturbs_nothing(cluster):
    def state():
        secrets = cluster.get("secrets", "-A", "-l", "app.kubernetes.io/name=clubhaul")["items"]
        return processes(cluster), [secret["data"] for secret in secrets], steps(cluster)

    before = state()
    cluster.install(bootstrap_values(cluster), *WAIT)
    assert state() == before

    operators = processes(cluster, "lantern"), processes(cluster, "wick")
    cluster.install(bootstrap_values(cluster) | {"podAnnotations": {"restarted": "yes"}}, *WAIT)
    wait_well(cluster)
    assert state()[0] != before[0]
    assert (state()[1:], (processes(cluster, "lantern"), processes(cluster, "wick"))) == (before[1:], operators)


def test_commands_need_only_a_kubeconfig(cluster):
    assert "CLUBHAUL_NATS_URL" not in os.environ
    run_folder(cluster, "notes")
    cluster.clubhaul("audit", "replay")
    cluster.clubhaul("audit", "verify")


def test_removing_the_chart_leaves_operators_running(cluster):
    before = processes(cluster, "lantern")
    cluster.helm("uninstall", "clubhaul", "--wait")
    eventually(lambda: not cluster.get("pods", *OURS)["items"], 180)
    assert processes(cluster, "lantern") == before
    assert {e["metadata"]["name"] for e in cluster.get("clusterextensions")["items"]} == {"lantern", "wick"}


def test_four_services_and_three_nats_nodes_take_over_under_restricted_pod_security(cluster, node):
    before = processes(cluster, "lantern")
    provide_volumes(cluster, node, 3)
    cluster.kubectl("label", "namespace", SYSTEM_NAMESPACE, "pod-security.kubernetes.io/enforce=restricted")
    hosts = [f"{name}.{SYSTEM_NAMESPACE}.svc" for name in ("clubhaul-nats", "*.clubhaul-nats-peers")]
    cluster.apply(tls_secret("nats-tls", SYSTEM_NAMESPACE, hosts))
    cluster.install(values(cluster, replicas=3, tlsSecret="nats-tls") | {"replicas": 2}, *WAIT)
    wait_well(cluster)
    assert processes(cluster, "lantern") == before
    served = cluster.kubectl(
        "get",
        "--raw",
        f"/api/v1/namespaces/{SYSTEM_NAMESPACE}/services/clubhaul-catalogs:80/proxy/catalogs/sample/api/v1/all",
    )
    assert "lantern.v1.2.1" in served.stdout
    run_folder(cluster, "more-notes")


def test_standbys_and_two_nats_nodes_carry_on(cluster):
    leases = cluster.get("leases", *OURS)["items"]
    active = [lease["spec"]["holderIdentity"].rpartition("_")[0] for lease in leases]
    recorded = history(cluster)
    cluster.kubectl("delete", "pod", *OURS, "clubhaul-nats-0", *active)
    release(cluster, "1.3.0")
    wait_running(cluster, "lantern", "1.3.0")
    cluster.kubectl("rollout", "status", *OURS, "statefulset/clubhaul-nats")
    assert history(cluster)[: len(recorded)] == recorded
    cluster.clubhaul("audit", "replay")
