import re
import sys
from typing import Annotated

import typer

from clubhaul.content import pack
from clubhaul.digests import short
from clubhaul.documents import dump_yaml
from clubhaul.errors import InputError
from clubhaul_cli.bundles import SYSTEM_NAMESPACE, BundleFolder, SystemNamespace, check_name, checked_bundle
from clubhaul_cli.output import Format, Output, say_json


def command(
    folder: BundleFolder,
    name: Annotated[
        str | None, typer.Option(help="What the names start with. By default the package's or the folder's name.")
    ] = None,
    system_namespace: SystemNamespace = SYSTEM_NAMESPACE,
    output: Output = Format.text,
) -> None:
    """Print a bundle as immutable ConfigMaps and a Bundle, ready to commit. It needs no cluster.

    Names end in a digest of the content, and the Bundle has the label clubhaul.dev/name for selectors.
    """
    from clubhaul.api.bundle import NAME_LABEL, Bundle
    from clubhaul.api.source import MAX_CONFIG_MAPS, Source
    from clubhaul.sources.configmaps import to_config_maps

    files, _, facts = checked_bundle(folder)
    fallback = re.sub("[^a-z0-9]+", "-", (facts.package or folder.resolve().name).lower())[:63].strip("-")
    stem = check_name(name or fallback or "bundle")
    objects, mounts = to_config_maps(files, stem, check_name(system_namespace))
    if len(mounts) > MAX_CONFIG_MAPS:
        raise InputError(f"{folder} needs more than {MAX_CONFIG_MAPS} ConfigMaps. Use bundle push or run instead.")
    metadata = {"name": f"{stem}-{short(pack(files.root, files, None))}", "labels": {NAME_LABEL: stem}}
    spec = {"source": Source(type="ConfigMaps", config_maps=mounts).to_object()}
    objects.append({"apiVersion": Bundle.API_VERSION, "kind": "Bundle", "metadata": metadata, "spec": spec})
    if output is Format.json:
        say_json({"apiVersion": "v1", "kind": "List", "items": objects})
    else:
        sys.stdout.buffer.write(dump_yaml(objects).encode())
