"""The history with filters and paging, and what verifying it has found."""

from collections.abc import Mapping

from clubhaul.audit.index import Index
from clubhaul.audit.selection import selection_of
from clubhaul.documents.times import show_time
from clubhaul.errors import InputError
from clubhaul.events import Fact
from clubhaul_cli.ui.markup import Child, Markup, tag
from clubhaul_cli.ui.reader import Reader
from clubhaul_cli.ui.shell import Shell
from clubhaul_cli.ui.timeline import timeline
from clubhaul_cli.ui.widgets import (
    address,
    badge,
    banner,
    command,
    field,
    form,
    links,
    moment,
    number_in,
    prose,
    quiet,
    section,
    table,
)

_PAGE = 50
_FINDINGS = 200
# Named as the options of `audit log` are.
_FILTERS = ("extension", "package", "type", "since", "until")
_TIME = "2026-03-01, or 2h"


def history_page(index: Index, query: Mapping[str, str], shell: Shell) -> Child:
    given = {name: query.get(name, "").strip() for name in _FILTERS}
    topics = sorted(kind.TOPIC for kind in Fact.KINDS.values())
    types = sorted({"", given["type"], *topics, *(topic.partition(".")[0] for topic in topics)})
    options = (tag("option", t or "any", value=t, **({"selected": ""} if t == given["type"] else {})) for t in types)
    filters = form(
        "/history",
        "Filter",
        field("Extension", "extension", given["extension"]),
        field("Package", "package", given["package"]),
        tag("label", "Type", tag("select", options, name="type")),
        field("Since", "since", given["since"], _TIME),
        field("Until", "until", given["until"], _TIME),
    )
    try:
        events = _events(index, given, number_in(query, "before"), number_in(query, "after"))
    except InputError as error:
        return [tag("h1", "History"), tag("section", filters), banner("bad", "This filter cannot be used.", str(error))]
    line = shell.audit("log", *(f"--{name}={value}" for name, value in given.items() if value))
    return [tag("h1", "History"), tag("section", filters), section("Events, newest first", events, command(line))]


def _events(index: Index, given: Mapping[str, str], before: int | None, after: int | None) -> Child:
    types, since, until = [given["type"]] if given["type"] else [], given["since"] or None, given["until"] or None
    selection = selection_of(given["extension"], given["package"], types, since, until)
    events = index.select(selection, _PAGE, before=before, after=after)
    # An age such as 2h would mean other events tomorrow.
    times = {"since": selection.since, "until": selection.until}
    fixed = {**given, **{name: show_time(time) for name, time in times.items() if time}}
    targets = {"Newest": address("history", **given) if before or after is not None else ""}
    if events:
        newest, oldest = events[0].sequence, events[-1].sequence
        targets["Newer"] = address("history", **fixed, after=newest) * len(index.select(selection, 1, after=newest))
        targets["Older"] = address("history", **fixed, before=oldest) * len(index.select(selection, 1, before=oldest))
        targets["Link to these events"] = address("history", **fixed, before=newest + 1)
    return [timeline(events, "No events match."), links("Paging", targets)]


def seal(reader: Reader) -> Markup:
    found = reader.verification
    if found and found.faults:
        said = badge("history has faults", "bad")
    elif not found or reader.unverifiable or reader.problem:
        said = badge("history not verified", "busy")
    elif reader.unverified:
        said = badge(f"history: {reader.unverified} new, not verified yet", "busy")
    elif found.events and not found.signed:
        said = badge("history: no fault, but unsigned")
    else:
        said = badge("history: no fault", "done")
    return tag("a.seal", said, href="/verification")


def history_warnings(reader: Reader) -> list[Markup]:
    """For the top of every page."""
    found, warnings = reader.verification, []
    if found and found.faults:
        said = f"{found.summary[0]} {found.faults[0].message} Anything here that comes from the history may be forged. "
        warnings.append(banner("bad", "The history does not verify.", said, tag("a", "See all", href="/verification")))
    if reader.problem:
        until = [" Events are shown up to ", moment(reader.read_at), "."] if reader.read_at else None
        warnings.append(banner("busy", "The history cannot be read.", prose(reader.problem), until))
    elif reader.unverifiable:
        warnings.append(banner("busy", "The history cannot be verified.", prose(reader.unverifiable)))
    return warnings


def verification_page(reader: Reader, shell: Shell) -> Child:
    heading, again = tag("h1", "Verification"), command(shell.audit("verify", *shell.standard))
    if (found := reader.verification) is None:
        return [heading, tag("section", quiet("The history has not been verified yet."), again)]
    ranked = sorted(found.findings, key=lambda finding: not finding.fault)
    rows = {
        f.id: [badge(reader.standard.grade(f), "bad" if f.fault else "plain"), tag("code", f.id), f.kind, f.message]
        for f in ranked[:_FINDINGS]
    }
    later = f" {reader.unverified} events have come since." if reader.unverified else ""
    more = quiet(f"The command lists {len(ranked) - _FINDINGS} more.") if ranked[_FINDINGS:] else None
    return [
        heading,
        section(
            "Verdict",
            (tag("p", line) for line in found.summary),
            quiet("As of ", moment(found.time), ".", later),
            again,
        ),
        section("Findings", table(["Grade", "Id", "Kind", "What was found"], rows), more),
    ]
