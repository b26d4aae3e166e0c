"""Look in the cluster for what a bundle's pods need."""

import asyncio
from collections.abc import Iterable

from clubhaul.api.conditions import clip
from clubhaul.api.rollout import Need
from clubhaul.documents import Object
from clubhaul.install import pod_needs
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul_applier.run import Run


async def missing_needs(run: Run, objects: list[Object]) -> list[pod_needs.Need]:
    """What an installer account may not read is taken to be there. If it is not, the rollout says so."""
    live, unknown = [], set()
    for kind, namespace, name in await asyncio.to_thread(pod_needs.to_look_up, objects):
        ref = Ref(pod_needs.api_version_of(kind), kind, name, namespace)
        try:
            live.append(await _reader(run, ref).get(ref))
        except KubeError as error:
            if error.status != 403:
                raise
            unknown.add(ref)
    missing = await asyncio.to_thread(pod_needs.pod_needs, objects, filter(None, live))
    return [need for need in missing if _ref(need) not in unknown]


def stated(need: pod_needs.Need) -> Need:
    namespace, message = need.namespace or None, clip(need.message, 2048)
    return Need(kind=need.kind, name=need.name, namespace=namespace, keys=list(need.keys), message=message)


async def versions_of(run: Run, needs: Iterable[Need]) -> list[str | None]:
    """These change when someone supplies a need."""
    found = [await _reader(run, ref).get(ref, metadata_only=True) for ref in map(_ref, needs)]
    return [live["metadata"]["resourceVersion"] if live else None for live in found]


def _reader(run: Run, ref: Ref) -> Kube:
    """The applier reads the install namespace and its accounts itself anyway."""
    own = (ref.namespace or ref.name) == run.extension.spec.namespace and ref.kind in ("Namespace", "ServiceAccount")
    return run.context.kube if own else run.kube


def _ref(need: pod_needs.Need | Need) -> Ref:
    return Ref(pod_needs.api_version_of(need.kind), need.kind, need.name, need.namespace or "")
