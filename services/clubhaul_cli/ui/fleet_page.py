"""Versions side by side, with a column for each kubeconfig context."""

from collections.abc import Mapping

import msgspec

from clubhaul.api.state import Concern
from clubhaul.documents import Object
from clubhaul.versions import parse_version
from clubhaul_cli.connect.contexts import Answers
from clubhaul_cli.extension.status import versions_of
from clubhaul_cli.ui.cards import cards
from clubhaul_cli.ui.markup import Child, tag
from clubhaul_cli.ui.shell import Shell
from clubhaul_cli.ui.widgets import badge, banner, command, prose, quiet, section

Overview = dict[str, list[Object]]


def fleet_page(answers: Answers[Overview]) -> Child:
    heading, start = tag("h1", "Fleet"), command("clubhaul ui --all-contexts")
    how = quiet("Start the page with every context of your kubeconfig, or repeat --context.")
    hint = None if answers.names[1:] else section("Compare clusters", how, start)
    if not answers.names:
        return [heading, hint]
    cells = {context: versions_of(overview) for context, overview in answers.read.items()}
    rows = {context: {row["name"]: row for row in overview["extensions"]} for context, overview in answers.read.items()}
    lines = []
    for name in sorted({name for column in cells.values() for name in column}):
        versions = [column[name]["installed"] for column in rows.values() if column.get(name, {}).get("installed")]
        highest = max(versions, key=parse_version, default="")
        said = {
            c: _cell(answers.read.get(c), rows.get(c, {}).get(name), cells.get(c, {}), highest) for c in answers.names
        }
        line = (tag("td", tag("div", cell), data_label=context) for context, cell in said.items())
        lines.append(tag("tr", tag("th", name, scope="row"), line, data_key=name))
    head = tag("tr", (tag("th", name or "this cluster", scope="col") for name in ("Extension", *answers.names)))
    grid = tag("table.fleet.stacks", tag("thead", head), tag("tbody", lines))
    pressing = {
        context: [msgspec.convert(found, Concern) for found in overview["attention"] if found["level"] != "notice"]
        for context, overview in answers.read.items()
    }
    return [
        heading,
        [
            banner("busy", f"{name or 'The cluster'} cannot be read.", prose(why))
            for name, why in answers.failed.items()
        ],
        section("Versions", tag("div.wide", grid, tabindex=0, role="region", aria_label="Versions by context")),
        [section(f"What needs you in {c}", cards(found, {}, Shell(c))) for c, found in pressing.items() if found],
        hint,
    ]


def _cell(overview: Overview | None, row: Object | None, cells: Mapping[str, str], highest: str) -> Child:
    if overview is None or row is None:
        return tag("span.quiet", "unknown" if overview is None else "absent")
    levels = {c["level"] for c in overview["attention"] if c["name"] == row["name"] and c["kind"] != "catalog"}
    tone = "bad" if "fault" in levels else "busy" if "action" in levels else "plain"
    versions, _, kinds = cells[row["name"]].removesuffix(")").partition(" (")
    older = row["installed"] and parse_version(row["installed"]) < parse_version(highest)
    remarks = [badge(kinds, tone) if kinds else None if row["ready"] else badge("not ready", "busy")]
    return [
        tag("div", versions.replace(" -> ", " → ")),
        remarks,
        tag("div.quiet", f"below {highest}") if older else None,
    ]
