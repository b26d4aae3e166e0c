"""What the takeover asks of whatever installed the operator."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from clubhaul.api.resolution import Target
from clubhaul.cluster.revisions import Rendering
from clubhaul.documents import Object
from clubhaul.install.permissions import Needs, on_object
from clubhaul.kube import Kube, Ref
from clubhaul.takeover.marks import Adopting, Source
from clubhaul_applier.pivot.faults import FaultError, Reason
from clubhaul_applier.prepare.permissions import unmet_needs
from clubhaul_applier.run import Run


@dataclass
class Origin(ABC):
    """One serves one reconcile, and its methods are called in this order. Each may be repeated after a crash."""

    run: Run
    source: Source
    mark: Adopting

    @abstractmethod
    def __post_init__(self) -> None: ...

    async def first_revision(self, target: Target, rendering: Rendering) -> Rendering:
        """What it installed, if that is not simply what the bundle renders to."""
        return rendering

    @abstractmethod
    async def check(self, target: Target | None, objects: list[Object]) -> bool:
        """Raise what stands in the way, and write nothing. False if it has already begun to let go."""

    @abstractmethod
    async def let_go(self, objects: list[Object]) -> None:
        """Make those of `objects` that exist the extension's. Raises until that is done."""

    async def clean_up(self) -> bool:
        """Once the extension runs the operator. False to be asked again."""
        return True

    @property
    def uid(self) -> str:
        return self.run.extension.metadata.uid

    @property
    def facts(self) -> dict[str, Any]:
        source = {"origin": self.source.origin, "subscription": self.source.key}
        return source | {"uid": self.uid, "csv": self.mark.bundle, "version": self.mark.pin}

    async def require(self, objects: list[Object], *verbs: str) -> None:
        if self.run.extension.spec.service_account:
            needs = Needs({permission for obj in objects for permission in on_object(obj, verbs, {})})
            if lacking := await unmet_needs(self.run.kube, needs):
                intro = f"The service account lacks these permissions to take over from {self.source.origin}."
                raise FaultError("\n".join([f"{intro} Grant them.", *lacking]), Reason.FORBIDDEN)


async def metadata_of(kube: Kube, ref: Ref) -> Object | None:
    found = await kube.get(ref, metadata_only=True)
    return found and found | {"apiVersion": ref.api_version, "kind": ref.kind}
