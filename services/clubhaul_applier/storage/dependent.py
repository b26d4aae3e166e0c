"""How the applier knows of `kubectl delete --cascade=orphan`, even if it was down at the time.

The garbage collector takes the finalizer `orphan` away within moments. What lasts is that it first takes the owner
reference off every dependent. So each extension has one dependent, an empty Secret.
"""

from clubhaul.api import ClusterExtension
from clubhaul.documents import Object
from clubhaul.kube import Ref
from clubhaul.runtime import Context

_UID_LABEL = "clubhaul.dev/dependent-of"


class Dependent:
    def __init__(self, context: Context, extension: ClusterExtension) -> None:
        self._kube, self._metadata = context.kube, extension.metadata
        self._ref = Ref("v1", "Secret", f"clubhaul-dependent-{extension.name}", context.settings.system_namespace)

    async def is_owned(self) -> bool | None:
        """None if it is gone, or left over from an earlier extension of this name."""
        metadata: Object = (await self._kube.get(self._ref, metadata_only=True) or {}).get("metadata", {})
        if (metadata.get("labels") or {}).get(_UID_LABEL) != self._metadata.uid:
            return None
        return bool(metadata.get("ownerReferences"))

    async def create(self) -> None:
        owner = {"apiVersion": ClusterExtension.API_VERSION, "kind": "ClusterExtension"}
        secret: Object = self._ref.stub() | {"type": "clubhaul.dev/dependent"}
        secret["metadata"]["ownerReferences"] = [owner | {"name": self._metadata.name, "uid": self._metadata.uid}]
        secret["metadata"]["labels"] = {_UID_LABEL: self._metadata.uid}
        await self._kube.apply(secret)

    async def delete(self) -> None:
        await self._kube.delete(self._ref)
