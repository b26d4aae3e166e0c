"""Decide each group of extensions, and only when something that bears on it has changed."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import structlog
from msgspec.structs import replace

from clubhaul.catalog import Package
from clubhaul.digests import digest_of
from clubhaul.errors import ClubhaulError
from clubhaul.resolve import Decision, Request, Snapshots, decide, split
from clubhaul.resolve.decide import Part
from clubhaul.resolve.options import kinds

_log = structlog.get_logger()


@dataclass
class Group:
    part: Part
    snapshots: Snapshots
    # Snapshots share the objects of the packages that did not change.
    packages: list[Package | None]
    decision: Decision
    # The decision was made for an earlier snapshot, and must be made again before it is published.
    inherited: bool = False
    # Why it has no choices. The same inputs would fail again, so this is kept like a decision.
    fault: str = ""
    # Each member as it was when its status was last found to say all that is decided.
    reported: dict[str, object] = field(default_factory=dict)

    @property
    def request(self) -> Request:
        return self.part.request

    @cached_property
    def names(self) -> set[str]:
        return {*(want.key for want in self.request.wants), *(item.name for item in self.request.installed)}

    def refresh(self) -> None:
        if self.inherited:
            self.decision, self.inherited = decide(self.request, self.snapshots), False


class DecisionCache:
    def __init__(self) -> None:
        self._groups: dict[str, Group] = {}
        # What those were made from, if all of it could be split.
        self._inputs: tuple[Request, Snapshots] | None = None

    def groups(self, request: Request, snapshots: Snapshots) -> list[Group]:
        places = {want.key: place for place, want in enumerate(request.wants)}
        groups = self._unchanged(request, snapshots, places)
        while True:
            parts, failed = _split(_without(request, groups.values()), snapshots)
            names, reaches_all = {n for part in parts for n in part.packages}, any(part.is_open for part in parts)
            joined = [key for key, group in groups.items() if reaches_all or not names.isdisjoint(group.part.packages)]
            if not joined:
                break
            for key in joined:
                del groups[key]
        groups |= dict(self._group(part, snapshots) for part in parts)
        self._groups, self._inputs = groups, None if failed else (request, snapshots)
        ordered = sorted(groups.values(), key=lambda g: places[g.request.wants[0].key] if g.request.wants else -1)
        return [*ordered, *failed]

    def _unchanged(self, request: Request, snapshots: Snapshots, places: dict[str, int]) -> dict[str, Group]:
        """The groups whose own members and APIs are as they were. So one more extension costs little among many."""
        if not self._inputs or _shared(*self._inputs) != _shared(request, snapshots):
            return {}
        before, facts = self._inputs[0], request.facts
        old, new = _members(before), _members(request)
        changed = {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}
        apis = frozenset(before.facts.apis or ()) ^ frozenset(facts.apis or ())
        apis |= frozenset(before.facts.managed_apis) ^ frozenset(facts.managed_apis)
        versionless = kinds(apis)
        return {
            key: group
            for key, group in self._groups.items()
            if changed.isdisjoint(group.names)
            and not (group.part.is_open or versionless & group.part.packages or apis & group.part.native_apis)
            and all(places[one.key] < places[other.key] for one, other in pairwise(group.request.wants))
        }

    def _group(self, part: Part, snapshots: Snapshots) -> tuple[str, Group]:
        request = part.request
        loaded = [snapshots[ref.snapshot] for ref in request.catalogs if ref.snapshot]
        packages = [catalog.get(name) for catalog in loaded for name in sorted(part.packages)]
        refs = tuple(replace(ref, snapshot=ref.snapshot and "loaded") for ref in request.catalogs)
        known = self._groups.get(key := digest_of(replace(request, catalogs=refs)))
        if known and list(map(id, known.packages)) == list(map(id, packages)):
            inherited = known.inherited or known.request != request
            return key, Group(part, snapshots, packages, known.decision, inherited, known.fault)
        try:
            return key, Group(part, snapshots, packages, decide(request, snapshots))
        except Exception as error:
            return key, _failed(part, snapshots, packages, error)


def _shared(request: Request, snapshots: Snapshots) -> object:
    """What bears on every group."""
    facts = replace(request.facts, apis=request.facts.apis and (), managed_apis=())
    return replace(request, wants=(), installed=(), facts=facts), {key: id(held) for key, held in snapshots.items()}


def _members(request: Request) -> dict[str, object]:
    wants, installed = {w.key: w for w in request.wants}, {item.name: item for item in request.installed}
    return {name: (wants.get(name), installed.get(name)) for name in wants.keys() | installed.keys()}


def _without(request: Request, groups: Iterable[Group]) -> Request:
    names = {name for group in groups for name in group.names}
    wants = tuple(want for want in request.wants if want.key not in names)
    return replace(request, wants=wants, installed=tuple(item for item in request.installed if item.name not in names))


def _failed(part: Part, snapshots: Snapshots, packages: list[Package | None], error: Exception) -> Group:
    _log.error("a group cannot be solved", extensions=[want.key for want in part.request.wants], exc_info=error)
    return Group(part, snapshots, packages, Decision(()), fault=describe(error))


def describe(error: BaseException) -> str:
    if isinstance(error, ClubhaulError):
        return str(error)
    return f"The resolver failed unexpectedly ({type(error).__name__}). Its log has the details."


def _split(request: Request, snapshots: Snapshots) -> tuple[list[Part], list[Group]]:
    """If finding the groups fails, each extension is tried alone, and those that fail are set aside."""
    with suppress(Exception):
        return split(request, snapshots), []
    wants, installed = {w.key: w for w in request.wants}, {item.name: item for item in request.installed}
    failed = []
    for name in [*(installed | wants)]:
        # What it runs goes on counting for the others, unless that is what fails.
        for asked in ((), (wants[name],)) if name in wants else ((),):
            alone = replace(request, wants=asked, installed=(installed[name],) if name in installed else ())
            try:
                split(alone, snapshots)
            except Exception as error:
                if not asked:
                    installed.pop(name, None)
                if name in wants:
                    failed.append(_failed(Part(replace(alone, wants=(wants.pop(name),))), snapshots, [], error))
                break
    return split(replace(request, wants=tuple(wants.values()), installed=tuple(installed.values())), snapshots), failed
