"""opm's catalog templates, basic and semver. One names bundles by image; given their blobs, it becomes a catalog."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

import msgspec

from clubhaul.catalog import Bundle, Entry
from clubhaul.catalog.blobs import Blob
from clubhaul.catalog.bundles import BundleReader
from clubhaul.catalog.index import ENTRY
from clubhaul.catalog.model import Record
from clubhaul.curate.bundle_objects import METADATA, summarised, values_of
from clubhaul.documents import Document, Object
from clubhaul.documents.keys import check_keys, convert, fold_case, keys, nearest, stray_keys
from clubhaul.errors import InputError, about

# The least stable first.
LEVELS = ("candidate", "fast", "stable")
BASIC, SEMVER = "olm.template.basic", "olm.semver"
_TOP = keys("schema entries")
_SEMVER = keys(
    "schema generateMajorChannels generateMinorChannels defaultChannelTypePreference",
    **dict.fromkeys(LEVELS, keys(bundles=keys("image"))),
)
_BLOBS = {
    "olm.package": keys("schema name defaultChannel description properties", icon=keys("base64data mediatype")),
    "olm.channel": keys("schema package name properties", entries=ENTRY),
    "olm.bundle": keys("schema package name image properties relatedImages"),
    "olm.deprecations": keys("schema package", entries=keys("message", reference=keys("schema name"))),
}


class Streams(Record, frozen=True):
    generate_major_channels: bool = False
    generate_minor_channels: bool = False
    default_channel_type_preference: Literal["", "major", "minor"] = ""

    @property
    def kinds(self) -> list[str]:
        """The preferred one last."""
        kinds = ["major"] * self.generate_major_channels + ["minor"] * self.generate_minor_channels or ["minor"]
        if (preferred := self.default_channel_type_preference or kinds[-1]) not in kinds:
            raise InputError(f"It prefers {preferred} channels and generates none. Change one of the two.")
        return sorted(kinds, key=preferred.__eq__)


class Channels(NamedTuple):
    entries: dict[str, list[Entry]]
    default: str


def semver_channels(levels: Mapping[str, Sequence[Bundle]], streams: Streams) -> Channels:
    channels: dict[str, list[Entry]] = {}
    default = ""
    for level in LEVELS:
        for bundle, entry in _entries(sorted(levels.get(level, ()), key=lambda bundle: bundle.order)):
            major, minor = bundle.order.precedence[:2]
            for kind in streams.kinds:
                name = f"{level}-v{major}" if kind == "major" else f"{level}-v{major}.{minor}"
                # The last to begin is of the most stable level, and begins highest.
                default = default if name in channels else name
                channels.setdefault(name, []).append(entry)
    return Channels(dict(sorted(channels.items())), default)


def _entries(ascending: list[Bundle]) -> Iterator[tuple[Bundle, Entry]]:
    """Within a major version, the highest of each minor replaces that of the minor before, and skips all else below."""
    for lower, higher in pairwise(ascending):
        if (lower.order.precedence, lower.release) == (higher.order.precedence, higher.release):
            raise InputError(
                f"{lower.name} and {higher.name} differ at most in build metadata, so they have no order. Keep one."
            )
    for _, major in groupby(ascending, lambda bundle: bundle.order.precedence[0]):
        below, replaced = set[str](), ""
        for _, minor in groupby(major, lambda bundle: bundle.order.precedence[1]):
            *patches, top = minor
            yield from ((bundle, Entry(bundle.name)) for bundle in patches)
            below.update(bundle.name for bundle in patches)
            yield top, Entry(top.name, replaced, tuple(sorted(below - {replaced})))
            below.add(replaced := top.name)


class _Image(Record, frozen=True):
    image: str


class _Level(Record, frozen=True):
    bundles: tuple[_Image, ...] = ()


class _Semver(Streams, frozen=True):
    candidate: _Level = _Level()
    fast: _Level = _Level()
    stable: _Level = _Level()


@dataclass
class Template:
    source: str
    # Of a basic template: blobs that pass through, and the images of those to fill in.
    entries: list[Blob | str] = field(default_factory=list)
    # Of a semver template: the images of each level.
    levels: dict[str, list[str]] = field(default_factory=dict)
    streams: Streams = field(default_factory=Streams)
    warnings: list[str] = field(default_factory=list)

    @property
    def images(self) -> list[str]:
        listed = (image for images in self.levels.values() for image in images)
        return list(dict.fromkeys([*(entry for entry in self.entries if isinstance(entry, str)), *listed]))


def read_template(documents: Iterable[Document], source: str) -> Template:
    """A plain stream of blobs counts as a basic template, as it did for older releases of opm."""
    template = Template(source)
    for number, document in enumerate(documents):
        fold_case(document, _TOP)
        schema = str(document.value.get("schema") or "") if isinstance(document.value, dict) else ""
        if template.levels or (number and schema == SEMVER):
            raise InputError(f"{document.where}: a semver template is one document. Give each a file of its own.")
        if schema == SEMVER:
            _read_semver(document, template)
        elif schema == BASIC:
            template.warnings += map(str, stray_keys(document, _TOP))
            if not isinstance(entries := document.value.get("entries"), list):
                raise InputError(
                    " ".join([*template.warnings, f"{document.where}: it has no list of entries. Add one."])
                )
            for index in range(len(entries)):
                _read_entry(document.part("entries", index), template)
        elif schema not in _BLOBS and ("template" in schema or "semver" in schema.lower()):
            raise InputError(f"{document.at('schema')}: the schema {schema} is not known. Use {BASIC} or {SEMVER}.")
        else:
            _read_entry(document, template)
    if not template.entries and not template.images:
        raise InputError(f"{source} names no bundle. List the bundles' images in it.")
    return template


def _read_semver(document: Document, template: Template) -> None:
    fold_case(document, _SEMVER)
    check_keys(document, _SEMVER)
    read = convert(document, _Semver)
    template.levels = {level: [item.image.strip() for item in getattr(read, level).bundles] for level in LEVELS}
    template.streams = read


def _read_entry(document: Document, template: Template) -> None:
    fold_case(document, _TOP)
    value = document.value if isinstance(document.value, dict) else {}
    if not isinstance(schema := value.get("schema"), str):
        raise InputError(f"{document.at()}: this has no schema. Add one, or check its indentation.")
    if schema == "olm.bundle" and value.get("properties"):
        template.entries.append(Blob.of(document)._replace(line=document.line_of()))
        return
    if shape := _BLOBS.get(schema):
        fold_case(document, shape)
        template.warnings += map(str, stray_keys(document, shape))
    elif meant := nearest(schema, _BLOBS):
        template.warnings.append(f"{document.at('schema')}: the schema {schema} is not known. Did you mean {meant}?")
    if schema != "olm.bundle":
        template.entries.append(Blob.of(document)._replace(line=document.line_of()))
    elif not isinstance(image := value.get("image"), str) or not image.strip():
        raise InputError(f"{document.at()}: this olm.bundle has no image. Add it.")
    elif image.strip() not in template.entries:
        template.entries.append(image.strip())


def render_template(template: Template, bundles: Mapping[str, Blob], icons: Mapping[str, Object]) -> list[Blob]:
    """Both mappings are by image. A bundle without an icon is not in `icons`."""
    if not template.levels:
        return [bundles[entry] if isinstance(entry, str) else entry for entry in template.entries]
    reader = BundleReader()
    with about(template.source):
        read = {image: _read(reader, bundles[image]) for image in template.images}
        if len(packages := sorted({bundle.package for bundle in read.values()})) > 1:
            raise InputError(f"Its bundles are of the packages {', '.join(packages)}. Give each a template.")
        levels = {level: [read[image] for image in dict.fromkeys(listed)] for level, listed in template.levels.items()}
        channels, default = semver_channels(levels, template.streams)
    head = next(image for image, bundle in read.items() if bundle.name == channels[default][-1].name)
    described = values_of(summarised(bundles[head].document().value), METADATA)
    front = {"description": described and described[0].get("description"), "icon": icons.get(head)}
    made = [
        {
            "schema": "olm.package",
            "name": packages[0],
            "defaultChannel": default,
            **{k: v for k, v in front.items() if v},
        },
        *({"schema": "olm.channel", "package": packages[0], "name": n, "entries": e} for n, e in channels.items()),
    ]
    ordered = sorted(read, key=lambda image: read[image].order)
    return [
        *(Blob.parse(msgspec.json.encode(blob), template.source) for blob in made),
        *map(bundles.__getitem__, ordered),
    ]


def _read(reader: BundleReader, blob: Blob) -> Bundle:
    with about(f"{blob.where}: {blob.name}"):
        try:
            return reader.read(blob).bundle
        except msgspec.ValidationError as error:
            raise InputError(f"{error}. Correct that field.") from None


def as_basic_template(blobs: Sequence[Object]) -> Object:
    """A bundle that has no image stays whole."""
    entries = [
        {"schema": "olm.bundle", "image": blob["image"]}
        if blob["schema"] == "olm.bundle" and blob.get("image")
        else blob
        for blob in blobs
    ]
    return {"schema": BASIC, "entries": entries}
