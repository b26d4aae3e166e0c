"""What the cluster is like: its version, the APIs that it serves and the platforms of its nodes."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from clubhaul.api.extension import OWNER_NAME_LABEL
from clubhaul.documents import Object
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.resolve import Facts

CRDS = Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition")
NODES = Ref("v1", "Node")
_AGGREGATED = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"}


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
    apis: dict[str, str] = {}
    for root in ("/api", "/apis"):
        found = await kube.call("GET", root, headers=_AGGREGATED)
        for group_version, plural, kind in _listed(found) if "items" in found else await _asked(kube, root, found):
            apis[f"{group_version} {kind}"] = f"{plural}.{group_version.rpartition('/')[0]}"
    return Discovery((await kube.call("GET", "/version"))["gitVersion"], apis)


def _listed(found: Object) -> list[tuple[str, str, str]]:
    return [
        (f"{group['metadata'].get('name', '')}/{version['version']}".lstrip("/"), resource["resource"], kind)
        for group in found["items"]
        for version in group.get("versions") or ()
        for resource in version.get("resources") or ()
        if (kind := (resource.get("responseKind") or {}).get("kind"))
    ]


async def _asked(kube: Kube, root: str, found: Object) -> list[tuple[str, str, str]]:
    """Before Kubernetes 1.30, each group version has to be asked by itself."""
    versions = found.get("versions") or [v["groupVersion"] for group in found["groups"] for v in group["versions"]]
    served = []
    for version in versions:
        # An extension API server may be down.
        with suppress(KubeError):
            resources = (await kube.call("GET", f"{root}/{version}"))["resources"]
            served += [(version, item["name"], item["kind"]) for item in resources if "/" not in item["name"]]
    return served
