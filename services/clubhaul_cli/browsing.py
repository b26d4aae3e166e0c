"""Load catalogs for the commands that list, search and show them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

import typer

from clubhaul.catalog import Catalog, Package
from clubhaul.catalog.about import About, describe, head_of
from clubhaul.catalog.blobs import scan_blobs
from clubhaul.documents import Object
from clubhaul.resolve.causes import Cause, narrate, suggest
from clubhaul_cli.catalog_opening import opened
from clubhaul_cli.output import note
from clubhaul_cli.planning import load_opened

Catalogs = Annotated[
    list[str] | None,
    typer.Option("--catalog", help="A catalog file, folder or image. Repeatable. Without it, the cluster's catalogs."),
]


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


def browse(sources: list[str] | None, *, described: bool = False) -> list[Listed]:
    """Every package, by name. The cluster's snapshots hold no descriptions."""
    loaded: list[tuple[Catalog, dict[str, About]]] = []
    for source in sources or ():
        with opened(source) as path:
            catalog = load_opened(source, path)
            blobs = scan_blobs(path, lambda problem: None)
            loaded.append((catalog, describe(blobs, catalog.packages.values()) if described else {}))
    if not sources:
        import asyncio

        from clubhaul_cli.cluster_state import read_catalogs

        loaded = [(catalog, {}) for catalog in asyncio.run(read_catalogs())]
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
