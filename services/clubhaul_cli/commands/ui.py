import asyncio
import signal
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated

import typer

from clubhaul_cli.auditing.source import From, open_history
from clubhaul_cli.auditing.times import show_time
from clubhaul_cli.output import note, say


def command(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The loopback port. Default: a free one.")] = 0,
    export: From = None,
) -> None:
    """Serve a read-only page of extensions, pivots and decisions, and print its address."""
    asyncio.run(_serve(port, export))


async def _serve(port: int, export: Path | None) -> None:
    from clubhaul_cli.ui.live import Live
    from clubhaul_cli.ui.server import serving
    from clubhaul_cli.ui.views import Views

    stop = asyncio.Event()
    async with AsyncExitStack() as exits:
        if export:
            archive = await exits.enter_async_context(open_history(export))
            views = Views(lambda: asyncio.sleep(0, archive), lambda: asyncio.sleep(0, {}))
            source = f"{export.name}, exported {show_time(archive.origin.time)}"
        else:
            live = Live()
            exits.push_async_callback(live.close)
            await live.history()
            views, source = Views(live.history, live.health), "live"
        say(await exits.enter_async_context(serving(views, source, port, live=not export)))
        note("Press Ctrl-C to stop.")
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await stop.wait()
