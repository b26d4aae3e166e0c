"""Show progress until a change is done, or until it is plain that waiting will not help."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime

from clubhaul.api import ClusterExtension
from clubhaul.api.state import Step, awaited, removal, towards
from clubhaul.documents.text import one_line
from clubhaul.errors import UnreachableError
from clubhaul.kube import Kube, KubeError
from clubhaul.runtime.lease import lease_ref
from clubhaul_cli.connect.cluster import open_kube, system_namespace
from clubhaul_cli.output import note

_Look = Callable[[Kube], Awaitable[Step]]
_POLL_SECONDS = 0.25
# How long each state must last to end the wait. Services hear of objects that were made together one at a time.
_PATIENCE = {"done": 0, "halted": 3, "elsewhere": 20, "unanswered": 120}
_QUIET_SECONDS = 5
_DOCTOR = "Run `clubhaul doctor`."


def until_ready(name: str, version: str, seconds: float) -> Step:
    async def look(kube: Kube) -> Step:
        extensions, queue = {}, [name]
        for wanted in queue:
            if found := await kube.read(ClusterExtension, wanted):
                extensions[wanted] = found
                queue += [other for other in awaited(found) if other not in queue]
        return towards(name, version, extensions)

    return _wait(name, look, ("resolver", "unpacker", "applier"), seconds)


def until_removed(name: str, uid: str, seconds: float) -> Step:
    async def look(kube: Kube) -> Step:
        return removal(name, uid, await kube.read(ClusterExtension, name))

    return _wait(name, look, ("applier",), seconds)


def _wait(name: str, look: _Look, needed: tuple[str, ...], seconds: float) -> Step:
    try:
        return asyncio.run(_follow(name, look, needed, seconds))
    except KeyboardInterrupt:
        note(f"Only the waiting has stopped, and Clubhaul goes on. `clubhaul status {name} --watch` follows it.")
        raise


async def _follow(name: str, look: _Look, needed: tuple[str, ...], seconds: float) -> Step:
    step, since = Step("unanswered", name, "The API server has not answered."), time.monotonic()
    shown, leases = set[str](), _Leases(needed)
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds), open_kube() as kube:
            while True:
                try:
                    seen = await look(kube)
                    quiet = seen == step and time.monotonic() - since > _QUIET_SECONDS
                    if quiet and (down := await leases.silent(kube)):
                        return step._replace(state="halted", message=f"The {down} is not running. {_DOCTOR}")
                except (UnreachableError, KubeError) as error:
                    if isinstance(error, KubeError) and error.status < 500 and error.status != 429:
                        raise
                    seen = Step("going", name, f"{error} Waiting for it.")
                if seen != step:
                    step, since = seen, time.monotonic()
                if time.monotonic() - since >= _PATIENCE.get(step.state, seconds):
                    silence = f"{step.message} Nothing has happened for {time.monotonic() - since:.0f} s. {_DOCTOR}"
                    return step._replace(message=silence) if step.state == "unanswered" else step
                line = one_line(f"{step.name}: {step.message}")
                if step.state in ("going", "unanswered") and step.message and line not in shown:
                    shown.add(line)
                    note(line)
                await asyncio.sleep(_POLL_SECONDS)
    return step._replace(state="halted", message=f"{step.message} {seconds:g} s have passed, which is the --timeout.")


class _Leases:
    """This machine's clock may be wrong, so a Lease that looks old must also be seen to stand still."""

    def __init__(self, services: tuple[str, ...]) -> None:
        self._services, self._namespace = services, system_namespace()
        self._seen: dict[str, tuple[object, float]] = {}
        self._next = 0.0

    async def silent(self, kube: Kube) -> str:
        """A service that no replica runs, if the user may see that."""
        if (now := time.monotonic()) < self._next:
            return ""
        self._next = now + 1
        for service in self._services:
            with suppress(KubeError):
                # With no Lease at all, Clubhaul may as well be in another namespace.
                if not (lease := await kube.get(lease_ref(service, self._namespace))):
                    continue
                spec = lease.get("spec", {})
                if self._seen.get(service, (None,))[0] != spec:
                    self._seen[service] = spec, now
                still = now - self._seen[service][1]
                if not spec.get("holderIdentity"):
                    if still > _QUIET_SECONDS:
                        return service
                    continue
                age = (datetime.now(UTC) - datetime.fromisoformat(spec["renewTime"])).total_seconds()
                if min(age, still * 3) > spec["leaseDurationSeconds"]:
                    return service
        return ""
