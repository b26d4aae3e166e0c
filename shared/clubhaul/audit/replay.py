"""Make recorded decisions again, as they were or under other conditions, and say how they differ."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from clubhaul.audit.history import DECIDED, Entry, Envelope, History, MissingInputError
from clubhaul.audit.inputs import Inputs
from clubhaul.audit.story import extensions_like, find_decision
from clubhaul.catalog import Catalog, Package
from clubhaul.catalog.model import Record
from clubhaul.differences import Change, changes
from clubhaul.digests import canonical
from clubhaul.documents.text import did_you_mean
from clubhaul.documents.times import show_time
from clubhaul.errors import ClubhaulError, InputError
from clubhaul.resolve import Request, decide, resolve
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

    @classmethod
    def load(cls, catalogs: Sequence[str], kube_version: str | None) -> "WhatIf | None":
        """Each of `catalogs` is PATH or NAME=PATH."""
        if kube_version is not None:
            # The resolver knows which spellings it takes.
            resolve([], [], kube_version=kube_version)
        loaded = {}
        for given in catalogs:
            name, _, path = ("", "", given) if Path(given).exists() or "=" not in given else given.partition("=")
            if name in loaded:
                raise InputError(f"Two catalogs stand in for {name or 'every catalog'}. Write each as NAME=PATH.")
            loaded[name] = Catalog.load(path).packages
        return cls(loaded, kube_version) if loaded or kube_version else None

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

    async def replay(self, entry: Entry) -> Verdict:
        assert entry.event
        verdict = await self._compare(entry.event)
        # Replay leaves the wording out, and a forged reason must not pass for one that was checked.
        if verdict.result == "same" and entry.seal() != entry.event.id:
            return replace(verdict, result="unreplayable", detail="It does not match its id: it was changed.")
        return verdict

    async def _compare(self, decision: Envelope) -> Verdict:
        verdict = Verdict(decision.id, decision.subject, show_time(decision.time), "same")
        try:
            request = await self.inputs.request(decision)
            if self._what_if:
                request = self._what_if.alter(request)
            snapshots = await self.inputs.snapshots(request, besides=_SUPPOSED if self._supposed else "")
        except MissingInputError as error:
            return replace(verdict, result="unreplayable", detail=str(error))
        try:
            choice = decide(request, {**snapshots, **self._supposed}).choice(decision.subject)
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


async def replay_all(history: History, wanted: str | None, extension: str, what_if: WhatIf | None) -> list[Verdict]:
    """The decision that is `wanted`, or else all of one extension, or else all."""
    replayer = Replayer(history, what_if)
    if wanted is not None:
        verdicts = [await replayer.replay(await find_decision(history, wanted))]
    else:
        entries = history.entries(name=extension, topic=DECIDED)
        verdicts = [await replayer.replay(entry) async for entry in entries if entry.event]
    if extension and not verdicts:
        raise InputError(
            f"No decision is for the extension {extension}.{await extensions_like(history, extension)} "
            "`clubhaul audit state` lists the extensions."
        )
    if what_if and what_if.seen and (unknown := what_if.catalogs.keys() - what_if.seen - {""}):
        advice = f"{did_you_mean(min(unknown), what_if.seen)} Choose from {', '.join(sorted(what_if.seen))}."
        raise InputError(f"No decision used a catalog {min(unknown)}.{advice}")
    return verdicts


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
