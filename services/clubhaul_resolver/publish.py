"""Put a decision on the record. This comes before the status that lets the applier act on it."""

import msgspec

from clubhaul.api import ClusterExtension
from clubhaul.api.model import Cause
from clubhaul.digests import canonical, digest
from clubhaul.events.resolution import ResolutionDecided
from clubhaul.resolve import Choice, Request
from clubhaul.runtime import Context

_INLINE_BYTES = 32 * 1024


class Publisher:
    def __init__(self, context: Context) -> None:
        self._bus = context.bus

    async def publish(self, extension: ClusterExtension, request: Request, choice: Choice, cause: Cause) -> Cause:
        inputs = canonical(request)
        inline = len(inputs) <= _INLINE_BYTES
        fact = ResolutionDecided(
            uid=extension.metadata.uid,
            generation=extension.metadata.generation,
            previous=extension.status.resolution.id if extension.status.resolution else None,
            inputs_digest=digest(inputs) if inline else await self._bus.store.put(inputs),
            inputs=msgspec.json.decode(inputs) if inline else None,
            choice=msgspec.json.decode(canonical(choice)),
            explanation=choice.explain(),
        )
        return await self._bus.publish(fact, extension.name, cause=cause, identity=fact.identity())
