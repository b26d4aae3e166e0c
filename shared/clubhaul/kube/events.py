"""Kubernetes Events about an extension."""

from typing import Any

import structlog

from clubhaul.api import ClusterExtension
from clubhaul.api.conditions import clip_middle
from clubhaul.api.model import now
from clubhaul.api.ref import Ref
from clubhaul.digests import fit_name
from clubhaul.errors import ClubhaulError
from clubhaul.kube.client import Kube
from clubhaul.kube.errors import KubeError

# Where the Events of cluster-scoped objects go.
NAMESPACE = "default"
_log = structlog.get_logger()


async def record_event(
    kube: Kube, service: str, extension: ClusterExtension, reason: str, message: str, identity: Any, *, warning: bool
) -> None:
    """Once for each `identity`. Failing to is no reason to stop."""
    name, uid, time = extension.name, extension.metadata.uid, now().isoformat()
    involved = {"apiVersion": extension.names().api_version, "kind": extension.names().kind, "name": name, "uid": uid}
    event = Ref("v1", "Event", fit_name(name, [uid, reason, identity]), NAMESPACE).stub() | {
        "involvedObject": involved,
        "reason": reason,
        "message": clip_middle(message, 1024),
        "type": "Warning" if warning else "Normal",
        "source": {"component": f"clubhaul-{service}"},
        "firstTimestamp": time,
        "lastTimestamp": time,
        "count": 1,
    }
    try:
        await kube.create(event)
    except ClubhaulError as error:
        if not (isinstance(error, KubeError) and error.status == 409):
            _log.warning("Kubernetes event not recorded", reason=reason, error=str(error))
