"""`helm upgrade` from 0.1.0 with operators installed, and then the manual's way to move the history to a new NATS."""

import pytest

from clubhaul_dev.layout import SYSTEM_NAMESPACE
from tests.pods import images
from tests.pods.cluster import NATS, provide_volumes
from tests.pods.steps import WAIT, chart_values, history, offer, processes, wait_ready, wait_well
from tests.support.chart import CHART, IMAGE, PRIVATE

EARLIER_NATS = "registry.example/test/nats:earlier"


@pytest.fixture(scope="module", autouse=True)
def _earlier_release(cluster, node):
    images.push("earlier", cluster.registry, f"{IMAGE}:0.1.0")
    images.push("earlier-nats", cluster.registry, EARLIER_NATS)
    provide_volumes(cluster, node, 4)
    offer(cluster, "1.0.0")
    values = chart_values(cluster, "lantern", minutes=10, image=EARLIER_NATS)
    cluster.install(values, *WAIT, chart=images.EARLIER / "deploy/helm")
    wait_ready(cluster, "lantern", "1.0.0")


def upgrade(cluster, *flags):
    cluster.helm("upgrade", "clubhaul", CHART, *flags, *WAIT)


def test_the_upgrade_restarts_no_operator_and_keeps_the_history(cluster):
    operators, recorded = processes(cluster, "lantern"), history(cluster)
    reader, applier = (cluster.secret(f"clubhaul-nats-{user}") for user in ("reader", "applier"))
    upgrade(cluster, "--reset-then-reuse-values", f"--set=nats.image={NATS}")
    wait_well(cluster)
    assert "0.1.0" not in cluster.kubectl("get", "deployments", "-n", SYSTEM_NAMESPACE, "-o", "wide").stdout
    assert processes(cluster, "lantern") == operators
    assert history(cluster)[: len(recorded)] == recorded
    assert cluster.secret("clubhaul-nats-reader") == reader
    assert cluster.secret("clubhaul-nats-applier", PRIVATE) != applier
    assert "nats-applier" not in cluster.kubectl("get", "secrets", "-n", SYSTEM_NAMESPACE).stdout
    offer(cluster, "1.0.0", "1.1.0")
    wait_ready(cluster, "lantern", "1.1.0")
    for command in ("verify", "replay"):
        cluster.clubhaul("audit", command)


def test_an_export_restores_the_history_into_three_new_nodes(cluster, tmp_path):
    upgrade(cluster, "--reuse-values", "--set=replicas=0")
    cluster.clubhaul("audit", "export", tmp_path / "history.zip")
    recorded = history(cluster)
    nats = "app.kubernetes.io/name=clubhaul,app.kubernetes.io/component=nats"
    cluster.kubectl("delete", "statefulset,pvc", "--namespace", SYSTEM_NAMESPACE, "-l", nats)
    upgrade(cluster, "--reuse-values", "--set=nats.replicas=3")
    cluster.clubhaul("audit", "import", tmp_path / "history.zip")
    upgrade(cluster, "--reuse-values", "--set=replicas=1")
    offer(cluster, "1.0.0", "1.1.0", "1.2.1")
    wait_ready(cluster, "lantern", "1.2.1")
    assert history(cluster)[: len(recorded)] == recorded
    for command in ("verify", "replay"):
        cluster.clubhaul("audit", command)
