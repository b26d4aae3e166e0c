"""From a Bundle's content to the objects of a new revision."""

import asyncio
from dataclasses import replace

import msgspec

from clubhaul.api.resolution import Target
from clubhaul.api.rollout import Scope
from clubhaul.content import unpack
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.kube import Kube, Ref
from clubhaul.render import Options, render_files
from clubhaul.render.components import select_components
from clubhaul.render.formats import HELM, format_of
from clubhaul.render.manifests import CRD, kind_of
from clubhaul.sources.helm import template
from clubhaul.versions import parse_version
from clubhaul_applier.difference import cluster_permissions
from clubhaul_applier.revisions import FORMAT, Rendering
from clubhaul_applier.run import Run

_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"


async def render(run: Run, target: Target, digest: str) -> Rendering:
    spec = run.extension.spec
    files = unpack(await run.context.bus.store.get(digest))
    form = format_of(files)
    options = Options(spec.namespace, spec.inline, run.name, own_namespace_permissions=True)
    if form == HELM:
        options = await _with_capabilities(run.context.kube, options)
    objects = await asyncio.to_thread(render_files, files, options, helm=template)
    objects = select_components(objects, spec.install.components, run.name)
    return Rendering(FORMAT, objects, spec.inline, spec.install.components, target.bundle, target.version, form)


async def _with_capabilities(kube: Kube, options: Options) -> Options:
    """Tell a chart which cluster it is for, as `helm install` does."""
    served = set()
    for root in ("/api", "/apis"):
        for group in (await kube.call("GET", root, headers={"Accept": _DISCOVERY})).get("items") or ():
            for version in group.get("versions") or ():
                name = "/".join(filter(None, (group["metadata"].get("name"), version["version"])))
                kinds = (resource.get("responseKind") for resource in version.get("resources") or ())
                served |= {name, *(f"{name}/{kind['kind']}" for kind in kinds if kind)}
    release = (await kube.call("GET", "/version"))["gitVersion"]
    return replace(options, kube_version=release.removeprefix("v"), api_versions=tuple(sorted(served)))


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
