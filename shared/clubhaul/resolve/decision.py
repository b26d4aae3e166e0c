"""What the resolver concludes, as data."""

from typing import Literal

from msgspec.structs import replace

from clubhaul.catalog import Bundle
from clubhaul.catalog.model import Record
from clubhaul.documents.text import as_lines
from clubhaul.resolve.causes import Cause, Loss, narrate

Action = Literal["install", "upgrade", "rollback", "keep", "refuse"]
# What a step exceeds that takes a chart to another major version.
CHART_MAJOR = "ChartMajor"


def why_larger(exceeds: str) -> str:
    if exceeds == CHART_MAJOR:
        return "The step is to another major version of the chart, which may need other values."
    return f"The step is larger than automaticUpTo: {exceeds} allows."


class Choice(Record, frozen=True):
    """The outcome for one extension. Replay compares all of it but the English."""

    name: str
    package: str
    action: Action
    # What should run after the next step. With a refusal, what keeps running, if anything.
    bundle: Bundle | None = None
    catalog: str = ""
    previous_version: str = ""
    # The versions that follow the next step, up to the target.
    then: tuple[str, ...] = ()
    # The outcome in prose. For a refusal it includes the conflict and the next step.
    reason: str = ""
    # For a package that is added as a dependency: the extensions that need it, and the channel it comes from.
    wanted_by: tuple[str, ...] = ()
    channel: str = ""
    # The better candidates, and why each lost.
    lost: tuple[Loss, ...] = ()
    # The highest version that a pin, a constraint or a wait holds back.
    held: str = ""
    # For a refusal, the smallest set of facts that cannot all hold.
    conflict: tuple[Cause, ...] = ()
    # What is wrong with a bundle that keeps running.
    warnings: tuple[Cause, ...] = ()
    # The extensions that meet its needs, and those that must be ready before it moves.
    providers: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    # The packages that someone must add before it can move, as wants.
    missing: tuple[str, ...] = ()
    approved: bool = True
    # Messages by "package", "channel" and "bundle". None when no catalog has the package.
    deprecations: dict[str, str] | None = None
    # With a namespace selector, what to watch. An empty tuple means no namespace.
    watch: tuple[str, ...] | None = None
    # The largest automatic step, if this one is larger.
    exceeds: str = ""
    # Whether the step leads to what the want calls urgent.
    urgent: bool = False
    # The extensions that must move with it and not before it, or something would lack what it needs.
    together: tuple[str, ...] = ()

    def gist(self) -> object:
        """What makes a choice worth publishing. Having arrived where the last one led is no change."""
        refusal = [cause.unworded() for cause in self.conflict] if self.action == "refuse" else ""
        return self._gist(refusal, [[cause.unworded() for cause in causes] for causes in self._holding])

    def gist_under_rules_1(self) -> object:
        """As statuses that 0.1.0 wrote have it, with English in it."""
        holding = [[replace(cause, terms=None) for cause in causes] for causes in self._holding]
        return self._gist(self.reason if self.action == "refuse" else "", holding)

    @property
    def _holding(self) -> list[tuple[Cause, ...]]:
        return [loss.causes for loss in self.lost if self.held in loss.versions]

    def _gist(self, refusal: object, holding: object) -> tuple[object, ...]:
        held = self.held, holding
        gist = self.bundle, self.catalog, self.then, refusal, held, self.providers, self.missing, self.approved
        return gist if self.watch is None else (*gist, self.watch)

    def explain(self) -> str:
        details = [why_larger(self.exceeds)] if self.exceeds else []
        details += [] if self.approved else ["It waits for approval."]
        details += ["An override lets it pass the policies."] if self.urgent else []
        details += [loss.explain() for loss in self.lost]
        details += [f"Warning: {narrate(self.warnings)}"] if self.warnings else []
        details += [f"The {kind} is deprecated: {text.strip()}" for kind, text in (self.deprecations or {}).items()]
        return as_lines([self.reason, *details], "\n  ")


class Decision(Record, frozen=True):
    choices: tuple[Choice, ...]

    @property
    def ok(self) -> bool:
        return all(choice.action != "refuse" for choice in self.choices)

    @property
    def versions(self) -> dict[str, str]:
        """Every package after the next step. One that several extensions run has the version of the first."""
        versions: dict[str, str] = {}
        for choice in self.choices:
            if choice.bundle:
                versions.setdefault(choice.package or choice.name, choice.bundle.version)
        return versions

    def choice(self, name: str) -> Choice | None:
        return next((choice for choice in self.choices if choice.name == name), None)

    def explain(self) -> str:
        return "\n".join(choice.explain() for choice in self.choices)
