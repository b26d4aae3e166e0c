"""The chart's check of a NATS volume, on the folders of real servers, and the way from one node to three."""

import asyncio
import os
from contextlib import ExitStack, contextmanager

from clubhaul.bus import Bus, BusSettings
from clubhaul.bus.streams import EVENTS, update_streams
from clubhaul_dev.layout import free_port
from tests.support.chart import render
from tests.support.histories import EXPORT, nats_server
from tests.support.in_process import clubhaul
from tests.support.programs import run
from tests.support.waiting import eventually


def audit(address, *arguments):
    return clubhaul("audit", *arguments, env={"CLUBHAUL_NATS_URL": f"nats://{address}", "KUBECONFIG": os.devnull})


@contextmanager
def three_nodes(folder):
    peers = [f"127.0.0.1:{free_port(set())}" for _ in range(3)]
    with ExitStack() as servers:
        for number, peer in enumerate(peers):
            cluster = {"name": "test", "listen": peer, "routes": [f"nats://{other}" for other in peers]}
            address = servers.enter_context(
                nats_server(folder / str(number), server_name=f"node-{number}", cluster=cluster)
            )
        eventually(lambda: any("metadata leader" in log.read_text() for log in folder.glob("?/nats.log")))
        yield address


async def replicate(address):
    """As the resolver does when it starts. Returns the number of events once every node has them."""
    async with Bus.connect(BusSettings(nats_url=f"nats://{address}", nats_replicas=3), "test") as bus:
        await update_streams(bus.jetstream, bus.settings)
        async with asyncio.timeout(60):
            while True:
                stream = await bus.jetstream.stream_info(EVENTS)
                if [replica.current for replica in stream.cluster.replicas or ()] == [True, True]:
                    return stream.state.messages
                await asyncio.sleep(0.1)


def test_a_volume_serves_only_its_own_number_of_nodes_and_an_export_carries_the_history(tmp_path):
    with nats_server(tmp_path / "single") as address:
        audit(address, "import", EXPORT)
        audit(address, "export", tmp_path / "history.zip")
        before = audit(address, "log").stdout
    with three_nodes(tmp_path) as address:
        audit(address, "import", tmp_path / "history.zip")
        assert audit(address, "log").stdout == before
        assert asyncio.run(replicate(address))
    (tmp_path / "new").mkdir()
    for replicas, foreign in ((1, "0"), (3, "single")):
        pod = render(nats={"replicas": replicas})["StatefulSet", "clubhaul-nats"]["spec"]["template"]["spec"]
        for volume in ("new", "single", "0"):
            done = run(*pod["initContainers"][0]["command"], cwd=tmp_path / volume, expect=int(volume == foreign))
            assert ("Put nats.replicas back" in done.stderr) == (volume == foreign)
