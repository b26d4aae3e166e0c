"""Many sample extensions beside the community catalog, for the benchmarks of a whole installation."""

import time

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.kube import Ref
from tests.support.data import real_data
from tests.support.stack import CONFIGS_LABEL

# The defaults, where the test fixture has other values.
AS_SHIPPED = {"max_retry_seconds": 60, "lease_seconds": 30, "restricted": False}


def load_community(stack, name="community"):
    ref = stack.push(
        real_data() / "community",
        "registry.example/bench/community:latest",
        prefix="configs/",
        labels={CONFIGS_LABEL: "/configs"},
    )
    stack.apply_catalog(name, ref)
    stack.wait_for(ClusterCatalog, name, "Serving", status="True", seconds=600)


def offer(stack, count, *versions):
    packages = [f"op{number:03}" for number in range(count)]
    stack.publish("fleet", [blob for package in packages for blob in stack.push_sample(package, *versions)])
    return packages


def install(stack, packages):
    stack.apply(Ref("v1", "Namespace", "fleet").stub())
    for package in packages:
        stack.extension(package, namespace="fleet")


def wait_all(stack, packages, version):
    # One at a time, so that waiting costs the API server the same for any number.
    for package in packages:
        deadline = time.monotonic() + 3600
        while not _ready(stack.read(ClusterExtension, package).status, version):
            assert time.monotonic() < deadline, f"{package} did not reach {version}"
            time.sleep(0.5)


def _ready(status, version):
    return status.is_true("Ready") and status.install.bundle.version == version
