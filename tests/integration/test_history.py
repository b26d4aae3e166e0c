"""The history on a real NATS: importing, reading as the read-only user, retention, and running out of room."""

import asyncio
import json
import os
import sys

import nats
import pytest

from clubhaul.api.model import Cause
from clubhaul.bus import Bus, BusSettings, HistoryFullError
from clubhaul.bus.consumer import consume
from clubhaul.bus.history import StreamHistory
from clubhaul.bus.permissions import reader_permissions
from clubhaul.bus.streams import EVENTS, ensure_streams
from clubhaul.digests import canonical
from clubhaul.events.catalog import CatalogFailed
from clubhaul.events.pivot import ExtensionRemoved, PivotFailed
from tests.support.data import ROOT
from tests.support.histories import EXPORT, Copy, address, nats_server, printing, read_history
from tests.support.in_process import clubhaul
from tests.support.newer_nats import newer_nats
from tests.support.programs import CLUBHAUL
from tests.support.self_signed import self_signed
from tests.support.waiting import eventually

HISTORY = Copy.of()
DURABLE = "resolver-pivot-failed"


@pytest.fixture
def empty(tmp_path):
    with nats_server(tmp_path / "nats") as found:
        yield f"nats://{found}"


@pytest.fixture(scope="module")
def users(tmp_path_factory):
    """The URL of each user of a NATS that holds the stored export."""
    reader = {"user": "reader", "password": "reads", "permissions": reader_permissions([DURABLE])}
    authorization = {"users": [reader, {"user": "admin", "password": "writes"}]}
    with nats_server(tmp_path_factory.mktemp("nats"), authorization=authorization) as found:
        urls = {"reader": f"nats://reader:reads@{found}", "admin": f"nats://admin:writes@{found}"}
        audit(urls["admin"], "import", EXPORT)
        yield urls


def variables(url):
    return {"CLUBHAUL_NATS_URL": url, "KUBECONFIG": os.devnull}


def audit(url, *arguments, **options):
    return clubhaul("audit", *arguments, env=variables(url), **options)


def on_bus(url, work, name="test", **settings):
    async def run():
        async with Bus.connect(BusSettings(nats_url=url, **settings), name) as bus:
            return await work(bus)

    return asyncio.run(run())


def publish(url, event):
    on_bus(url, lambda bus: bus.jetstream.publish(address(event), canonical(event)))


async def state(bus):
    return (await bus.jetstream.stream_info(EVENTS)).state


def test_the_reader_gets_back_what_was_imported(users, tmp_path):
    count = len(HISTORY.decisions)
    assert f"{count} of {count} decisions" in audit(users["reader"], "replay").stdout
    assert "has no anchor" in audit(users["reader"], "export", tmp_path / "again.zip").stderr
    again = Copy.of(tmp_path / "again.zip")
    assert again.log[: len(HISTORY.log)] == HISTORY.log
    assert (again.objects, again.origin.history) == (HISTORY.objects, HISTORY.origin.history)
    for arguments in (["log", "-e", "buoy", "-t", "pivot.started"], ["show", "sextant"]):
        exported = clubhaul("audit", *arguments, "--from", EXPORT).stdout
        assert audit(users["reader"], *arguments).stdout == exported.replace("  [unsigned]", "")


@pytest.mark.parametrize(
    "subject",
    [
        "clubhaul.v1.resolution.decided.x",
        "$O.clubhaul.C.x",
        "$JS.API.STREAM.DELETE.CLUBHAUL",
        "$JS.API.STREAM.UPDATE.CLUBHAUL",
        "$JS.API.STREAM.PURGE.OBJ_clubhaul",
        f"$JS.API.CONSUMER.DELETE.CLUBHAUL.{DURABLE}",
        f"$JS.API.CONSUMER.MSG.NEXT.CLUBHAUL.{DURABLE}",
        f"$JS.API.CONSUMER.DURABLE.CREATE.CLUBHAUL.{DURABLE}",
        f"$JS.API.CONSUMER.CREATE.CLUBHAUL.{DURABLE}.clubhaul.v1.pivot.failed.x",
    ],
)
async def test_the_reader_is_refused_writes(users, subject):
    errors = asyncio.Queue()
    async with await nats.connect(users["reader"], error_cb=errors.put) as connection:
        await connection.publish(subject, b"{}")
        assert "permissions violation" in str(await asyncio.wait_for(errors.get(), 30))


def test_the_plain_example_resumes_after_a_restart(users, tmp_path):
    command, done = (sys.executable, ROOT / "docs/examples/completed_pivots.py"), HISTORY.find("pivot.completed")

    async def acknowledged(bus):
        return not (await bus.jetstream.consumer_info(EVENTS, "completed-pivots")).num_ack_pending

    with printing(tmp_path, *command, env=variables(users["reader"])) as lines:
        assert [line.split()[0] for line in lines(len(done))] == [event["id"] for event in done]
        eventually(lambda: on_bus(users["admin"], acknowledged))
    publish(users["admin"], done[0] | {"id": "while-away"})
    with printing(tmp_path, *command, env=variables(users["reader"])) as lines:
        assert [line.split()[0] for line in lines(1)] == ["while-away"]


def test_the_typed_example(users, tmp_path):
    command = sys.executable, ROOT / "docs/examples/failed_pivots.py"
    with printing(tmp_path, *command, env=variables(users["reader"])) as lines:
        found = sorted(line.partition(":")[0] for line in lines(2))
    assert found == ["buoy failed to reach 1.1.0", "lantern failed to reach 1.2.0"]


async def test_an_event_whose_handling_fails_comes_again(users):
    seen = []
    for _ in range(2):
        events = consume(PivotFailed, "again", BusSettings(nats_url=users["reader"]))
        seen.append((await anext(events))[0].id)
        await events.aclose()
    assert seen == [HISTORY.find("pivot.failed")[0]["id"]] * 2


def test_following_the_log(users, tmp_path):
    command = CLUBHAUL, "audit", "log", "--follow", "-t", "drift", "-o", "json"
    before = HISTORY.find("drift.corrected")
    with printing(tmp_path, *command, env=variables(users["reader"])) as lines:
        lines(len(before))
        publish(users["admin"], event := before[0] | {"id": "later"})
        assert [*map(json.loads, lines(len(before) + 1))] == [*before, event]


def test_reading_goes_on_when_the_server_drops_the_consumer(empty):
    async def read(bus):
        await bus.ensure()
        for number in range(700):
            await bus.jetstream.publish("clubhaul.v1.a.b.c", b"x" * (900_000 if number < 12 else 1))
        found = []
        async for entry in (await StreamHistory.open(bus)).entries():
            found.append(entry.sequence)
            if entry.sequence == 20:
                (consumer,) = await bus.jetstream.consumers_info(EVENTS)
                await bus.jetstream.delete_consumer(EVENTS, consumer.name)
        return found

    assert on_bus(empty, read) == list(range(1, 701))


async def test_a_newer_server_is_read_through_one_consumer(tmp_path):
    """From 2.10 on, a pull that was filled ends with the status 409."""
    with nats_server(tmp_path / "nats", newer_nats()) as found:
        async with Bus.connect(BusSettings(nats_url=f"nats://{found}"), "test") as bus:
            await ensure_streams(bus.jetstream, bus.settings)
            for _ in range(1200):
                await bus.jetstream.publish(CatalogFailed.subject().replace("*", "a").replace(">", "a"), b"{}")
            made = await bus.client.subscribe("$JS.API.CONSUMER.CREATE.>")
            assert [sequence async for sequence, _ in read_history(bus)] == list(range(1, 1201))
            assert made.pending_msgs == 1


def test_an_import_resumes_and_never_merges(empty, tmp_path):
    on_bus(empty, Bus.ensure)
    start = Copy(HISTORY.origin, HISTORY.log[:10], HISTORY.objects).save(tmp_path / "start.zip")
    assert "Restored 10 " in audit(empty, "import", start).stdout
    assert f"Restored {len(HISTORY.log) - 10} " in audit(empty, "import", EXPORT).stdout
    other = Copy(HISTORY.origin, HISTORY.log[1:], HISTORY.objects).save(tmp_path / "other.zip")
    assert "cannot be merged" in audit(empty, "import", other, expect=2).stderr
    assert on_bus(empty, state).messages == len(HISTORY.log)


async def fill(bus):
    await bus.ensure()
    for number in range(100):
        try:
            await bus.publish(CatalogFailed(message="x" * 500_000), "a", cause=Cause(id="test"), identity=[number])
        except HistoryFullError as error:
            found = await state(bus)
            assert (found.first_seq, found.messages) == (1, number)
            return str(error)
    raise AssertionError("it never filled up")


def test_at_the_limit_nothing_begins_and_nothing_is_dropped(empty):
    async def remove(bus):
        await bus.ensure()
        await bus.publish(ExtensionRemoved(uid="1"), "a", cause=Cause(id="test"), identity=[])
        return await state(bus)

    assert "CLUBHAUL_HISTORY_MAX_BYTES" in on_bus(empty, fill, history_max_bytes=2**20)
    before = on_bus(empty, state)
    assert on_bus(empty, remove, "resolver", history_max_bytes=1).messages == before.messages + 1


def test_a_server_without_room(tmp_path):
    with nats_server(tmp_path, jetstream={"max_file_store": 17 * 2**20}) as found:
        assert "Give it more storage" in on_bus(f"nats://{found}", fill)


def test_a_stream_that_cannot_be_made_gives_the_cause(empty):
    on_bus(empty, lambda bus: bus.jetstream.add_stream(name="THEIRS", subjects=["clubhaul.>"]))
    with pytest.raises(nats.errors.Error, match="subjects overlap"):
        on_bus(empty, Bus.ensure)


def test_the_resolver_applies_a_changed_retention(empty):
    audit(empty, "import", EXPORT)
    on_bus(empty, Bus.ensure, "applier", history_days=1e-5)
    assert on_bus(empty, StreamHistory.open).origin.retention_seconds is None
    on_bus(empty, Bus.ensure, "resolver", history_days=1e-5)
    eventually(lambda: not on_bus(empty, state).messages)
    assert "No events match" in audit(empty, "log").stderr
    on_bus(empty, Bus.ensure, "resolver")
    origin = on_bus(empty, StreamHistory.open).origin
    assert (origin.history, origin.retention_seconds) == (HISTORY.origin.history, None)


def test_tls_with_a_client_certificate_and_a_password(tmp_path):
    certificate, key = map(str, self_signed(tmp_path, "localhost"))
    tls = {"cert_file": certificate, "key_file": key, "ca_file": certificate, "verify": True}
    with nats_server(tmp_path / "nats", tls=tls, authorization={"user": "admin", "password": "s3cr@t/"}) as found:
        names = {"CA_FILE": certificate, "CERT_FILE": certificate, "KEY_FILE": key, "USER": "admin"}
        env = variables(f"tls://localhost:{found.rpartition(':')[2]}") | {"CLUBHAUL_NATS_PASSWORD": "s3cr@t/"}
        env |= {f"CLUBHAUL_NATS_{name}": value for name, value in names.items()}
        clubhaul("audit", "import", EXPORT, env=env)
        for name, value, message in [
            ("PASSWORD", "s3cr@t", "Authorization"),
            ("CA_FILE", str(self_signed(tmp_path, "other")[0]), "certificate"),
            ("KEY_FILE", certificate, "PEM files"),
            ("URL", "nats://admin:s3cr@t@localhost:s3cr", "cannot be reached"),
        ]:
            error = clubhaul("audit", "log", env=env | {f"CLUBHAUL_NATS_{name}": value}, expect=2).stderr
            assert message in error
            assert "s3cr@t" not in error
