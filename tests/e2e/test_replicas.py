"""Leases, probes, metrics, and the doctor."""

import json
import signal
import subprocess
import threading
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from prometheus_client.parser import text_string_to_metric_families

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.runtime.lease import lease_ref
from clubhaul_dev.command_lines import command_for, environment_for
from clubhaul_dev.layout import SYSTEM_NAMESPACE, Layout, free_port
from clubhaul_dev.processes import Process
from tests.support.alerts import ALERTED, OF_THE_FORWARDER
from tests.support.chart import programs
from tests.support.stack import running_stack
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with running_stack(tmp_path_factory.mktemp("stack")) as running:
        yield running


def holder(stack, service):
    return stack.get(*lease_ref(service, SYSTEM_NAMESPACE))["spec"].get("holderIdentity", "").rpartition("_")[0]


def fetch(address, path):
    with suppress(ConnectionError, urllib.error.URLError):
        try:
            answer = urllib.request.urlopen(f"http://{address}{path}", timeout=30)
        except urllib.error.HTTPError as refusal:
            answer = refusal
        with answer:
            return answer.status, answer.read().decode()
    return 0, ""


def address_of(stack, service):
    return Layout(stack.folder, programs()).address(service)


@contextmanager
def replica(stack, service, name, **variables):
    layout, address = Layout(stack.folder, programs()), f"127.0.0.1:{free_port(set())}"
    own = {"CLUBHAUL_REPLICA_NAME": name, "CLUBHAUL_HEALTH_ADDRESS": address, "CLUBHAUL_LEASE_SECONDS": "10"}
    with (stack.folder / f"{name}.log").open("w") as log:
        process = subprocess.Popen(
            command_for(service, layout), env=environment_for(service, layout) | own | variables, stderr=log
        )
    process.state = lambda: fetch(address, "/readyz")[1].removeprefix(f"{service}: ").strip()
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def test_standbys_take_over_after_a_stop_and_after_a_freeze(stack):
    with replica(stack, "applier", "second") as second:
        eventually(lambda: second.state() == "standby")
        # The first one's Lease is far longer than this wait, so it must have been handed over.
        Process(stack.folder, "applier").stop()
        eventually(lambda: second.state() == "active", 60)
        assert json.loads((stack.folder / "applier.log").read_text().splitlines()[-1])["event"] == "stopped"

        with replica(stack, "applier", "third") as third:
            eventually(lambda: third.state() == "standby")
            second.send_signal(signal.SIGSTOP)
            stack.publish("relay", stack.push_sample("relay", "1.0.0"))
            stack.extension("relay")
            stack.wait_ready("relay", "1.0.0")
            assert holder(stack, "applier") == "third"
            logged = (stack.folder / "second.log").read_text()
            second.send_signal(signal.SIGCONT)
            assert second.wait(30) == 1
            (last,) = (stack.folder / "second.log").read_text().removeprefix(logged).splitlines()
            assert "could not be renewed" in last

            third.terminate()
            assert third.wait(30) == 0
    stack.up()
    eventually(lambda: holder(stack, "applier") == "dev-applier")


@pytest.mark.slow
def test_a_leader_exits_while_the_api_server_is_frozen(stack):
    Process(stack.folder, "resolver").stop()
    with replica(stack, "resolver", "lonely") as lonely:
        eventually(lambda: lonely.state() == "active")
        server = Process(stack.folder, "kube-apiserver").find()
        server.suspend()
        try:
            eventually(lambda: "API server" in lonely.state() or lonely.poll())
            assert lonely.wait(30) == 1
        finally:
            server.resume()
    stack.up()
    eventually(lambda: fetch(address_of(stack, "resolver"), "/readyz") == (200, "resolver: active\n"))


def test_a_restart_after_a_kill_is_active_at_once(stack):
    stack.kill("unpacker")
    stack.up()
    assert fetch(address_of(stack, "unpacker"), "/readyz") == (200, "unpacker: active\n")


def test_readiness_follows_nats_and_liveness_does_not(stack):
    address = address_of(stack, "applier")
    stack.kill("nats-server")
    eventually(lambda: fetch(address, "/readyz")[0] == 503)
    assert fetch(address, "/healthz")[0] == 200
    stack.up()
    eventually(lambda: fetch(address, "/readyz")[0] == 200 and stack.bus.client.is_connected)


def test_metrics_and_the_doctor_show_what_is_wrong(stack):
    def readings():
        families = text_string_to_metric_families(fetch(address_of(stack, "resolver"), "/metrics")[1])
        return {
            (s.name, s.labels.get("extension") or s.labels.get("catalog")): s.value for f in families for s in f.samples
        }

    eventually(lambda: stack.clubhaul("doctor", expect=None).returncode == 0)
    stack.extension("nowhere")
    stack.apply_catalog("absent", "registry.example/test/absent:latest")
    stack.run(stack.bus.jetstream.publish("clubhaul.v1.pivot.completed.noise", b"no event"))
    wrong = {("clubhaul_pivot_stuck", "nowhere"), ("clubhaul_catalog_stale", "absent"), ("clubhaul_dead_letters", None)}
    eventually(lambda: {key for key, value in readings().items() if value == 1} >= wrong, describe=readings)
    alerted = ALERTED - OF_THE_FORWARDER
    assert alerted | {"clubhaul_reconcile_duration_seconds_count"} <= {name for name, _ in readings()}

    report = stack.clubhaul("doctor", expect=1).stdout
    assert all(words in report for words in ("nowhere: ", "absent: ", "1 unreadable"))
    stack.remove(ClusterExtension, "nowhere")
    stack.remove(ClusterCatalog, "absent")
    eventually(lambda: ("clubhaul_pivot_stuck", "nowhere") not in readings())


@pytest.mark.slow
def test_traces_and_metrics_reach_a_collector(stack):
    received = {}

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            received[self.path] = received.get(self.path, b"") + self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()

    Process(stack.folder, "resolver").stop()
    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        endpoint = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        with replica(stack, "resolver", "traced", **endpoint) as traced:
            stack.extension("traced")
            stack.wait_for(ClusterExtension, "traced", "Resolved")
            traced.terminate()
            assert traced.wait(30) == 0
        server.shutdown()
    stack.up()
    stack.remove(ClusterExtension, "traced")
    trace = stack.events("traced")[0].traceparent.split("-")[1]
    assert bytes.fromhex(trace) in received["/v1/traces"]
    assert b"clubhaul.active" in received["/v1/metrics"]
