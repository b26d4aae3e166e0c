"""The cluster at one moment, as the resolver and `plan` both see it."""

from dataclasses import dataclass, field
import msgspec
from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.bus import MissingContentError
from clubhaul.bus.snapshots import Snapshots
from clubhaul.catalog import Package
from clubhaul.errors import InputError
from clubhaul.resolve import CatalogRef, Request
from collections.abc import Collection, Iterable
from typing import NamedTuple
from clubhaul.api.extension import OWNER_NAME_LABEL
from clubhaul.documents import Object
from clubhaul.kube import Kube, Ref, discovery
from clubhaul.resolve import Facts

LoadedSnapshots = dict[str, dict[str, Package]]
CRDS = Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition")
NODES = Ref("v1", "Node")


@dataclass(frozen=True)
class State:
    """The cluster at one moment."""

    request: Request
    snapshots: LoadedSnapshots
    extensions: dict[str, ClusterExtension]
    catalogs: list[ClusterCatalog]
    bundles: dict[str, Bundle]
    # Something is about to change that no watch will tell of.
    unsettled: bool = False
    # Why nothing can be decided for an extension, by its name.
    faults: dict[str, str] = field(default_factory=dict)
    # In how many seconds to look again, since a bundle is then old enough, or its age could not be stored.
    recheck: float | None = None




async def load_catalogs(catalogs: list[ClusterCatalog], store: Snapshots) -> tuple[list[CatalogRef], LoadedSnapshots]:
    """A catalog whose snapshot is lost or unreadable counts as one that has not loaded yet."""
    refs, snapshots = [], {}
    for catalog in catalogs:
        digest = catalog.status.snapshot or ""
        try:
            if digest:
                snapshots[digest] = await store.load(digest)
        except (MissingContentError, InputError, msgspec.DecodeError):
            digest = ""
        refs.append(CatalogRef(catalog.name, digest, catalog.spec.priority, catalog.metadata.labels))
    store.keep_only(snapshots)
    return refs, snapshots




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


