"""A package's upgrade edges, laid out as a row for each version, newest first, with arcs beside them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from clubhaul.catalog import Bundle, Package
from clubhaul.errors import InputError
from clubhaul.resolve import Choice, Installed, Request
from clubhaul.resolve.causes import narrate
from clubhaul.resolve.drawing import Drawing, drawing_of
from clubhaul.resolve.graph import graph_of

# As in style.css.
_ROW, _TALL_ROW, _WIDTH = 40, 64, 64
# A longer version needs a line of its own on a phone.
_SHORT_VERSION = 14
_FAILED = "its pivot did not succeed"


class Mark(NamedTuple):
    # shown, installed, waiting, failed, planned, passed, rejected, head, deprecated or other.
    kind: str
    note: str


class Arc(NamedTuple):
    kind: str
    start: str
    end: str
    # In SVG's syntax.
    path: str


class Graph(NamedTuple):
    package: str = ""
    rows: Sequence[str] = ()
    marks: Mapping[str, Mark] = {}
    arcs: Sequence[Arc] = ()
    width: int = _WIDTH
    height: int = 0
    tall: bool = False
    # The version that the reader is looking at, and those that the catalog lets it upgrade to, highest first.
    chosen: str = ""
    onward: Sequence[str] = ()
    # Why there is nothing to draw.
    problem: str = ""

    def mark(self, version: str) -> Mark:
        return self.marks.get(version, Mark("other", ""))


def upgrade_graph(
    request: Request,
    snapshots: Mapping[str, Mapping[str, Package]],
    choice: Choice,
    ran: Sequence[str] = (),
    failed: Sequence[str] = (),
    present: Mapping[str, Mark] | None = None,
) -> Graph | None:
    """`ran` has the versions whose pivots completed, oldest first, and `failed` those whose last pivot did not.

    `present` is what is known to be installed and under way. It outranks all that the decision says.
    """
    refs = sorted(request.catalogs, key=lambda ref: (ref.name != choice.catalog, -ref.priority))
    offers = (snapshots.get(ref.snapshot, {}).get(choice.package) for ref in refs)
    if (package := next(filter(None, offers), None)) is None:
        return None
    want = next((want for want in request.wants if want.key == choice.name), None)
    graph = graph_of(package, channels := want.channels if want else ())
    installed = next((item for item in request.installed if item.name == choice.name), None)
    marks = _marks(installed, choice, ran, failed, present)

    bundles = {bundle.version: bundle for bundle in graph.ascending}
    for version in (dropped := marks.keys() - bundles.keys()):
        bundles[version] = Bundle(choice.package, "", version)
    try:
        versions = sorted(bundles, key=lambda version: bundles[version].order, reverse=True)
    except InputError:
        return None
    drawn = drawing_of(choice.catalog, package, channels, "").edges
    offered = [(package.bundles[edge.source].version, package.bundles[edge.target].version) for edge in drawn]
    offered += [(version, after.version) for version in sorted(dropped) for after in graph.successors(bundles[version])]
    edges = dict.fromkeys(offered, "")
    if choice.bundle and marks[choice.bundle.version].kind != "failed":
        way = [*filter(None, [choice.previous_version]), choice.bundle.version, *choice.then]
        edges |= {step: "planned" for step in pairwise(way) if marks[step[1]].kind in ("planned", "waiting")}
    edges |= dict.fromkeys(pairwise(ran), "taken")
    running = (
        version for version, mark in marks.items() if mark.note.startswith("installed") or mark.kind == "installed"
    )
    return _lay_out(choice.package, versions, marks, edges, next(running, ""), offered)


def last_completed(installed: Installed) -> Bundle | None:
    return installed.previous if installed.in_flight else installed.bundle


def _marks(
    installed: Installed | None,
    choice: Choice,
    ran: Sequence[str],
    failed: Sequence[str],
    present: Mapping[str, Mark] | None,
) -> dict[str, Mark]:
    marks = dict.fromkeys(ran, Mark("passed", "ran before"))
    for loss in choice.lost:
        marks |= dict.fromkeys(loss.versions, Mark("rejected", f"rejected: {narrate(loss.causes)}"))
    marks |= dict.fromkeys(choice.then, Mark("planned", "would follow"))
    if choice.bundle:
        waiting = Mark("waiting", "not approved")
        marks[choice.bundle.version] = Mark("planned", "decided on") if choice.approved else waiting
    if installed:
        broken = (*installed.failed, *([installed.bundle] if installed.stuck else []))
        marks |= {bundle.version: Mark("failed", _FAILED) for bundle in broken}
    before = installed and last_completed(installed)
    if present is None and ran:
        marks[ran[-1]] = Mark("installed", "installed")
    elif present is None and before:
        marks[before.version] = Mark("installed", "installed when this was decided")
    return marks | dict.fromkeys(failed, Mark("failed", _FAILED)) | dict(present or {})


def catalog_graph(drawing: Drawing, marks: Mapping[str, Mark], chosen: str) -> Graph:
    """`marks` add to what the catalog says of each version."""
    versions, noted = {node.name: node.version for node in drawing.nodes}, {}
    for node in drawing.nodes:
        own = Mark("deprecated" if node.deprecated else "head" if node.head_of else "other", "")
        mark = marks.get(node.version, own)
        noted[node.version] = Mark(mark.kind, "; ".join(filter(None, (mark.note, *node.notes))))
    edges = {(versions[edge.source], versions[edge.target]): edge.kind for edge in drawing.edges}
    return _lay_out(drawing.package, list(noted), noted, edges, chosen, list(edges))


def _lay_out(
    package: str,
    rows: Sequence[str],
    marks: Mapping[str, Mark],
    edges: Mapping[tuple[str, str], str],
    chosen: str,
    offered: Sequence[tuple[str, str]],
) -> Graph:
    """`offered` are the edges that the catalog has."""
    row = _TALL_ROW if (tall := any(len(version) > _SHORT_VERSION for version in rows)) else _ROW
    heights = {version: row // 2 + place * row for place, version in enumerate(rows)}
    arcs = [
        Arc(kind, start, end, _curve(heights[start], heights[end]))
        for (start, end), kind in sorted(edges.items(), key=lambda edge: (edge[0][0] == chosen, edge[1]))
        if start != end and start in heights and end in heights
    ]
    onward = sorted({end for start, end in offered if start == chosen != end}, key=heights.__getitem__)
    return Graph(package, rows, marks, arcs, _WIDTH, len(rows) * row, tall, chosen * (chosen in heights), onward)


def _curve(low: int, high: int) -> str:
    reach = abs(low - high)
    out = _WIDTH - 80 * reach // (reach + 2 * _ROW)
    return f"M{_WIDTH} {low} C{out} {low} {out} {high} {_WIDTH} {high}"
