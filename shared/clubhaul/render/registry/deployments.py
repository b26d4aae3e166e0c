"""A Deployment for each entry of the ClusterServiceVersion, with the admin's changes."""

import hashlib
import re
from copy import deepcopy
from typing import TYPE_CHECKING

from clubhaul.digests import digest_of, fit_name
from clubhaul.documents import Object
from clubhaul.errors import ConfigError
from clubhaul.render.extras import TRUSTED_CA, as_extra
from clubhaul.render.registry.bundle import RegistryBundle
from clubhaul.render.registry.config import DeploymentConfig
from clubhaul.render.registry.csv import Deployment

if TYPE_CHECKING:
    from cryptography import x509
FOLDER = "/var/run/clubhaul/trusted-ca"
_VOLUME = "clubhaul-trusted-ca"
_VARIABLE = "SSL_CERT_DIR"
# Setting the variable replaces these defaults.
_USUAL_FOLDERS = "/etc/ssl/certs:/etc/pki/tls/certs"


def render_deployment(bundle: RegistryBundle, entry: Deployment, namespace: str, watched: list[str]) -> Object:
    spec: Object = deepcopy(entry.spec) | {"revisionHistoryLimit": 1}
    pod = spec["template"]["metadata"] = spec["template"].get("metadata") or {}
    annotations = {**(bundle.csv["metadata"].get("annotations") or {}), **(pod.get("annotations") or {})}
    pod["annotations"] = {key: "" if value is None else value for key, value in annotations.items()} | {
        "olm.targetNamespaces": ",".join(watched),
        "olm.operatorNamespace": namespace,
    }
    metadata: Object = {"name": entry.name, "namespace": namespace}
    if entry.label:
        metadata["labels"] = dict(entry.label)
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


def configure(deployment: Object, config: DeploymentConfig) -> None:
    config = deepcopy(config)
    template = deployment["spec"]["template"]
    pod = template["spec"]
    for container in pod["containers"]:
        replace_by_name(container, "env", config.env)
        replace_by_name(container, "volumeMounts", config.volume_mounts)
        _append(container, "envFrom", config.env_from)
        if config.resources is not None:
            container["resources"] = config.resources
    replace_by_name(pod, "volumes", config.volumes)
    _append(pod, "tolerations", config.tolerations)
    if config.node_selector is not None:
        pod["nodeSelector"] = config.node_selector
    if config.affinity is not None:
        # An empty value removes that kind of affinity, and an empty mapping removes them all.
        merged = (pod.get("affinity") or {}) | config.affinity if config.affinity else {}
        pod["affinity"] = {kind: value for kind, value in merged.items() if value}
    if config.priority_class_name is not None:
        pod["priorityClassName"] = config.priority_class_name
    if config.replicas is not None:
        deployment["spec"]["replicas"] = config.replicas
    for metadata in (deployment["metadata"], template["metadata"]) if config.annotations else ():
        metadata["annotations"] = config.annotations | metadata.get("annotations", {})


def all_containers(deployment: Object) -> list[Object]:
    pod = deployment["spec"]["template"]["spec"]
    return [*(pod.get("initContainers") or ()), *pod["containers"]]


def set_variables(deployment: Object, values: dict[str, str]) -> None:
    for container in all_containers(deployment) if values else ():
        replace_by_name(container, "env", [{"name": name, "value": value} for name, value in values.items()])


def replace_by_name(holder: Object, field: str, items: list[Object]) -> None:
    if items:
        given = {item["name"]: item for item in items}
        present = holder.get(field) or []
        names = {item["name"] for item in present}
        holder[field] = [given.get(i["name"], i) for i in present] + [i for i in items if i["name"] not in names]


def _append(holder: Object, field: str, items: list[Object]) -> None:
    if items:
        present = holder.get(field) or []
        holder[field] = present + [item for item in items if item not in present]


# Let operators trust the cluster's own authorities, beside those of their images.
# Go and OpenSSL, and so Python's `ssl`, read the folders in SSL_CERT_DIR as well as the image's file of roots.
# A client with a store of its own, such as Java's or that of Python's `requests`, does not.
def render_trusted_ca(pem: str, owner: str, namespace: str) -> Object:
    """Only certificates are copied, so a key that was pasted with them goes nowhere."""
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import Encoding

    try:
        certificates = x509.load_pem_x509_certificates(pem.encode())
    except ValueError:
        raise ConfigError("The trusted CA bundle is not certificates in PEM. Correct Clubhaul's setting.") from None
    data: dict[str, str] = {}
    for certificate in dict.fromkeys(certificates):
        stem = _subject_hash(certificate.subject)
        data[f"{stem}.{sum(key.startswith(stem) for key in data)}"] = certificate.public_bytes(Encoding.PEM).decode()
    metadata = {"name": fit_name(f"{owner}-trusted-ca", [owner, TRUSTED_CA]), "namespace": namespace}
    return as_extra(TRUSTED_CA, {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})


def mount_trusted_ca(deployment: Object, config_map: Object) -> None:
    template = deployment["spec"]["template"]
    # Programs read their roots once, so new ones need new pods.
    template["metadata"]["annotations"]["clubhaul.dev/trusted-ca"] = digest_of(config_map["data"])
    source = {"name": config_map["metadata"]["name"], "optional": True}
    replace_by_name(template["spec"], "volumes", [{"name": _VOLUME, "configMap": source}])
    for container in all_containers(deployment):
        replace_by_name(container, "volumeMounts", [{"name": _VOLUME, "mountPath": FOLDER, "readOnly": True}])
        own: Object = next((variable for variable in container.get("env") or () if variable["name"] == _VARIABLE), {})
        if not own.get("valueFrom"):
            folders = f"{own.get('value') or _USUAL_FOLDERS}:{FOLDER}"
            replace_by_name(container, "env", [{"name": _VARIABLE, "value": folders}])


def _subject_hash(subject: "x509.Name") -> str:
    """The file name under which OpenSSL looks for an issuer: a hash of its name in lower case, with single spaces."""
    from cryptography.hazmat.asn1 import encode_der

    def element(tag: int, content: bytes) -> bytes:
        return bytes([tag]) + encode_der(content)[1:]

    def attribute(part: "x509.NameAttribute[str | bytes]") -> bytes:
        text = part.value if isinstance(part.value, bytes) else part.value.encode()
        return element(0x30, encode_der(part.oid) + element(0x0C, re.sub(rb"\s+", b" ", text.strip()).lower()))

    encoded = b"".join(element(0x31, b"".join(sorted(map(attribute, parts)))) for parts in subject.rdns)
    return hashlib.sha1(encoded, usedforsecurity=False).digest()[3::-1].hex()
