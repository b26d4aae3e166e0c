"""A loopback address at which Helm reads the cluster as one client does. Helm gets no credentials, and cannot write."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import msgspec
from aiohttp import web

from clubhaul.errors import ClubhaulError, InputError
from clubhaul.kube.client import Kube
from clubhaul.kube.errors import KubeError


@asynccontextmanager
async def lookup_server(kube: Kube) -> AsyncIterator[str]:
    """If rendering fails after a read did, the read's error is raised, so that an outage never blames the chart."""
    # Other processes share the loopback interface.
    prefix = f"/{secrets.token_hex()}"
    failures: list[ClubhaulError] = []

    async def read(request: web.Request) -> web.Response:
        path = request.rel_url.raw_path.removeprefix(prefix)
        headers = {**kube.headers, "Accept": request.headers.get("Accept", "application/json")}
        try:
            async with kube.transport.send("GET", path, params=request.query, headers=headers) as response:
                body = await response.read()
        except ClubhaulError as error:
            if isinstance(error, KubeError) and error.status == 404:
                return web.Response(status=404)
            error.args = (f"The chart cannot look up what it needs: {error}",)
            failures.append(error)
            return web.Response(status=502)
        if kube.sensitive and response.content_type == "application/json":
            kube.sensitive.note_object(msgspec.json.decode(body))
        return web.Response(body=body, headers={"Content-Type": response.headers["Content-Type"]})

    app = web.Application()
    app.router.add_get(prefix + "/{path:.*}", read)
    await (runner := web.AppRunner(app, access_log=None)).setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}{prefix}"
    except InputError:
        if failures:
            raise failures[-1] from None
        raise
    finally:
        await runner.cleanup()
