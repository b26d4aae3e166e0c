"""Small objects for a test's bundles, and edits to them on the stack."""

import json
import os
import signal
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

from clubhaul.api import ClusterExtension
from clubhaul.api.model import now
from clubhaul.kube import Ref


def config_map(name, **data):
    return Ref("v1", "ConfigMap", name).stub() | {"data": data}


def service(name, annotations=None, **spec):
    obj = Ref("v1", "Service", name).stub() | {"spec": {"ports": [{"port": 443}]} | spec}
    obj["metadata"]["annotations"] = annotations or {}
    return obj


def workload(strategy):
    """The spec of the sample operator's Deployment, within its install strategy."""
    return strategy["deployments"][0]["spec"]


def pod_spec(strategy):
    return workload(strategy)["template"]["spec"]


def converted(namespace):
    """An edit of the sample CRD: a second version, and a conversion webhook that nobody answers."""

    def edit(crd):
        client = {"service": {"name": "convert", "namespace": namespace}}
        crd["conversion"] = {
            "strategy": "Webhook",
            "webhook": {"clientConfig": client, "conversionReviewVersions": ["v1"]},
        }
        crd["versions"].append(crd["versions"][0] | {"name": "v2", "storage": False})

    return edit


def edit_as(stack, manager, ref, changes, **options):
    return stack.run(replace(stack.kube, manager=manager).patch(ref, changes, **options))


def pods(stack, namespace, version):
    found = stack.run(stack.kube.items(Ref("v1", "Pod", namespace=namespace)))
    return [pod for pod in found if pod["spec"]["containers"][0]["image"].endswith(f":{version}")]


def waiting(pod, reason, message=""):
    """The status of a pod whose container waits."""
    container = pod["spec"]["containers"][0]
    state = {"name": container["name"], "image": container["image"], "imageID": "", "ready": False, "restartCount": 0}
    state["state"] = {"waiting": {"reason": reason, "message": message}}
    return {"conditions": [{"type": "Ready", "status": "False"}], "containerStatuses": [state]}


def set_status(stack, obj, status):
    return stack.run(stack.kube.patch(Ref.of(obj), {"status": status}, subresource="status"))


def notices(stack, name):
    return stack.kubectl("events", "--for", f"clusterextension/{name}").stdout


def backdate(stack, name, **age):
    """A pivot's age is counted from a time in the status, so a test need not wait for it."""
    found = stack.read(ClusterExtension, name)
    if found.status.pivot and not found.status.failed_pivots:
        start = {"status": {"pivot": {"startedAt": (now() - timedelta(**age)).isoformat()}}}
        start["metadata"] = {"resourceVersion": found.metadata.resource_version}
        patch = ("patch", "clusterextension", name, "--subresource=status", "--type=merge", "-p", json.dumps(start))
        stack.kubectl(*patch, expect=None)


def freeze(seconds):
    return [{"from": "2020-01-01T00:00:00Z", "until": (now() + timedelta(seconds=seconds)).isoformat()}]


@contextmanager
def frozen(stack, process):
    os.kill(stack.pid(process), signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(stack.pid(process), signal.SIGCONT)
