import os
from importlib.metadata import version
from pathlib import Path

import pytest

from clubhaul_dev.layout import SYSTEM_NAMESPACE
from tests.pods import images
from tests.pods.cluster import NATS, PAUSE, real_cluster
from tests.support.chart import IMAGE


@pytest.fixture(scope="module")
def node():
    return Path(os.environ["NODE_FOLDER"])


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, node):
    with real_cluster(tmp_path_factory.mktemp("cluster"), node) as cluster:
        for name, ref in {"sleeper": PAUSE, "nats": NATS, "clubhaul": f"{IMAGE}:{version('clubhaul')}"}.items():
            images.push(name, cluster.registry, ref)
        try:
            yield cluster
        finally:
            for kind in ("pods", "clusterextensions"):
                state = cluster.kubectl("describe", kind, "-A", expect=None)
                (cluster.folder / f"last-{kind}.txt").write_text(state.stdout)
            ours = ("-n", SYSTEM_NAMESPACE, "-l", "app.kubernetes.io/name=clubhaul")
            logs = cluster.kubectl("logs", *ours, "--tail=200", "--prefix", expect=None)
            (cluster.folder / "pods.log").write_text(logs.stdout)
