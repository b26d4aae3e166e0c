"""Put a decision on the record. This comes before the status that lets the applier act on it.

The chain goes on from the anchor in Kubernetes and never from the stream, so a made-up event cannot become part of it.
"""

import msgspec
from msgspec.structs import replace

from clubhaul.api import ClusterExtension
from clubhaul.api.model import Cause
from clubhaul.api.resolution import Resolution
from clubhaul.audit.anchor import Head, Receipt, seal
from clubhaul.bus import HistoryFullError, MissingContentError
from clubhaul.bus.connection import compose
from clubhaul.digests import canonical, digest, digest_of, short
from clubhaul.errors import UnreachableError
from clubhaul.events.resolution import Link, ResolutionDecided, SpecChange
from clubhaul.resolve import Choice, Decision, Request
from clubhaul.runtime import Context
from clubhaul_resolver.history.signer import Signer

_INLINE_BYTES = 32 * 1024
_KEPT_RECEIPTS = 16
_KEPT_PENDING = 200
_MOVES = ("install", "upgrade", "rollback")


class Publisher:
    def __init__(self, context: Context) -> None:
        self._bus = context.bus
        self.signer = Signer(context)

    async def publish(self, extension: ClusterExtension, request: Request, choice: Choice, cause: Cause) -> Cause:
        await self.signer.begin()
        async with self.signer.turn:
            history = await self._bus.check_free_space()
            if history != self._bus.history:
                self._bus.reconnected.set()
                raise UnreachableError("NATS has begun a new history. The decision is made again in a moment.")
            # Snapshots are held in memory, and a decision on one that NATS has lost might never be replayed.
            for ref in request.catalogs:
                if ref.snapshot and not await self._bus.store.has(ref.snapshot):
                    raise MissingContentError(f"NATS has lost the snapshot {short(ref.snapshot)} of {ref.name}.")
            return await self._chain(await self._fact(extension, request, choice), extension.name, cause, history)

    async def _fact(self, extension: ClusterExtension, request: Request, choice: Choice) -> ResolutionDecided:
        inputs = canonical(request)
        inline = len(inputs) <= _INLINE_BYTES
        return ResolutionDecided(
            uid=extension.metadata.uid,
            generation=extension.metadata.generation,
            previous=extension.status.resolution.id if extension.status.resolution else None,
            inputs_digest=digest(inputs) if inline else await self._bus.store.put(inputs),
            inputs=msgspec.json.decode(inputs) if inline else None,
            choice=msgspec.json.decode(canonical(choice)),
            explanation=choice.explain(),
            changed_by=None if extension.decided else last_spec_change(extension),
        )

    async def _chain(self, fact: ResolutionDecided, name: str, cause: Cause, history: str) -> Cause:
        anchor = await self.signer.anchor()
        content = digest_of([history, fact.to_object()])
        if (receipt := anchor.receipts.get(name)) and receipt.content == content:
            return Cause.model_validate(receipt.event)

        head = anchor.head(history)
        fact.chain = Link(
            history=history,
            position=head.length + 1,
            prior=head.id,
            prior_time=head.time,
            interrupted=list(head.pending) or None,
        )
        event = compose(fact, name, cause, "unsealed")
        if key := self.signer.key:
            event.data["chain"]["signature"] = key.sign_decision(event.to_object())
        event.id = seal(event.to_object())
        await self.signer.keep(anchor.with_head(replace(head, pending=(*head.pending[-_KEPT_PENDING:], event.id))))
        try:
            published = await self._bus.append(fact, event)
        except HistoryFullError:
            # A refusal is certain. After any other error the event may have been stored.
            await self.signer.keep(anchor)
            raise

        others = sorted((r.event["time"], other) for other, r in anchor.receipts.items() if other != name)
        receipts = {other: anchor.receipts[other] for _, other in others[-_KEPT_RECEIPTS:]}
        anchor = replace(anchor, receipts=receipts | {name: Receipt(content, published.to_object())})
        head = Head(history, head.length + 1, event.id, event.time, checkpoint=head.checkpoint)
        await self.signer.keep(anchor.with_head(head))
        return published


def last_spec_change(extension: ClusterExtension) -> SpecChange | None:
    writers = [entry for entry in extension.metadata.managed_fields if "f:spec" in entry.get("fieldsV1", {})]
    if not writers:
        return None
    # Times have whole seconds. Within one, an edit is more likely the later than the apply that it follows.
    last = max(reversed(writers), key=lambda entry: entry.get("time", ""))
    return SpecChange(manager=last.get("manager", ""), operation=last.get("operation"), time=last.get("time"))


def is_due(extension: ClusterExtension, choice: Choice, decision: Decision, history: str) -> bool:
    before, pivot = extension.decided, extension.status.pivot
    if not before or before.history != history or before.watch != watch_of(choice):
        return True
    # The applier has found another release running, and will not install over it.
    if before.action == "install" and choice.action in ("upgrade", "rollback") and not _has_begun(extension, before):
        return True
    carried_out = pivot and before.target and before.target.bundle == pivot.target.bundle and not before.refused
    if carried_out and choice.action == "keep":
        return False
    said = before.news in map(digest_of, (choice.gist(), choice.gist_under_rules_1()))
    return not said or _waits_in_vain(before, choice, decision)


def _has_begun(extension: ClusterExtension, decision: Resolution) -> bool:
    running = extension.status.running
    return bool(running and decision.target and running.target.bundle == decision.target.bundle)


def watch_of(choice: Choice) -> list[str] | None:
    return None if choice.watch is None else list(choice.watch)


def _waits_in_vain(before: Resolution, choice: Choice, decision: Decision) -> bool:
    """The step that it was to follow is over, and the other has gone or has a new one, which may wait for this."""
    former = (decision.choice(name) for name in before.after if name not in choice.after)
    return choice.action in _MOVES and any(other is None or other.action in _MOVES for other in former)
