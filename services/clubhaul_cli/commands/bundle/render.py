import sys
from typing import Annotated

import typer

from clubhaul import render_bundle
from clubhaul.documents import dump_yaml
from clubhaul_cli.bundles import BundleFolder, ConfigFile, read_config
from clubhaul_cli.output import Format, Output, say_json


def command(
    folder: BundleFolder,
    namespace: Annotated[str, typer.Option("--namespace", "-n", help="The namespace to install into.")],
    config: ConfigFile = None,
    name: Annotated[str, typer.Option(help="The extension's name, which generated names depend on.")] = "",
    output: Output = Format.text,
) -> None:
    """Print the objects that a bundle becomes, as YAML. It needs no cluster."""
    objects = render_bundle(folder, namespace, read_config(config), name=name)
    if output is Format.json:
        say_json({"apiVersion": "v1", "kind": "List", "items": objects})
    else:
        # YAML escapes control characters itself.
        sys.stdout.buffer.write(dump_yaml(objects).encode())
