"""ExtensionPolicy: when the extensions that it selects may be upgraded, and how far without approval."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Annotated, Literal

import durationpy
from pydantic import AwareDatetime, ConfigDict, Field, ValidationError

from clubhaul.api.conditions import Observed
from clubhaul.api.extension import ClusterExtension
from clubhaul.api.model import AGE, Column, LabelSelector, Metadata, Model, Resource, condition_column, rules
from clubhaul.documents import Object
from clubhaul.resolve.selectors import matches, selector_problem

Duration = Annotated[str, Field(max_length=40, pattern=r"^([0-9]{1,4}(\.[0-9]{1,3})?[dhms]){1,4}$")]


def duration(text: str) -> timedelta:
    return durationpy.from_str(text)


class Window(Model):
    start: Annotated[str, Field(max_length=256)]
    """When it opens, in the five fields of cron, like "0 2 * * SAT"."""
    duration: Duration
    """How long it stays open, like 4h or 1h30m."""
    time_zone: Annotated[str, Field(max_length=64)] = "UTC"
    """An IANA name, like Europe/Berlin."""


class Freeze(Model):
    model_config = ConfigDict(json_schema_extra=rules(("self.from < self.until", "until must be later than from")))

    from_: AwareDatetime = Field(alias="from")
    until: AwareDatetime
    reason: Annotated[str, Field(max_length=256)] | None = None
    """Shown in the status of the extensions that wait."""


class PolicySpec(Model):
    selector: LabelSelector | None = None
    """Which ClusterExtensions it applies to, by their labels. Without it, all of them."""
    windows: Annotated[list[Window], Field(max_length=32)] = []
    """An upgrade starts only while one of these is open. Without any, at any time."""
    freezes: Annotated[list[Freeze], Field(max_length=64)] = []
    """No upgrade starts during one of these."""
    minimum_age: Duration | None = None
    """How long ago this cluster must have first seen a bundle. Younger ones yield to older ones."""
    automatic_up_to: Literal["Patch", "Minor"] | None = None
    """A larger step needs approval."""
    binding: bool = False
    """Only who may update this policy may override it, or relabel an extension out of it."""


class ExtensionPolicy(Resource):
    """Limits on upgrades. Every policy that selects an extension applies, and the strictest wins."""

    PLURAL = "extensionpolicies"
    COLUMNS = [
        Column(name="Minimum Age", json_path=".spec.minimumAge"),
        Column(name="Automatic Up To", json_path=".spec.automaticUpTo"),
        condition_column("Ready"),
        AGE,
    ]

    spec: PolicySpec
    status: Observed = Field(default_factory=Observed)
    # Why `read_policy` could not read it whole.
    problem: str = Field("", exclude=True)


def read_policy(obj: Object) -> ExtensionPolicy:
    """One that cannot be read keeps as much of its selector as can be, since it holds what it selects."""
    try:
        policy = ExtensionPolicy.model_validate(obj)
    except ValidationError as error:
        fault = error.errors()[0]
        problem = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
        policy = ExtensionPolicy(metadata=Metadata.model_validate(obj["metadata"]), spec=PolicySpec(), problem=problem)
        with suppress(ValidationError):
            policy.spec.selector = LabelSelector.model_validate(obj["spec"].get("selector"))
            policy.status = Observed.model_validate(obj.get("status") or {})
    if (selector := policy.spec.selector) and (problem := selector_problem(selector.to_object())):
        policy.problem, selector.match_expressions = f"spec.selector: {problem}", None
    return policy


def selecting(policies: Iterable[ExtensionPolicy], extensions: Sequence[ClusterExtension]) -> list[ExtensionPolicy]:
    """Those that select any of these extensions."""

    def selects(selector: LabelSelector | None) -> bool:
        return not selector or any(matches(selector.to_object(), e.metadata.labels) for e in extensions)

    return sorted((policy for policy in policies if selects(policy.spec.selector)), key=lambda policy: policy.name)


def with_dependents(extension: ClusterExtension, others: Mapping[str, ClusterExtension]) -> list[ClusterExtension]:
    """The extensions whose policies apply to this one: itself and, if it was made as a dependency, all who need it."""
    found = {extension.name: extension}
    for provider in (queue := [extension]):
        if provider.required_by:
            fresh = {name: other for name, other in others.items() if name not in found and _needs(other, provider)}
            found |= fresh
            queue += fresh.values()
    return list(found.values())


def _needs(dependent: ClusterExtension, provider: ClusterExtension) -> bool:
    install, resolution = dependent.status.install, dependent.status.resolution
    if resolution and resolution.urgent and provider.name in resolution.after:
        # An urgent fix passes its policies, and waits for this step.
        return False
    known = [*((install.providers or ()) if install else ()), *(resolution.providers if resolution else ())]
    return provider.name in known or dependent.name in provider.required_by
