"""Collect what some extensions need from a cluster: catalogs, Bundles and the ConfigMaps that hold content."""

import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.api.bundle import INTERNAL_LABEL, BundleSpec
from clubhaul.api.extension import BundleFilter, ExtensionSource
from clubhaul.api.resolution import Target
from clubhaul.api.source import Source
from clubhaul.api.state import is_ready
from clubhaul.catalog import Package
from clubhaul.cluster.request import matching, named
from clubhaul.cluster.revisions import Revisions
from clubhaul.curate import curate
from clubhaul.curate.inputs import curated_rules
from clubhaul.curate.selection import NoMatchError
from clubhaul.digests import fit_name
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError, about
from clubhaul.kube import Kube, Ref
from clubhaul.render.formats import open_bundle
from clubhaul.resolve.selectors import matches
from clubhaul.sources.configmaps import to_config_maps
from clubhaul_cli.bundle.content import download_into
from clubhaul_cli.export.manifests import catalog_manifest, from_catalog, manifest, pinned, portable, secrets_in


@dataclass
class Export:
    kube: Kube
    namespace: str
    pin: bool
    catalogs: Mapping[str, ClusterCatalog]
    bundles: Mapping[str, Bundle]
    # Each catalog's packages, by its name. Only a pin needs them.
    packages: Mapping[str, Mapping[str, Package]]
    # Each after what it needs.
    objects: dict[Ref, Object] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    # What the other cluster must have, and no export holds.
    needs: set[str] = field(default_factory=set)

    async def add_extension(self, extension: ClusterExtension) -> None:
        if self.pin and not extension.status.install:
            self.warnings.append(f"{extension.name} is left out, since nothing of it is installed.")
            return
        await Revisions(self.kube, self.namespace, extension.name).fill_in(extension.spec)
        if rollback := extension.spec.restoring:
            rollback.stored = None
        spec = pinned(extension, await self._pin(extension)) if self.pin else portable(extension.spec)
        if not self.pin:
            await self._add_sources(extension)
        if account := spec.service_account:
            self.needs.add(f"the ServiceAccount {spec.namespace}/{account.name} with its roles")
        self.needs |= {f"the namespace {name}" for name in named(spec.inline) or () if name not in ("", spec.namespace)}
        self._add(manifest(ClusterExtension, extension.metadata, spec))

    async def add_catalog(self, name: str, chain: tuple[str, ...] = ()) -> None:
        if (
            (catalog := self.catalogs.get(name))
            and name not in chain
            and Ref.to(ClusterCatalog, name) not in self.objects
        ):
            if curated := catalog.spec.source.curated:
                await self.add_catalog(curated.from_, (*chain, name))
            elif self.pin and not catalog.status.resolved_source:
                self.warnings.append(f"The catalog {name} is not pinned, since it has not loaded.")
            await self._add_holder(catalog_manifest(catalog, pin=self.pin))

    def _add(self, obj: Object) -> None:
        self.objects.setdefault(Ref.of(obj), obj)

    async def _add_sources(self, extension: ClusterExtension) -> None:
        wanted = extension.spec.source.catalog
        for name, catalog in self.catalogs.items() if wanted else ():
            selector = wanted.selector.to_object() if wanted and wanted.selector else {}
            if catalog.offered and matches(selector, catalog.metadata.labels):
                await self.add_catalog(name)
        for bundle in matching(extension, self.bundles):
            await self._add_bundle(bundle, bundle.spec.source, rename=False)

    async def _pin(self, extension: ClusterExtension) -> ExtensionSource:
        name, status = extension.name, extension.status
        assert status.install
        target = status.install.target
        if status.pivot or not is_ready(extension):
            self.warnings.append(
                f"{name} is not Ready. It is pinned to {target.version}, with a configuration that may not have run."
            )
        if (wanted := extension.spec.source.catalog) and (channels := self._channels_with(target)):
            await self.add_catalog(target.catalog or "")
            return from_catalog(wanted, target, channels)
        if (bundle := self.bundles.get(target.bundle)) is None or bundle.status.digest != status.install.digest:
            raise ClubhaulError(
                f"{name} cannot be pinned: neither a catalog nor the Bundle {target.bundle} has what it runs. "
                "Upgrade it, or export the others by name."
            )
        if target.catalog:
            self.warnings.append(
                f"{name} is exported with a Bundle, since a new cluster would not find {target.name} in the catalog "
                f"{target.catalog}. An upgrade to it follows no upgrade edges."
            )
        exported = await self._add_bundle(bundle, bundle.pinned_source, rename=True)
        return ExtensionSource(source_type="Bundle", bundle=BundleFilter(name=exported))

    def _channels_with(self, target: Target) -> set[str]:
        """As on a cluster with nothing installed, for whose sake a Curated catalog would keep more."""
        catalog = self.catalogs.get(target.catalog or "")
        package = self.packages.get(target.catalog or "", {}).get(target.package)
        listed = package.bundles.get(target.name) if package else None
        if not (catalog and catalog.offered and package and listed) or listed.image != target.facts.get("image", ""):
            return set()
        if curated := catalog.spec.source.curated:
            kept = None
            with suppress(NoMatchError):
                rules, followed = curated_rules(curated.to_object()), self.packages.get(curated.from_, {})
                kept = curate(followed, rules, strict=False).packages.get(target.package)
            return {channel for channel, names in kept.channels.items() if target.name in names} if kept else set()
        return {channel for channel, entries in package.channels.items() if any(e.name == target.name for e in entries)}

    async def _add_bundle(self, bundle: Bundle, source: Source, *, rename: bool) -> str:
        if source.type in ("Upload", "Snapshot"):
            source = await self._in_config_maps(bundle)
        # A spec cannot be changed, and a cluster may have this name with the source as it was written.
        same = not rename or (source == bundle.spec.source and INTERNAL_LABEL not in bundle.metadata.labels)
        name = bundle.name if same else fit_name(bundle.name, source.to_object())
        await self._add_holder(manifest(Bundle, bundle.metadata, BundleSpec(source=source), name))
        return name

    async def _in_config_maps(self, bundle: Bundle) -> Source:
        """For content that only this cluster has."""
        with tempfile.TemporaryDirectory() as scratch, about(f"The Bundle {bundle.name} cannot be exported"):
            await download_into(self.kube, bundle, self.namespace, folder := Path(scratch, "bundle"))
            objects, mounts = to_config_maps(open_bundle(folder), bundle.name, self.namespace)
        for obj in objects:
            self._add(obj)
        return Source(type="ConfigMaps", config_maps=mounts)

    async def _add_holder(self, holder: Object) -> None:
        source = holder["spec"]["source"]
        self.needs |= {f"the Secret {self.namespace}/{name}" for name in secrets_in(source)}
        for mount in source.get("configMaps", ()):
            if (ref := Ref("v1", "ConfigMap", mount["configMap"]["name"], self.namespace)) in self.objects:
                continue
            if found := await self.kube.get(ref):
                self._add(ref.stub() | {key: found[key] for key in ("immutable", "data", "binaryData") if key in found})
            else:
                self.needs.add(f"the {ref}")
        self._add(holder)
