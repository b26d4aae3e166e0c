"""Begin the takeovers that Subscriptions ask for, and round off those of every origin.

The extension is pinned to the running version and goes through an ordinary pivot, at whose start
`takeover` does the rest. All progress is in the cluster, so any step can be repeated after a crash.
"""

import asyncio
import time

import structlog

from clubhaul.api import ClusterExtension
from clubhaul.api.rollout import Install
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError
from clubhaul.events.pivot import AdoptionCompleted
from clubhaul.kube import Ref
from clubhaul.runtime import Context, caused_by
from clubhaul.runtime.settings import load_settings
from clubhaul.takeover.marks import ADOPTING
from clubhaul_applier.adoption.subscriptions import begin_all, offered_by
from clubhaul_applier.adoption.takeover import origin_of
from clubhaul_applier.run import Run
from clubhaul_applier.settings import AdoptionSettings, ApplierSettings

# OLM v0's APIs may come and go, so they are polled, not watched.
_POLL_SECONDS = 5
_log = structlog.get_logger()


async def follow(context: Context, extensions: dict[str, ClusterExtension]) -> None:
    """Run for as long as this replica is active. `extensions` is kept current by the caller."""
    settings, due = load_settings(AdoptionSettings), 0.0

    async def begin() -> None:
        nonlocal due
        if time.monotonic() >= due and not await begin_all(context, settings):
            # Most clusters have no OLM v0.
            due = time.monotonic() + context.settings.max_retry_seconds

    while True:
        steps = [_finish(context, name) for name, found in extensions.items() if _is_due(found)]
        for outcome in await asyncio.gather(begin(), *steps, return_exceptions=True):
            if isinstance(outcome, Exception):
                expected = isinstance(outcome, ClubhaulError)
                _log.warning("adoption interrupted", error=str(outcome), exc_info=None if expected else outcome)
        await asyncio.sleep(_POLL_SECONDS)


def _is_due(extension: ClusterExtension) -> bool:
    return ADOPTING in extension.metadata.annotations and extension.status.install is not None


async def _finish(context: Context, name: str) -> None:
    extension = await context.kube.read(ClusterExtension, name)
    if not extension or not (install := extension.status.install) or extension.spec.paused:
        return
    origin, wanted = origin_of(Run(context, load_settings(ApplierSettings), extension)), extension.spec.source.catalog
    if not origin or not wanted or not await origin.clean_up():
        return
    mark = origin.mark
    # What someone has set in the meantime stays.
    released: Object = {"version": mark.version} if wanted.version == mark.pin else {}
    if not wanted.channels:
        channels = await _default_channel(context, install) if mark.channels is None else mark.channels
        released["channels"] = channels or None
    with caused_by(install.event, "complete adoption") as cause:
        await context.bus.publish(AdoptionCompleted(**origin.facts), name, cause=cause, identity=[origin.uid])
    metadata = {"annotations": {ADOPTING: None}, "resourceVersion": extension.metadata.resource_version}
    changes = {"metadata": metadata, "spec": {"source": {"catalog": released}}}
    await context.kube.patch(Ref.to(ClusterExtension, name), changes)


async def _default_channel(context: Context, install: Install) -> list[str]:
    target = install.target
    if not target.catalog:
        return []
    return list(filter(None, [(await offered_by(context, target.catalog, target.package)).default_channel]))
