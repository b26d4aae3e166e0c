"""Read a cluster and its history into a backup."""

import os
import tempfile
import zipfile
from pathlib import Path

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.api.extension_policy import ExtensionPolicy
from clubhaul.api.model import now
from clubhaul.api.source_policy import SourcePolicy
from clubhaul.audit.archive import write_archive
from clubhaul.backup.file import CONTENT, FORMAT, HISTORY, MANIFEST, Backup, Operator
from clubhaul.bus import Bus, MissingContentError
from clubhaul.bus.history import StreamHistory
from clubhaul.cluster.first_seen import FIRST_SEEN
from clubhaul.cluster.inventory import Inventory
from clubhaul.cluster.revisions import Revisions
from clubhaul.cluster.values import holder_of
from clubhaul.digests import canonical
from clubhaul.documents import Object
from clubhaul.export import secrets_in, with_providers
from clubhaul.install.ownership import owner_of
from clubhaul.kube import Kube, Ref
from clubhaul.kube.audit import AnchorStore, KeyStore
from clubhaul.kube.passwords import private_namespace
from clubhaul.render.images import images_run
from clubhaul.reporter import Reporter


async def save_backup(kube: Kube, bus: Bus, namespace: str, path: Path, reporter: Reporter) -> Backup:
    """The history is read last, so it holds every decision that the objects name."""
    backup = await _read(kube, namespace, reporter)
    history = await StreamHistory.open_anchored(bus, AnchorStore(kube, namespace).read)
    # Only its owner can read such a file.
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.") as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as members, tempfile.NamedTemporaryFile() as export:
            members.writestr(MANIFEST, canonical(backup))
            if missing := (await write_archive(history, export.file)).missing:
                reporter.warn(f"The history lacks {len(missing)} inputs, so some of its decisions will not replay.")
            export.flush()
            members.write(export.name, HISTORY, zipfile.ZIP_STORED)
            bundles = (Bundle.model_validate(obj) for obj in backup.objects if obj["kind"] == Bundle.__name__)
            uploads = {b.status.digest: b.name for b in bundles if b.status.digest and b.spec.source.type == "Upload"}
            for digest, name in uploads.items():
                try:
                    members.writestr(CONTENT + digest.removeprefix("sha256:"), await bus.bundles.get(digest))
                except MissingContentError:
                    reporter.warn(f"NATS has lost the content of the Bundle {name}. Upload it again.")
        file.flush()
        os.fsync(file.fileno())
        os.link(file.name, whole := f"{file.name}.whole")
        Path(whole).replace(path)
    return backup


async def _read(kube: Kube, namespace: str, reporter: Reporter) -> Backup:
    kinds = SourcePolicy, ExtensionPolicy, ClusterCatalog, Bundle
    resources = [obj for kind in kinds for obj in await _living(kube, Ref.to(kind))]
    written = {obj["metadata"]["name"]: obj for obj in await _living(kube, Ref.to(ClusterExtension))}
    extensions = {name: ClusterExtension.model_validate(obj) for name, obj in written.items()}
    needed: set[Ref] = set()
    for source in (obj["spec"].get("source", {}) for obj in resources):
        needed |= {Ref("v1", "Secret", name, namespace) for name in secrets_in(source)}
        needed |= {Ref("v1", "ConfigMap", m["configMap"]["name"], namespace) for m in source.get("configMaps", ())}
    operators, namespaces = [], set[str]()
    for extension in with_providers(extensions, extensions):
        # An inventory that is read first names no revision that is not stored yet.
        inventory = await Inventory.load(kube, namespace, extension.name)
        stored = await kube.get(inventory.ref)
        records = [*await Revisions(kube, namespace, extension.name).secrets(), *filter(None, [stored])]
        images = await images_running(kube, extension.name, inventory.refs)
        operators.append(Operator(_portable(written[extension.name]), list(map(_portable, records)), images))
        needed |= {holder_of(source, extension.spec.namespace)[0] for source in extension.spec.values_from}
        namespaces |= {extension.spec.namespace, *(ref.namespace for ref in inventory.refs if ref.namespace)}
    first_seen = Ref("v1", "ConfigMap", FIRST_SEEN, namespace)
    refs = [*(Ref("v1", "Namespace", name) for name in sorted(namespaces)), *sorted(needed), first_seen]
    found = {ref: await kube.get(ref) for ref in refs}
    for ref in (ref for ref in refs if not found[ref] and ref != first_seen):
        reporter.warn(f"The {ref} does not exist, so the backup lacks it.")
    key = await kube.get(KeyStore(kube, private_namespace(namespace)).ref)
    objects = list(map(_portable, [*filter(None, found.values()), *resources]))
    return Backup(FORMAT, now(), namespace, objects, operators, key and _portable(key))


async def images_running(kube: Kube, extension: str, refs: list[Ref]) -> list[str]:
    found = [await kube.get(ref) for ref in refs if ref.group == "apps"]
    return sorted(images_run(obj for obj in found if obj and owner_of(obj) in (extension, None)))


async def _living(kube: Kube, kind: Ref) -> list[Object]:
    return [obj for obj in await kube.items(kind) if "deletionTimestamp" not in obj["metadata"]]


def _portable(obj: Object) -> Object:
    """A Bundle's status says which content its source had, and everything else is worked out again."""
    metadata = {
        key: obj["metadata"][key] for key in ("name", "namespace", "labels", "annotations") if key in obj["metadata"]
    }
    return {key: value for key, value in obj.items() if key != "status" or obj["kind"] == Bundle.__name__} | {
        "metadata": metadata
    }
