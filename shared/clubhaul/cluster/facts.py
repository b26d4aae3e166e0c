"""What the cluster is like: its version, the APIs that it serves and the platforms of its nodes."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from clubhaul.api.extension import OWNER_NAME_LABEL
from clubhaul.documents import Object
from clubhaul.kube import Kube, Ref, discovery
from clubhaul.resolve import Facts

CRDS = Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition")
NODES = Ref("v1", "Node")


class Definition(NamedTuple):
    name: str
    generation: int
    # An extension installed it. One that is kept after an uninstall keeps its label.
    managed: bool


def definition_of(crd: Object) -> Definition:
    metadata = crd["metadata"]
    return Definition(
        metadata["name"], metadata.get("generation", 0), OWNER_NAME_LABEL in (metadata.get("labels") or {})
    )


def platform_of(node: Object) -> str | None:
    labels = node["metadata"].get("labels") or {}
    system, arch = labels.get("kubernetes.io/os"), labels.get("kubernetes.io/arch")
    return f"{system}/{arch}" if system and arch else None


class Discovery(NamedTuple):
    version: str
    # Each served API, with the name that its CRD has or would have.
    apis: dict[str, str]

    def facts(self, managed: Collection[str], platforms: Iterable[str | None]) -> Facts:
        ours = tuple(sorted(api for api, crd in self.apis.items() if crd in managed))
        return Facts(self.version, tuple(sorted(self.apis)), ours, tuple(sorted(set(filter(None, platforms)))))


async def discover(kube: Kube) -> Discovery:
    version, kinds = await discovery.discover(kube)
    return Discovery(version, {f"{kind.api_version} {kind.kind}": kind.crd for kind in sorted(kinds)})
