"""What the commands say of a cluster to someone with few rights, and what its history says of it."""

import json

import pytest

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.kube.audit import AnchorStore
from tests.support.least_privilege import write_kubeconfig
from tests.support.programs import clubhaul
from tests.support.releases import Releases
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("outages")


def test_health_is_unknown_to_whoever_may_not_read_the_leases(stack):
    def ready():
        told = json.loads(clubhaul("status", "tallow", "-o", "json", env=env).stdout)
        return told["extensions"][0]["ready"], "unknown" in [concern["kind"] for concern in told["attention"]]

    Releases(stack, "tallow").add("1.0.0").publish()
    stack.clubhaul("install", "tallow/tallow/stable@1.0.0")
    assert stack.read(ClusterExtension, "tallow").spec.source.catalog.selector
    namespace, account = ("-n", "clubhaul-system"), "--serviceaccount=clubhaul-system:viewer"
    stack.kubectl("create", "serviceaccount", "viewer", *namespace)
    stack.kubectl("create", "clusterrole", "viewer", "--verb=get,list", "--resource=clusterextensions,clustercatalogs")
    stack.kubectl("create", "clusterrolebinding", "viewer", "--clusterrole=viewer", account)
    stack.run(write_kubeconfig(stack.kube, stack.folder, "viewer", "viewer"))
    env = {"KUBECONFIG": str(stack.folder / "viewer.kubeconfig")}
    assert ready() == (None, True)
    stack.kubectl("create", "rolebinding", "viewer", "--role=clubhaul-auditor", account, *namespace)
    eventually(lambda: ready() == (True, False))


@pytest.mark.slow
def test_the_chain_goes_on_when_an_older_anchor_comes_back_under_a_running_resolver(stack):
    def faults():
        told = json.loads(stack.clubhaul("audit", "verify", "-o", "json", expect=None).stdout)
        return [finding["id"] for finding in told["findings"] if finding["fault"]]

    wax, anchors = Releases(stack, "wax").add("1.0.0").publish(), AnchorStore(stack.kube, "clubhaul-system")
    before, older = faults(), stack.run(anchors.read())
    wax.install("1.0.0")
    # This waits until the last event is signed, so that nothing else writes the anchor.
    assert faults() == before
    stack.run(anchors.read())
    stack.run(anchors.write(older))
    wax.add("1.1.0").publish()
    stack.wait_ready("wax", "1.1.0")
    (restored,) = stack.events("cluster", "cluster.restored")
    assert (restored.data["decisions"] > 0, faults()) == (True, before)


def test_a_catalog_that_goes_back_to_its_earlier_image_says_so(stack):
    good = stack.publish("shoal", stack.push_sample("kelp", "1.0.0"), priority=-5).spec.source.image.ref
    for image, reason in (("registry.example/sample/absent:latest", "Retrying"), (good, "Succeeded")):
        stack.apply_catalog("shoal", image, priority=-5)
        stack.wait_for(ClusterCatalog, "shoal", "Progressing", reason=reason)
    assert [event.type.split(".")[3] for event in stack.events("shoal")] == ["published", "failed", "recovered"]
