"""Sign soon after each event, trim when asked, and collect now and then."""

import asyncio
from contextlib import suppress

import structlog
from nats.aio.msg import Msg
from pydantic import PositiveFloat
from pydantic_settings import BaseSettings, SettingsConfigDict

from clubhaul.audit.checkpoint import TrimRequest
from clubhaul.bus.history import StreamHistory
from clubhaul.bus.streams import drop_events, reopen
from clubhaul.events import SUBJECTS
from clubhaul.kube import Informer, Ref
from clubhaul.kube.audit import TRIM_LABEL, TRIM_NAME, request_in
from clubhaul.runtime import Context, metrics
from clubhaul.runtime.service import jittered
from clubhaul.runtime.settings import load_settings
from clubhaul_resolver.history.collector import Collector
from clubhaul_resolver.history.signer import FAULTS, Signer

# Events come in bursts, which then share a signature.
_PAUSE_SECONDS = 0.5
_RETRY_SECONDS = 5
_log = structlog.get_logger()


class Keeper:
    def __init__(self, context: Context, signer: Signer) -> None:
        self._context, self._signer = context, signer
        self._collect_seconds = load_settings(ResolverSettings).collect_seconds
        self._collector = Collector(context, self._collect_seconds)
        self._unsigned, self._trimmed = asyncio.Event(), asyncio.Event()
        config_maps = Ref("v1", "ConfigMap", namespace=context.settings.system_namespace)
        self._requests = Informer(
            context.kube, config_maps, request_in, lambda *_: self._unsigned.set(), labels=TRIM_LABEL
        )

    async def run(self) -> None:
        async def stored(message: Msg) -> None:
            self._unsigned.set()

        await self._context.bus.client.subscribe(f"{SUBJECTS}.>", cb=stored)
        async with asyncio.TaskGroup() as tasks:
            for work in (self._requests.run, self._keep_signed, self._keep_collected):
                tasks.create_task(work())

    async def _keep_signed(self) -> None:
        settings, failed = self._context.settings, True
        while True:
            self._unsigned.clear()
            try:
                # This replica or the one before may have stopped in a trim.
                if failed:
                    await reopen(self._context.bus.jetstream)
                history = await self._signer.sign()
                if request := self._requests.items.get(f"{settings.system_namespace}/{TRIM_NAME}"):
                    await self._trim(request, history)
                failed = False
            except FAULTS as error:
                _log.warning("the history cannot be signed or trimmed now", error=str(error) or repr(error))
                failed = True
            metrics.SIGNING_FAILED.set(self._context.bus.name, [({}, failed)])
            pause = _RETRY_SECONDS if failed else jittered(settings.resync_seconds)
            await _wait(self._unsigned, min(pause, self._signer.longest_pause))
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _trim(self, request: TrimRequest, history: StreamHistory) -> None:
        """The cut is signed first, so that what is gone never looks stolen."""
        if request.history == history.origin.history and await self._signer.holds(request.sequence, request.digest):
            await self._signer.sign(request)
            await drop_events(self._context.bus.jetstream, request.sequence)
            _log.info("trimmed", through=request.sequence, archive=request.archive)
            self._trimmed.set()

    async def _keep_collected(self) -> None:
        while True:
            await _wait(self._trimmed, jittered(self._collect_seconds))
            self._trimmed.clear()
            try:
                await self._collector.collect(await self._signer.sign())
            except FAULTS as error:
                _log.warning("nothing can be collected now", error=str(error) or repr(error))


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)


class ResolverSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CLUBHAUL_", env_ignore_empty=True, use_attribute_docstrings=True)

    collect_seconds: PositiveFloat = 600
    """How often snapshots and inputs that nothing needs are dropped, and how long they are kept at the least."""
