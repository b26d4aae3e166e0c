"""Tell changes to our fields from what others add, and notice a controller that undoes each correction."""

from dataclasses import dataclass, field
from typing import Any

from clubhaul.differences import changes
from clubhaul.digests import digest_of, short
from clubhaul.documents import Object
from clubhaul.kube import Ref
from clubhaul_applier.pivot.faults import Fault, Reason

# This many corrections within this time make a conflict.
_CORRECTIONS, _WITHIN_SECONDS = 5, 60
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 30, 600
# How long a correction must hold before the conflict counts as over.
_QUIET_SECONDS = 10


def fingerprint(value: Any) -> str:
    return short(digest_of(value), 16)


def ours(desired: Any, live: Any) -> Any:
    """The live values of the fields that we set. Lists count whole, so this errs towards applying again."""
    if isinstance(desired, dict) and isinstance(live, dict):
        return {key: ours(value, live.get(key)) for key, value in desired.items()}
    return live


def restored_fields(desired: Object, before: Object, after: Object) -> list[str]:
    """The fields that applying `desired` really changed."""
    return [change.field for change in changes(ours(desired, before), ours(desired, after))][:20]


@dataclass
class Conflict:
    """The corrections of one object. Times are monotonic seconds."""

    times: list[float] = field(default_factory=list)
    pause: float = 0
    rival: str = ""
    fields: list[str] = field(default_factory=list)

    def corrected(self, rival: str, fields: list[str], now: float) -> None:
        goes_on = self.pause and now - self.times[-1] < self.pause + _WITHIN_SECONDS
        self.times = [*(time for time in self.times if now - time < _WITHIN_SECONDS), now]
        begins = _FIRST_PAUSE_SECONDS if len(self.times) >= _CORRECTIONS else 0
        self.pause = min(self.pause * 2, _LONGEST_PAUSE_SECONDS) if goes_on else begins
        self.rival, self.fields = rival, fields

    def holds_back(self, now: float) -> bool:
        return bool(self.pause) and now - self.times[-1] < self.pause

    def is_fresh(self, now: float) -> bool:
        return bool(self.pause) and now - self.times[-1] < _QUIET_SECONDS

    def fault(self, ref: Ref) -> Fault:
        if not self.fields:
            return Fault(Reason.CONTESTED, f"Something keeps deleting {ref}, so it is made again only now and then.")
        return Fault(
            Reason.CONTESTED,
            f"{self.rival or 'Another writer'} keeps changing {', '.join(self.fields)} of {ref}, so that is restored "
            "only now and then. Stop it, or leave those fields to it with spec.install.ignoreFields.",
        )


def rival_of(before: Object, after: Object, manager: str) -> str:
    """The field manager that a correction took fields from. Removing a field leaves no such trace."""
    kept = after["metadata"].get("managedFields") or ()
    lost = (entry["manager"] for entry in before["metadata"].get("managedFields") or () if entry not in kept)
    return next((f"The field manager {name}" for name in lost if name != manager), "")
