"""A loopback port that leads to a port of a pod, through the API server, as `kubectl port-forward` makes one.

It speaks the kubelet's WebSocket protocol: a frame begins with its channel, 0 for data and 1 for errors, and the
first two bytes on each channel repeat the port.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import aiohttp

from clubhaul.api.ref import Ref
from clubhaul.errors import ClubhaulError, UnreachableError
from clubhaul.kube.client import Kube


async def ready_pod(kube: Kube, service: Ref) -> Ref:
    found = await kube.get(service)
    if not found or not (selector := found["spec"].get("selector")):
        raise UnreachableError(f"There is no {service} that selects pods.")
    labels = ",".join(f"{key}={value}" for key, value in selector.items())
    for pod in await kube.items(Ref("v1", "Pod", namespace=service.namespace), labels=labels):
        if any((c["type"], c["status"]) == ("Ready", "True") for c in pod.get("status", {}).get("conditions", ())):
            return Ref.of(pod)
    raise UnreachableError(f"No pod of {service} is ready.")


class Tunnel:
    port: int

    def __init__(self, kube: Kube, pod: Ref, remote: int) -> None:
        self._kube, self._pod, self._remote = kube, pod, remote
        self._carrying: set[asyncio.Task[None]] = set()
        # Why a connection ended. The local side sees only that it did.
        self.failure = ""

    @classmethod
    @asynccontextmanager
    async def open(cls, kube: Kube, pod: Ref, remote: int) -> AsyncIterator["Tunnel"]:
        tunnel = cls(kube, pod, remote)
        server = await asyncio.start_server(tunnel._accept, "127.0.0.1", 0)
        tunnel.port = server.sockets[0].getsockname()[1]
        try:
            yield tunnel
        finally:
            server.close()
            for task in tunnel._carrying:
                task.cancel()
            await asyncio.gather(*tunnel._carrying, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._carrying.add(task := asyncio.create_task(self._carry(reader, writer)))
        task.add_done_callback(self._carrying.discard)

    async def _carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        transport = self._kube.transport
        try:
            credentials = await transport.credentials()
            async with transport.session.ws_connect(
                f"{transport.configuration.host}{await self._kube.path(self._pod)}/portforward?ports={self._remote}",
                protocols=["v4.channel.k8s.io"],
                headers=credentials,
                proxy=transport.configuration.proxy,
                server_hostname=transport.configuration.tls_server_name,
                max_msg_size=0,
            ) as socket:
                sending = asyncio.create_task(_send(reader, socket))
                try:
                    await self._receive(socket, writer)
                finally:
                    sending.cancel()
        except aiohttp.WSServerHandshakeError as error:
            advice = "You need `get` and `create` on pods/portforward." if error.status == 403 else "Check its node."
            self.failure = f"The API server refused a port-forward to {self._pod} (HTTP {error.status}). {advice}"
        except (aiohttp.ClientError, OSError, ClubhaulError) as error:
            self.failure = f"The port-forward to {self._pod} broke ({error}). Try again."
        finally:
            writer.close()

    async def _receive(self, socket: aiohttp.ClientWebSocketResponse, writer: asyncio.StreamWriter) -> None:
        preamble = {0: 2, 1: 2}
        async for frame in socket:
            if frame.type != aiohttp.WSMsgType.BINARY or not frame.data:
                continue
            channel, skip = frame.data[0], preamble.get(frame.data[0], 0)
            preamble[channel], data = max(skip - len(frame.data) + 1, 0), frame.data[1 + skip :]
            if channel == 0:
                writer.write(data)
                await writer.drain()
            elif data:
                self.failure = f"The port-forward to {self._pod} failed: {data.decode(errors='replace')}"
                return


async def _send(reader: asyncio.StreamReader, socket: aiohttp.ClientWebSocketResponse) -> None:
    # However the local side ends, closing the socket ends the other direction too.
    async with socket:
        with suppress(aiohttp.ClientError, OSError):
            while data := await reader.read(2**15):
                await socket.send_bytes(b"\0" + data)
