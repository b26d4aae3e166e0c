"""The pieces that pages are made of. An element with `data-key` keeps its focus and state when the page updates."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from urllib.parse import quote, urlencode

from clubhaul.api.rollout import Changes
from clubhaul.digests import short
from clubhaul.documents.times import show_time
from clubhaul.errors import InputError
from clubhaul_cli.extension.diff import POWERS, sections_of
from clubhaul_cli.ui.markup import Child, Markup, tag

# The sections of a diff that start folded, and how many lines the others start with.
_LINES = 5
_FOLDED = ("Its pods need", "Images removed", "Objects added", "Objects changed", "Objects removed")


def address(*path: str, **query: object) -> str:
    given = urlencode({key: value for key, value in query.items() if value}, safe=":")
    return "/" + "/".join(quote(part, safe="") for part in path) + (f"?{given}" if given else "")


def section(title: str, *children: Child) -> Markup:
    return tag("section", tag("h2", title), children, data_key=title)


def quiet(*children: Child) -> Markup:
    return tag("p.quiet", children)


def badge(word: str, tone: str = "plain") -> Markup:
    return tag(f"span.badge.{tone}", word)


def banner(tone: str, title: str, *children: Child) -> Markup:
    role = "alert" if tone == "bad" else "status"
    return tag(f"div.banner.{tone}", tag("strong", title), " ", children, role=role, data_key=title)


def prose(text: str) -> Markup:
    """A message, with its lines kept and what it has in backticks set as code."""
    parts = re.split(r"`([^`\n]+)`", text.strip())
    return tag("span.prose", (tag("code", part) if place % 2 else part for place, part in enumerate(parts)))


def command(line: str, purpose: str = "") -> Markup:
    copy = tag("button.copy", "Copy", type="button", aria_label=f"Copy {line}")
    return tag("div.command", tag("span.quiet", purpose) if purpose else None, tag("code", line), copy, data_key=line)


def table(headers: Sequence[str], rows: Mapping[str, Sequence[Child]], empty: str = "None.") -> Markup:
    """`rows` are by their keys. On a phone each is a block, in which the cells have labels."""
    if not rows:
        return quiet(empty)
    lines = (
        tag(
            "tr",
            (tag("td", tag("div", c) if c else None, data_label=h) for h, c in zip(headers, row, strict=True)),
            data_key=key,
        )
        for key, row in rows.items()
    )
    head = tag("thead", tag("tr", (tag("th", header, scope="col") for header in headers)))
    return tag("table.stacks", head, tag("tbody", lines))


def facts(pairs: Iterable[tuple[str, Child]]) -> Markup:
    return tag("dl", ([tag("dt", label), tag("dd", value)] for label, value in pairs if value))


def some(items: Sequence[Child], count: int) -> Child:
    """The first so many, and the rest in a fold."""
    if len(items) <= count + 1:
        return items
    return [items[:count], tag("details", tag("summary", f"{len(items) - count} more"), items[count:])]


def diff(changes: Changes) -> Markup:
    parts = []
    for title, lines in sections_of(changes).items():
        items = [tag("p.line", line) for line in lines]
        if title in _FOLDED:
            parts.append(tag("details", tag("summary", f"{title} ({len(lines)})"), items, data_key=title))
        elif title == POWERS:
            parts.append(tag("div.powers", tag("h4", title), items, data_key=title))
        else:
            parts.append(tag("div", tag("h4", title), some(items, _LINES), data_key=title))
    return tag("div.diff", parts)


def field(label: str, name: str, value: str, hint: str = "") -> Markup:
    return tag("label", label, tag("input", name=name, value=value, placeholder=hint, autocapitalize="off"))


def form(action: str, button: str, *fields: Child) -> Markup:
    return tag("form", fields, tag("button", button), action=action, data_key=action)


def links(label: str, targets: Mapping[str, str]) -> Markup:
    """Those without an address are left out."""
    shown = (tag("a", text, href=href, data_key=text) for text, href in targets.items() if href)
    return tag("nav.links", shown, aria_label=label, data_key=label)


def moment(time: datetime) -> Markup:
    return tag("time", show_time(time))


def extension_link(name: str) -> Markup:
    return tag("a", name, href=address("extensions", name))


def decision_link(name: str, text: str = "") -> Markup:
    return tag("a.id", text or short(name), href=address("decisions", short(name, 64)))


def number_in(query: Mapping[str, str], name: str) -> int | None:
    if not (text := query.get(name, "")):
        return None
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise InputError(f"{name}={text[:40]} is not a number. Leave it out of the address.")
    return int(text)
