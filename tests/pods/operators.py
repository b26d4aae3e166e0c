"""Images and bundles of two operators: dask-kubernetes as PyPI has it, and a lantern that answers over TLS."""

import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from clubhaul.documents import dump_yaml
from clubhaul_dev import sample
from tests.pods import images
from tests.support.chart import helm

DASK_RELEASES = ("2025.7.0", "2026.3.0")
# What both releases run on. The earlier one imports pkg_resources without asking for it.
_DASK_PINS = ("dask==2026.11.0", "distributed==2026.11.0", "kopf==1.45.2", "kr8s==0.20.15", "setuptools==80.9.0")
_CHART = "dask_kubernetes/operator/deployment/helm/dask-kubernetes-operator"


def build():
    for release in DASK_RELEASES:
        shutil.rmtree(folder := images.CACHE / f"dask-{release}", ignore_errors=True)
        install = [Path(sys.executable).with_name("uv"), "pip", "install", "--quiet", "--python", sys.executable]
        wanted = [f"dask-kubernetes=={release}", *_DASK_PINS]
        subprocess.run(
            [*install, "--python-version=3.11", "--compile-bytecode", "--target", folder, *wanted], check=True
        )
        start = '["python3", "-m", "kopf", "run", "-m", "dask_kubernetes.operator.controller"]'
        _python_image(f"dask-{release}", folder, "/app", start)
    server = Path(__file__).with_name("lantern_server.py")
    _python_image("lantern-server", server, "/app/", '["python3", "-m", "lantern_server"]')


def build_hook():
    _python_image(
        "secret-maker", Path(__file__).with_name("secret_maker.py"), "/app/", '["python3", "-m", "secret_maker"]'
    )


def _python_image(name, source, target, entrypoint):
    container = images.buildah("from", "--pull-never", images.PYTHON)
    images.buildah("add", "--quiet", container, source, target)
    images.buildah("config", "--env", "PYTHONPATH=/app", "--entrypoint", entrypoint, container)
    images.buildah("commit", "--quiet", "--rm", container, f"localhost/{name}")


def write_dask_bundle(folder, release):
    """The CRDs, the rules and the Deployment are those of the chart in the package."""
    chart, (repository, _, tag) = images.CACHE / f"dask-{release}" / _CHART, dask_image(release).rpartition(":")
    # Its user has no name in this image, and kopf asks for one.
    values = {"image": {"name": repository, "tag": tag}, "extraEnv": [{"name": "USER", "value": "dask"}]}
    text = helm("template", "dask", chart, "--include-crds", values=values).stdout
    objects = [obj for obj in yaml.load_all(text, yaml.CSafeLoader) if obj]
    crds, (role,), (deployment,) = (
        [obj for obj in objects if obj["kind"] == kind]
        for kind in ("CustomResourceDefinition", "ClusterRole", "Deployment")
    )
    pod = deployment["spec"]["template"]["spec"]
    # On a busy machine, the chart's liveness probe ends the operator before it has imported Dask.
    for container in pod["containers"]:
        container["startupProbe"] = container["livenessProbe"] | {"periodSeconds": 2, "failureThreshold": 150}
    strategy = {
        "clusterPermissions": [{"serviceAccountName": pod["serviceAccountName"], "rules": role["rules"]}],
        "deployments": [{"name": "dask", "spec": deployment["spec"]}],
    }
    owned = [{"name": crd["metadata"]["name"], "kind": crd["spec"]["names"]["kind"], "version": "v1"} for crd in crds]
    spec = {
        "version": release,
        "installModes": [{"type": "AllNamespaces", "supported": True}],
        "customresourcedefinitions": {"owned": owned},
        "install": {"strategy": "deployment", "spec": strategy},
    }
    csv = {"kind": "ClusterServiceVersion", "metadata": {"name": f"dask.v{release}"}, "spec": spec}
    (folder / "manifests").mkdir(parents=True)
    (folder / "manifests/dask.yaml").write_text(dump_yaml([csv, *crds]))


def dask_image(release):
    return sample.controller_image("dask", release)


def dask_cluster(namespace):
    """A scheduler and one worker, which run the operator's own image since that has Dask."""

    def pod(name, *arguments):
        command = ["python3", "-m", f"distributed.cli.dask_{name}", *arguments]
        return {"containers": [{"name": name, "image": dask_image(DASK_RELEASES[0]), "command": command}]}

    ports = [{"name": "tcp-comm", "port": 8786}, {"name": "http-dashboard", "port": 8787}]
    selector = {"dask.org/cluster-name": "sums", "dask.org/component": "scheduler"}
    spec = {
        "scheduler": {"spec": pod("scheduler"), "service": {"type": "ClusterIP", "selector": selector, "ports": ports}},
        "worker": {"replicas": 1, "spec": pod("worker", "--name=$(DASK_WORKER_NAME)", "--nthreads=1", "--no-nanny")},
    }
    metadata = {"name": "sums", "namespace": namespace}
    return {"apiVersion": "kubernetes.dask.org/v1", "kind": "DaskCluster", "metadata": metadata, "spec": spec}


def write_lantern_bundle(folder):
    """The sample, with a second version of its kind, two webhooks and an API service."""
    sample.write_bundle(folder, "lantern", "1.0.0")
    files = folder / "manifests/lantern.clusterserviceversion.yaml", folder / "manifests/lanterns.crd.yaml"
    csv, crd = (yaml.safe_load(file.read_text()) for file in files)
    later = yaml.safe_load(dump_yaml(crd["spec"]["versions"]).replace("colour", "hue"))
    crd["spec"]["versions"].append(later | {"name": "v2", "storage": False})
    hook = {"deploymentName": "lantern", "targetPort": 9443, "sideEffects": "None", "admissionReviewVersions": ["v1"]}
    rule = {"apiGroups": ["lantern.example.com"], "apiVersions": ["v1"], "resources": ["lanterns"]}
    csv["spec"]["webhookdefinitions"] = [
        hook
        | {"type": "ValidatingAdmissionWebhook", "generateName": "admit.lantern.example.com", "webhookPath": "/admit"}
        | {"rules": [rule | {"operations": ["CREATE", "UPDATE"]}]},
        hook
        | {"type": "ConversionWebhook", "generateName": "convert.lantern.example.com", "webhookPath": "/convert"}
        | {"conversionCRDs": [crd["metadata"]["name"]]},
    ]
    api = {"group": "glow.example.com", "version": "v1", "kind": "Glow", "name": "glows"}
    csv["spec"]["apiservicedefinitions"] = {"owned": [api | {"deploymentName": "lantern", "containerPort": 8443}]}
    for file, obj in zip(files, (csv, crd), strict=True):
        file.write_text(dump_yaml([obj]))
