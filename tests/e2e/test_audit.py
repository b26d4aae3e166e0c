"""One history through crashes, a full store, a wipe and a restore, and then with every server gone."""

import asyncio
import json
import os
import shutil
from contextlib import suppress
from types import SimpleNamespace

import pytest

from clubhaul.api import ClusterExtension
from clubhaul.api.model import Cause
from clubhaul.bus import Bus
from clubhaul.bus.streams import EVENTS
from clubhaul.kube.audit import AnchorStore
from clubhaul.resolve import RULES, Request, Want, decide
from clubhaul.runtime.settings import Settings
from clubhaul_dev.layout import STAND_IN
from clubhaul_resolver.publish import Publisher
from tests.support.histories import Copy, nats_server
from tests.support.programs import clubhaul
from tests.support.stack import running_stack
from tests.support.voyage import sail
from tests.support.waiting import eventually

SERVICES = ("catalog-watcher", "resolver", "unpacker", "applier")


@pytest.mark.timeout(900)
@pytest.mark.slow
def test_one_history_through_crashes_a_full_store_a_wipe_and_a_restore(tmp_path):
    (archives := tmp_path / "archives").mkdir()
    with running_stack(tmp_path / "stack") as stack:
        sail(stack)
        the_history_verifies_though_an_extension_is_deleted(stack, export := tmp_path / "history.zip")
        a_resolver_that_dies_at_any_step_leaves_no_fault(stack)
        a_full_history_stops_pivots_until_it_is_trimmed(stack, archives)
        a_wipe_is_reported_and_an_import_undoes_it(stack, tmp_path)
    shutil.rmtree(stack.folder)
    the_export_replays_with_the_cluster_the_registry_and_nats_gone(export)


def verify(stack, *arguments, expect=0):
    return json.loads(stack.clubhaul("audit", "verify", "-o", "json", *arguments, expect=expect).stdout)


def kinds(verified):
    return [finding["kind"] for finding in verified["findings"]]


def wipe_nats(stack):
    stack.kill("nats-server")
    shutil.rmtree(stack.folder / "nats")


def the_history_verifies_though_an_extension_is_deleted(stack, export):
    assert stack.events("keel", "resolution.decided")
    assert (kinds(verified := verify(stack)), verified["unsigned"]) == ([], 0)
    stack.clubhaul("audit", "export", export)


def a_resolver_that_dies_at_any_step_leaves_no_fault(stack):
    """The real publisher, on the real servers, cancelled just before and just after its event is stored."""
    stack.kill("resolver")
    extension, request = stack.read(ClusterExtension, "sextant"), Request(RULES, (Want("sextant"),))

    async def publish(die=""):
        settings = Settings(nats_url=stack.env["CLUBHAUL_NATS_URL"])
        async with Bus.connect(settings, "test") as bus:
            await bus.ensure()
            append = bus.append

            async def dying(*arguments):
                if die == "after":
                    await append(*arguments)
                raise asyncio.CancelledError

            bus.append = dying if die else append
            publisher = Publisher(SimpleNamespace(bus=bus, kube=stack.kube, settings=settings))
            with suppress(asyncio.CancelledError):
                return await publisher.publish(extension, request, decide(request, {}).choices[0], Cause(id="test"))

    before = verify(stack)["decisions"]
    for die in ("before", "after"):
        stack.run(publish(die))
    assert kinds(verify(stack)) == ["interrupted"]
    # The second is what follows a death before the status is written.
    assert stack.run(publish()) == stack.run(publish())
    verified = verify(stack)
    assert (kinds(verified), verified["decisions"]) == (["interrupted"], before + 1)
    stack.up()


def a_full_history_stops_pivots_until_it_is_trimmed(stack, tmp_path):
    (key := tmp_path / "key.pem").write_text(stack.clubhaul("audit", "key").stdout)
    first, second = tmp_path / "first.zip", tmp_path / "second.zip"
    size = stack.run(stack.bus.jetstream.stream_info(EVENTS)).state.bytes
    with stack.restarted("resolver", history_max_bytes=size, collect_seconds=1):
        events, state = stack.events(), stack.clubhaul("audit", "state").stdout
        stack.extension("lantern")
        held = stack.wait_for(ClusterExtension, "lantern", "Resolved", status="False", saying="audit trim")
        assert (held.status.install.bundle.version, held.status.pivot) == ("1.2.1", None)
        assert stack.events() == events

        middle = events[len(events) // 2].time
        stack.clubhaul("audit", "trim", "--before", middle.isoformat(), "--to", first)
        stack.wait_ready("lantern", "2.0.0")
        moved = [event["id"] for event in Copy.of(first).log]
        assert [*moved, *(event.id for event in stack.events())][: len(events)] == [event.id for event in events]
        assert 0 < len(moved) < len(events)

        stack.clubhaul("audit", "key", "--rotate")
        stack.clubhaul("audit", "trim", "--before", "now", "--to", second)
        (oldest, *_) = (event.data["snapshot"] for event in events if event.type.endswith("catalog.published.v1"))
        eventually(lambda: not stack.run(stack.bus.store.has(oldest)))
    stack.extension("keel")
    stack.wait_ready("keel", "1.0.0")

    assert {"trimmed"} <= set(kinds(verify(stack, "--key", key))) <= {"trimmed", "earlier"}
    assert kinds(verify(stack, "--key", key, "--archive", tmp_path)) == ["interrupted"]
    verify(stack, "--key", key, "--from", first)
    verify(stack, "--key", key, "--from", second)
    assert "missing" in kinds(verify(stack, "--archive", first, expect=1))
    stack.clubhaul("audit", "replay", "--archive", first, "--archive", second)
    stack.clubhaul("audit", "replay")
    then = max(event.time for event in events).isoformat()
    assert stack.clubhaul("audit", "state", "--at", then, "--archive", tmp_path).stdout == state


def a_wipe_is_reported_and_an_import_undoes_it(stack, tmp_path):
    head = (before := verify(stack))["head"]
    stack.clubhaul("audit", "export", backup := tmp_path / "backup.zip")
    for service in SERVICES:
        stack.kill(service)
    wipe_nats(stack)
    # Only NATS is started, in the stack's own storage, so that no service writes to it first.
    with nats_server(stack.folder / "nats") as address:
        env = stack.env | {"CLUBHAUL_NATS_URL": f"nats://{address}"}
        assert "the history is lost" in clubhaul("audit", "verify", env=env, expect=2).stderr
        clubhaul("audit", "import", backup, "--anchor", env=env)
    stack.up()
    assert verify(stack, "--head", head)["findings"] == before["findings"]

    wipe_nats(stack)
    stack.up()
    anchors = AnchorStore(stack.kube, "clubhaul-system")
    eventually(lambda: [head.length > 0 for head in stack.run(anchors.read()).heads] == [True, True])
    (lost,) = [finding for finding in verify(stack, expect=1)["findings"] if finding["fault"]]
    assert lost["kind"] == "lost"
    verify(stack, "--accept", lost["id"])


def the_export_replays_with_the_cluster_the_registry_and_nats_gone(export):
    history = Copy.of(export)
    choices = [event["data"]["choice"] for event in history.decisions]
    steps = {(choice["name"], choice["action"], choice.get("bundle", {}).get("version")) for choice in choices}
    assert steps >= {
        ("compass", "install", "1.0.0"),
        ("sextant", "refuse", None),
        ("lantern", "upgrade", "1.2.1"),
        ("buoy", "rollback", "1.0.0"),
    }
    assert any(choice["name"] == "beacon" and choice.get("providers") == ["compass"] for choice in choices)
    assert any(choice["name"] == "compass" and choice.get("held") == "2.0.0" for choice in choices)
    assert {event["subject"] for event in history.find("pivot.failed")} == {"lantern", "buoy"}

    env = {"KUBECONFIG": os.devnull, "CLUBHAUL_NATS_URL": ""}
    assert (
        f"{len(choices)} of {len(choices)} decisions" in clubhaul("audit", "replay", "--from", export, env=env).stdout
    )
    assert "No fault" in clubhaul("audit", "verify", "--from", export, env=env).stdout


@pytest.mark.timeout(600)
@pytest.mark.slow
def test_the_history_goes_on_after_etcd_is_restored_from_a_backup(tmp_path):
    def with_etcd_stopped(work):
        for process in (*SERVICES, "kube-controller-manager", STAND_IN, "kube-apiserver", "etcd"):
            stack.kill(process)
        work()
        stack.up()

    def back_up():
        verify(stack, "--key", key)
        with_etcd_stopped(lambda: shutil.copytree(stack.folder / "etcd", tmp_path / "backup"))

    def restore():
        count = len(stack.events("cluster"))
        with_etcd_stopped(
            lambda: (shutil.rmtree(stack.folder / "etcd"), (tmp_path / "backup").rename(stack.folder / "etcd"))
        )
        return eventually(lambda: stack.events("cluster")[count:])[0].data

    def running(*options):
        found = json.loads(stack.clubhaul("audit", "state", "-o", "json", *options).stdout)["extensions"]
        return {row["name"]: row["version"] for row in found}

    with running_stack(tmp_path / "stack") as stack:
        stack.publish(
            "harbour",
            [
                *stack.push_sample("lantern", "1.0.0", "1.1.0"),
                *stack.push_sample("buoy", "1.0.0"),
                *stack.push_sample("keel", "1.0.0"),
            ],
        )
        for name in ("lantern", "buoy"):
            stack.extension(name, catalog={"version": "1.0.0"})
            stack.wait_ready(name, "1.0.0")
        (key := tmp_path / "key.pem").write_text(stack.clubhaul("audit", "key").stdout)
        back_up()
        before = verify(stack)["decisions"]
        stack.clubhaul("audit", "key", "--rotate")
        for name, version in (("lantern", "1.1.0"), ("keel", "1.0.0")):
            stack.extension(name, catalog={"version": version})
            stack.wait_ready(name, version)
        stack.remove(ClusterExtension, "buoy")
        lost, then = verify(stack), stack.events()[-1].time.isoformat()

        assert restore()["decisions"] == lost["decisions"] - before > 0
        assert kinds(verify(stack, "--key", key, "--head", lost["head"])) == ["restored"]
        assert running() == {"buoy": "1.0.0", "lantern": "1.0.0"}
        assert running("--at", then) == {"keel": "1.0.0", "lantern": "1.1.0"}
        stack.extension("lantern", catalog={"version": "1.x"})
        stack.wait_ready("lantern", "1.1.0")

        # No decision is forgotten this time.
        back_up()
        stack.remove(ClusterExtension, "buoy")
        assert restore()["decisions"] == 0
        stack.clubhaul("audit", "export", export := tmp_path / "history.zip")
        assert kinds(verify(stack, "--key", key, "--from", export)) == ["restored", "restored"]
        assert running("--from", export) == {"buoy": "1.0.0", "lantern": "1.1.0"}
        stack.clubhaul("audit", "replay")


@pytest.mark.slow
def test_an_export_verifies_though_events_expired_while_nothing_happened(tmp_path):
    with running_stack(tmp_path / "stack", history_days=20 / 86400) as stack:
        stack.publish("harbour", stack.push_sample("lantern", "1.0.0"))
        stack.extension("lantern")
        stack.wait_ready("lantern", "1.0.0")
        eventually(lambda: not stack.events())
        stack.clubhaul("audit", "export", export := tmp_path / "history.zip")
        assert set(kinds(verify(stack, "--from", export))) == {"expired"}
