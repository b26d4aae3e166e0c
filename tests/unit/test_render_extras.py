"""What an operator expects of OLM v0, rendered on request."""

import json
import ssl
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from clubhaul.documents import dump_yaml
from clubhaul.errors import ConfigError, InputError
from clubhaul.install.permissions import installer_needs, lifetime_permissions
from clubhaul.install.pod_needs import pod_needs
from clubhaul.install.rendering import suggested_namespace
from clubhaul.render import Options, render_files
from clubhaul.render.components import select_components
from clubhaul.render.extras import OPERATOR_CONDITION, USER_ROLES, extra_of, without_extra
from clubhaul.render.formats import check_files, open_bundle
from clubhaul.render.registry.config import NO_NAMESPACE, read_config
from clubhaul.render.registry.deployments import FOLDER
from clubhaul.render.rules import Permission, allows, permissions_in
from clubhaul_dev.sample import write_bundle
from tests.support.self_signed import self_signed
from tests.unit.test_registry_rendering import HOOK, edit, of_kind

API = {"group": "glow.example.com", "version": "v1", "kind": "Glow", "name": "glows", "deploymentName": "lantern"}
SELECTOR = {"watchNamespaceSelector": {"matchLabels": {"lanterns": "enabled"}}}


@pytest.fixture
def bundle(tmp_path):
    write_bundle(tmp_path, "lantern", "1.0.0")
    return tmp_path


def render(bundle, config=None, **fields):
    return render_files(open_bundle(bundle), replace(Options("ops", config or {}, "mine").as_installed(), **fields))


def template(objects):
    return of_kind(objects, "Deployment")[0]["spec"]["template"]


def variables(objects):
    return {entry["name"]: entry["value"] for entry in template(objects)["spec"]["containers"][0].get("env", ())}


def test_users_roles_reach_the_namespaced_kinds_and_go_with_the_apis(bundle):
    objects = render(bundle)
    roles = {next(iter(o["metadata"]["labels"])).rpartition("-")[2]: o for o in objects if extra_of(o) == USER_ROLES}
    verbs = {
        level: {p.verb for p in permissions_in(role["rules"]) if p.resource == "lanterns"}
        for level, role in roles.items()
    }
    assert verbs == {"admin": {"*"}, "edit": {"create", "update", "patch", "delete"}, "view": {"get", "list", "watch"}}
    assert roles["view"]["rules"][-1]["resourceNames"] == ["lanterns.lantern.example.com"]
    assert {extra_of(obj) for obj in select_components(objects, "APIs", "mine")} == {"", USER_ROLES}
    assert {extra_of(obj) for obj in select_components(objects, "Controller", "mine")} == {"", OPERATOR_CONDITION}

    crd = bundle / "manifests/lanterns.crd.yaml"
    crd.write_text(crd.read_text().replace("Namespaced", "Cluster"))
    assert USER_ROLES not in map(extra_of, render(bundle))


def test_the_operator_may_write_its_own_condition_alone(bundle):
    objects = render(bundle)
    condition, role, binding = (obj for obj in objects if extra_of(obj) == OPERATOR_CONDITION)
    assert variables(objects) == {"OPERATOR_CONDITION_NAME": "lantern.v1.0.0"}
    assert (condition["metadata"]["name"], condition["spec"]) == ("lantern.v1.0.0", {})
    assert permissions_in(role["rules"]) == {
        Permission(verb, "operators.coreos.com", "operatorconditions", "lantern.v1.0.0")
        for verb in ("get", "update", "patch")
    }
    assert binding["subjects"] == [{"kind": "ServiceAccount", "name": "lantern", "namespace": "ops"}]
    assert without_extra(objects, OPERATOR_CONDITION) == render(bundle, operator_condition=False)
    assert objects == render(bundle)


def test_a_condition_gets_a_name_that_an_object_can_have(tmp_path):
    write_bundle(tmp_path, "lantern", "1.0.0+Build")
    assert variables(render(tmp_path))["OPERATOR_CONDITION_NAME"].startswith("lantern-v1-0-0-build-")


def test_an_installer_can_be_given_the_extras_and_openshifts_certificates(bundle):
    annotations = {"service.beta.openshift.io/serving-cert-secret-name": "metrics"}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a", "annotations": annotations}}
    (bundle / "manifests/service.yaml").write_text(dump_yaml([service]))
    objects = render(bundle)
    held = lifetime_permissions([objects])
    assert allows(held, Permission("*", "lantern.example.com", "lanterns"))
    assert allows(held, Permission("create", "operators.coreos.com", "operatorconditions", "lantern.v1.0.0", "ops"))
    assert allows(held, secret := Permission("create", "", "secrets", "metrics", "ops"))
    assert secret not in installer_needs(objects).direct


def test_an_owned_api_service_is_served_over_the_deployments_certificate(bundle):
    edit(bundle, apiservicedefinitions={"owned": [API | {"containerPort": 8443}]}, webhookdefinitions=[HOOK])
    objects = render(bundle)
    (api,), (service,) = of_kind(objects, "APIService"), of_kind(objects, "Service")
    assert api["metadata"] == {"name": "v1.glow.example.com"}
    assert api["spec"]["service"] == {"namespace": "ops", "name": service["metadata"]["name"], "port": 8443}
    assert [(port["port"], port["targetPort"]) for port in service["spec"]["ports"]] == [(443, 9443), (8443, 8443)]
    assert "apiservice-cert" in [volume["name"] for volume in template(objects)["spec"]["volumes"]]
    assert pod_needs(objects, []) == []
    bound = {(obj["roleRef"]["name"], obj["metadata"].get("namespace")) for obj in objects if "roleRef" in obj}
    assert {("system:auth-delegator", None), ("extension-apiserver-authentication-reader", "kube-system")} < bound
    assert "Glow" in [p.value.get("kind") for p in check_files(open_bundle(bundle))[1].properties]
    with pytest.raises(InputError, match="owns API services"):
        render(bundle, api_services=False)


@pytest.mark.parametrize("change", [{"deploymentName": "other"}, {"group": "apps"}, {"group": "clubhaul.dev"}])
def test_an_api_service_that_cannot_work_is_refused(bundle, change):
    edit(bundle, apiservicedefinitions={"owned": [API | change]})
    with pytest.raises(InputError, match="The API service v1"):
        check_files(open_bundle(bundle))


def test_the_clusters_proxy_yields_wholly_to_the_extensions(bundle):
    proxy = {"HTTP_PROXY": "http://proxy.example", "HTTPS_PROXY": "", "NO_PROXY": ".svc"}
    options = {"proxy": proxy, "operator_condition": False}
    assert variables(render(bundle, **options)) == {"HTTP_PROXY": "http://proxy.example", "NO_PROXY": ".svc"}
    own = {"deploymentConfig": {"env": [{"name": "HTTPS_PROXY", "value": ""}]}}
    assert variables(render(bundle, own, **options)) == {"HTTPS_PROXY": ""}


def test_pods_get_the_group_and_the_properties(bundle):
    annotations = template(render(bundle))["metadata"]["annotations"]
    package = {"type": "olm.package", "value": {"packageName": "lantern", "version": "1.0.0"}}
    assert package in json.loads(annotations["operatorframework.io/properties"])["properties"]
    assert annotations["olm.operatorGroup"] == "mine"


def authority(subject):
    key, now, name = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC), x509.Name.from_rfc4514_string(subject)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return (builder.sign(key, hashes.SHA256()).public_bytes(pem) + private).decode()


def shake_hands(served, folder):
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    server.load_cert_chain(served)
    client.load_verify_locations(capath=folder)
    client.check_hostname, up, down = False, ssl.MemoryBIO(), ssl.MemoryBIO()
    caller = client.wrap_bio(down, up)
    for side in (caller, server.wrap_bio(up, down, server_side=True)):
        with pytest.raises(ssl.SSLWantReadError):
            side.do_handshake()
    caller.do_handshake()


def test_openssl_finds_each_trusted_authority(bundle, tmp_path_factory):
    pairs = [authority(s) for s in ("CN=Works  Root+OU=IT,O=Müller AG,C=DE", f"OU={'Long ' * 40}x,DC=Example", "CN=a")]
    objects = render(bundle, trusted_ca="# Ours\r\n" + "".join([*pairs[:2], pairs[0]]).replace("\n", "\r\n"))
    (config_map,), folder = of_kind(objects, "ConfigMap"), tmp_path_factory.mktemp("trusted")
    assert len(config_map["data"]) == 2
    assert "PRIVATE" not in json.dumps(objects)
    assert variables(objects)["SSL_CERT_DIR"] == f"/etc/ssl/certs:/etc/pki/tls/certs:{FOLDER}"
    for name, text in (config_map["data"] | {f"pair-{place}": pair for place, pair in enumerate(pairs)}).items():
        (folder / name).write_text(text)
    shake_hands(folder / "pair-0", folder)
    shake_hands(folder / "pair-1", folder)
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(folder / "pair-2", folder)


def test_another_authority_restarts_the_pods_and_other_text_is_refused(bundle, tmp_path_factory):
    one, two = (self_signed(tmp_path_factory.mktemp(name), name)[0].read_text() for name in ("one", "two"))
    assert template(render(bundle, trusted_ca=one)) != template(render(bundle, trusted_ca=two))
    with pytest.raises(ConfigError, match="not certificates in PEM"):
        render(bundle, trusted_ca="/etc/ssl/ca.pem")


def test_a_selector_renders_as_the_namespaces_that_it_matches(bundle):
    edit(bundle, webhookdefinitions=[HOOK])
    assert render(bundle, SELECTOR, selected_namespaces=("b", "a")) == render(bundle, {"watchNamespaces": ["a", "b"]})
    with pytest.raises(ConfigError, match="list those namespaces as watchNamespaces"):
        render(bundle, SELECTOR)


def test_a_controller_idles_while_its_selector_matches_nothing(bundle):
    edit(bundle, webhookdefinitions=[HOOK], apiservicedefinitions={"owned": [API]})
    objects = render(bundle, SELECTOR | {"deploymentConfig": {"replicas": 3}}, selected_namespaces=())
    assert of_kind(objects, "Deployment")[0]["spec"]["replicas"] == 0
    assert template(objects)["metadata"]["annotations"]["olm.targetNamespaces"] == NO_NAMESPACE
    kinds = {obj["kind"] for obj in objects if not extra_of(obj)}
    assert not kinds & {"Role", "ClusterRole", "ValidatingWebhookConfiguration", "APIService"}


@pytest.mark.parametrize(
    ("config", "said"),
    [
        (SELECTOR | {"watchNamespace": "a"}, "Keep one"),
        ({"watchNamespaceSelector": {}}, "is empty"),
        ({"watchNamespaceSelector": {"lanterns": "enabled"}}, "unknown field `lanterns`"),
        ({"watchNamespaceSelector": {"matchLabels": {"lanterns": True}}}, "Expected `str`"),
        ({"watchNamespaceSelector": {"matchLabels": {"a,b": "c"}}}, "matchLabels"),
        ({"watchNamespaceSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}, "at least one value"),
    ],
)
def test_a_bad_selector_is_refused(config, said):
    with pytest.raises(ConfigError, match=said):
        read_config(config)


def test_the_suggested_namespace_gives_only_labels_and_annotations(bundle):
    assert suggested_namespace(open_bundle(bundle), "ops")["metadata"] == {"name": "ops"}
    path = bundle / "manifests/lantern.clusterserviceversion.yaml"
    csv = yaml.safe_load(path.read_text())
    labels = {"monitored": True, "kubernetes.io/metadata.name": "theirs"}
    suggested = {"metadata": {"name": "theirs", "labels": labels, "finalizers": ["a"]}, "spec": {"finalizers": ["b"]}}
    csv["metadata"]["annotations"]["operatorframework.io/suggested-namespace-template"] = json.dumps(suggested)
    path.write_text(dump_yaml([csv]))
    assert suggested_namespace(open_bundle(bundle), "ops") == {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": "ops", "labels": {"monitored": "true"}},
    }
