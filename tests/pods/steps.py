"""What more than one scenario does on the real node."""

import json

from clubhaul.documents import dump_yaml
from clubhaul_dev import sample
from tests.pods import images
from tests.pods.cluster import NATS
from tests.support.programs import clubhaul
from tests.support.waiting import eventually

WAIT = ("--wait", "--timeout=8m")


def push(cluster, kind, folder, ref):
    mirrors = f"registry.example={cluster.layout.address('registry')}"
    clubhaul(kind, "push", folder, ref, env={"CLUBHAUL_REGISTRY_MIRRORS": mirrors})


def publish(cluster, blobs, release):
    (folder := cluster.folder / "catalog").mkdir(exist_ok=True)
    (folder / "catalog.yaml").write_text(dump_yaml(blobs))
    push(cluster, "catalog", folder, sample.CATALOG_IMAGE)
    cluster.kubectl("annotate", "--overwrite", "clustercatalog/sample", f"clubhaul.dev/refresh={release}", expect=None)


def offer(cluster, *versions):
    """Push the last of these releases of lantern, and a catalog of them all."""
    images.push("sleeper", cluster.registry, sample.controller_image("lantern", last := versions[-1]))
    sample.write_bundle(folder := cluster.folder / "bundles" / last, "lantern", last)
    push(cluster, "bundle", folder, sample.bundle_image("lantern", last))
    publish(cluster, sample.catalog_blobs("lantern", versions), last)


def chart_values(cluster, *extensions, minutes=1, **nats):
    def extension(name):
        source = {"sourceType": "Catalog", "catalog": {"packageName": name}}
        return {"name": name, "spec": {"namespace": name, "source": source, "progressDeadlineMinutes": minutes}}

    image = {"ref": sample.CATALOG_IMAGE, "pollIntervalMinutes": 1}
    return {
        "catalogs": [{"name": "sample", "spec": {"source": {"type": "Image", "image": image}}}],
        "extensions": list(map(extension, extensions)),
        "sources": {"mirrors": {"registry.example": cluster.registry}, "plainHttpRegistries": [cluster.registry]},
        "nats": {"image": NATS} | nats,
    }


def install_with(cluster, extension):
    """Install the chart at its smallest, with one extension."""
    cluster.install(
        chart_values(cluster, extension, minutes=10, persistence={"enabled": False}) | {"allInOne": True}, *WAIT
    )


def wait_ready(cluster, name, version):
    def status():
        return cluster.get("clusterextension", name).get("status", {})

    def ready():
        found = status()
        true = {c["type"] for c in found.get("conditions", ()) if c["status"] == "True"}
        return "Ready" in true and found["install"]["bundle"]["version"] == version

    eventually(ready, 300, status)


def wait_well(cluster):
    def doctor():
        return cluster.clubhaul("doctor", expect=None)

    eventually(lambda: doctor().returncode == 0, 240, lambda: doctor().stdout)


def history(cluster):
    return [json.loads(line) for line in cluster.clubhaul("audit", "log", "-o", "json").stdout.splitlines()]


def pods(cluster, namespace=None):
    found = cluster.get("pods", *(("-n", namespace) if namespace else ("-A",)))["items"]
    return [p for p in found if "deletionTimestamp" not in p["metadata"] and p["status"]["phase"] == "Running"]


def processes(cluster, namespace=None):
    return {
        p["metadata"]["name"]: p["status"]["containerStatuses"][0].get("containerID") for p in pods(cluster, namespace)
    }


def team(cluster, **roles):
    """The namespace `team`, in which each of these users has one of Kubernetes' own roles."""
    cluster.kubectl("create", "namespace", "team")
    for user, role in roles.items():
        cluster.kubectl("create", "rolebinding", user, f"--clusterrole={role}", f"--user={user}", "-n", "team")
