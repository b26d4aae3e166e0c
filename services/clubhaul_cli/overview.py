"""One row for each extension and catalog, as `clubhaul status` shows them."""

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.documents import Object
from clubhaul.olm_v0.marks import ADOPTED_FROM
from clubhaul_cli.cluster import open_kube


async def read_overview() -> dict[str, list[Object]]:
    async with open_kube() as kube:
        return {
            "extensions": [_extension(extension) for extension in await kube.read_all(ClusterExtension)],
            "catalogs": [_catalog(catalog) for catalog in await kube.read_all(ClusterCatalog)],
        }


def _extension(extension: ClusterExtension) -> Object:
    status, ready = extension.status, extension.status.condition("Ready")
    current = ready if ready and ready.observed_generation == extension.metadata.generation else None
    target = status.resolution.target if status.resolution else None
    return {
        "name": extension.name,
        "namespace": extension.spec.namespace,
        "scope": describe_scope(status.scope.components, status.scope.namespaces) if status.scope else None,
        "installed": status.install.bundle.version if status.install else None,
        "decided": target.version if target else None,
        "ready": current is not None and current.status == "True",
        "message": current.message if current else "Waiting for a decision on its spec.",
        "clusterPermissions": (status.scope.cluster_permissions if status.scope else None) or [],
        "adoptedFrom": extension.metadata.annotations.get(ADOPTED_FROM),
    }


def describe_scope(components: str, namespaces: list[str] | None) -> str:
    where = ",".join(namespaces or ["cluster"])
    return {"APIs": "APIs", "Controller": f"Controller:{where}"}.get(components, where)


def _catalog(catalog: ClusterCatalog) -> Object:
    progress = catalog.status.condition("Progressing")
    return {
        "name": catalog.name,
        "priority": catalog.spec.priority,
        "packages": catalog.status.packages,
        "serving": catalog.status.is_true("Serving"),
        "message": progress.message if progress else "Waiting for the catalog-watcher.",
    }
