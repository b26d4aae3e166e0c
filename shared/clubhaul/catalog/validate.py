"""Check a catalog as strictly as opm does, and report every problem at once."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from clubhaul.catalog.blobs import Blob
from clubhaul.catalog.bundles import ReadBundle
from clubhaul.catalog.catalog import index_blobs, index_files
from clubhaul.catalog.cel import TooCostlyError
from clubhaul.catalog.charts import is_archive, is_chart
from clubhaul.catalog.constraints import Need, traits_of
from clubhaul.catalog.index import Indexer, Parts, package_from
from clubhaul.catalog.model import Bundle, Entry, Package, Record
from clubhaul.catalog.providers import Providers
from clubhaul.digests import DNS_LABEL
from clubhaul.documents import Object
from clubhaul.documents.keys import nearest
from clubhaul.errors import InputError
from clubhaul.versions import parse_range, parse_version

_HOST = r"(?:[a-zA-Z0-9][a-zA-Z0-9-]*+(?:\.[a-zA-Z0-9][a-zA-Z0-9-]*+)*+|\[[0-9a-fA-F:]+\])(?::[0-9]+)?"
_PATH = r"[a-z0-9]++(?:(?:[._]|__|-+)[a-z0-9]++)*+"
_IMAGE = re.compile(
    rf"(?:{_HOST}/)?{_PATH}(?:/{_PATH})*+(?::\w[\w.-]{{0,127}})?"
    r"(?:@(?:sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}))?",
    re.ASCII,
)
_STRUCTURED = ("olm.gvk", "olm.gvk.required", "olm.package.required")
_DEMANDS = ("olm.gvk.required", "olm.package.required", "olm.label.required", "olm.constraint", "clubhaul.conflicts")
_Found = Iterator[tuple[str, str]]


class Problem(Record, frozen=True):
    # The file and line, unless the message starts with them.
    where: str
    package: str
    message: str

    def __str__(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message


class Report(Record, frozen=True):
    errors: tuple[Problem, ...]
    warnings: tuple[Problem, ...]
    packages: int
    bundles: int

    @property
    def ok(self) -> bool:
        return not self.errors


def validate(path: str | os.PathLike[str]) -> Report:
    return check(index_files(Path(path)))


def validate_blobs(blobs: Iterable[Object | Blob]) -> Report:
    return check(index_blobs(blobs, "catalog"))


def check(indexer: Indexer) -> Report:
    """Judge what an indexer has read, before it is finished."""
    errors = [Problem("", "", problem) for problem in indexer.problems]
    warnings = [] if indexer.parts or errors else [Problem("", "", "The catalog has no packages. Check the path.")]
    readable = {name: package_from(name, _readable(parts)) for name, parts in sorted(indexer.parts.items())}
    providers = Providers(readable)
    for name, package in readable.items():
        parts = indexer.parts[name]
        errors += [Problem(where, name, message) for where, message in package_errors(name, parts)]
        warnings += [Problem(where, name, message) for where, message in _warnings(package, parts, providers)]
    return Report(tuple(errors), tuple(warnings), len(readable), sum(len(p.bundles) for p in readable.values()))


def _readable(parts: Parts) -> Parts:
    return Parts(parts.default_channels or [("", "")], parts.channels, parts.bundles, parts.deprecations)


def package_errors(name: str, parts: Parts) -> _Found:
    """Where each error of one package is, and what it is."""
    yield from ((where, f"{schema} {blob or name}: {why}") for where, schema, blob, why in parts.unreadable)
    broken = {(schema, blob) for _, schema, blob, _ in parts.unreadable}
    channels = {channel for _, channel, _ in parts.channels} | {n for schema, n in broken if schema == "olm.channel"}
    bundles = {read.bundle.name for _, read in parts.bundles} | {n for schema, n in broken if schema == "olm.bundle"}
    if not parts.default_channels and ("olm.package", name) not in broken:
        first = next((where for where, _, _ in parts.channels), "") or next((where for where, _ in parts.bundles), "")
        yield first, f"package {name} has no olm.package blob. Add one, or correct the name."
    for where, default in parts.default_channels[:1]:
        if not DNS_LABEL.fullmatch(name):
            yield where, f"package {name}: the name is not a DNS label. Use up to 63 of a-z, 0-9 and inner dashes."
        if default not in channels:
            known = f"Choose from {', '.join(sorted(channels))}." if channels else "Add a channel."
            fault = f"{default} does not exist" if default else "is not set"
            yield where, f"package {name}: its defaultChannel {fault}. {known}"
    yield from ((where, f"package {name}: its icon is not base64data. Encode it again.") for where in parts.bad_icons)
    yield from _repeats((where, f"package {name}") for where, _ in parts.default_channels)
    yield from _repeats((where, f"channel {channel} of {name}") for where, channel, _ in parts.channels)
    yield from _repeats((where, f"bundle {read.bundle.name}") for where, read in parts.bundles)
    yield from _repeats((where, f"olm.deprecations of {name}") for where, _ in parts.deprecations)
    for where, channel, entries in parts.channels:
        yield from ((where, f"channel {channel} of {name}: {fault}") for fault in _channel(entries, bundles))
    listed = {entry.name for _, _, entries in parts.channels for entry in entries}
    versions: dict[tuple[str, str], str] = {}
    for where, read in parts.bundles:
        bundle = read.bundle
        yield from ((where, f"bundle {bundle.name}: {fault}") for fault in _bundle(read))
        if bundle.name not in listed and not any(schema == "olm.channel" for schema, _ in broken):
            yield where, f"bundle {bundle.name}: it is in no channel. Add it to one, or remove it."
        if (twin := versions.setdefault((bundle.version, bundle.release), bundle.name)) != bundle.name:
            yield where, f"bundle {bundle.name}: {twin} has the version {bundle.version} too. Change one of them."
    yield from _deprecations(name, parts, {"olm.package": {""}, "olm.channel": channels, "olm.bundle": bundles})


def _repeats(things: Iterable[tuple[str, str]]) -> _Found:
    first: dict[str, str] = {}
    for where, thing in things:
        if thing in first:
            yield where, f"{thing} is a duplicate of the one at {first[thing]}. Remove one."
        first.setdefault(thing, where)


def heads(entries: Sequence[Entry]) -> list[str]:
    superseded = {name for entry in entries for name in (entry.replaces, *entry.skips)}
    return sorted({entry.name for entry in entries} - superseded)


def _channel(entries: Sequence[Entry], bundles: set[str]) -> Iterator[str]:
    if not entries:
        yield "it has no entries. Add one, or remove the channel."
        return
    for name, count in Counter(entry.name for entry in entries).items():
        if count > 1:
            yield f"the entry {name} is a duplicate. List it once."
        if name not in bundles:
            yield f"the entry {name or 'without a name'} has no olm.bundle. Add the bundle, or remove the entry."
    for entry in entries:
        if "" in entry.skips:
            yield f"the entry {entry.name} skips an empty name. Remove that."
        if entry.skip_range and (fault := range_fault(entry.skip_range)):
            yield f"the skipRange of {entry.name}: {fault}"
    by_name = {entry.name: entry for entry in entries}
    if len(tops := heads(entries)) != 1:
        if tops:
            fix = " ".join(_dangling(entries, tops, bundles)) or "Let one replace or skip the others."
            yield f"it has {len(tops)} heads: {', '.join(tops)}. {fix}"
        else:
            yield f"it has no head, since its edges form a cycle among {', '.join(by_name)}. Remove an edge."
        return
    skipped = {name for entry in entries for name in entry.skips}
    walk = {(name := tops[0]): None}
    while (name := by_name[name].replaces) in by_name and name not in skipped:
        if name in walk:
            yield f"its replaces edges form a cycle: {' -> '.join([*walk, name])}. Remove one."
            return
        walk[name] = None
    if stranded := sorted(by_name.keys() - walk.keys() - skipped):
        yield f"these are stranded, off the replaces chain from {tops[0]}: {', '.join(stranded)}. Replace or skip them."


def _dangling(entries: Sequence[Entry], tops: Sequence[str], bundles: set[str]) -> Iterator[str]:
    """A slip in `replaces` leaves the bundle that was meant as a second head."""
    for entry in entries:
        if entry.replaces and entry.replaces not in bundles:
            meant = nearest(entry.replaces, (top for top in tops if top != entry.name))
            fix = f"Did you mean {meant}?" if meant else "Correct that name."
            yield f"{entry.name} replaces {entry.replaces}, which is not in the package. {fix}"


@lru_cache(maxsize=1024)
def range_fault(text: str) -> str:
    try:
        parsed = parse_range(text, "catalog")
    except InputError as error:
        return str(error)
    return f"opm and OLM cannot read {text!r}. Write {parsed.corrected!r}." if parsed.needs_correction else ""


def _bundle(read: ReadBundle) -> Iterator[str]:
    bundle = read.bundle
    try:
        parse_version(bundle.version, bundle.release, strict=True)
    except InputError as error:
        yield str(error)
    yield from release_faults(bundle)
    for item in bundle.properties:
        if not item.type or item.value is None:
            yield f"the property {item.type or 'without a type'} needs a type and a value. Add what it lacks."
        elif item.type == "olm.package" and item.value.get("packageName") != bundle.package:
            yield f"its olm.package property names {item.value.get('packageName')}, not {bundle.package}. Correct one."
        elif item.type in _STRUCTURED and not isinstance(item.value, dict):
            yield f"the value of {item.type} is not an object. Correct it."
    if not bundle.image and not read.has_objects:
        yield "it has neither an image nor olm.bundle.object properties. Add an image."
    for image in dict.fromkeys(filter(None, (bundle.image, *read.related_images))):
        if is_archive(image) and image == bundle.image and is_chart(bundle):
            continue
        if not is_image(image):
            yield f"{image[:200]!r} is not an image reference. Write it like registry.example/name:tag."


def is_image(text: str) -> bool:
    return len(text) <= 512 and _IMAGE.fullmatch(text) is not None


def release_faults(bundle: Bundle) -> Iterator[str]:
    if bundle.release and "+" in bundle.version:
        yield f"it has the release {bundle.release}, and build metadata in {bundle.version}. Keep one of the two."
    elif bundle.release and bundle.name != (name := f"{bundle.package}-v{bundle.version}-{bundle.release}"):
        yield f"a bundle with a release is named <package>-v<version>-<release>. Name it {name}."


def _deprecations(name: str, parts: Parts, known: Mapping[str, set[str]]) -> _Found:
    for where, entries in parts.deprecations:
        seen = set()
        for entry in entries:
            schema, subject = entry.reference.schema, entry.reference.name or ""
            prefix = f"the deprecation of {f'{schema} {subject}'.strip()} in {name}"
            if schema not in known:
                yield where, f"{prefix} refers to an unknown schema. Choose from {', '.join(known)}."
            elif subject not in known[schema]:
                fix = "must not have a name" if schema == "olm.package" else "refers to nothing that exists"
                yield where, f"{prefix} {fix}. Correct or remove the name."
            if (schema, subject) in seen:
                yield where, f"{prefix} is a duplicate. Remove one."
            seen.add((schema, subject))
            if not entry.message:
                yield where, f"{prefix} has no message. Add one."


def _warnings(package: Package, parts: Parts, providers: Providers) -> _Found:
    yield from parts.stray_keys
    faults: dict[str, list[tuple[str, str]]] = {}
    for where, read in parts.bundles:
        for fault in _dependencies(read.bundle, providers):
            faults.setdefault(fault, []).append((where, read.bundle.name))
    for fault, bundles in faults.items():
        more = f" and {len(bundles) - 3} more" if len(bundles) > 3 else ""
        yield bundles[0][0], f"bundle {', '.join(name for _, name in bundles[:3])}{more}: {fault}"
    for where, channel, entries in parts.channels:
        for entry in entries:
            for name in (entry.replaces, *entry.skips) if entry.name in package.bundles else ():
                if name in package.bundles and package.bundles[name].order > package.bundles[entry.name].order:
                    edge = f"the edge from {name} to {entry.name} goes down in version"
                    yield where, f"channel {channel} of {package.name}: {edge}, so it is not followed. Reverse it."


def _dependencies(bundle: Bundle, providers: Providers) -> Iterator[str]:
    demands = tuple(item for item in bundle.properties if item.type in _DEMANDS)
    if not demands:
        return
    traits = traits_of(replace(bundle, properties=demands))
    terms: list[Need] = [*traits.needs, *traits.conflicts]
    for term in terms:
        terms += term.terms
        if term.range and (fault := range_fault(term.range)):
            yield f"the versionRange for {term.name}: {fault}"
    for need in traits.needs:
        try:
            if need.kind == "unreadable":
                yield f"it can never be installed, because of its {need}"
            elif not providers.meeting_within_limit(need):
                yield f"it needs {need}, which nothing in this catalog meets. Add a provider here or elsewhere."
        except TooCostlyError as error:
            yield f"it can never be installed: {error}"
