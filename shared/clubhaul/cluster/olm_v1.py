"""Read OLM v1's objects from a cluster that may not have it."""

import asyncio
from dataclasses import dataclass, replace

from clubhaul.api.names import OWN, api
from clubhaul.cluster.olm_v0 import items_if_served
from clubhaul.documents import Object
from clubhaul.errors import RejectedError
from clubhaul.kube import Kube, Ref
from clubhaul.takeover.olm_v1 import EXTENSIONS, Release, read_release

_OWNER = "owner=operator-controller"


async def extensions_of_olm_v1(kube: Kube) -> list[Object]:
    """Under `api: OLM`, those of that kind are Clubhaul's."""
    return await items_if_served(kube, EXTENSIONS) if api() is OWN else []


@dataclass(frozen=True)
class Records:
    """The Secrets in which OLM v1 keeps the revisions of one ClusterExtension."""

    kube: Kube
    name: str
    # OLM v1's own. Without it, every namespace is searched.
    namespace: str = ""

    async def read(self) -> Release:
        if not (indexes := await self._indexes()):
            raise RejectedError("OLM v1 has no record of having installed it. Delete it, and use `clubhaul install`.")
        if (namespaces := sorted({Ref.of(index).namespace for index in indexes}))[1:]:
            raise RejectedError(f"It has records in {' and '.join(namespaces)}. Delete those that are not OLM v1's.")
        last = max(indexes, key=lambda index: int(index["metadata"]["labels"]["version"]))
        # A record is packed, so no message can quote it, and as a value to hide it would match any word.
        kube, ref = replace(self.kube, sensitive=None), Ref.of(last)
        parts = await kube.items(ref._replace(name=""), labels=f"{_OWNER},key={ref.name}")
        index = next((part for part in parts if Ref.of(part) == ref), last)
        return await asyncio.to_thread(read_release, index, parts)

    async def delete(self) -> None:
        """Kubernetes deletes the further parts of each."""
        for index in await self._indexes():
            await self.kube.delete(Ref.of(index), uid=index["metadata"]["uid"])

    async def _indexes(self) -> list[Object]:
        secrets = Ref("v1", "Secret", namespace=self.namespace)
        return await self.kube.items(secrets, labels=f"{_OWNER},type=index,name={self.name}", metadata_only=True)
