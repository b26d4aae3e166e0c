"""Install a folder: a Bundle named after its content, and an extension that names it."""

import asyncio
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

import typer
import zstandard

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.api.bundle import NAME_LABEL
from clubhaul.cluster.content import upload
from clubhaul.content import Folder, pack
from clubhaul.digests import short
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.kube.wait import follow, read_progress, wait_for
from clubhaul_cli.bundles import check_name, open_source, read_config
from clubhaul_cli.connect.cluster import open_kube
from clubhaul_cli.extension.spec import say_edit
from clubhaul_cli.extension.waiting import show_progress
from clubhaul_cli.output import TERMINAL, Format, note, say, say_json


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


async def submit(kube: Kube, run: Run) -> bool:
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
    uploaded = await _store(kube, run)
    spec = run.spec | {"namespace": namespace, "source": run.source}
    if current is None:
        await _ensure_namespace(kube, namespace)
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


async def _ensure_namespace(kube: Kube, name: str) -> None:
    try:
        await kube.create(Ref("v1", "Namespace", name).stub())
        note(f"Created the namespace {name}")
    except KubeError as error:
        # If it is missing and the user may not make it, the extension's status says so.
        if error.status not in (403, 409):
            raise


async def _store(kube: Kube, run: Run) -> bool:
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
        await upload(kube, bundle.status.content_url, run.system_namespace, file, TERMINAL)
    # Otherwise the first decision would be a refusal for want of content.
    await wait_for(lambda: kube.read(Bundle, run.bundle), lambda found: not found or found.status.phase == "Unpacked")
    return True


async def _why_not_ready(kube: Kube, run: Run) -> str | None:
    last = await follow(run.name, lambda: read_progress(kube, run.name, run.bundle), show_progress)
    return None if last.state == "done" else last.message_for(run.name)


def run_folder(
    name: str,
    *,
    folder: str,
    namespace: str | None,
    config: Path | None,
    service_account: str | None,
    wait: bool,
    timeout: float,
    system_namespace: str,
    output: Format,
    catalog: list[str] | None,
    dry_run: bool = False,
) -> None:
    spec: Object = {"namespace": check_name(namespace)} if namespace else {}
    if config:
        spec["config"] = {"configType": "Inline", "inline": read_config(config)}
    if service_account:
        spec["serviceAccount"] = {"name": service_account}
    files = open_source(folder, catalog).files

    run = Run(check_name(name), files, pack(files.root, files, None), spec, check_name(system_namespace))
    if dry_run:
        say_edit(name, spec | {"source": run.source}, output)
        note(f"The Bundle {run.bundle} is not uploaded. `clubhaul bundle pack` prints one that Git can hold.")
        return

    async def attempt() -> tuple[bool, str | None]:
        try:
            async with asyncio.timeout(timeout), open_kube() as kube:
                return await submit(kube, run), await _why_not_ready(kube, run) if wait else None
        except TimeoutError:
            return True, f"{timeout:g} seconds have passed. See clubhaul status and the Bundle {run.bundle}."

    changed, problem = asyncio.run(attempt())
    if output is Format.json:
        say_json(
            {"ok": not problem, "changed": changed, "bundle": run.bundle, "digest": run.digest, "problem": problem}
        )
    elif problem:
        say(f"{name} is not ready: {problem}")
    elif not changed:
        say(f"{name} is unchanged, at the Bundle {run.bundle}.")
    else:
        say(f"{name} {'is ready at' if wait else 'is moving to'} the Bundle {run.bundle}.")
    raise typer.Exit(1 if problem else 0)
