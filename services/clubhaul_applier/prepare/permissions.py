"""Ask the API server what an installer account lacks, so that one message lists it all before anything is written."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from clubhaul.documents import Object
from clubhaul.install.permissions import Needs, installer_needs, role_of
from clubhaul.kube import Kube, KubeError, Ref, UnknownKindError
from clubhaul.render.components import BINDINGS
from clubhaul.render.manifests import CRD, RBAC, Kind, kind_of
from clubhaul.render.rules import Permission, permissions_in

_REVIEWS = "authorization.k8s.io/v1"
# No namespace can have this name, so the rules that hold in it are the cluster-wide ones.
_NOWHERE = "cluster.wide"
_AT_ONCE = 16


async def missing_permissions(kube: Kube, objects: list[Object], pruned: Iterable[Ref] = ()) -> list[str]:
    """What `kube` may not do of all that installing `objects` and deleting `pruned` takes, one line for each rule."""
    leaving = [ref.stub() for ref in pruned]
    crds = [await _if_readable(kube, Ref.of(obj)) for obj in objects if kind_of(obj) == CRD]
    bound = {Ref(f"{RBAC}/v1", *role_of(obj)) for obj in objects if kind_of(obj) in BINDINGS}
    roles = [await _if_readable(kube, ref) for ref in bound - set(map(Ref.of, objects))]
    needs = installer_needs(
        objects,
        pruned=leaving,
        stored={crd["metadata"]["name"]: crd["status"].get("storedVersions") or () for crd in crds if crd},
        plurals=await served_plurals(kube, [*objects, *leaving]),
        roles=filter(None, roles),
    )
    return await unmet_needs(kube, needs)


async def unmet_needs(kube: Kube, needs: Needs) -> list[str]:
    held: set[Permission] = set()
    for namespace in {"", *(p.namespace for p in _asked_directly(needs))}:
        held |= await _rules(kube, namespace)
    # An authorizer other than RBAC need not list its rules, so each apparent gap is asked about.
    # The rules of a role are not: the check against escalation knows RBAC alone.
    doubtful = list(_asked_directly(needs := needs.unmet(held)))
    allowed: set[Permission] = set()
    for start in range(0, len(doubtful), _AT_ONCE):
        batch = doubtful[start : start + _AT_ONCE]
        answers = await asyncio.gather(*(_may(kube, permission) for permission in batch))
        allowed.update(permission for permission, yes in zip(batch, answers, strict=True) if yes)
    return Needs(needs.direct - allowed, [grant for grant in needs.grants if grant.override not in allowed]).lines()


async def served_plurals(kube: Kube, objects: list[Object]) -> dict[Kind, str]:
    plurals = {}
    for kind, obj in {kind_of(obj): obj for obj in objects}.items():
        with suppress(UnknownKindError):
            plurals[kind] = (await kube.served(Ref.of(obj))).plural
    return plurals


def _asked_directly(needs: Needs) -> set[Permission]:
    return needs.direct | {grant.override for grant in needs.grants}


async def _if_readable(kube: Kube, ref: Ref) -> Object | None:
    try:
        return await kube.get(ref)
    except KubeError as error:
        if error.status != 403:
            raise
        return None


async def _rules(kube: Kube, namespace: str) -> set[Permission]:
    status = await _review(kube, "SelfSubjectRulesReview", {"namespace": namespace or _NOWHERE})
    held = permissions_in(status.get("resourceRules"), namespace)
    return held if namespace else held | permissions_in(status.get("nonResourceRules"))


async def _may(kube: Kube, permission: Permission) -> bool:
    resource, _, subresource = permission.resource.partition("/")
    attributes = {"verb": permission.verb, "group": permission.group, "resource": resource, "subresource": subresource}
    attributes |= {"name": permission.name, "namespace": permission.namespace}
    return bool((await _review(kube, "SelfSubjectAccessReview", {"resourceAttributes": attributes}))["allowed"])


async def _review(kube: Kube, kind: str, spec: Object) -> Object:
    status: Object = (await kube.create({"apiVersion": _REVIEWS, "kind": kind, "spec": spec}))["status"]
    return status
