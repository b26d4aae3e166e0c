"""The pages of the catalog, and of one package."""

import math
from collections.abc import Mapping

from markupsafe import Markup

from clubhaul.api import state
from clubhaul.browse import details_of, matching
from clubhaul.documents.text import did_you_mean
from clubhaul.errors import InputError, UnreachableError
from clubhaul.resolve import Want
from clubhaul.resolve.drawing import drawing_of
from clubhaul_cli.ui.graph import Mark, catalog_graph
from clubhaul_cli.ui.offers import offer_of
from clubhaul_cli.ui.rendering import render
from clubhaul_cli.ui.site import Site
from clubhaul_cli.ui.views import number_in

_PACKAGES_A_PAGE = 36


async def catalog(site: Site, query: Mapping[str, str]) -> Markup:
    time, words = site.turn_to(query.get("at", "")), query.get("q", "")
    cluster = await site.read(now=time is None)
    listing = await site.packages.listing(site.catalogs(cluster, time), described=True)
    found = matching(listing.packages, [words])
    pages = max(math.ceil(len(found) / _PACKAGES_A_PAGE), 1)
    page = min(number_in(query, "page") or 1, pages)
    return render(
        "catalog.html",
        cluster=cluster,
        missing=listing.missing,
        words=words,
        count=len(found),
        page=page,
        pages=pages,
        packages=[listed.summary() for listed in found[(page - 1) * _PACKAGES_A_PAGE : page * _PACKAGES_A_PAGE]],
        snapshots=listing.snapshots,
        rows=await site.rows(cluster, time),
        catalogs=[]
        if not cluster
        else [(each, state.catalog_health(each, cluster.services)) for each in cluster.catalogs],
    )


async def package(site: Site, catalog: str, name: str, query: Mapping[str, str]) -> Markup:
    time = site.turn_to(query.get("at", ""))
    cluster = await site.read(now=time is None)
    listing = await site.packages.listing(site.catalogs(cluster, time), described=True)
    if catalog in listing.missing:
        raise UnreachableError(f"The catalog {catalog} cannot be read. {listing.missing[catalog]}")
    offers = {found.catalog: found for found in listing.packages if found.package.name == name}
    if not (listed := offers.pop(catalog, None)):
        close = did_you_mean(name, {found.package.name for found in listing.packages if found.catalog == catalog})
        raise InputError(f"The catalog {catalog} offers no package {name}.{close}")
    offered, version = listed.package, query.get("version", "")
    channel = query.get("channel") or offered.default_channel
    if query.get("channel") and channel not in offered.channels:
        raise InputError(f"{name} has no channel {channel[:80]!r}. Choose from {', '.join(offered.channels)}.")
    channels = [channel] if channel in offered.channels else []
    bundle = details_of(listed, Want(name, channels, version))["bundle"]
    users = [row for row in await site.rows(cluster, time) if (row.catalog, row.package) == (catalog, name)]
    drawing, offer = drawing_of(catalog, offered, channels, ""), None
    shown = next((node.version for node in drawing.nodes if bundle and node.name == bundle["name"]), "")
    marks = {shown: Mark("shown", "shown here")}
    # An export and the past have no cluster to install it on.
    if cluster and bundle:
        named = bundle["name"], bundle["version"]
        offer = offer_of(catalog, name, "".join(channels), version, named, await site.state(cluster))
    for row in users:
        marks |= {marked: Mark(mark.kind, f"{row.name}: {mark.note}") for marked, mark in row.marks.items()}
    return render(
        "package.html",
        cluster=cluster,
        package=details_of(listed, Want(name)),
        snapshot=listing.snapshots[catalog],
        other_catalogs=list(offers),
        users=users,
        channel=channel if channels else "",
        version=version,
        bundle=bundle,
        offer=offer,
        description=await site.packages.description(listing.snapshots[catalog], name, bundle["name"] if bundle else ""),
        graph=catalog_graph(drawing, marks, shown),
        shell=site.shell,
    )
