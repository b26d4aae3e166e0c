"""Go on when the cluster is older than its history, as after etcd was restored from a backup.

The anchor is then as old as the cluster. Going on from it would fork the chain, and disown the decisions since.
"""

import structlog

from clubhaul.api import ClusterExtension, state
from clubhaul.api.model import Cause
from clubhaul.audit.anchor import Head
from clubhaul.audit.history import DECIDED
from clubhaul.audit.signing import head_after
from clubhaul.bus import Bus
from clubhaul.bus.connection import compose
from clubhaul.bus.history import each_entry
from clubhaul.digests import digest_of
from clubhaul.events.cluster import ClusterRestored, RestoredExtension
from clubhaul.events.pivot import ExtensionRemoved
from clubhaul.kube import Kube

_log = structlog.get_logger()


async def catch_up(bus: Bus, kube: Kube, head: Head, key: bytes) -> Head:
    """Returns the head to go on from. If the cluster has forgotten decisions or removals, that is recorded first."""
    signed, later = head.checkpoint.sequence if head.checkpoint else 0, head
    async for entry in each_entry(bus, signed, DECIDED):
        later = head_after(later, entry, key)
    removed = {
        entry.event.text("uid") async for entry in each_entry(bus, signed, ExtensionRemoved.TOPIC) if entry.event
    }
    extensions = await kube.read_all(ClusterExtension) if removed or later != head else []
    if later != head or any(e.metadata.uid in removed and not e.metadata.deletion_timestamp for e in extensions):
        fact = ClusterRestored(
            since=head.checkpoint.time if head.checkpoint else head.time,
            decisions=later.length - head.length,
            extensions=[_as_found(extension) for extension in extensions],
        )
        _log.warning("the cluster is older than its history", decisions=fact.decisions)
        # Past the history's limit too, since nothing can be signed or trimmed before this.
        await bus.append(fact, compose(fact, "cluster", Cause(id="resync"), digest_of([later.id, fact.to_object()])))
    return later


def _as_found(extension: ClusterExtension) -> RestoredExtension:
    status = extension.status
    install, resolution, moving = status.install, status.resolution, status.pivot or status.pending
    target = holder.target if (holder := install or moving or resolution) else None
    stage, failure = None, state.stuck(status)
    if status.pivot:
        stage = "failed" if state.pivot_state(status, status.pivot) == "failed" else "started"
    elif status.pending:
        stage = "proposed" if status.pending.waiting_for == "Approval" else "blocked" if failure else "decided"
    return RestoredExtension(
        name=extension.name,
        uid=extension.metadata.uid,
        package=target.package if target else "",
        version=install.bundle.version if install else None,
        since=install.event.time if install else None,
        decision=install.decision if install else None,
        decided=resolution.id if resolution else None,
        pending=moving.target.version if moving else None,
        stage=stage,
        refusal=resolution.message if resolution and resolution.refused else None,
        fault=state.unhealthy(status) or None,
        failure=failure if status.pivot and failure else None,
        hold=status.pending.message if status.pending else None,
    )
