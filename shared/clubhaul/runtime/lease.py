"""One replica of a service is active: the one that holds its Lease.

The Kubernetes client's own election keeps leading while the API server is frozen, so it is not used.
No clocks are compared to elect: a standby times how long the Lease has stayed the same, by its own clock.
"""

import asyncio
import json
import os
import secrets
import signal
import socket
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import structlog

from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.runtime.settings import Settings

# Shares of the Lease's duration. The holder is gone well before a standby may take over.
_RENEW, _RETRY, _HOLD = 1 / 6, 1 / 15, 4 / 5
# Outages this close together count as one, since nobody may have heard of the first.
_CALM = timedelta(minutes=1)
# By default, an operator gives up its own Lease after this long.
_LATE_SECONDS = 10
_log = structlog.get_logger()


class RenewDeadlines:
    """End the process when a Lease that it holds runs out.

    A timer in the event loop would come too late: after a freeze or a long computation, handlers would run before it.
    An alarm signal is handled before the next line of Python.
    """

    def __init__(self) -> None:
        self._deadlines: dict[str, float] = {}
        signal.signal(signal.SIGALRM, self._check)

    def extend(self, lease: str, *, until: float) -> None:
        self._deadlines[lease] = until
        self._check()

    def clear(self, lease: str) -> None:
        self._deadlines.pop(lease, None)
        self._check()

    def _check(self, *_: object) -> None:
        if not self._deadlines:
            signal.setitimer(signal.ITIMER_REAL, 0)
            return
        lease = min(self._deadlines, key=self._deadlines.__getitem__)
        if (left := self._deadlines[lease] - time.monotonic()) > 0:
            signal.setitimer(signal.ITIMER_REAL, max(left, 0.001))
            return
        # The signal may have interrupted the logger while it held its lock.
        event = "exiting, because the Lease could not be renewed in time"
        line = {"event": event, "lease": lease, "level": "error", "timestamp": datetime.now(UTC).isoformat()}
        try:
            os.write(2, f"{json.dumps(line)}\n".encode())
        finally:
            os._exit(1)


class LeaseLostError(ClubhaulError):
    """Another replica holds the Lease, so this one must stop."""


def lease_ref(service: str, namespace: str) -> Ref:
    return Ref("coordination.k8s.io/v1", "Lease", f"clubhaul-{service}", namespace)


class Lease:
    def __init__(self, kube: Kube, service: str, settings: Settings, deadlines: RenewDeadlines) -> None:
        self._kube, self._deadlines, self._seconds = kube, deadlines, settings.lease_seconds
        self._ref = lease_ref(service, settings.system_namespace)
        self._replica = settings.replica_name
        self._holder = f"{self._replica or socket.gethostname()}_{secrets.token_hex(4)}"
        self._seen: tuple[str, float] = ("", 0)
        # The Lease as this replica last wrote it. Renewing is conditional, so it needs no read first.
        self._written: Object | None = None
        self.held = asyncio.Event()
        self.tried = asyncio.Event()
        # Why the last call to the API server failed, if it did.
        self.trouble = ""
        self._renewed: datetime | None = None
        self._outage: tuple[datetime, datetime] | None = None

    def last_outage(self) -> tuple[datetime, datetime] | None:
        """From when to when no replica could renew the Lease. Operators may have lost theirs too."""
        if self.trouble:
            self._note_outage()
        return self._outage

    def _note_outage(self) -> None:
        if began := self._renewed:
            if self._outage and began - self._outage[1] < _CALM:
                began = min(began, self._outage[0])
            self._outage = began, datetime.now(UTC)

    async def run(self) -> None:
        while True:
            began = time.monotonic()
            try:
                async with asyncio.timeout(self._seconds / 3):
                    if await self._claim():
                        self._deadlines.extend(self._ref.name, until=began + self._seconds * _HOLD)
                        self._note_renewal()
                        self.held.set()
                self.trouble = ""
                self.tried.set()
            except LeaseLostError:
                raise
            except (ClubhaulError, TimeoutError) as error:
                self.trouble = str(error) or "The API server does not answer in time."
                _log.warning("Lease not reached", lease=self._ref.name, error=self.trouble)
            share = _RENEW if self.held.is_set() and not self.trouble else _RETRY
            await asyncio.sleep(min(self._seconds * share, 2) if self.trouble else self._seconds * share)

    def _note_renewal(self) -> None:
        now = datetime.now(UTC)
        late = self._renewed and (now - self._renewed).total_seconds() > self._seconds * _RENEW + _LATE_SECONDS
        if self.trouble or late:
            self._note_outage()
        self._renewed = now

    async def release(self) -> None:
        """Let a standby take over at once. Call it only after all work has stopped."""
        with suppress(ClubhaulError, TimeoutError):
            async with asyncio.timeout(3):
                found = await self._kube.get(self._ref) if self.held.is_set() else None
                if found and found["spec"].get("holderIdentity") == self._holder:
                    await self._write(found, {"holderIdentity": None})
        self._deadlines.clear(self._ref.name)

    async def _claim(self) -> bool:
        written, self._written = self._written, None
        return bool(written and await self._take(written)) or await self._take(await self._kube.get(self._ref))

    async def _take(self, found: Object | None) -> bool:
        spec = found.get("spec", {}) if found else {}
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        claim: Object = {"holderIdentity": self._holder, "leaseDurationSeconds": self._seconds, "renewTime": now}
        holder = spec.get("holderIdentity")
        if holder != self._holder:
            if holder and self.held.is_set():
                raise LeaseLostError(f"{holder} has taken the {self._ref}. Start this replica again as a standby.")
            if not self.held.is_set() and not self._vacant(found):
                return False
            if not self.held.is_set() and spec.get("renewTime"):
                self._renewed = datetime.fromisoformat(spec["renewTime"])
            claim |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        try:
            self._written = await (
                self._write(found, claim) if found else self._kube.create(self._ref.stub() | {"spec": claim})
            )
        except KubeError as error:
            if error.status not in ((404, 409) if found else (409,)):
                raise
            return False
        return True

    def _vacant(self, found: Object | None) -> bool:
        version, since = self._seen
        if found is None:
            # A Lease that was deleted under its holder is that holder's to make again.
            return not version or time.monotonic() - since > self._seconds
        holder = found.get("spec", {}).get("holderIdentity")
        # The same replica name means an earlier process of this very replica, which has ended.
        if not holder or holder.rpartition("_")[0] == self._replica:
            return True
        if version != found["metadata"]["resourceVersion"]:
            self._seen = found["metadata"]["resourceVersion"], time.monotonic()
            return False
        return bool(time.monotonic() - since > found["spec"].get("leaseDurationSeconds", self._seconds))

    async def _write(self, found: Object, spec: Object) -> Object:
        unchanged = {"resourceVersion": found["metadata"]["resourceVersion"]}
        return await self._kube.patch(self._ref, {"metadata": unchanged, "spec": spec})
