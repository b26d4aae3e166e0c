"""What OpenShift says about registries. OLM v1 reads that from files of its node, and this from where they are made."""

import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field

import structlog

from clubhaul.documents import Object, at, mapping_at, mappings_in
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.sources.credentials import AccessError, Keychain
from clubhaul.sources.mirror_sets import MirrorSets
from clubhaul.sources.secrets import SourceSecret

_CONFIG = "config.openshift.io/v1"
_NAMESPACE = "openshift-config"
# The authorities of the cluster's Proxy, merged with the system's.
_TRUSTED_CA_BUNDLE = Ref("v1", "ConfigMap", "trusted-ca-bundle", "openshift-config-managed")
_DIGEST_MIRRORS = {
    Ref(_CONFIG, "ImageDigestMirrorSet"): "imageDigestMirrors",
    Ref("operator.openshift.io/v1alpha1", "ImageContentSourcePolicy"): "repositoryDigestMirrors",
}
_TAG_MIRRORS = {Ref(_CONFIG, "ImageTagMirrorSet"): "imageTagMirrors"}
_log = structlog.get_logger()


@dataclass(frozen=True)
class Registries:
    keychain: Keychain = field(default_factory=Keychain)
    mirror_sets: MirrorSets = field(default_factory=MirrorSets)
    # As PEM, by host or host:port. Those under "" are for every host.
    authorities: Mapping[str, str] = field(default_factory=dict)


async def read_registries(kube: Kube, namespace: str) -> Registries:
    """Empty on any other cluster. Where mirrors cannot be read, nothing is pulled, since a source may be barred."""
    if not await _if_readable(kube, f"/apis/{_CONFIG}"):
        return Registries()
    mirror_sets = MirrorSets(await _entries(kube, _DIGEST_MIRRORS), await _entries(kube, _TAG_MIRRORS))
    return Registries(await _global_pull_secret(kube), mirror_sets, await _authorities(kube, namespace))


async def _entries(kube: Kube, kinds: Mapping[Ref, str]) -> tuple[Object, ...]:
    entries: list[Object] = []
    for kind, key in kinds.items():
        try:
            entries += [entry for obj in await kube.items(kind) for entry in mappings_in(at(obj, "spec", key))]
        except KubeError as error:
            if error.status != 404:
                raise
    return tuple(entries)


async def _global_pull_secret(kube: Kube) -> Keychain:
    secret = await _if_readable(kube, await kube.path(Ref("v1", "Secret", "pull-secret", _NAMESPACE)))
    try:
        return SourceSecret.of(secret).keychain() if secret else Keychain()
    except AccessError as error:
        _log.warning("the global pull secret is not used", error=str(error))
        return Keychain()


async def _authorities(kube: Kube, namespace: str) -> dict[str, str]:
    async def data_of(ref: Ref) -> Object:
        return mapping_at(await _if_readable(kube, await kube.path(ref)), "data")

    service_ca = await data_of(Ref("v1", "ConfigMap", "openshift-service-ca.crt", namespace))
    found = [("", pem) for data in (await data_of(_TRUSTED_CA_BUNDLE), service_ca) for pem in data.values()]
    if name := at(await _if_readable(kube, f"/apis/{_CONFIG}/images/cluster"), "spec", "additionalTrustedCA", "name"):
        # A key cannot hold a colon.
        by_host = await data_of(Ref("v1", "ConfigMap", name, _NAMESPACE))
        found += [(key.replace("..", ":"), pem) for key, pem in by_host.items()]
    authorities: dict[str, str] = {}
    for host, pem in found:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(
                cadata=(text := pem.encode("ascii", "ignore").decode())
            )
            authorities[host] = f"{authorities.get(host, '')}{text}\n"
        except (OSError, ValueError):
            _log.warning("authorities of OpenShift's are not certificates in PEM, and are not used", host=host)
    return authorities


async def _if_readable(kube: Kube, path: str) -> Object | None:
    try:
        found: Object = await kube.call("GET", path)
    except KubeError as error:
        if error.status not in (403, 404):
            raise
        return None
    return found
