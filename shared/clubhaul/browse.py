"""Packages as people look at them: a summary, a search, and one package in detail."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from clubhaul.catalog import Bundle, Package
from clubhaul.catalog.charts import chart_of
from clubhaul.catalog.constraints import traits_of
from clubhaul.catalog.descriptions import About, head_of
from clubhaul.catalog.providers import package_traits
from clubhaul.documents import Object
from clubhaul.resolve import Want
from clubhaul.resolve.graph import graph_of
from clubhaul.versions import parse_range, parse_version

_LABELS = {
    "image": "Image",
    "provides": "Provides",
    "needs": "Needs",
    "conflicts": "Conflicts with",
    "installModes": "Install modes",
    "minKubeVersion": "Kubernetes from",
    "kubeVersion": "Kubernetes",
    "nativeAPIs": "Native APIs",
    "platforms": "Platforms",
    "deprecation": "Deprecated",
}


@dataclass(frozen=True)
class Listed:
    catalog: str
    package: Package
    about: About = field(default_factory=About)

    def summary(self) -> Object:
        package = self.package
        head = head_of(package, package.default_channel)
        return {
            "name": package.name,
            "catalog": self.catalog,
            "defaultChannel": package.default_channel,
            "version": head.version if head else "",
            "channels": list(package.channels),
            "title": self.about.title,
            "summary": self.about.summary,
            "deprecation": package.deprecation,
            "problem": package.problem,
        }


def matching(listed: list[Listed], words: Sequence[str]) -> list[Listed]:
    """Those in which every word occurs. Matches in the name come first."""
    terms = " ".join(words).casefold().split()
    found = [item for item in listed if all(term in _text(item) for term in terms)]
    return sorted(found, key=lambda item: -sum(term in item.package.name for term in terms))


def _text(item: Listed) -> str:
    about = item.about
    parts = (item.package.name, about.title, about.summary, about.provider, *about.keywords)
    return "\n".join([*parts, *package_traits(item.package).apis]).casefold()


def details_of(listed: Listed, want: Want) -> Object:
    package, wanted = listed.package, parse_range(want.version or "")
    channels = [
        {
            "name": name,
            "head": head.version if (head := head_of(package, name)) else "",
            "versions": [bundle.version for bundle in reversed(graph_of(package, [name]).ascending)],
            "deprecation": package.deprecated_channels.get(name, ""),
        }
        for name in sorted(package.channels, key=_by_number)
        if name in want.channels or not want.channels
    ]
    graph = graph_of(package, want.channels)
    best = next((graph.ascending[place] for place in graph.ranked(graph.within(wanted))), None)
    bundle = best and _bundle(best) | {"deprecation": package.deprecated_bundles.get(best.name, "")}
    return listed.summary() | {"provider": listed.about.provider, "channels": channels, "bundle": bundle}


def _by_number(name: str) -> list[tuple[int, str]]:
    """So that v1.9 comes before v1.10."""
    return [(len(part) if place % 2 else 0, part) for place, part in enumerate(re.split(r"([0-9]+)", name))]


def newer_elsewhere(package: Package, channels: Sequence[str], installed: str) -> dict[str, str]:
    """The heads of other channels, by channel, that are above the installed version and all of these channels."""
    if not channels or not installed:
        return {}
    heads = {name: head for name in package.channels if (head := head_of(package, name))}
    own = max([parse_version(installed), *(bundle.order for bundle in graph_of(package, channels).ascending[-1:])])
    newer = sorted(
        (name for name in heads if heads[name].order > own), key=lambda name: heads[name].order, reverse=True
    )
    return {name: heads[name].version for name in newer}


def _bundle(bundle: Bundle) -> Object:
    traits = traits_of(bundle)
    return {
        "name": bundle.name,
        "version": bundle.version,
        "image": bundle.image,
        "provides": sorted(traits.apis),
        "needs": [str(need) for need in traits.needs],
        "conflicts": [str(need) for need in traits.conflicts],
        "installModes": list(bundle.install_modes or ()),
        "minKubeVersion": bundle.min_kube_version,
        "kubeVersion": (chart_of(bundle) or {}).get("kubeVersion", ""),
        "nativeAPIs": list(bundle.native_apis),
        "platforms": list(bundle.platforms),
    }


def bundle_facts(bundle: Object) -> list[tuple[str, str]]:
    """Of the `bundle` in a package's details."""
    given = ((label, bundle[key]) for key, label in _LABELS.items() if bundle[key])
    return [(label, ", ".join(value) if isinstance(value, list) else value) for label, value in given]
