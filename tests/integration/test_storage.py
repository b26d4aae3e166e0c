"""Dropping events and content, on the oldest NATS and on the local stack's."""

import asyncio
import io
import random
import shutil
import weakref
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import nats.errors
import pytest

from clubhaul.api.model import Cause
from clubhaul.audit.archive import Archive, save
from clubhaul.audit.history import Stretch
from clubhaul.bus import Bus, BusSettings, HistoryFullError
from clubhaul.bus.history import StreamHistory, each_entry
from clubhaul.bus.restore import restore
from clubhaul.bus.snapshots import Snapshots
from clubhaul.bus.store import Store, chunk_subject, collect
from clubhaul.bus.streams import EVENTS, OBJECTS, drop_events, reopen
from clubhaul.bus.usage import days_left, usage
from clubhaul.catalog.providers import providers_in
from clubhaul.digests import canonical
from clubhaul.events.catalog import CatalogFailed
from tests.support.blobs import catalog, package, take_snapshot
from tests.support.histories import EXPORT, nats_server
from tests.support.newer_nats import newer_nats


@pytest.fixture(params=["2.9", "newer"])
async def bus(tmp_path, request):
    with nats_server(tmp_path / "nats", newer_nats() if request.param == "newer" else None) as found:
        async with Bus.connect(BusSettings(nats_url=f"nats://{found}", content_max_bytes=2**20)) as bus:
            await bus.ensure()
            yield bus


async def publish(bus, number):
    await bus.publish(CatalogFailed(message="x"), "a", cause=Cause(id="test"), identity=[number])


async def sequences(bus):
    return [entry.sequence async for entry in each_entry(bus, 0)]


def soon():
    return datetime.now(UTC) + timedelta(seconds=5)


async def test_a_drop_takes_exactly_what_was_asked_while_others_publish(bus):
    stored = 0

    async def write():
        nonlocal stored
        while not dropping.done():
            try:
                await publish(bus, stored)
                stored += 1
            except nats.errors.Error:
                await asyncio.sleep(0.01)

    for stored in range(1, 21):
        await publish(bus, -stored)
    dropping = asyncio.create_task(drop_events(bus.jetstream, 12))
    await asyncio.gather(write(), dropping)
    assert await sequences(bus) == list(range(13, stored + 1))

    await drop_events(bus.jetstream, stored)
    await publish(bus, "after")
    assert await sequences(bus) == [stored + 1]
    with pytest.raises(nats.errors.Error, match="not permitted"):
        await bus.jetstream.purge_stream(EVENTS)


async def test_what_was_dropped_stays_out_of_the_history_after_nats_crashes(bus, tmp_path):
    for number in range(20):
        await publish(bus, number)
    await drop_events(bus.jetstream, 12)
    await publish(bus, "after")
    # The files of a running server are what a crash would leave.
    shutil.copytree(tmp_path / "nats/jetstream", tmp_path / "crashed/jetstream")
    with nats_server(tmp_path / "crashed", newer_nats()) as found:
        async with Bus.connect(BusSettings(nats_url=f"nats://{found}")) as again:

            async def read():
                history = await StreamHistory.open(again)
                assert history.origin.history == bus.history
                return [entry.sequence async for entry in history.entries()]

            assert await read() == list(range(13, 22))
            await drop_events(again.jetstream, 15)
            assert await read() == await sequences(again) == list(range(16, 22))


async def test_a_read_ends_though_the_events_that_it_was_promised_are_dropped(bus):
    for _ in range(600):
        await bus.jetstream.publish("clubhaul.v1.a.b.c", b"{}")
    found = []
    async with asyncio.timeout(60):
        async for entry in (await StreamHistory.open(bus)).entries():
            found.append(entry.sequence)
            if entry.sequence == 1:
                await asyncio.sleep(0.5)
                await drop_events(bus.jetstream, 600)
    assert found == list(range(1, 513))


async def test_a_drop_that_was_cut_short_is_undone(bus):
    config = (await bus.jetstream.stream_info(EVENTS)).config
    await bus.jetstream.update_stream(replace(config, max_msg_size=1, max_msgs=1))
    await reopen(bus.jetstream)
    assert (await bus.jetstream.stream_info(EVENTS)).config == config


async def test_an_import_keeps_the_numbers_of_a_trimmed_history(bus, tmp_path):
    with Archive.open(EXPORT) as whole:
        await save(Stretch(whole, 30, 40, 40), tmp_path / "late.zip")
    with Archive.open(tmp_path / "late.zip") as late:
        assert (await restore(bus, late), await restore(bus, late)) == (10, 0)
    assert await sequences(bus) == list(range(31, 41))


async def test_only_what_nobody_needs_is_collected_and_nothing_is_left_of_it(bus, tmp_path):
    needed, _ = await bus.store.put(b"needed"), await bus.store.put(b"unneeded")
    (tmp_path / "file").write_bytes(b"a bundle")
    with (tmp_path / "file").open("rb") as file:
        labelled = await bus.store.put_file(file, "someone's")
    await bus.store.delete(await bus.store.put(b"deleted"))
    for nuid in "ab":
        await bus.jetstream.publish(chunk_subject(nuid), b"of an interrupted write")

    async def messages():
        return (await bus.jetstream.stream_info(OBJECTS)).state.messages

    before = await messages()
    await collect(bus.jetstream, [needed], soon() - timedelta(minutes=1))
    assert await messages() == before
    await collect(bus.jetstream, [needed], soon())
    assert await messages() == 4
    assert (await bus.store.get(needed), await bus.store.get(labelled)) == (b"needed", b"a bundle")


async def test_labelled_content_is_followed_through_another_writer_and_a_wipe(bus):
    async def put(data, label="mine"):
        return await other.put_file(io.BytesIO(data), label)

    other = Store(bus.jetstream)
    first, second, _ = await put(b"first"), await put(b"second"), await put(b"third", "theirs")
    assert await bus.store.labelled("mine") == {first, second}
    await other.put(b"unlabelled")
    sent = bus.client.stats["out_msgs"]
    assert await bus.store.labelled("mine") == {first, second}
    assert bus.client.stats["out_msgs"] - sent == 2, "only the stream's state and the one new record are asked for"

    await other.delete(first)
    assert await bus.store.labelled("mine") == {second}
    await bus.store.delete(second)
    await collect(bus.jetstream, [], soon())
    assert await bus.store.labelled("mine") == set()
    assert {await put(b"first")} == await bus.store.labelled("mine")

    await bus.jetstream.delete_stream(OBJECTS)
    assert await bus.store.labelled("mine") == set()
    await bus.ensure()
    assert {await put(b"%d" % number) for number in range(20)} == await bus.store.labelled("mine")


async def test_a_snapshot_that_is_let_go_takes_its_packages_along(bus):
    snapshot, indexes = take_snapshot(catalog(package("a", ["1.0.0"])).packages)
    await asyncio.gather(*map(bus.store.put, indexes.values()))
    snapshots = Snapshots(bus.store)
    index = weakref.ref(providers_in(await snapshots.load(name := await bus.store.put(canonical(snapshot)))))
    snapshots.keep_only([name])
    assert index().packages["a"].name == "a"
    snapshots.keep_only([])
    assert index() is None


async def test_content_that_is_stored_again_during_a_collection_stays(bus):
    for number in range(40):
        name = await bus.store.put(data := b"%d" % number)
        collecting = asyncio.create_task(collect(bus.jetstream, [], datetime.now(UTC)))
        await asyncio.sleep(number / 10_000)
        await asyncio.gather(bus.store.put(data), collecting)
        assert await bus.store.get(name) == data


async def test_content_at_its_limit_leaves_events_their_room(bus):
    chance = random.Random(1)
    first = await bus.store.put(data := chance.randbytes(700_000))
    with pytest.raises(HistoryFullError, match="audit trim"):
        await bus.store.put(chance.randbytes(700_000))
    assert await bus.store.put(data) == first
    await publish(bus, 1)
    events, content = await usage(bus.jetstream, bus.settings)
    assert content.days_left < 7 < events.days_left


@pytest.mark.parametrize(
    ("used", "days", "retention", "left"),
    [(25, 100, None, 300), (50, 0, None, 7), (120, 100, 30, 0), (25, 30, 30, None), (50, 30, 365, 30)],
)
def test_days_left(used, days, retention, left):
    assert days_left(used, 100, days, retention) == left
