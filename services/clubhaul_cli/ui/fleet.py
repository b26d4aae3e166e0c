"""The page that shows several clusters side by side."""

import asyncio
from collections.abc import Mapping
from typing import NamedTuple

from markupsafe import Markup

from clubhaul.api import state
from clubhaul.versions import parse_version
from clubhaul_cli.connect.contexts import Answers
from clubhaul_cli.ui.cards import TONES, cards_of
from clubhaul_cli.ui.live import Cluster
from clubhaul_cli.ui.rendering import Shell, render
from clubhaul_cli.ui.rows import Row, of_cluster
from clubhaul_cli.ui.site import Site


class _Cell(NamedTuple):
    row: Row
    # The installed one, and the decided one if that differs.
    versions: list[str]
    # The highest version that any cluster has, if this one's is lower.
    below: str


async def fleet(site: Site) -> Markup:
    answers, _ = await asyncio.gather(site.fleet(), site.reader.refresh())
    return compare(answers)


def compare(answers: Answers[Cluster]) -> Markup:
    rows: dict[str, dict[str, Row]] = {}
    cards, shells = {}, {context: Shell(context) for context in answers.read}
    for context, cluster in answers.read.items():
        own = [of_cluster(extension, context, cluster.services) for extension in cluster.extensions]
        for row in own:
            rows.setdefault(row.name, {})[context] = row
        shared = state.needs_attention([], cluster.catalogs, context, cluster.services)
        cards[context] = [card for card in cards_of(own, shared, shells[context], context) if card.concern.urgent]
    extensions = {name: _cells(by_context) for name, by_context in sorted(rows.items())}
    return render("fleet.html", answers=answers, extensions=extensions, cards=cards, shells=shells, tones=TONES)


def _cells(rows: Mapping[str, Row]) -> dict[str, _Cell]:
    highest = max((row.version for row in rows.values() if row.version), key=parse_version, default="")
    cells = {}
    for context, row in rows.items():
        assert row.extension
        resolution = row.extension.status.resolution
        decided = [resolution.target.version] if resolution and resolution.target else []
        below = highest if row.version and parse_version(row.version) < parse_version(highest) else ""
        cells[context] = _Cell(row, list(dict.fromkeys([row.version or "none", *filter(None, decided)])), below)
    return cells
