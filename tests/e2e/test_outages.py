"""An outage costs no hop and no event, and a loss of the applier's own records costs nothing."""

import json
import threading
from dataclasses import replace
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.api.model import now
from clubhaul.documents import dump_yaml
from clubhaul.kube import Ref
from clubhaul_applier.pivot.faults import GRACE_SECONDS
from clubhaul_dev.kubelet_stand_in import NAME, pod_status
from clubhaul_dev.processes import Process
from tests.support.crashes import crash_until
from tests.support.objects import config_map, converted, edit_as, frozen, notices, pods, service, set_status, waiting
from tests.support.releases import Releases
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("outages")


def fault(stack, name, reason):
    def found(extension):
        holder = extension.status.pending or extension.status.pivot
        return holder and holder.fault and holder.fault.reason == reason and holder.fault

    return found(stack.wait_until(ClusterExtension, name, found))


def test_trouble_that_is_not_the_bundles_costs_no_hop(stack):
    def unschedulable(op, pod):
        condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
        set_status(stack, pod, {"conditions": [condition]})

    def unpulled(op, pod):
        set_status(stack, pod, waiting(pod, "ErrImagePull", "503 Service Unavailable"))

    def evicted(op, pod):
        metadata = {
            "name": "old",
            "namespace": op.package,
            "labels": pod["metadata"]["labels"] | {"pod-template-hash": "x"},
        }
        old = stack.apply(Ref.of(pod).stub() | {"metadata": metadata, "spec": pod["spec"]})
        set_status(stack, old, {"phase": "Failed", "reason": "Evicted"})

    def predecessor_crashes(op, pod):
        (old,) = pods(stack, op.package, "1.0.0")
        set_status(stack, old, waiting(old, "CrashLoopBackOff"))

    cases = {
        "crowded": (unschedulable, "Unschedulable"),
        "unpulled": (unpulled, "ImagePull"),
        "evicted": (evicted, "Pending"),
        "inherits": (predecessor_crashes, "Pending"),
    }
    ops = {name: Releases(stack, name).add("1.0.0").add("1.1.0").add("1.2.0").publish() for name in cases}

    def stricter(crd):
        converted("unlisted")(crd)
        crd["versions"][1] = json.loads(json.dumps(crd["versions"][1]))
        crd["versions"][1]["schema"]["openAPIV3Schema"]["properties"]["spec"]["required"] = ["colour"]

    unlisted = Releases(stack, "unlisted").add("1.0.0", crd=converted("unlisted"))
    ops["unlisted"] = unlisted.add("1.1.0", crd=stricter).add("1.2.0", crd=stricter).publish()
    for name in ops:
        stack.extension(name, catalog={"version": "1.0.0"})
    for name in ops:
        stack.wait_ready(name, "1.0.0")
    # With a stored object, a list in v2 needs the dead webhook, and the API server fails it.
    stack.apply(unlisted.lantern(colour="red"))

    with frozen(stack, NAME):
        for name in ops:
            stack.extension(name)
        for name, (befall, _) in cases.items():
            befall(ops[name], eventually(lambda name=name: pods(stack, name, "1.1.0"))[0])
        faults = [fault(stack, name, reason) for name, (_, reason) in cases.items()]
        faults.append(fault(stack, "unlisted", "Unavailable"))
        stack.wait_for(ClusterExtension, "inherits", "Ready", saying="an earlier pod")
        stack.wait_for(ClusterExtension, "unlisted", "Progressing", reason="Retrying", saying="cannot be listed")
        assert {found.blame for found in faults} == {"Cluster"}
        end = now() + timedelta(seconds=GRACE_SECONDS + 3)
        eventually(lambda: now() > end)
        assert not [name for name in ops if stack.read(ClusterExtension, name).status.stuck_pivots]
        for name in cases:
            for pod in pods(stack, name, "1.1.0"):
                if pod["status"]["phase"] != "Failed":
                    set_status(stack, pod, pod_status(pod))
    stack.run(stack.kube.delete(Ref.of(unlisted.lantern())))
    for name, op in ops.items():
        stack.wait_ready(name, "1.2.0")
        assert op.pivots("completed") == ["1.0.0", "1.1.0", "1.2.0"]
    stack.remove(ClusterExtension, "unlisted")


@pytest.mark.slow
def test_drift_is_corrected_and_recorded_while_nats_is_down_and_an_upgrade_is_due(stack):
    def drift(count):
        edit_as(stack, "person", settings, {"data": {"a": "2"}})
        eventually(lambda: stack.get(*settings)["data"] == {"a": "1"})
        stack.wait_until(ClusterExtension, "offline", lambda found: len(found.status.unpublished) == count)

    op = Releases(stack, "offline").add("1.0.0", extra=[config_map("settings", a="1")]).publish()
    op.install("1.0.0")
    settings = Ref("v1", "ConfigMap", "settings", "offline")
    theirs = stack.apply(Ref("v1", "ConfigMap", "theirs", "offline").stub())
    op.add("1.1.0", extra=[config_map("settings", a="1"), config_map("theirs")]).publish()
    # The collision holds the decided upgrade until NATS has gone.
    stack.wait_for(ClusterExtension, "offline", "Progressing", reason="Blocked")
    stack.kill("nats-server")
    try:
        stack.run(stack.kube.delete(Ref.of(theirs)))
        stack.wait_for(ClusterExtension, "offline", "Ready", status="False", reason="Retrying", saying="NATS")
        drift(1)
        # An applier that starts during the outage goes on with the work, and with the events.
        applier = psutil.Process(stack.pid("applier"))
        command, environment = applier.cmdline(), applier.environ()
        stack.kill("applier")
        Process(stack.folder, "applier").start(command, environment)
        drift(2)
    finally:
        stack.up()
    status = stack.wait_ready("offline", "1.1.0").status
    assert (status.unpublished, status.stuck_pivots) == ([], [])
    eventually(lambda: stack.bus.client.is_connected)
    assert [event.data["fields"] for event in stack.events("offline", "drift.corrected")] == [["data.a"]] * 2


def test_a_certificate_waits_for_the_namespace_that_the_bundle_ships(stack):
    hook = service("hook", {"clubhaul.dev/certificate-secret": "hook-cert"})
    hook["metadata"]["namespace"] = "annex"
    (folder := stack.scratch() / "manifests").mkdir()
    (folder / "all.yaml").write_text(dump_yaml([Ref("v1", "Namespace", "annex").stub(), hook]))
    stack.push(folder.parent, image := "registry.example/test/annex:1")
    stack.apply(Ref.to(Bundle, "annex").stub() | {"spec": {"source": {"type": "Image", "image": {"ref": image}}}})
    stack.extension("annexed", source={"sourceType": "Bundle", "bundle": {"name": "annex"}})
    stack.wait_for(ClusterExtension, "annexed", "Ready", status="True")
    assert "tls.key" in stack.get("v1", "Secret", "hook-cert", "annex")["data"]


def job(name):
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "registry.example/job:once"}]}
    return Ref("batch/v1", "Job", name).stub() | {"spec": {"ttlSecondsAfterFinished": 0, "template": {"spec": pod}}}


def runs(stack, name):
    return sum(
        line.startswith("applier patch") and f"/{name}/jobs/" in line and "force" in line and "dryRun" not in line
        for line in stack.writes()
    )


def test_a_job_that_cleans_itself_up_runs_once(stack):
    op = Releases(stack, "once").add("1.0.0", extra=[job("migrate")]).publish()
    op.install("1.0.0")
    eventually(lambda: stack.get("batch/v1", "Job", "migrate", "once") is None)
    stack.run(stack.kube.delete(Ref("v1", "Secret", "clubhaul-inventory-once", "clubhaul-system")))
    stack.run(stack.kube.delete(Ref.of(op.deployment())))
    eventually(op.deployment)
    op.add("1.1.0", extra=[job("migrate")]).publish()
    stack.wait_ready("once", "1.1.0")
    assert runs(stack, "once") == 1
    assert "InventoryRebuilt" in notices(stack, "once")


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_first_install_loses_nothing_although_the_applier_dies_after_each_write(stack):
    op = Releases(stack, "mortal").add("1.0.0").publish()
    stack.kill("applier")
    try:
        stack.extension("mortal")
        assert crash_until(stack, "each", lambda: stack.read(ClusterExtension, "mortal").status.install) > 12
    finally:
        stack.up()
    assert [revision.number for revision in stack.wait_ready("mortal", "1.0.0").status.revisions] == [1]
    eventually(lambda: stack.events("mortal", "pivot.completed"))
    assert len(stack.events("mortal", "pivot.started")) == 1
    assert not {"InventoryRebuilt", "DriftCorrected"} & set(notices(stack, "mortal"))
    stack.remove(ClusterExtension, "mortal")
    assert (op.deployment(), stack.get("v1", "ServiceAccount", "mortal", "mortal")) == (None, None)


def test_a_pivot_tries_and_writes_only_what_changes_and_saves_its_inventory_three_times(stack):
    def sent(version):
        before = len(stack.writes())
        op.add(version).publish()
        stack.extension("thrifty")
        stack.wait_ready("thrifty", version)
        lines = [line for line in stack.writes()[before:] if line.startswith("applier patch") and "thrifty" in line]
        inventories, accounts = (
            [line for line in lines if part in line] for part in ("-inventory-", "/serviceaccounts/")
        )
        assert len(inventories) <= 3
        return ["dryRun" in line for line in accounts]

    op = Releases(stack, "thrifty")
    assert sent("1.0.0") == [True, False]
    assert sent("1.1.0") == []

    # An object that stays as it is must still lose what a former installer left in it.
    account = Ref("v1", "ServiceAccount", "thrifty", "thrifty")
    stack.run(replace(stack.kube, manager="operator-controller").patch(account, {"metadata": {"labels": {"old": "1"}}}))
    stack.run(stack.kube.delete(Ref.of(op.deployment())))
    eventually(op.deployment)
    assert "old" in stack.get(*account)["metadata"]["labels"]
    op.add("1.2.0").publish()
    stack.wait_ready("thrifty", "1.2.0")
    assert "old" not in stack.get(*account)["metadata"]["labels"]


@pytest.mark.parametrize("name", ["missing", "damaged", "wiped"])
def test_uninstalling_does_not_trust_a_lost_inventory(stack, name):
    op = Releases(stack, name).add("1.0.0", extra=[config_map("settings"), service("metrics")]).publish()
    op.install("1.0.0")
    label = f"olm.operatorframework.io/owner-name={name}"
    # As an operator might make it, with its owner's labels.
    copy = Ref("v1", "ConfigMap", "copy", name).stub()
    copy["metadata"]["labels"] = op.deployment()["metadata"]["labels"]
    stack.apply(copy)
    inventory = Ref("v1", "Secret", f"clubhaul-inventory-{name}", "clubhaul-system")
    with frozen(stack, "applier"):
        if name == "damaged":
            edit_as(stack, "person", inventory, {"data": {"inventory": "e30="}})
        else:
            stack.run(stack.kube.delete(inventory))
        if name == "wiped":
            stack.kubectl("delete", "secrets", "-n", "clubhaul-system", "-l", f"clubhaul.dev/revision-of={name}")
        stack.run(stack.kube.delete(Ref.to(ClusterExtension, name)))
    eventually(lambda: stack.read(ClusterExtension, name) is None)
    kinds = "deployments,clusterroles,clusterrolebindings,crds,configmaps,serviceaccounts,services,roles"
    eventually(lambda: stack.kubectl("get", kinds, "-A", "-o", "name", "-l", label).stdout == "configmap/copy\n")


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.spans += [s for found in request.resource_spans for scope in found.scope_spans for s in scope.spans]
        self.send_response(200)
        self.end_headers()

    def log_message(self, *arguments):
        pass


def test_each_transition_has_a_log_line_and_a_span(stack):
    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        collector.spans = []
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{collector.server_port}/v1/traces"
        stack.settings |= {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": endpoint, "OTEL_BSP_SCHEDULE_DELAY": "200"}
        try:
            stack.kill("applier")
            stack.up()
            Releases(stack, "traced").add("1.0.0").publish().install("1.0.0")
            trace = stack.events("traced", "pivot.completed")[0].traceparent.split("-")[1]

            def names():
                return {span.name for span in collector.spans if span.trace_id.hex() == trace}

            steps = ["Checking -> Applying", "Applying -> RollingOut", "RollingOut -> Running"]
            wanted = {"render", "preflight", "phase CRDs", "phase workloads", "prune", *steps}
            eventually(lambda: wanted <= names(), describe=names)
        finally:
            stack.settings = {key: value for key, value in stack.settings.items() if not key.startswith("OTEL_")}
            collector.shutdown()
    lines = [
        json.loads(line) for line in (stack.folder / "applier.log").read_text().splitlines() if "transition" in line
    ]
    assert [f"{line['before']} -> {line['after']}" for line in lines if line["object"] == "traced"][-3:] == steps
