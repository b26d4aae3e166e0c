"""What the resolver concludes, as data."""

from typing import Literal

from clubhaul.catalog import Bundle
from clubhaul.catalog.model import Record

Action = Literal["install", "upgrade", "keep", "refuse"]


class Choice(Record, frozen=True):
    """The outcome for one extension. Replay compares these, byte for byte."""

    name: str
    package: str
    action: Action
    # What should run after the next step. With a refusal, what keeps running, if anything.
    bundle: Bundle | None = None
    catalog: str = ""
    previous_version: str = ""
    # The versions that follow the next step, up to the target.
    then: tuple[str, ...] = ()
    reason: str = ""

    def news(self) -> object:
        """What makes a choice worth publishing. Having arrived where the last one led is no news."""
        return self.bundle, self.catalog, self.then, self.reason if self.action == "refuse" else ""

    def explain(self) -> str:
        return self.reason


class Decision(Record, frozen=True):
    choices: tuple[Choice, ...]

    @property
    def ok(self) -> bool:
        return all(choice.action != "refuse" for choice in self.choices)

    @property
    def versions(self) -> dict[str, str]:
        """Every package after the next step."""
        return {choice.package: choice.bundle.version for choice in self.choices if choice.bundle}

    def choice(self, name: str) -> Choice | None:
        return next((choice for choice in self.choices if choice.name == name), None)

    def explain(self) -> str:
        return "\n".join(choice.explain() for choice in self.choices)
