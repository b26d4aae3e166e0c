"""Serve the page from the cluster or an export, until told to stop."""

import asyncio
import signal
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from clubhaul.audit.archive import joined
from clubhaul.documents.times import show_time
from clubhaul.errors import ClubhaulError, InputError
from clubhaul.kube.kubeconfig import CONTEXT, list_contexts
from clubhaul_cli.arguments import Archives
from clubhaul_cli.audit.chain import Standard
from clubhaul_cli.connect.context_options import several_contexts
from clubhaul_cli.connect.history import open_history
from clubhaul_cli.output import note, say
from clubhaul_cli.ui.live import Connections
from clubhaul_cli.ui.reader import Reader
from clubhaul_cli.ui.server import serving
from clubhaul_cli.ui.shell import Shell
from clubhaul_cli.ui.views import Site

_QUIET_SECONDS = 2


async def serve_page(
    port: int,
    export: Path | None,
    archives: Archives = None,
    keys: Sequence[Path] = (),
    head: str | None = None,
    accept: list[str] | None = None,
) -> None:
    stop, standard = asyncio.Event(), Standard.read(keys, head, accept)
    files = [*_options("--from", [export]), *_options("--archive", archives or ())]
    shell = Shell(
        "", files, [*_options("--key", keys), *_options("--head", [head]), *_options("--accept", accept or ())]
    )
    async with open_site(export, archives, standard, shell) as site:
        if (found := site.reader.verification) and found.faults:
            note(f"warning: The history does not verify. {found.summary[0]} The page lists them.")
        source = CONTEXT.get() or "this cluster"
        if export:
            source = f"{export.name}, exported {show_time(site.reader.origin.time)}"
        async with serving(site, source, port, live=not export) as address:
            say(address)
            note("Press Ctrl-C to stop.")
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
            await stop.wait()


@asynccontextmanager
async def open_site(
    export: Path | None, archives: Archives = None, standard: Standard | None = None, shell: Shell | None = None
) -> AsyncIterator[Site]:
    """With the history read and verified once. It is enough that the cluster or its history can be read."""
    async with AsyncExitStack() as exits:
        live, contexts = None, several_contexts().names
        if export and contexts:
            raise InputError("An export is of one cluster. Leave out --from, or the contexts.")
        if export:
            history = await exits.enter_async_context(open_history(export, archives))
            reader = Reader(lambda: asyncio.sleep(0, history), standard)
        else:
            _hold_context(contexts)
            # A mistyped path is an error now, and not an outage to wait out.
            for path in archives or ():
                with joined([path]):
                    pass
            exits.push_async_callback((live := Connections()).close)
            reader = Reader(live.history, standard, archives, live=True)
        exits.push_async_callback(reader.close)
        slow = asyncio.get_running_loop().call_later(_QUIET_SECONDS, note, "Reading and verifying the history...")
        await reader.refresh(patient=True)
        slow.cancel()
        if reader.problem and not contexts and (not live or (await live.cluster()).problem):
            raise ClubhaulError(reader.problem)
        if reader.problem:
            note(f"warning: The history cannot be read, so the page goes without it for now. {reader.problem}")
        yield Site(reader, live, shell, contexts)


def _hold_context(several: Sequence[str]) -> None:
    """Connections are made again and again, and must reach one cluster even if the user switches contexts."""
    with suppress(InputError):
        current = list_contexts().current
        CONTEXT.set(CONTEXT.get() or (several[0] if several and current not in several else current))


def _options(name: str, values: Sequence[object]) -> list[str]:
    return [word for value in values if value for word in (name, str(value))]
