"""Whether a choice says something that the decision in an extension's status does not."""

from clubhaul.api import ClusterExtension
from clubhaul.api.resolution import Resolution
from clubhaul.digests import digest_of
from clubhaul.resolve import Choice, Decision

_MOVES = ("install", "upgrade", "rollback")


def is_due(extension: ClusterExtension, choice: Choice, decision: Decision, history: str) -> bool:
    before, pivot = extension.decided, extension.status.pivot
    if not before or before.history != history or before.watch != watch_of(choice):
        return True
    # The applier has found another release running, and will not install over it.
    if before.action == "install" and choice.action in ("upgrade", "rollback") and not _has_begun(extension, before):
        return True
    carried_out = pivot and before.target and before.target.bundle == pivot.target.bundle and not before.refused
    if carried_out and choice.action == "keep":
        return False
    said = before.news in map(digest_of, (choice.news(), choice.news_under_rules_1()))
    return not said or _waits_in_vain(before, choice, decision)


def _has_begun(extension: ClusterExtension, decision: Resolution) -> bool:
    running = extension.status.pivot or extension.status.install
    return bool(running and decision.target and running.target.bundle == decision.target.bundle)


def watch_of(choice: Choice) -> list[str] | None:
    return None if choice.watch is None else list(choice.watch)


def _waits_in_vain(before: Resolution, choice: Choice, decision: Decision) -> bool:
    """The step that it was to follow is over, and the other has gone or has a new one, which may wait for this."""
    former = (decision.choice(name) for name in before.after if name not in choice.after)
    return choice.action in _MOVES and any(other is None or other.action in _MOVES for other in former)
