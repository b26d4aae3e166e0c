"""Give each Service that asks for one a certificate, and its callers the authority to trust."""

import base64
from collections.abc import Iterator
from copy import deepcopy

from clubhaul.api.model import now
from clubhaul.documents import Object
from clubhaul.install.ownership import owned, owner_of
from clubhaul.kube import Kube, KubeError, Ref, UnknownKindError
from clubhaul.kube.certificates import ensure_certificate
from clubhaul.render.manifests import ADMISSION, API_SERVICE, CRD, kind_of
from clubhaul.render.serving_certificates import CERTIFICATE_ANNOTATION, asks_for_authority, requested_secrets

# An authority's certificates in base64, by the namespace and name of the Service that it vouches for.
Trust = dict[tuple[str, str], str]
# On a ConfigMap: put the authorities of all of the extension's Services under this key.
INJECT_ANNOTATION, CA_KEY = "clubhaul.dev/inject-authority", "service-ca.crt"
_SERVICE_CA = Ref("operator.openshift.io/v1", "ServiceCA")


def secret_stubs(objects: list[Object]) -> list[Object]:
    """The Secrets that these objects need, with nothing in them yet."""
    return [secret.stub() for secret in _served(objects)]


async def with_certificates(kube: Kube, objects: list[Object], extension: str, *, renew: bool) -> list[Object]:
    """Add the Secrets and the trust. With `renew`, what already exists gets them now, whatever else is waiting."""
    secrets: dict[Ref, Object] = {}
    trust: Trust = {}
    for ref, services in _served(objects).items():
        live = await kube.get(ref)
        held = (live.get("data") or {}) if live else {}
        hosts = [f"{name}.{ref.namespace}.svc{domain}" for name in services for domain in ("", ".cluster.local")]
        present = {key: base64.b64decode(value) for key, value in held.items()}
        issued = ensure_certificate(present, hosts, now())
        data = {key: base64.b64encode(value).decode() for key, value in issued.items()}
        kind = live["type"] if live else "kubernetes.io/tls"
        secret = secrets[ref] = owned(ref.stub() | {"type": kind, "data": data}, extension)
        trust |= (vouched := {(ref.namespace, name): data["ca.crt"] for name in services})
        if renew and (live is None or owner_of(live) == extension) and not data.items() <= held.items():
            # Callers first, so that no certificate is served before it is trusted.
            await _spread(kube, objects, vouched, extension)
            try:
                await kube.apply(secret)
            except KubeError as error:
                # Its namespace is yet to come. The Secret is then applied in its own phase.
                if error.status != 404:
                    raise
    return [_trusting(obj, trust) for obj in objects if Ref.of(obj) not in secrets] + list(secrets.values())


def clients(obj: Object) -> Iterator[Object]:
    """How the API server is told to reach webhooks and API services."""
    if kind_of(obj) == API_SERVICE:
        spec = obj.get("spec") or {}
        return iter([] if spec.get("insecureSkipTLSVerify") else [spec])
    hooks = (obj.get("webhooks") or ()) if kind_of(obj)[0] == ADMISSION else ()
    if kind_of(obj) == CRD:
        hooks = [(obj["spec"].get("conversion") or {}).get("webhook") or {}]
    return (hook["clientConfig"] for hook in hooks if hook.get("clientConfig"))


def called_service(client: Object) -> tuple[str, str]:
    service = client.get("service") or {}
    return service.get("namespace", ""), service.get("name", "")


def unanswering_webhook(error: KubeError, objects: list[Object]) -> Object | None:
    """The configuration among these objects whose webhook the API server could not call. Only its words name it."""
    for obj in objects:
        if any(f'failed calling webhook "{hook.get("name")}"' in error.said for hook in obj.get("webhooks") or ()):
            return obj
    return None


def _served(objects: list[Object]) -> dict[Ref, list[str]]:
    """Each Secret, with the names of the Services that ask for it."""
    served: dict[Ref, list[str]] = {}
    for obj in objects:
        for name in requested_secrets(obj, openshift=False):
            served.setdefault(Ref("v1", "Secret", name, Ref.of(obj).namespace), []).append(Ref.of(obj).name)
    return served


async def _spread(kube: Kube, objects: list[Object], trust: Trust, extension: str) -> None:
    for ref in (Ref.of(obj) for obj in objects if any(called_service(client) in trust for client in clients(obj))):
        live = await kube.get(ref)
        if live and owner_of(live) == extension and (new := _trusting(live, trust)) != live:
            change = {"webhooks": new["webhooks"]} if "webhooks" in new else {"spec": new["spec"]}
            await kube.patch(ref, change | {"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}})


def _trusting(obj: Object, trust: Trust) -> Object:
    if kind_of(obj) == ("", "ConfigMap") and (obj["metadata"].get("annotations") or {}).get(INJECT_ANNOTATION):
        authorities = b"".join(map(base64.b64decode, sorted(set(trust.values())))).decode()
        return obj | {"data": (obj.get("data") or {}) | {CA_KEY: authorities}}
    if not any(called_service(client) in trust for client in clients(obj)):
        return obj
    obj = deepcopy(obj)
    for client in clients(obj):
        if authority := trust.get(called_service(client)):
            client["caBundle"] = authority
    return obj


# Stand in for OpenShift's service CA, by giving what asks for it Clubhaul's own annotations.
# That is done to a rendering, so a revision that is already installed gets nothing new.
async def with_service_ca(kube: Kube, objects: list[Object], extension: str) -> list[Object]:
    asks = any(requested_secrets(obj) != requested_secrets(obj, openshift=False) for obj in objects)
    if not (asks or any(map(asks_for_authority, objects))) or await _is_openshift(kube):
        return objects
    provided = {Ref.of(obj).name for obj in objects if kind_of(obj) == ("", "Secret")}
    provided |= {obj["spec"].get("secretName") for obj in objects if kind_of(obj) == ("cert-manager.io", "Certificate")}
    issuing = []
    for obj in objects:
        names = [] if requested_secrets(obj, openshift=False) else requested_secrets(obj)
        ours = names and names[0] not in provided and await _is_free(kube, names[0], Ref.of(obj).namespace, extension)
        issuing.append(_annotated(obj, CERTIFICATE_ANNOTATION, names[0]) if ours else obj)
    return [_with_authority(obj, signs=bool(secret_stubs(issuing))) for obj in issuing]


def _with_authority(obj: Object, *, signs: bool) -> Object:
    """Webhooks, CRDs and API services need no mark: they are given the authority of the Service that they call."""
    if kind_of(obj) != ("", "ConfigMap") or not asks_for_authority(obj):
        return obj
    if signs:
        return _annotated(obj, INJECT_ANNOTATION, "true")
    # Its pods still need a certificate to start. This one has signed nothing, and its key is thrown away.
    unused = ensure_certificate(None, ["unused.invalid"], now())["ca.crt"].decode()
    return obj | {"data": (obj.get("data") or {}) | {CA_KEY: unused}}


def _annotated(obj: Object, key: str, value: str) -> Object:
    return obj | {"metadata": obj["metadata"] | {"annotations": obj["metadata"]["annotations"] | {key: value}}}


async def _is_openshift(kube: Kube) -> bool:
    try:
        return bool(await kube.served(_SERVICE_CA))
    except UnknownKindError:
        return False


async def _is_free(kube: Kube, name: str, namespace: str, extension: str) -> bool:
    """A Secret that someone has supplied is left to them."""
    try:
        live = await kube.get(Ref("v1", "Secret", name, namespace), metadata_only=True)
    except KubeError as error:
        if error.status != 403:
            raise
        # Preflight will name the permissions that are missing.
        return True
    return live is None or owner_of(live) == extension
