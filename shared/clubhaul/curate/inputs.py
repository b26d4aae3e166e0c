"""Read rules from the files that people already have: extensions, Subscriptions and oc-mirror's configuration."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import field

from clubhaul.catalog.model import Record
from clubhaul.curate.rules import EVERY, Keep, Rules, Running
from clubhaul.documents import Document, Object, at
from clubhaul.documents.keys import check_keys, keys, keys_beside, steps_in
from clubhaul.documents.resources import resource_shape, resources_in
from clubhaul.errors import InputError
from clubhaul.render.registry.csv import without_nulls
from clubhaul.versions import parse_range, parse_version

_BOUNDS = "name minVersion maxVersion minBundle"
_UNUSED_OPTIONS = "targetCatalog targetName targetTag targetCatalogSourceTemplate originalRef skipDependencies"
_UNUSED_SECTIONS = {
    "blockedImages": keys("name"),
    "helm": keys("repositories local"),
    "platform": keys("architectures channels graph kubeVirtContainer release"),
    "samples": None,
}
_PACKAGE = keys(f"{_BOUNDS} defaultChannel", channels=keys(_BOUNDS), bundles=keys("name"))
IMAGE_SET = keys(
    "apiVersion kind metadata archiveSize storageConfig",
    mirror=keys(
        operators=keys(f"catalog full {_UNUSED_OPTIONS}", packages=_PACKAGE),
        additionalImages=keys("name targetRepo targetTag"),
        **_UNUSED_SECTIONS,
    ),
)
KINDS = ("ClusterCatalog", "ClusterExtension", "Subscription", "ImageSetConfiguration")
_TEXT = ("name", "packageName", "version", "channel", "defaultChannel", "minVersion", "maxVersion", "installedCSV")
_SHAPES = {
    "ImageSetConfiguration": IMAGE_SET,
    "Subscription": resource_shape(keys("name channel source sourceNamespace startingCSV installPlanApproval config")),
}


class _Named(Record, frozen=True):
    name: str


class _Bounded(_Named, frozen=True):
    min_version: str = ""
    max_version: str = ""
    min_bundle: str = ""

    @property
    def range(self) -> str:
        """Both bounds are inclusive, and prereleases between them count."""
        terms = [sign + bound for sign, bound in ((">=", self.min_version), ("<=", self.max_version)) if bound]
        return " ".join([*terms, ">=0.0.0-0"]) if terms else ""


class _Package(_Bounded, frozen=True):
    default_channel: str = ""
    channels: tuple[_Bounded, ...] = ()
    bundles: tuple[_Named, ...] = ()


class _Catalog(Record, frozen=True):
    catalog: str = ""
    full: bool = False
    packages: tuple[_Package, ...] = ()


class _Mirror(Record, frozen=True):
    operators: tuple[_Catalog, ...] = ()
    additional_images: tuple[_Named, ...] = ()


class _ImageSet(Record, frozen=True):
    mirror: _Mirror = _Mirror()


def image_set_rules(obj: Object, catalog: str) -> Rules:
    obj = without_nulls(obj, 8)
    mirror = msgspec.convert(obj, _ImageSet).mirror
    listed, images = mirror.operators, tuple(image.name.removeprefix("docker://") for image in mirror.additional_images)
    names = sorted({item.catalog for item in listed})
    if not names:
        raise InputError("it has no mirror.operators. Add the catalog and its packages.")
    if len(names) > 1 and "" in names:
        raise InputError("an item of mirror.operators names no catalog. Remove the - before its first key.")
    if len(names) > 1 and catalog not in names:
        raise InputError(f"it lists the catalogs {', '.join(names)}. Choose one with --select-catalog.")
    chosen = [item for item in listed if len(names) == 1 or item.catalog == catalog]
    keeps = [keep for item in chosen for package in item.packages for keep in _keeps(package, item.full)]
    keeps += [Keep(EVERY, heads_only=not item.full) for item in chosen if not item.packages]
    return Rules(tuple(keeps), notes=tuple(_notes(obj["mirror"], chosen)), images=images)


def _keeps(package: _Package, full: bool) -> Iterator[Keep]:
    """Bounds and named bundles ask for all that they cover, whatever `full` says."""
    bundles = tuple(bundle.name for bundle in package.bundles)
    for channel in package.channels or (None,):
        version = (channel.range if channel else "") or package.range
        first = (channel.min_bundle if channel else "") or package.min_bundle
        yield Keep(
            package.name,
            (channel.name,) if channel else (),
            version,
            heads_only=not (full or version or first or bundles),
            default_channel=package.default_channel,
            bundles=bundles,
            min_bundle=first,
        )


def _notes(mirror: Object, chosen: list[_Catalog]) -> Iterator[str]:
    unused = [f"mirror.{section}" for section in _UNUSED_SECTIONS if mirror.get(section)]
    for section, options in (("operators", _UNUSED_OPTIONS), ("additionalImages", "targetRepo targetTag")):
        unused += [key for key in options.split() if any(item.get(key) for item in mirror.get(section) or ())]
    if unused:
        yield f"These parts of the ImageSetConfiguration are not acted on: {', '.join(unused)}."
    if not all(item.packages for item in chosen):
        yield "The ImageSetConfiguration lists no packages for this catalog, so it keeps every one."


class _Wanted(Record, frozen=True, forbid_unknown_fields=True):
    name: str
    channels: tuple[str, ...] = ()
    version: str = ""


class _Curated(Record, frozen=True, forbid_unknown_fields=True):
    # These two mean something only on a cluster.
    from_: str = field(default="", name="from")
    keep_installed_paths: bool = True
    packages: tuple[_Wanted, ...] = ()
    heads_only: bool = False
    platforms: tuple[str, ...] = ()


class _CatalogFilter(Record, frozen=True):
    package_name: str
    channels: tuple[str, ...] = ()
    version: str = ""


class _Installed(Record, frozen=True):
    name: str = ""
    version: str = ""


class _Subscription(Record, frozen=True):
    name: str
    channel: str = ""
    starting_csv: str = field(default="", name="startingCSV")


def read_rules(documents: Iterable[Document], catalog: str = "") -> Rules:
    """Add up what the documents ask for. `catalog` chooses among the catalogs of an ImageSetConfiguration."""
    rules, found = Rules(), False
    for document in (part for whole in documents for part in resources_in(whole, KINDS)):
        obj = document.value
        if shape := _SHAPES.get(obj["kind"]) if _is_ours(obj) else None:
            check_keys(document, shape)
        _keep_text(document, obj)
        try:
            more = rules_of(obj, catalog)
        except (InputError, msgspec.ValidationError) as error:
            where = document.at(*steps_in(error)) if obj["kind"] == "ImageSetConfiguration" else document.at()
            raise InputError(f"{where}: this {obj['kind']} cannot be used: {_sentence(error)}") from None
        if more is not None:
            rules, found = rules | more, True
    if not found:
        raise InputError(
            "The rule files name nothing to keep. Give a curated ClusterCatalog, ClusterExtensions that install "
            "from a catalog, Subscriptions or an ImageSetConfiguration."
        )
    return rules


def rules_of(obj: Object, catalog: str = "") -> Rules | None:
    """None for an object that says nothing about catalogs."""
    match obj.get("kind"):
        case "ClusterCatalog" if (curated := at(obj, "spec", "source", "curated")) is not None:
            rules = curated_rules(curated)
        case "ClusterExtension" if (source := at(obj, "spec", "source", "catalog")) is not None:
            rules = _extension(source, at(obj, "status", "install", "bundle"))
        case "Subscription" if _is_ours(obj):
            rules = _subscription(obj.get("spec"), at(obj, "status", "installedCSV"))
        case "ImageSetConfiguration":
            rules = image_set_rules(obj, catalog)
        case _:
            return None
    for keep in rules.keep:
        parse_range(keep.version)
    return rules


def curated_rules(curated: Object) -> Rules:
    """From a ClusterCatalog's `spec.source.curated`."""
    try:
        spec = msgspec.convert(without_nulls(curated), _Curated)
    except msgspec.ValidationError as error:
        raise InputError(f"{error}. {keys_beside(error, _Curated) or 'Correct that field.'}") from None
    return Rules(tuple(Keep(p.name, p.channels, p.version) for p in spec.packages), spec.heads_only, spec.platforms)


def _extension(source: Any, installed: Any) -> Rules:
    want = msgspec.convert(without_nulls(source), _CatalogFilter)
    bundle = msgspec.convert(without_nulls(installed or {}), _Installed)
    running = [Running(want.package_name, bundle.version, bundle.name, want.channels)] if bundle.name else []
    return Rules((Keep(want.package_name, want.channels, want.version),), installed=tuple(running))


def _subscription(spec: Any, installed: Any) -> Rules:
    want = msgspec.convert(without_nulls(spec), _Subscription)
    channels = (want.channel,) if want.channel else ()
    name = msgspec.convert(installed or "", str)
    keep = Keep(want.name, channels, default_channel_only=not channels, also="" if name else want.starting_csv)
    name = name or want.starting_csv
    return Rules((keep,), installed=(Running(want.name, _version_in(name), name, channels),) if name else ())


def _version_in(name: str) -> str:
    """The version that a bundle's name ends in, for when the bundle has left the catalog."""
    parts = name.split(".")
    for start in range(1, len(parts) - 2):
        try:
            return parse_version(".".join(parts[start:]).removeprefix("v"), strict=True).text
        except InputError:
            continue
    return ""


def _is_ours(obj: Object) -> bool:
    """Other projects have a kind called Subscription too."""
    group = "operators.coreos.com/"
    return obj["kind"] != "Subscription" or str(obj.get("apiVersion", group)).startswith(group)


def _keep_text(document: Document, value: Any) -> None:
    if isinstance(value, dict):
        document.keep_text(value, *_TEXT)
        document.keep_text(value.get("channels"))
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _keep_text(document, item)


def _sentence(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"{error}. Correct that field."
