"""Background work restarts or ends the process, and the resync needs no NATS."""

import asyncio
import itertools
import sys
from collections import Counter
from contextlib import ExitStack, aclosing, asynccontextmanager

import nats.errors
import pytest
from nats.js import JetStreamContext
from nats.js.api import DeliverPolicy

from clubhaul.api.model import Cause
from clubhaul.bus import Bus
from clubhaul.bus.consumer import pull
from clubhaul.bus.streams import EVENTS, consumer_config, ensure_consumer
from clubhaul.events.catalog import CatalogFailed
from clubhaul.runtime import Context, Done, Failed, Service, Settings, delivery
from clubhaul.runtime.delivery import keep_streams, prepare_streams
from clubhaul.runtime.queue import WorkQueue, without_worker
from clubhaul.runtime.service import resync
from clubhaul.runtime.tasks import TaskEndedError, supervised
from tests.support.histories import nats_server
from tests.support.programs import run


class Counting(Service):
    NAME = "counting"
    CONSUMES = (CatalogFailed,)

    def __init__(self, context, size=3):
        super().__init__(context)
        self.names, self.runs = [f"key-{number}" for number in range(size)], Counter()

    def keys(self):
        return self.names

    async def reconcile(self, key):
        self.runs[key] += 1
        return Done()


async def until(probe):
    async with asyncio.timeout(60):
        while not probe():
            await asyncio.sleep(0.01)


async def await_what_was_cancelled(*_):
    (future := asyncio.Future()).cancel()
    await future


@pytest.mark.parametrize("work", [await_what_was_cancelled, lambda: asyncio.sleep(0)])
async def test_a_task_that_ends_in_silence_becomes_an_error(work):
    with pytest.raises(TaskEndedError, match="`watch`"):
        await supervised("watch", work)


async def test_a_handler_that_waits_for_a_server_lends_its_worker_and_needs_one_to_go_on():
    queue, answered, finished, steps = WorkQueue(Settings(workers=1)), asyncio.Event(), asyncio.Event(), []

    async def handle(key):
        if key == "slow":
            async with without_worker():
                await answered.wait()
        else:
            answered.set()
            await finished.wait()
        steps.append(key)
        return Done()

    runs, working = [queue.wake("slow"), queue.wake("other")], asyncio.create_task(queue.work(handle))
    await until(answered.is_set)
    assert not (await asyncio.wait(runs, timeout=0.1))[0]
    finished.set()
    await asyncio.gather(*runs)
    assert (steps, queue.depth) == (["other", "slow"], 0)
    working.cancel()
    await asyncio.wait([working])


async def test_a_task_that_is_asked_to_stop_just_stops():
    task = asyncio.create_task(supervised("watch", asyncio.Future))
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()


async def test_a_worker_outlives_a_handler_that_meets_a_cancellation():
    queue = WorkQueue(Settings(workers=1))
    working = asyncio.create_task(queue.work(await_what_was_cancelled))
    for key in "ab":
        outcome, _ = await asyncio.wait_for(queue.wake(key), 30)
        assert isinstance(outcome, Failed)
    working.cancel()


@pytest.mark.parametrize(("count", "sizes"), [(12, [5, 5, 2]), (300, [10] * 30)])
async def test_all_objects_are_due_at_first_and_then_take_turns(monkeypatch, count, sizes):
    turns = [[]]
    monkeypatch.setattr("clubhaul.runtime.service.jittered", lambda seconds: turns.append([]) or 0)
    service = Counting(Context(Settings(), None, None, lambda key: turns[-1].append(key)), count)
    task = asyncio.create_task(resync(service))
    await until(lambda: len(turns) > len(sizes) + 2)
    task.cancel()
    assert [len(turn) for turn in turns[: len(sizes) + 2]] == [count, *sizes, sizes[0]]
    assert list(itertools.chain(*turns[1 : len(sizes) + 1])) == service.names


@asynccontextmanager
async def serving(address, **settings):
    settings = Settings(nats_url=f"nats://{address}", **settings)
    queue = WorkQueue(settings)
    async with Bus.connect(settings, Counting.NAME, reconnect=True) as bus, asyncio.TaskGroup() as tasks:
        service = Counting(Context(settings, None, bus, queue.wake))
        events = delivery.Delivery(service, queue, tasks)
        await prepare_streams(bus, events)
        work = queue.work(service.reconcile), resync(service), keep_streams(service, events), events.run()
        running = list(map(tasks.create_task, work))
        yield service
        for task in running:
            task.cancel()


async def publish(bus, name):
    await bus.publish(CatalogFailed(message="m"), name, cause=Cause(id="test"), identity=[name])


async def test_the_resync_goes_on_while_jetstream_fails(tmp_path):
    with nats_server(tmp_path) as address:
        async with serving(address, resync_seconds=0.05) as service:
            bus = service.context.bus
            # One server cannot hold three replicas, so the stream cannot be made again.
            bus.settings.nats_replicas = 3
            await bus.jetstream.delete_stream(EVENTS)
            seen = service.runs["key-0"]
            await until(lambda: service.runs["key-0"] > seen + 5)
            assert EVENTS not in [stream.config.name for stream in await bus.jetstream.streams_info()]


async def test_lost_streams_are_made_again_and_every_object_is_due(tmp_path):
    with nats_server(tmp_path) as address:
        async with serving(address, resync_seconds=3600) as service:
            bus, history = service.context.bus, service.context.bus.history
            await bus.jetstream.delete_stream(EVENTS)
            bus.reconnected.set()
            await until(lambda: service.runs == dict.fromkeys(service.names, 2))
            assert bus.history != history


async def test_a_pull_that_fails_is_tried_again_after_a_pause(tmp_path, monkeypatch):
    fetch, tries, broken = JetStreamContext.PullSubscription.fetch, [], True

    async def failing(self, **options):
        tries.append(asyncio.current_task())
        if broken:
            raise nats.errors.OutboundBufferLimitError
        return await fetch(self, **options)

    monkeypatch.setattr(JetStreamContext.PullSubscription, "fetch", failing)
    monkeypatch.setattr("clubhaul.bus.consumer._PAUSE_SECONDS", 0.01)
    with nats_server(tmp_path) as address:
        async with serving(address) as service:
            await publish(service.context.bus, "harbour")
            await until(lambda: len(tries) > 10)
            broken = False
            await until(lambda: service.runs["harbour"])
    assert len(set(tries)) <= 2


async def test_a_lost_consumer_is_made_again_and_starts_where_its_reader_says(tmp_path, monkeypatch):
    monkeypatch.setattr("clubhaul.bus.consumer._PULL_SECONDS", 0.1)
    config = consumer_config("sink", CatalogFailed.subject(), max_ack_pending=1)
    with nats_server(tmp_path) as address:
        async with Bus.connect(Settings(nats_url=f"nats://{address}")) as bus, asyncio.timeout(60):
            await bus.ensure()
            await publish(bus, "past")
            await ensure_consumer(bus.jetstream, config)
            await publish(bus, "new")
            async with aclosing(pull(bus, config, if_lost=DeliverPolicy.ALL)) as messages:
                assert (await anext(messages)).subject == CatalogFailed.subject("new")
                await bus.jetstream.delete_consumer(EVENTS, "sink")
                assert (await anext(messages)).subject == CatalogFailed.subject("past")


async def test_a_pull_that_a_restarted_server_has_forgotten_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr("clubhaul.bus.consumer._PULL_SECONDS", 3600)
    with ExitStack() as first:
        address = first.enter_context(nats_server(tmp_path))
        async with serving(address) as service:
            bus = service.context.bus
            await publish(bus, "before")
            await until(lambda: service.runs["before"])
            while not (await bus.jetstream.consumer_info(EVENTS, "counting-catalog-failed")).num_waiting:
                await asyncio.sleep(0.01)
            await asyncio.to_thread(first.close)
            await until(lambda: not bus.client.is_connected)
            with nats_server(tmp_path, listen=address):
                await until(lambda: bus.client.is_connected)
                await publish(bus, "after")
                await until(lambda: service.runs["after"])


def test_a_service_loads_neither_the_synchronous_kubernetes_client_nor_rich():
    program = """
import sys
from clubhaul_cli.services import SERVICES, leave_out_unused_imports, service_class
leave_out_unused_imports()
list(map(service_class, SERVICES))
import clubhaul.kube.transport
print(*(name for name, module in sys.modules.items() if module))
"""
    loaded = set(run(sys.executable, "-c", program).stdout.split())
    assert loaded & {"kubernetes.aio.client", "kubernetes.client", "requests", "rich"} == {"kubernetes.aio.client"}
