"""The chart on a real API server. No pod runs here; `make test-pods` does that."""

import asyncio
import json
import shutil
import socket
import ssl
import urllib.request
from contextlib import contextmanager, suppress
from http.client import HTTPException
from itertools import product

import nats.errors
import pytest

from clubhaul.api import ClusterExtension
from clubhaul.api.definitions import definitions
from clubhaul.api.names import OLM
from clubhaul.bus import Bus, BusSettings
from clubhaul.kube import Ref
from clubhaul_dev.layout import SERVICES, SYSTEM_NAMESPACE
from tests.support import argo
from tests.support.chart import CHART, PRIVATE, bare_cluster, render, rendered
from tests.support.chart_nats import chart_nats
from tests.support.waiting import eventually

OURS = ("-n", SYSTEM_NAMESPACE)
POLICIES = "validatingadmissionpolicybindings,validatingadmissionpolicies"
SOURCE = {"sourceType": "Catalog", "catalog": {"packageName": "lantern"}}
LIST = {
    "catalogs": [{"name": "sample", "spec": {"source": {"type": "Image", "image": {"ref": "registry.example/c:1"}}}}],
    "extensions": [
        {
            "name": "lantern",
            "namespaceLabels": {"team": "lights"},
            "spec": {"namespace": "lights", "serviceAccount": {"name": "installer"}, "source": SOURCE},
        }
    ],
}


@contextmanager
def restricted_cluster(folder):
    with bare_cluster(folder) as cluster:
        levels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        cluster.apply(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": SYSTEM_NAMESPACE, "labels": levels}}
        )
        yield cluster


@pytest.fixture
def empty(tmp_path):
    with restricted_cluster(tmp_path) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with restricted_cluster(tmp_path_factory.mktemp("bare")) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared):
    """With the chart's defaults, whatever another test has installed."""
    shared.install({})
    return shared


def may(cluster, service, *action):
    account = f"--as=system:serviceaccount:{SYSTEM_NAMESPACE}:clubhaul-{service}"
    return cluster.kubectl("auth", "can-i", account, *action, expect=None).returncode == 0


def passwords(cluster):
    secrets = cluster.get("secrets", "-A", "-l", "app.kubernetes.io/name=clubhaul")["items"]
    return {(secret["metadata"]["namespace"], secret["metadata"]["name"]): secret["data"] for secret in secrets}


def test_the_chart_and_the_doctor_refuse_where_olm_v1_is(empty):
    assert "Missing: clustercatalogs" in empty.clubhaul("doctor", expect=1).stdout
    theirs = definitions()[1]
    theirs["metadata"]["labels"] = {"app.kubernetes.io/part-of": "olm"}
    empty.apply(theirs)
    assert "api: Own" in empty.install({}, expect=1).stderr
    assert "api: Own" in empty.clubhaul("doctor", expect=1).stdout
    beside = empty.install({"api": "Own"}, "--dry-run=server").stdout
    assert "name: extensions.clubhaul.dev" in beside
    assert f"name: {theirs['metadata']['name']}" not in beside
    empty.kubectl("delete", "crd", theirs["metadata"]["name"])


def test_it_installs_with_only_an_image_and_keeps_to_restricted_pod_security(empty):
    assert "PodSecurity" not in empty.install({}).stderr
    assert len(empty.get("deployments", *OURS)["items"]) == 4
    findings = json.loads(empty.clubhaul("doctor", "-o", "json", expect=1).stdout)["findings"]
    states = {finding["check"]: finding["state"] for finding in findings}
    assert (states["crds"], states["admission"], states["applier"], states["nats"]) == ("ok", "ok", "fault", "fault")


def test_each_account_has_only_its_own_rights(cluster):
    eventually(lambda: may(cluster, "applier", "create", "clusterroles"))
    assert may(cluster, "unpacker", "get", "secrets", *OURS)
    assert not may(cluster, "unpacker", "get", "secrets", "-n", "default")
    assert not may(cluster, "unpacker", "patch", "clusterextensions", "--subresource=status")
    assert not may(cluster, "resolver", "get", "secrets", *OURS)
    assert not may(cluster, "catalog-watcher", "patch", "leases/clubhaul-applier", *OURS)


def test_the_passwords_are_made_in_the_cluster_where_a_service_reads_only_its_own(cluster):
    cluster.make_passwords()
    found = passwords(cluster)
    assert {name for namespace, name in found if namespace != PRIVATE} == {
        "clubhaul-nats-certificate",
        "clubhaul-nats-hashes",
        "clubhaul-nats-reader",
    }
    assert len({data["password"] for data in found.values() if "password" in data}) == 6
    # The applier is left out: it may act as any account.
    for service in SERVICES[:3]:
        names = [*(name for namespace, name in found if namespace == PRIVATE), "clubhaul-audit-key"]
        readable = {name for name in names if may(cluster, service, "get", f"secrets/{name}", "-n", PRIVATE)}
        assert readable == {f"clubhaul-nats-{service}", *["clubhaul-audit-key"] * (service == "resolver")}
        assert not may(cluster, service, "list", "secrets", "-n", PRIVATE)


def test_the_local_etcd_takes_only_those_who_can_read_its_key(cluster):
    tls = ssl.create_default_context()
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))
    for scheme, port in product(("http", "https"), ("etcd", "etcd-peer")):
        with pytest.raises((OSError, HTTPException)):
            opener.open(f"{scheme}://{cluster.layout.address(port)}/version").close()
    assert (cluster.folder / "etcd-tls.key").stat().st_mode & 0o077 == 0


def test_an_upgrade_keeps_the_passwords_and_brings_new_crds(cluster, tmp_path):
    cluster.make_passwords()
    before = passwords(cluster)
    crds = shutil.copytree(CHART, tmp_path / "chart") / "generated/crds.yaml"
    crds.write_text(crds.read_text().replace("singular: bundle\n", "singular: bundle\n      shortNames: [newer]\n"))
    cluster.helm("upgrade", "clubhaul", tmp_path / "chart", values={"requireServiceAccount": True, "replicas": 2})
    assert "Every user has a password" in cluster.make_passwords().stdout
    assert passwords(cluster) == before
    assert cluster.get("crd", "bundles.clubhaul.dev")["spec"]["names"]["shortNames"] == ["newer"]
    eventually(lambda: not may(cluster, "applier", "create", "clusterroles"))


def test_an_upgrade_that_changes_the_number_of_nats_nodes_is_refused(cluster):
    assert "clubhaul audit export" in cluster.install({"nats": {"replicas": 3}}, expect=1).stderr
    assert cluster.get("statefulset", "clubhaul-nats", *OURS)["spec"]["replicas"] == 1


def test_an_upgrade_that_changes_the_api_is_refused(cluster):
    assert "installed here with api: OLM" in cluster.install({"api": "Own"}, expect=1).stderr


def test_the_bootstrap_account_can_apply_and_change_the_list(cluster):
    def bootstrap(values, expect=0):
        objects = render(**values)
        cluster.apply(*(obj for (_, name), obj in objects.items() if name == "clubhaul-bootstrap"))
        return cluster.run_job(objects["Job", "clubhaul-bootstrap"], expect=expect)

    def with_spec(**more):
        (entry,) = LIST["extensions"]
        return LIST | {"extensions": [entry | {"spec": entry["spec"] | more}]}

    assert "ClusterExtension lantern cannot be applied" in bootstrap(with_spec(pasued=True), expect=2).stderr
    assert "lights" not in cluster.kubectl("get", "namespaces").stdout
    bootstrap(LIST)
    bootstrap(with_spec(paused=True))
    assert cluster.get("clusterextension", "lantern")["spec"]["paused"]
    assert cluster.get("namespace", "lights")["metadata"]["labels"]["team"] == "lights"
    bootstrap({"extensions": [{"name": "wide", "spec": {"namespace": "lights", "source": SOURCE}}]})


def test_crds_and_extensions_survive_removal_and_a_new_install(cluster):
    cluster.apply(Ref.to(ClusterExtension, "kept").stub() | {"spec": {"namespace": "kept", "source": SOURCE}})
    uid = cluster.get("clusterextension", "kept")["metadata"]["uid"]
    policies = cluster.get(POLICIES)["items"]
    cluster.helm("uninstall", "clubhaul")
    assert not cluster.get("deployments", *OURS)["items"]
    assert cluster.get(POLICIES)["items"] == policies
    assert len(policies) == 10
    for obj in (*policies, *cluster.get("crds")["items"], cluster.get("namespace", PRIVATE)):
        annotations = obj["metadata"]["annotations"]
        assert annotations["argocd.argoproj.io/sync-options"] == "Prune=false,Delete=false"
        assert annotations["kustomize.toolkit.fluxcd.io/prune"] == "disabled"
    cluster.install({"allInOne": True})
    assert cluster.get("clusterextension", "kept")["metadata"]["uid"] == uid


def test_deleting_the_rendered_chart_leaves_the_crds_and_the_namespaces(empty):
    def delete(*what, **options):
        return empty.kubectl("delete", "--wait=false", *what, expect=None, **options).stderr

    empty.apply(*(objects := rendered({})))
    advice = eventually(lambda: delete("namespace", SYSTEM_NAMESPACE, "--dry-run=server"))
    assert f"kubectl delete {POLICIES} -l app.kubernetes.io/part-of=clubhaul" in advice
    delete("-f", "-", input=argo.as_list(objects))
    kept = [*empty.get("crds")["items"], empty.get("namespace", PRIVATE)]
    assert [obj["metadata"].get("deletionTimestamp") for obj in kept] == [None] * 6


def test_a_policy_that_outlives_its_crd_denies_nothing(empty):
    def deletes(*what):
        return empty.kubectl("delete", *what, *OURS, "--dry-run=server", expect=None).returncode == 0

    policies = [obj for obj in rendered({}) if obj["kind"].startswith("Validating")]
    empty.kubectl("create", "configmap", "any", *OURS)
    empty.apply(*policies)
    # The last policy is in force, so the earlier ones are.
    eventually(lambda: not deletes("namespace", SYSTEM_NAMESPACE))
    assert deletes("configmap", "any")


def test_nats_speaks_only_tls_under_a_certificate_that_can_be_renewed(cluster, tmp_path):
    async def connect(user, **settings):
        login = cluster.secret(f"clubhaul-nats-{user}", PRIVATE)
        given = BusSettings(nats_user=user, nats_password=login["password"], **settings)
        async with Bus.connect(given, tls_hostname=f"clubhaul-nats.{SYSTEM_NAMESPACE}.svc") as bus:
            await bus.ensure()

    cluster.make_passwords()
    _, env = cluster.as_pod(cluster.get("deployment", "clubhaul-applier", *OURS))
    assert env["CLUBHAUL_NATS_URL"].startswith("tls://")
    first = cluster.secret("clubhaul-nats-certificate")
    cluster.kubectl("delete", "secret", "clubhaul-nats-certificate", *OURS)
    cluster.make_passwords()
    assert cluster.secret("clubhaul-nats-certificate")["tls.key"] != first["tls.key"]
    assert cluster.secret("clubhaul-nats-reader")["ca.crt"] == first["ca.crt"]
    with chart_nats(cluster, tmp_path) as (port,):
        url = f"tls://127.0.0.1:{port}"
        asyncio.run(connect("applier", nats_url=url, nats_ca_file=env["CLUBHAUL_NATS_CA_FILE"]))
        with socket.create_connection(("127.0.0.1", port)) as plain, plain.makefile() as lines:
            assert json.loads(lines.readline().removeprefix("INFO"))["tls_required"]


@pytest.mark.slow
def test_three_nats_nodes_start_one_by_one_and_trust_each_other(empty, tmp_path):
    async def replicate(port):
        admin = empty.secret("clubhaul-nats-admin", PRIVATE)
        (ca := tmp_path / "ca.crt").write_text(admin["ca.crt"])
        url = f"tls://admin:{admin['password']}@127.0.0.1:{port}"
        async with Bus.connect(BusSettings(nats_url=url, nats_ca_file=ca, nats_replicas=3)) as bus:
            with suppress(nats.errors.Error):
                return not await bus.ensure()

    empty.install({"nats": {"replicas": 3}})
    empty.make_passwords()
    with chart_nats(empty, tmp_path) as ports:
        eventually(lambda: asyncio.run(replicate(ports[0])))


def test_argo_cd_needs_no_secret_and_a_second_sync_changes_nothing(empty):
    def state(objects):
        live = empty.kubectl("get", "-f", "-", "-o", "json", input=argo.as_list(objects)).stdout
        made = empty.get("secrets,clusterextensions,clustercatalogs", "-A")["items"]
        return {str(Ref.of(obj)): obj["metadata"]["resourceVersion"] for obj in (*json.loads(live)["items"], *made)}

    values = LIST | {"nats": {"replicas": 3}}
    first = argo.sync(empty, values)
    # As the services would. Until then the API server has not stored the default status, and any update stores it.
    for name in ("clusterextension/lantern", "clustercatalog/sample"):
        empty.kubectl("patch", name, "--subresource=status", "--type=merge", '-p={"status":{"observedGeneration":1}}')
    before = state(first)
    assert len(passwords(empty)) == 10
    assert argo.sync(empty, values) == first
    assert state(first) == before


@pytest.mark.slow
def test_the_api_can_change_once_the_former_crds_are_gone(cluster):
    policies = "validatingadmissionpolicybindings,validatingadmissionpolicies"
    cluster.kubectl("delete", policies, "-l", "app.kubernetes.io/part-of=clubhaul")
    eventually(lambda: cluster.kubectl("delete", "crd", OLM.catalog.crd, expect=None).returncode == 0)
    cluster.kubectl("delete", "crd", OLM.extension.crd)
    cluster.install({"api": "Own"})
    assert "ok       admission" in cluster.clubhaul("doctor", expect=1).stdout
    eventually(lambda: may(cluster, "resolver", "create", "extensions.clubhaul.dev"))
    assert "installed here with api: Own" in cluster.install({}, expect=1).stderr
