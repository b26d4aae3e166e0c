"""The pages about extensions and the history. Each function gathers what its template shows."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from markupsafe import Markup
from pydantic import ValidationError

from clubhaul.api import state
from clubhaul.api.rollout import Changes
from clubhaul.audit.describe import approval_in, approvals_in, changed_by, describe_inputs, root_cause, summary
from clubhaul.audit.history import DECIDED, RESTORED, Envelope
from clubhaul.audit.index import TROUBLED, Found
from clubhaul.audit.selection import Selection, selection_of
from clubhaul.audit.state import ExtensionRecord
from clubhaul.documents.text import did_you_mean
from clubhaul.documents.times import exact_time, show_time
from clubhaul.errors import InputError, UnreachableError
from clubhaul.events import Fact, topics_named
from clubhaul.events.pivot import PivotFact, PivotProposed
from clubhaul_cli.ui.cards import cards_of
from clubhaul_cli.ui.live import Cluster
from clubhaul_cli.ui.reader import Reader
from clubhaul_cli.ui.rendering import PLACE, Place, address, render
from clubhaul_cli.ui.rows import Row, of_history
from clubhaul_cli.ui.site import Site

_CHANGES = {topic for noun in ("pivot", "extension", "adoption") for topic in topics_named(noun)}
_TROUBLES = {TROUBLED, "pivot.failed", "extension.unhealthy", "catalog.failed", "bundle.failed", RESTORED}
_PIVOTS = {"pivot.started", "pivot.completed", "pivot.failed"}
_EVENT_TONES = {
    **dict.fromkeys(("failed", "stuck", "unhealthy"), "bad"),
    **dict.fromkeys(("proposed", "blocked", "interrupted", "restored"), "busy"),
    **dict.fromkeys(("completed", "recovered"), "done"),
}
_LATEST_TROUBLES, _LATEST_EVENTS, _GRAPHED_EVENTS = 5, 15, 60
_EVENTS_A_PAGE = 50
# Named as the options of `audit log` are.
_FILTERS = ("extension", "package", "type", "since", "until")


def frame(reader: Reader, content: Markup, *, title: str, tab: str, source: str, refresh: int) -> Markup:
    """What every page has. It fetches itself again every `refresh` seconds."""
    verdict = _verdict(reader)
    return render(
        "frame.html",
        reader=reader,
        content=content,
        title=title,
        tab=tab,
        source=source,
        refresh=refresh,
        verdict=verdict,
        at=PLACE.get(Place()).at,
    )


def _verdict(reader: Reader) -> tuple[str, str]:
    """Whether the history verifies, with the tone to say that in."""
    found = reader.verification
    if found and found.verdict == "faulty":
        return "history has faults", "bad"
    if not found or found.verdict == "unverified" or reader.unverifiable or reader.problem:
        return "history not verified", "busy"
    if reader.unverified:
        return f"history: {reader.unverified} new, not verified yet", "busy"
    if found.verdict == "accepted":
        return "history has accepted faults", "busy"
    if found.verdict == "unsigned":
        return "history is partly unsigned" if found.signed else "history is unsigned", "busy"
    return ("history: no fault", "done") if found.vouched else ("history: no fault, signer unknown", "plain")


async def today(site: Site, at: str = "") -> Markup:
    time = site.turn_to(at)
    cluster, index = await site.read(now=time is None), site.reader.index
    span = site.reader.span
    rows = await site.with_other_channels(await site.rows(cluster, time), cluster, time)
    known = cluster and not cluster.problem
    remarks = [] if known else span.caveats(time)
    then, shell = time or span.ended, site.shell
    return render(
        "today.html",
        cluster=cluster,
        caveats=remarks,
        at=PLACE.get().at,
        then=show_time(then) if then else "",
        rows=rows,
        cards=cards_of(rows, site.shared_concerns(cluster, time), shell),
        troubles=_timeline(site, index.select(Selection(topics=_TROUBLES, until=time), _LATEST_TROUBLES)),
        changes=_timeline(site, index.select(Selection(topics=_CHANGES, until=time), _LATEST_EVENTS)),
        shell=shell,
    )


async def extension(site: Site, name: str, at: str = "") -> Markup:
    time = site.turn_to(at)
    cluster, index, shell = await site.read(name, now=time is None), site.reader.index, site.shell
    rows = await site.with_other_channels(await site.rows(cluster, time, name), cluster, time)
    row = rows[0] if rows else _absent_row(site.reader, cluster, name, time)
    pivots = index.select(Selection(name, topics=_PIVOTS, until=time), _GRAPHED_EVENTS)
    ran, failed = _outcomes(found for found in reversed(pivots) if found.event.text("uid") == row.uid)
    decided = site.decision_of(row)
    if row.extension:
        reasons = [*state.reasons_of(row.extension), *(cluster.trust if cluster else ())]
    else:
        reasons = (decided.event.text("explanation").splitlines() or [""]) if decided else []
    return render(
        "extension.html",
        cluster=cluster,
        row=row,
        cards=cards_of([row], site.shared_concerns(cluster, time), shell),
        approval=site.approval_of(row, time),
        graph=await (
            site.graph(decided.event, ran, failed, row.marks) if decided else site.offered_graph(row, cluster, time)
        ),
        reasons=[shell.within(line) for line in reasons],
        doubt=_timeline(site, [decided])[0] if decided and not row.extension else None,
        events=_timeline(site, index.select(Selection(name, until=time), _LATEST_EVENTS)),
        shell=shell,
    )


def _absent_row(reader: Reader, cluster: Cluster | None, name: str, at: datetime | None) -> Row:
    records = reader.index.records(at)
    if record := records.get(name):
        # The cluster no longer has it, whatever the history says.
        return of_history(
            ExtensionRecord(name, record.uid, record.package, decided=record.decided, removed=True), None, None
        )
    if problem := cluster.problem if cluster else reader.problem:
        raise UnreachableError(f"The history has no extension {name}, and the cluster cannot be asked. {problem}")
    raise InputError(f"There {'was' if at else 'is'} no extension {name}.{did_you_mean(name, records.keys())}")


async def decision(site: Site, wanted: str, at: str = "") -> Markup:
    site.turn_to(at)
    await site.reader.refresh()
    index = site.reader.index
    if site.reader.problem and not index.count:
        raise UnreachableError("Decisions are in the history, which cannot be read just now.")
    entry = await index.decision(wanted)
    event, story = index.found(entry).event, await index.story(entry)
    effects = [index.found(effect) for effect in story.effects]
    ran, failed = _outcomes(found for found in effects if found.event.subject == event.subject)
    return render(
        "decision.html",
        decision=event,
        item=_timeline(site, [index.found(entry)])[0],
        findings=_findings_of(site, entry.sequence),
        manager=changed_by(event),
        approvals=approvals_in(story),
        verdict=await site.replay(entry),
        graph=await site.graph(event, (), failed, completed=bool(ran) and not failed),
        inputs=await describe_inputs(event, site.inputs),
        effects=_timeline(site, reversed(effects)),
        causes=_timeline(site, [index.found(cause) for cause in story.causes]),
        root=root_cause(story.root),
        shell=site.shell,
    )


async def event(site: Site, number: str, at: str = "") -> Markup:
    site.turn_to(at)
    await site.reader.refresh()
    index = site.reader.index
    if (entry := index.message(number_in({"event": number}, "event") or 0)) is None:
        raise InputError(
            f"The history has no event {number}, or cannot read it. `clubhaul audit log` lists the events."
        )
    return render(
        "event.html",
        item=_timeline(site, [index.found(entry)])[0],
        findings=_findings_of(site, entry.sequence),
        stored=json.dumps(entry.whole(), indent=2, ensure_ascii=False),
    )


def _findings_of(site: Site, sequence: int) -> list[str]:
    findings = site.reader.verification.findings if site.reader.verification else []
    return [finding.message for finding in findings if finding.sequence == sequence]


def _outcomes(events: Iterable[Found]) -> tuple[list[str], list[str]]:
    """From events in their order: the versions whose pivots completed, and those whose last pivot did not."""
    ran, failed = [], dict[str, None]()
    for _, event, remark in events:
        if event.topic == "pivot.completed":
            ran.append(event.text("version"))
            failed.pop(ran[-1], None)
        elif event.topic == "pivot.failed" or remark:
            failed[event.text("version")] = None
    return ran, list(failed)


async def history(site: Site, query: Mapping[str, str]) -> Markup:
    await site.reader.refresh()
    filters = {name: query.get(name, "").strip() for name in _FILTERS}
    topics = [kind.TOPIC for kind in Fact.KINDS.values()]
    try:
        (events, paging), problem = _page_of_events(site, filters, query), ""
    except InputError as error:
        events, paging, problem = [], {}, str(error)
    return render(
        "history.html",
        caveats=site.reader.span.caveats(None),
        filters=filters,
        types=sorted({"", filters["type"], *topics, *(topic.partition(".")[0] for topic in topics)}),
        problem=problem,
        events=_timeline(site, events),
        paging=paging,
        command=site.shell.audit("log", *(f"--{name}={value}" for name, value in filters.items() if value)),
    )


def _page_of_events(
    site: Site, filters: Mapping[str, str], query: Mapping[str, str]
) -> tuple[list[Found], dict[str, str]]:
    """With the links to the other pages."""
    before, after = number_in(query, "before"), number_in(query, "after")
    types, since, until = [filters["type"]] if filters["type"] else [], filters["since"], filters["until"]
    index, names = site.reader.index, (filters["extension"], filters["package"])
    selection = selection_of(*names, types, since or None, until or None, site.reader.ended, str.capitalize)
    site.turn_to(exact_time(selection.until) if selection.until else "")
    events = index.select(selection, _EVENTS_A_PAGE, before=before, after=after)
    # An age such as 2h would mean other events tomorrow.
    times = {"since": selection.since, "until": selection.until}
    fixed = {**filters, **{name: show_time(time) for name, time in times.items() if time}}
    links = {"Newest": address("history", **filters)} if before or after is not None else {}
    if events:
        newest, oldest = events[0].sequence, events[-1].sequence
        if index.select(selection, 1, after=newest):
            links["Newer"] = address("history", **fixed, after=newest)
        if index.select(selection, 1, before=oldest):
            links["Older"] = address("history", **fixed, before=oldest)
        links["Link to these events"] = address("history", **fixed, before=newest + 1)
    return events, links


def number_in(query: Mapping[str, str], name: str) -> int | None:
    if not (text := query.get(name, "")):
        return None
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise InputError(f"{name}={text[:40]} is not a number. Leave it out of the address.")
    return int(text)


class _TimelineItem(NamedTuple):
    sequence: int
    event: Envelope
    remark: str
    tone: str
    # The id of the decision behind it.
    decision: str
    text: str
    approval: str
    changes: Changes | None
    # What is in doubt about it.
    flag: str


def _timeline(site: Site, events: Iterable[Found]) -> list[_TimelineItem]:
    items = []
    for sequence, event, remark in events:
        refused = event.text("choice", "action") == "refuse" or event.text("blame")
        tone = "bad" if remark or refused else _EVENT_TONES.get(event.topic.partition(".")[2], "plain")
        decision_id = event.id if event.topic == DECIDED else event.text("decision")
        approval = " ".join(approval_in(event).split())
        text, changes = summary(event).removesuffix(f", {approval}"), None
        if event.topic == PivotProposed.TOPIC:
            with suppress(ValidationError):
                # One permission may be every Secret in the cluster, so their number never stands in for them.
                fact = PivotProposed.model_validate(event.data)
                text, changes = f"{PivotFact.summary(fact)} was proposed for approval", fact.changes
        items.append(
            _TimelineItem(
                sequence, event, remark, tone, decision_id, text, approval, changes, site.reader.flag(sequence)
            )
        )
    return items


async def verification(site: Site) -> Markup:
    await site.reader.refresh()
    return render(
        "verification.html", verification=site.reader.verification, unverified=site.reader.unverified, shell=site.shell
    )
