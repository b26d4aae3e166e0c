"""What people and policies have said about releases: approvals, overrides, minimum age and rollbacks."""

from collections.abc import Sequence

from clubhaul.catalog import Bundle
from clubhaul.catalog.charts import is_chart, major_of
from clubhaul.errors import InputError
from clubhaul.resolve.causes import Cause
from clubhaul.resolve.decision import CHART_MAJOR
from clubhaul.resolve.options import Option, Slot
from clubhaul.versions import parse_range
from clubhaul.versions.version import Precedence, parse_version

# The causes under which an extension stays where it is, even outside its range, and is not refused.
WAITS = ("young", "rolled-back")
# How many of a version's numbers a step of each size leaves alone.
_UNCHANGED = {"Patch": 2, "Minor": 1, "Major": 0}


def names(text: str | None, bundle: Bundle) -> bool:
    return text in (bundle.name, bundle.version or bundle.name, f"v{bundle.version}")


def leads_to(option: Option, text: str | None) -> bool:
    return any(names(text, bundle) for bundle in (option.bundle, *option.route()))


def is_upgrade(option: Option) -> bool:
    slot = option.slot
    return slot.stay is not None and option is not slot.rollback and slot.stay.bundle != option.bundle


def has_completed(slot: Slot) -> bool:
    """Until a first install has, policies hold nothing."""
    return slot.installed is not None and (not slot.installed.in_flight or slot.installed.previous is not None)


def changes_major(slot: Slot, bundle: Bundle) -> bool:
    """Whether a chart would leave the major version that runs, although its range does not ask for that."""
    if not (slot.stay and has_completed(slot) and is_chart(bundle)):
        return False
    running = slot.stay.bundle.order
    return major_of(bundle.order) != major_of(running) and running in parse_range(slot.want.version or "")


def is_automatic(slot: Slot, bundle: Bundle) -> bool:
    """Whether `automatic_up_to` covers the step from what runs."""
    if (unchanged := _UNCHANGED.get(slot.want.automatic_up_to)) is None or changes_major(slot, bundle):
        return False
    if not slot.stay or not has_completed(slot):
        return True
    return bool(bundle.version) and bundle.order.precedence[:unchanged] == slot.stay.bundle.order.precedence[:unchanged]


def exceeded(option: Option) -> str:
    if is_upgrade(option) and changes_major(option.slot, option.bundle):
        return CHART_MAJOR
    large = is_upgrade(option) and not is_automatic(option.slot, option.bundle)
    return option.slot.want.automatic_up_to if large else ""


def is_approved(option: Option) -> bool:
    """An approval covers its target and each hop towards it. Staying and rolling back need none."""
    slot, approved = option.slot, option.slot.want.approved
    if approved is None or (slot.stay and not is_upgrade(option)) or is_automatic(slot, option.bundle):
        return True
    return leads_to(option, approved)


def preference(slot: Slot, bundle: Bundle, *, ahead: bool) -> tuple[bool, ...]:
    """What a person has named goes first, then what needs nobody, then what is old enough."""
    want = slot.want
    named = [ahead and bool(text) and names(text, bundle) for text in (want.urgent, want.approved)]
    # A chart's edges lead through the rest of its major version anyway, and so the whole path is told.
    apart = want.automatic_up_to != "Major" or want.self_certified
    automatic = apart and ahead and has_completed(slot) and is_automatic(slot, bundle)
    return not named[0], not named[1], not automatic, bundle.name in want.young


def too_young(slot: Slot, bundle: Bundle) -> Cause | None:
    return Cause("young", slot.name, until) if (until := slot.want.young.get(bundle.name)) else None


def is_avoided(slot: Slot, bundle: Bundle) -> bool:
    rollback = slot.want.rollback
    if rollback is None or names(rollback.to, bundle):
        return False
    if any(names(text, bundle) for text in rollback.avoid):
        return True
    # Or the next decision would take a version that the bad release had skipped.
    low = _precedence(rollback.to) if slot.want.bundles is None else None
    highs = filter(None, map(_precedence, rollback.avoid))
    return low is not None and any(low < bundle.order.precedence <= high for high in highs)


def unmatched(option: Option, known: Sequence[Bundle]) -> list[Cause]:
    """The approval and the override, where they name nothing that is ahead, has run, or is said to be held back."""
    slot = option.slot
    passed = [bundle for bundle in known if slot.stay and bundle.order <= slot.stay.bundle.order]
    passed += [bundle for bundle, cause in slot.excluded if cause.kind not in ("range", "no-path")]
    passed += [other.bundle for other in slot.domain]

    def matches(text: str) -> bool:
        earlier = slot.stay and (version := _precedence(text)) and version <= slot.stay.bundle.order.precedence
        return bool(earlier or any(names(text, bundle) for bundle in passed) or leads_to(option, text))

    texts = dict.fromkeys(filter(None, (slot.want.approved, slot.want.urgent)))
    return [Cause("unmatched-approval", slot.name, text) for text in texts if not matches(text)]


def _precedence(text: str) -> Precedence | None:
    try:
        return parse_version(text).precedence
    except InputError:
        return None
