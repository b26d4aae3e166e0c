"""An operator of OLM v1: how the resolver sees it, and the extension and first revision that it becomes.

Clubhaul gives pods more than OLM v1 does, such as an OperatorCondition. So the first revision is Clubhaul's own
rendering with the pod templates that run, and the rest waits for the next upgrade.
"""

import base64
import zlib
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

import msgspec

from clubhaul.api.names import OLM, api
from clubhaul.api.ref import Ref
from clubhaul.catalog import Bundle
from clubhaul.catalog.model import Property
from clubhaul.documents import Object, at, mappings_in
from clubhaul.errors import InputError, RejectedError
from clubhaul.install.ownership import owner_labels
from clubhaul.render.manifests import bundle_budget, kind_of, read_objects
from clubhaul.render.plain import placed
from clubhaul.render.serving_certificates import CERTIFICATE_ANNOTATION
from clubhaul.resolve.request import Installed
from clubhaul.takeover.live import as_live
from clubhaul.takeover.marks import ADOPTED_FROM, Source

MANAGER = "OLM v1"
EXTENSIONS = OLM.extension[:2]
GROUP = OLM.extension.group
DEPLOYMENT = ("apps", "Deployment")
_MAX_RECORD_BYTES = 128 * 2**20
# The starts of the labels and annotations of OLM v1, of its Helm, and of the two issuers that it asks for certificates.
_LABELS = (f"{GROUP}/owner-", "app.kubernetes.io/managed-by", "controller.cert-manager.io/")
_ANNOTATIONS = ("meta.helm.sh/", "cert-manager.io/", "service.beta.openshift.io/", "service.alpha.openshift.io/")


def installed_name(name: str) -> str:
    """An extension of Clubhaul's may have the same name."""
    return f"clusterextension/{name}"


def provider_of(theirs: Object) -> Installed | None:
    """None until OLM v1 has installed it, and once it is being deleted."""
    running, package = at(theirs, "status", "install", "bundle"), at(theirs, "spec", "source", "catalog", "packageName")
    if not running or not package or theirs["metadata"].get("deletionTimestamp"):
        return None
    identity = Property("olm.package", {"packageName": package, "version": running["version"]})
    bundle = Bundle(package, running["name"], running["version"], properties=(identity,))
    watched = at(theirs, "spec", "config", "inline", "watchNamespace")
    name, watch = installed_name(theirs["metadata"]["name"]), (str(watched),) if watched else ()
    return Installed(name, bundle, components="All", watch=watch, manager=MANAGER)


def with_apis(provider: Installed, apis: Iterable[str]) -> Installed:
    """Its ClusterExtension does not name them. They are those of its CRDs, each as `group/version Kind`."""
    parts = (dict(zip(("group", "version", "kind"), each.replace("/", " ").split(), strict=True)) for each in apis)
    properties = (*provider.bundle.properties, *(Property("olm.gvk", part) for part in parts))
    return msgspec.structs.replace(provider, bundle=msgspec.structs.replace(provider.bundle, properties=properties))


class _Info(msgspec.Struct):
    status: str


class _Record(msgspec.Struct):
    namespace: str
    info: _Info
    labels: dict[str, str]
    manifest: str = ""


@dataclass
class Release:
    """The last revision that OLM v1 made. Its ClusterExtension's status may lag behind that."""

    secret: Ref
    record: _Record

    def __post_init__(self) -> None:
        self.package, self.bundle, self.version = (
            self.record.labels[f"{GROUP}/{key}"] for key in ("package-name", "bundle-name", "bundle-version")
        )

    @cached_property
    def objects(self) -> list[Object]:
        documents = read_objects(self.record.manifest.encode(), f"The {self.secret}", bundle_budget())
        return placed(documents, self.record.namespace)

    def first_objects(self, rendered: list[Object], deployments: Iterable[Object]) -> list[Object]:
        """`deployments` are the live ones."""
        objects, theirs = deepcopy(rendered), {Ref.of(obj): obj for obj in self.objects}
        running = {Ref.of(live): as_live(theirs[Ref.of(live)], live)["spec"]["template"] for live in deployments}
        # OLM v1 shortens a long name of a certificate's Secret, and the pods go on mounting that one.
        secrets = {}
        for obj in objects:
            if template := running.get(Ref.of(obj)):
                secrets[_certificate_of(obj["spec"]["template"])] = _certificate_of(template)
                obj["spec"]["template"] = template
        for annotations in (
            obj["metadata"].get("annotations") or {} for obj in objects if kind_of(obj)[1] == "Service"
        ):
            if mounted := secrets.get(annotations.get(CERTIFICATE_ANNOTATION, "")):
                annotations[CERTIFICATE_ANNOTATION] = mounted
        return objects


def _certificate_of(template: Object) -> str | None:
    volumes = mappings_in(at(template, "spec", "volumes"))
    return next((at(volume, "secret", "secretName") for volume in volumes if volume["name"] == "webhook-cert"), None)


def read_release(index: Object, secrets: Iterable[Object]) -> Release:
    """A record is packed JSON. What does not fit its first Secret is in others, which that one names."""
    by_name = {secret["metadata"]["name"]: secret for secret in secrets}
    try:
        more = msgspec.json.decode(base64.b64decode(index["data"]["extraChunks"]), type=list[str])
        packed = b"".join(base64.b64decode(part["data"]["chunk"]) for part in (index, *(by_name[n] for n in more)))
        text = zlib.decompressobj(31).decompress(packed, _MAX_RECORD_BYTES)
        release = Release(Ref.of(index), msgspec.json.decode(text, type=_Record))
    except (KeyError, ValueError, RecursionError, zlib.error, msgspec.MsgspecError):
        raise InputError(f"The {Ref.of(index)} is not a whole record of OLM v1. Restore it from a backup.") from None
    if (status := release.record.info.status) != "deployed":
        raise RejectedError(
            f"OLM v1's step to {release.bundle} is {status}, so the objects may be of two versions. Let it finish, or "
            "pin the ClusterExtension to a version that it can install."
        )
    return release


def require_helm_runtime(theirs: Object) -> None:
    if at(theirs, "status", "activeRevisions"):
        raise RejectedError("OLM v1 runs it with the experimental BoxcutterRuntime, which is not supported.")


def extension_for(theirs: Object, name: str, account: str) -> Object:
    """The fields are the same. `account` is empty for the applier's own rights."""
    spec = {key: deepcopy(value) for key, value in theirs["spec"].items() if key != "serviceAccount"}
    spec |= {"serviceAccount": {"name": account}} if account else {}
    metadata = {"name": name, "annotations": {ADOPTED_FROM: Source("OLM v1", theirs["metadata"]["name"]).annotation}}
    return Ref(*api().extension[:2]).stub() | {"metadata": metadata, "spec": spec}


def handed_over(live: Object, wanted: Object | None, extension: str, *, issued: bool = False) -> Object:
    """A merge patch for the metadata, which drops the marks that `wanted` does not have itself.

    A Secret that was `issued` would go with the Certificate or the Service that asked for it.
    """
    metadata, patch = live["metadata"], dict[str, Object]()
    for part, starts in (("labels", _LABELS), ("annotations", _ANNOTATIONS)):
        own = at(wanted, "metadata", part) or {}
        patch[part] = {key: own.get(key) for key in metadata.get(part) or () if key.startswith(starts)}
    patch["labels"] |= owner_labels(extension)
    owners = mappings_in(metadata.get("ownerReferences"))
    kept = [owner for owner in owners if not issued and not owner["apiVersion"].startswith(f"{GROUP}/")]
    cut = {"ownerReferences": kept or None, "resourceVersion": metadata["resourceVersion"]}
    return patch | (cut if kept != owners else {})
