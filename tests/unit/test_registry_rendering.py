"""A registry+v1 bundle becomes plain objects."""

import pytest
import yaml

from clubhaul import ClubhaulError, render_bundle
from clubhaul.documents import dump_yaml
from clubhaul_dev.sample import write_bundle

HOOK = {
    "type": "ValidatingAdmissionWebhook",
    "generateName": "check.lantern.example.com-",
    "deploymentName": "lantern",
    "targetPort": 9443,
    "webhookPath": "/check",
    "sideEffects": "None",
    "admissionReviewVersions": ["v1"],
    "rules": [{"apiGroups": ["lantern.example.com"], "resources": ["lanterns"], "operations": ["CREATE"]}],
}


@pytest.fixture
def bundle(tmp_path):
    write_bundle(tmp_path, "lantern", "1.0.0")
    return tmp_path


def edit(bundle, **spec):
    path = bundle / "manifests/lantern.clusterserviceversion.yaml"
    csv = yaml.safe_load(path.read_text())
    path.write_text(dump_yaml([csv | {"spec": csv["spec"] | spec}]))


def of_kind(objects, kind):
    return [obj for obj in objects if obj["kind"] == kind]


def test_watching_everything_grants_cluster_wide(bundle):
    objects = render_bundle(bundle, "operators")
    (role,) = of_kind(objects, "ClusterRole")
    assert role["rules"][-1]["resources"] == ["namespaces"]
    assert not of_kind(objects, "Role") + of_kind(objects, "ClusterServiceVersion")
    annotations = of_kind(objects, "Deployment")[0]["spec"]["template"]["metadata"]["annotations"]
    assert (annotations["olm.targetNamespaces"], annotations["olm.operatorNamespace"]) == ("", "operators")


@pytest.mark.parametrize(("own", "places"), [(False, ["a", "b"]), (True, ["a", "b", "operators"])])
def test_watching_some_namespaces_grants_in_each(bundle, own, places):
    objects = render_bundle(bundle, "operators", {"watchNamespaces": ["b", "a"]}, own_namespace_permissions=own)
    assert [role["metadata"]["namespace"] for role in of_kind(objects, "Role")] == places
    assert not of_kind(objects, "ClusterRole")


def test_generated_names_outlive_a_version_and_differ_by_extension(bundle, tmp_path_factory):
    def role(folder, name):
        return of_kind(render_bundle(folder, "operators", name=name), "ClusterRole")[0]["metadata"]["name"]

    write_bundle(later := tmp_path_factory.mktemp("later"), "lantern", "2.0.0")
    assert role(bundle, "a") == role(later, "a") != role(bundle, "b")
    assert len(role(bundle, "x" * 63)) <= 63


def test_a_webhook_gets_a_service_and_certificate_mounts(bundle):
    edit(bundle, webhookdefinitions=[HOOK])
    objects = render_bundle(bundle, "operators", {"watchNamespace": "a"})
    ((hook,),) = (obj["webhooks"] for obj in of_kind(objects, "ValidatingWebhookConfiguration"))
    assert hook["name"] == "check.lantern.example.com"
    assert hook["namespaceSelector"]["matchExpressions"][0]["values"] == ["a"]
    assert of_kind(objects, "Service")[0]["spec"]["ports"] == [{"name": "443", "port": 443, "targetPort": 9443}]
    pod = of_kind(objects, "Deployment")[0]["spec"]["template"]["spec"]
    assert {volume["secret"]["secretName"] for volume in pod["volumes"]} == {"lantern-service-cert"}
    assert not of_kind(objects, "Secret")


def test_shipped_objects_mean_what_they_mean_to_kubectl(bundle):
    (bundle / "manifests/more.yaml").write_bytes(
        b"\xef\xbb\xbf---\r\n---\r\nkind: List\r\napiVersion: v1\r\nitems:\r\n"
        b"- {kind: ClusterRole, metadata: {name: bare, namespace: stray, labels: {since: 1.10}}}\r\n"
        b"- kind: Service\r\n  apiVersion: own.example.com/v1\r\n  metadata: {name: mine, namespace: stray}\r\n"
        b"  base: &base {mode: 0644, flag: y, day: 2024-01-02}\r\n  spec: {!!merge <<: *base, sign: =}\r\n"
    )
    found = {obj["metadata"]["name"]: obj for obj in render_bundle(bundle, "operators")}
    assert found["bare"]["apiVersion"] == "rbac.authorization.k8s.io/v1"
    assert found["bare"]["metadata"] == {"name": "bare", "labels": {"since": "1.10"}}
    assert found["mine"]["metadata"]["namespace"] == "operators"
    assert found["mine"]["spec"] == {"mode": 420, "flag": True, "day": "2024-01-02", "sign": "="}


@pytest.mark.parametrize(
    ("spec", "config", "words"),
    [
        ({}, {"watchNamespce": "a"}, "watchNamespce"),
        ({"installModes": [{"type": "AllNamespaces", "supported": True}]}, {"watchNamespace": "a"}, "SingleNamespace"),
        ({"customresourcedefinitions": {"owned": [{"name": "gone.example.com"}]}}, {}, "gone.example.com"),
        ({"webhookdefinitions": [HOOK | {"deploymentName": "nobody"}]}, {}, "nobody"),
        ({"webhookdefinitions": [HOOK | {"rules": [{"apiGroups": ["*"]}]}]}, {}, "every API group"),
        ({"install": {"spec": {"deployments": [{"name": "a", "spec": {}}]}}}, {}, "template"),
        ({"installModes": "all"}, {}, "installModes"),
    ],
)
def test_what_cannot_be_installed_is_refused_by_name(bundle, spec, config, words):
    edit(bundle, **spec)
    with pytest.raises(ClubhaulError, match=words):
        render_bundle(bundle, "operators", config)
