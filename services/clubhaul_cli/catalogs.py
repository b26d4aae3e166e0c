"""Catalog arguments: the packages to browse, and the rules for what to keep. Without one, the cluster is read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
import typer
from clubhaul.catalog import Catalog, Package
from clubhaul.catalog.blobs import scan_blobs
from clubhaul.catalog.descriptions import About, describe, head_of
from clubhaul.catalog.providers import package_traits
from clubhaul.documents import Object
from clubhaul.documents.text import did_you_mean
from clubhaul.resolve.causes import Cause, narrate, suggest
from clubhaul.local.catalogs import blame_unread_files, load_opened, opened
from clubhaul_cli.output import Format, note, say_json, say_table
from clubhaul.browse import Listed, _text, matching
import asyncio
import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from clubhaul.curate import Rules, Running
from clubhaul.curate.inputs import KINDS, read_rules, rules_of
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.versions import parse_version
from clubhaul_cli.manifest_files import read_resources
from clubhaul_cli.output import note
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
from clubhaul.browse import Listed
from clubhaul_cli.output import Format, say, say_json
from clubhaul.browse import _LABELS, _bundle, bundle_facts, details_of, newer_elsewhere



def browse(sources: list[str] | None, *, described: bool = False, wanted: str = "") -> list[Listed]:
    """Every package, by name."""
    loaded: list[tuple[Catalog, dict[str, About]]] = []
    for source in sources or ():
        with opened(source) as path:
            catalog = load_opened(source, path)
            blobs = scan_blobs(path, lambda problem: None)
            loaded.append((catalog, describe(blobs, catalog.packages.values()) if described else {}))
    if not sources:
        import asyncio

        from clubhaul_cli.extension.cluster_state import read_catalogs, read_descriptions

        loaded = asyncio.run(read_descriptions()) if described else [(c, {}) for c in asyncio.run(read_catalogs())]
    blame_unread_files([catalog for catalog, _ in loaded], filter(None, [wanted]))
    found = [Listed(c.name, p, about.get(p.name, About())) for c, about in loaded for p in c.packages.values()]
    return sorted(found, key=lambda listed: listed.package.name)




def find(listed: list[Listed], name: str) -> list[Listed]:
    """The package in each catalog that has it. Exits with 1 if none does."""
    if found := [item for item in listed if item.package.name == name]:
        return found
    close = suggest(name, {item.package.name for item in listed})
    note(f"error: {narrate([Cause('no-package', name, suggestion=close)])}")
    raise typer.Exit(1)




def require_channels(offered: list[Listed], channels: Sequence[str]) -> list[Listed]:
    """Those that have one of the channels. Exits with 1 if none does."""
    if found := [item for item in offered if not channels or set(channels) & item.package.channels.keys()]:
        return found
    known = sorted({name for item in offered for name in item.package.channels})
    cause = Cause("no-channel", offered[0].package.name, channels[0], ", ".join(known), suggest(channels[0], known))
    note(f"error: {narrate([cause])}")
    raise typer.Exit(1)




def list_packages(source: str | None, catalog: list[str] | None, output: Format) -> None:
    packages = [listed.summary() for listed in browse([*filter(None, [source]), *(catalog or ())])]
    if output is Format.json:
        say_json([{key: value for key, value in p.items() if key not in ("title", "summary")} for p in packages])
        return
    rows = []
    for package in packages:
        state = "(unreadable)" if package["problem"] else "(deprecated)" if package["deprecation"] else ""
        channels = f"{', '.join(package['channels'])} {state}"
        rows.append((package["name"], package["catalog"], package["version"], package["defaultChannel"], channels))
    say_table(("PACKAGE", "CATALOG", "VERSION", "DEFAULT", "CHANNELS"), rows)




def search(words: list[str], catalog: list[str] | None, output: Format) -> None:
    listed = browse(catalog, described=True)
    found = [item.summary() for item in matching(listed, words)]
    if output is Format.json:
        say_json(found)
    elif found:
        rows = [(p["name"], p["catalog"], p["version"], p["summary"] or p["title"]) for p in found]
        say_table(("PACKAGE", "CATALOG", "VERSION", "SUMMARY"), rows)
    else:
        close = did_you_mean("-".join(words), {item.package.name for item in listed})
        note(f"No package matches {' '.join(words)}.{close} Try fewer words, or `clubhaul catalog list`.")
    raise typer.Exit(0 if found else 1)




def installed_rules(pairs: Iterable[str]) -> Rules:
    running = []
    for pair in pairs:
        package, _, version = (side.strip() for side in pair.partition("="))
        if not package or not version:
            raise InputError(f"--installed {pair} is not PKG=VERSION. Write it like my-operator=1.2.3.")
        parse_version(version)
        running.append(Running(package, version))
    return Rules(installed=tuple(running))




def file_rules(paths: Sequence[Path], catalog: str = "") -> Rules:
    if not paths:
        return Rules()
    rules = read_rules((document for path in paths for document in read_resources(path, KINDS)), catalog)
    for line in rules.notes:
        note(f"warning: {line}")
    return rules




def cluster_rules() -> Rules:
    rules = Rules()
    for obj in asyncio.run(_installed_objects()):
        rules |= rules_of(obj) or Rules()
    return rules




async def _installed_objects() -> list[Object]:
    from clubhaul.api import ClusterExtension
    from clubhaul.kube import Ref, UnknownKindError
    from clubhaul_cli.connect.cluster import open_kube

    objects: list[Object] = []
    async with open_kube() as kube:
        for ref in (Ref.to(ClusterExtension), Ref("operators.coreos.com/v1alpha1", "Subscription")):
            # A cluster may have either kind, or both.
            with contextlib.suppress(UnknownKindError):
                objects += [{**item, "apiVersion": ref.api_version, "kind": ref.kind} for item in await kube.items(ref)]
    return objects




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


