"""Take a running operator from its origin, once the preflight of the extension's first pivot has passed."""

from clubhaul.api.resolution import Resolution
from clubhaul.documents import Object
from clubhaul.events.pivot import AdoptionStarted
from clubhaul.runtime import caused_by
from clubhaul.takeover.marks import OriginName, Source, adopting
from clubhaul_applier.adoption.helm import Helm
from clubhaul_applier.adoption.olm_v0 import OlmV0
from clubhaul_applier.adoption.olm_v1 import OlmV1
from clubhaul_applier.adoption.origin import Origin
from clubhaul_applier.run import Run

_ORIGINS: dict[OriginName, type[Origin]] = {"OLM v0": OlmV0, "OLM v1": OlmV1, "Helm": Helm}


def origin_of(run: Run) -> Origin | None:
    """Until the takeover is complete."""
    annotations = run.extension.metadata.annotations
    mark, source = adopting(annotations), Source.of(annotations)
    return _ORIGINS[source.origin](run, source, mark) if mark else None


async def take_over(origin: Origin, resolution: Resolution, objects: list[Object]) -> None:
    """Raises while the origin has not let go."""
    run = origin.run
    if await origin.check(resolution.target, objects):
        fact = AdoptionStarted(**origin.facts, decision=resolution.id)
        with caused_by(resolution.event, "start adoption") as cause:
            await run.history.publish(fact, run.name, cause, [origin.uid, origin.mark.bundle])
    # Until here the origin has lost nothing, and deleting the extension backs out.
    await run.check_decision()
    await origin.let_go(objects)
