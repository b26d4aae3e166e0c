"""The applier's use of NATS. It fails fast in an outage, since the same workers have operators to maintain."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import structlog

from clubhaul.api.model import Cause
from clubhaul.api.rollout import Unpublished
from clubhaul.bus import Bus, HistoryFullError
from clubhaul.bus.connection import OUTCOMES, compose
from clubhaul.errors import UnreachableError
from clubhaul.events import Fact
from clubhaul.runtime import caused_by
from clubhaul_applier.failures import EXPECTED

# For how long NATS is not asked again once a request has timed out.
_PAUSE_SECONDS = 10
_log = structlog.get_logger()


class History:
    def __init__(self, bus: Bus) -> None:
        self._bus, self._silent_until = bus, 0.0

    async def content(self, digest: str) -> bytes:
        with self._answering():
            return await self._bus.bundles.get(digest)

    async def publish(self, fact: Fact, name: str, cause: Cause, identity: Any) -> Cause:
        """For an event that must be stored before what it announces may happen."""
        with self._answering():
            return await self._bus.publish(fact, name, cause=cause, identity=identity)

    async def check_free_space(self) -> None:
        """Raises unless NATS would store an event now."""
        with self._answering():
            await self._bus.check_free_space()

    async def catch_up(self, name: str, events: Iterable[Unpublished], *, last_chance: bool = False) -> tuple[str, ...]:
        """Publish kept events in order, and return the ids that are stored. The last chance ignores the size limit."""
        stored = []
        for event in events:
            try:
                with self._answering():
                    await self._send(name, event, last_chance)
                stored.append(event.id)
            except HistoryFullError:
                continue
            except EXPECTED as error:
                _log.debug("events are kept for later", error=str(error))
                break
        return tuple(stored)

    async def _send(self, name: str, kept: Unpublished, last_chance: bool) -> None:
        fact = Fact.KINDS[kept.type].model_validate(kept.data)
        if fact.TOPIC not in OUTCOMES and not last_chance:
            await self._bus.check_free_space()
        with caused_by(kept.cause, fact.TOPIC):
            event = compose(fact, name, kept.cause, kept.id)
            await self._bus.append(fact, event.model_copy(update={"time": kept.time}))

    @contextmanager
    def _answering(self) -> Iterator[None]:
        if not self._bus.client.is_connected or time.monotonic() < self._silent_until:
            address = self._bus.settings.address
            raise UnreachableError(f"NATS at {address} does not answer. Check it with `clubhaul doctor`.")
        try:
            yield
        except TimeoutError:
            self._silent_until = time.monotonic() + _PAUSE_SECONDS
            raise
