"""The catalog browser: all packages, and one."""

from collections.abc import Mapping, Sequence

from clubhaul.api import ClusterCatalog
from clubhaul.api.state import needs_attention
from clubhaul.browse import Listed, bundle_facts, details_of, matching
from clubhaul.errors import InputError
from clubhaul.resolve import Want
from clubhaul.resolve.drawing import drawing_of
from clubhaul_cli.ui.catalogs import Stock
from clubhaul_cli.ui.graph import Mark, catalog_graph
from clubhaul_cli.ui.markup import Child, Markup, tag
from clubhaul_cli.ui.rows import Row
from clubhaul_cli.ui.shell import Shell
from clubhaul_cli.ui.widgets import (
    address,
    badge,
    banner,
    command,
    extension_link,
    facts,
    field,
    form,
    links,
    number_in,
    prose,
    quiet,
    section,
    table,
)

_PAGE = 36


def catalog_page(
    stock: Stock,
    snapshots: Mapping[str, str],
    catalogs: Sequence[ClusterCatalog],
    rows: Sequence[Row],
    query: Mapping[str, str],
) -> Child:
    """`snapshots` are by the catalog's name."""
    words, found = query.get("q", ""), matching(stock.listed, [query.get("q", "")])
    pages = max(-(-len(found) // _PAGE), 1)
    page = min(number_in(query, "page") or 1, pages)
    tiles = (_tile(listed, snapshots[listed.catalog], rows) for listed in found[(page - 1) * _PAGE :][:_PAGE])
    paging = {
        "Previous": address("catalog", q=words, page=page - 1) * (page > 1),
        "Next": address("catalog", q=words, page=page + 1) * (page < pages),
    }
    count = f"{len(found)} package{'s' * (len(found) != 1)}" + f", page {page} of {pages}" * (pages > 1)
    states = {c.name: [c.name, str(c.spec.priority), str(c.status.packages or "—"), _state(c)] for c in catalogs}
    return [
        tag("h1", "Catalog"),
        [banner("busy", f"The catalog {name} is left out.", prose(why)) for name, why in stock.missing.items()],
        tag("section", form("/catalog", "Search", field("Name, summary, keyword or API", "q", words))),
        quiet(count if found or not words else "No package matches. Try fewer words."),
        tag("ul.tiles", tiles),
        links("Paging", paging),
        section("Catalogs", table(["Catalog", "Priority", "Packages", "State"], states)) if states else None,
    ]


def _state(catalog: ClusterCatalog) -> Child:
    failures, problems = [found.message for found in needs_attention([], [catalog])], catalog.status.problems or []
    word = "unavailable" if not catalog.available else "serving" if catalog.status.is_true("Serving") else "loading"
    said = badge("failing", "bad") if failures else badge("hidden" if catalog.spec.hidden else word)
    return [said, [tag("div.quiet", prose(text)) for text in (*failures, *problems)]]


def _is_from(row: Row, listed: Listed) -> bool:
    return (row.catalog, row.package) == (listed.catalog, listed.package.name)


def _icon(snapshot: str, package: str) -> Markup:
    """Only ever as an image, in which an SVG runs no script and loads nothing."""
    return tag("img.icon", src=address("icons", snapshot, package), alt="", width=48, height=48, loading="lazy")


def _tile(listed: Listed, snapshot: str, rows: Sequence[Row]) -> Markup:
    about, name = listed.summary(), listed.package.name
    installed = sorted({row.version for row in rows if _is_from(row, listed) and row.version})
    marks = [
        badge(f"installed: {', '.join(installed)}", "done") if installed else None,
        badge("deprecated", "busy") if about["deprecation"] else None,
        badge("unreadable", "bad") if about["problem"] else None,
    ]
    words = [
        tag("a", name, href=address("catalog", listed.catalog, name)),
        tag("div.quiet", " · ".join(filter(None, (about["version"], listed.catalog)))),
        tag("p", about["summary"] or about["title"]),
        [[mark, " "] for mark in marks if mark],
    ]
    return tag("li", _icon(snapshot, name), tag("div", words), data_key=f"{listed.catalog}/{name}")


def package_page(
    listed: Listed,
    snapshot: str,
    rivals: Sequence[str],
    rows: Sequence[Row],
    query: Mapping[str, str],
    shell: Shell | None,
) -> Child:
    """`rivals` are the other catalogs that offer it. Without a `shell`, there is no cluster to install it on."""
    package, name, version = listed.package, listed.package.name, query.get("version", "")
    channel = query.get("channel", "") or package.default_channel
    if query.get("channel") and channel not in package.channels:
        raise InputError(f"{name} has no channel {channel[:80]!r}. Choose from {', '.join(package.channels)}.")
    channels = [channel] if channel in package.channels else []
    about, shown = details_of(listed, Want(name)), details_of(listed, Want(name, channels, version))["bundle"]
    users = [row for row in rows if _is_from(row, listed)]

    def link(channel: str, version: str = "") -> str:
        return address("catalog", listed.catalog, name, channel=channel, version=version)

    marks = {shown["version"]: Mark("shown", "shown here")} if shown else {}
    for row in users:
        marks |= {v: Mark(mark.kind, f"{row.name}: {mark.note}") for v, mark in row.marks.items()}
    graph = catalog_graph(drawing_of(listed.catalog, package, channels, ""), marks, lambda v: link(channel, v))
    legend = quiet("A solid line is replaces. A dashed one is skips or skipRange.")
    offered = {
        found["name"]: [
            [
                tag("a", found["name"], href=link(found["name"])),
                " (default)" * (found["name"] == package.default_channel),
            ],
            found["head"],
            [
                tag(
                    "details",
                    tag("summary", str(len(found["versions"]))),
                    tag("div.links", (tag("a", v, href=link(found["name"], v)) for v in found["versions"])),
                ),
                [badge("deprecated", "busy"), " ", prose(found["deprecation"])] if found["deprecation"] else None,
            ],
        ]
        for found in about["channels"]
    }
    overview: list[tuple[str, Child]] = [
        *((label, about[key]) for label, key in (("Title", "title"), ("Summary", "summary"), ("Provider", "provider"))),
        ("Catalog", listed.catalog),
        ("Also in", [tag("div", tag("a", rival, href=address("catalog", rival, name))) for rival in rivals]),
        ("Extensions", [tag("div", extension_link(row.name), f" {row.version}") for row in users]),
    ]
    want = name + f"/{channel}" * bool(channels) + f"@{version}" * bool(version)
    commands = []
    if shell and shown:
        commands = [
            command(shell.clubhaul("diff", f"--install={want}"), "Review its permissions"),
            command(shell.clubhaul("install", want), "Install, pinned to this version" if version else "Install"),
            *[quiet("These take it from the catalog with the highest priority, which may be another.")] * bool(rivals),
        ]
    bundle = facts(bundle_facts(shown)) if shown else quiet("No bundle is in that range.")
    return [
        tag("h1", _icon(snapshot, name), name),
        banner("busy", "This package is deprecated.", prose(package.deprecation)) if package.deprecation else None,
        banner("bad", "This package cannot be read.", prose(package.problem)) if package.problem else None,
        tag(
            "div.columns",
            tag(
                "div",
                section("Overview", facts(overview)),
                section(f"Bundle {shown['name']}" if shown else "Bundle", bundle, commands),
            ),
            tag(
                "div",
                section(f"Upgrades in {channel}", graph, legend) if channels else None,
                section("Channels", table(["Channel", "Head", "Versions"], offered)),
            ),
        ),
    ]
