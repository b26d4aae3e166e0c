"""The packages of the catalogs that a user names. Without any, the cluster's catalogs are read."""

import typer

from clubhaul.browse import Listed, bundle_facts, matching
from clubhaul.catalog import Catalog
from clubhaul.catalog.blobs import scan_blobs
from clubhaul.catalog.descriptions import About, describe
from clubhaul.documents import Object
from clubhaul.documents.text import as_lines, did_you_mean
from clubhaul.errors import RejectedError
from clubhaul.local.catalogs import blame_unread_files, load_opened, opened
from clubhaul.resolve import Want
from clubhaul.resolve.causes import Cause, narrate, suggest
from clubhaul_cli.output import TERMINAL, Format, note, say_json, say_table


def browse(sources: list[str] | None, *, described: bool = False, wanted: str = "") -> list[Listed]:
    """Every package, by name."""
    loaded: list[tuple[Catalog, dict[str, About]]] = []
    for source in sources or ():
        with opened(source, TERMINAL) as path:
            catalog = load_opened(source, path, TERMINAL)
            blobs = scan_blobs(path, lambda problem: None)
            loaded.append((catalog, describe(blobs, catalog.packages.values()) if described else {}))
    if not sources:
        import asyncio

        from clubhaul_cli.extension.cluster_state import read_catalogs

        loaded = asyncio.run(read_catalogs(described=described))
    blame_unread_files([catalog for catalog, _ in loaded], filter(None, [wanted]))
    found = [Listed(c.name, p, about.get(p.name, About())) for c, about in loaded for p in c.packages.values()]
    return sorted(found, key=lambda listed: listed.package.name)


def offering(want: Want, sources: list[str] | None, *, described: bool = False) -> list[Listed]:
    """The package in each catalog that has it, with one of the channels."""
    listed, channels = browse(sources, described=described, wanted=want.package), want.channels
    if not (offered := [item for item in listed if item.package.name == want.package]):
        close = suggest(want.package, {item.package.name for item in listed})
        raise RejectedError(narrate([Cause("no-package", want.package, suggestion=close)]))
    if found := [item for item in offered if not channels or set(channels) & item.package.channels.keys()]:
        return found
    known = sorted({name for item in offered for name in item.package.channels})
    raise RejectedError(
        narrate([Cause("no-channel", want.package, channels[0], ", ".join(known), suggest(channels[0], known))])
    )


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


def details_text(details: Object) -> str:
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
