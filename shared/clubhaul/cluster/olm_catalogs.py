"""Offer the ClusterCatalogs of an OLM v1 that runs beside Clubhaul as its own Catalogs."""

from clubhaul.api import ClusterCatalog
from clubhaul.api.names import OLM, api
from clubhaul.documents import Object, at
from clubhaul.errors import InputError
from clubhaul.kube import Kube, Ref
from clubhaul.reporter import Reporter
from clubhaul.takeover.marks import ADOPTED_FROM


async def copies_of_olms(kube: Kube, names: list[str], reporter: Reporter) -> list[Object]:
    """Of those named, or else of all. A Catalog of the same name that is no such copy is left alone."""
    if api() == OLM:
        raise InputError("With api: OLM, the ClusterCatalogs are Clubhaul's own already. `clubhaul status` lists them.")
    theirs = {obj["metadata"]["name"]: obj for obj in await kube.items(Ref(*OLM.catalog[:2]))}
    if unknown := sorted(set(names) - theirs.keys()):
        raise InputError(f"There is no ClusterCatalog {unknown[0]}. `kubectl get clustercatalogs` lists them.")
    copies = []
    for name in names or theirs:
        labels, origin = theirs[name]["metadata"].get("labels") or {}, f"{OLM.catalog.kind}/{name}"
        present = await kube.get(Ref.to(ClusterCatalog, name), metadata_only=True)
        if present and at(present, "metadata", "annotations", ADOPTED_FROM) != origin:
            reporter.warn(f"The Catalog {name} is left as it is, since it is no copy of the ClusterCatalog.")
            continue
        # Extensions select catalogs by their labels.
        metadata = {"name": name, "annotations": {ADOPTED_FROM: origin}} | ({"labels": labels} if labels else {})
        copies.append(Ref.to(ClusterCatalog).stub() | {"metadata": metadata, "spec": theirs[name]["spec"]})
    return copies
