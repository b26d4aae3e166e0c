"""Load catalogs for the commands that list, search and show them."""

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
from clubhaul_cli.catalog.source import blame_unread_files, load_opened, opened
from clubhaul_cli.output import Format, note, say_json, say_table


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


def matching(listed: list[Listed], words: Sequence[str]) -> list[Listed]:
    """Those in which every word occurs. Matches in the name come first."""
    terms = " ".join(words).casefold().split()
    found = [item for item in listed if all(term in _text(item) for term in terms)]
    return sorted(found, key=lambda item: -sum(term in item.package.name for term in terms))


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


def _text(item: Listed) -> str:
    about = item.about
    parts = (item.package.name, about.title, about.summary, about.provider, *about.keywords)
    return "\n".join([*parts, *package_traits(item.package).apis]).casefold()
