"""What a chosen bundle would become, worked out on this machine before the cluster is asked for it."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from clubhaul.api import ClusterExtension
from clubhaul.catalog import Bundle
from clubhaul.catalog.blobs import Blob, scan_blobs
from clubhaul.catalog.descriptions import metadata_of
from clubhaul.content import Folder, pack
from clubhaul.curate.bundle_objects import as_unpacked, embedded
from clubhaul.digests import DNS_LABEL, digest_of
from clubhaul.documents import Object, mapping_at, mappings_in, parse_documents
from clubhaul.errors import ClubhaulError, InputError, about
from clubhaul.install.patches import Patched
from clubhaul.install.rendering import objects_of, render_options
from clubhaul.local.bundles import cached, checked_bundle, find_blob, pull_bundle
from clubhaul.local.catalogs import opened
from clubhaul.local.snapshots import OpenBus, blobs_of
from clubhaul.render.formats import REGISTRY, format_of
from clubhaul.render.registry.bundle import read_registry_bundle
from clubhaul.reporter import Reporter
from clubhaul.resolve import Request
from clubhaul.sources.helm import template

_PREFIX = "operatorframework.io/"


@dataclass(frozen=True)
class Previews:
    """Finds the content of the bundles that a request's catalogs offer."""

    request: Request
    # The catalogs as the user named them. Without any, they are the cluster's.
    sources: list[str] | None
    open_bus: OpenBus | None
    reporter: Reporter
    _fetched: dict[tuple[str, str], Folder | None] = field(default_factory=dict)

    def files(self, bundle: Bundle, catalog: str) -> Folder:
        return checked_bundle(self._folder(bundle, catalog), bundle.name).files

    def files_if_possible(self, bundle: Bundle, catalog: str) -> Folder | None:
        """What this machine cannot fetch, the cluster may, with its own pull secrets and mirrors."""
        if (key := (catalog, bundle.name)) not in self._fetched:
            try:
                folder = self._folder(bundle, catalog)
            except ClubhaulError as error:
                self.reporter.warn(
                    f"{bundle.name} cannot be fetched from here, so its permissions are not shown. {error}"
                )
                self._fetched[key] = None
            else:
                self._fetched[key] = checked_bundle(folder, bundle.name).files
        return self._fetched[key]

    def annotations(self, bundle: Bundle, catalog: str) -> Object:
        """Those of its ClusterServiceVersion. Without its files, the catalog's copy of them."""
        if (files := self.files_if_possible(bundle, catalog)) is not None:
            csv = read_registry_bundle(files).csv if format_of(files) == REGISTRY else {}
            return mapping_at(csv, "metadata", "annotations")
        with suppress(ClubhaulError):
            if blob := self._blob(bundle, catalog):
                return mapping_at(metadata_of(blob), "annotations")
        return {}

    def _folder(self, bundle: Bundle, catalog: str) -> Path:
        """File for file what the unpacker would make, so that the digests agree."""
        if bundle.image:
            return pull_bundle(bundle.image, self.reporter)
        if (blob := self._blob(bundle, catalog)) and (objects := embedded(value := blob.document().value)):
            return cached(as_unpacked(objects, bundle.package), f"unpacked-{digest_of(value).partition(':')[2]}")
        raise InputError(f"The catalog {catalog} has neither an image nor manifests for {bundle.name}.")

    def _blob(self, bundle: Bundle, catalog: str) -> Blob | None:
        async def read(snapshot: str) -> list[Blob]:
            assert self.open_bus
            async with self.open_bus() as bus:
                return await blobs_of(bus.store, snapshot, bundle.package)

        for place, ref in enumerate(self.request.catalogs):
            if ref.name == catalog and self.sources:
                with opened(self.sources[place], self.reporter) as root:
                    return find_blob(scan_blobs(root, lambda problem: None), bundle.package, bundle.name)
            if ref.name == catalog and ref.snapshot:
                return find_blob(asyncio.run(read(ref.snapshot)), bundle.package, bundle.name)
        return None


def rendered(
    files: Folder,
    bundle: Bundle,
    extension: ClusterExtension,
    watch: tuple[str, ...] | None,
    values: Object | None = None,
) -> Patched:
    with about(bundle.name):
        return objects_of(
            files, render_options(extension, extension.status, watch, values), extension.spec.configuration, template
        )


def digest_of_files(files: Folder) -> str:
    return pack(files.root, files, None)


def namespace_in(annotations: Object) -> str:
    """The template's name comes first, as in OpenShift's console."""
    templates = _objects(annotations, f"{_PREFIX}suggested-namespace-template")
    names = [mapping_at(template, "metadata").get("name") for template in templates]
    names.append(annotations.get(f"{_PREFIX}suggested-namespace"))
    return next((name for name in names if isinstance(name, str) and DNS_LABEL.fullmatch(name)), "")


def example_in(annotations: Object, apis: frozenset[str]) -> Object | None:
    """The resource to create first, or else the first example. Only the operator's own kinds count."""
    for obj in (*_objects(annotations, f"{_PREFIX}initialization-resource"), *_objects(annotations, "alm-examples")):
        if f"{obj.get('apiVersion')} {obj.get('kind')}" in apis:
            # Authors leave their own namespace in, or a placeholder.
            metadata = {key: value for key, value in mapping_at(obj, "metadata").items() if key != "namespace"}
            return {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}
    return None


def _objects(annotations: Object, key: str) -> list[Object]:
    """An annotation that cannot be read suggests nothing."""
    with suppress(InputError):
        values = [found.value for found in parse_documents(str(annotations.get(key) or "").encode(), key)]
        return [obj for value in values for obj in mappings_in(value if isinstance(value, list) else [value])]
    return []
