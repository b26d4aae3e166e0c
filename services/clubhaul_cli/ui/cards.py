"""What needs a person, as cards with the command for each."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from urllib.parse import quote

from clubhaul.api.state import Concern
from clubhaul.doctor.cluster import Finding
from clubhaul_cli.ui.markup import Child, Markup, tag
from clubhaul_cli.ui.rows import Row
from clubhaul_cli.ui.shell import Shell
from clubhaul_cli.ui.widgets import badge, command, diff, extension_link, facts, prose, quiet

_TONES = {"fault": "bad", "action": "busy", "notice": "plain"}
_TITLES = {"catalog": "failing catalog", "stuck": "failure"}


def cards(concerns: Sequence[Concern], rows: Mapping[str, Row], shell: Shell, *, linked: bool = True) -> list[Markup]:
    return [_card(c, None if c.kind == "catalog" else rows.get(c.name), shell, linked) for c in _ranked(concerns)]


def contents(concerns: Sequence[Concern], rows: Mapping[str, Row], shell: Shell) -> Markup:
    """A link to each card, since one diff can fill the screen."""
    shown = (
        tag("a", _badge(c, rows.get(c.name)), " ", c.name, href=f"#{_anchor(c, shell)}", data_key=_anchor(c, shell))
        for c in _ranked(concerns)
    )
    return tag("nav.links.contents", shown, aria_label="What needs you", data_key="contents")


def _ranked(concerns: Sequence[Concern]) -> list[Concern]:
    return sorted(concerns, key=Concern.rank)


def service_card(finding: Finding, shell: Shell) -> Markup:
    heading = tag("h3", badge("stopped", "bad"), f" Clubhaul's {finding.check}")
    said = tag("p", prose(f"{finding.message} {finding.mend}"))
    return tag("article.card.bad", heading, said, command(shell.clubhaul("doctor")), data_key=finding.check)


def _card(concern: Concern, row: Row | None, shell: Shell, linked: bool) -> Markup:
    tone, key, step, body = _TONES[concern.level], f"{concern.kind} {concern.name}", "", list[Child]()
    proposal, message = row.proposal if row else None, concern.message
    if row and proposal and concern.kind == ("approval" if proposal.awaits_approval else "waiting"):
        step = f"{row.version or 'nothing'} → {proposal.version}"
    if row and proposal and proposal.awaits_approval and concern.kind == "approval":
        # Other content is another card, so that nothing changes under a reader's eyes and keeps their focus.
        key += f" {proposal.digest}"
        shown = diff(proposal.changes) if proposal.changes else quiet("What it would change is not known yet.")
        body += [facts([("Content", proposal.digest and tag("code", proposal.digest))]), shown]
    if row and row.approved and concern.kind == "waiting":
        body.append(tag("p.approval", f"It is {row.approved}."))
    if concern.until:
        body.append(tag("p", tag("b", "Until ", tag("time", concern.until)), _from_now(concern.until)))
    name = extension_link(concern.name) if row and linked else concern.name
    heading = tag("h3", _badge(concern, row), " ", name, " ", tag("span.step", step))
    said, commands = tag("p", prose(shell.within(message))), _commands(concern, row, shell)
    body += [command(line, purpose) for purpose, line in commands]
    return tag(f"article.card.{tone}", heading, said, body, id=_anchor(concern, shell), data_key=key)


def _badge(concern: Concern, row: Row | None) -> Markup:
    title = _TITLES.get(concern.kind, concern.kind)
    if concern.kind == "approval" and row and row.proposal and row.proposal.awaits_approval:
        title = "awaiting approval"
    return badge(title, _TONES[concern.level])


def _anchor(concern: Concern, shell: Shell) -> str:
    return quote("-".join(filter(None, (shell.context, concern.kind, concern.name))), safe="")


def _commands(concern: Concern, row: Row | None, shell: Shell) -> Iterator[tuple[str, str]]:
    """Only the cluster's word leads to a command that changes something."""
    if not concern.command:
        return
    status = row.extension.status if row and row.extension else None
    pending, name = status.pending if status else None, concern.name
    if concern.kind == "approval" and pending and pending.waiting_for == "Approval":
        yield "Review", concern.command
        if pending.digest and pending.changes:
            yield "Approve what is shown here", shell.clubhaul("approve", name, "--digest", pending.digest)
    elif concern.kind == "waiting" and pending and pending.waiting_for in ("Window", "Freeze"):
        yield "Review", shell.clubhaul("diff", name)
        yield "Only if it is urgent", shell.clubhaul("approve", name, "--override", "REASON")
    else:
        yield "", concern.command
    if concern.kind == "stuck" and status and status.install and status.pivot:
        yield f"Go back to {status.install.bundle.version}", shell.clubhaul("rollback", name)


def _from_now(time: str) -> str:
    minutes = int((datetime.fromisoformat(time) - datetime.now(UTC)).total_seconds() / 60)
    if minutes < 1:
        return ""
    count, unit = (
        (minutes, "min") if minutes < 120 else (minutes // 60, "h") if minutes < 2880 else (minutes // 1440, "days")
    )
    return f", in {count} {unit}"
