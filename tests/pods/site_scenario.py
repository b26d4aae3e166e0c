"""A strict site: `helm template`, assigned user ids, a private registry behind a proxy, its own NATS and Prometheus."""

import base64
import select
import socket
import socketserver
import threading

import bcrypt
import pytest

from clubhaul_dev.command_lines import command_for
from clubhaul_dev.layout import SERVICES, SYSTEM_NAMESPACE
from tests.pods.sandbox import ADDRESS
from tests.pods.steps import chart_values, offer, pods, wait_ready, wait_well
from tests.support.certificates import tls_secret
from tests.support.chart import PRIVATE, programs, rendered
from tests.support.prometheus import prometheus
from tests.support.source_servers import PASSWORD, USER, docker_config
from tests.support.waiting import eventually

# Only the proxy knows this name.
HOST = "private.example"
REGISTRY_PORT, PROXY_PORT, NATS_PORT = 5443, 3128, 4333
ASSIGNED = 54321
OURS = ("-n", SYSTEM_NAMESPACE)


class Proxy(socketserver.StreamRequestHandler):
    def handle(self):
        if self.request.recv(4096).split()[:2] != [b"CONNECT", f"{HOST}:443".encode()]:
            return
        with socket.create_connection(("127.0.0.1", REGISTRY_PORT)) as registry:
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {self.request: registry, registry: self.request}
            while data := (source := select.select(list(other), [], [])[0][0]).recv(2**16):
                other[source].sendall(data)


def certificate(cluster, name, host):
    """Returns the files of the certificate and its key."""
    data = tls_secret(name, SYSTEM_NAMESPACE, [host])["data"]
    for key in ("tls.crt", "tls.key"):
        (cluster.folder / f"{name}.{key}").write_bytes(base64.b64decode(data[key]))
    return str(cluster.folder / f"{name}.tls.crt"), str(cluster.folder / f"{name}.tls.key")


@pytest.fixture(scope="module")
def values(cluster):
    cluster.kubectl("create", "namespace", SYSTEM_NAMESPACE)
    cluster.kubectl("label", "namespace", SYSTEM_NAMESPACE, "pod-security.kubernetes.io/enforce=restricted")
    authority, key = certificate(cluster, "registry", HOST)
    (users := cluster.folder / "htpasswd").write_text(
        f"{USER}:{bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)).decode()}"
    )
    guarded = {
        "REGISTRY_HTTP_ADDR": f"127.0.0.1:{REGISTRY_PORT}",
        "REGISTRY_HTTP_TLS_CERTIFICATE": authority,
        "REGISTRY_HTTP_TLS_KEY": key,
        "REGISTRY_AUTH_HTPASSWD_REALM": "test",
        "REGISTRY_AUTH_HTPASSWD_PATH": str(users),
    }
    cluster.start("private-registry", command=command_for("registry", cluster.layout), env=guarded)
    cluster.kubectl("create", "configmap", "authority", *OURS, f"--from-file=ca.crt={authority}")
    cluster.kubectl(
        "create", "secret", "generic", "login", *OURS, f"--from-literal=.dockerconfigjson={docker_config(HOST)}"
    )
    sources = {
        "mirrors": {"registry.example": HOST},
        "pullSecret": "login",
        "caConfigMap": "authority",
        "proxy": {"url": f"http://{ADDRESS}:{PROXY_PORT}"},
    }
    with socketserver.ThreadingTCPServer((ADDRESS, PROXY_PORT), Proxy) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield chart_values(cluster, "lantern", minutes=10, persistence={"enabled": False}) | {"sources": sources}
        proxy.shutdown()


def apply_as_on_openshift(cluster, values):
    """Stands in for `restricted-v2`, which refuses a pod that names ids of its own, and assigns them."""
    objects = rendered(values, "--api-versions=security.openshift.io/v1")
    for pod in (obj["spec"]["template"]["spec"] for obj in objects if "template" in obj.get("spec", ())):
        assert not {"runAsUser", "runAsGroup", "fsGroup"} & set(pod["securityContext"])
        pod["securityContext"] |= {"runAsUser": ASSIGNED, "fsGroup": ASSIGNED}
    cluster.apply(*objects)


def test_an_operator_installs_through_the_proxy_under_assigned_ids(cluster, values):
    offer(cluster, "1.0.0")
    apply_as_on_openshift(cluster, values)
    eventually(lambda: "lantern" in cluster.kubectl("get", "clusterextensions").stdout, 300)
    wait_ready(cluster, "lantern", "1.0.0")
    wait_well(cluster)
    for workload in ("deployment/clubhaul-unpacker", "statefulset/clubhaul-nats"):
        assert cluster.kubectl("exec", *OURS, workload, "--", "id", "-u").stdout.strip() == str(ASSIGNED)


def test_prometheus_finds_the_pods_as_the_pod_monitor_says(cluster, values, tmp_path):
    monitored = rendered(values | {"monitoring": {"prometheusOperator": True}})
    (monitor,) = (obj["spec"] for obj in monitored if obj["kind"] == "PodMonitor")
    labels = ",".join(f"{key}={value}" for key, value in monitor["selector"]["matchLabels"].items())
    found = {
        "role": "pod",
        "kubeconfig_file": cluster.env["KUBECONFIG"],
        "selectors": [{"role": "pod", "label": labels}],
    }
    port = {"source_labels": ["__meta_kubernetes_pod_container_port_name"], "action": "keep"}
    port["regex"] = monitor["podMetricsEndpoints"][0]["port"]
    with prometheus(tmp_path / "prometheus", kubernetes_sd_configs=[found], relabel_configs=[port]) as query:
        eventually(lambda: {series["component"] for series in query("clubhaul_active == 1")} == set(SERVICES))
        eventually(lambda: query('clubhaul_extension_ready{extension="lantern"} == 1') and not query("ALERTS"))


def test_a_nats_of_the_sites_own_with_tls_and_the_charts_users(cluster, values):
    authority, key = certificate(cluster, "nats", ADDRESS)
    cluster.kubectl("create", "secret", "generic", "nats-authority", *OURS, f"--from-file=ca.crt={authority}")
    users = cluster.get("configmap", "clubhaul-nats", *OURS)["data"]["users.conf"]
    (config := cluster.folder / "own.conf").write_text(
        f'listen: "{ADDRESS}:{NATS_PORT}"\njetstream {{ store_dir: "{cluster.folder}/own" }}\n'
        f'tls {{ cert_file: "{authority}", key_file: "{key}" }}\n{users}'
    )
    logins = [cluster.secret(f"clubhaul-nats-{user}", PRIVATE) for user in (*SERVICES, "admin")]
    logins.append(cluster.secret("clubhaul-nats-reader"))
    passwords = {f"PASSWORD_{login['user'].upper().replace('-', '_')}": login["password"] for login in logins}
    cluster.start("own-nats", command=[programs()["nats-server"], "--config", config], env=passwords)
    cluster.kubectl("delete", *OURS, "statefulset/clubhaul-nats", "job/clubhaul-bootstrap")
    apply_as_on_openshift(
        cluster, values | {"nats": {"url": f"tls://{ADDRESS}:{NATS_PORT}", "tlsSecret": "nats-authority"}}
    )
    offer(cluster, "1.0.0", "1.1.0")
    wait_ready(cluster, "lantern", "1.1.0")
    wait_well(cluster)
    assert "clubhaul-nats-0" not in {pod["metadata"]["name"] for pod in pods(cluster, SYSTEM_NAMESPACE)}
    assert "1.1.0" in cluster.clubhaul("audit", "log").stdout
