"""Events as a list, newest first."""

from collections.abc import Sequence
from contextlib import suppress

from pydantic import ValidationError

from clubhaul.audit.describe import approval_in, summary
from clubhaul.audit.history import DECIDED, NOT_EXTENSIONS, Envelope
from clubhaul.audit.index import Found
from clubhaul.documents.times import show_time
from clubhaul.events.pivot import PivotFact, PivotProposed
from clubhaul_cli.ui.markup import Child, Markup, tag
from clubhaul_cli.ui.widgets import address, badge, decision_link, diff, extension_link, prose, quiet

_TONES = {"failed": "bad", "unhealthy": "bad", "proposed": "busy", "completed": "done", "recovered": "done"}


def timeline(events: Sequence[Found], empty: str = "None.", *, named: bool = True) -> Markup:
    return tag("ol.timeline", (_item(found, named) for found in events)) if events else quiet(empty)


def _item(found: Found, named: bool) -> Markup:
    event, time = found.event, show_time(found.event.time)
    refused = event.text("choice", "action") == "refuse"
    tone = "bad" if found.remark or refused else _TONES.get(event.topic.partition(".")[2], "plain")
    who = tag("b", event.subject) if event.topic.startswith(NOT_EXTENSIONS) else extension_link(event.subject)
    decision = event.id if event.topic == DECIDED else event.text("decision")
    text, more = _told(event)
    what = [
        [who, " "] if named else None,
        prose(text.removeprefix(f"{event.subject} " * named).replace(" -> ", " → ")),
        [" ", decision_link(decision, "why")] if decision else None,
        tag("div.remark", found.remark) if found.remark else None,
        more,
    ]
    when = tag("a.when", tag("time", time), href=address(at=time), title="The state at this time")
    return tag(f"li.{tone}", when, badge(event.topic, tone), tag("div.what", what), data_key=found.sequence)


def _told(event: Envelope) -> tuple[str, Child]:
    text = summary(event)
    if event.topic == PivotProposed.TOPIC:
        with suppress(ValidationError):
            # One permission may be every Secret in the cluster, so the page never gives their number in their place.
            fact = PivotProposed.model_validate(event.data)
            changes = tag("details", tag("summary", "Its permissions and other changes"), diff(fact.changes))
            return f"{PivotFact.summary(fact)} was proposed for approval", changes
    if approval := approval_in(event):
        said = " ".join(approval.split())
        return text.removesuffix(f", {said}"), tag("div.approval", said, title=event.text("approval", "digest"))
    return text, None
