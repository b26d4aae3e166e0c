"""A folder of manifests, with the catalogs and Bundles that it names, in the place of a cluster."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.api.bundle import BundleStatus
from clubhaul.api.extension_policy import ExtensionPolicy
from clubhaul.catalog import Bundle as Release
from clubhaul.cluster.request import has_selector, matching, request_for
from clubhaul.cluster.values import holder_of, values_among
from clubhaul.content import Folder
from clubhaul.curate import Rules
from clubhaul.documents import Document, Object
from clubhaul.errors import about
from clubhaul.install.patches import Patched
from clubhaul.kube import Ref
from clubhaul.local.bundles import checked_bundle
from clubhaul.local.cluster_catalogs import Downloads
from clubhaul.local.preview import Previews, digest_of_files, rendered
from clubhaul.resolve import CatalogRef, Facts, Snapshots, Want


@dataclass
class Manifests:
    """What a folder holds, by name."""

    extensions: dict[str, ClusterExtension] = field(default_factory=dict)
    catalogs: dict[str, ClusterCatalog] = field(default_factory=dict)
    policies: dict[str, ExtensionPolicy] = field(default_factory=dict)
    bundles: dict[str, Bundle] = field(default_factory=dict)
    config_maps: dict[Ref, Object] = field(default_factory=dict)
    # Where each of the extensions is written.
    documents: dict[str, Document] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


class Rendered(NamedTuple):
    files: Folder
    patched: Patched


class Prospect:
    """What a cluster would be asked for, and what it would render."""

    def __init__(self, manifests: Manifests, downloads: Downloads, given: Mapping[str, Path], running: Rules) -> None:
        self.manifests, self._bundle_files = manifests, dict[str, Folder]()
        catalogs = manifests.catalogs
        names = [
            name
            for name, found in catalogs.items()
            if found.offered and (not given or _rests_on(name, catalogs, given))
        ]
        names += [name for name in given if name not in catalogs]
        needed = any(extension.spec.source.catalog for extension in manifests.extensions.values())
        folders = {name: downloads.catalog(name, catalogs, running, given) for name in names if needed}
        self.snapshots: Snapshots = {name: downloads.load(folder).packages for name, folder in folders.items()}
        refs = [
            CatalogRef(name, name, found.spec.priority, found.metadata.labels)
            if (found := catalogs.get(name))
            else CatalogRef(name, name)
            for name in folders
        ]
        for extension in manifests.extensions.values():
            for bundle in matching(extension, manifests.bundles):
                self._unpack(bundle, downloads)
        request = request_for(manifests.extensions.values(), refs, manifests.bundles, (), Facts())
        self.request = replace(request, wants=tuple(map(_with_no_cluster, request.wants)))
        self._previews = Previews(self.request, list(map(str, folders.values())), None, downloads.reporter)

    def _unpack(self, bundle: Bundle, downloads: Downloads) -> None:
        with about(f"The Bundle {bundle.name}"):
            files, form, facts = checked_bundle(downloads.fetch(bundle.spec.source), bundle.name)
        self._bundle_files[bundle.name] = files
        known = {"format": form, "version": facts.version, "digest": digest_of_files(files)}
        bundle.status = BundleStatus.model_validate(known | {"facts": json.loads(msgspec.json.encode(facts))})

    def files(self, release: Release, catalog: str) -> Folder:
        return self._previews.files(release, catalog) if catalog else self._bundle_files[release.name]

    def values(self, extension: ClusterExtension) -> Object | None:
        """None if the folder lacks some. Secrets are never read, since Git holds them encrypted if at all."""
        refs = [holder_of(source, extension.spec.namespace)[0] for source in extension.spec.values_from]
        held = self.manifests.config_maps
        return values_among(held, extension.spec) if all(ref in held for ref in refs) else None

    def render(self, extension: ClusterExtension, release: Release, catalog: str) -> Rendered:
        files, watch = self.files(release, catalog), (extension.spec.namespace,) if has_selector(extension) else None
        return Rendered(files, rendered(files, release, extension, watch, self.values(extension)))


def _rests_on(name: str, catalogs: Mapping[str, ClusterCatalog], given: Mapping[str, Path]) -> bool:
    for _ in catalogs:
        if name not in given and name in catalogs and (curated := catalogs[name].spec.source.curated):
            name = curated.from_
    return name in given


def _with_no_cluster(want: Want) -> Want:
    """What a rollback names is taken to have run, and a selector to match the extension's own namespace."""
    rollback = want.rollback and replace(want.rollback, completed=True)
    watch = (want.namespace,) if want.watch_selector else want.watch
    return replace(want, rollback=rollback, watch=watch, awaits=())
