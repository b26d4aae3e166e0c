"""Tell a bundle's format from its files, and hand it to that format's renderer."""

import re
from collections.abc import Collection
from pathlib import Path

from clubhaul.catalog.model import Bundle
from clubhaul.content import Files, Folder, list_files, size_of
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.render.chart import Helm, packaged_by_helm, read_chart, render_chart
from clubhaul.render.facts import named_facts, plain_facts, registry_facts
from clubhaul.render.manifests import pieces
from clubhaul.render.options import Options
from clubhaul.render.plain import check_plain, render_plain
from clubhaul.render.registry.bundle import ANNOTATIONS, read_annotations, read_registry_bundle, shapes_checked
from clubhaul.render.registry.objects import render_registry
from clubhaul.render.values import CHART, read_small

REGISTRY = "registry+v1"
PLAIN = "plain+v0"
HELM = "helm+v3"
MEDIA_TYPE_KEY = "operators.operatorframework.io.bundle.mediatype.v1"
# This format is held in memory whole. The largest published bundle has a tenth of this.
MAX_REGISTRY_BYTES = 64 * 2**20

_FOLDERS = ("manifests", "metadata")
# What editors and file managers leave behind. It must not change a bundle's digest.
_JUNK_FILES = re.compile(r"(^|/)(\._[^/]*|\.DS_Store|Thumbs\.db|desktop\.ini|__MACOSX/.*|[^/]*~|\.[^/]*\.sw.)$")
_NO_MANIFEST = re.compile(r"/\.|\.md$")
_NO_METADATA = re.compile(r"metadata/(?!.*\.(ya?ml|json)$)")
_CSV = re.compile(rb"""(^kind|"kind") ?: *["']?ClusterServiceVersion\b""", re.MULTILINE)


def _content(names: Collection[str]) -> list[str]:
    names = [name for name in names if not _JUNK_FILES.search(name)]
    if CHART in names:
        return names
    names = [name for name in names if name.startswith(("manifests/", "metadata/")) and not _NO_MANIFEST.search(name)]
    if not any(name.startswith("manifests/") for name in names):
        raise InputError(
            f"It has no files under manifests/ and no {CHART}, so it is not a bundle. Check the path or the source."
        )
    return names


def open_bundle(folder: Path, *, authored: bool = False) -> Folder:
    """The files of a folder that are its bundle. Packaged charts and downloads wrap theirs in one more folder.

    An `authored` folder is one that somebody works in, and may hold more than they mean to publish.
    """
    if folder.is_dir() and not (folder / "manifests").is_dir():
        inside = [path for path in folder.iterdir() if not _JUNK_FILES.search(path.name) and path.name != "__MACOSX"]
        if len(inside) == 1 and inside[0].is_dir():
            folder = inside[0]
    if (folder / CHART).is_file():
        names = list_files(folder, packaged_by_helm(folder)) if authored else list_files(folder)
    else:
        names = list_files(folder, lambda path: path.parent != folder or path.name in _FOLDERS)
        names = [name for name in names if not (authored and _NO_METADATA.match(name))]
    return Folder(folder, _content(names))


def format_of(files: Files) -> str:
    if CHART in files:
        return HELM
    if ANNOTATIONS in files:
        said = read_annotations({ANNOTATIONS: read_small(files, ANNOTATIONS)}).get(MEDIA_TYPE_KEY)
        return PLAIN if said == PLAIN else REGISTRY
    found = (
        b"ClusterServiceVersion" in piece and _CSV.search(piece) for name in files for piece in pieces(files, name)
    )
    return REGISTRY if any(found) else PLAIN


def check_files(files: Files) -> tuple[str, Bundle]:
    """Raise what is wrong with a bundle, whatever its configuration. Return its format and its facts."""
    found = format_of(files)
    if found == HELM:
        chart = read_chart(files)
        # Helm takes v1.2 for 1.2.0.
        core, *rest = re.split(r"(?=[-+])", chart["version"].removeprefix("v"), maxsplit=1)
        return found, named_facts({}, chart["name"], "".join((core, ".0" * (2 - core.count(".")), *rest)))
    if found == PLAIN:
        check_plain(files)
        return found, plain_facts(files)
    if sum(size_of(files, name) for name in files) > MAX_REGISTRY_BYTES:
        raise InputError(f"A {REGISTRY} bundle may have {MAX_REGISTRY_BYTES // 2**20} MiB at most. Make it smaller.")
    bundle = read_registry_bundle(files)
    with shapes_checked(bundle.csv_source):
        return found, registry_facts(files, bundle)


def render_files(files: Files, options: Options, *, helm: Helm | None = None) -> list[Object]:
    found = format_of(files)
    if found == HELM:
        return render_chart(files, options, helm)
    if found == PLAIN:
        return render_plain(files, options)
    bundle = read_registry_bundle(files)
    with shapes_checked(bundle.csv_source):
        properties = registry_facts(files, bundle).properties if options.pod_annotations else ()
    return render_registry(bundle, options, properties)
