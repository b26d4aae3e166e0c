"""Tell a bundle's format from its files, and hand it to that format's renderer."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from clubhaul.content import Files, list_files, read_files
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.render.options import Options
from clubhaul.render.registry.bundle import read_registry_bundle
from clubhaul.render.registry.objects import render_registry

REGISTRY = "registry+v1"


def select_content(names: Collection[str]) -> tuple[str, list[str]]:
    """Return the format, and which of the files are the bundle."""
    if not any(name.startswith("manifests/") for name in names):
        raise InputError("It has no files under manifests/, so it is not a bundle. Check that the source is right.")
    return REGISTRY, [name for name in names if name.startswith(("manifests/", "metadata/"))]


def check_files(files: Files) -> None:
    """Raise what is wrong with a bundle, whatever its configuration."""
    read_registry_bundle(files)


def render_files(files: Files, options: Options) -> list[Object]:
    return render_registry(read_registry_bundle(files), options)


def render_bundle(
    folder: str | os.PathLike[str],
    namespace: str,
    config: Mapping[str, Any] | None = None,
    *,
    name: str = "",
    own_namespace_permissions: bool = False,
) -> list[Object]:
    """Render the bundle in a folder, as it would be installed into `namespace`."""
    root = Path(folder)
    names = list_files(root)
    try:
        files = read_files(root, select_content(names)[1])
        return render_files(files, Options(namespace, config or {}, name, own_namespace_permissions))
    except InputError as error:
        raise type(error)(f"{root}: {error}") from None
