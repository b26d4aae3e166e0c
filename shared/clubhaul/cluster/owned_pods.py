"""The pods that extensions' custom resources own, directly or through other objects."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from clubhaul.cluster.state import CRDS, definition_of, discover
from clubhaul.documents import Object
from clubhaul.kube import Kube, Ref, UnknownKindError


class OwnedPod(NamedTuple):
    extension: str
    owner: str
    pod: Object


async def owned_pods(kube: Kube, pods: Iterable[Object]) -> list[OwnedPod]:
    """Each belongs to the nearest of its owners that is an extension's kind."""
    served = (await discover(kube)).owned(map(definition_of, await kube.items(CRDS, metadata_only=True)))
    extensions = {_kind(*api.split()): name for name, apis in served.items() for api in apis}
    # The owners of each object, by its kind and UID. Only kinds that turn up on the way are listed.
    listed: dict[tuple[str, str], dict[str, list[Object]]] = {}
    found = []
    for pod in pods:
        owners = list(pod["metadata"].get("ownerReferences", ()))
        for owner in owners:
            if (kind := _kind(owner["apiVersion"], owner["kind"])) in extensions:
                title = f"{owner['kind']} {pod['metadata']['namespace']}/{owner['name']}"
                found.append(OwnedPod(extensions[kind], title, pod))
                break
            if kind not in listed:
                listed[kind] = {}
                with suppress(UnknownKindError):
                    for obj in await kube.items(Ref(owner["apiVersion"], owner["kind"]), metadata_only=True):
                        listed[kind][obj["metadata"]["uid"]] = obj["metadata"].get("ownerReferences", [])
            owners += [further for further in listed[kind].get(owner["uid"], ()) if further not in owners]
    return found


def _kind(api_version: str, kind: str) -> tuple[str, str]:
    return api_version.rpartition("/")[0], kind
