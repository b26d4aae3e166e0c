"""A chart whose hook is a real container, which makes the Secret that the chart's workload mounts."""

import base64

from clubhaul.documents import dump_yaml
from clubhaul.kube import Ref
from tests.pods import images
from tests.pods.cluster import PAUSE
from tests.pods.steps import WAIT, chart_values, pods, processes, push, wait_ready
from tests.support.charts import hook, job
from tests.support.sources import write
from tests.support.waiting import eventually

RBAC = "rbac.authorization.k8s.io/v1"


def offer(cluster, version, events):
    role = Ref(RBAC, "Role", "maker").stub() | {
        "rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["create"]}]
    }
    binding = Ref(RBAC, "RoleBinding", "maker").stub() | {"subjects": [{"kind": "ServiceAccount", "name": "maker"}]}
    binding["roleRef"] = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "maker"}
    parts = job("maker", serviceAccountName="maker"), binding, role, Ref("v1", "ServiceAccount", "maker").stub()
    container = {"name": "main", "image": PAUSE, "volumeMounts": [{"name": "login", "mountPath": "/login"}]}
    pod = {"containers": [container], "volumes": [{"name": "login", "secret": {"secretName": "login"}}]}
    labels = {"app": "vault"}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    objects = [Ref("apps/v1", "Deployment", "vault").stub() | {"spec": spec}]
    objects += (hook(part, events, policy="before-hook-creation,hook-succeeded") for part in parts)
    files = {
        "Chart.yaml": f"{{apiVersion: v2, name: vault, version: {version}}}",
        "templates/all.yaml": dump_yaml(objects),
    }
    push(cluster, "bundle", write(cluster.folder / version, files), ref := f"registry.example/vault:{version}")
    bundle = {"apiVersion": "clubhaul.dev/v1alpha1", "kind": "Bundle"}
    metadata = {"name": f"vault-{version}", "labels": labels}
    cluster.apply(bundle | {"metadata": metadata, "spec": {"source": {"type": "Image", "image": {"ref": ref}}}})


def test_a_hook_makes_the_secret_that_the_workload_mounts(cluster):
    images.push("secret-maker", cluster.registry, "registry.example/work:1")
    cluster.install(chart_values(cluster, persistence={"enabled": False}) | {"allInOne": True, "catalogs": []}, *WAIT)
    offer(cluster, "1.0.0", "pre-install")
    source = {"sourceType": "Bundle", "bundle": {"selector": {"matchLabels": {"app": "vault"}}}}
    spec = {"namespace": "vault", "source": source, "install": {"createNamespace": True}}
    cluster.apply(Ref("olm.operatorframework.io/v1", "ClusterExtension", "vault").stub() | {"spec": spec})
    wait_ready(cluster, "vault", "1.0.0")
    [pod] = pods(cluster, "vault")
    mounted = cluster.kubectl(
        "exec", "-n", "vault", pod["metadata"]["name"], "--", "/bin/busybox", "cat", "/login/password"
    )
    assert mounted.stdout.encode() == base64.b64decode(
        cluster.get("secret", "login", "-n", "vault")["data"]["password"]
    )
    assert not cluster.get("jobs,roles,rolebindings", "-n", "vault")["items"]


def test_a_hook_that_fails_is_named_with_its_pods_reason(cluster):
    def message():
        conditions = cluster.get("clusterextension", "vault")["status"]["conditions"]
        return next(condition["message"] for condition in conditions if condition["type"] == "Progressing")

    running = processes(cluster, "vault")
    # The Secret exists by now, so the container fails.
    offer(cluster, "1.1.0", "pre-upgrade")
    eventually(lambda: "has failed" in message(), 180, message)
    assert "The pre-upgrade hook Job vault/maker failed" in message()
    assert "Error with exit code 1" in message()
    offer(cluster, "1.2.0", "pre-install")
    wait_ready(cluster, "vault", "1.2.0")
    assert processes(cluster, "vault") == running
