"""Make recorded decisions again, as they were or under other conditions, and say how they differ."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from clubhaul.audit.history import Envelope, History, MissingInputError
from clubhaul.audit.inputs import Inputs
from clubhaul.catalog import Package
from clubhaul.catalog.model import Record
from clubhaul.differences import Change, changes
from clubhaul.digests import canonical
from clubhaul.errors import ClubhaulError
from clubhaul.resolve import Request, decide
from clubhaul.resolve.unworded import content_of

_SUPPOSED = "supposed:"


class Difference(Record, frozen=True):
    field: str
    recorded: Any
    replayed: Any


class Verdict(Record, frozen=True):
    id: str
    extension: str
    time: str
    result: Literal["same", "different", "unreplayable"]
    detail: str = ""
    differences: tuple[Difference, ...] = ()


@dataclass
class WhatIf:
    # By the name of the catalog that each stands in for. The empty name stands for all the others.
    catalogs: Mapping[str, Mapping[str, Package]] = field(default_factory=dict)
    kube_version: str | None = None
    # The catalogs that the decisions named.
    seen: set[str] = field(default_factory=set)

    def alter(self, request: Request) -> Request:
        self.seen.update(ref.name for ref in request.catalogs)
        refs = []
        for ref in request.catalogs:
            name = ref.name if ref.name in self.catalogs else ""
            refs.append(replace(ref, snapshot=_SUPPOSED + name) if name in self.catalogs else ref)
        facts = replace(request.facts, kube_version=self.kube_version or request.facts.kube_version)
        return replace(request, catalogs=tuple(refs), facts=facts)


class Replayer:
    def __init__(self, history: History, what_if: WhatIf | None = None) -> None:
        self.inputs, self._what_if = Inputs(history), what_if
        self._supposed = {_SUPPOSED + name: found for name, found in (what_if.catalogs if what_if else {}).items()}

    async def replay(self, decision: Envelope) -> Verdict:
        verdict = Verdict(
            decision.id, decision.subject, decision.time.isoformat(timespec="seconds").replace("+00:00", "Z"), "same"
        )
        try:
            request = await self.inputs.request(decision)
            if self._what_if:
                request = self._what_if.alter(request)
            snapshots = await self.inputs.snapshots(request, besides=_SUPPOSED if self._supposed else "")
        except MissingInputError as error:
            return replace(verdict, result="unreplayable", detail=str(error))
        try:
            choice = decide(request, snapshots | self._supposed).choice(decision.subject)
        except (ClubhaulError, LookupError, ValueError, TypeError, AssertionError) as error:
            # The resolver makes no such request, and one made-up decision must not hide the rest.
            return replace(verdict, result="unreplayable", detail=f"Its inputs make no sense ({error}).")
        recorded = content_of(decision.data.get("choice"), request.rules)
        again = content_of(msgspec.json.decode(canonical(choice)), request.rules)
        if choice and canonical(again) == canonical(recorded):
            return verdict
        if self._what_if:
            # Other conditions change the reasons of many decisions. Only another outcome counts.
            recorded, again = _outcome(recorded), _outcome(again)
            if recorded == again:
                return verdict
        detail = choice.explain() if choice else f"Its inputs do not ask for {decision.subject}."
        return replace(verdict, result="different", detail=detail, differences=tuple(differences(recorded, again)))


def _outcome(choice: Any) -> dict[str, Any]:
    choice = choice if isinstance(choice, dict) else {}
    bundle = choice["bundle"] if isinstance(choice.get("bundle"), dict) else {}
    return {
        "action": choice.get("action"),
        "version": bundle.get("version"),
        "image": bundle.get("image"),
        "then": choice.get("then"),
        "watch": choice.get("watch"),
    }


def differences(recorded: Any, replayed: Any, path: str = "") -> Iterator[Difference]:
    def whole(change: Change) -> bool:
        return isinstance(change.before, list) or (change.path == ("bundle",) and _other_version(change))

    for change in changes(recorded, replayed, whole=whole):
        if change.path == ("bundle",) and _other_version(change):
            # Two bundles differ in everything.
            change = Change(("bundle", "version"), change.before.get("version"), change.after.get("version"))
        yield Difference(".".join(filter(None, (path, change.field))) or "choice", change.before, change.after)


def _other_version(change: Change) -> bool:
    old, new = change.before, change.after
    return isinstance(old, dict) and isinstance(new, dict) and old.get("version") != new.get("version")
