"""Give each webhook Service a certificate, and its callers the authority to trust."""

import base64
from collections.abc import Iterator
from copy import deepcopy

from clubhaul.api.model import now
from clubhaul.documents import Object
from clubhaul.kube import Kube, Ref
from clubhaul.render.manifests import ADMISSION, CRD, kind_of
from clubhaul.render.registry.webhooks import CERTIFICATE_ANNOTATION
from clubhaul_applier.authority import ensure_certificate
from clubhaul_applier.ownership import owned, owner_of

# An authority's certificates in base64, by the namespace and name of the Service that it vouches for.
Trust = dict[tuple[str, str], str]


def secret_stubs(objects: list[Object]) -> list[Object]:
    """The Secrets that these objects need, with nothing in them yet."""
    return [secret.stub() for _, secret in _served(objects)]


async def with_certificates(kube: Kube, objects: list[Object], extension: str, *, renew: bool) -> list[Object]:
    """Add the Secrets and the trust. With `renew`, what already exists gets them now, whatever else is waiting."""
    secrets, trust = {}, {}
    for service, ref in _served(objects):
        live = await kube.get(ref)
        held = (live.get("data") or {}) if live else {}
        host = f"{service.name}.{service.namespace}.svc"
        present = {key: base64.b64decode(value) for key, value in held.items()}
        issued = ensure_certificate(present, [host, f"{host}.cluster.local"], now())
        data = {key: base64.b64encode(value).decode() for key, value in issued.items()}
        kind = live["type"] if live else "kubernetes.io/tls"
        secret = secrets[ref] = owned(ref.stub() | {"type": kind, "data": data}, extension)
        trust[service.namespace, service.name] = data["ca.crt"]
        if renew and (live is None or owner_of(live) == extension) and not data.items() <= held.items():
            # Callers first, so that no certificate is served before it is trusted.
            await _spread(kube, objects, {(service.namespace, service.name): data["ca.crt"]}, extension)
            await kube.apply(secret)
    return [_trusting(obj, trust) for obj in objects if Ref.of(obj) not in secrets] + list(secrets.values())


def clients(obj: Object) -> Iterator[Object]:
    """How the API server is told to reach webhooks."""
    hooks = (obj.get("webhooks") or ()) if kind_of(obj)[0] == ADMISSION else ()
    if kind_of(obj) == CRD:
        hooks = [(obj["spec"].get("conversion") or {}).get("webhook") or {}]
    return (hook["clientConfig"] for hook in hooks if hook.get("clientConfig"))


def called_service(client: Object) -> tuple[str, str]:
    service = client.get("service") or {}
    return service.get("namespace", ""), service.get("name", "")


def _served(objects: list[Object]) -> Iterator[tuple[Ref, Ref]]:
    for obj in objects:
        name = (obj["metadata"].get("annotations") or {}).get(CERTIFICATE_ANNOTATION)
        if name and kind_of(obj) == ("", "Service"):
            yield Ref.of(obj), Ref("v1", "Secret", name, Ref.of(obj).namespace)


async def _spread(kube: Kube, objects: list[Object], trust: Trust, extension: str) -> None:
    for ref in (Ref.of(obj) for obj in objects if any(called_service(client) in trust for client in clients(obj))):
        live = await kube.get(ref)
        if live and owner_of(live) == extension and (new := _trusting(live, trust)) != live:
            change = {"webhooks": new["webhooks"]} if "webhooks" in new else {"spec": new["spec"]}
            await kube.patch(ref, change | {"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}})


def _trusting(obj: Object, trust: Trust) -> Object:
    if not any(called_service(client) in trust for client in clients(obj)):
        return obj
    obj = deepcopy(obj)
    for client in clients(obj):
        if authority := trust.get(called_service(client)):
            client["caBundle"] = authority
    return obj
