"""One package in detail."""

from collections.abc import Sequence

import typer

from clubhaul.catalog import Bundle, Package
from clubhaul.catalog.constraints import traits_of
from clubhaul.catalog.descriptions import head_of
from clubhaul.documents import Object
from clubhaul.documents.text import as_lines
from clubhaul.resolve import Want, parse_want
from clubhaul.resolve.graph import graph_of
from clubhaul.versions import parse_range, parse_version
from clubhaul_cli.catalog.packages import Listed, browse, find, require_channels
from clubhaul_cli.output import Format, say, say_json

_LABELS = {
    "image": "Image",
    "provides": "Provides",
    "needs": "Needs",
    "conflicts": "Conflicts with",
    "installModes": "Install modes",
    "minKubeVersion": "Kubernetes from",
    "nativeAPIs": "Native APIs",
    "platforms": "Platforms",
    "deprecation": "Deprecated",
}


def show_package(want: str, catalog: list[str] | None, output: Format) -> None:
    wanted = parse_want(want)
    offered = require_channels(
        find(browse(catalog, described=True, wanted=wanted.package), wanted.package), wanted.channels
    )
    shown = [details_of(listed, wanted) for listed in offered]
    if output is Format.json:
        say_json(shown)
    else:
        say("\n\n".join(map(_text, shown)))
    raise typer.Exit(0 if any(details["bundle"] for details in shown) else 1)


def details_of(listed: Listed, want: Want) -> Object:
    package, wanted = listed.package, parse_range(want.version or "")
    channels = [
        {
            "name": name,
            "head": head.version if (head := head_of(package, name)) else "",
            "versions": [bundle.version for bundle in reversed(graph_of(package, [name]).ascending)],
            "deprecation": package.deprecated_channels.get(name, ""),
        }
        for name in package.channels
        if name in want.channels or not want.channels
    ]
    best = next((bundle for bundle in graph_of(package, want.channels).bundles if bundle.order in wanted), None)
    bundle = best and _bundle(best) | {"deprecation": package.deprecated_bundles.get(best.name, "")}
    return listed.summary() | {"provider": listed.about.provider, "channels": channels, "bundle": bundle}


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
        "nativeAPIs": list(bundle.native_apis),
        "platforms": list(bundle.platforms),
    }


def _text(details: Object) -> str:
    lines = [f"{details['name']} in the catalog {details['catalog']}"]
    about = (("Title", "title"), ("Summary", "summary"), ("Provider", "provider"), ("Deprecated", "deprecation"))
    lines += [f"  {label}: {details[key]}" for label, key in (*about, ("Unreadable", "problem")) if details[key]]
    for channel in details["channels"]:
        default = " (default)" if channel["name"] == details["defaultChannel"] else ""
        lines.append(f"Channel {channel['name']}{default}: {', '.join(channel['versions'])}")
        lines += [f"  Deprecated: {channel['deprecation']}"] if channel["deprecation"] else []
    if not (bundle := details["bundle"]):
        return as_lines([*lines, "No bundle is in that range."])
    lines.append(f"Bundle {bundle['name']}")
    return as_lines([*lines, *(f"  {label}: {text}" for label, text in bundle_facts(bundle))])


def bundle_facts(bundle: Object) -> list[tuple[str, str]]:
    """Of the `bundle` in a package's details."""
    given = ((label, bundle[key]) for key, label in _LABELS.items() if bundle[key])
    return [(label, ", ".join(value) if isinstance(value, list) else value) for label, value in given]
