"""An upgrade graph as text, Mermaid or DOT. Names from a catalog appear only inside quoted labels."""

from collections.abc import Sequence
from itertools import islice
from typing import Literal

from clubhaul.catalog import Bundle, Package
from clubhaul.catalog.charts import is_chart
from clubhaul.catalog.descriptions import head_of
from clubhaul.catalog.model import Record
from clubhaul.catalog.validate import heads
from clubhaul.documents.text import as_lines
from clubhaul.resolve.causes import span
from clubhaul.resolve.graph import graph_of
from clubhaul.versions import parse_range

Kind = Literal["replaces", "skips", "skipRange"]


class Node(Record, frozen=True):
    name: str
    version: str
    head_of: tuple[str, ...]
    deprecated: bool

    @property
    def notes(self) -> list[str]:
        return [*([f"head of {', '.join(self.head_of)}"] if self.head_of else []), *["deprecated"] * self.deprecated]

    @property
    def label(self) -> str:
        return f"{self.version} ({'; '.join(self.notes)})" if self.notes else self.version


class Edge(Record, frozen=True):
    source: str
    target: str
    kind: Kind


class Drawing(Record, frozen=True):
    catalog: str
    package: str
    # Highest first.
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]


def drawing_of(catalog: str, package: Package, channels: Sequence[str], version: str) -> Drawing:
    graph, wanted = graph_of(package, channels), parse_range(version)
    bundles = [bundle for bundle in reversed(graph.ascending) if bundle.order in wanted]
    tops = {channel: heads(package.channels.get(channel, ())) for channel in channels or package.channels}
    if is_chart(package):
        tops = {channel: [head.name] for channel in tops if (head := head_of(package, channel))}
    nodes = [
        Node(
            b.name,
            f"{b.version}+{b.release}" if b.release else b.version,
            tuple(c for c in tops if b.name in tops[c]),
            b.name in package.deprecated_bundles,
        )
        for b in bundles
    ]
    named: dict[tuple[str, str], Kind] = {(name, e.name): "skips" for e in graph.entries for name in e.skips}
    named.update({(entry.replaces, entry.name): "replaces" for entry in graph.entries})
    # Each version of a chart leads to all the later ones of its major, so only the step that is taken is drawn.
    releases = graph.within(wanted) if is_chart(package) else None

    def following(bundle: Bundle) -> list[Bundle]:
        if releases is None:
            return graph.successors(bundle)
        return [graph.ascending[place] for place in islice(graph.ranked(graph.after(bundle) & releases), 1)]

    edges = [
        Edge(bundle.name, later.name, named.get((bundle.name, later.name), "skipRange"))
        for bundle in bundles
        for later in following(bundle)
        if later.order in wanted
    ]
    return Drawing(catalog, package.name, tuple(nodes), tuple(edges))


def as_text(drawings: Sequence[Drawing]) -> str:
    lines = []
    for drawing in drawings:
        lines.append(f"{drawing.package} in the catalog {drawing.catalog}")
        versions = {node.name: node.version for node in drawing.nodes}
        into: dict[str, dict[str, list[str]]] = {name: {} for name in versions}
        for edge in drawing.edges:
            into[edge.target].setdefault(edge.kind, []).append(versions[edge.source])
        for node in drawing.nodes:
            lines.append(f"* {node.label}")
            for kind in ("replaces", "skips", "skipRange"):
                lines += [f"|   {kind} {span(into[node.name][kind])}"] if kind in into[node.name] else []
    return as_lines(lines)


def as_mermaid(drawings: Sequence[Drawing]) -> str:
    def quoted(text: str) -> str:
        return '"' + "".join(c if c.isalnum() or c in " .,-+()" else f"#{ord(c)};" for c in text) + '"'

    lines = ["flowchart LR"]
    for number, drawing in enumerate(drawings):
        ids = {node.name: f"n{number}_{place}" for place, node in enumerate(drawing.nodes)}
        lines.append(f"  subgraph c{number}[{quoted(f'{drawing.package} in {drawing.catalog}')}]")
        lines += [f"    {ids[node.name]}[{quoted(node.label)}]" for node in drawing.nodes]
        for edge in drawing.edges:
            arrow = "-->" if edge.kind == "replaces" else f"-. {edge.kind} .->"
            lines.append(f"    {ids[edge.source]} {arrow} {ids[edge.target]}")
        lines.append("  end")
    return "\n".join(lines)


def as_dot(drawings: Sequence[Drawing]) -> str:
    def quoted(text: str) -> str:
        return '"' + " ".join(text.replace("\\", "\\\\").replace('"', '\\"').split()) + '"'

    lines = ["digraph upgrades {", "  rankdir=LR;"]
    for number, drawing in enumerate(drawings):
        ids = {node.name: f"n{number}_{place}" for place, node in enumerate(drawing.nodes)}
        lines += [f"  subgraph cluster_{number} {{", f"    label={quoted(f'{drawing.package} in {drawing.catalog}')};"]
        lines += [f"    {ids[node.name]} [label={quoted(node.label)}];" for node in drawing.nodes]
        for edge in drawing.edges:
            style = "" if edge.kind == "replaces" else f" [style=dashed, label={edge.kind}]"
            lines.append(f"    {ids[edge.source]} -> {ids[edge.target]}{style};")
        lines.append("  }")
    return "\n".join([*lines, "}"])
