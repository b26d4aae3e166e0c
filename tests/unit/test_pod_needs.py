"""What pods need and the bundle does not ship."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clubhaul import render_bundle
from clubhaul.install.pod_needs import pod_needs
from clubhaul.install.pod_security import ENFORCE_LABEL
from tests.support.pod_specs import SECURITY_CASES, container, mounting, pod_spec, reading, workload

RBAC = "rbac.authorization.k8s.io/v1"
TOKEN = mounting({"secret": {"secretName": "token"}})


def thing(kind, name, api_version="v1", namespace="ops", metadata=None, **fields):
    named = {"name": name} | ({"namespace": namespace} if namespace else {}) | (metadata or {})
    return {"apiVersion": api_version, "kind": kind, "metadata": named} | fields


def namespace(**labels):
    return thing("Namespace", "ops", namespace="", metadata={"labels": labels})


def may_create(account, resource, namespace="ops"):
    subject = {"kind": "ServiceAccount", "name": account, "namespace": "ops"}
    rules = [{"apiGroups": [""], "resources": [resource], "verbs": ["create"]}]
    return [
        thing("ServiceAccount", account),
        thing("Role", account, RBAC, namespace, rules=rules),
        thing("RoleBinding", account, RBAC, namespace, roleRef={"kind": "Role", "name": account}, subjects=[subject]),
    ]


def named(objects, live=()):
    return [(need.kind, need.name, *need.keys) for need in pod_needs(objects, live)]


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob", "Pod"])
def test_every_kind_of_workload_is_read(kind):
    (need,) = pod_needs([workload(kind, "one", TOKEN)])
    assert (need.kind, need.namespace, need.name, need.workloads) == ("Secret", "ops", "token", (f"{kind} one",))
    assert need.blocking


@pytest.mark.parametrize(
    ("spec", "needed"),
    [
        (mounting({"configMap": {"name": "a", "items": [{"key": "k", "path": "p"}]}}), [("ConfigMap", "a", "k")]),
        (
            mounting({"projected": {"sources": [{"secret": {"name": "a"}}, {"configMap": {"name": "b"}}]}}),
            [("ConfigMap", "b"), ("Secret", "a")],
        ),
        (pod_spec(container(envFrom=[{"secretRef": {"name": "a"}}])), [("Secret", "a")]),
        (pod_spec(reading("Secret", "a", "y"), initContainers=[reading("Secret", "a", "x")]), [("Secret", "a", *"xy")]),
        (pod_spec(serviceAccountName="a", priorityClassName="b"), [("PriorityClass", "b"), ("ServiceAccount", "a")]),
        (
            pod_spec(volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "a"}}]),
            [("PersistentVolumeClaim", "a")],
        ),
        (pod_spec(reading("Secret", "a", "k", optional=True)), []),
        (mounting({"secret": {"secretName": "a", "optional": True}}), []),
        (pod_spec(volumes=[{"name": "unmounted", "secret": {"secretName": "a"}}]), []),
        (mounting({"configMap": {"name": "kube-root-ca.crt"}}), []),
        (pod_spec(imagePullSecrets=[{"name": "a"}], priorityClassName="system-node-critical"), []),
    ],
)
def test_only_what_stops_a_pod_is_needed(spec, needed):
    assert named([workload("Deployment", "one", spec)]) == needed


def test_a_workload_with_no_pods_and_a_claim_of_its_own_need_nothing():
    claim, own = mounting({"persistentVolumeClaim": {"claimName": "a"}}), [{"metadata": {"name": "files"}}]
    assert named([workload("StatefulSet", "one", claim, volumeClaimTemplates=own)]) == []
    assert named([workload("Deployment", "one", TOKEN, replicas=0), workload("Job", "two", TOKEN, suspend=True)]) == []


@pytest.mark.parametrize(
    "source",
    [
        thing("Secret", "token", stringData={"tls.crt": ""}),
        thing("Service", "a", metadata={"annotations": {"clubhaul.dev/certificate-secret": "token"}}),
        thing(
            "Service", "a", metadata={"annotations": {"service.beta.openshift.io/serving-cert-secret-name": "token"}}
        ),
        thing("Certificate", "a", "cert-manager.io/v1", spec={"secretName": "token"}),
        thing("SealedSecret", "token", "bitnami.com/v1alpha1"),
    ],
)
def test_an_issued_secret_counts_as_shipped_in_its_own_namespace(source):
    spec = pod_spec(reading("Secret", "token", "tls.crt"))
    assert named([workload("Deployment", "one", spec), source]) == []
    assert named([workload("Deployment", "one", spec, "elsewhere"), source]) == [("Secret", "token", "tls.crt")]


def test_the_cluster_meets_a_need_only_with_every_key():
    objects = [workload("Pod", name, pod_spec(reading("Secret", "login", name))) for name in ("user", "password")]
    (need,) = pod_needs(objects, [thing("Secret", "login", data={"user": "YQ=="})])
    assert (need.keys, need.workloads, need.blocking) == (("password",), ("Pod password",), True)
    assert need.message.endswith(
        """patch secret login --type=merge -p '{"stringData": {"password": "VALUE"}}' -n ops"""
    )
    assert named(objects, [thing("Secret", "login", data={"user": "", "password": ""})]) == []


def test_a_key_that_a_shipped_object_lacks_is_added_afterwards():
    objects = [workload("Pod", "one", pod_spec(reading("ConfigMap", "settings", "k"))), thing("ConfigMap", "settings")]
    (need,) = pod_needs(objects)
    assert not need.blocking
    assert "once the bundle is applied" in need.message


def test_a_command_keeps_a_bundles_text_as_text():
    (need,) = pod_needs([workload("Pod", "one", pod_spec(reading("Secret", "a b", "$(k);'")))])
    words = shlex.split(need.message.partition("Create it: ")[2])
    assert words == ["kubectl", "create", "secret", "generic", "a b", "--from-literal=$(k);'=VALUE", "-n", "ops"]


@pytest.mark.parametrize(
    ("rights", "maker", "creator"),
    [
        (may_create("maker", "secrets"), pod_spec(), "Job maker"),
        (may_create("maker", "configmaps"), pod_spec(), ""),
        (may_create("maker", "secrets", "elsewhere"), pod_spec(), ""),
        (may_create("maker", "secrets"), TOKEN, ""),
        (may_create("maker", "secrets"), pod_spec(reading("Secret", "token", "k")), ""),
        (
            may_create("maker", "secrets"),
            pod_spec(reading("Secret", "token", "k"), initContainers=[container("first")]),
            "Job maker",
        ),
    ],
)
def test_what_a_pod_that_can_start_may_create_does_not_block(rights, maker, creator):
    objects = [workload("Deployment", "one", TOKEN), workload("Job", "maker", maker | {"serviceAccountName": "maker"})]
    (need,) = pod_needs([*objects, *rights])
    assert (need.creator, need.blocking) == (creator, not creator)


def test_two_pods_that_wait_for_each_other_block_until_one_is_supplied():
    objects = [*may_create("a", "secrets"), *may_create("b", "secrets")]
    objects += [workload("Pod", n, mounting({"secret": {"secretName": n}}, serviceAccountName=n)) for n in "ab"]
    assert [need.blocking for need in pod_needs(objects)] == [True, True]
    assert [(need.name, need.creator) for need in pod_needs(objects, [thing("Secret", "a")])] == [("b", "Pod a")]


@pytest.mark.parametrize(("level", "spec"), [(k, spec) for k, specs in SECURITY_CASES.items() for spec in specs])
def test_the_strictest_level_that_a_pod_meets(level, spec):
    expected = [] if level == "restricted" else [("Namespace", "ops", f"{ENFORCE_LABEL}={level}")]
    assert named([workload("Deployment", "one", spec)], None) == expected


def test_pod_security_blocks_only_where_the_namespace_enforces_more():
    objects = [workload("Deployment", "one", pod_spec(container(context={"seccompProfile": None})))]
    strict = {ENFORCE_LABEL: "restricted"}
    (need,) = pod_needs(objects, [namespace(**strict)])
    assert need.blocking
    assert "container main lacks a seccompProfile" in need.message
    assert need.message.endswith(f"kubectl label --overwrite namespace ops {ENFORCE_LABEL}=baseline")
    for labels in ({}, {ENFORCE_LABEL: "baseline"}, strict | {f"{ENFORCE_LABEL}-version": "v1.18"}):
        assert named(objects, [namespace(**labels)]) == []
    assert named([*objects, namespace(**{ENFORCE_LABEL: "baseline"})], [namespace(**strict)]) == []


FIELDS = "containers volumes volumeMounts env envFrom valueFrom secretKeyRef secret name key items securityContext"
SHAPES = st.recursive(
    st.sampled_from([None, 0, True, "", "a"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS.split()), inner, max_size=4),
)


@given(SHAPES, SHAPES)
def test_a_pod_of_any_shape_is_left_for_the_api_server_to_refuse(spec, inner):
    objects = [workload("Pod", "a", spec), workload("Pod", "b", {"containers": [inner], "volumes": [inner]})]
    assert all(need.message for need in pod_needs(objects))


def test_real_bundles(data):
    def needs(package):
        return pod_needs(render_bundle(next((data / "bundles" / package).iterdir()), "ops"), [])

    assert [(need.name, need.blocking) for need in needs("ack-acm-controller")] == [("ack-acm-user-config", True)]
    assert [need.creator for need in needs("commvault-operator")] == ["Deployment commvault-operator"]
