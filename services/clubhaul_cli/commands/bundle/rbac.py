import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from clubhaul_cli.bundles import ConfigFile, check_name, read_config
from clubhaul_cli.output import Format, Output, say_json


def command(
    folders: Annotated[
        list[Path], typer.Argument(help="The bundle's folder. For an upgrade, each version's, oldest first.")
    ],
    namespace: Annotated[str, typer.Option("--namespace", "-n", help="The namespace to install into.")],
    name: Annotated[str, typer.Option(help="The extension's name, if it is not the package's.")] = "",
    account: Annotated[str, typer.Option(help="The account's name, if it is not NAME-installer.")] = "",
    config: ConfigFile = None,
    components: Annotated[Literal["All", "APIs", "Controller"], typer.Option(help="The part to install.")] = "All",
    output: Output = Format.text,
) -> None:
    """Print a service account with the least that it needs to install, upgrade and remove a bundle."""
    from clubhaul.documents import dump_yaml
    from clubhaul.errors import InputError, about
    from clubhaul.render import Options, render_files
    from clubhaul.render.components import select_components
    from clubhaul.render.permissions import installer_objects, lifetime_permissions
    from clubhaul.sources.helm import template
    from clubhaul_cli.bundles import checked_bundle

    bundles = [checked_bundle(folder) for folder in folders]
    if not (name := name or bundles[0].facts.package):
        raise InputError(f"{folders[0]} names no package. Give the extension's name with --name.")
    options = Options(check_name(namespace), read_config(config), check_name(name), own_namespace_permissions=True)
    versions = []
    for folder, bundle in zip(folders, bundles, strict=True):
        with about(str(folder)):
            versions.append(select_components(render_files(bundle.files, options, helm=template), components, name))
    account = check_name(account) if account else f"{name}-installer"
    objects = installer_objects(lifetime_permissions(versions), account, namespace)
    if output is Format.json:
        say_json({"apiVersion": "v1", "kind": "List", "items": objects})
    else:
        sys.stdout.write(dump_yaml(objects))
