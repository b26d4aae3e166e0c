"""Many sample extensions beside the community catalog, for the benchmarks of a whole installation."""

import time

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.documents import at
from clubhaul.kube import Informer, Ref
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


def install(stack, packages, **spec):
    stack.apply(Ref("v1", "Namespace", "fleet").stub())
    for package in packages:
        stack.extension(package, namespace="fleet", **spec)


def wait_all(stack, packages, version, condition="Ready", kind=None):
    def has_arrived(found):
        holds = {each["type"] for each in at(found, "status", "conditions") or () if each["status"] == "True"}
        return condition in holds and at(found, "status", "install", "bundle", "version") == version

    until(stack, kind or Ref.to(ClusterExtension), packages, has_arrived)


def until(stack, kind, names, test):
    """By a watch, so that waiting costs the API server little. It is of one object if there is only one."""
    ref = kind._replace(name=names[0].rpartition("/")[2]) if len(names) == 1 else kind
    informer, deadline = Informer(stack.kube, ref, lambda found: bool(test(found)), lambda *_: None), time.time() + 3600
    with stack.in_background(informer.run()):
        while late := [name for name in names if not informer.items.get(name)]:
            assert time.time() < deadline, f"{late[0]} is late"
            time.sleep(0.02 + len(names) / 2000)


def seconds_of(processes):
    return sum(sum(process.find().cpu_times()[:4]) for process in processes)


def settle(processes, share=0.03, seconds=3):
    """Until they take less than that share of one core."""
    while True:
        before = seconds_of(processes)
        time.sleep(seconds)
        if seconds_of(processes) - before < share * seconds:
            return
