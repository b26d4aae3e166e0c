"""What verifying a history comes to: its findings, the events that are in doubt, and one verdict."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from clubhaul.catalog.model import Record
from clubhaul.digests import digest_of, short

UNSIGNED, OPEN_ENDED = "unsigned", "open-ended"
_HARMLESS = ("expired", "interrupted", "repeated", "unreadable", "earlier", "trimmed", "part", OPEN_ENDED, "restored")
# Only `sound` is ever called "no fault".
Verdict = Literal["faulty", "unverified", "accepted", "unsigned", "sound"]


class Finding(Record, frozen=True):
    # The same whenever this is found again, so that someone who has looked into it can accept it.
    id: str
    kind: str
    fault: bool
    message: str
    # The number of the message that it is about, if that is there.
    sequence: int | None = None
    # It keeps the history from being checked just now, and says nothing against it.
    obstacle: bool = False

    @classmethod
    def of(
        cls, kind: str, about: object, message: str, sequence: int | None = None, *, obstacle: bool = False
    ) -> "Finding":
        """`about` tells it from others of its kind. What is cut off is called missing once other events follow."""
        lasting = "missing" if kind == "cut-off" else kind
        return cls(short(digest_of([lasting, about])), kind, kind not in _HARMLESS, message, sequence, obstacle)


class Verification(NamedTuple):
    findings: list[Finding]
    # The ids of the findings that the reader has looked into.
    accepted: Sequence[str]
    events: int
    signed: int
    decisions: int
    head: str | None
    time: datetime
    # By sequence number, a word for each message that is in doubt; and the number of the last that was checked.
    flags: Mapping[int, str]
    last: int
    # Who signed it and when, in words, and whether a key of the reader's vouches for them.
    signing: str
    vouched: bool

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.fault]

    @property
    def verdict(self) -> Verdict:
        if faults := self.faults:
            return "unverified" if all(finding.obstacle for finding in faults) else "faulty"
        if self._excused:
            return "accepted"
        return "unsigned" if self._unsigned else "sound"

    @property
    def _unsigned(self) -> str:
        if self.signed < self.events or not self.signing:
            return f"{self.events - self.signed} of {self.events} events are unsigned, and may not be as written."
        return "No signature says that it ends here." * any(found.kind == OPEN_ENDED for found in self.findings)

    @property
    def _excused(self) -> int:
        return sum(self.grade(finding) == "accepted" for finding in self.findings)

    @property
    def summary(self) -> list[str]:
        """The verdict, in sentences."""
        scope = f"{self.decisions} chained decisions among {self.events} events"
        match self.verdict:
            case "faulty":
                return [f"{_faults(len(self.faults))} in {scope}."]
            case "unverified":
                return [f"The history could not be verified. It has {scope}."]
            case "accepted":
                said = [f"{_faults(self._excused)} accepted, and no other found, in {scope}.", self._unsigned]
            case "unsigned":
                said = [f"Not verified in full. {self._unsigned}", f"Nothing else is wrong with {scope}."]
            case "sound":
                said = [f"No fault in {scope}."]
        return list(filter(None, [*said, self.signing, self.head and f"The head is {self.head}."]))

    def grade(self, finding: Finding) -> str:
        if finding.fault:
            return "UNKNOWN" if finding.obstacle else "FAULT"
        return "accepted" if finding.id in self.accepted and finding.kind not in _HARMLESS else "note"


def _faults(count: int) -> str:
    return f"{count} {'fault' if count == 1 else 'faults'}"
