"""List what could fill each slot, best first: by channel, range, upgrade edge, catalog and the facts of the cluster."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from clubhaul.catalog import Bundle, Package
from clubhaul.catalog.catalog import NAME_LABEL
from clubhaul.catalog.charts import is_chart
from clubhaul.errors import InputError
from clubhaul.resolve.causes import Cause, either, prose, suggest, versions, worded
from clubhaul.resolve.change_control import WAITS, has_completed, is_avoided, names, preference, too_young
from clubhaul.resolve.fit import watched
from clubhaul.resolve.graph import Graph, graph_of
from clubhaul.resolve.options import Option, Slot, World
from clubhaul.resolve.request import CatalogRef, Installed, Request, Rollback, Want
from clubhaul.resolve.selectors import matches
from clubhaul.versions import Range, parse_range
from clubhaul.versions.ranges import places


class _Offer(NamedTuple):
    # Whether its target is deprecated, and its catalog's priority, negated.
    tier: tuple[bool, int]
    option: Option
    catalog: str


def slots_of(request: Request, world: World) -> list[Slot]:
    """The slots in the order in which they choose."""
    running = {item.name: item for item in request.installed}
    slots = [Slot(want.key, want, installed=running.pop(want.key, None)) for want in request.wants]
    slots += [Slot(name, Want(running[name].bundle.package), False, running[name]) for name in sorted(running)]
    for slot in slots:
        _fill(slot, world)
    return slots


def selected(want: Want, world: World) -> list[tuple[CatalogRef, Package]]:
    return [(ref, found[want.package]) for ref, found in world.loaded if want.package in found and selects(want, ref)]


def followed(slot: Slot, world: World) -> list[tuple[CatalogRef, Package]]:
    return [pair for pair in selected(slot.want, world) if of_its_format(slot.installed, [pair[1]])]


def of_its_format(running: Installed | None, packages: list[Package]) -> list[Package]:
    """A chart and a bundle of one name are two packages. Content from no catalog may not tell which it is."""
    if not running or not (running.catalog or running.bundle.install_modes is not None):
        return packages
    return [package for package in packages if package.problem or is_chart(package) == is_chart(running.bundle)]


def selects(want: Want, ref: CatalogRef) -> bool:
    return not want.selector or matches(want.selector, {**ref.labels, NAME_LABEL: ref.name})


def _fill(slot: Slot, world: World) -> None:
    want, running = slot.want, slot.installed
    if running:
        watch = watched(running.bundle, want) if running.watch is None else running.watch
        idle = want.idle if running.watch is None else running.idle
        components = running.components or want.components
        slot.stay = Option(slot, running.bundle, running.catalog, components, watch, idle=idle)
    if not slot.wanted:
        return
    if want.watch_problem:
        slot.limits.append(worded("bad-selector", slot.name, prose(want.watch_problem)))
        return
    if want.awaits and not running:
        slot.limits.append(Cause("awaits", slot.name, ", ".join(want.awaits)))
        return
    if running and running.previous and running.bundle.name in running.skipped and not want.paused:
        slot.rollback = _option(slot, running.previous, running.previous_catalog)
        slot.options = [slot.rollback]
        return
    if running and want.rollback and is_avoided(slot, running.bundle) and not want.paused:
        _roll_back(slot, world, running, want.rollback)
        return
    if want.bundles is None:
        _from_catalogs(slot, world)
    else:
        _from_bundles(slot, world, want.bundles)
    if running and want.paused:
        _freeze(slot, Cause("paused", slot.name))
    elif running and running.in_flight and not running.stuck and want.bundles is None:  # noqa: SIM102
        # A healthy rollout finishes first, unless the spec no longer leads through it.
        if any(option.bundle.name == running.bundle.name for option in slot.options):
            _freeze(slot, Cause("in-flight", slot.name, running.bundle.version))


def _roll_back(slot: Slot, world: World, running: Installed, rollback: Rollback) -> None:
    known = [(running.previous, running.previous_catalog), (rollback.bundle, "")]
    if slot.want.bundles is None:
        offered = sorted(followed(slot, world), key=lambda pair: pair[0].name != running.catalog)
        known += [(bundle, ref.name) for ref, package in offered for bundle in package.bundles.values()]
    found = next(((bundle, catalog) for bundle, catalog in known if bundle and names(rollback.to, bundle)), None)
    if not found or not rollback.completed:
        slot.limits.append(Cause("gone" if rollback.completed else "no-revision", slot.name, rollback.to))
    elif cause := _why_excluded(slot, found[0], world):
        slot.limits.append(cause)
    else:
        bundle, catalog = found
        ran = replace(bundle, image=rollback.image) if rollback.image and is_chart(bundle) else bundle
        slot.rollback = _option(slot, ran, catalog)
        slot.options = [slot.rollback]


def _freeze(slot: Slot, cause: Cause) -> None:
    assert slot.stay
    name = slot.stay.bundle.name
    same = next((option for option in slot.options if option.bundle.name == name), slot.stay)
    if cause.kind == "paused":
        same = slot.stay
        slot.excluded += [(option.bundle, cause) for option in slot.options if option.bundle.name != name]
    elif (best := slot.options[0]) is not same and best.bundle.order > same.bundle.order:
        same.route = lambda: [best.bundle, *best.route()]
    slot.options, slot.limits = [same], [cause]


def _option(slot: Slot, bundle: Bundle, catalog: str) -> Option:
    return Option(slot, bundle, catalog, slot.want.components, watched(bundle, slot.want), idle=slot.want.idle)


def _keeping(slot: Slot, world: World) -> Option | None:
    """The running bundle in the scope that is wanted now, if it supports that."""
    assert slot.stay
    option = _option(slot, slot.stay.bundle, slot.stay.catalog)
    if (option.components, option.watch, option.idle) == (slot.stay.components, slot.stay.watch, slot.stay.idle):
        return slot.stay
    if cause := world.cluster.incompatibility(option.bundle, slot.want):
        slot.excluded.append((option.bundle, cause))
        return None
    return option


def _why_excluded(slot: Slot, bundle: Bundle, world: World) -> Cause | None:
    if slot.installed and bundle.name in slot.installed.skipped:
        return Cause("failed", slot.name, bundle.version or bundle.name)
    if is_avoided(slot, bundle):
        return Cause("rolled-back", slot.name)
    return world.cluster.incompatibility(bundle, slot.want) or (
        too_young(slot, bundle) if has_completed(slot) else None
    )


def _waits(slot: Slot) -> bool:
    return any(cause.kind in WAITS for _, cause in slot.excluded)


def _from_bundles(slot: Slot, world: World, bundles: tuple[Bundle, ...]) -> None:
    approved = slot.want.urgent or slot.want.approved
    ranked = sorted(bundles, key=lambda b: b.order, reverse=True)
    for bundle in sorted(ranked, key=lambda b: b.name in slot.want.young):
        if slot.stay and slot.stay.bundle == bundle:
            slot.options += filter(None, [_keeping(slot, world)])
        elif cause := _why_excluded(slot, bundle, world):
            slot.excluded.append((bundle, cause))
        else:
            slot.options.append(_option(slot, bundle, ""))
    # What is approved goes first, unless the extension is already there or past it.
    for option in slot.options if approved else ():
        if slot.stay and option.bundle == slot.stay.bundle:
            break
        if approved in (option.bundle.name, option.bundle.version):
            slot.options = [option, *(other for other in slot.options if other is not option)]
            break
    if slot.stay and _waits(slot) and all(option.bundle != slot.stay.bundle for option in slot.options):
        slot.options += filter(None, [_keeping(slot, world)])
    if not bundles:
        slot.limits.append(Cause("no-bundle", slot.name))


def _from_catalogs(slot: Slot, world: World) -> None:
    want, running = slot.want, slot.installed
    try:
        wanted = parse_range(want.version or "")
    except InputError as error:
        slot.limits.append(worded("bad-range", slot.name, prose(str(error))))
        return
    packages = followed(slot, world)
    if running and want.approved is None and packages and all(is_chart(package) for _, package in packages):
        slot.want = replace(want, approved=want.approved_major, automatic_up_to="Major")
    same_package = running is not None and running.bundle.package == want.package
    keep = _keeping(slot, world) if same_package else None
    offers = [offer for ref, package in packages for offer in _offers(slot, world, ref, package, wanted, keep)]
    offers.sort(key=lambda offer: offer.tier)
    slot.options = list(dict.fromkeys(offer.option for offer in _undisputed(slot, world, offers)))
    disputed = bool(slot.limits) and not slot.options
    if keep and keep not in slot.options and not disputed:
        # With no successor or no catalog, what is installed stays. In flight, it may be a step towards the range.
        on_the_way = running is not None and running.in_flight and not running.stuck and not want.self_certified
        ahead = any(option.bundle.order > keep.bundle.order for option in slot.options)
        if keep.bundle.order in wanted or (on_the_way and ahead) or (not slot.options and _waits(slot)):
            slot.options.append(keep)
    if running and not packages and (others := selected(want, world)):
        formats = ("chart", "bundle") if is_chart(running.bundle) else ("bundle", "chart")
        cause = Cause("other-format", slot.name, *formats)
        slot.excluded += [(bundle, cause) for _, package in others for bundle in graph_of(package).ascending[-1:]]
    elif not slot.options and not slot.limits:
        slot.limits += _why_none(slot, world, [package for _, package in packages], wanted)


def _undisputed(slot: Slot, world: World, offers: list[_Offer]) -> Iterator[_Offer]:
    """The offers down to the first tie between catalogs, or to a catalog that has yet to show what it holds."""
    waiting = [] if slot.installed else [ref for ref in world.refs if not ref.snapshot and selects(slot.want, ref)]
    if len(world.refs) == 1 and not waiting:
        yield from offers
        return
    for tier, members in groupby(offers, key=lambda offer: offer.tier):
        if waiting and (False, -waiting[0].priority) < tier:
            slot.limits.append(Cause("loading", slot.name, waiting[0].name))
            return
        tied = list(members)
        best = {offer.catalog: offer.option.bundle for offer in reversed(tied)}
        first = tied[0].option.bundle
        if any(bundle.image != first.image or (not first.image and bundle != first) for bundle in best.values()):
            slot.limits.append(worded("tie", slot.want.package, either(sorted(best), "", " and ")))
            return
        yield from tied
    if waiting and not offers:
        slot.limits.append(Cause("loading", slot.name, waiting[0].name))


def _origins(running: Installed | None, want: Want) -> list[Bundle]:
    """The bundles whose successors are candidates. None means that any bundle is."""
    if not running or want.self_certified or running.bundle.package != want.package:
        return []
    if running.in_flight and running.stuck and not running.previous:
        return []
    return [running.bundle, *filter(None, [running.previous]), *running.failed]


def _steps(graph: Graph, running: Installed, origins: list[Bundle], wanted: Range) -> int:
    """The bundles that one decision can move to."""
    steps = 0 if origins else graph.all
    for origin in origins:
        steps |= graph.after(origin)
    if len(origins) > 1:
        completed = running.previous or running.bundle
        steps = sum(1 << place for place in places(steps) if graph.ascending[place].order > completed.order)
    if running.previous and running.bundle.order not in wanted:
        # Going back from an unfinished pivot needs no edge.
        steps |= graph.only(running.previous)
    return steps & ~graph.only(running.bundle)


def _offers(
    slot: Slot, world: World, ref: CatalogRef, package: Package, wanted: Range, keep: Option | None
) -> Iterator[_Offer]:
    want, running = slot.want, slot.installed
    graph = graph_of(package, want.channels)
    origins = _origins(running, want)
    if running and origins and want.rollback:
        # As after a failed pivot, a fix that replaces the bad release can be reached. That skips one hop, and no more.
        origins += [bundle for bundle in graph.successors(running.bundle) if is_avoided(slot, bundle)]
    here = graph.only(keep.bundle) if keep else 0
    steps = _steps(graph, running, origins, wanted) if running else graph.all
    in_range = graph.within(wanted)
    visible = graph.all & ~graph.previews | in_range
    reach = graph.onward(steps, visible) if origins else steps & visible
    fit = _eligible(slot, world, graph, reach, in_range)
    open_ = graph.onward(steps, fit) if origins and fit != reach else fit
    targets = list(graph.ranked((open_ | here) & in_range))
    if want.approved or want.urgent or want.automatic_up_to or want.young:
        targets.sort(key=lambda p: preference(slot, graph.ascending[p], ahead=_is_ahead(graph.ascending[p], keep)))
        # A first install prefers what is old enough, and is not held if nothing is.
        yielded = (graph.ascending[place] for place in targets if place > targets[0])
        slot.excluded += [(bundle, cause) for bundle in yielded if (cause := too_young(slot, bundle))]
    if targets:
        _note_passed_over(slot, graph, targets[0] + 1, reach, in_range)
    elif world.rules >= 3 and keep and keep.bundle.order in wanted:
        # What runs has left the catalog and stays. It is behind all the same.
        _note_passed_over(slot, graph, sum(b.order <= keep.bundle.order for b in graph.ascending), reach, in_range)
    for target in targets:
        tier = (bool(graph.deprecated >> target & 1), -ref.priority)
        if keep and here >> target & 1:
            yield _Offer(tier, keep, ref.name)
        elif steps & open_:
            leading = graph.leading_to(target, open_) & steps if origins else 1 << target
            steps &= ~leading
            for step in graph.ranked(leading):
                option = _option(slot, graph.ascending[step], ref.name)
                if step != target:
                    option.route = partial(graph.walk, step, target, open_)
                yield _Offer(tier, option, ref.name)


def _is_ahead(bundle: Bundle, keep: Option | None) -> bool:
    return keep is None or bundle.order > keep.bundle.order


def _eligible(slot: Slot, world: World, graph: Graph, reach: int, in_range: int) -> int:
    """Those that fit the cluster. The others are noted if they are in the range or on the way to it."""
    want = slot.want
    if not (world.cluster.judges(want) or want.young or want.rollback or (slot.installed and slot.installed.skipped)):
        return reach
    fit = reach
    for place in places(reach):
        if cause := _why_excluded(slot, graph.ascending[place], world):
            fit ^= 1 << place
            if in_range >> place & 1 or (slot.installed and in_range >> place):
                slot.excluded.append((graph.ascending[place], cause))
    return fit


def _note_passed_over(slot: Slot, graph: Graph, start: int, reach: int, in_range: int) -> None:
    """Record the versions from the place `start` up that the range, a deprecation or the edges rule out."""
    above = graph.all >> start << start
    if slot.installed:
        above &= ~graph.only(slot.installed.bundle)
    version = slot.installed.bundle.version if slot.installed else ""
    for mask, cause in (
        (reach & ~in_range, Cause("range", slot.name, slot.want.version or "")),
        (reach & in_range & graph.deprecated, Cause("deprecated", slot.name)),
        (in_range & ~reach, Cause("no-path", slot.name, version)),
    ):
        slot.excluded += [(graph.ascending[place], cause) for place in places(mask & above)]


def _why_none(slot: Slot, world: World, packages: list[Package], wanted: Range) -> list[Cause]:
    want = slot.want
    if not packages:
        known = {name for ref, found in world.loaded if selects(want, ref) for name in found}
        if any(want.package in found for _, found in world.loaded):
            return [Cause("no-catalog", slot.name)]
        return [Cause("no-package", want.package, suggestion=suggest(want.package, known))]
    if all(package.problem for package in packages):
        return [worded("unreadable", want.package, prose(packages[0].problem))]
    channels = sorted({channel for package in packages for channel in package.channels})
    if want.channels and set(want.channels).isdisjoint(channels):
        close = suggest(want.channels[0], channels)
        return [Cause("no-channel", want.package, ", ".join(want.channels), ", ".join(channels[:40]), close)]
    offered = {bundle.order for package in packages for bundle in graph_of(package, want.channels).ascending}
    if not any((graph := graph_of(package, want.channels)).within(wanted) for package in packages):
        listed = versions([version.text for version in sorted(offered, reverse=True)])
        if graph.previews and not want.version:
            return [worded("prereleases", want.package, listed)]
        return [worded("no-version", want.package, want.version or prose("its channels"), listed)]
    if slot.excluded or not slot.installed:
        return []
    running = slot.installed.bundle
    kind = "no-path" if any(version in wanted and version > running.order for version in offered) else "no-downgrade"
    return [worded("range", slot.name, want.version or prose("any version")), Cause(kind, slot.name, running.version)]
