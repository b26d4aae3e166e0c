"""Put the parts of a registry+v1 bundle together as plain objects."""

from collections.abc import Iterable, Iterator

from clubhaul.catalog.model import Property
from clubhaul.digests import canonical
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.render.extras import CONDITION_VARIABLE
from clubhaul.render.manifests import API_SERVICE, CRD, WEBHOOKS, cluster_scoped_kinds, kind_of
from clubhaul.render.options import Options
from clubhaul.render.pods import pods_of
from clubhaul.render.registry import webhooks
from clubhaul.render.registry.bundle import RegistryBundle, shapes_checked
from clubhaul.render.registry.config import NO_NAMESPACE, Config, read_config, watched_namespaces
from clubhaul.render.registry.deployments import (
    configure,
    mount_trusted_ca,
    render_deployment,
    render_trusted_ca,
    set_variables,
)
from clubhaul.render.registry.operator_condition import condition_name, render_condition
from clubhaul.render.registry.rbac import render_rbac, render_user_roles
from clubhaul.render.registry.webhooks import render_api_services

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


def render_registry(bundle: RegistryBundle, options: Options, properties: Iterable[Property] = ()) -> list[Object]:
    if bundle.spec.apiservicedefinitions.owned and not options.api_services:
        raise InputError(
            f"{bundle.csv_source}: It owns API services, which OLM v1 does not render. Install it as an extension, "
            "or render it with Options(api_services=True)."
        )
    config = read_config(options.config)
    watched = watched_namespaces(config, options.namespace, bundle.install_modes, options.selected_namespaces)
    with shapes_checked(bundle.csv_source):
        workloads = list(_workloads(bundle, config, options, watched))
        deployments = [obj for obj in workloads if obj["kind"] == "Deployment"]
        if options.pod_annotations:
            _annotate(deployments, options.name or bundle.package, properties)
        # Where two objects share a name, the later one wins: a shipped account keeps its pull secrets,
        # and a webhook's generated Service replaces a shipped one.
        objects = [
            *render_rbac(bundle, options, watched),
            *_shipped(bundle, options.namespace, watched),
            *workloads,
            *webhooks.render_configurations(bundle.spec.webhookdefinitions, options.namespace, watched),
            *_add_extras(bundle, options, deployments),
        ]
    if watched == [NO_NAMESPACE]:
        # With no pod to answer, these would fail the API server's calls.
        objects = [obj for obj in objects if kind_of(obj) not in (*WEBHOOKS, API_SERVICE)]
        for deployment in deployments:
            deployment["spec"]["replicas"] = 0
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


def _workloads(bundle: RegistryBundle, config: Config, options: Options, watched: list[str]) -> Iterator[Object]:
    changes = config.deployment_config
    for entry in bundle.spec.install.spec.deployments:
        deployment = render_deployment(bundle, entry, options.namespace, watched)
        hooks = [hook for hook in bundle.spec.webhookdefinitions if hook.deployment_name == entry.name]
        apis = [api for api in bundle.spec.apiservicedefinitions.owned if api.deployment_name == entry.name]
        if hooks or apis:
            webhooks.mount_certificate(deployment)
            yield webhooks.render_service(deployment, hooks, [api.port for api in apis])
        for pod in pods_of([deployment], idle=True):
            yield from render_api_services(apis, options.name or bundle.package, pod.account, options.namespace)
        if not (changes and any(variable["name"] in _PROXY_VARIABLES for variable in changes.env)):
            set_variables(
                deployment, {name: options.proxy[name] for name in _PROXY_VARIABLES if options.proxy.get(name)}
            )
        if changes:
            configure(deployment, changes)
        yield deployment


def _annotate(deployments: list[Object], group: str, properties: Iterable[Property]) -> None:
    listed = canonical({"properties": sorted(properties, key=canonical)}).decode()
    for deployment in deployments:
        annotations = deployment["spec"]["template"]["metadata"]["annotations"]
        annotations |= {"olm.operatorGroup": group, "operatorframework.io/properties": listed}


def _add_extras(bundle: RegistryBundle, options: Options, deployments: list[Object]) -> list[Object]:
    """Return the extra objects, and tell the deployments of them."""
    owner, strategy = options.name or bundle.package, bundle.spec.install.spec
    extras = list(render_user_roles(bundle, owner)) if options.user_roles else []
    if options.operator_condition and deployments:
        accounts = {p.service_account_name or "default" for p in (*strategy.permissions, *strategy.cluster_permissions)}
        accounts |= {pod.account for pod in pods_of(deployments, idle=True)}
        extras += render_condition(name := condition_name(bundle), options.namespace, sorted(accounts))
        for deployment in deployments:
            set_variables(deployment, {CONDITION_VARIABLE: name})
    if options.trusted_ca.strip() and deployments:
        extras.append(config_map := render_trusted_ca(options.trusted_ca, owner, options.namespace))
        for deployment in deployments:
            mount_trusted_ca(deployment, config_map)
    return extras
