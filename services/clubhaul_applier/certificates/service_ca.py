"""Stand in for OpenShift's service CA, by giving what asks for it Clubhaul's own annotations.

That is done to a rendering, so a revision that is already installed gets nothing new.
"""

from clubhaul.api.model import now
from clubhaul.documents import Object
from clubhaul.install.ownership import owner_of
from clubhaul.kube import Kube, KubeError, Ref, UnknownKindError
from clubhaul.kube.certificates import ensure_certificate
from clubhaul.render.manifests import kind_of
from clubhaul.render.serving_certificates import CERTIFICATE_ANNOTATION, asks_for_authority, requested_secrets
from clubhaul_applier.certificates.inject import CA_KEY, INJECT_ANNOTATION, secret_stubs

_SERVICE_CA = Ref("operator.openshift.io/v1", "ServiceCA")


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
