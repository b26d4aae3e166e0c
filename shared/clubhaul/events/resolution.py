"""A decision, with all that is needed to make it again."""

from clubhaul.digests import digest_of
from clubhaul.documents import Object
from clubhaul.events.envelope import Fact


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

    def identity(self) -> str:
        """The event's id, which chains an extension's decisions and makes a repeat a duplicate."""
        return digest_of([self.inputs_digest, self.uid, self.generation, self.previous, self.choice])

    def summary(self) -> str:
        return self.explanation.partition("\n")[0]
