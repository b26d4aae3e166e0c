"""Helm charts as the blobs of a file-based catalog, so that a chart repository is read like any other catalog."""

import re
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import suppress

from msgspec import Struct

from clubhaul.catalog.model import Bundle, Package
from clubhaul.digests import DNS_LABEL
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.versions import Version, parse_range, parse_version

# The property that marks a bundle as a chart. Its value may have kubeVersion.
CHART = "clubhaul.chart"
CHANNEL = "stable"
# A chart's `image` is an image, or else the URL of its archive, followed by this and the checksum if that is known.
CHECKSUM = "#sha256="
_ARCHIVE = re.compile(rf"(?=.{{,2048}}(?:#|$))https?://[^#]+(?:{CHECKSUM}[0-9a-f]{{64}})?")
# The resolver's memory for a package's edges grows with the square of this.
MAX_VERSIONS = 10_000
_DEPRECATED = "Its publisher has marked it as deprecated."


class Chart(Struct, frozen=True, gc=False):
    """One version of a chart, as its repository lists it."""

    version: str
    image: str
    kube_version: str = ""
    deprecated: bool = False
    description: str = ""
    keywords: tuple[str, ...] = ()
    created: str = ""

    @classmethod
    def of(cls, metadata: Object, version: str, image: str) -> "Chart":
        """From the fields of Chart.yaml. One of the wrong shape counts as absent."""

        def text(key: str, most: int) -> str:
            return value[:most] if isinstance(value := metadata.get(key), str) else ""

        words = metadata.get("keywords")
        keywords = tuple(word[:64] for word in words[:32] if isinstance(word, str)) if isinstance(words, list) else ()
        deprecated = metadata.get("deprecated") is True or text("deprecated", 5).lower() in ("true", "yes", "on")
        described = text("description", 300), keywords, text("created", 64)
        return cls(semver(version), image, text("kubeVersion", 256).strip(), deprecated, *described)


def semver(version: str) -> str:
    """Helm takes v1.02 for 1.2.0."""
    numbers = parse_version(version).precedence[:3]
    suffix = re.search(r"[-+].*|$", version.strip())
    return parse_version("{}.{}.{}".format(*numbers) + (suffix[0] if suffix else ""), strict=True).text


def major_of(version: Version) -> tuple[int, int]:
    """In 0.x, a minor version counts as a major one."""
    major, minor = version.precedence[:2]
    return major, 0 if major else minor


def chart_of(bundle: Bundle) -> Object | None:
    for item in bundle.properties:
        if item.type == CHART:
            return item.value if isinstance(item.value, dict) else {}
    return None


def is_chart(subject: Bundle | Package) -> bool:
    bundle = subject if isinstance(subject, Bundle) else next(iter(subject.bundles.values()), None)
    return bundle is not None and chart_of(bundle) is not None


def is_archive(image: str) -> bool:
    return _ARCHIVE.fullmatch(image) is not None


def is_republished(running: Bundle, listed: Bundle) -> bool:
    """Whether a chart's version has other content now. An archive's digest and a manifest's cannot be compared."""
    mark = CHECKSUM if is_archive(running.image) else "@"
    before, now = (bundle.image.partition(mark)[2] for bundle in (running, listed))
    return is_chart(running) and is_chart(listed) and bool(before and now) and before != now


def unmet_kube_version(bundle: Bundle, kube: tuple[int, ...]) -> str:
    """A chart's kubeVersion, if that does not hold. As in Helm, one that cannot be read never does."""
    if not (wanted := str((chart_of(bundle) or {}).get("kubeVersion") or "")):
        return ""
    with suppress(InputError):
        if parse_version(".".join(map(str, kube))) in parse_range(wanted):
            return ""
    return wanted


def stepping_stones(package: Package, kept: Set[str]) -> set[str]:
    """What else the lowest of some versions needs to reach the highest: the last release of each major on the way."""
    majors = [major_of(package.bundles[name].order) for name in kept]
    releases = sorted((b for b in package.bundles.values() if not b.order.is_prerelease), key=lambda b: b.order)
    low, high, last = min(majors), max(majors), {major_of(bundle.order): bundle.name for bundle in releases}
    return {name for major, name in last.items() if low <= major < high} - kept


def chained(entries: Iterable[Object]) -> Iterator[Object]:
    """Each replaces the one before, which it follows anyway. That gives their channel one head."""
    before: Object = {}
    for entry in entries:
        yield {"name": entry["name"], "skipRange": entry.get("skipRange")} | before
        before = {"replaces": entry["name"]}


def chart_blobs(name: str, listed: Iterable[Chart], report: Callable[[str], None]) -> Iterator[Object]:
    """The package of one chart. Of entries with one version, the one that was created last counts."""
    charts: dict[str, Chart] = {}
    for chart in sorted(listed, key=lambda c: (parse_version(c.version), c.version, c.created, c.image)):
        if chart.version in charts and charts[chart.version].image != chart.image:
            report(f"Chart {name} {chart.version} is listed more than once. The one that was created last counts.")
        charts[chart.version] = chart
    if len(charts) > MAX_VERSIONS:
        report(f"Chart {name} has over {MAX_VERSIONS:,} versions, so the lowest are left out.")
        charts = dict(list(charts.items())[-MAX_VERSIONS:])
    if charts and not all(map(DNS_LABEL.fullmatch, name.split("."))):
        report(f"Chart {name[:80]!r} is left out, since a name has only a-z, 0-9, dots and inner dashes. Rename it.")
    elif charts:
        yield from _blobs(name, charts)


def _blobs(name: str, charts: dict[str, Chart]) -> Iterator[Object]:
    head = max(charts.values(), key=lambda chart: (not (order := parse_version(chart.version)).is_prerelease, order))
    about = {"description": head.description, "keywords": head.keywords}
    yield {
        "schema": "olm.package",
        "name": name,
        "defaultChannel": CHANNEL,
        "properties": [{"type": CHART, "value": about}],
    }
    yield {"schema": "olm.channel", "package": name, "name": CHANNEL, "entries": list(chained(_entries(name, charts)))}
    deprecated = [{"schema": "olm.package"}] * head.deprecated
    for version, chart in charts.items():
        properties = [
            {"type": "olm.package", "value": {"packageName": name, "version": version}},
            {"type": CHART, "value": {"kubeVersion": chart.kube_version} if chart.kube_version else {}},
        ]
        bundle = {"schema": "olm.bundle", "name": f"{name}.v{version}"}
        yield {**bundle, "package": name, "image": chart.image, "properties": properties}
        deprecated += [bundle] * chart.deprecated
    if deprecated:
        entries = [{"reference": reference, "message": _DEPRECATED} for reference in deprecated]
        yield {"schema": "olm.deprecations", "package": name, "entries": entries}


def _entries(name: str, ascending: Iterable[str]) -> Iterator[Object]:
    """Each version follows the highest release of the major before, and all since. Edges never lead down."""
    major, floor, release = None, "", "0.0.0-0"
    for text in ascending:
        version = parse_version(text)
        if major_of(version) != major:
            major, floor = major_of(version), release.partition("+")[0]
        yield {"name": f"{name}.v{text}", "skipRange": f">={floor}"}
        release = release if version.is_prerelease else text
