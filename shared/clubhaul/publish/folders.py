"""Read bundle folders as the community's repository lays them out: package/ci.yaml, package/version/manifests."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from clubhaul.content import Folder
from clubhaul.curate.bundle_blob import Described, describe
from clubhaul.curate.package_files import Placement, read_mode, read_placement
from clubhaul.curate.templates import Template, read_template
from clubhaul.documents import Document, UnreadableError, read_documents
from clubhaul.errors import InputError
from clubhaul.release.content import Content
from clubhaul.render.formats import open_bundle
from clubhaul.render.registry.bundle import read_registry_bundle


@dataclass
class Folders:
    bundles: dict[Path, Described] = field(default_factory=dict)
    # By package, and for placements then by bundle.
    modes: dict[str, str] = field(default_factory=dict)
    placements: dict[str, dict[str, Placement]] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    # Whether a fault is with a file that could not be read at all.
    unreadable: bool = False


def bundle_folders(root: Path, warn: Callable[[str], None]) -> list[Path]:
    if not (folders := list(_walk(root, warn))):
        raise InputError(f"{root} holds no bundle, which is a folder with manifests/ in it. Check the path.")
    return folders


def _walk(root: Path, warn: Callable[[str], None]) -> Iterator[Path]:
    for here, folders, names in os.walk(root):
        if "manifests" in folders:
            folders.clear()
            yield Path(here)
        elif any(name.endswith((".clusterserviceversion.yaml", ".clusterserviceversion.yml")) for name in names):
            warn(f"{here} is left out: its ClusterServiceVersion is not under manifests/. Move it there.")
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))


def read_folders(root: Path, image_template: str, warn: Callable[[str], None]) -> Folders:
    found, modes = Folders(), dict[Path, str]()
    for folder in bundle_folders(root, warn):
        try:
            bundle = found.bundles[folder] = _describe(folder, image_template, warn)
        except InputError as error:
            found.faults.append(f"{folder}: {error}")
            found.unreadable |= isinstance(error, UnreadableError)
            continue
        home = Path(os.path.normpath(folder / ".."))
        if home not in modes:
            modes[home] = _mode(home, warn)
        found.modes[bundle.package] = modes[home] or found.modes.get(bundle.package, "")
        if placement := _placement(folder, home, warn):
            found.placements.setdefault(bundle.package, {})[bundle.entry.name] = placement
    seen: dict[object, Path] = {}
    for folder, bundle in found.bundles.items():
        if (twin := seen.setdefault((bundle.package, bundle.entry.name), folder)) != folder:
            found.faults.append(f"{twin} and {folder} are both {bundle.entry.name}. Rename or remove one.")
        elif image_template and (twin := seen.setdefault(bundle.image, folder)) != folder:
            raise InputError(f"{twin} and {folder} would share {bundle.image}. Put {{package}} and {{version}} in it.")
    return found


def _describe(folder: Path, image_template: str, warn: Callable[[str], None]) -> Described:
    files: Folder = open_bundle(folder)
    content = Content(files)
    described = describe(files, image_template, bundle=content.registry or read_registry_bundle(files))
    for finding in content.faults():
        if finding.rule != "own-csv":
            warn(str(replace(finding, file=str(folder / finding.file))))
    for name in (name for name in files if name.endswith(("/ci.yaml", "/release-config.yaml"))):
        place = "beside the bundle's folder" if name.endswith("/ci.yaml") else "beside manifests/"
        warn(f"{folder / name} is not read there. Move it {place}.")
    return described


def _mode(home: Path, warn: Callable[[str], None]) -> str:
    if (home / "catalog-templates").is_dir():
        warn(f"{home} has catalog-templates, whose edges are not used here. `clubhaul catalog render` follows those.")
    return read_mode(_documents(home / "ci.yaml", warn), warn)


def _placement(folder: Path, home: Path, warn: Callable[[str], None]) -> Placement | None:
    def template(name: str) -> Template | None:
        path = home / "catalog-templates" / Path(name).name
        return read_template(read_documents(path), str(path)) if path.is_file() else None

    return read_placement(_documents(folder / "release-config.yaml", warn), template, warn)


def _documents(path: Path, warn: Callable[[str], None]) -> list[Document]:
    found = next((file for file in (path, path.with_suffix(".yml")) if file.exists()), None)
    documents = list(read_documents(found)) if found else []
    if found and not documents:
        warn(f"{found} is empty, so it sets nothing.")
    return documents
