"""One row for each extension and catalog, as `clubhaul status` shows them."""

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.documents import Object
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
        "installed": status.install.bundle.version if status.install else None,
        "decided": target.version if target else None,
        "ready": current is not None and current.status == "True",
        "message": current.message if current else "Waiting for a decision on its spec.",
    }


def _catalog(catalog: ClusterCatalog) -> Object:
    progress = catalog.status.condition("Progressing")
    return {
        "name": catalog.name,
        "priority": catalog.spec.priority,
        "packages": catalog.status.packages,
        "serving": catalog.status.is_true("Serving"),
        "message": progress.message if progress else "Waiting for the catalog-watcher.",
    }
