"""The library's `render_bundle`: the pure renderer, given a folder and a way to run Helm."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from clubhaul.content import Files, require_folder
from clubhaul.documents import Object
from clubhaul.errors import about
from clubhaul.render.formats import open_bundle, render_files
from clubhaul.render.options import Options


def run_helm(files: Files, options: Options) -> bytes:
    # Rendering starts no program itself, and this adapter is loaded only for a chart.
    from clubhaul.sources.helm import template

    return template(files, options)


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
    require_folder(root)
    with about(str(root)):
        options = Options(namespace, config or {}, name, own_namespace_permissions)
        return render_files(open_bundle(root), options, helm=run_helm)
