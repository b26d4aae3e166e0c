"""The API server calls a real TLS webhook with the certificate that the applier issued."""

import base64
import json
import os
import ssl
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from clubhaul.api import ClusterExtension
from clubhaul.api.model import now
from clubhaul.kube import Ref
from clubhaul.kube.certificates import ensure_certificate
from clubhaul_dev.processes import Process
from tests.support.releases import Releases
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("objects")
SECRET = Ref("v1", "Secret", "hook-cert", "guard")
HOSTS = ["hook.guard.svc", "hook.guard.svc.cluster.local"]


class Refuser(BaseHTTPRequestHandler):
    """It speaks HTTP/1.0, so every call makes a new handshake."""

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        review["response"] = {"uid": review.pop("request")["uid"], "allowed": False, "status": {"message": "not today"}}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Refuser) as http:
        http.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        http.socket = http.tls.wrap_socket(http.socket, server_side=True)
        thread = threading.Thread(target=http.serve_forever)
        thread.start()
        yield http
        http.shutdown()
        thread.join()


@pytest.fixture
def by_name(stack):
    """Run the API server so that it follows an ExternalName Service. The only one here names localhost."""
    server = Process(stack.folder, "kube-apiserver")
    command = [part for part in server.find().cmdline() if "aggregator-routing" not in part]
    stack.kill(server.name)
    server.start(command, os.environ)
    server.wait_until(lambda: stack.kubectl("get", "--raw", "/readyz", expect=None).returncode == 0)
    # The services may have given up their Leases meanwhile.
    stack.up()


def webhook_objects(port):
    service = Ref("v1", "Service", "hook").stub() | {"spec": {"type": "ExternalName", "externalName": "localhost"}}
    service["metadata"]["annotations"] = {"clubhaul.dev/certificate-secret": SECRET.name}
    rule = {"apiGroups": ["guard.example.com"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"]}
    hook = {
        "name": "lanterns.guard.example.com",
        "clientConfig": {"service": {"name": "hook", "namespace": "guard", "port": port}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "rules": [rule],
    }
    configuration = Ref("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "guard").stub()
    return [service, configuration | {"webhooks": [hook]}]


def test_the_webhook_is_trusted_before_and_after_renewal(stack, by_name, server, tmp_path):
    op = Releases(stack, "guard").add("1.0.0", extra=webhook_objects(server.server_port)).publish()
    op.install("1.0.0")

    def held():
        return {key: base64.b64decode(value) for key, value in stack.get(*SECRET)["data"].items()}

    def answer(data):
        (tmp_path / "pair.pem").write_bytes(data["tls.crt"] + data["tls.key"])
        server.tls.load_cert_chain(tmp_path / "pair.pem")
        return stack.kubectl("create", "--dry-run=server", "-f-", input=json.dumps(op.lantern()), expect=None).stderr

    def renewed_from(aged):
        encoded = {key: base64.b64encode(value).decode() for key, value in aged.items()}
        stack.run(stack.kube.patch(SECRET, {"data": encoded}))
        eventually(lambda: held()["tls.key"] != aged["tls.key"])
        return held()

    first = held()
    eventually(lambda: "not today" in answer(first), describe=lambda: answer(first))
    assert "unknown authority" in answer(ensure_certificate(None, HOSTS, now()))

    long_ago = now() - timedelta(days=300)
    aged = ensure_certificate({key: first[key] for key in ("ca.crt", "ca.key")}, HOSTS, long_ago)
    assert "not today" in answer(aged)
    renewed = renewed_from(aged)
    assert "not today" in answer(aged)
    assert "not today" in answer(renewed)

    # An authority near its end gets a successor, also while the extension is paused.
    stack.extension("guard", paused=True)
    stack.wait_for(ClusterExtension, "guard", "Progressing", reason="Paused")
    aged = ensure_certificate(ensure_certificate(None, HOSTS, now() - timedelta(days=3300)), HOSTS, long_ago)
    renewed = renewed_from(aged)
    eventually(lambda: "not today" in answer(renewed))
    assert "not today" in answer(aged)
    successor = {"ca.crt": renewed["ca.crt"], "ca.key": renewed["next-ca.key"]}
    assert "not today" in answer(ensure_certificate(successor, HOSTS, now()))
