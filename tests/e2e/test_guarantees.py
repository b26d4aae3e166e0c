"""Events only wake handlers, rest is quiet, and a lost NATS loses nothing but history."""

import json
import shutil
import time

import pytest

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.bus.streams import DEAD_LETTERS, EVENTS
from clubhaul.events import Fact
from clubhaul.kube import Ref
from clubhaul_dev.sample import bundle_image
from tests.support.stack import running_stack
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """Two extensions at rest: one upgraded once, and one that is refused."""
    with running_stack(tmp_path_factory.mktemp("stack"), resync_seconds=3) as stack:
        stack.publish("main", stack.push_sample("buoy", "1.0.0"))
        stack.extension("buoy")
        stack.extension("absent")
        stack.wait_ready("buoy", "1.0.0")
        ref = "registry.example/test/main:latest"
        stack.push_catalog(ref, stack.push_sample("buoy", "1.0.0", "1.1.0"))
        stack.apply_catalog("main", ref, source={"type": "Image", "image": {"ref": ref, "pollIntervalMinutes": 1}})
        stack.wait_ready("buoy", "1.1.0")
        stack.wait_for(ClusterExtension, "absent", "Progressing", reason="Retrying")
        settle(stack)
        yield stack


def settle(stack):
    """Wait until every event is handled and a whole resync has passed without a write."""
    quiet = {"writes": None, "since": 0}

    def probe():
        if (writes := len(stack.writes(anchor=True))) != quiet["writes"]:
            quiet.update(writes=writes, since=time.monotonic())
        consumers = stack.run(stack.bus.jetstream.consumers_info(EVENTS))
        busy = [c for c in consumers if c.config.durable_name and (c.num_pending or c.num_ack_pending)]
        return not busy and time.monotonic() - quiet["since"] > 4

    eventually(probe, describe=lambda: stack.writes()[-5:])


def messages(stack, stream=EVENTS):
    return stack.run(stack.bus.jetstream.stream_info(stream)).state.messages


def layer_downloads(stack):
    lines = (stack.folder / "registry.log").read_text().splitlines()
    return sum('"GET ' in line and "/blobs/" in line for line in lines)


def send(stack, event):
    """Publish with no message id, so that the server cannot drop it as a duplicate."""
    subject = Fact.KINDS[event["type"]].subject(event["subject"])
    stack.run(stack.bus.jetstream.publish(subject, json.dumps(event).encode()))


def test_guarantee_7_a_quiet_minute_makes_no_event_write_or_download(stack):
    settle(stack)
    before = messages(stack), stack.writes(anchor=True), layer_downloads(stack)
    assert all(before)
    end = time.monotonic() + 62
    while time.monotonic() < end:
        assert (messages(stack), stack.writes(anchor=True), layer_downloads(stack)) == before
        time.sleep(2)


def test_restarted_services_write_nothing(stack):
    settle(stack)
    before = messages(stack), stack.writes(anchor=True)
    for service in ("catalog-watcher", "resolver", "unpacker", "applier"):
        stack.kill(service)
    stack.up()
    settle(stack)
    assert (messages(stack), stack.writes(anchor=True)) == before


def test_guarantee_5_a_wiped_nats_loses_history_and_nothing_else(stack):
    installed = stack.read(ClusterExtension, "buoy").status.install
    deployment = stack.get("apps/v1", "Deployment", "buoy", "buoy")["metadata"]
    stack.kill("nats-server")
    shutil.rmtree(stack.folder / "nats")
    stack.up()

    eventually(lambda: "history before now is lost" in (stack.folder / "resolver.log").read_text())
    eventually(lambda: stack.bus.client.is_connected)
    eventually(lambda: stack.run(stack.bus.bundles.has(installed.digest)))
    eventually(lambda: stack.events("buoy", "resolution.decided"))
    stack.wait_ready("buoy", installed.bundle.version)
    after = stack.get("apps/v1", "Deployment", "buoy", "buoy")["metadata"]
    assert (after["uid"], after["generation"]) == (deployment["uid"], deployment["generation"])

    stack.publish("main", stack.push_sample("buoy", "1.0.0", "1.1.0", "1.2.0"))
    stack.wait_ready("buoy", "1.2.0")
    stack.clubhaul("audit", "replay")


@pytest.mark.slow
def test_nothing_is_decided_on_a_snapshot_that_was_wiped_and_never_comes_back(stack):
    stack.kill("catalog-watcher")
    moved = stack.push_catalog("registry.example/test/main:moved", stack.push_sample("buoy", "1.1.0", "1.2.0", "1.3.0"))
    stack.apply_catalog("main", moved)
    stack.kill("nats-server")
    shutil.rmtree(stack.folder / "nats")
    stack.up()

    stack.wait_ready("buoy", "1.3.0")
    eventually(lambda: stack.bus.client.is_connected)
    stack.clubhaul("audit", "replay")


def test_guarantee_1_repeated_late_and_made_up_events_change_nothing(stack):
    settle(stack)
    history = [event.to_object() for event in stack.events()]
    version = stack.read(ClusterExtension, "buoy").status.install.bundle.version
    evil = stack.push_sample("evil", "6.6.6")[-1]["image"]
    # Newest first, so that every old event also arrives late.
    forged = history[::-1]
    for event in history:
        text = json.dumps(event).replace(bundle_image("buoy", version), evil).replace(version, "6.6.6")
        forged += [
            json.loads(text) | {"id": f"made-up-{name}", "subject": name} for name in (event["subject"], "ghost")
        ]
    assert evil in json.dumps(forged)
    count, writes, bundles = messages(stack), stack.writes(), stack.run(stack.kube.items(Ref.to(Bundle)))
    for event in forged:
        send(stack, event)
    settle(stack)
    assert stack.writes() == writes
    assert messages(stack) == count + len(forged)
    assert stack.run(stack.kube.items(Ref.to(Bundle))) == bundles


def test_guarantee_4_an_unreadable_event_becomes_a_dead_letter(stack):
    before = messages(stack, DEAD_LETTERS)
    for body in (b"\xff not JSON", b'{"id": 1}'):
        stack.run(stack.bus.jetstream.publish("clubhaul.v1.bundle.unpacked.junk", body))
    eventually(lambda: messages(stack, DEAD_LETTERS) >= before + 2)
    settle(stack)
    assert stack.read(ClusterExtension, "buoy").status.is_true("Ready")
