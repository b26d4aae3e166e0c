"""Install a folder: a Bundle named after its content, and an extension that names it."""

import tempfile
from dataclasses import dataclass
from typing import IO, cast

import zstandard

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.api.bundle import NAME_LABEL
from clubhaul.cluster.content import upload
from clubhaul.content import Folder, pack
from clubhaul.digests import short
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.kube.wait import wait_for
from clubhaul.reporter import Reporter


@dataclass(frozen=True)
class Run:
    name: str
    files: Folder
    digest: str
    # The fields of the spec that were given on the command line. The others stay as they are.
    spec: Object
    system_namespace: str

    @property
    def bundle(self) -> str:
        return f"{self.name}-{short(self.digest)}"

    @property
    def source(self) -> Object:
        return {"sourceType": "Bundle", "bundle": {"name": self.bundle}}


async def submit(kube: Kube, run: Run, reporter: Reporter) -> bool:
    """Returns whether anything had to change."""
    current = await kube.read(ClusterExtension, run.name)
    namespace = run.spec.get("namespace") or (current.spec.namespace if current else run.name)
    if current and current.spec.source.catalog:
        raise InputError(f"The extension {run.name} is installed from a catalog. Choose another name.")
    if current and current.spec.namespace != namespace:
        raise InputError(
            f"The extension {run.name} is in {current.spec.namespace}. Leave out --namespace, or move it by "
            "deleting it with --cascade=orphan first, which keeps the operator and its data."
        )
    uploaded = await _store(kube, run, reporter)
    spec = run.spec | {"namespace": namespace, "source": run.source}
    if current is None:
        await _ensure_namespace(kube, namespace, reporter)
        await kube.create(Ref.to(ClusterExtension, run.name).stub() | {"spec": spec})
        return True
    present = current.spec.to_object()
    # Each field is replaced whole. A merge would keep values that the new configuration leaves out.
    changes = [{"op": "add", "path": f"/spec/{k}", "value": v} for k, v in spec.items() if present.get(k) != v]
    if current.spec.rollback:
        # Whoever runs a folder asks for that very content.
        changes.append({"op": "remove", "path": "/spec/rollback"})
    if changes:
        path, headers = (
            await kube.path(Ref.to(ClusterExtension, run.name)),
            {"Content-Type": "application/json-patch+json"},
        )
        await kube.call("PATCH", path, changes, headers, fieldManager=kube.manager)
    return uploaded or bool(changes)


async def _ensure_namespace(kube: Kube, name: str, reporter: Reporter) -> None:
    try:
        await kube.create(Ref("v1", "Namespace", name).stub())
        reporter.note(f"Created the namespace {name}")
    except KubeError as error:
        # If it is missing and the user may not make it, the extension's status says so.
        if error.status not in (403, 409):
            raise


async def _store(kube: Kube, run: Run, reporter: Reporter) -> bool:
    if await kube.read(Bundle, run.bundle) is None:
        made = Ref.to(Bundle, run.bundle).stub() | {"spec": {"source": {"type": "Upload"}}}
        made["metadata"]["labels"] = {NAME_LABEL: run.name}
        await kube.create(made)
    bundle = await wait_for(lambda: kube.read(Bundle, run.bundle), lambda found: found and found.status.content_url)
    assert bundle
    assert bundle.status.content_url
    if (bundle.status.phase, bundle.status.digest) == ("Unpacked", run.digest):
        return False
    with tempfile.TemporaryFile() as file:
        with zstandard.ZstdCompressor().stream_writer(file, closefd=False) as compressed:
            if pack(run.files.root, run.files, cast(IO[bytes], compressed)) != run.digest:
                raise InputError(f"{run.files.root} changed while it was being read. Run the command again.")
        await upload(kube, bundle.status.content_url, run.system_namespace, file, reporter)
    # Otherwise the first decision would be a refusal for want of content.
    await wait_for(lambda: kube.read(Bundle, run.bundle), lambda found: not found or found.status.phase == "Unpacked")
    return True
