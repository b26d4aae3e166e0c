"""Webhook configurations and API services, their Services, and the mounts for their certificates."""

from collections.abc import Iterable, Iterator
from copy import deepcopy

from clubhaul.digests import fit_name
from clubhaul.documents import Object
from clubhaul.errors import ConfigError
from clubhaul.render.manifests import ADMISSION, API_SERVICE
from clubhaul.render.registry.csv import Definition, Webhook
from clubhaul.render.registry.rbac import binding
from clubhaul.render.serving_certificates import CERTIFICATE_ANNOTATION

_MOUNTS = {
    "webhook-cert": ("/tmp/k8s-webhook-server/serving-certs", "tls"),
    "apiservice-cert": ("/apiserver.local.config/certificates", "apiserver"),
}
_DELEGATION = (
    ("ClusterRole", "system:auth-delegator", None),
    ("Role", "extension-apiserver-authentication-reader", "kube-system"),
)


def service_name(deployment: str) -> str:
    return f"{deployment.replace('.', '-')[: 63 - len('-service')]}-service"


def render_service(deployment: Object, hooks: list[Webhook], ports: Iterable[int]) -> Object:
    name = service_name(deployment["metadata"]["name"])
    targets: dict[int, int | str] = {port: port for port in ports}
    targets |= {hook.port: hook.target_port or hook.port for hook in reversed(hooks)}
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {
            "name": name,
            "namespace": deployment["metadata"]["namespace"],
            "annotations": {CERTIFICATE_ANNOTATION: f"{name}-cert"},
        },
        "spec": {
            "selector": dict(deployment["spec"]["selector"].get("matchLabels") or {}),
            "ports": [{"name": str(port), "port": port, "targetPort": targets[port]} for port in sorted(targets)],
        },
    }


def mount_certificate(deployment: Object) -> None:
    pod = deployment["spec"]["template"]["spec"]
    secret = f"{service_name(deployment['metadata']['name'])}-cert"
    paths = {path for path, _ in _MOUNTS.values()}
    clashing = set(_MOUNTS) | {
        mount["name"]
        for container in pod["containers"]
        for mount in container.get("volumeMounts") or ()
        if mount["mountPath"] in paths
    }
    pod["volumes"] = [volume for volume in pod.get("volumes") or () if volume["name"] not in clashing]
    for name, (_, stem) in _MOUNTS.items():
        items = [{"key": f"tls.{part}", "path": f"{stem}.{part}"} for part in ("crt", "key")]
        pod["volumes"].append({"name": name, "secret": {"secretName": secret, "items": items}})
    for container in pod["containers"]:
        kept = [mount for mount in container.get("volumeMounts") or () if mount["name"] not in clashing]
        container["volumeMounts"] = kept + [{"name": name, "mountPath": path} for name, (path, _) in _MOUNTS.items()]


def render_configurations(hooks: list[Webhook], namespace: str, watched: list[str]) -> Iterator[Object]:
    for hook in hooks:
        if hook.type == "ConversionWebhook":
            continue
        name = hook.generate_name.removesuffix("-")
        mutating = hook.type == "MutatingAdmissionWebhook"
        expression = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": list(watched)}
        webhook = {
            "name": name,
            "clientConfig": _client(hook, namespace, hook.webhook_path),
            "admissionReviewVersions": hook.admission_review_versions,
            "rules": hook.rules,
            "failurePolicy": hook.failure_policy,
            "matchPolicy": hook.match_policy,
            "namespaceSelector": {"matchExpressions": [expression]} if watched else None,
            "objectSelector": hook.object_selector,
            "reinvocationPolicy": hook.reinvocation_policy if mutating else None,
            "sideEffects": hook.side_effects,
            "timeoutSeconds": hook.timeout_seconds,
        }
        yield {
            "apiVersion": f"{ADMISSION}/v1",
            "kind": f"{'Mutating' if mutating else 'Validating'}WebhookConfiguration",
            "metadata": {"name": name},
            "webhooks": [{key: deepcopy(value) for key, value in webhook.items() if value is not None}],
        }


def with_conversion(crd: Object, hooks: list[Webhook], namespace: str, watched: list[str]) -> Object:
    name = crd["metadata"]["name"]
    hook = next((h for h in hooks if h.type == "ConversionWebhook" and name in h.conversion_crds), None)
    if hook is None:
        return crd
    if watched:
        raise ConfigError(
            f"The webhook that converts {name} serves the whole cluster, so the controller must watch all "
            "namespaces. Remove config.inline.watchNamespace or its selector, or use a release that "
            "supports AllNamespaces."
        )
    webhook = {
        "clientConfig": _client(hook, namespace, hook.webhook_path or "/"),
        "conversionReviewVersions": list(hook.admission_review_versions),
    }
    return crd | {"spec": crd["spec"] | {"conversion": {"strategy": "Webhook", "webhook": webhook}}}


def _client(hook: Webhook, namespace: str, path: str) -> Object:
    service = {"namespace": namespace, "name": service_name(hook.deployment_name), "port": hook.port}
    return {"service": service | ({"path": path} if path else {})}


def render_api_services(apis: list[Definition], owner: str, account: str, namespace: str) -> Iterator[Object]:
    """The applier adds `caBundle`, as it does for webhooks."""
    for kind, role, place in _DELEGATION if apis else ():
        name = fit_name(f"{owner}-auth", [owner, role, account, namespace])
        yield binding(name, kind, role, [account], namespace, place)
    for api in apis:
        yield {
            "apiVersion": f"{API_SERVICE[0]}/v1",
            "kind": API_SERVICE[1],
            "metadata": {"name": f"{api.version}.{api.group}"},
            "spec": {
                "group": api.group,
                "version": api.version,
                "groupPriorityMinimum": 2000,
                "versionPriority": 15,
                "service": {"namespace": namespace, "name": service_name(api.deployment_name), "port": api.port},
            },
        }
