"""Conditions are a list-map by type. Each type has one owning service, which applies only its own."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from clubhaul.api.model import Model, now

MAX_MESSAGE_BYTES = 32768


class Condition(Model):
    type: str
    status: Literal["True", "False", "Unknown"]
    reason: str
    message: Annotated[str, Field(max_length=MAX_MESSAGE_BYTES)]
    observed_generation: int | None = None
    last_transition_time: datetime


class Conditioned(Model):
    conditions: list[Condition] = Field(
        [], json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
    )

    def condition(self, kind: str) -> Condition | None:
        return next((condition for condition in self.conditions if condition.type == kind), None)

    def is_true(self, kind: str) -> bool:
        return (condition := self.condition(kind)) is not None and condition.status == "True"

    def says(self, generation: int, verdicts: Iterable["ConditionUpdate"]) -> bool:
        """Whether stating these would change nothing."""
        said = {c.type: (c.status, c.reason, c.message, c.observed_generation) for c in self.conditions}
        return all(
            said.get(kind) == (_status(holds), why, clip(text), generation) for kind, holds, why, text in verdicts
        )

    def stated(self, generation: int, verdicts: Iterable["ConditionUpdate"]) -> list[Condition]:
        """Turn verdicts into conditions, keeping the transition time of those whose status stays."""
        conditions = []
        for kind, holds, reason, message in verdicts:
            status, before = _status(holds), self.condition(kind)
            conditions.append(
                Condition(
                    type=kind,
                    status=status,
                    reason=reason,
                    message=clip(message),
                    observed_generation=generation,
                    last_transition_time=before.last_transition_time if before and before.status == status else now(),
                )
            )
        return conditions


class Observed(Conditioned):
    """A status that kstatus, and so Flux and `helm --wait`, can tell from one about an earlier spec."""

    observed_generation: int | None = None
    """The generation of the spec that `Ready` speaks of. It is -1 until there is one."""


# A condition's type, whether it holds (None when unknown), its reason and its message.
ConditionUpdate = tuple[str, bool | None, str, str]


def _status(holds: bool | None) -> Literal["True", "False", "Unknown"]:
    return "Unknown" if holds is None else "True" if holds else "False"


def clip(message: str, limit: int = MAX_MESSAGE_BYTES) -> str:
    encoded = message.encode(errors="replace")
    return encoded.decode() if len(encoded) <= limit else encoded[: limit - 3].decode(errors="ignore") + "..."


def clip_middle(message: str, limit: int) -> str:
    """For a message that ends with its cause and a next step."""
    encoded, half = message.encode(errors="replace"), (limit - 5) // 2
    parts = [encoded] if len(encoded) <= limit else [encoded[:half], encoded[-half:]]
    return " ... ".join(part.decode(errors="ignore") for part in parts)
