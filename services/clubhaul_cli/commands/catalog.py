"""Inspect, check and publish catalogs.

Examples:
  clubhaul catalog search postgres
  clubhaul catalog show cert-manager
"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from clubhaul.errors import InputError
from clubhaul.release.findings import RULES
from clubhaul_cli.arguments import (
    BundleImage,
    Catalogs,
    FromCluster,
    Installed,
    Out,
    Overwrite,
    Packages,
    Push,
    RuleFiles,
    Sign,
    Words,
)
from clubhaul_cli.commands import command
from clubhaul_cli.output import Format, Output, Report, Syntax, say, say_json


@command("build")
def build_command(
    folder: Annotated[Path, typer.Argument(help="A folder with registry+v1 bundles in it, at any depth.")],
    bundle_image: BundleImage = "",
    out: Annotated[Path | None, typer.Option(help="Write the catalog to this folder, or add to the one there.")] = None,
    push: Push = None,
    output: Output = Format.text,
    sign: Sign = "",
    overwrite: Overwrite = False,
) -> None:
    """Make a valid catalog from bundle folders, or add them to one.

    --push also pushes the bundles' images. With neither --out nor --push, it only reports.

    Examples:
      clubhaul catalog build ./bundles --out ./catalog
    """
    if sign and not push:
        raise InputError("--sign signs what is pushed. Add --push IMAGE.")
    from clubhaul.publish.build import build

    build(folder, bundle_image=bundle_image, out=out, push=push, sign=sign, overwrite=overwrite, output=output)


@command("check")
def check_command(
    old: Annotated[str, typer.Argument(help="The published catalog: a folder, a file or an image.")],
    new: Annotated[str, typer.Argument(help="The catalog that is to replace it.")],
    packages: Packages = None,
    bundles: Annotated[
        list[Path] | None, typer.Option(metavar="FOLDER", help="Your bundle folders, for findings to point into.")
    ] = None,
    others: Annotated[
        list[str] | None, typer.Option("--with", metavar="CATALOG", help="Another catalog that meets dependencies.")
    ] = None,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help=f"Never fail for one of: {', '.join(RULES)}. Repeatable.")
    ] = None,
    pull: Annotated[bool, typer.Option(help="Pull the bundles whose manifests are not at hand.")] = True,
    upgrade: Annotated[
        bool,
        typer.Option("--upgrade", help="Also install the old head on a local cluster, with its examples, and upgrade."),
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail for warnings too.")] = False,
    output: Annotated[Report, typer.Option("--output", "-o", help="The form of the result.")] = Report.text,
) -> None:
    """Say whether a release would strand or break those who run the last one. Exits with 1 if so.

    Examples:
      clubhaul catalog check registry.example/catalog:latest ./catalog
    """
    if unknown := sorted(set(allow or ()) - set(RULES)):
        raise InputError(f"--allow {unknown[0]} names no rule. Choose from {', '.join(RULES)}.")
    from clubhaul.publish.check import Check, check_release

    check_release(
        Check(old, new, packages or (), bundles or (), others or (), allow or (), pull, upgrade, strict), output
    )


@command("curate")
def curate_command(
    source: Annotated[str, typer.Argument(help="The catalog: a folder, a file or an image.")],
    keep: Annotated[
        list[str] | None, typer.Option(metavar="WANT", help="Keep package[/channel][@range]. Repeatable.")
    ] = None,
    heads_only: Annotated[bool, typer.Option("--heads-only", help="Keep only each channel's head.")] = False,
    platform: Annotated[
        list[str] | None, typer.Option(metavar="OS/ARCH", help="Keep bundles that run there. Repeatable.")
    ] = None,
    installed: Installed = None,
    files: RuleFiles = None,
    select_catalog: Annotated[
        str, typer.Option(metavar="IMAGE", help="Which catalog of an ImageSetConfiguration that lists several.")
    ] = "",
    from_cluster: FromCluster = False,
    out: Out = None,
    images: Annotated[Path | None, typer.Option(help="Write the images to mirror to this file.")] = None,
    push: Push = None,
    output: Output = Format.text,
    overwrite: Overwrite = False,
) -> None:
    """Cut a catalog down, keeping what it depends on and the upgrade paths of what is installed.

    With no package named, every package is kept. With neither --out nor --push, it only reports.

    Examples:
      clubhaul catalog curate ./catalog --keep cert-manager/stable --out ./curated
    """
    from clubhaul.publish.curate import curate_catalog

    curate_catalog(
        source,
        keep=keep,
        heads_only=heads_only,
        platform=platform,
        installed=installed,
        files=files,
        select_catalog=select_catalog,
        from_cluster=from_cluster,
        out=out,
        images=images,
        push=push,
        output=output,
        overwrite=overwrite,
    )


@command("diff")
def diff_command(
    old: Annotated[str, typer.Argument(help="The catalog as it was: a folder, a file or an image.")],
    new: Annotated[str, typer.Argument(help="The catalog as it will be.")],
    installed: Installed = None,
    files: RuleFiles = None,
    from_cluster: FromCluster = False,
    output: Output = Format.text,
) -> None:
    """Show the packages, bundles and edges gained and lost, and the versions that would be stranded.

    With nothing named as installed, every version is tried. Exits with 1 when the catalogs differ.

    Examples:
      clubhaul catalog diff registry.example/catalog:latest ./catalog --from-cluster
    """
    from clubhaul_cli.catalog.diff import show_diff

    show_diff(old, new=new, installed=installed, files=files, from_cluster=from_cluster, output=output)


class Form(StrEnum):
    text = "text"
    json = "json"
    mermaid = "mermaid"
    dot = "dot"


@command("graph")
def graph_command(
    want: Annotated[str, typer.Argument(help="package[/channel][@range]")],
    catalog: Catalogs = None,
    output: Annotated[Form, typer.Option("--output", "-o", help="The form of the result.")] = Form.text,
) -> None:
    """Draw the upgrade edges that the resolver would follow.

    Examples:
      clubhaul catalog graph cert-manager/stable -o mermaid
    """
    from clubhaul.resolve import parse_want
    from clubhaul.resolve.drawing import as_dot, as_mermaid, as_text, drawing_of
    from clubhaul_cli.catalogs import browse, find, require_channels

    wanted = parse_want(want)
    offered = require_channels(find(browse(catalog, wanted=wanted.package), wanted.package), wanted.channels)
    drawings = [drawing_of(item.catalog, item.package, wanted.channels, wanted.version or "") for item in offered]
    if output is Form.json:
        say_json(drawings)
    else:
        say({Form.text: as_text, Form.mermaid: as_mermaid, Form.dot: as_dot}[output](drawings))


@command("list")
def list_command(
    source: Annotated[str | None, typer.Argument(metavar="[CATALOG]", help="The same as --catalog.")] = None,
    catalog: Catalogs = None,
    output: Output = Format.text,
) -> None:
    """List packages, each with the head of its default channel.

    Examples:
      clubhaul catalog list
      clubhaul catalog list ./catalog
    """
    from clubhaul_cli.catalogs import list_packages

    list_packages(source, catalog, output)


@command("mirror")
def mirror_command(
    source: Annotated[str, typer.Argument(help="The catalog: a folder, a file, an image, or oci:FOLDER.")],
    target: Annotated[str, typer.Argument(help="A registry, as host[:port][/path], or oci:FOLDER.")],
    name: Annotated[
        str, typer.Option(metavar="REPOSITORY:TAG", help="The catalog's name there. By default, after the source.")
    ] = "",
    settings: Annotated[
        Path | None, typer.Option(help="Write the ClusterCatalog and the nodes' mirror settings to this folder.")
    ] = None,
    jobs: Annotated[int, typer.Option(min=1, max=64, help="How many images to copy at once.")] = 4,
    output: Output = Format.text,
    since: Annotated[
        str,
        typer.Option(metavar="PARCEL", help="Leave out what this parcel brought: its folder, or its clubhaul.json."),
    ] = "",
    overwrite: Overwrite = False,
) -> None:
    """Copy a catalog with its bundle and related images, keeping digests and skipping what is there.

    The catalog goes last, and only when every image has arrived. Exits with 1 when one did not.

    Examples:
      clubhaul catalog mirror ./curated mirror.example/operators --settings ./settings
      clubhaul catalog mirror ./curated oci:parcel
    """
    from clubhaul.mirror.report import report
    from clubhaul.mirror.run import mirror

    result = mirror(source, target, name, jobs, settings_wanted=settings is not None, since=since, overwrite=overwrite)
    report(result, settings, output)
    raise typer.Exit(0 if result.catalog else 1)


@command("push")
def push_command(
    path: Annotated[Path, typer.Argument(help="The catalog: a folder or one file.")],
    ref: Annotated[str, typer.Argument(help="The image to push, such as registry.example/catalog:latest.")],
    output: Output = Format.text,
    sign: Sign = "",
) -> None:
    """Check a catalog, push it as an image, and print its reference by digest. Exits with 1 if it is not valid.

    Examples:
      clubhaul catalog push ./catalog registry.example/catalog:latest
    """
    from clubhaul.publish.push import push_as_it_is

    push_as_it_is(path, ref, sign, output)


@command("render")
def render_command(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...", help="A basic or semver template, a bundle's image or folder, or a catalog file."
        ),
    ],
    bundles_from: Annotated[
        list[str] | None,
        typer.Option(metavar="CATALOG", help="Take bundles from this catalog, and pull only the rest. Repeatable."),
    ] = None,
    bundle_image: BundleImage = "",
    objects: Annotated[
        bool | None,
        typer.Option(
            "--bundle-objects/--csv-metadata",
            help="Each bundle's manifests in full, or the summary of its CSV. Pulled bundles get the summary.",
            show_default=False,
        ),
    ] = None,
    output: Annotated[Syntax, typer.Option("--output", "-o", help="JSON has one blob a line.")] = Syntax.json,
) -> None:
    """Print the catalog that a template stands for, as opm would, or the blobs of bundles.

    Examples:
      clubhaul catalog render template.yaml -o yaml > catalog.yaml
    """
    from clubhaul.publish.render import render

    render(sources, bundles_from=bundles_from or (), bundle_image=bundle_image, objects=objects, output=output)


@command("search")
def search_command(words: Words, catalog: Catalogs = None, output: Output = Format.text) -> None:
    """Find packages by name, provided API, title, summary or keyword.

    Examples:
      clubhaul catalog search postgres backup
      clubhaul catalog search kafka --catalog ./catalog
    """
    from clubhaul_cli.catalogs import search

    search(words, catalog, output)


@command("show")
def show_command(
    want: Annotated[str, typer.Argument(help="package[/channel][@range]")],
    catalog: Catalogs = None,
    output: Output = Format.text,
) -> None:
    """Show a package's channels and versions, and what its best matching bundle provides and needs.

    Examples:
      clubhaul catalog show cert-manager/stable
    """
    from clubhaul_cli.catalogs import show_package

    show_package(want, catalog, output)


@command("template")
def template_command(
    source: Annotated[str, typer.Argument(metavar="CATALOG", help="A catalog file, folder or image.")],
    packages: Packages = None,
    output: Annotated[Syntax, typer.Option("--output", "-o", help="The form of the result.")] = Syntax.yaml,
) -> None:
    """Print a catalog as a basic template, in which each bundle is only its image.

    Examples:
      clubhaul catalog template ./catalog > template.yaml
    """
    from clubhaul.publish.render import print_template

    print_template(source, packages or (), output)


@command("validate")
def validate_command(
    path: Annotated[str, typer.Argument(help="A catalog file, folder or image.")], output: Output = Format.text
) -> None:
    """Check a catalog as strictly as opm does, and list every problem.

    Examples:
      clubhaul catalog validate ./catalog
    """
    from clubhaul_cli.catalog.report import validate_catalog

    validate_catalog(path, output)
