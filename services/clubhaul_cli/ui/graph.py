"""A package's upgrade edges as SVG: a row for each version, newest first, with what became of it beside it."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from clubhaul.catalog import Bundle, Package
from clubhaul.errors import InputError
from clubhaul.resolve import Choice, Installed, Request
from clubhaul.resolve.causes import narrate
from clubhaul.resolve.graph import graph_of
from clubhaul_cli.ui.markup import Markup, tag

_ROW, _AXIS, _WIDTH = 34, 120, 1000
_MAX_ROWS = 24
_NOTE_CHARACTERS = 105


class Mark(NamedTuple):
    # chosen, planned, passed, rejected or failed
    kind: str
    note: str


def upgrade_graph(
    request: Request,
    snapshots: Mapping[str, Mapping[str, Package]],
    choice: Choice,
    ran: Sequence[str] = (),
    failed: Sequence[str] = (),
) -> Markup | None:
    """`ran` has the versions that were installed up to this decision, oldest first, and `failed` those that failed."""
    refs = sorted(request.catalogs, key=lambda ref: (ref.name != choice.catalog, -ref.priority))
    offers = (snapshots.get(ref.snapshot, {}).get(choice.package) for ref in refs)
    if (package := next(filter(None, offers), None)) is None:
        return None
    want = next((want for want in request.wants if want.key == choice.name), None)
    graph = graph_of(package, want.channels if want else ())
    chosen = [choice.bundle.version] if choice.bundle else []
    installed = next((item for item in request.installed if item.name == choice.name), None)
    before = installed and (installed.previous if installed.in_flight else installed.bundle)
    taken = [*(ran or ([before.version] if before else [])), *chosen]
    marks = _marks(installed, choice, taken, failed)

    bundles = {bundle.version: bundle for bundle in graph.ascending}
    for version in marks.keys() - bundles.keys():
        bundles[version] = Bundle(choice.package, "", version)
    try:
        versions = sorted(bundles, key=lambda version: bundles[version].order, reverse=True)
    except InputError:
        return None
    rows = _rows(versions, marks)
    height = {row: _ROW // 2 + place * _ROW for place, row in enumerate(rows) if isinstance(row, str)}
    edges = {(v, after.version): "edge" for v in height for after in graph.successors(bundles[v])}
    edges |= dict.fromkeys(pairwise([*chosen, *choice.then]), "edge.planned")
    edges |= dict.fromkeys(pairwise(taken), "edge.taken")
    arcs = [
        _arc(kind, start, end, height)
        for (start, end), kind in sorted(edges.items(), key=lambda edge: edge[1])
        if start != end and start in height and end in height
    ]
    nodes = [_node(row, _ROW // 2 + place * _ROW, marks) for place, row in enumerate(rows)]
    label = f"The upgrade graph of {choice.package}"
    return tag("svg.graph", arcs, nodes, viewBox=f"0 0 {_WIDTH} {len(rows) * _ROW}", role="img", aria_label=label)


def _marks(installed: Installed | None, choice: Choice, taken: Sequence[str], failed: Sequence[str]) -> dict[str, Mark]:
    marks = dict.fromkeys(failed, Mark("failed", "its pivot failed"))
    marks |= dict.fromkeys(taken, Mark("passed", "ran before"))
    for loss in choice.lost:
        marks |= dict.fromkeys(loss.versions, Mark("rejected", f"rejected: {narrate(loss.causes)}"))
    if installed:
        for bundle in (*installed.failed, *([installed.bundle] if installed.stuck else [])):
            marks[bundle.version] = Mark("failed", "its pivot failed or was stuck")
    marks |= dict.fromkeys(choice.then, Mark("planned", "planned"))
    if choice.bundle:
        notes = {"keep": "kept", "refuse": "keeps running", "rollback": "rolled back to"}
        marks[choice.bundle.version] = Mark("chosen", notes.get(choice.action, "chosen"))
    return marks


def _rows(versions: Sequence[str], marks: Mapping[str, Mark]) -> list[str | int]:
    """The versions that matter most, and a count in place of each run of others."""
    ranks = {"chosen": 0, "failed": 1, "planned": 2, "passed": 3, "rejected": 4}
    centre = next((at for at, version in enumerate(versions) if marks.get(version, ("",))[0] == "chosen"), 0)

    def rank(at: int) -> tuple[int, int]:
        return 0 if at == 0 else ranks.get(marks.get(versions[at], ("",))[0], 5), abs(at - centre)

    shown = set(sorted(range(len(versions)), key=rank)[:_MAX_ROWS])
    rows: list[str | int] = []
    for at, version in enumerate(versions):
        if at in shown:
            rows.append(version)
        elif rows and isinstance(rows[-1], int):
            rows[-1] += 1
        else:
            rows.append(1)
    return rows


def _arc(kind: str, start: str, end: str, height: Mapping[str, int]) -> Markup:
    low, high = height[start], height[end]
    out = _AXIS - min(16 + abs(low - high) // 3, 150)
    curve = f"M{_AXIS} {low} C{out} {low} {out} {high} {_AXIS} {high}"
    return tag(f"path.{kind}", tag("title", f"{start} to {end}"), d=curve)


def _node(row: str | int, y: int, marks: Mapping[str, Mark]) -> Iterator[Markup]:
    if isinstance(row, int):
        yield tag("text.quiet", f"… {row} more", x=_AXIS + 18, y=y + 5)
        return
    kind, note = marks.get(row, Mark("other", ""))
    cut = note if len(note) <= _NOTE_CHARACTERS else f"{note[: _NOTE_CHARACTERS - 1]}…"
    words = tag("text", tag("tspan.version", row), tag("tspan", cut, dx=14), x=_AXIS + 18, y=y + 5)
    yield tag(f"g.node.{kind}", tag("title", note or row), tag("circle", cx=_AXIS, cy=y, r=7), words, data_version=row)
