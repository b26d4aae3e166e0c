"""What `helm upgrade` from 0.1.0's chart does to passwords that others know. tests/pods runs the usual upgrade."""

import pytest

from clubhaul.kube import Ref
from clubhaul_dev.layout import SYSTEM_NAMESPACE
from tests.support.chart import CHART, PRIVATE, bare_cluster
from tests.support.earlier import unpack_release

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(tmp_path):
    with bare_cluster(tmp_path) as cluster:
        cluster.earlier = unpack_release(tmp_path / "earlier") / "deploy/helm"
        yield cluster


def test_an_external_nats_keeps_knowing_the_passwords(cluster):
    cluster.install({"nats": {"url": "nats://nats.example:4222"}}, chart=cluster.earlier)
    before = {user: cluster.secret(f"clubhaul-nats-{user}") for user in ("applier", "admin", "reader")}
    for flag in ("--reuse-values", "--reset-then-reuse-values"):
        cluster.helm("upgrade", "clubhaul", CHART, flag)
        cluster.make_passwords()
        for user, secret in before.items():
            assert cluster.secret(f"clubhaul-nats-{user}", SYSTEM_NAMESPACE if user == "reader" else PRIVATE) == secret
    assert "nats-applier" not in cluster.kubectl("get", "secrets", "-n", SYSTEM_NAMESPACE).stdout


def test_an_admins_own_secrets_stay_in_use(cluster):
    cluster.install({"nats": {"createSecrets": False}}, chart=cluster.earlier)
    login = {"user": "applier", "password": "mine"}
    cluster.apply(Ref("v1", "Secret", "clubhaul-nats-applier", SYSTEM_NAMESPACE).stub() | {"stringData": login})
    cluster.helm("upgrade", "clubhaul", CHART, "--reuse-values")
    assert cluster.secret("clubhaul-nats-applier") == login
    for workload in ("deployment/clubhaul-applier", "statefulset/clubhaul-nats"):
        (container,) = cluster.get(workload, "-n", SYSTEM_NAMESPACE)["spec"]["template"]["spec"]["containers"]
        sources = [variable.get("valueFrom") for variable in container["env"]]
        assert {"secretKeyRef": {"name": "clubhaul-nats-applier", "key": "password"}} in sources


@pytest.mark.parametrize("commit", ["f9c87cd", "9c37d68"], ids=["0.1.0", "0.2.0"])
def test_an_upgrade_with_the_earlier_values_brings_tls_and_keeps_the_policies(cluster, tmp_path, commit):
    cluster.install({}, chart=unpack_release(tmp_path / commit, commit) / "deploy/helm")
    for flag in ("--reuse-values", "--reset-then-reuse-values"):
        cluster.helm("upgrade", "clubhaul", CHART, flag)
        cluster.make_passwords()
        assert cluster.secret("clubhaul-nats-reader")["ca.crt"] == cluster.secret("clubhaul-nats-certificate")["ca.crt"]
    cluster.helm("uninstall", "clubhaul")
    assert cluster.get("validatingadmissionpolicybinding", "clubhaul-impersonation")
