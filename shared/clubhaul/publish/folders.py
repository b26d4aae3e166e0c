"""Read bundle folders as the community's repository lays them out: package/ci.yaml, package/version/manifests."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from clubhaul.catalog import Entry
from clubhaul.catalog.model import Record
from clubhaul.content import Folder
from clubhaul.curate.bundle_blob import Described, describe
from clubhaul.curate.package import MODES, SKIP_PATCH, Placement
from clubhaul.curate.templates import LEVELS, Streams, Template, read_template
from clubhaul.documents import Document, UnreadableError, mappings_in, read_documents
from clubhaul.documents.keys import check_keys, convert, keys, nearest, stray_keys
from clubhaul.errors import InputError
from clubhaul.release.content import Content
from clubhaul.render.formats import open_bundle
from clubhaul.render.registry.bundle import read_registry_bundle

_CI = keys(
    "updateGraph reviewers addReviewers merge cert_project_id packagemanifestClusterVersionLabel",
    fbc=keys("enabled version_promotion_strategy catalog_mapping"),
)
_RELEASE = keys("merge", catalog_templates=keys("template_name channels replaces skips skipRange"))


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


class _Ci(Record, frozen=True):
    update_graph: str = ""


class _Release(Record, frozen=True, rename={"skip_range": "skipRange"}):
    template_name: str
    channels: tuple[str, ...]
    replaces: str = ""
    skips: tuple[str, ...] = ()
    skip_range: str = ""


class _ReleaseConfig(Record, frozen=True, rename=None):
    catalog_templates: tuple[_Release, ...]


def read_mode(documents: Iterable[Document], warn: Callable[[str], None]) -> str:
    """The update mode in a ci.yaml, or nothing. Other programs keep keys of their own there."""
    if (document := _only(documents)) is None:
        return ""
    for stray in stray_keys(document, _CI):
        if stray.meant == "updateGraph":
            raise InputError(str(stray))
        warn(str(stray))
    mode = convert(document, _Ci).update_graph.strip().replace(f"{SKIP_PATCH}-mode", SKIP_PATCH)
    if mode and mode not in MODES:
        fix = f"Did you mean {meant}?" if (meant := nearest(mode, MODES)) else f"Choose from {', '.join(MODES)}."
        raise InputError(f"{document.at('updateGraph')}: the update mode {mode} is not known. {fix}")
    return mode


def read_placement(
    documents: Iterable[Document], template_named: Callable[[str], Template | None], warn: Callable[[str], None]
) -> Placement | None:
    if (document := _only(documents)) is None:
        return None
    check_keys(document, _RELEASE)
    for item in mappings_in(document.value.get("catalog_templates") if isinstance(document.value, dict) else None):
        document.keep_text(item, "template_name", "replaces", "skipRange")
        document.keep_text(item.get("channels"))
    placement = Placement()
    for index, release in enumerate(convert(document, _ReleaseConfig).catalog_templates):
        where, template = document.at("catalog_templates", index), template_named(release.template_name)
        entry = Entry("", release.replaces, release.skips, release.skip_range)
        if not release.channels:
            raise InputError(f"{where}: it names no channel. Add one.")
        if template.levels if template else all(name.istitle() and name.lower() in LEVELS for name in release.channels):
            if odd := [name for name in release.channels if name.lower() not in LEVELS]:
                raise InputError(f"{where}: a semver template has no {odd[0]}. Choose from Candidate, Fast and Stable.")
            if entry != Entry(""):
                warn(f"{where}: a semver template makes its own edges, so these are not used. Remove them.")
            # The community's pipeline starts a new template with both kinds of channel.
            streams = template.streams if template else Streams(True, True)
            placement.levels |= dict.fromkeys(map(str.lower, release.channels), streams)
            continue
        for channel in release.channels:
            if placement.entries.setdefault(channel, entry) != entry:
                warn(f"{where}: an earlier template gives other edges in {channel}, and those are used.")
    return placement if placement.entries or placement.levels else None


def _only(documents: Iterable[Document]) -> Document | None:
    found = list(documents)
    if found[1:]:
        raise InputError(f"{found[1].where}: a second document begins here. Make the file one mapping.")
    return found[0] if found else None
