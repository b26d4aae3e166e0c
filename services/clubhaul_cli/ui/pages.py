"""The frame, and the pages of all extensions, of one extension and of one decision."""

import json
from collections.abc import Sequence

from clubhaul.api.state import Concern, reasons_of
from clubhaul.audit.describe import approval_in, changed_by, root_cause
from clubhaul.audit.history import Envelope
from clubhaul.audit.index import Found
from clubhaul.audit.replay import Verdict
from clubhaul.audit.story import Story
from clubhaul.digests import short
from clubhaul.doctor.cluster import Finding
from clubhaul_cli.extension.explanation import revision_rows
from clubhaul_cli.extension.status import describe_scope
from clubhaul_cli.ui.cards import cards, contents, service_card
from clubhaul_cli.ui.markup import Child, Markup, tag
from clubhaul_cli.ui.rows import Row
from clubhaul_cli.ui.shell import Shell
from clubhaul_cli.ui.timeline import timeline
from clubhaul_cli.ui.widgets import (
    address,
    badge,
    command,
    decision_link,
    diff,
    extension_link,
    facts,
    field,
    form,
    links,
    moment,
    prose,
    quiet,
    section,
    some,
    table,
)

_TABS = {"Today": "/", "Catalog": "/catalog", "Fleet": "/fleet", "History": "/history"}
_VERDICTS = {"same": "done", "different": "bad", "unreplayable": "busy"}
_SHOWN_CHARACTERS = 300
# One freeze may hold every extension.
_NOTICES = 4


def frame(title: str, source: str, body: Child, *, tab: str = "", seal: Child = None, refresh: int = 0) -> str:
    """`seal` says whether the history verifies. The page fetches itself again every `refresh` seconds."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{title} · Clubhaul"),
        tag("link", rel="icon", href="/favicon.svg"),
        tag("link", rel="stylesheet", href="/style.css"),
        tag("script", src="/page.js", defer=""),
    )
    tabs = (tag("a", name, href=href, aria_current="page" if name == tab else "false") for name, href in _TABS.items())
    # Only the script may call a page live, since only it knows whether the updates arrive.
    about = tag("p.source", tag("span.live"), source, " ", seal)
    top = tag("header", tag("a.brand", "Clubhaul", href="/"), tag("nav", tabs, aria_label="Pages"), about)
    lost = tag("p.lost", role="alert")
    parts = tag("a.skip", "Skip to the content", href="#main"), top, lost, tag("main", body, id="main", tabindex=-1)
    return "<!doctype html>" + tag("html", head, tag("body", parts, data_refresh=refresh), lang="en")


def trouble_page(message: str) -> Child:
    onward = links("Elsewhere", {"What needs you today": "/", "The history": "/history"})
    return [tag("h1", "This cannot be shown"), tag("section", tag("p.trouble", prose(message)), onward)]


def today_page(
    rows: Sequence[Row],
    latest: Sequence[Found],
    troubles: Sequence[Found] = (),
    *,
    catalogs: Sequence[Concern] = (),
    stopped: Sequence[Finding] = (),
    then: str = "",
    certain: bool = False,
    shell: Shell,
) -> Child:
    """`then` is the time that it is about, if that is not now. Unless it is `certain`, no news is not good news."""
    named, concerns = {row.name: row for row in rows}, [*catalogs, *(c for row in rows for c in row.concerns)]
    urgent = [concern for concern in concerns if concern.level != "notice"]
    pressing = [*(service_card(finding, shell) for finding in stopped), *cards(urgent, named, shell)]
    notices = [concern for concern in concerns if concern.level == "notice"]
    waiting = cards([concern for concern in notices if concern.kind != "behind"], named, shell)
    behind = cards([concern for concern in notices if concern.kind == "behind"], named, shell)
    if pressing:
        things = "1 thing" if len(pressing) == 1 else f"{len(pressing)} things"
        heading = f"{things} needed a person" if then else f"{things} {'need' if pressing[1:] else 'needs'} you"
    elif certain and all(row.status.tone != "bad" for row in rows):
        heading = "Nothing needs you"
    else:
        heading = "Extensions" if certain else "The history names no trouble"
    cells = {
        row.name: [extension_link(row.name), row.package, row.version or "—", _ahead(row), _status(row)] for row in rows
    }
    empty = "None yet. Find an operator in the catalog." if certain else "The history knows of none."
    return [
        tag("h1", heading, f" at {then}" if then else None),
        contents(urgent, named, shell) if urgent[2:] else None,
        tag("div.cards", pressing, data_key="pressing"),
        section("Waiting", some(waiting, _NOTICES)) if waiting else None,
        section(
            "Extensions",
            tag("div.extensions", table(["Extension", "Package", "Installed", "Next", "Health"], cells, empty)),
            form("/", "Show", field("As they were at", "at", "", "2026-03-01T14:30Z, or 2h")),
        ),
        section("Newer versions", some(behind, _NOTICES)) if behind else None,
        section("Latest trouble, mended or not", timeline(troubles)) if troubles else None,
        section(
            "Latest changes", timeline(latest), links("More", {"The whole history": address("history", until=then)})
        ),
    ]


def row_page(
    row: Row,
    events: Sequence[Found],
    decision: Envelope | None,
    graph: Child,
    *,
    trust: Sequence[str] = (),
    approval: str = "",
    shell: Shell,
) -> Child:
    """`approval` is that of the installed version."""
    extension, proposal = row.extension, row.proposal
    status = extension.status if extension else None
    scope, resolution = (status.scope, status.resolution) if status else (None, None)
    package = tag("a", row.package, href=address("catalog", row.catalog, row.package)) if row.catalog else row.package
    about: list[tuple[str, Child]] = [
        ("Health", _status(row)),
        ("Package", package and [package, row.catalog and f" from {row.catalog}"]),
        ("Channels", ", ".join(row.channels)),
        ("Installed", [row.version or "nothing", [" since ", moment(row.since)] if row.since else None]),
        ("Approval", approval),
        ("Next", _ahead(row)),
        ("Approval of that", row.approved),
        ("Namespace", extension and extension.spec.namespace),
        ("Scope", scope and describe_scope(scope)),
        ("Also cluster-wide", scope and scope.cluster_permissions and prose("\n".join(scope.cluster_permissions))),
        ("Left out", prose("\n".join(status.skipped)) if status and status.skipped else None),
    ]
    reasons = [*reasons_of(extension), *trust] if extension else _explained(decision) if decision else []
    decided = resolution.id if resolution else decision.id if decision and not extension else ""
    revisions = {cells[0]: cells for cells in reversed(revision_rows(status))} if status else {}
    held = proposal.changes if proposal and not proposal.awaits_approval else None
    more = links("More", {"Its whole history": address("history", extension=row.name)})
    return [
        tag("h1", row.name),
        tag("div.cards", cards(row.concerns, {row.name: row}, shell, linked=False), data_key="cards"),
        tag(
            "div.columns",
            section("Overview", facts(about)),
            section("Versions", graph) if graph else None,
            data_key="columns",
        ),
        section(
            "Why",
            _reasons([*map(shell.within, reasons)]),
            quiet("Decision ", decision_link(decided)) if decided else None,
        )
        if reasons
        else None,
        section("What the pending pivot would change", diff(held)) if held else None,
        section("Revisions", table(["Revision", "Bundle", "State", "Started", "Note"], revisions)) if status else None,
        section("Latest events", timeline(events, named=False), more),
        section("Commands", _commands(row, shell)),
    ]


def decision_page(
    decision: Envelope,
    verdict: Verdict,
    inputs: Sequence[tuple[str, str]],
    story: Story,
    graph: Markup | None,
    effects: Sequence[Found] | None = None,
    shell: Shell | None = None,
) -> Child:
    """`effects` are those of the story, with what became of each."""
    causes, told = ([Found(e.sequence, e.event) for e in part if e.event] for part in (story.causes, story.effects))
    manager, approvals = changed_by(decision), dict.fromkeys(filter(None, (approval_in(e.event) for e in told)))
    about: list[tuple[str, Child]] = [
        ("Extension", [extension_link(decision.subject), f", generation {decision.data.get('generation')}"]),
        ("Time", moment(decision.time)),
        ("Spec written by", manager and f"the client {manager}"),
        *(("Its pivot was", approval) for approval in approvals),
        ("Replay", [badge(verdict.result, _VERDICTS[verdict.result]), " ", prose(verdict.detail)]),
        ("Id", tag("code", decision.id)),
    ]
    differences = {
        found.field: [found.field, *(json.dumps(v)[:_SHOWN_CHARACTERS] for v in (found.recorded, found.replayed))]
        for found in verdict.differences
    }
    compared = table(["Field", "Recorded", "Replayed"], differences) if differences else None
    line = (shell or Shell()).audit("show", short(decision.id, 64))
    return [
        tag("h1", f"Decision {short(decision.id)}"),
        section("Overview", facts(about), compared),
        section("Reasons", _reasons(_explained(decision)), graph),
        section("Inputs", facts(inputs)),
        section("Led to", timeline((effects or told)[::-1], "Nothing that was recorded.")),
        section("Caused by", timeline(causes) if causes else None, quiet(f"First, {root_cause(story.root)}.")),
        section("Commands", command(line)),
    ]


def _commands(row: Row, shell: Shell) -> list[Markup]:
    lines = {"Its events": shell.audit("log", f"--extension={row.name}")}
    if extension := row.extension:
        verb, status = "resume" if extension.spec.paused else "pause", extension.status
        lines[verb.capitalize()] = shell.clubhaul(verb, row.name)
        if extension.spec.rollback:
            lines["End the rollback"] = shell.clubhaul("rollback", row.name, "--lift")
        elif status.install and status.revisions[1:]:
            lines["Roll back"] = shell.clubhaul("rollback", row.name)
        lines["Uninstall; it asks first"] = shell.clubhaul("uninstall", row.name)
    return [command(line, purpose) for purpose, line in lines.items()]


def _explained(decision: Envelope) -> list[str]:
    return decision.text("explanation").splitlines() or [""]


def _reasons(lines: Sequence[str]) -> Markup:
    first, *details = lines
    return tag("div.reasons", tag("p", prose(first)), tag("ul", (tag("li", prose(line)) for line in details)))


def _status(row: Row) -> Child:
    word, tone, detail = row.status
    return [badge(word, tone), tag("div.quiet", prose(detail)) if detail else None]


def _ahead(row: Row) -> Child:
    return [tag("div", version, " ", tag("span.quiet", mark.note)) for version, mark in row.ahead.items()]
