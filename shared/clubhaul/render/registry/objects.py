"""Put the parts of a registry+v1 bundle together as plain objects."""

from collections.abc import Iterator

from clubhaul.documents import Object
from clubhaul.render.manifests import CRD, cluster_scoped_kinds, kind_of
from clubhaul.render.options import Options
from clubhaul.render.registry import webhooks
from clubhaul.render.registry.bundle import RegistryBundle, shapes_checked
from clubhaul.render.registry.config import Config, read_config, watched_namespaces
from clubhaul.render.registry.deployments import configure, render_deployment
from clubhaul.render.registry.rbac import render_rbac


def render_registry(bundle: RegistryBundle, options: Options) -> list[Object]:
    config = read_config(options.config)
    watched = watched_namespaces(config, options.namespace, bundle.install_modes)
    with shapes_checked(bundle.csv_source):
        # Where two objects share a name, the later one wins: a shipped account keeps its pull secrets,
        # and a webhook's generated Service replaces a shipped one.
        objects = [
            *render_rbac(bundle, options, watched),
            *_shipped(bundle, options.namespace, watched),
            *_workloads(bundle, config, options.namespace, watched),
            *webhooks.render_configurations(bundle.spec.webhookdefinitions, options.namespace, watched),
        ]
    return list({(kind_of(o), o["metadata"].get("namespace"), o["metadata"]["name"]): o for o in objects}.values())


def _shipped(bundle: RegistryBundle, namespace: str, watched: list[str]) -> Iterator[Object]:
    cluster_scoped = cluster_scoped_kinds(bundle.others)
    for obj in bundle.others:
        metadata = {key: value for key, value in obj["metadata"].items() if key != "namespace"}
        if kind_of(obj) not in cluster_scoped:
            metadata["namespace"] = namespace
        placed = obj | {"metadata": metadata}
        if kind_of(obj) == CRD:
            placed = webhooks.with_conversion(placed, bundle.spec.webhookdefinitions, namespace, watched)
        yield placed


def _workloads(bundle: RegistryBundle, config: Config, namespace: str, watched: list[str]) -> Iterator[Object]:
    for entry in bundle.spec.install.spec.deployments:
        deployment = render_deployment(bundle, entry, namespace, watched)
        if hooks := [hook for hook in bundle.spec.webhookdefinitions if hook.deployment_name == entry.name]:
            webhooks.mount_certificate(deployment)
            yield webhooks.render_service(deployment, hooks)
        if config.deployment_config:
            configure(deployment, config.deployment_config)
        yield deployment
