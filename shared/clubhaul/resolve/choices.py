"""Write the outcome of each slot as a Choice."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from clubhaul.catalog import Bundle
from clubhaul.resolve.candidates import followed
from clubhaul.resolve.causes import Cause, narrate, trimmed
from clubhaul.resolve.change_control import exceeded, is_approved, is_avoided, is_upgrade, leads_to, unmatched
from clubhaul.resolve.decision import Action, Choice
from clubhaul.resolve.options import Option, Slot, World
from clubhaul.resolve.reasons import Reasons, losses, ruled_out
from clubhaul.resolve.search import Tag
from clubhaul.resolve.solve import solve
from clubhaul.resolve.steps import Steps

_Lost = Iterable[tuple[Bundle, tuple[Cause, ...]]]
_NAMESPACES_TOLD = 10


def choose(slots: Sequence[Slot], world: World) -> Iterator[Choice]:
    """The choices of one group, the packages that it adds included."""
    if len(slots) == 1 and not any(option.needs for option in slots[0].domain[:1]):
        # Most extensions stand alone and need nothing, which takes no search.
        slot = slots[0]
        if slot.wanted and not slot.options:
            yield _refusal(slot, world, ruled_out(slot))
        else:
            yield _choice(slot.domain[0], world, ())
        return
    solution = solve(slots, world)
    reasons, steps = Reasons(solution), Steps(solution.rules, solution.chosen)
    going = []
    for slot in slots:
        option, held = solution.chosen.get(slot.name), steps.held.get(slot.name)
        more: dict[str, Any] = {"missing": steps.missing.get(slot.name, ())}
        if slot.stay and (option is slot.stay or held):
            unmet = [tag for tag in solution.dropped if tag.slot == slot.name and tag.need]
            more["providers"] = steps.providers_of(slot.stay) if option is slot.stay else _running(slot, steps)
            more["warnings"] = trimmed((cause for tag in unmet for cause in reasons.conflict(tag)), world.rules)
        if option is None or (slot.wanted and option not in slot.options):
            conflict = reasons.conflict(Tag("want", slot.name)) if slot.options else ruled_out(slot)
            going += [slot.name] if option and option is slot.stay and slot.want.add_dependencies else []
            yield _refusal(slot, world, conflict, **more)
        elif held and slot.stay:
            yield _choice(slot.stay, world, [*reasons.lost(option), (option.bundle, (held,))], **more)
        elif held:
            yield _refusal(slot, world, [held], **more)
        else:
            going += [slot.name] if slot.want.add_dependencies else []
            more |= {"providers": steps.providers[slot.name], "after": steps.after[slot.name]}
            more["together"] = steps.partners_of(slot.name) if world.rules >= 2 else ()
            yield _choice(option, world, reasons.lost(option), steps.obstacle(option), **more)
    added = steps.added_for(going)
    wanted_by: dict[str, list[str]] = {name: [] for name in added}
    for name in (*going, *added):
        for provider in wanted_by.keys() & steps.providers[name]:
            wanted_by[provider].append(name)
    for name in added:
        option = solution.chosen[name]
        more = {"providers": steps.providers[name], "after": steps.after[name], "channel": option.channel}
        yield _choice(option, world, reasons.lost(option), wanted_by=tuple(wanted_by[name]), **more)


def _running(slot: Slot, steps: Steps) -> tuple[str, ...]:
    """Who meets the needs of what runs now, for an extension whose move has to wait."""
    demands = steps.rules.demands(slot.stay) if slot.stay else []
    meeting = ([o.slot.name for o in demand.options if o is o.slot.stay][:1] for demand in demands)
    return tuple(sorted({name for names in meeting for name in names} - {slot.name}))


def _refusal(slot: Slot, world: World, causes: Sequence[Cause], **more: Any) -> Choice:
    stay, conflict = slot.stay, trimmed(causes, world.rules)
    bundle, catalog = (stay.bundle, stay.catalog) if stay else (None, "")
    package = slot.want.package or (bundle.package if bundle else "")
    title = slot.name if package in (slot.name, "") else f"{slot.name} ({package})"
    outcome = f"cannot leave {bundle.version or bundle.name} as wanted" if bundle else "cannot be installed"
    watch = _watch(slot, stay)
    # The message of a range that cannot be read has its own advice.
    advised = any(cause.kind == "bad-range" for cause in conflict)
    told = narrate(conflict, "" if advised else f"Choose another version of {slot.name}, or of what it needs")
    reason = f"{title} {outcome}: {told}{_watching(watch) if stay else ''}"
    deprecations = _deprecations(slot, world, bundle, catalog)
    return Choice(
        slot.name,
        package,
        "refuse",
        bundle,
        catalog,
        reason=reason,
        conflict=conflict,
        watch=watch,
        deprecations=deprecations,
        **more,
    )


def _choice(
    option: Option, world: World, lost: _Lost, obstacle: tuple[int, Cause] | None = None, **more: Any
) -> Choice:
    slot, bundle = option.slot, option.bundle
    route = option.route()
    if obstacle:
        place, cause = obstacle
        route, lost = route[:place], [*((later, (cause,)) for later in reversed(route[place:])), *lost]
    target = route[-1] if route else bundle
    passed: list[tuple[Bundle, tuple[Cause, ...]]]
    passed = [(other, (cause,)) for other, cause in slot.excluded if other.order > target.order or not other.version]
    passed += _outranked(option, target)
    beaten = [*lost, *sorted(passed, key=lambda pair: pair[0].order, reverse=True)]
    waiting = [b for b, causes in beaten if b.order > target.order and _holds_back(causes)]
    action, watch = _action(option), _watch(slot, option)
    if action == "keep" and (incompatibility := world.cluster.incompatibility(bundle, slot.want)):
        more["warnings"] = (*more.get("warnings", ()), incompatibility)
    if action == "keep" and more.get("missing") and not waiting:
        more["warnings"] = (*more.get("warnings", ()), Cause("missing", slot.name, ", ".join(more["missing"])))
    if world.rules >= 2 and (slot.want.approved or slot.want.urgent) and not slot.want.paused:
        offered = (b for _, package in followed(slot, world) for b in package.bundles.values())
        more["warnings"] = (*more.get("warnings", ()), *unmatched(option, [*offered, *(slot.want.bundles or ())]))
    return Choice(
        slot.name,
        bundle.package,
        action,
        bundle,
        option.catalog,
        slot.stay.bundle.version if slot.stay and action != "keep" else "",
        tuple(step.version for step in route),
        _headline(option, action, route, more.get("wanted_by", ())) + _watching(watch),
        watch=watch,
        lost=losses(beaten),
        held=max(waiting, key=lambda b: b.order).version if waiting else "",
        approved=is_approved(option),
        exceeds=exceeded(option),
        urgent=bool(slot.want.urgent) and is_upgrade(option) and leads_to(option, slot.want.urgent),
        deprecations=_deprecations(slot, world, bundle, option.catalog),
        **more,
    )


def _watch(slot: Slot, option: Option | None) -> tuple[str, ...] | None:
    """What cannot move gains no namespace, and still gives up those that its selector no longer matches."""
    want = slot.want
    if want.watch_selector is None:
        return None
    if option is None or option.idle:
        return ()
    if want.watch_problem:
        return option.watch or None
    return tuple(name for name in want.watch if name in option.watch or not option.watch)


def _watching(watch: tuple[str, ...] | None) -> str:
    if watch is None:
        return ""
    more = f" and {len(watch) - _NAMESPACES_TOLD} more" if watch[_NAMESPACES_TOLD:] else ""
    return (
        f" It watches {', '.join(watch[:_NAMESPACES_TOLD])}{more}." if watch else " It watches no namespace, and idles."
    )


def _holds_back(causes: Sequence[Cause]) -> bool:
    return not any(cause.kind in ("no-path", "deprecated", "outranked") for cause in causes)


def _outranked(option: Option, target: Bundle) -> _Lost:
    later = option.slot.options[option.slot.options.index(option) :] if option in option.slot.options else []
    others = [o for o in later if o.catalog != option.catalog and o.bundle.order > target.order]
    return [(o.bundle, (Cause("outranked", o.slot.name, o.catalog, option.catalog),)) for o in others]


def _action(option: Option) -> Action:
    running = option.slot.installed
    if not running:
        return "install"
    if option.bundle == running.bundle:
        return "keep"
    back = option is option.slot.rollback or (running.previous and option.bundle.name == running.previous.name)
    return "rollback" if back else "upgrade"


def _headline(option: Option, action: Action, route: list[Bundle], wanted_by: Sequence[str]) -> str:
    slot, version = option.slot, option.bundle.version or option.bundle.name
    origin = f"the catalog {option.catalog}" if option.catalog else f"the Bundle {option.bundle.name}"
    if slot.added:
        return f"{option.label} is added from the channel {option.channel} of {origin}, for {', '.join(wanted_by)}."
    if not slot.stay:
        return f"{option.label} is the best match in {origin}."
    before = slot.stay.bundle.version or slot.stay.bundle.name
    path = " -> ".join([version, *(step.version for step in route)])
    if action == "keep":
        return f"{slot.name} is on the path {path}." if route else f"{slot.name} stays at {version}."
    if action == "rollback":
        why = "as spec.rollback asks" if is_avoided(slot, slot.stay.bundle) else "its last completed revision"
        return f"{slot.name} goes back from {before} to {version}, {why}."
    verb = "upgrades" if option.bundle.order > slot.stay.bundle.order else "moves"
    chosen_by = " It has the highest version of those that match, or else is the newest." if slot.want.bundles else ""
    displaced = ""
    if (running := slot.installed) and running.in_flight:
        # The bundle in flight never came to run, so the step is not from there.
        displaced = f", in place of {before}, whose pivot {'is stuck' if running.stuck else 'has not completed'}"
        before = (running.previous.version or running.previous.name) if running.previous else "nothing"
    return (
        f"{slot.name} {verb} {before} -> {path}, from {origin}{displaced}.{chosen_by if len(slot.options) > 1 else ''}"
    )


def _deprecations(slot: Slot, world: World, bundle: Bundle | None, catalog: str) -> dict[str, str] | None:
    offered = followed(slot, world) if slot.want.bundles is None else []
    if not offered:
        return None
    package = next((package for ref, package in offered if ref.name == catalog), offered[0][1])
    channels = [package.deprecated_channels[name] for name in slot.want.channels if name in package.deprecated_channels]
    found = {
        "package": package.deprecation,
        "channel": "\n".join(channels),
        "bundle": package.deprecated_bundles.get(bundle.name, "") if bundle else "",
    }
    return {kind: message[:2000] for kind, message in sorted(found.items()) if message}
