"""What running operators expect: their pods' needs, certificates, a say in upgrades, users and namespaces."""

import base64

import pytest
from cryptography import x509

from clubhaul import render_bundle
from clubhaul.api import ClusterExtension
from clubhaul.api.model import now
from clubhaul.install.permissions import installer_objects, lifetime_permissions
from clubhaul.kube import Ref
from clubhaul.kube.certificates import ensure_certificate
from tests.support.objects import config_map, edit_as, pod_spec, pods, service, set_status, waiting
from tests.support.rbac import RBAC, binding, crd
from tests.support.releases import Releases
from tests.support.waiting import eventually

CONDITION = "operators.coreos.com/v2", "OperatorCondition"


def can(stack, user, *request):
    return stack.kubectl("auth", "can-i", *request, "--as", user, expect=None).stdout.strip() == "yes"


def mounting(**volumes):
    def edit(strategy):
        pod = pod_spec(strategy)
        pod["volumes"] = [{"name": name} | source for name, source in volumes.items()]
        pod["containers"][0]["volumeMounts"] = [{"name": name, "mountPath": f"/{name}"} for name in volumes]

    return edit


def variables(op):
    return {variable["name"]: variable.get("value") for variable in op.container().get("env", ())}


def test_status_names_what_pods_need_and_the_install_goes_on_when_it_appears(stack):
    def needy(strategy):
        mounting(settings={"configMap": {"name": "settings"}}, host={"hostPath": {"path": "/run"}})(strategy)
        pod_spec(strategy)["priorityClassName"] = "urgent"
        token = {"secretKeyRef": {"name": "login", "key": "token"}}
        pod_spec(strategy)["containers"][0]["env"] = [{"name": "TOKEN", "valueFrom": token}]

    op = Releases(stack, "needy").add("1.0.0", csv=needy).publish()
    stack.apply(Ref("v1", "Namespace", "needy").stub())
    stack.kubectl("label", "namespace", "needy", "pod-security.kubernetes.io/enforce=baseline")
    stack.extension("needy")
    pending = stack.wait_for(ClusterExtension, "needy", "Progressing", reason="Blocked").status.pending
    assert [(need.kind, need.name) for need in pending.needs] == [
        *(("ConfigMap", "settings"), ("PriorityClass", "urgent"), ("Secret", "login"), ("Namespace", "needy"))
    ]
    assert (pending.fault.blame, op.crd(), op.deployment()) == ("Configuration", None, None)
    shown = stack.clubhaul("diff", "needy", expect=1).stdout.partition("Its pods need:")[2]
    assert all(need.name in shown for need in pending.needs)
    for need in pending.needs:
        command = need.message.rpartition(": kubectl ")[2].replace("NUMBER", "1000")
        stack.kubectl(*command.split())
    stack.wait_ready("needy", "1.0.0")


def test_what_another_workload_may_create_does_not_block(stack):
    def pair(strategy):
        strategy["permissions"][0]["rules"].append({"apiGroups": [""], "resources": ["secrets"], "verbs": ["create"]})
        labels = {"app": "second"}
        pod = {
            "containers": [{"name": "c", "image": "registry.example/a:1", "envFrom": [{"secretRef": {"name": "made"}}]}]
        }
        template = {"metadata": {"labels": labels}, "spec": pod}
        strategy["deployments"].append(
            {"name": "second", "spec": {"selector": {"matchLabels": labels}, "template": template}}
        )

    Releases(stack, "pair").add("1.0.0", csv=pair).publish()
    stack.extension("pair")
    status = stack.wait_for(ClusterExtension, "pair", "Progressing", reason="RollingOut", saying="may create it").status
    assert [need.name for need in status.needs] == ["made"]
    stack.apply(Ref("v1", "Secret", "made", "pair").stub())
    assert stack.wait_ready("pair", "1.0.0").status.needs == []


def test_openshifts_serving_certificates_are_issued_where_nobody_else_does(stack):
    asks = "service.beta.openshift.io/serving-cert-secret-name"
    trust = config_map("trust")
    trust["metadata"]["annotations"] = {"service.beta.openshift.io/inject-cabundle": "true"}
    extra = [service("metrics", {asks: "metrics-tls"}), service("own", {asks: "supplied"}), trust]
    mounts = mounting(tls={"secret": {"secretName": "metrics-tls"}}, trust={"configMap": {"name": "trust"}})
    op = Releases(stack, "served").add("1.0.0", csv=mounts, extra=extra).publish()
    stack.apply(Ref("v1", "Namespace", "served").stub())
    supplied = stack.apply(Ref("v1", "Secret", "supplied", "served").stub())
    op.install("1.0.0")
    secret = Ref("v1", "Secret", "metrics-tls", "served")

    def verified():
        held = stack.get(*secret)
        certificate = held and x509.load_pem_x509_certificate(base64.b64decode(held["data"]["tls.crt"]))
        authority = x509.load_pem_x509_certificate(
            stack.get("v1", "ConfigMap", "trust", "served")["data"]["service-ca.crt"].encode()
        )
        return certificate and certificate.issuer == authority.subject and certificate

    names = (first := verified()).extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert names.get_values_for_type(x509.DNSName) == ["metrics.served.svc", "metrics.served.svc.cluster.local"]
    assert stack.get(*Ref.of(supplied)) == supplied
    stack.run(stack.kube.delete(secret))
    assert eventually(verified) != first


def test_an_operator_holds_its_upgrade_until_an_admin_overrides_it(stack):
    op = Releases(stack, "busy").add("1.0.0").publish()
    op.install("1.0.0")
    ref = Ref(*CONDITION, variables(op)["OPERATOR_CONDITION_NAME"], "busy")
    said = {"type": "Upgradeable", "status": "False", "reason": "Migrating", "message": "Half way."}
    operator = stack.kube.acting_as("system:serviceaccount:busy:busy")
    stack.run(operator.patch(ref, {"spec": {"conditions": [said]}}))
    eventually(lambda: stack.get(*ref).get("status") == {"conditions": [said | {"observedGeneration": 2}]})
    op.add("1.1.0").publish()
    held = stack.wait_for(ClusterExtension, "busy", "Progressing", reason="NotUpgradeable", saying="Half way.").status
    assert (held.pending.waiting_for, held.is_true("Ready")) == ("Operator", True)
    edit_as(stack, "admin", ref, {"spec": {"overrides": [said | {"status": "True"}]}})
    stack.wait_ready("busy", "1.1.0")
    assert (stack.get(*ref), variables(op)["OPERATOR_CONDITION_NAME"]) == (None, "busy.v1.1.0")


def test_a_namespaces_users_can_use_the_operators_kinds(stack):
    op = Releases(stack, "shared").add("1.0.0").publish()
    stack.extension("shared", namespace="made", install={"createNamespace": True})
    stack.wait_ready("shared", "1.0.0")
    for role in ("edit", "view"):
        subject = {"apiGroup": RBAC, "kind": "User", "name": role}
        stack.apply(binding(role, role, subject, namespace="made", role_kind="ClusterRole"))
    kind = "lanterns.shared.example.com", "-n", "made"
    eventually(lambda: can(stack, "edit", "create", *kind) and can(stack, "view", "list", *kind))
    assert not can(stack, "view", "create", *kind)
    stack.extension("shared", namespace="made", install={"createNamespace": True, "userRoles": False})
    eventually(lambda: not can(stack, "edit", "create", *kind))
    stack.remove(ClusterExtension, "shared")
    assert not stack.get("v1", "Namespace", "made")["metadata"].get("deletionTimestamp")
    eventually(lambda: op.crd() is None)


def test_an_account_that_was_enough_before_skips_the_extras(stack):
    op = Releases(stack, "frugal").add("1.0.0").publish()
    stack.apply(Ref("v1", "Namespace", "frugal").stub())
    objects = render_bundle(op.versions["1.0.0"], "frugal", own_namespace_permissions=True)
    for obj in installer_objects(lifetime_permissions([objects]), "installer", "frugal"):
        stack.apply(obj)
    skipped = op.install("1.0.0", serviceAccount={"name": "installer"}).status.skipped
    assert [line.partition(":")[0] for line in skipped] == ["the roles for users", "the OperatorCondition"]
    assert "OPERATOR_CONDITION_NAME" not in variables(op)
    options = "-n", "frugal", "--account", "installer", "--extras"
    printed = stack.clubhaul("bundle", "rbac", *op.add("1.1.0").versions.values(), *options).stdout
    stack.kubectl("apply", "-f", "-", input=printed)
    eventually(
        lambda: can(stack, "system:serviceaccount:frugal:installer", "watch", "operatorconditions", "-n", "frugal")
    )
    op.publish()
    assert stack.wait_ready("frugal", "1.1.0").status.skipped == []


def test_a_label_enables_the_extension_in_a_namespace_and_its_removal_revokes_that(stack):
    def label(namespace, value):
        stack.apply(Ref("v1", "Namespace", namespace).stub())
        edit_as(stack, "admin", Ref("v1", "Namespace", namespace), {"metadata": {"labels": {"lit": value}}})

    def watches(*namespaces):
        stack.wait_until(
            ClusterExtension,
            "lit",
            lambda e: not e.status.pivot and e.status.scope and e.status.scope.namespaces == list(namespaces),
        )
        for namespace in ("east", "west"):
            request = "list", "lanterns.lit.example.com", "-n", namespace
            eventually(lambda r=request: can(stack, "system:serviceaccount:lit:lit", *r) == (r[-1] in namespaces))

    op = Releases(stack, "lit").add("1.0.0").publish()
    label("east", "yes")
    config = {"configType": "Inline", "inline": {"watchNamespaceSelector": {"matchLabels": {"lit": "yes"}}}}
    op.install("1.0.0", config=config, approval={"mode": "Manual", "approved": "1.0.0"})
    watches("east")
    op.add("1.1.0").publish()
    stack.wait_for(ClusterExtension, "lit", "Progressing", reason="AwaitingApproval")
    label("west", "yes")
    watches("east", "west")
    label("east", None)
    watches("west")
    label("west", None)
    watches()
    assert (op.deployment()["spec"]["replicas"], op.container()["image"][-5:]) == (0, "1.0.0")
    stack.wait_for(ClusterExtension, "lit", "Progressing", reason="AwaitingApproval")
    assert " idle " in stack.clubhaul("status").stdout
    stack.clubhaul("audit", "replay")


@pytest.mark.slow
def test_a_crash_soon_after_an_upgrade_is_rolled_back_and_other_crashes_are_events(stack):
    op = Releases(stack, "frail").add("1.0.0").publish()
    op.install("1.0.0", onFailure="Rollback")
    (pod,) = pods(stack, "frail", "1.0.0")
    set_status(stack, pod, waiting(pod, "CrashLoopBackOff"))
    assert eventually(lambda: stack.events("frail", "extension.unhealthy"))[0].data["blame"] == "Bundle"
    stack.run(stack.kube.delete(Ref.of(pod)))
    eventually(lambda: stack.events("frail", "extension.recovered"))

    op.add("1.1.0").publish()
    stack.wait_ready("frail", "1.1.0")
    (pod,) = pods(stack, "frail", "1.1.0")
    set_status(stack, pod, waiting(pod, "CrashLoopBackOff"))
    stack.wait_for(ClusterExtension, "frail", "Ready", status="True", reason="RolledBack")
    assert (op.pivots("failed"), op.pivots("completed")) == (["1.1.0"], ["1.0.0", "1.1.0", "1.0.0"])


def test_an_api_service_gets_the_authority_and_is_not_ready_until_it_answers(stack):
    api = Ref("apiregistration.k8s.io/v1", "APIService", "v1.tables.example.com")
    spec = {"group": "tables.example.com", "version": "v1", "groupPriorityMinimum": 2000, "versionPriority": 15}
    spec["service"] = {"name": "tides", "namespace": "tides"}
    extra = [service("tides", {"clubhaul.dev/certificate-secret": "tides-cert"}), api.stub() | {"spec": spec}]
    Releases(stack, "tides").add("1.0.0", extra=extra).publish()
    stack.extension("tides")
    stack.wait_for(ClusterExtension, "tides", "Ready", status="False", saying=f"{api}: it is not available")
    assert stack.get(*api)["spec"]["caBundle"] == stack.get("v1", "Secret", "tides-cert", "tides")["data"]["ca.crt"]
    stack.remove(ClusterExtension, "tides")
    assert stack.get(*api) is None


@pytest.fixture
def openshift(stack):
    """Only the two APIs by which Clubhaul knows OpenShift. Nothing acts on them here."""
    apis = [crd("Proxy", "config.openshift.io", "v1"), crd("ServiceCA", "operator.openshift.io", "v1")]
    for api in apis:
        api["spec"]["scope"] = "Cluster"
        stack.apply(api)
        stack.wait_established(api["metadata"]["name"])
    yield
    for api in apis:
        stack.kubectl("delete", "crd", api["metadata"]["name"])
    # The applier remembers the cluster's APIs for a while.
    stack.kill("applier")
    stack.up()


def test_on_openshift_its_proxy_is_passed_on_and_its_certificates_are_its_own(stack, openshift):
    proxy = {"spec": {"trustedCA": {"name": "ours"}}, "status": {"httpsProxy": "http://proxy.example:3128"}}
    stack.apply(Ref("config.openshift.io/v1", "Proxy", "cluster").stub() | proxy)
    stack.apply(Ref("v1", "Namespace", "openshift-config-managed").stub())
    authority = ensure_certificate(None, ["proxy.example"], now())["ca.crt"].decode()
    bundle = Ref("v1", "ConfigMap", "trusted-ca-bundle", "openshift-config-managed")
    stack.apply(bundle.stub() | {"data": {"ca-bundle.crt": authority}})
    extra = [service("metrics", {"service.beta.openshift.io/serving-cert-secret-name": "metrics-tls"})]
    op = Releases(stack, "proxied").add("1.0.0", extra=extra).publish()
    op.install("1.0.0")
    assert variables(op)["HTTPS_PROXY"] == "http://proxy.example:3128"
    (volume,) = op.deployment()["spec"]["template"]["spec"]["volumes"]
    assert authority.strip() in "".join(
        stack.get("v1", "ConfigMap", volume["configMap"]["name"], "proxied")["data"].values()
    )
    assert stack.get("v1", "Secret", "metrics-tls", "proxied") is None
