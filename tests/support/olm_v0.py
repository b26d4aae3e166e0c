"""OLM v0's objects, laid out as it leaves them. OLM v0 itself does not run in these tests."""

import json
from dataclasses import replace

from clubhaul import render_bundle
from clubhaul.kube import Ref
from clubhaul.local.bundles import checked_bundle
from clubhaul.render.formats import open_bundle
from clubhaul.render.manifests import cluster_scoped_kinds, kind_of, read_manifests
from tests.support.rbac import crd, plain
from tests.support.waiting import eventually

GROUP = "operators.coreos.com"
KINDS = {
    "ClusterServiceVersion": "v1alpha1",
    "Subscription": "v1alpha1",
    "CatalogSource": "v1alpha1",
    "OperatorGroup": "v1",
}


def v0(kind, name, namespace, **fields):
    return plain(f"{GROUP}/{KINDS[kind]}", kind, name, namespace, **fields)


def subscription(package, namespace, csv_name, **spec):
    spec = {"name": package, "channel": "stable", "source": "hub", "sourceNamespace": "olm"} | spec
    return v0("Subscription", package, namespace, spec=spec, status={"installedCSV": csv_name})


def installed_csv(csv, package, namespace, watched=()):
    found = {"type": "olm.package", "value": {"packageName": package, "version": csv["spec"]["version"]}}
    annotations = {
        "olm.targetNamespaces": ",".join(watched),
        "operatorframework.io/properties": json.dumps({"properties": [found]}),
    }
    installed = v0("ClusterServiceVersion", csv["metadata"]["name"], namespace, spec=csv["spec"])
    installed["metadata"]["annotations"] = annotations
    return installed | {"status": {"phase": "Succeeded"}}


def serve_apis(stack):
    for kind, version in KINDS.items():
        stack.apply(crd(kind, GROUP, version))
    stack.apply(crd("OperatorCondition", GROUP, "v2"))
    for kind, version in (KINDS | {"OperatorCondition": "v2"}).items():
        path = f"/apis/{GROUP}/{version}"
        eventually(lambda kind=kind, path=path: kind in stack.kubectl("get", "--raw", path, expect=None).stdout)
    stack.apply(Ref("v1", "Namespace", "olm").stub())


def install(stack, folder, namespace, image, watched=(), group=None, **spec):
    """Lay out all that a Subscription to the bundle in `folder` leads to, and return the operator's objects."""
    package = checked_bundle(folder).facts.package
    csv = next(d.value for d in read_manifests(open_bundle(folder)) if d.value["kind"] == "ClusterServiceVersion")
    source = spec.setdefault("source", package)
    stack.apply(Ref("v1", "Namespace", namespace).stub())
    stack.apply(v0("CatalogSource", source, spec.get("sourceNamespace", "olm"), spec={"image": image}))
    stack.apply(v0("OperatorGroup", "group", namespace, spec={"targetNamespaces": list(watched)} | (group or {})))
    config = {"watchNamespaces": list(watched)}
    objects = render_bundle(folder, namespace, config, name="olm-generated", own_namespace_permissions=True)
    created = _lay_out(stack, installed_csv(csv, package, namespace, watched), objects)
    stack.apply(subscription(package, namespace, csv["metadata"]["name"], **spec))
    return created


def _lay_out(stack, csv, objects):
    """Generated names are OLM v0's own, so they differ from Clubhaul's."""
    csv["metadata"]["finalizers"] = [f"{GROUP}/csv-cleanup"]
    olm = replace(stack.kube, manager="olm")
    live = stack.run(olm.create(csv))
    name, namespace = live["metadata"]["name"], live["metadata"]["namespace"]
    owner = {"apiVersion": live["apiVersion"], "kind": live["kind"], "name": name, "uid": live["metadata"]["uid"]}
    labels = {"olm.owner": name, "olm.owner.kind": live["kind"], "olm.owner.namespace": namespace}
    cluster_scoped, created = cluster_scoped_kinds(objects), []
    condition = plain(f"{GROUP}/v2", "OperatorCondition", name, namespace, spec={"deployments": ["any"]})
    for obj in (*objects, condition):
        metadata = obj["metadata"]
        generated = metadata["name"].startswith("olm-generated-") or "Webhook" in obj["kind"]
        metadata["labels"] = (metadata.get("labels") or {}) | {"olm.managed": "true"}
        if generated or obj["kind"] == "Deployment":
            metadata["labels"] |= labels
        if "Webhook" in obj["kind"]:
            metadata["name"] += "-x7k2p"
        if kind_of(obj) not in cluster_scoped and metadata["namespace"] == namespace:
            metadata["ownerReferences"] = [owner]
        if obj["kind"] == "Deployment":
            for container in obj["spec"]["template"]["spec"]["containers"]:
                container["env"] = [*container.get("env", ()), {"name": "OPERATOR_CONDITION_NAME", "value": name}]
                container["env"].append({"name": "OLM_V0_ONLY", "value": "1"})
        if obj["kind"] in ("CustomResourceDefinition", "ClusterRole") and stack.get(*Ref.of(obj)):
            continue
        created.append(stack.run(olm.create({key: value for key, value in obj.items() if key != "status"})))
    # The condition is OLM v0's own, and goes with its version.
    return [obj for obj in created if obj["kind"] != "OperatorCondition"]
