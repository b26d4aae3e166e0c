"""One reconcile's account of a Bundle: first the event, then the status."""

from contextlib import suppress
from typing import Any

import nats.errors

from clubhaul.api import Bundle
from clubhaul.api.conditions import clip
from clubhaul.api.model import Cause
from clubhaul.api.source_policy import Trust, trusted
from clubhaul.bus import HistoryFullError, MissingContentError
from clubhaul.errors import ClubhaulError, UnreachableError
from clubhaul.events import Fact
from clubhaul.events.bundle import BundleFailed, BundleUnpacked
from clubhaul.kube import KubeError
from clubhaul.kube.status import write_status
from clubhaul.runtime import Context, caused_by
from clubhaul.sources.credentials import AccessError

_CONDITION = "Unpacked"
NATS_FAULTS = (nats.errors.Error, TimeoutError, HistoryFullError)
OUTAGES = (*NATS_FAULTS, UnreachableError, AccessError, KubeError, MissingContentError, OSError, MemoryError)


class StatusWriter:
    def __init__(self, context: Context, bundle: Bundle, cause: Cause) -> None:
        self.bundle, self.cause, self._context = bundle, cause, context
        self._fields = {name: value for name, value in bundle.status if name != "conditions"}
        if pinned := bundle.status.resolved_source:
            # Earlier releases stored the query too.
            self.set(resolved_source=pinned.without_query())
        self._before = bundle.status.condition(_CONDITION)

    def set(self, **fields: Any) -> None:
        self._fields |= fields

    async def publish(self, fact: Fact, identity: Any) -> Cause:
        with caused_by(self.cause, fact.TOPIC):
            unique = [self.bundle.metadata.uid, identity]
            return await self._context.bus.publish(fact, self.bundle.name, cause=self.cause, identity=unique)

    async def unpacked(self) -> None:
        source = (self._fields["resolved_source"] or self.bundle.spec.source).without_query()
        trust: Trust | None = self._fields["trust"]
        fact = BundleUnpacked(
            digest=self._fields["digest"],
            format=self._fields["format"],
            source=source,
            signers=trust.signers if trust else None,
        )
        # Content that comes back after a loss is news again.
        since = self._before.last_transition_time if self._before else None
        judged = [trust.checked] if trust else []
        self.set(resolved_source=source, event=await self.publish(fact, [fact.digest, since, *judged]))
        await self._write("Unpacked", "Succeeded", "The content is stored.")

    async def reviewed(self, trust: Trust | None) -> None:
        """Content that is stored stays so, whatever the policies now say. A new verdict goes into the history."""
        status = self.bundle.status
        self.set(trust=trust)
        if trust and trust.passed is False and trust != status.trust:
            with suppress(*NATS_FAULTS):
                await self.publish(BundleFailed(message=trust.message), [trust.message, trust.checked])
        freed = status.trust and not status.trust.passed and (not trust or trust.passed)
        signers, before = (each.signers if each else None for each in (trust, status.trust))
        await (
            self.unpacked()
            if status.phase != "Unpacked" or freed or signers not in (None, before)
            else self.unchanged()
        )

    async def pending(self, reason: str, message: str) -> None:
        await self._write("Pending", reason, message)

    async def failed(self, message: str, *, unreachable: bool) -> None:
        """An outage or a refused login says nothing about the bundle, so no upgrade may skip it for that."""
        message = clip(message)
        if not self._before or self._before.message != message:
            # An outage is reported also when the history is what is out.
            with suppress(*NATS_FAULTS if unreachable else ()):
                await self.publish(BundleFailed(message=message), message)
        await self._write("Failing", "Unreachable" if unreachable else "Retrying", message)

    async def unchanged(self) -> None:
        if self._before:
            await self._write(self._fields["phase"], self._before.reason, self._before.message)

    async def _write(self, phase: str, reason: str, message: str) -> None:
        updates = [(_CONDITION, phase == "Unpacked", reason, message), *trusted(self._fields["trust"])]
        # A restore creates a Bundle and then gives it its status, which a first status of ours must not undo.
        is_new = not self.bundle.status.phase
        await write_status(
            self._context.kube, self.bundle, self._fields | {"phase": phase}, updates, if_unchanged=is_new
        )


def describe(error: Exception) -> str:
    if isinstance(error, ClubhaulError):
        return str(error)
    if isinstance(error, NATS_FAULTS):
        return f"NATS does not take it ({str(error) or 'timed out'}). Check that NATS is up and has free space."
    if isinstance(error, ConnectionError):
        return f"The connection was cut ({error.strerror}). Check the server."
    if isinstance(error, OSError):
        return f"The unpacker cannot use its temporary folder: {error.strerror}. Give it more space."
    return f"Reading it failed unexpectedly ({type(error).__name__}). The unpacker's log has the details."
