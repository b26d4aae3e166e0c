"""Show progress until a change is done, or until it is plain that waiting will not help."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime

from clubhaul.api import ClusterExtension
from clubhaul.api.state import Progress, removal_progress
from clubhaul.documents.text import one_line
from clubhaul.kube import Kube, KubeError
from clubhaul.kube.wait import follow, read_progress
from clubhaul.runtime.lease import lease_ref
from clubhaul_cli.connect.cluster import open_kube, system_namespace
from clubhaul_cli.output import note

_QUIET_SECONDS = 5
_DOCTOR = "Run `clubhaul doctor`."


def until_ready(name: str, version: str, seconds: float) -> Progress:
    return _wait(name, lambda kube: read_progress(kube, name, version), ("resolver", "unpacker", "applier"), seconds)


def until_removed(name: str, uid: str, seconds: float) -> Progress:
    async def read(kube: Kube) -> Progress:
        return removal_progress(name, uid, await kube.read(ClusterExtension, name))

    return _wait(name, read, ("applier",), seconds)


def show_progress(progress: Progress) -> None:
    note(one_line(f"{progress.name}: {progress.message}"))


def _wait(
    name: str, read: Callable[[Kube], Awaitable[Progress]], services: tuple[str, ...], seconds: float
) -> Progress:
    leases = _Leases(services)

    async def run() -> Progress:
        async with open_kube() as kube:

            async def checked() -> Progress:
                return await leases.check(kube, await read(kube))

            return await follow(name, checked, show_progress, seconds)

    try:
        last = asyncio.run(run())
    except KeyboardInterrupt:
        note(f"Only the waiting has stopped, and Clubhaul goes on. `clubhaul status {name} --watch` follows it.")
        raise
    if last.state == "going":
        return last._replace(message=f"{last.message} {seconds:g} s have passed, which is the --timeout.")
    if last.state == "unanswered":
        return last._replace(message=f"{last.message} Nothing has happened for two minutes. {_DOCTOR}")
    return last


class _Leases:
    """Tells a stopped service from a slow one."""

    def __init__(self, services: tuple[str, ...]) -> None:
        self._services, self._namespace = services, system_namespace()
        # The last spec of each Lease, and since when it has had that.
        self._specs: dict[str, tuple[object, float]] = {}
        self._progress: Progress | None = None
        self._next_check, self._stopped = 0.0, ""

    async def check(self, kube: Kube, progress: Progress) -> Progress:
        """Progress that stands still is halted if a service that it needs has no replica."""
        now = time.monotonic()
        if progress != self._progress:
            self._progress, self._next_check, self._stopped = progress, now + _QUIET_SECONDS, ""
        elif now >= self._next_check:
            stopped = [service for service in self._services if await self._is_stopped(kube, service, now)]
            self._next_check, self._stopped = now + 1, stopped[0] if stopped else ""
        if self._stopped:
            return progress._replace(state="halted", message=f"The {self._stopped} is not running. {_DOCTOR}")
        return progress

    async def _is_stopped(self, kube: Kube, service: str, now: float) -> bool:
        lease = None
        with suppress(KubeError):
            lease = await kube.get(lease_ref(service, self._namespace))
        if not lease:
            # The user may not read it, or Clubhaul is in another namespace.
            return False
        spec = lease.get("spec", {})
        if self._specs.get(service, (None,))[0] != spec:
            self._specs[service] = spec, now
        unchanged = now - self._specs[service][1]
        if not spec.get("holderIdentity"):
            return unchanged > _QUIET_SECONDS
        # This machine's clock may be wrong, so a Lease that looks old must also be seen to stand still.
        age = (datetime.now(UTC) - datetime.fromisoformat(spec["renewTime"])).total_seconds()
        return bool(min(age, unchanged * 3) > spec["leaseDurationSeconds"])
