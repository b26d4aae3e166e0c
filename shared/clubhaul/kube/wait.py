"""The one way to wait for something in a cluster.

It reads again and again, which needs no right to list or watch, and has no watch to resume after an outage.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from clubhaul.api import ClusterExtension
from clubhaul.api.state import Progress, awaited_providers, progress_towards
from clubhaul.errors import ClubhaulError, UnreachableError
from clubhaul.kube.client import Kube
from clubhaul.kube.errors import KubeError

T = TypeVar("T")
_POLL_SECONDS = 0.2
# How long a state must last to end a wait. Services hear of objects that were made together one at a time.
_GRACE_SECONDS = {"done": 0, "halted": 3, "elsewhere": 20, "unanswered": 120}


async def wait_for(
    read: Callable[[], Awaitable[T]], done: Callable[[T], object] = bool, seconds: float = math.inf
) -> T:
    """Returns the first reading that is `done`, or the last one once the time is up."""
    deadline = time.monotonic() + seconds
    while not done(found := await read()) and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
    return found


def is_outage(error: ClubhaulError) -> bool:
    """Whether it may pass with nobody's help."""
    if isinstance(error, KubeError):
        return error.status >= 500 or error.status == 429
    return isinstance(error, UnreachableError)


async def follow(
    name: str, read: Callable[[], Awaitable[Progress]], show: Callable[[Progress], None], seconds: float = math.inf
) -> Progress:
    """Show each new step of an extension until it is done, or waiting will not help. An outage is waited out.

    The state of the result is `going` only if the time is up.
    """
    latest, since = Progress("going", name, "The API server has not answered."), time.monotonic()
    shown = set[Progress]()

    async def has_ended() -> bool:
        nonlocal latest, since
        try:
            progress = await read()
        except ClubhaulError as error:
            if not is_outage(error):
                raise
            progress = Progress("going", name, f"{error} Waiting for it.")
        if progress != latest:
            latest, since = progress, time.monotonic()
        if progress.state in ("going", "unanswered") and progress.message and progress not in shown:
            shown.add(progress)
            show(progress)
        return time.monotonic() - since >= _GRACE_SECONDS.get(progress.state, math.inf)

    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await wait_for(has_ended)
            return latest
    return latest._replace(state="going")


async def read_progress(kube: Kube, name: str, release: str) -> Progress:
    """Of an extension towards a version or a Bundle, with the providers that it waits for."""
    extensions, queue = {}, [name]
    for wanted in queue:
        try:
            found = await kube.read(ClusterExtension, wanted)
        except KubeError as error:
            # A team may have rights on its own extension alone.
            if error.status != 403 or wanted == name:
                raise
            continue
        if found:
            extensions[wanted] = found
            queue += [other for other in awaited_providers(found) if other not in queue]
    return progress_towards(name, release, extensions)
