"""Read OLM v0's objects from a cluster that may not have its APIs."""

from clubhaul.api.ref import Ref
from clubhaul.documents import Object
from clubhaul.kube.client import Kube
from clubhaul.kube.errors import KubeError
from clubhaul.olm_v0.convert import KINDS, Cluster
from clubhaul.olm_v0.marks import CSVS, ORIGINALS


async def items_if_served(kube: Kube, kind: tuple[str, str]) -> list[Object]:
    try:
        return await kube.items(Ref(*kind), labels=ORIGINALS if kind == CSVS else "")
    except KubeError as error:
        if error.status != 404:
            raise
        return []


async def read_cluster(kube: Kube) -> Cluster:
    return Cluster(**{part: await items_if_served(kube, kind) for part, kind in KINDS.items()})
