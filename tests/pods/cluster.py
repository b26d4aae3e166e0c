"""A cluster of one real node. The control plane runs in the node's network, and the kubelet in all its namespaces."""

import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import yaml

from clubhaul_cli.conda import conda_programs
from tests.pods.sandbox import ADDRESS, OWNER
from tests.support.chart import bare_cluster, programs
from tests.support.programs import run
from tests.support.waiting import eventually

PAUSE = "registry.example/test/pause:1"
NATS = "registry.example/test/nats:1"


def node_programs():
    folder = programs()["kube-apiserver"].parent
    found = {name: folder / name for name in ("kubelet", "kube-proxy", "kube-scheduler")}
    return found | {"coredns": conda_programs("coredns", "coredns") / "coredns"}


@contextmanager
def real_cluster(folder, node):
    links = {link["ifname"] for link in json.loads(run("ip", "-json", "link", "show", "up").stdout)}
    assert links == {"lo"}, "run this with `make test-pods`, which gives it a network of its own"
    flags = ["--bind-address=0.0.0.0", f"--advertise-address={ADDRESS}", "--endpoint-reconciler-type=lease"]
    with bare_cluster(folder, *flags, host=ADDRESS) as cluster:
        kubeconfig, port = cluster.env["KUBECONFIG"], cluster.layout.ports["registry"]
        cluster.registry = f"{ADDRESS}:{port}"
        cluster.start("registry", env={"REGISTRY_HTTP_ADDR": f"0.0.0.0:{port}"})
        cluster.start("kube-controller-manager")
        scheduler = [node_programs()["kube-scheduler"], f"--kubeconfig={kubeconfig}", "--secure-port=0"]
        cluster.start("kube-scheduler", "--leader-elect=false", command=scheduler)
        (folder / "Corefile").write_text(
            f".:53 {{\n bind {ADDRESS}\n kubernetes cluster.local {{\n kubeconfig {kubeconfig} clubhaul-dev\n }}\n}}\n"
        )
        cluster.start("coredns", command=[node_programs()["coredns"], "-conf", folder / "Corefile"])
        _prepare_node(cluster, node)
        cluster.kubectl("get", "--raw", "/readyz")
        (node / "control-plane-is-up").touch()
        eventually(lambda: " Ready " in cluster.kubectl("get", "nodes").stdout, 180, (node / "node.log").read_text)
        # The controller that would lift this does not run in the local stack.
        cluster.kubectl("taint", "nodes", "--all", "node.kubernetes.io/not-ready-")
        yield cluster


def _prepare_node(cluster, node):
    for name in ("kubelet", "kube-proxy"):
        shutil.copy(node_programs()[name], node)
    (node / "kubeconfig").write_text(cluster.kubectl("config", "view", "--raw", "--flatten").stdout)
    (node / "containerd.toml").write_text(f"""
version = 2
root = "{node}/containerd"
[plugins."io.containerd.grpc.v1.cri"]
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
disable_hugetlb_controller = true
sandbox_image = "{PAUSE}"
cni = {{bin_dir = "/usr/lib/cni", conf_dir = "{node}/cni"}}
registry.mirrors."registry.example".endpoint = ["http://{cluster.registry}"]
""")
    addresses = {"type": "host-local", "subnet": "10.88.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}
    network = {"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipMasq": False, "ipam": addresses}]}
    (node / "cni").mkdir()
    (node / "cni/pods.conflist").write_text(json.dumps(network))
    kubelet = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "featureGates": {"KubeletInUserNamespace": True},
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "makeIPTablesUtilChains": False,
        "oomScoreAdj": 0,
        "maxOpenFiles": 20000,
        "failSwapOn": False,
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "1Mi"},
        "address": ADDRESS,
        "resolvConf": "",
        "clusterDNS": [ADDRESS],
        "clusterDomain": "cluster.local",
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
    }
    proxy = {
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "clientConnection": {"kubeconfig": str(node / "kubeconfig")},
        "hostnameOverride": ADDRESS,
        "oomScoreAdj": 0,
        "iptables": {"localhostNodePorts": False},
        "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
    }
    (node / "kubelet.yaml").write_text(yaml.safe_dump(kubelet))
    (node / "kube-proxy.yaml").write_text(yaml.safe_dump(proxy))


def provide_volumes(cluster, node, count):
    """A default storage class, with folders on the node as its volumes."""
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    kind = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "provisioner": "kubernetes.io/no-provisioner"}
    cluster.apply(kind | {"metadata": {"name": "local", "annotations": default}})
    for place in range(count):
        path = Path(node, f"volume-{place}")
        path.mkdir()
        os.chown(path, OWNER + 10001, OWNER + 10001)
        spec = {"capacity": {"storage": "8Gi"}, "accessModes": ["ReadWriteOnce"], "storageClassName": "local"}
        volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": path.name}}
        cluster.apply(volume | {"spec": spec | {"hostPath": {"path": str(path)}}})
