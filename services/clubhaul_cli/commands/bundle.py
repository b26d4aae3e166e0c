"""Check, render and publish bundles.

Examples:
  clubhaul bundle validate ./bundle
"""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from clubhaul.errors import InputError
from clubhaul_cli.arguments import SYSTEM_NAMESPACE, BundleSource, Catalogs, ConfigFile, SystemNamespace
from clubhaul_cli.commands import command
from clubhaul_cli.output import Format, Output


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
    if out is None and (sys.stdout.isatty() or output is Format.json):
        raise InputError("The content is a tar. Give --out FOLDER, or send the output to a file or to tar -x.")
    from clubhaul_cli.bundle.content import fetch_content

    fetch_content(name, out, system_namespace, output, catalog=catalog)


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
    from clubhaul_cli.bundle.config_maps import pack_bundle

    pack_bundle(folder, name, system_namespace, output, catalog=catalog)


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
    from clubhaul_cli.bundle.image import push_bundle

    push_bundle(folder, ref, output, catalog=catalog)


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
    from clubhaul_cli.bundle.rbac import print_account

    print_account(
        folders,
        namespace=namespace,
        name=name,
        account=account,
        config=config,
        components=components,
        output=output,
        catalog=catalog,
        extras=extras,
    )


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
    from clubhaul_cli.bundle.objects import print_objects

    print_objects(folder, namespace=namespace, config=config, name=name, output=output, catalog=catalog)


@command("validate")
def validate_command(
    folder: BundleSource, config: ConfigFile = None, output: Output = Format.text, catalog: Catalogs = None
) -> None:
    """Check a bundle as opm does, render it, and warn of what its pods need. Exits with 1 if it is invalid.

    Examples:
      clubhaul bundle validate ./bundle
    """
    from clubhaul_cli.bundle.report import validate_bundle

    validate_bundle(folder, config, output, catalog=catalog)
