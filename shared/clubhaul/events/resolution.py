"""A decision, with all that is needed to make it again, and its place in the chain of decisions."""

from datetime import datetime

from clubhaul.api.model import Model
from clubhaul.documents import Object
from clubhaul.events.envelope import Fact


class Link(Model):
    """A decision's id is the digest of the rest of its event, so naming the one before makes a hash chain."""

    history: str
    """The id of the event stream."""
    position: int
    """The first decision of a history has 1."""
    prior: str | None = None
    """The id of the decision before, for whichever extension."""
    prior_time: datetime | None = None
    """Its time, which shows whether it may have expired."""
    interrupted: list[str] | None = None
    """Decisions since then that the resolver set out to publish and never put into effect."""
    signature: Object | None = None
    """Of the rest of the event but its id. By it, a resolver whose anchor is out of date knows its own decisions."""


class SpecChange(Model):
    """The latest write to the spec, as its managedFields tell. That names a client program, not a person."""

    manager: str
    operation: str | None = None
    time: datetime | None = None


class ResolutionDecided(Fact):
    """The resolver chose what an extension should run, kept it where it is, or refused."""

    TOPIC = "resolution.decided"
    PUBLISHER = "resolver"

    uid: str
    generation: int
    previous: str | None = None
    """The id of this extension's decision before."""
    inputs_digest: str
    inputs: Object | None = None
    """The request. When it is too large for an event, the object store holds it under its digest."""
    choice: Object
    explanation: str
    changed_by: SpecChange | None = None
    """Set on the first decision for each generation."""
    chain: Link | None = None

    def summary(self) -> str:
        return self.explanation.partition("\n")[0]
