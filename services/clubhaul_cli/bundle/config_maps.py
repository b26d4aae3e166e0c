"""A bundle as ConfigMaps and a Bundle."""

import re
import sys
from pathlib import Path

from clubhaul.api.bundle import NAME_LABEL, Bundle
from clubhaul.api.source import MAX_CONFIG_MAPS, Source
from clubhaul.content import pack
from clubhaul.digests import short
from clubhaul.documents import dump_yaml
from clubhaul.errors import InputError
from clubhaul.sources.configmaps import to_config_maps
from clubhaul_cli.bundles import check_name, open_source
from clubhaul_cli.output import Format, say_json


def pack_bundle(
    folder: str, name: str | None, system_namespace: str, output: Format, catalog: list[str] | None
) -> None:
    files, _, facts = open_source(folder, catalog)
    fallback = re.sub("[^a-z0-9]+", "-", (facts.package or re.sub("[:@].*", "", Path(folder).resolve().name)).lower())[
        :63
    ].strip("-")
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
