"""The least that an account needs to manage a bundle."""

import sys
from pathlib import Path
from typing import Literal

from clubhaul.documents import dump_yaml
from clubhaul.errors import InputError, about
from clubhaul.install.permissions import installer_objects, lifetime_permissions
from clubhaul.render import Options, render_files
from clubhaul.render.components import select_components
from clubhaul.sources.helm import template
from clubhaul_cli.bundles import check_name, open_source, read_config
from clubhaul_cli.output import Format, say_json


def print_account(
    folders: list[str],
    *,
    namespace: str,
    name: str,
    account: str,
    config: Path | None,
    components: Literal["All", "APIs", "Controller"],
    output: Format,
    catalog: list[str] | None,
    extras: bool = False,
) -> None:
    bundles = [open_source(folder, catalog) for folder in folders]
    if not (name := name or bundles[0].facts.package):
        raise InputError(f"{folders[0]} names no package. Give the extension's name with --name.")
    options = Options(
        check_name(namespace), read_config(config), check_name(name), own_namespace_permissions=True, api_services=True
    )
    options = options.as_installed() if extras else options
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
