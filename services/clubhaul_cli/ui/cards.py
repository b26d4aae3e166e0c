"""What needs a person, as cards with the commands for each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import quote

from clubhaul.api.state import Concern
from clubhaul_cli.ui.rendering import Shell
from clubhaul_cli.ui.rows import Proposal, Row

TONES = {"fault": "bad", "action": "busy", "notice": "plain"}
_TITLES = {"catalog": "failing catalog", "stuck": "failure", "unknown": "health unknown"}


@dataclass(frozen=True)
class Card:
    concern: Concern
    shell: Shell
    # The extension that it is about, if the page has that.
    row: Row | None = None
    # The cluster that its link leads to, on a page about several.
    context: str = ""

    @property
    def proposal(self) -> Proposal | None:
        """The pivot that has not started, if the card is about that."""
        proposal = self.row.proposal if self.row else None
        kind = "approval" if proposal and proposal.awaits_approval else "waiting"
        return proposal if self.concern.kind == kind else None

    @property
    def to_review(self) -> Proposal | None:
        return self.proposal if self.concern.kind == "approval" else None

    @property
    def title(self) -> str:
        return "awaiting approval" if self.to_review else _TITLES.get(self.concern.kind, self.concern.kind)

    @property
    def subject(self) -> str:
        return f"Clubhaul's {self.concern.name}" if self.concern.kind in ("stopped", "unknown") else self.concern.name

    @property
    def tone(self) -> str:
        return TONES[self.concern.level]

    @property
    def anchor(self) -> str:
        return quote("-".join(filter(None, (self.shell.context, self.concern.kind, self.concern.name))), safe="")

    def commands(self) -> Iterator[tuple[str, str]]:
        """With their purposes. Only the cluster's word leads to a command that changes something."""
        concern, name, shell = self.concern, self.concern.name, self.shell
        if not concern.command:
            return
        status = self.row.extension.status if self.row and self.row.extension else None
        pending = status.pending if status else None
        if review := self.to_review:
            yield "Review", concern.command
            if review.digest and review.changes:
                yield "Approve what is shown here", shell.clubhaul("approve", name, "--digest", review.digest)
        elif concern.kind == "waiting" and pending and pending.waiting_for in ("Window", "Freeze"):
            yield "Review", shell.clubhaul("diff", name)
            if pending.digest:
                # Without a reason it is refused, so that it cannot be pasted unread.
                urgent = shell.clubhaul("approve", name, "--digest", pending.digest)
                yield "Only if it is urgent. Put your reason between the quotes", f"{urgent} --override ''"
        else:
            yield "", concern.command
        if concern.kind == "stuck" and status and status.install and status.pivot:
            yield f"Go back to {status.install.bundle.version}", shell.clubhaul("rollback", name)


def cards_of(rows: Iterable[Row], others: Iterable[Concern], shell: Shell, context: str = "") -> list[Card]:
    """The most pressing first."""
    cards = [Card(concern, shell, row, context) for row in rows for concern in row.concerns]
    cards += [Card(concern, shell) for concern in others]
    return sorted(cards, key=lambda card: card.concern.rank())
