"""What runs here, as manifests for Git or another cluster: with no status, and if asked, pinned."""

import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.api.bundle import INTERNAL_LABEL, BundleSpec
from clubhaul.api.catalog import REFRESH_ANNOTATION
from clubhaul.api.extension import (
    Approval,
    BundleFilter,
    CatalogFilter,
    Config,
    ExtensionSource,
    ExtensionSpec,
    PinnedContent,
)
from clubhaul.api.extension_policy import ExtensionPolicy
from clubhaul.api.model import LabelSelector, Metadata, Model, Resource
from clubhaul.api.resolution import Target
from clubhaul.api.source import Source
from clubhaul.api.source_policy import SourcePolicy
from clubhaul.api.state import is_ready
from clubhaul.bus.snapshots import Snapshots
from clubhaul.catalog import Package
from clubhaul.catalog.catalog import NAME_LABEL
from clubhaul.cluster.content import download, extract
from clubhaul.cluster.request import matching, named
from clubhaul.cluster.revisions import Revisions
from clubhaul.cluster.state import load_catalogs
from clubhaul.cluster.values import holder_of
from clubhaul.curate import curate
from clubhaul.curate.inputs import curated_rules
from clubhaul.curate.rules import NoMatchError
from clubhaul.digests import fit_name
from clubhaul.documents import Object, at
from clubhaul.errors import ClubhaulError, about
from clubhaul.kube import Kube, Ref
from clubhaul.local.snapshots import OpenBus
from clubhaul.render.formats import open_bundle
from clubhaul.reporter import Reporter
from clubhaul.resolve.selectors import matches
from clubhaul.sources.configmaps import to_config_maps
from clubhaul.takeover.marks import ADOPTED_FROM, ADOPTING

# The starts of labels and annotations that say who applied an object here, or what became of it.
_LOCAL = (
    "kubectl.kubernetes.io/",
    "applyset.kubernetes.io/",
    "app.kubernetes.io/managed-by",
    "argocd.argoproj.io/tracking-id",
    "argocd.argoproj.io/instance",
    "kustomize.toolkit.fluxcd.io/name",
    "helm.toolkit.fluxcd.io/name",
    "meta.helm.sh/",
    ADOPTED_FROM,
    ADOPTING,
    INTERNAL_LABEL,
    NAME_LABEL,
    REFRESH_ANNOTATION,
)


def manifest(kind: type[Resource], metadata: Metadata, spec: Model, name: str = "") -> Object:
    found = Ref.to(kind, name or metadata.name).stub()
    for key, marks in (("labels", metadata.labels), ("annotations", metadata.annotations)):
        if kept := {mark: value for mark, value in marks.items() if not mark.startswith(_LOCAL)}:
            found["metadata"][key] = kept
    return found | {"spec": spec.as_written()}


def with_providers(names: Iterable[str], extensions: Mapping[str, ClusterExtension]) -> list[ClusterExtension]:
    """What an extension needs comes before it."""
    ordered: list[ClusterExtension] = []
    seen: set[str] = set()

    def visit(name: str) -> None:
        if name in extensions and name not in seen:
            seen.add(name)
            status = extensions[name].status
            for provider in sorted(
                {p for part in (status.install, status.resolution) if part for p in part.providers or ()}
            ):
                visit(provider)
            ordered.append(extensions[name])

    for name in names:
        visit(name)
    return ordered


def portable(spec: ExtensionSpec) -> ExtensionSpec:
    """An approval was given for this cluster, and admission refuses another's name."""
    # No Namespace is exported, since pruning one from Git would delete all that is in it.
    install = spec.install.model_copy(update={"create_namespace": True})
    return spec.model_copy(update={"approval": Approval(mode=spec.approval.mode), "install": install})


def pinned(extension: ClusterExtension, source: ExtensionSource) -> ExtensionSpec:
    """Dependencies are exported too, so none may be created for it, with no pin."""
    spec, install, configuration = portable(extension.spec), extension.status.install, extension.spec.configuration
    assert install
    release = source.bundle.name if source.bundle and source.bundle.name else install.bundle.version
    spec.source, spec.pinned_content = source, PinnedContent(version=release, digest=install.digest)
    spec.rollback, spec.paused, spec.dependencies = None, False, "Manual"
    config = {"inline": configuration.inline or None, "values_from": spec.values_from or None}
    spec.config = Config.model_validate(config | {"config_type": "Inline"}) if any(config.values()) else None
    spec.install.components, spec.install.patches = configuration.components, configuration.patches or None
    if spec.approval.mode == "Manual":
        spec.approval = Approval(mode="Manual", approved=release, by="")
    return spec


def from_catalog(wanted: CatalogFilter, target: Target, channels: set[str]) -> ExtensionSource:
    """`channels` are those that have the target."""
    pin = {
        "version": target.version,
        "channels": wanted.channels if channels & set(wanted.channels or ()) else None,
        "selector": LabelSelector(match_labels={NAME_LABEL: target.catalog or ""}),
    }
    return ExtensionSource(source_type="Catalog", catalog=wanted.model_copy(update=pin))


def catalog_manifest(catalog: ClusterCatalog, *, pin: bool) -> Object:
    """A Curated catalog is pinned by the one that it follows. A chart repository has no earlier state to name."""
    spec, origin = catalog.spec, catalog.status.resolved_source
    if pin and origin and not (origin.curated or origin.helm):
        spec = spec.model_validate(spec.to_object() | {"source": origin.as_source(spec.source).to_object()})
    return manifest(ClusterCatalog, catalog.metadata, spec)


def secrets_in(source: Object) -> set[str]:
    members = [member for member in source.values() if isinstance(member, dict)]
    names = (name for member in members for name in (member.get("pullSecret"), at(member, "auth", "secret", "name")))
    return set(filter(None, names))


@dataclass
class Export:
    """Collects what some extensions need: catalogs, Bundles and the ConfigMaps that hold content."""

    kube: Kube
    reporter: Reporter
    namespace: str
    pin: bool
    catalogs: Mapping[str, ClusterCatalog]
    bundles: Mapping[str, Bundle]
    # Each catalog's packages, by its name. Only a pin needs them.
    packages: Mapping[str, Mapping[str, Package]]
    # Each after what it needs.
    objects: dict[Ref, Object] = field(default_factory=dict)
    # What the other cluster must have, and no export holds.
    needs: set[str] = field(default_factory=set)

    async def add_extension(self, extension: ClusterExtension) -> None:
        if self.pin and not extension.status.install:
            self.reporter.warn(f"{extension.name} is left out, since nothing of it is installed.")
            return
        await Revisions(self.kube, self.namespace, extension.name).fill_in(extension.spec)
        if rollback := extension.spec.restoring:
            rollback.stored = None
        if extension.spec.restoring_values(extension.status.values_digest):
            self.reporter.warn(f"{extension.name} runs with earlier values than its valuesFrom holds, by a rollback.")
        if extension.spec.rollback:
            extension.spec.rollback.values = None
        spec = pinned(extension, await self._pin(extension)) if self.pin else portable(extension.spec)
        if not self.pin:
            await self._add_sources(extension)
        if account := spec.service_account:
            self.needs.add(f"the ServiceAccount {spec.namespace}/{account.name} with its roles")
        self.needs |= {f"the {holder_of(source, spec.namespace)[0]}" for source in spec.values_from}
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
                self.reporter.warn(f"The catalog {name} is not pinned, since it has not loaded.")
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
            self.reporter.warn(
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
            self.reporter.warn(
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
            with Path(scratch, "bundle.tar").open("wb") as file:
                await download(self.kube, bundle, self.namespace, file, self.reporter)
                extract(file, folder := Path(scratch, "bundle"))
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


async def export(
    kube: Kube,
    open_bus: OpenBus,
    namespace: str,
    wanted: list[ClusterExtension],
    reporter: Reporter,
    *,
    pin: bool,
    policies: bool,
) -> list[Object]:
    """With none `wanted`, every extension and catalog. NATS is opened only to check a pin."""
    extensions = {e.name: e for e in await kube.read_all(ClusterExtension) if not e.metadata.deletion_timestamp}
    extensions |= {extension.name: extension for extension in wanted}
    chosen = with_providers([extension.name for extension in wanted] or list(extensions), extensions)
    catalogs = {c.name: c for c in await kube.read_all(ClusterCatalog) if not c.metadata.deletion_timestamp}
    bundles = {bundle.name: bundle for bundle in await kube.read_all(Bundle)}
    used = {e.status.install.target.catalog or "" for e in chosen if pin and e.status.install} & set(catalogs)
    found = Export(kube, reporter, namespace, pin, catalogs, bundles, await _packages(catalogs, used, open_bus))
    for name in () if wanted else catalogs:
        await found.add_catalog(name)
    for extension in chosen:
        await found.add_extension(extension)
    # Policies go first, so that they judge the rest.
    rules: list[SourcePolicy | ExtensionPolicy] = []
    if policies:
        rules += [*await kube.read_all(SourcePolicy), *await kube.read_all(ExtensionPolicy)]
    if found.needs:
        reporter.note(f"The other cluster also needs {', '.join(sorted(found.needs))}.")
    return [*(manifest(type(rule), rule.metadata, rule.spec) for rule in rules), *found.objects.values()]


async def _packages(
    catalogs: dict[str, ClusterCatalog], used: set[str], open_bus: OpenBus
) -> dict[str, dict[str, Package]]:
    """Of those catalogs, and of those that they curate."""
    if not used:
        return {}
    followed = {curated.from_ for name in used if (curated := catalogs[name].spec.source.curated)}
    wanted = [catalog for name, catalog in catalogs.items() if name in used | followed and catalog.available]
    async with open_bus() as bus:
        _, refs, snapshots = await load_catalogs(wanted, Snapshots(bus.store))
    if absent := [ref.name for ref in refs if not ref.snapshot]:
        raise ClubhaulError(f"The catalog {absent[0]} has not loaded, so no pin can be checked. See `clubhaul status`.")
    return {ref.name: snapshots[ref.snapshot] for ref in refs}
