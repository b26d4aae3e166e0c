"""The ConfigMap that holds the anchor. Nothing owns it, so it outlives every extension and the chart."""

from clubhaul.api.ref import Ref
from clubhaul.audit.anchor import Anchor, decode_anchor
from clubhaul.digests import canonical
from clubhaul.kube.client import Kube

NAME = "clubhaul-audit-anchor"
_KEY = "anchor.json"


class AnchorStore:
    def __init__(self, kube: Kube, namespace: str) -> None:
        self._kube = kube
        self.ref = Ref("v1", "ConfigMap", NAME, namespace)
        self._version = ""

    async def read(self) -> Anchor | None:
        found = await self._kube.get(self.ref)
        self._version = found["metadata"]["resourceVersion"] if found else ""
        return decode_anchor(found.get("data", {}).get(_KEY, ""), str(self.ref)) if found else None

    async def write(self, anchor: Anchor) -> None:
        """Fails if it has changed since it was last read or written here, so two resolvers cannot fork the chain."""
        body = self.ref.stub() | {"data": {_KEY: canonical(anchor).decode()}}
        self._version = (await self._kube.save(body, self._version))["metadata"]["resourceVersion"]
