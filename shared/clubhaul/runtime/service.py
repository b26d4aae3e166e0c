"""The shape that all services have, and the resync that reconciles each of their objects now and then."""

import asyncio
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any, ClassVar

from clubhaul.bus import Bus
from clubhaul.events import Event, Fact
from clubhaul.kube import Informer, Kube
from clubhaul.runtime.outcome import Outcome
from clubhaul.runtime.settings import Settings

# A resync looks at this many objects, unless a round would then take too long. Watches and timers bring what is urgent.
_OBJECTS_A_TURN, _TURNS_A_ROUND = 5, 30


@dataclass(frozen=True)
class Context:
    settings: Settings
    kube: Kube
    bus: Bus
    # Ask for a key to be reconciled.
    wake: Callable[[str], object]
    # From when to when the API server was last out of reach.
    last_outage: Callable[[], tuple[datetime, datetime] | None] = lambda: None


class Service(ABC):
    """Events, watches and timers only name a key. `reconcile` then rereads the state and acts on that."""

    NAME: ClassVar[str]
    CONSUMES: ClassVar[tuple[type[Fact], ...]] = ()
    # Whether it has work to do while NATS is down, and so starts or takes over without it.
    WORKS_WITHOUT_NATS: ClassVar[bool] = False
    # Whether the files of catalogs or bundles pass through it.
    READS_FILES: ClassVar[bool] = True

    def __init__(self, context: Context) -> None:
        self.context = context
        # The runner keeps these current, and reconciles nothing until each has loaded.
        self.informers: Sequence[Informer[Any]] = ()

    @abstractmethod
    def keys(self) -> Iterable[str]:
        """Everything to reconcile on a resync."""

    def keys_for(self, event: Event) -> Iterable[str]:
        return [event.subject]

    @abstractmethod
    async def reconcile(self, key: str) -> Outcome: ...

    async def serve(self) -> None:
        """Work beside reconciling, such as HTTP. It runs until it is cancelled, on standby replicas too."""
        return

    async def lead(self) -> None:
        """Work beside reconciling that only the active replica may do."""
        return


def jittered(seconds: float) -> float:
    return seconds * random.uniform(0.8, 1.2)


def wake_all(service: Service) -> None:
    for key in list(service.keys()):
        service.context.wake(key)


async def resync(service: Service) -> None:
    """All at first. Then objects take turns, so that resting costs little for any number."""
    wake_all(service)
    due = iter(list[str]())
    while True:
        await asyncio.sleep(jittered(service.context.settings.resync_seconds))
        keys = list(service.keys())
        size = max(_OBJECTS_A_TURN, len(keys) // _TURNS_A_ROUND)
        if not (turn := list(islice(due, size))):
            due = iter(keys)
            turn = list(islice(due, size))
        for key in turn:
            service.context.wake(key)
