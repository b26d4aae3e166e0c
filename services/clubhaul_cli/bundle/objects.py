"""The objects that a bundle becomes."""

import sys
from pathlib import Path

from clubhaul import render_bundle
from clubhaul.documents import dump_yaml
from clubhaul_cli.bundles import locate, read_config
from clubhaul_cli.output import Format, say_json


def print_objects(
    folder: str, *, namespace: str, config: Path | None, name: str, output: Format, catalog: list[str] | None
) -> None:
    objects = render_bundle(locate(folder, catalog), namespace, read_config(config), name=name)
    if output is Format.json:
        say_json({"apiVersion": "v1", "kind": "List", "items": objects})
    else:
        # YAML escapes control characters itself.
        sys.stdout.buffer.write(dump_yaml(objects).encode())
