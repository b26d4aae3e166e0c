"""Turn the search's proofs into the fewest facts that explain a refusal or a candidate's loss."""

from collections.abc import Iterable, Iterator

from clubhaul.catalog import Bundle
from clubhaul.catalog.charts import is_chart
from clubhaul.catalog.constraints import Need
from clubhaul.resolve.candidates import selected
from clubhaul.resolve.causes import Cause, Loss, namespaces, needed, prose, trimmed, versions, wanted, worded
from clubhaul.resolve.options import Option, Slot
from clubhaul.resolve.request import Want
from clubhaul.resolve.search import Budget, Demand, GaveUpError, Proof, Search, Tag
from clubhaul.resolve.solve import Solution

MAX_LOSSES = 8
_MAX_CLAUSES = 400
_MAX_FACTS_TO_SHRINK = 40
_ORDER = {"need": 0, "running-need": 0, "one": 2, "clash": 3}


def losses(pairs: Iterable[tuple[Bundle, tuple[Cause, ...]]]) -> tuple[Loss, ...]:
    """Candidates with equal causes are told once."""
    grouped: dict[tuple[Cause, ...], dict[str, None]] = {}
    for bundle, causes in pairs:
        if causes not in grouped and len(grouped) == MAX_LOSSES:
            break
        grouped.setdefault(causes, {})[bundle.version or bundle.name] = None
    return tuple(Loss(tuple(versions), causes) for causes, versions in grouped.items())


def ruled_out(slot: Slot) -> list[Cause]:
    """Why a slot has no options, or no others."""
    passed_over = ("range", "deprecated", "no-path")
    incompatibilities = dict.fromkeys(cause for _, cause in slot.excluded if cause.kind not in passed_over)
    return [*list(incompatibilities)[:3], *slot.limits]


class Reasons:
    def __init__(self, solution: Solution) -> None:
        self.solution, self.rules = solution, solution.rules
        # Shrinking proofs has a budget of its own. When that is spent, explanations are longer but still true.
        self.budget = Budget(solution.steps // 4)

    def conflict(self, tag: Tag) -> tuple[Cause, ...]:
        """Why a want, or the need of a running bundle, could not be admitted."""
        if (search := self.solution.dropped.get(tag)) is None:
            return (Cause("gave-up", tag.slot, f"{self.solution.steps:,}"),)
        return self._explain(self._shrink(search.proof(), None), self.rules.slots[tag.slot], None)

    def lost(self, chosen: Option) -> Iterator[tuple[Bundle, tuple[Cause, ...]]]:
        search = self.solution.search
        if search is None or chosen not in search.chosen:
            return
        for option in search.chosen[chosen].options:
            if option is chosen:
                return
            if option.slot is chosen.slot and search.value.get(option) is False:
                proof = self._shrink(search.proof(option, _MAX_CLAUSES), option)
                yield option.bundle, self._explain(proof, chosen.slot, option)

    def _shrink(self, proof: Proof, forced: Option | None) -> Proof:
        """Drop each fact without which the rest still have no solution."""
        decided = {Tag("chosen", option.slot.name): [option] for option in proof.decisions}
        facts = {**proof.facts, **decided}
        if proof.complete and 1 < len(facts) <= _MAX_FACTS_TO_SHRINK:
            for tag in reversed(list(facts)):
                if tag in facts and tag.kind != "one" and (smaller := self._refute(facts, tag, forced)):
                    facts = {kept: smaller.facts[kept] or facts[kept] for kept in facts if kept in smaller.facts}
        return Proof(facts, [], proof.complete)

    def _refute(self, facts: dict[Tag, list[Option]], without: Tag, forced: Option | None) -> Proof | None:
        roots = [Demand(Tag("forced", ""), [forced])] if forced else []
        for tag, owners in facts.items():
            if tag != without and tag.kind in ("want", "installed", "chosen"):
                slot = self.rules.slots[tag.slot]
                roots.append(Demand(tag, {"want": slot.options, "installed": slot.domain}.get(tag.kind, owners)))
        search = Search(self.rules, roots, self.budget, lambda t: t.kind == "one" or (t in facts and t != without))
        try:
            return None if search.run() else search.proof()
        except GaveUpError:
            return None

    def _explain(self, proof: Proof, about: Slot, loser: Option | None) -> tuple[Cause, ...]:
        causes: list[Cause] = []
        told: set[str] = set()
        rules = self.rules.world.rules
        depths = self._depths(proof, about) if rules >= 3 else {about.name: 0}
        for tag in sorted(proof.facts, key=lambda tag: (_ORDER.get(tag.kind, 1), depths.get(tag.slot, len(depths)))):
            owners, slot = proof.facts[tag], self.rules.slots.get(tag.slot)
            if tag.cause:
                causes.append(tag.cause)
            elif slot and tag.need:
                causes.append(_needs(slot, tag.need, [] if owners == [loser] else owners))
                causes += self._why_not_offered(tag.need, owners[0], told) if owners else []
            elif slot and tag.kind == "chosen":
                causes.append(Cause("chosen", slot.name, owners[0].bundle.version))
            elif slot and tag.kind == "one":
                causes += [Cause("one-bundle", slot.name, slot.want.package)] if slot.added else []
            elif slot and slot is about and tag.kind == "want" and not loser:
                causes[:0] = ruled_out(slot)
            elif slot and slot.name not in told and slot is not about:
                causes += _restrictions(slot)
        return trimmed([*causes, *self._narrower(proof, loser)] if loser and rules >= 4 else causes, rules)

    def _narrower(self, proof: Proof, loser: Option) -> Iterator[Cause]:
        """It passes a need, and loses only because it can watch no more than its own namespace."""
        if loser.watch and not loser.slot.want.watch:
            for tag, owners in proof.facts.items():
                passes = tag.need and tag.need.kind != "crd" and self.rules.world.accepts(tag.need, loser.bundle)
                if passes and not all(map(loser.covers, owners)):
                    yield Cause("narrower", loser.label, "AllNamespaces", tag.slot)

    def _depths(self, proof: Proof, about: Slot) -> dict[str, int]:
        """How many needs of the proof lie between one slot and each that it leads to."""
        leads_to: dict[str, set[str]] = {}
        for tag, owners in proof.facts.items():
            demands = (demand for owner in owners for demand in self.rules.demands(owner)) if tag.need else ()
            leads_to.setdefault(tag.slot, set()).update(o.slot.name for d in demands if d.tag == tag for o in d.options)
        depths, queue = {about.name: 0}, [about.name]
        for name in queue:
            further = sorted(leads_to.get(name, set()) - depths.keys())
            depths |= dict.fromkeys(further, depths[name] + 1)
            queue += further
        return depths

    def _why_not_offered(self, need: Need, dependent: Option, told: set[str]) -> list[Cause]:
        """Why some bundles that pass a need were not on offer for it."""
        if need.kind == "unreadable":
            return []
        offered = next(demand.options for demand in self.rules.demands(dependent) if demand.tag.need == need)
        causes = list(self.rules.turned_down.get((dependent.catalog, need), ()))[:3]
        test = Need("api", need.name) if need.kind == "crd" else need
        for slot in self.rules.near(need):
            if slot is dependent.slot or any(option.slot is slot for option in offered):
                continue
            if (
                need.kind == "package"
                and slot.want.package == need.name
                and any(is_chart(o.bundle) for o in slot.domain)
            ):
                causes.append(Cause("by-chart", slot.name))
            elif any(self.rules.world.accepts(test, option.facts) for option in slot.domain):
                where = namespaces(dependent.watch, idle=dependent.idle)
                causes += [] if need.kind == "crd" else [worded("scope", slot.name, where)]
            elif passing := [bundle for bundle in self._known(slot) if self.rules.world.accepts(test, bundle)]:
                causes += _restrictions(slot, passing)
                told.add(slot.name)
        if offered and all(option.slot is dependent.slot for option in offered):
            causes.append(Cause("one-bundle", dependent.slot.name, dependent.bundle.package))
        if not offered and not causes and need.kind != "crd":
            broken = (found[need.name] for _, found in self.rules.world.loaded if need.name in found)
            problem = next((package.problem for package in broken if package.problem), "")
            causes.append(
                worded("unreadable", need.name, prose(problem)) if problem else worded("absent", "", needed(need))
            )
        return causes

    def _known(self, slot: Slot) -> list[Bundle]:
        packages = selected(Want(slot.want.package), self.rules.world)
        return [bundle for _, package in packages for bundle in package.bundles.values()]


def _needs(slot: Slot, need: Need, owners: list[Option]) -> Cause:
    ranked = sorted((option.bundle for option in owners), key=lambda bundle: bundle.order, reverse=True)
    subject = versions(list(dict.fromkeys(bundle.version for bundle in ranked)), of=slot.name)
    if need.kind == "unreadable":
        return worded("unreadable", subject, prose(need.name))
    if need.kind == "crd":
        return worded("needs-crd", subject, need.name)
    return worded("needs-saying" if need.message else "needs", subject, needed(need), need.message.rstrip("."))


def _restrictions(slot: Slot, passing: list[Bundle] | None = None) -> list[Cause]:
    """What confines another extension, and so keeps it from the bundles in `passing`."""
    want, running = slot.want, slot.installed
    if running and running.manager:
        option = f" --olm-v1 {running.name.partition('/')[2]}" if running.manager == "OLM v1" else ""
        return [Cause("managed", f"{running.bundle.package} {running.bundle.version}", running.manager, option)]
    version = running.bundle.version if running else ""
    if running and passing and not want.self_certified and all(b.order < running.bundle.order for b in passing):
        return [Cause("no-downgrade", slot.name, version)]
    if not slot.wanted:
        return [Cause("installed", slot.name, version)]
    causes = []
    if want.version or want.channels:
        causes.append(worded("wanted", slot.name, wanted(want)))
    if running and not slot.limits and not (want.version and slot.options == [slot.stay]):
        causes.append(Cause("one-edge" if len(slot.domain) > 1 else "installed", slot.name, version))
    return causes + ruled_out(slot)
