"""From a Bundle's content to the objects of a new revision."""

import asyncio

import msgspec

from clubhaul.api.resolution import Target
from clubhaul.api.rollout import Scope
from clubhaul.content import unpack
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.kube import Ref
from clubhaul.render import Options, render_files
from clubhaul.render.manifests import CRD, kind_of
from clubhaul.versions import parse_version
from clubhaul_applier.difference import cluster_permissions
from clubhaul_applier.revisions import FORMAT, Rendering
from clubhaul_applier.run import Run


async def render(run: Run, target: Target, digest: str) -> Rendering:
    spec = run.extension.spec
    packed = await run.context.bus.store.get(digest)
    options = Options(spec.namespace, spec.inline, run.name, own_namespace_permissions=True)
    objects = await asyncio.to_thread(lambda: render_files(unpack(packed), options))
    return Rendering(FORMAT, objects, spec.inline, spec.install.components, target.bundle, target.version)


def goes_back(run: Run, target: Target, running: Rendering) -> bool:
    """Whether the target is older than the bundle that the present CRDs came from."""
    try:
        wanted, present = parse_version(target.version), parse_version(running.crds_version)
        if wanted != present:
            return wanted < present
    except InputError:
        pass
    completed = {revision.bundle for revision in run.status.revisions if revision.state == "Completed"}
    return target.bundle != running.crds_bundle and target.bundle in completed


def keeping_crds(older: Rendering, running: Rendering) -> Rendering:
    """CRDs are never rolled back, since objects may already use what the later ones added."""
    later = {Ref.of(obj).name: obj for obj in running.objects if kind_of(obj) == CRD}
    if older.components == "Controller":
        return older
    objects = [obj for obj in older.objects if kind_of(obj) != CRD or Ref.of(obj).name not in later]
    return msgspec.structs.replace(
        older, objects=[*objects, *later.values()], crds_bundle=running.crds_bundle, crds_version=running.crds_version
    )


def scope_of(rendering: Rendering) -> Scope:
    watched = sorted({name for obj in rendering.objects for name in _watched(obj) if name})
    granted = cluster_permissions(rendering.objects)[:200] if watched else []
    scope = {"components": rendering.components, "namespaces": watched or None, "clusterPermissions": granted or None}
    return Scope.model_validate(scope)


def _watched(obj: Object) -> list[str]:
    if kind_of(obj) != ("apps", "Deployment"):
        return []
    pod = ((obj.get("spec") or {}).get("template") or {}).get("metadata") or {}
    return str((pod.get("annotations") or {}).get("olm.targetNamespaces", "")).split(",")
