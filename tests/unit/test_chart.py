"""The chart and the compose file, as far as they can be checked without a server."""

import json

import pytest
import yaml
from yarl import URL

from clubhaul.addresses import proxy_for
from clubhaul.api.definitions import definitions
from clubhaul.api.names import APIS
from clubhaul_cli.conda import conda_programs
from clubhaul_cli.services import SERVICES
from clubhaul_dev.chart import chart_files
from clubhaul_dev.reference import settings_of, variables
from clubhaul_forwarder.config import ForwarderSettings
from tests.support.chart import CHART, helm, render, rendered
from tests.support.data import ROOT
from tests.support.programs import clubhaul, run

EVERYTHING = {
    "replicas": 2,
    "requireServiceAccount": True,
    "adoption": {"all": True},
    "sources": {
        "pullSecret": "pull",
        "caConfigMap": "authorities",
        "mirrors": {"a.example": "b.example/a", "c.example/team": "b.example/c"},
        "plainHttpRegistries": ["b.example"],
        "blockedNetworks": ["10.0.0.0/8"],
        "proxy": {"url": "http://proxy.example:3128", "bypass": [".example"]},
    },
    "operators": {"caConfigMap": "roots", "proxy": {"url": "http://proxy.example:3128", "bypass": ["a", "b"]}},
    "catalogServer": {"tlsSecret": "catalogs"},
    "nats": {"replicas": 3, "tlsSecret": "nats"},
    "monitoring": {"otlpEndpoint": "http://collector.example:4318", "prometheusOperator": True},
    "env": {"CLUBHAUL_HISTORY_MAX_BYTES": 4294967296},
}


def container(obj):
    return obj["spec"]["template"]["spec"]["containers"][0]


def environment(obj):
    return {variable["name"]: variable.get("value", "filled-in") for variable in container(obj)["env"]}


def read_settings(service, given, monkeypatch):
    """Load a service's settings from these variables alone, and refuse any that it would not read."""
    kinds = {kind for name in (SERVICES if service == "all" else [service]) for kind in settings_of(name)}
    assert {name for name in given if name.startswith("CLUBHAUL_")} <= {n for kind in kinds for n in variables(kind)}
    with monkeypatch.context() as patch:
        for name, value in given.items():
            patch.setenv(name, value)
        return {name: value for kind in kinds for name, value in kind()}


def test_generated_files_match_the_code():
    generated = {CHART / name: text for name, text in chart_files(CHART).items()}
    assert [path.name for path, text in generated.items() if path.read_text() != text] == [], "run `make generate`"


def test_the_forwarder_runs_apart_and_only_when_it_is_configured():
    assert not [name for _, name in render() if "forwarder" in name]
    objects = render(allInOne=True, forwarder={"configSecret": "sinks", "volumeClaim": "archives"})
    pod = objects["Deployment", "clubhaul-forwarder"]["spec"]["template"]["spec"]
    mounts = {mount["mountPath"] for mount in pod["containers"][0]["volumeMounts"]}
    assert mounts >= {"/archives", str(ForwarderSettings().forwarder_config.parent)}
    assert objects["RoleBinding", "clubhaul-forwarder"]["subjects"][0]["name"] == pod["serviceAccountName"]


def test_the_chart_has_the_version_of_the_code():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert clubhaul("--version").stdout.split()[1] == chart["version"] == chart["appVersion"]


@pytest.mark.parametrize("values", [{}, EVERYTHING, {"allInOne": True, "hostNetwork": True}])
def test_helm_lint(values):
    helm("lint", "--strict", CHART, values=values)


@pytest.mark.parametrize("all_in_one", [False, True])
def test_every_variable_is_a_setting_of_its_service(all_in_one, monkeypatch):
    objects, read = render(**EVERYTHING, allInOne=all_in_one), {}
    deployments = [obj for (kind, _), obj in objects.items() if kind == "Deployment"]
    assert {tuple(container(d)["args"]) for d in deployments} == {
        ("serve", s) for s in (["all"] if all_in_one else SERVICES)
    }
    for deployment in deployments:
        read |= read_settings(container(deployment)["args"][1], environment(deployment), monkeypatch)
    assert read["registry_mirrors"] == EVERYTHING["sources"]["mirrors"]
    assert (read["history_max_bytes"], read["nats_replicas"], read["require_service_account"]) == (2**32, 3, True)
    assert read["content_max_bytes"] == 7 * 2**30 * 9 // 10 - 2**32
    assert (read["operator_no_proxy"], str(read["operator_ca_file"])) == ("a,b", "/etc/clubhaul/operators/ca.crt")
    assert read["catalog_url"] == "https://clubhaul-catalogs.clubhaul-system.svc"


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"image": {"repository": ""}}, "make push-image"),
        ({"allinone": True}, "allinone"),
        ({"nats": {"replicas": 2}}, "replicas"),
        ({"nats": {"url": "nats://user:password@nats.example"}}, "url"),
        ({"extensions": [{"name": "a", "spec": {"source": {}}}]}, "namespace"),
        ({"hostNetwork": True, "replicas": 2}, "set nats.url"),
    ],
)
def test_bad_values_are_refused(values, complaint):
    assert complaint in helm("template", CHART, values=values, expect=1).stderr


def test_an_external_nats_gets_users_and_no_pods():
    objects = render(nats={"url": "nats://nats.example:4222"})
    assert not [key for key in objects if key[1] == "clubhaul-nats" and key[0] != "ConfigMap"]
    (job,) = (obj for (kind, _), obj in objects.items() if kind == "Job")
    assert container(job)["args"][-2:] == ["--url", "nats://nats.example:4222"]
    assert environment(objects["Deployment", "clubhaul-applier"])["CLUBHAUL_NATS_URL"] == "nats://nats.example:4222"


def test_without_a_cluster_to_ask_the_served_apis_show_olm_v1():
    """Argo CD renders so."""
    theirs = "--api-versions=olm.operatorframework.io/v1/ClusterExtension"
    bundles, own = (f"--api-versions=clubhaul.dev/v1alpha1/{kind}" for kind in ("Bundle", "Extension"))
    assert "api: Own" in helm("template", CHART, theirs, values={}, expect=1).stderr
    helm("template", CHART, theirs, bundles, values={})
    assert "with api: OLM" in helm("template", CHART, theirs, bundles, values={"api": "Own"}, expect=1).stderr
    helm("template", CHART, theirs, bundles, own, values={"api": "Own"})
    assert "Own" in helm("template", CHART, theirs, bundles, own, values={}, expect=1).stderr


@pytest.mark.parametrize("api", APIS, ids=lambda api: api.name)
def test_the_value_api_names_the_kinds_everywhere(api):
    objects = rendered(EVERYTHING | {"api": api.name})
    crds = [obj["spec"] for obj in objects if obj["kind"] == "CustomResourceDefinition"]
    assert crds == [crd["spec"] for crd in definitions(api)]
    assert "api_" not in json.dumps(objects).lower()
    writable = [r for obj in objects for r in obj.get("rules") or () if "create" in r["verbs"]]
    groups = {group for rule in writable if "extensions" in str(rule["resources"]) for group in rule["apiGroups"]}
    assert groups == {api.extension.group}
    for obj in (obj for obj in objects if obj["kind"] == "Deployment"):
        assert environment(obj)["CLUBHAUL_API"] == api.name


def test_images_name_their_registry_and_services_are_reached_without_the_proxy(monkeypatch):
    objects = render(**EVERYTHING)
    composed = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"].values()
    images = [container(objects["StatefulSet", "clubhaul-nats"]), *(s for s in composed if "build" not in s)]
    assert {image["image"].partition("/")[0] for image in images} == {"docker.io"}
    for name in ("HTTPS_PROXY", "NO_PROXY"):
        monkeypatch.setenv(name.lower(), environment(objects["Deployment", "clubhaul-unpacker"])[name])
    proxied = [host for host in ("a.b.svc", "a.b.svc.cluster.local", "a.test") if proxy_for(URL(f"https://{host}"))]
    assert proxied == ["a.test"]


@pytest.mark.parametrize("values", [{}, EVERYTHING | {"allInOne": True}])
def test_it_renders_the_same_each_time_and_holds_no_secret(values):
    assert (objects := rendered(values)) == rendered(values)
    assert "Secret" not in {obj["kind"] for obj in objects}


def test_an_admins_own_secrets_reach_nats_and_the_services():
    objects = render(nats={"createSecrets": False, "replicas": 3})
    (job,) = (obj for (kind, _), obj in objects.items() if kind == "Job")
    assert all(argument.startswith("--host=") for argument in container(job)["args"][3:])
    assert "Job" not in {kind for kind, _ in render(nats={"createSecrets": False, "tlsSecret": "own"})}

    def secrets(obj):
        found = [variable.get("valueFrom", {}).get("secretKeyRef") for variable in container(obj)["env"]]
        return {(ref["name"].removeprefix("clubhaul-nats-"), ref["key"]) for ref in found if ref}

    users = (*SERVICES, "reader", "admin", "route")
    assert secrets(objects["StatefulSet", "clubhaul-nats"]) >= {(user, "password") for user in users}
    assert secrets(objects["Deployment", "clubhaul-resolver"]) == {("resolver", "user"), ("resolver", "password")}
    assert "CLUBHAUL_NATS_SECRET" not in environment(objects["Deployment", "clubhaul-resolver"])


def test_on_openshift_no_pod_names_an_id_unless_the_admin_does():
    def contexts(values, *flags):
        pods = [o["spec"]["template"]["spec"] for o in rendered(values, *flags) if "template" in o.get("spec", ())]
        return [pod["securityContext"] for pod in pods]

    openshift, restricted = "--api-versions=security.openshift.io/v1", {"seccompProfile": {"type": "RuntimeDefault"}}
    assert contexts({}, openshift) == [restricted | {"runAsNonRoot": True}] * len(contexts({}))
    assert {context["runAsUser"] for context in contexts({})} == {10001}
    assert contexts({"podSecurityContext": {"runAsUser": 1000680000}}, openshift)[0]["runAsUser"] == 1000680000


def test_budgets_guard_only_what_has_replicas():
    assert not [key for key in render() if key[0] == "PodDisruptionBudget"]
    assert len([key for key in render(**EVERYTHING) if key[0] == "PodDisruptionBudget"]) == 5


def test_compose_is_valid_and_matches_the_settings(monkeypatch):
    compose = conda_programs("docker-compose", "docker-compose") / "docker-compose"
    services = json.loads(run(compose, "--file", ROOT / "docker-compose.yml", "config", "--format=json").stdout)[
        "services"
    ]
    assert set(services) == {*SERVICES, "nats", "registry", "kubernetes", "traces"}
    for name, service in services.items():
        assert service["healthcheck"]["test"]
        assert {port["host_ip"] for port in service.get("ports", ())} <= {"127.0.0.1"}
        assert all((ROOT / v["source"]).exists() for v in service.get("volumes", ()) if v["type"] == "bind")
        if name in SERVICES:
            assert service["command"] == ["serve", name]
            assert read_settings(name, service["environment"], monkeypatch)["health_address"]
        else:
            assert service["image"].partition(":")[2].count(".") == 2, "pin the image"
    assert len({services[name]["environment"]["CLUBHAUL_HEALTH_ADDRESS"] for name in SERVICES}) == 4
