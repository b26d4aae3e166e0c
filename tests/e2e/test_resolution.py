"""Dependencies, joint steps, conditions and explanations, on the local stack."""

import asyncio
import base64
import json
import threading
from itertools import groupby

import pytest
import yaml
from aiohttp import web

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.bus.streams import EVENTS
from clubhaul.documents import dump_yaml, read_documents
from clubhaul.kube import Informer, Kube, Ref
from clubhaul_dev import sample
from tests.support.blobs import metadata, needs, package, prop
from tests.support.data import CHECK, real_data
from tests.support.sources import read, tar_of
from tests.support.waiting import eventually


def released(stack, name, versions):
    """Push sample bundles, and give each one's blob more properties."""
    blobs = stack.push_sample(name, *versions)
    for blob, properties in zip(blobs[2:], versions.values(), strict=True):
        blob["properties"] += properties
    return blobs


def condition(stack, name, kind, **expected):
    return stack.wait_for(ClusterExtension, name, kind, **expected).status.condition(kind)


def started_after(stack, dependent, provider):
    """Whether the dependent's last pivot started after the provider's last one completed."""
    steps = [(event.subject, event.type.split(".")[3]) for event in stack.events() if ".pivot." in event.type][::-1]
    return steps.index((dependent, "started")) < steps.index((provider, "completed"))


def test_manual_dependencies_and_a_joint_step_that_waits_for_approval(stack):
    mast = released(stack, "mast", {"1.0.0": [needs("sail", "1.0.0")], "2.0.0": [needs("sail", "2.0.0")]})
    stack.publish("rigging", [*mast, *released(stack, "sail", {"1.0.0": [], "2.0.0": []})])
    stack.extension("mast", catalog={"version": "1.x"})
    condition(stack, "mast", "Resolved", status="False", reason="DependenciesMissing", saying="sail/stable@1.0.0")
    assert stack.read(ClusterExtension, "sail") is None
    assert "sail/stable@1.0.0" in stack.clubhaul("explain", "mast", expect=1).stdout

    stack.kubectl("apply", "-f", "-", input=stack.clubhaul("plan", "-o", "yaml", expect=None).stdout)
    stack.wait_ready("mast", "1.0.0")
    assert started_after(stack, "mast", "sail")
    condition(stack, "mast", "UpgradeAvailable", reason="HeldBack", saying="the wanted range is 1.x")
    condition(stack, "sail", "UpgradeAvailable", reason="HeldBack", saying="mast 1.0.0 needs sail 1.0.0")
    plan = json.loads(stack.clubhaul("plan", "mast@2.x", "-o", "json", expect=None).stdout)
    assert plan["versions"].items() >= {"mast": "2.0.0", "sail": "2.0.0"}.items()

    stack.extension("mast", catalog={"version": ">=1"}, approval={"mode": "Manual"})
    condition(stack, "mast", "UpgradeAvailable", reason="AwaitingApproval")
    condition(stack, "sail", "UpgradeAvailable", reason="HeldBack", saying="not approved")
    stack.wait_ready("sail", "1.0.0")
    stack.extension("mast", catalog={"version": ">=1"}, approval={"mode": "Manual", "approved": "2.0.0"})
    stack.wait_ready("mast", "2.0.0")
    assert started_after(stack, "mast", "sail")
    condition(stack, "sail", "UpgradeAvailable", status="False")
    assert "sail" in stack.clubhaul("catalog", "list").stdout


def test_facts_deprecations_and_an_update_that_concerns_others(stack):
    absent = [{"group": "absent.example.com", "version": "v1", "kind": "Thing"}]
    versions = {
        "1.0.0": [
            metadata(minKubeVersion="1.20.0", nativeAPIs=[{"group": "apps", "version": "v1", "kind": "Deployment"}])
        ],
        "2.0.0": [metadata(nativeAPIs=absent)],
        "3.0.0": [metadata(minKubeVersion="9.0.0")],
    }
    blobs = released(stack, "oar", versions)
    stack.publish("oars", blobs)
    stack.extension("oar")
    stack.wait_ready("oar", "1.0.0")
    explained = stack.clubhaul("explain", "oar").stdout
    assert "needs Kubernetes 9.0.0" in explained
    assert "absent.example.com/v1 Thing" in explained
    assert "The installed oar would not fit" in stack.clubhaul("plan", "--kube-version", "1.19", expect=1).stdout
    condition(stack, "oar", "Deprecated", status="False", reason="NotDeprecated")

    decisions = len(stack.events(topic="resolution.decided"))
    entries = [{"reference": {"schema": "olm.bundle", "name": "oar.v1.0.0"}, "message": "It leaks."}]
    stack.publish("oars", [*blobs, {"schema": "olm.deprecations", "package": "oar", "entries": entries}])
    condition(stack, "oar", "BundleDeprecated", status="True", saying="It leaks.")
    condition(stack, "oar", "PackageDeprecated", status="False")
    assert len(stack.events(topic="resolution.decided")) == decisions

    names = {"kind": "Thing", "plural": "things"}
    served = [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}]
    spec = {"group": "absent.example.com", "scope": "Cluster", "names": names, "versions": served}
    crd = Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "things.absent.example.com")
    stack.apply(crd.stub() | {"spec": spec})
    stack.wait_ready("oar", "2.0.0")


def test_a_bundle_without_an_image_is_installed_from_its_objects(stack):
    sample.write_bundle(folder := stack.scratch(), "cleat", "1.0.0")
    objects = [json.dumps(d.value).encode() for file in (folder / "manifests").iterdir() for d in read_documents(file)]
    blobs = sample.catalog_blobs("cleat", ["1.0.0"])
    del blobs[2]["image"]
    blobs[2]["properties"] += [prop("olm.bundle.object", data=base64.b64encode(data).decode()) for data in objects]
    stack.publish("cleats", blobs)
    stack.extension("cleat")
    stack.wait_ready("cleat", "1.0.0")


@pytest.mark.skipif(not CHECK.exists(), reason="no real operator data")
@pytest.mark.slow
def test_kuadrant_installs_and_upgrades_with_its_dependencies(stack):
    before = {"kuadrant": "0.10.0", "authorino": "0.12.0", "dns": "0.6.0", "limitador": "0.10.0"}
    after = {"kuadrant": "0.11.1", "authorino": "0.13.0", "dns": "0.6.0", "limitador": "0.11.0"}
    for name, version in {*before.items(), *after.items(), ("kuadrant", "0.11.0")}:
        image = f"registry.example/community/{name}-operator:{version}"
        stack.push(real_data() / f"bundles/{name}-operator" / version, image)
    with (real_data() / "community/catalog.json").open() as lines:
        blobs = [json.loads(line) for line in lines if any(f'"{name}-operator"' in line[:200] for name in before)]
    stack.publish("community", "\n".join(map(json.dumps, blobs)))

    for versions in (before, after):
        stack.extension("kuadrant-operator", catalog={"version": versions["kuadrant"]}, dependencies="Automatic")
        for name, version in versions.items():
            stack.wait_ready(f"{name}-operator", version, seconds=180)
        assert started_after(stack, "kuadrant-operator", "authorino-operator")
    created = yaml.safe_load(stack.kubectl("get", "clusterextension", "dns-operator", "-o", "yaml").stdout)
    assert created["spec"]["namespace"] == "kuadrant-operator"
    assert created["metadata"]["annotations"] == {"clubhaul.dev/required-by": "kuadrant-operator"}


def decisions(stack, name):
    return [event.data["choice"] for event in stack.events(name, "resolution.decided")]


def test_what_is_created_with_its_source_records_no_refusal(stack, servers):
    opened, archive = threading.Event(), tar_of({"catalog.yaml": dump_yaml(stack.push_sample("tiller", "1.0.0"))})
    sample.write_bundle(folder := stack.scratch(), "rudder", "1.0.0")

    async def slowly(request):
        while not opened.is_set():
            await asyncio.sleep(0.05)
        return web.Response(body=archive if request.path == "/catalog" else tar_of(read(folder)))

    def source(path):
        return {"source": {"type": "HTTP", "http": {"url": f"http://{host}/{path}"}}}

    host, curated = servers.serve(slowly), {"type": "Curated", "curated": {"from": "tillers"}}
    stack.extension("tiller")
    stack.apply(Ref.to(ClusterCatalog, "some-tillers").stub() | {"spec": {"source": curated}})
    stack.apply(Ref.to(ClusterCatalog, "tillers").stub() | {"spec": source("catalog") | {"hidden": True}})
    stack.extension("rudder", source={"sourceType": "Bundle", "bundle": {"name": "rudder"}})
    stack.apply(Ref.to(Bundle, "rudder").stub() | {"spec": source("bundle")})
    try:
        condition(stack, "tiller", "Resolved", reason="WaitingForSource", saying="the catalog some-tillers")
        condition(stack, "rudder", "Resolved", reason="WaitingForSource", saying="the Bundle rudder")
    finally:
        opened.set()
    for name in ("tiller", "rudder"):
        condition(stack, name, "Resolved", status="True")
        assert decisions(stack, name)[0]["action"] == "install"
    assert not stack.events("some-tillers", "catalog.failed")


def test_a_catalog_whose_first_attempt_fails_is_not_waited_for(stack):
    stack.apply_catalog("sunken", "registry.example/test/sunken:latest", priority=1)
    stack.extension("wreck")
    condition(stack, "wreck", "Resolved", reason="Refused", saying="sunken has never loaded")
    stack.remove(ClusterCatalog, "sunken")


def test_guarantee_4_a_group_that_cannot_be_settled_costs_no_event(stack):
    def unacknowledged():
        found = stack.run(stack.bus.jetstream.consumer_info(EVENTS, "resolver-catalog-published"))
        return found.num_pending + found.num_ack_pending

    # No extension can have the name of this dependency.
    unnamable = package("k" * 64, ["1.0.0"])
    stack.publish("knots", [*released(stack, "knot", {"1.0.0": [needs("k" * 64)]}), *unnamable])
    stack.extension("knot", dependencies="Automatic")
    condition(stack, "knot", "Resolved", reason="DependenciesMissing", saying="cannot be created")
    stack.publish("ropes", package("rope", ["1.0.0"]))
    eventually(lambda: not unacknowledged(), 20)
    stack.remove(ClusterExtension, "knot")


def test_a_selector_is_decided_on_again_when_a_label_changes(stack):
    def label(namespace, value):
        stack.apply(Ref("v1", "Namespace").stub() | {"metadata": {"name": namespace, "labels": {"lamps": value}}})

    def watches(name, *namespaces):
        return stack.wait_until(ClusterExtension, name, lambda e: e.decided and e.decided.watch == list(namespaces))

    def controller(name, *values):
        expression = {"key": "lamps", "operator": "In", "values": values}
        config = {"configType": "Inline", "inline": {"watchNamespaceSelector": {"matchExpressions": [expression]}}}
        stack.extension(name, "lamp", install={"components": "Controller"}, config=config)

    def namespace_watches():
        metrics = stack.kubectl("get", "--raw", "/metrics").stdout.splitlines()
        line = next(m for m in metrics if "longrunning_requests{" in m and 'resource="namespaces"' in m)
        return int(line.rpartition(" ")[2])

    stack.publish("lamps", stack.push_sample("lamp", "1.0.0"))
    stack.extension("lamp", install={"components": "APIs"})
    others = namespace_watches()
    controller("port", "red")
    assert not watches("port").decided.refused
    assert namespace_watches() == others + 1
    label("deck", "red")
    watches("port", "deck")
    label("hold", "red")
    watches("port", "deck", "hold")

    controller("starboard", "red", "green")
    condition(stack, "starboard", "Resolved", reason="Refused", saying="port and starboard both watch deck, hold")
    watches("starboard")
    stack.remove(ClusterExtension, "starboard")
    label("deck", "none")
    watches("port", "hold")
    stack.run(stack.kube.delete(Ref("v1", "Namespace", "hold")))
    watches("port")
    sets = [watch for watch, _ in groupby(choice["watch"] for choice in decisions(stack, "port"))]
    assert sets == [[], ["deck"], ["deck", "hold"], ["hold"], []]
    stack.remove(ClusterExtension, "port")
    eventually(lambda: namespace_watches() == others)


def test_a_watch_outlives_any_failure(stack):
    crashes = [RuntimeError("in the transport")]

    class Unsteady(Kube):
        def watch(self, *arguments, **options):
            if crashes:
                raise crashes.pop()
            return super().watch(*arguments, **options)

    def changed(old, new):
        assert new != "unhandled"

    kube, ref = Unsteady(stack.kube.transport, "test"), Ref("v1", "ConfigMap", namespace="default")
    informer = Informer(kube, ref, lambda obj: obj["data"]["key"], changed, labels="watched")

    async def start():
        return asyncio.create_task(informer.run())

    task = stack.run(start())
    for name, data in (("unreadable", {}), ("unhandled", {"key": "unhandled"}), ("sound", {"key": "sound"})):
        stack.apply(
            ref.stub() | {"metadata": {"name": name, "namespace": "default", "labels": {"watched": ""}}, "data": data}
        )
    eventually(lambda: informer.items.get("default/sound") and not crashes, 20)
    assert not task.done()
    task.get_loop().call_soon_threadsafe(task.cancel)


def test_guarantee_2_every_decision_replays(stack):
    decisions = len(stack.events(topic="resolution.decided"))
    assert f"{decisions} of {decisions} decisions" in stack.clubhaul("audit", "replay").stdout
