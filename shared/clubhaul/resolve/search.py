"""A conflict-driven search for the most preferred set of options.

It decides only by taking the best option left of the first open demand, so the first solution is the preferred one.
An option's needs become clauses when it is first chosen, which leaves most of a catalog unread. It is written here
because replay needs the same steps, budget and proof for ever, which no library promises across its releases.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from clubhaul.catalog.constraints import Need
from clubhaul.resolve.causes import Cause
from clubhaul.resolve.options import Option

# A longer jump back would throw away much unrelated work, so one level is undone in its place.
_LONGEST_JUMP = 16


class Tag(NamedTuple):
    """The fact that a clause stands for. Clauses that would be told as one fact share a tag."""

    # want, installed, chosen, need, running-need, clash or one.
    kind: str
    slot: str
    need: Need | None = None
    cause: Cause | None = None


class Demand(NamedTuple):
    """One of these options, which are in order of preference, must be chosen."""

    tag: Tag
    options: Sequence[Option]


class Rules(Protocol):
    def demands(self, option: Option) -> Sequence[Demand]: ...
    def rivals(self, option: Option) -> Iterable[tuple[Tag, Option]]: ...


class GaveUpError(Exception):
    pass


@dataclass(slots=True)
class Budget:
    left: int

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise GaveUpError


_Literal = tuple[Option, bool]


@dataclass(eq=False, slots=True)
class _Clause:
    # The first two are watched.
    literals: list[_Literal]
    tag: Tag | None = None
    # For a learned clause, those that it follows from.
    parents: Sequence["_Clause"] = ()


class Proof(NamedTuple):
    """The facts that an outcome follows from, each with the options whose demands were used."""

    facts: dict[Tag, list[Option]]
    decisions: list[Option]
    complete: bool


class Search:
    def __init__(self, rules: Rules, roots: Sequence[Demand], budget: Budget, enabled: Callable[[Tag], bool]) -> None:
        self.rules, self.budget, self.enabled = rules, budget, enabled
        self.agenda = list(roots)
        # Each chosen option, with the first demand that it met.
        self.chosen: dict[Option, Demand] = {}
        self.value: dict[Option, bool] = {}
        self._why: dict[Option, tuple[int, _Clause | None]] = {}
        self._trail: list[Option] = []
        # For each decision: the lengths of the trail, the agenda and the chosen, and the demand that was open.
        self._marks: list[tuple[int, int, int, int]] = []
        self._watches: dict[_Literal, list[_Clause]] = {}
        self._expanded: set[Option] = set()
        self._propagated = self._open = 0
        self._failure: _Clause | None = None

    def run(self) -> bool:
        """Say whether there is a solution. Raises GaveUpError when the budget is spent."""
        conflict = None
        for root in self.agenda:
            conflict = conflict or self._add(_Clause([(option, True) for option in root.options], root.tag))
        while True:
            if conflict := conflict or self._propagate():
                if not self._marks:
                    self._failure = conflict
                    return False
                conflict = self._learn(conflict)
            elif option := self._next():
                self._marks.append((len(self._trail), len(self.agenda), len(self.chosen), self._open))
                self._assign((option, True), None)
            else:
                return True

    def _next(self) -> Option | None:
        value = self.value
        while self._open < len(self.agenda):
            demand = self.agenda[self._open]
            self.budget.spend(1 + len(demand.options) // 8)
            met = next((option for option in demand.options if value.get(option)), None)
            if met is None:
                return next(option for option in demand.options if option not in value)
            if met not in self.chosen:
                self.chosen[met] = demand
                self.agenda += [later for later in self.rules.demands(met) if self.enabled(later.tag)]
            self._open += 1
        return None

    def _assign(self, literal: _Literal, reason: _Clause | None) -> None:
        self.value[literal[0]] = literal[1]
        self._why[literal[0]] = len(self._marks), reason
        self._trail.append(literal[0])

    def _add(self, clause: _Clause) -> _Clause | None:
        """Watch a clause, and draw what follows at once. Returns it if it is already false."""
        literals, value = clause.literals, self.value
        self.budget.spend(1 + len(literals) // 4)
        live = [literal for literal in literals if value.get(literal[0], literal[1]) == literal[1]]
        dead = [literal for literal in literals if value.get(literal[0], literal[1]) != literal[1]]
        literals[:] = live + sorted(dead, key=lambda literal: -self._why[literal[0]][0])
        for literal in literals[:2]:
            self._watches.setdefault(literal, []).append(clause)
        if len(live) == 1 and live[0][0] not in value:
            self._assign(live[0], clause)
        return None if live else clause

    def _propagate(self) -> _Clause | None:
        while self._propagated < len(self._trail):
            option = self._trail[self._propagated]
            self._propagated += 1
            chosen = self.value[option]
            conflict = self._visit((option, not chosen))
            if conflict or (chosen and (conflict := self._exclude(option) or self._expand(option))):
                return conflict
        return None

    def _exclude(self, option: Option) -> _Clause | None:
        for tag, rival in self.rules.rivals(option):
            self.budget.spend(1)
            state = self.value.get(rival)
            if state is not False and self.enabled(tag):
                clause = _Clause([(rival, False), (option, False)], tag)
                if state:
                    return clause
                self._assign((rival, False), clause)
        return None

    def _expand(self, option: Option) -> _Clause | None:
        if option in self._expanded:
            return None
        self._expanded.add(option)
        conflict = None
        for demand in self.rules.demands(option):
            if self.enabled(demand.tag) and option not in demand.options:
                literals = [(option, False), *((provider, True) for provider in demand.options)]
                conflict = self._add(_Clause(literals, demand.tag)) or conflict
        return conflict

    def _visit(self, false: _Literal) -> _Clause | None:
        clauses, value = self._watches.get(false), self.value
        if not clauses:
            return None
        self.budget.spend(len(clauses))
        kept = self._watches[false] = []
        for index, clause in enumerate(clauses):
            literals = clause.literals
            if len(literals) > 1 and literals[0] == false:
                literals[0], literals[1] = literals[1], false
            other = literals[0]
            if value.get(other[0]) is other[1]:
                kept.append(clause)
                continue
            self.budget.left -= len(literals) // 16
            for place in range(2, len(literals)):
                option, sign = literal = literals[place]
                if value.get(option, sign) is sign:
                    literals[1], literals[place] = literal, false
                    self._watches.setdefault(literal, []).append(clause)
                    break
            else:
                if other[0] in value:
                    kept += clauses[index:]
                    return clause
                kept.append(clause)
                self._assign(other, clause)
        return None

    def _learn(self, conflict: _Clause) -> _Clause | None:
        """Resolve back to the first single cause on this level, undo, and assert its opposite."""
        level, parents, earlier = len(self._marks), [conflict], []
        seen: set[Option] = set()
        pending, place = 0, len(self._trail)
        while True:
            self.budget.spend(1 + len(parents[-1].literals) // 2)
            for literal in parents[-1].literals:
                if literal[0] not in seen:
                    seen.add(literal[0])
                    if self._why[literal[0]][0] == level:
                        pending += 1
                    else:
                        earlier.append(literal)
            place -= 1
            while self._trail[place] not in seen:
                place -= 1
            cause = self._trail[place]
            pending -= 1
            reason = self._why[cause][1]
            if not pending or reason is None:
                break
            parents.append(reason)
        learned = _Clause([(cause, not self.value[cause]), *earlier], parents=parents)
        back = max((self._why[option][0] for option, _ in earlier), default=0)
        self._undo(back if level - back <= _LONGEST_JUMP else level - 1)
        return self._add(learned)

    def _undo(self, level: int) -> None:
        trail, agenda, chosen, self._open = self._marks[level]
        for option in self._trail[trail:]:
            del self.value[option]
        del self._trail[trail:], self.agenda[agenda:], self._marks[level:]
        while len(self.chosen) > chosen:
            self.chosen.popitem()
        self._propagated = trail

    def proof(self, lost: Option | None = None, limit: int | None = None) -> Proof:
        """Why there is no solution, or why the solution lacks an option. It reads at most `limit` clauses."""
        proof = Proof({}, [], True)
        for count, clause in enumerate(self._support(lost, proof.decisions)):
            if count == limit:
                return proof._replace(complete=False)
            if clause.tag:
                owners = proof.facts.setdefault(clause.tag, [])
                owners += [option for option, sign in clause.literals if not sign and option not in owners]
        return proof

    def _support(self, lost: Option | None, decisions: list[Option]) -> Iterator[_Clause]:
        assigned = [lost] if lost else [option for option, _ in self._failure.literals] if self._failure else []
        clauses = [self._failure] if self._failure else []
        seen: set[object] = {*assigned, *clauses}
        while clauses or assigned:
            if clauses:
                yield (clause := clauses.pop())
                clauses += [parent for parent in clause.parents if parent not in seen]
                seen.update(clause.parents)
            elif (reason := self._why[option := assigned.pop(0)][1]) is None:
                decisions.append(option)
            else:
                assigned += [other for other, _ in reason.literals if other not in seen]
                clauses += [] if reason in seen else [reason]
                seen.update((reason, *(other for other, _ in reason.literals)))
