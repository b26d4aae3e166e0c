"""An operator passing from OLM v0 to an extension."""

from clubhaul.events.envelope import Fact


class AdoptionFact(Fact):
    uid: str
    subscription: str
    """The Subscription, as namespace/name."""
    csv: str
    version: str


class AdoptionStarted(AdoptionFact):
    """The applier is about to take the operator's objects, and to delete its Subscription and its CSV."""

    TOPIC = "adoption.started"
    PUBLISHER = "applier"

    decision: str
    """The id of the decision that keeps the running version."""

    def summary(self) -> str:
        return f"taking {self.csv} over from the Subscription {self.subscription}"


class AdoptionCompleted(AdoptionFact):
    """The extension runs the operator, and what OLM v0 generated for it is deleted."""

    TOPIC = "adoption.completed"
    PUBLISHER = "applier"

    def summary(self) -> str:
        return f"took {self.csv} over from the Subscription {self.subscription}"
