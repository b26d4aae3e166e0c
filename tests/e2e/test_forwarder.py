"""The forwarder, with the chart's rights, against a webhook, a mail server and an S3 server on loopback."""

import base64
import email
import email.policy
import hashlib
import json
import os
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen

import aiohttp
import pytest
import yaml
from aiohttp import web
from aiosmtpd.controller import Controller
from prometheus_client.parser import text_string_to_metric_families
from yarl import URL

from clubhaul.bus.streams import EVENTS
from clubhaul_cli.conda import conda_programs
from clubhaul_dev.layout import free_port
from tests.support.alerts import OF_THE_FORWARDER
from tests.support.authorities import Issued
from tests.support.programs import CLUBHAUL
from tests.support.source_servers import running_servers
from tests.support.waiting import eventually


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        known = (self.headers["Content-Type"], self.headers["Authorization"]) == (
            "application/cloudevents+json",
            "s3cr3t",
        )
        if self.path.startswith("/silent"):
            self.server.closing.wait()
        accepted = known and self.path not in self.server.down
        if accepted:
            self.server.got.setdefault(self.path, []).append(event["id"])
        self.send_response(204 if accepted else 503)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hooks():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.got, server.down, server.closing = {}, set(), threading.Event()
        (thread := threading.Thread(target=server.serve_forever)).start()
        yield server
        server.closing.set()
        server.shutdown()
        thread.join()


@pytest.fixture
def mail():
    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    server = Controller(Mailbox(), "127.0.0.1", free_port(set()))
    server.start()
    yield server
    server.stop()


@contextmanager
def forwarding(stack, config):
    (file := stack.scratch() / "config.yaml").write_text(yaml.safe_dump(config))
    env = os.environ | stack.settings | stack.run(stack.privileges.login(stack.folder, "forwarder"))
    env |= {"CLUBHAUL_NATS_URL": f"nats://{stack.bus.settings.address}", "CLUBHAUL_FORWARDER_CONFIG": str(file)}
    env |= {"CLUBHAUL_REPLICA_NAME": "forwarder", "CLUBHAUL_RESYNC_SECONDS": "1"}
    log = file.with_name("log")
    with log.open("w") as sink, subprocess.Popen([CLUBHAUL, "serve", "forwarder"], env=env, stderr=sink) as process:
        try:
            wanted = {f"forwarder-{sink['name']}" for sink in config.get("sinks", ())}

            def consumers():
                return {consumer.name for consumer in stack.run(stack.bus.jetstream.consumers_info(EVENTS))}

            eventually(lambda: wanted <= consumers(), describe=log.read_text)
            yield log
        finally:
            process.kill()
    assert "s3cr3t" not in log.read_text()
    assert "Traceback" not in log.read_text()


@pytest.mark.slow
def test_each_sink_gets_its_events_in_order_whatever_the_others_do(stack, hooks, mail):
    def hook(name, **filters):
        url = f"http://127.0.0.1:{hooks.server_port}/{name}"
        return {"name": name.partition("?")[0], "webhook": url, "headers": {"Authorization": "s3cr3t"}} | filters

    def got(path):
        return list(dict.fromkeys(hooks.got.get(path, ())))

    address = f"mailto://127.0.0.1:{mail.port}?from=clubhaul@example.com&to=ops@example.com&format=text"
    sinks = [hook("all"), hook("flaky", types=["pivot"], extensions=["bu*"]), hook("silent?token=s3cr3t")]
    sinks.append({"name": "mail", "apprise": address, "types": ["pivot.completed"]})
    hooks.down.add("/flaky")
    before = len(stack.events())
    with forwarding(stack, {"sinks": sinks}) as log:
        stack.publish("main", stack.push_sample("buoy", "1.0.0", "1.1.0"))
        stack.extension("buoy", catalog={"version": "1.0.0"})
        stack.wait_ready("buoy", "1.0.0")
        eventually(lambda: got("/all") == [event.id for event in stack.events()[before:]], describe=log.read_text)
        (message, *_) = eventually(lambda: mail.handler)
        assert (message["Subject"], message.get_body().get_content().strip()) == (
            "Clubhaul: pivot.completed buoy",
            "buoy 1.0.0",
        )
        assert not got("/flaky")
        eventually(lambda: "sink flaky takes no events" in stack.clubhaul("doctor", expect=None).stdout)

    stack.extension("buoy")
    stack.wait_ready("buoy", "1.1.0")
    hooks.down.clear()
    with forwarding(stack, {"sinks": sinks}) as log:
        stack.kill("nats-server")
        stack.up()
        pivots = [event.id for event in stack.events("buoy") if ".pivot." in event.type]
        eventually(lambda: got("/flaky") == pivots, describe=log.read_text)
        eventually(lambda: got("/all") == [event.id for event in stack.events()[before:]], describe=log.read_text)


@contextmanager
def s3_server(folder):
    rclone, port = conda_programs("rclone", "rclone") / "rclone", free_port(set())
    command = [rclone, "serve", "s3", folder, "--addr", f"127.0.0.1:{port}", "--auth-key", "forwarder,s3cr3t", "-q"]
    with subprocess.Popen(command, env={"HOME": str(folder.parent)}) as server:
        try:
            options = {"endpoint": f"http://127.0.0.1:{port}", "accessKeyId": "forwarder", "secretAccessKey": "s3cr3t"}
            yield {"to": "s3://bucket", "s3": options}
        finally:
            server.kill()


@pytest.mark.slow
def test_archives_go_to_s3_or_a_folder_and_only_then_is_the_history_trimmed(stack, tmp_path):
    (bucket := tmp_path / "s3/bucket").mkdir(parents=True)

    def logged(*arguments):
        return stack.clubhaul("audit", "log", "-o", "json", *arguments).stdout

    stack.publish("first", stack.push_sample("keel", "1.0.0"))
    whole = logged()
    with s3_server(bucket.parent) as s3:
        wrong = s3 | {"s3": s3["s3"] | {"secretAccessKey": "other"}, "trimAfterDays": 0}
        with forwarding(stack, {"archive": wrong}) as log:
            eventually(lambda: "Archives cannot be kept" in log.read_text(), describe=log.read_text)
        with forwarding(stack, {"archive": s3}) as log:
            eventually(lambda: "archived" in log.read_text(), describe=log.read_text)
    assert logged() == logged("--from", bucket) == whole

    stack.extension("keel")
    stack.wait_ready("keel", "1.0.0")
    with forwarding(stack, {"archive": {"to": str(bucket), "everyHours": 0.0001, "trimAfterDays": 0}}) as log:
        eventually(lambda: not stack.events(), describe=log.read_text)
    assert logged("--archive", bucket).startswith(whole)
    stack.clubhaul("audit", "verify", "--archive", bucket)
    stack.clubhaul("audit", "replay", "--from", bucket)


@pytest.mark.slow
def test_it_reports_the_metrics_that_its_alert_names(stack, hooks, tmp_path, monkeypatch):
    def reported():
        with suppress(OSError), urlopen(f"http://{address}/metrics") as answer:
            return {family.name for family in text_string_to_metric_families(answer.read().decode())}
        return set()

    monkeypatch.setitem(stack.settings, "CLUBHAUL_HEALTH_ADDRESS", address := f"127.0.0.1:{free_port(set())}")
    sink = {"name": "counted", "webhook": f"http://127.0.0.1:{hooks.server_port}/counted"}
    with forwarding(stack, {"sinks": [sink], "archive": {"to": str(tmp_path)}}) as log:
        stack.publish("counted", stack.push_sample("counted", "1.0.0"))
        eventually(lambda: reported() >= OF_THE_FORWARDER, describe=log.read_text)


def with_object_lock(endpoint):
    """S3 with a default retention, in front of a server that has none. It wants a checksum, and checks it."""

    async def answer(request):
        body = await request.content.read()
        sums = {"Content-MD5": hashlib.md5(body), "x-amz-checksum-sha256": hashlib.sha256(body)}
        sent = [
            request.headers[n] == base64.b64encode(s.digest()).decode() for n, s in sums.items() if n in request.headers
        ]
        if request.method == "PUT" and not (sent and all(sent)):
            return web.Response(
                status=400, text=f"<Error><Code>{'BadDigest' if sent else 'InvalidRequest'}</Code></Error>"
            )
        url = URL(endpoint + request.raw_path, encoded=True)
        async with aiohttp.request(request.method, url, headers=request.headers, data=body or None) as got:
            return web.Response(status=got.status, body=await got.read(), headers={"ETag": got.headers.get("ETag", "")})

    return answer


def test_receivers_with_a_private_authority_a_rate_limit_and_object_lock(stack, tmp_path):
    (bucket := tmp_path / "s3/bucket").mkdir(parents=True)
    opens, got = [], {"/limited": [], "/chat": []}

    async def receive(request):
        """As a rate limit does, it starts its wait again for those who come back early."""
        if request.path == "/limited" and not got["/limited"] and (not opens or time.monotonic() < opens[-1]):
            opens.append(time.monotonic() + 3)
            return web.Response(status=429, headers={"Retry-After": "3"})
        got[request.path].append(await request.content.read())
        return web.Response()

    with running_servers(tmp_path) as servers, s3_server(bucket.parent) as s3:
        authority = Issued(tmp_path, "authority", authority=True)
        servers._tls.load_cert_chain((issued := Issued(tmp_path, "server", authority)).crt, issued.key)
        host, locked = (servers.serve(h, tls=True) for h in (receive, with_object_lock(s3["s3"]["endpoint"])))
        sinks = [
            {"name": "limited", "webhook": f"https://{host}/limited"},
            {"name": "chat", "apprise": f"jsons://{host}/chat"},
        ]
        s3["s3"]["endpoint"] = f"https://{locked}"
        with forwarding(stack, {"caFile": str(authority.crt), "sinks": sinks, "archive": s3}) as log:
            stack.publish("locked", stack.push_sample("locked", "1.0.0"))
            eventually(lambda: all(got.values()) and list(bucket.glob("*.zip")), describe=log.read_text)
    assert len(opens) == 1
