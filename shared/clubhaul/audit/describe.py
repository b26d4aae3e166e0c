"""Events, decisions and replays in words, for the terminal and the page."""

import json
import re
from collections.abc import Mapping

from pydantic import ValidationError

from clubhaul.api.rollout import ApprovalRecord
from clubhaul.audit.history import Entry, Envelope, MissingInputError
from clubhaul.audit.inputs import Inputs
from clubhaul.audit.replay import Verdict
from clubhaul.audit.story import Story
from clubhaul.digests import short
from clubhaul.documents.times import show_time
from clubhaul.events import Fact
from clubhaul.resolve import Installed, Want

_EXCERPT_CHARACTERS = 300


def summary(event: Envelope) -> str:
    if (kind := Fact.KINDS.get(event.type)) is None:
        return "(a type that this release does not know)"
    try:
        return " ".join(kind.model_validate(event.data).summary().split())
    except ValidationError:
        return "(unreadable data)"


def line(entry: Entry, flags: Mapping[int, str]) -> str:
    event = entry.event
    assert event
    text = f"{show_time(event.time)}  {short(event.id):<12}  {event.topic:<18}  {event.subject}: {summary(event)}"
    return text.replace("\n", " ") + _flag(entry, flags)


def _flag(entry: Entry, flags: Mapping[int, str]) -> str:
    return f"  [{flags[entry.sequence]}]" if entry.sequence in flags else ""


def root_cause(cause: str) -> str:
    if found := re.fullmatch(r"spec:(\w+)/(.+)@(\d+)", cause):
        return f"generation {found[3]} of the spec of {found[1]} {found[2]}"
    if cause.startswith("sha256:"):
        return f"the earlier event {short(cause)}"
    return "a periodic look at the cluster" if cause == "resync" else cause or "nothing that was recorded"


def changed_by(decision: Envelope) -> str:
    if not (manager := decision.text("changedBy", "manager")):
        return ""
    how = ", ".join(filter(None, (decision.text("changedBy", "operation"), decision.text("changedBy", "time"))))
    return f"{manager} ({how})" if how else manager


def approval_in(event: Envelope) -> str:
    """Who let the pivot of this event start, if anyone had to."""
    try:
        return str(ApprovalRecord.model_validate(event.data.get("approval")))
    except ValidationError:
        return ""


def approvals_in(story: Story) -> list[str]:
    return list(dict.fromkeys(filter(None, (approval_in(effect.event) for effect in story.effects if effect.event))))


async def describe_decision(entry: Entry, story: Story, inputs: Inputs, flags: Mapping[int, str]) -> str:
    decision = entry.event
    assert decision
    lines = [
        f"Decision {decision.id}{_flag(entry, flags)}",
        f"for {decision.subject}, generation {decision.data.get('generation')}, at {show_time(decision.time)}",
    ]
    if manager := changed_by(decision):
        lines.append(f"The spec was last written by the client {manager}.")
    lines += [f"Its pivot was {' '.join(approval.split())}." for approval in approvals_in(story)]
    sections = {
        "Reasons": decision.text("explanation").splitlines(),
        "Inputs": [f"{label:<10} {text}" for label, text in await describe_inputs(decision, inputs)],
        "Caused by": [root_cause(story.root), *(line(cause, flags) for cause in story.causes[::-1] if cause.event)],
        "Led to": [line(effect, flags) for effect in story.effects if effect.event] or ["nothing that was recorded"],
    }
    return "\n".join([*lines, *("\n  ".join([f"\n{title}", *body]) for title, body in sections.items())])


def describe_verdict(verdict: Verdict, *, what_if: bool) -> str:
    """Of a replay that did not come out the same."""
    heading = f"{short(verdict.id)} for {verdict.extension} at {verdict.time}"
    if verdict.result == "unreplayable":
        return f"{heading} is unreplayable. {verdict.detail}"
    lines = [f"{heading} {'would change' if what_if else 'is different'}:"]
    for difference in verdict.differences:
        for sign, value in (("-", difference.recorded), ("+", difference.replayed)):
            if value is not None:
                lines.append(f"  {sign} {difference.field}: {json_excerpt(value)}")
    return "\n".join([*lines, f"  Now: {verdict.detail}"])


def json_excerpt(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)[:_EXCERPT_CHARACTERS]


async def describe_inputs(decision: Envelope, inputs: Inputs) -> list[tuple[str, str]]:
    try:
        request = await inputs.request(decision)
    except MissingInputError as error:
        return [("unknown", str(error))]
    rows = [("wanted", _want(want)) for want in request.wants]
    rows += [("installed", _installed(item)) for item in request.installed]
    for ref in request.catalogs:
        state = f"snapshot {short(ref.snapshot)}" if ref.snapshot else "not loaded"
        rows.append(("catalog", f"{ref.name}, {state}, priority {ref.priority}"))
    facts = request.facts
    known = [f"Kubernetes {facts.kube_version}"] if facts.kube_version else []
    known += [f"nodes {' '.join(facts.platforms)}"] if facts.platforms else []
    known += [f"serves {', '.join(facts.apis)}"] if facts.apis else []
    return [*rows, *([("cluster", "; ".join(known))] if known else []), ("rules", str(request.rules))]


def _want(want: Want) -> str:
    rollback = want.rollback
    parts = {
        f"{want.key}: {want.package or 'a Bundle'}": True,
        f"channels {' '.join(want.channels)}": want.channels,
        f"version {want.version}": want.version,
        "SelfCertified": want.self_certified,
        f"components {want.components}": want.components != "All",
        f"watching {' '.join(want.watch)}": want.watch,
        f"approved {want.approved or 'nothing yet'}": want.approved is not None,
        "paused": want.paused,
        f"automatic up to {want.automatic_up_to}": want.automatic_up_to,
        f"too young {' '.join(f'{name} (until {time})' for name, time in want.young.items())}": want.young,
        f"urgent {want.urgent}": want.urgent,
        f"rolled back to {rollback and rollback.to} avoiding {' '.join(rollback.avoid if rollback else ())}": rollback,
    }
    return ", ".join(text for text, holds in parts.items() if holds)


def _installed(item: Installed) -> str:
    parts = {
        f"{item.name}: {item.bundle.package} {item.bundle.version}": True,
        "stuck" if item.stuck else "rolling out": item.in_flight,
        f"before that {item.previous.version if item.previous else ''}": item.previous,
        f"failed {' '.join(bundle.version for bundle in item.failed)}": item.failed,
        f"managed by {item.manager}": item.manager,
    }
    return ", ".join(text for text, holds in parts.items() if holds)
