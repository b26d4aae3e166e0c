"""Give each webhook Service a certificate, and its callers the authority to trust."""

import base64
from collections.abc import Iterator
from copy import deepcopy

from clubhaul.api.model import now
from clubhaul.documents import Object
from clubhaul.kube import Kube, Ref
from clubhaul.render.registry.webhooks import CERTIFICATE_ANNOTATION
from clubhaul_applier.authority import ensure_certificate


async def with_certificates(kube: Kube, objects: list[Object]) -> list[Object]:
    secrets, trust = [], {}
    for obj in objects:
        if name := (obj["metadata"].get("annotations") or {}).get(CERTIFICATE_ANNOTATION):
            service = Ref.of(obj)
            secret = Ref("v1", "Secret", name, service.namespace)
            live = await kube.get(secret)
            present = {key: base64.b64decode(value) for key, value in live.get("data", {}).items()} if live else None
            host = f"{service.name}.{service.namespace}.svc"
            issued = ensure_certificate(present, [host, f"{host}.cluster.local"], now())
            data = {key: base64.b64encode(value).decode() for key, value in issued.items()}
            secrets.append(secret.stub() | {"type": "kubernetes.io/tls", "data": data})
            trust[service.name] = data["ca.crt"]
    return [_trusting(obj, trust) for obj in objects] + secrets


def _trusting(obj: Object, trust: dict[str, str]) -> Object:
    if not any(_clients(obj)):
        return obj
    obj = deepcopy(obj)
    for client in _clients(obj):
        if authority := trust.get((client.get("service") or {}).get("name", "")):
            client["caBundle"] = authority
    return obj


def _clients(obj: Object) -> Iterator[Object]:
    hooks = obj.get("webhooks") or ()
    if obj["kind"] == "CustomResourceDefinition":
        hooks = [(obj["spec"].get("conversion") or {}).get("webhook") or {}]
    return (hook["clientConfig"] for hook in hooks if hook.get("clientConfig"))
