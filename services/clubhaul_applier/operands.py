"""Which of an extension's custom resources say that they are ready. They are listed page by page, and never held."""

from collections.abc import AsyncIterator
from contextlib import suppress

import msgspec

from clubhaul.catalog import Bundle
from clubhaul.catalog.constraints import traits_of
from clubhaul.cluster.crd_safety import stored_objects
from clubhaul.cluster.revisions import LostRevisionError, Rendering
from clubhaul.digests import digest_of, short
from clubhaul.documents import mapping_at
from clubhaul.kube import KubeError, Ref
from clubhaul.render.manifests import CRD, kind_of
from clubhaul_applier.apply.health import judge
from clubhaul_applier.apply.pods import condition_of
from clubhaul_applier.run import Run


async def note_ready(run: Run, present: Rendering) -> dict[str, list[str]]:
    """A kind that cannot be listed is left out, since this very upgrade may be what mends its webhook."""
    noted = {}
    for crd in await _crds(run, present):
        with suppress(KubeError):
            noted[crd] = [_key(ref) async for ref, ready in _judged(run, crd) if ready]
    return {crd: keys for crd, keys in noted.items() if keys}


async def not_ready(run: Run, revision: int) -> tuple[str, ...]:
    """Of those that were noted. One that has been deleted since does not count."""
    try:
        noted = (await run.revisions.load(revision)).operands
    except LostRevisionError:
        return ()
    found = []
    for crd, keys in ((crd, set(keys)) for crd, keys in noted.items()):
        try:
            found += [str(ref) async for ref, ready in _judged(run, crd) if not ready and _key(ref) in keys]
        except KubeError as error:
            found.append(f"{crd}, whose list is answered with {error.status},")
    return tuple(found)


async def _crds(run: Run, present: Rendering) -> set[str]:
    names = {Ref.of(obj).name for obj in present.objects if kind_of(obj) == CRD}
    if present.components == "Controller" and run.status.install:
        for kind in traits_of(msgspec.convert(run.status.install.target.facts, Bundle)).apis:
            with suppress(KubeError):
                ref = Ref(*kind.split())
                names.add(f"{(await run.kube.served(ref)).plural}.{ref.group}")
    return names


async def _judged(run: Run, name: str) -> AsyncIterator[tuple[Ref, bool]]:
    scope, crd = run.status.scope, await run.kube.get(Ref(f"{CRD[0]}/v1", CRD[1], name))
    # Other controllers serve the other namespaces.
    own = scope.namespaces if scope and scope.components == "Controller" else None
    if crd:
        async for obj in stored_objects(run.kube, crd):
            ref, status = Ref.of(obj), mapping_at(obj, "status")
            if "deletionTimestamp" not in obj["metadata"] and (own is None or ref.namespace in own):
                says_so = condition_of(status, "Ready", "True") or condition_of(status, "Available", "True")
                yield ref, bool(says_so) and judge(obj).ready


def _key(ref: Ref) -> str:
    return short(digest_of([ref.namespace, ref.name]))
