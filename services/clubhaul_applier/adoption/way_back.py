"""Helm 4 applies server-side, and refuses to change another manager's field. So an orphaned chart's become Helm's."""

import structlog

from clubhaul.install.ownership import owner_of, release_of
from clubhaul.kube import KubeError
from clubhaul_applier.apply.managed_fields import claimed, fields_of
from clubhaul_applier.run import Run

HELM_MANAGER = "helm"
_log = structlog.get_logger()


async def move_fields(run: Run, giver: str, taker: str) -> None:
    """No value changes. An account that is gone must not keep an extension from being deleted or made again."""
    try:
        found = {ref: await run.kube.get(ref, metadata_only=True) for ref in (await run.inventory()).refs}
        ours = {ref: live for ref, live in found.items() if live and owner_of(live) == run.name}
        for ref, live in ours.items() if any(map(release_of, ours.values())) else ():
            if fields := fields_of(live, giver):
                entries = claimed(live | {"apiVersion": ref.api_version}, fields, taker)
                version = live["metadata"]["resourceVersion"]
                await run.kube.patch(ref, {"metadata": {"managedFields": entries, "resourceVersion": version}})
    except KubeError as error:
        if error.status != 403:
            raise
        _log.warning("fields keep their manager", manager=giver, error=str(error))
