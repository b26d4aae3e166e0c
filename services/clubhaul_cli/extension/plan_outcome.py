"""A plan for one cluster: the decision, and what would not fit."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from clubhaul.documents import Object
from clubhaul.documents.text import one_line
from clubhaul.resolve import Choice, Decision, Request, Snapshots, decide
from clubhaul.resolve.support import past_highest, removed_apis
from clubhaul_cli.extension.default_channel import on_default_channels
from clubhaul_cli.extension.fitness import Misfit, misfits
from clubhaul_cli.extension.plan_inputs import in_full


@dataclass(frozen=True)
class Outcome:
    request: Request
    snapshots: Snapshots
    # The extensions as their files or the cluster have them.
    written: Mapping[str, Object]
    decision: Decision
    unfit: Mapping[str, Misfit]

    @property
    def ok(self) -> bool:
        return self.decision.ok and not self.unfit

    def remarks(self) -> list[str]:
        lines = [f"The installed {name} would not fit: {m.why}. {m.advice}" for name, m in self.unfit.items()]
        for choice in self.decision.choices:
            new = choice.bundle if choice.action in ("install", "upgrade") and not choice.then else None
            if new and (declared := past_highest(new, self.request.facts)):
                lines.append(f"Warning: {choice.name} {new.version} {declared}.")
        return lines

    def troubles(self) -> list[str]:
        return [choice.reason for choice in self.decision.choices if choice.action == "refuse"] + self.remarks()

    def explain(self) -> str:
        return "\n".join([self.decision.explain(), *map(one_line, self.remarks())])

    def cells(self) -> dict[str, str]:
        return {
            c.name: path_of(c) + " (refused)" * (c.action == "refuse") + " (unfit)" * (c.name in self.unfit)
            for c in self.decision.choices
        }

    def to_object(self) -> Object:
        return {
            "ok": self.ok,
            "versions": self.decision.versions,
            "explanation": self.explain(),
            "choices": [_brief(choice) for choice in self.decision.choices],
            "unfit": {name: misfit.why for name, misfit in self.unfit.items()},
            "upgrades": {name: misfit.upgrade for name, misfit in self.unfit.items()},
        }


def work_out(
    request: Request,
    snapshots: Snapshots,
    written: Mapping[str, Object],
    applied: Mapping[str, Collection[str]] | None,
    present: str | None = None,
) -> Outcome:
    """What is installed is judged only with `applied`, which says that a version was asked about."""
    request = on_default_channels(request, snapshots, written)
    if applied is not None and (facts := request.facts).apis:
        gone = removed_apis(facts.apis, facts)
        request = replace(request, facts=replace(facts, apis=tuple(api for api in facts.apis if api not in gone)))
    unfit = {} if applied is None else misfits(request, snapshots, applied, present)
    return Outcome(request, snapshots, written, decide(in_full(request), snapshots), unfit)


def path_of(choice: Choice) -> str:
    version = (choice.bundle.version or choice.bundle.name) if choice.bundle else "-"
    return " -> ".join(filter(None, (choice.previous_version, version, *choice.then)))


def _brief(choice: Choice) -> Object:
    bundle = {key: getattr(choice.bundle, key) for key in ("name", "version", "image")} if choice.bundle else None
    return dict(msgspec.to_builtins(choice)) | {"bundle": bundle}
