"""Check, render and publish bundles.

Examples:
  clubhaul bundle validate ./bundle
"""

import re
import shutil
import sys
from pathlib import Path
from typing import IO, Annotated, Literal

import typer
from msgspec import structs

from clubhaul.content import pack
from clubhaul.digests import short
from clubhaul.documents.text import as_lines, counted, did_you_mean
from clubhaul.errors import InputError, about
from clubhaul_cli.arguments import SYSTEM_NAMESPACE, BundleSource, Catalogs, ConfigFile, SystemNamespace
from clubhaul_cli.commands import command
from clubhaul_cli.output import TERMINAL, Format, Output, say, say_json, say_objects, say_result


@command("content")
def content_command(
    name: Annotated[
        str, typer.Argument(help="A Bundle, an extension, an image, a ./folder, or package@version in a catalog.")
    ],
    out: Annotated[
        Path | None, typer.Option(help="A new or empty folder to write the files to. Without it, a tar goes to stdout.")
    ] = None,
    system_namespace: SystemNamespace = SYSTEM_NAMESPACE,
    output: Output = Format.text,
    catalog: Catalogs = None,
) -> None:
    """Download a bundle's content. A Bundle's is checked against the digest in its status.

    Examples:
      clubhaul bundle content cert-manager --out ./bundle
    """
    import tempfile

    from clubhaul.cluster.content import extract
    from clubhaul_cli.bundles import check_name, open_source

    if out is None and (sys.stdout.isatty() or output is Format.json):
        raise InputError("The content is a tar. Give --out FOLDER, or send the output to a file or to tar -x.")
    if out and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} is not an empty folder. Choose another.")
    with tempfile.NamedTemporaryFile() as file:
        # No object's name has these characters.
        if catalog or set(name) & set("/@") or (name.endswith(".tgz") and Path(name).is_file()):
            files = open_source(name, catalog).files
            digest = pack(files.root, files, file)
        else:
            import asyncio

            digest = asyncio.run(_download(name, check_name(system_namespace), file))
        if out is None:
            file.seek(0)
            shutil.copyfileobj(file, sys.stdout.buffer)
            return
        count = extract(file, out)
    say_result(output, {"digest": digest, "files": count}, f"Wrote {counted(count, 'file')} to {out}.")


async def _download(name: str, system_namespace: str, file: IO[bytes]) -> str:
    from clubhaul.api import Bundle, ClusterExtension
    from clubhaul.cluster.content import download
    from clubhaul.kube import Ref
    from clubhaul_cli.connect.cluster import names_of, open_kube

    async with open_kube() as kube:
        bundle = await kube.read(Bundle, name)
        if bundle is None and (extension := await kube.read(ClusterExtension, name)) and extension.status.install:
            bundle = await kube.read(Bundle, extension.status.install.target.bundle)
        if bundle is None:
            known = [n for kind in (Bundle, ClusterExtension) for n in await names_of(kube, Ref.to(kind)) if n != name]
            raise InputError(f"There is no Bundle {name}.{did_you_mean(name, known)} `kubectl get bundles` lists them.")
        return await download(kube, bundle, system_namespace, file, TERMINAL)


@command("pack")
def pack_command(
    folder: BundleSource,
    name: Annotated[
        str | None, typer.Option(help="What the names start with. By default the package's or the folder's name.")
    ] = None,
    system_namespace: SystemNamespace = SYSTEM_NAMESPACE,
    output: Output = Format.text,
    catalog: Catalogs = None,
) -> None:
    """Print a bundle as immutable ConfigMaps and a Bundle, ready to commit. It needs no cluster.

    Names end in a digest of the content, and the Bundle has the label clubhaul.dev/name for selectors.

    Examples:
      clubhaul bundle pack ./bundle > bundle.yaml
    """
    from clubhaul.api.bundle import NAME_LABEL, Bundle
    from clubhaul.api.source import MAX_CONFIG_MAPS, Source
    from clubhaul.sources.configmaps import to_config_maps
    from clubhaul_cli.bundles import check_name, open_source

    files, _, facts = open_source(folder, catalog)
    known_as = facts.package or re.sub("[:@].*", "", Path(folder).resolve().name)
    stem = check_name(name or re.sub("[^a-z0-9]+", "-", known_as.lower())[:63].strip("-") or "bundle")
    objects, mounts = to_config_maps(files, stem, check_name(system_namespace))
    if len(mounts) > MAX_CONFIG_MAPS:
        raise InputError(f"{folder} needs more than {MAX_CONFIG_MAPS} ConfigMaps. Use bundle push or run instead.")
    metadata = {"name": f"{stem}-{short(pack(files.root, files, None))}", "labels": {NAME_LABEL: stem}}
    spec = {"source": Source(type="ConfigMaps", config_maps=mounts).to_object()}
    objects.append({"apiVersion": Bundle.names().api_version, "kind": "Bundle", "metadata": metadata, "spec": spec})
    say_objects(objects, output)


@command("push")
def push_command(
    folder: BundleSource,
    ref: Annotated[str, typer.Argument(help="The image to push, such as registry.example/my-bundle:v1.0.0.")],
    output: Output = Format.text,
    catalog: Catalogs = None,
) -> None:
    """Check a bundle, push it as an image, and print its reference by digest.

    Examples:
      clubhaul bundle push ./bundle registry.example/lantern-bundle:1.0.0
    """
    from clubhaul.local.registry import push_folder
    from clubhaul.render.formats import MEDIA_TYPE_KEY
    from clubhaul.render.registry.bundle import read_annotations
    from clubhaul_cli.bundles import open_source

    files, format_, _ = open_source(folder, catalog)
    labels = {key: value for key, value in read_annotations(files).items() if isinstance(value, str)}
    pinned = push_folder(files.root, files, ref, labels | {MEDIA_TYPE_KEY: format_})
    say_result(output, {"ref": pinned, "files": len(files)}, pinned)


@command("rbac")
def rbac_command(
    folders: Annotated[
        list[str],
        typer.Argument(
            metavar="BUNDLE...", help="A folder, an image or package@version. For an upgrade, each, oldest first."
        ),
    ],
    namespace: Annotated[str, typer.Option("--namespace", "-n", help="The namespace to install into.")],
    name: Annotated[str, typer.Option(help="The extension's name, if it is not the package's.")] = "",
    account: Annotated[str, typer.Option(help="The account's name, if it is not NAME-installer.")] = "",
    config: ConfigFile = None,
    components: Annotated[Literal["All", "APIs", "Controller"], typer.Option(help="The part to install.")] = "All",
    output: Output = Format.text,
    catalog: Catalogs = None,
    extras: Annotated[
        bool, typer.Option("--extras", help="Also allow users' roles and the OperatorCondition.")
    ] = False,
) -> None:
    """Print a service account with the least that it needs to install, upgrade and remove a bundle.

    Examples:
      clubhaul bundle rbac ./bundle --namespace lantern > installer.yaml
    """
    from dataclasses import replace

    from clubhaul.install.manifests import as_extension
    from clubhaul.install.permissions import installer_objects, lifetime_permissions
    from clubhaul.install.rendering import objects_of, render_options
    from clubhaul.render_folder import run_helm
    from clubhaul_cli.bundles import check_name, open_source, read_config

    bundles = [open_source(folder, catalog) for folder in folders]
    if not (name := name or bundles[0].facts.package):
        raise InputError(f"{folders[0]} names no package. Give the extension's name with --name.")
    spec = {
        "namespace": check_name(namespace),
        "source": {"sourceType": "Bundle", "bundle": {"name": check_name(name)}},
        "config": {"configType": "Inline", "inline": inline} if (inline := read_config(config)) else None,
        "install": {"components": components, "userRoles": extras},
    }
    extension = as_extension({"metadata": {"name": name}, "spec": spec})
    options = replace(render_options(extension, extension.status, None), operator_condition=extras)
    versions = []
    for folder, bundle in zip(folders, bundles, strict=True):
        with about(folder):
            versions.append(objects_of(bundle.files, options, extension.spec.configuration, run_helm)[0])
    account = check_name(account) if account else f"{name}-installer"
    say_objects(installer_objects(lifetime_permissions(versions), account, namespace), output)


@command("render")
def render_command(
    folder: BundleSource,
    namespace: Annotated[str, typer.Option("--namespace", "-n", help="The namespace to install into.")],
    config: ConfigFile = None,
    name: Annotated[str, typer.Option(help="The extension's name, which generated names depend on.")] = "",
    output: Output = Format.text,
    catalog: Catalogs = None,
) -> None:
    """Print the objects that a bundle becomes, as YAML. It needs no cluster.

    Examples:
      clubhaul bundle render ./bundle --namespace lantern
    """
    from clubhaul import render_bundle
    from clubhaul_cli.bundles import locate, read_config

    say_objects(render_bundle(locate(folder, catalog), namespace, read_config(config), name=name), output)


@command("validate")
def validate_command(
    folder: BundleSource, config: ConfigFile = None, output: Output = Format.text, catalog: Catalogs = None
) -> None:
    """Check a bundle as opm does, render it, and warn of what its pods need. Exits with 1 if it is invalid.

    Examples:
      clubhaul bundle validate ./bundle
    """
    from clubhaul.release.content import validate_bundle
    from clubhaul.render_folder import run_helm
    from clubhaul_cli.bundles import locate, read_config

    root, inline = locate(folder, catalog), read_config(config) if config else None
    found, facts = validate_bundle(root, inline, run_helm, TERMINAL, authored=root == Path(folder))
    # The files of an image or a catalog's bundle lie in the cache, which is no place to send anyone.
    prefix = f"{root}/" if root == Path(folder) else f"{folder}: "
    found = [structs.replace(finding, file=(prefix + finding.file).rstrip("/: ")) for finding in found]
    errors, warnings = ([str(f) for f in found if f.level == level] for level in ("error", "warning"))
    if output is Format.json:
        say_json({"ok": not errors, "problems": errors, "warnings": warnings, "findings": found, **facts})
    else:
        named = f" of {facts['package']} {facts['version']}" if "package" in facts else ""
        verdict = f"{folder} is invalid." if errors else f"{folder} is a valid {facts['format']} bundle{named}."
        say(as_lines([*(f"warning: {line}" for line in warnings), *(f"error: {line}" for line in errors), verdict]))
    raise typer.Exit(1 if errors else 0)
