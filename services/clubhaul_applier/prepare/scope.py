"""Fit rendered objects to the cluster: which kinds it serves, and which of those live in a namespace."""

from dataclasses import dataclass, field

from clubhaul.documents import Object
from clubhaul.install.ownership import owned, owner_of
from clubhaul.kube import Kube, Ref, UnknownKindError
from clubhaul.render.manifests import CRD, Kind, kind_of

# An operator works without these, and many ship them for clusters that have the API.
_OPTIONAL_GROUPS = {"monitoring.coreos.com", "autoscaling.k8s.io", "console.openshift.io"}


@dataclass
class Placed:
    objects: list[Object] = field(default_factory=list)
    # Optional objects whose API the cluster lacks.
    skipped: list[Ref] = field(default_factory=list)


def defined_kinds(objects: list[Object]) -> set[Kind]:
    return {(obj["spec"]["group"], obj["spec"]["names"]["kind"]) for obj in objects if kind_of(obj) == CRD}


async def place(kube: Kube, objects: list[Object], extension: str, namespace: str) -> Placed:
    placed, defined = Placed(), defined_kinds(objects)
    scopes: dict[tuple[str, str], bool | None] = {}
    for obj in (owned(obj, extension) for obj in objects):
        ref = Ref.of(obj)
        if kind_of(obj) not in defined:
            if ref[:2] not in scopes:
                scopes[ref[:2]] = await namespaced(kube, ref)
            if scopes[ref[:2]] is None and ref.group in _OPTIONAL_GROUPS:
                placed.skipped.append(ref)
                continue
            if scopes[ref[:2]]:
                obj["metadata"].setdefault("namespace", namespace)
            elif scopes[ref[:2]] is not None:
                obj["metadata"].pop("namespace", None)
        # The install namespace has to exist beforehand, so a bundle that ships it could never be installed.
        shipped_home = (ref.api_version, ref.kind, ref.name) == ("v1", "Namespace", namespace)
        if not (shipped_home and (live := await kube.get(ref)) and owner_of(live) != extension):
            placed.objects.append(obj)
    return placed


async def namespaced(kube: Kube, ref: Ref) -> bool | None:
    """None when the kind is not served."""
    try:
        return (await kube.served(ref, fresh=ref.group in _OPTIONAL_GROUPS)).namespaced
    except UnknownKindError:
        return None
