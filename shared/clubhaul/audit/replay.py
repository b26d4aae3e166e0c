"""Replay one decision and compare it with what was recorded."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from clubhaul.catalog import Package
from clubhaul.digests import canonical
from clubhaul.documents import Object
from clubhaul.resolve import RULES, Request, decide


class Verdict(NamedTuple):
    result: Literal["same", "different", "unreplayable"]
    detail: str = ""


def replay(request: Request, snapshots: Mapping[str, Mapping[str, Package]], name: str, recorded: Object) -> Verdict:
    if request.rules != RULES:
        return Verdict("unreplayable", f"It was made under rules {request.rules}, which this release does not know.")
    choice = decide(request, snapshots).choice(name)
    if canonical(choice) == canonical(recorded):
        return Verdict("same")
    return Verdict("different", f"Its inputs now give: {choice.explain() if choice else 'no choice for it.'}")
