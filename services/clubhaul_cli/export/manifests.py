"""Resources as Git would hold them: no status, nothing of this cluster's own, and if asked, pinned."""

from collections.abc import Iterable, Mapping

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.api.bundle import INTERNAL_LABEL
from clubhaul.api.catalog import REFRESH_ANNOTATION
from clubhaul.api.extension import Approval, CatalogFilter, Config, ExtensionSource, ExtensionSpec, PinnedContent
from clubhaul.api.model import LabelSelector, Metadata, Model, Resource
from clubhaul.api.resolution import Target
from clubhaul.catalog.catalog import NAME_LABEL
from clubhaul.documents import Object
from clubhaul.kube import Ref
from clubhaul.olm_v0.marks import ADOPTED_FROM, ADOPTING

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
    return found | {"spec": spec.model_dump(mode="json", by_alias=True, exclude_defaults=True)}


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
    spec.config = Config(config_type="Inline", inline=configuration.inline) if configuration.inline else None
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
    """A Curated catalog is pinned by the one that it follows."""
    spec, origin = catalog.spec, catalog.status.resolved_source
    if pin and origin and not origin.curated:
        spec = spec.model_validate(spec.to_object() | {"source": origin.as_source(spec.source).to_object()})
    return manifest(ClusterCatalog, catalog.metadata, spec)


def secrets_in(source: Object) -> set[str]:
    members = [member for member in source.values() if isinstance(member, dict)]
    names = (member.get("pullSecret") or member.get("auth", {}).get("secret", {}).get("name") for member in members)
    return set(filter(None, names))
