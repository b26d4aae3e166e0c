"""Rules from oc-mirror's ImageSetConfiguration."""

from collections.abc import Iterator

import msgspec

from clubhaul.catalog.model import Record
from clubhaul.curate.rules import EVERY, Keep, Rules
from clubhaul.documents import Object
from clubhaul.documents.keys import keys
from clubhaul.errors import InputError
from clubhaul.render.registry.csv import without_nulls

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
