"""The least that any installer of Clubhaul's objects must do: apply them and wait, with no check and no record."""

import asyncio
import time

from clubhaul.cluster.revisions import Revisions
from clubhaul.kube import Ref
from clubhaul_applier.apply.health import judge
from clubhaul_applier.apply.operator_condition import ensure_api
from clubhaul_applier.apply.phases import in_phases, together
from clubhaul_applier.prepare.scope import place
from tests.support import fleet


def objects_of(stack, name, namespace, revision):
    rendering = stack.run(Revisions(stack.kube, "clubhaul-system", name).load(revision))
    return stack.run(place(stack.kube, rendering.objects, name, namespace)).objects


class BareClient:
    def __init__(self, stack):
        self.stack, self.applied = stack, {}
        stack.run(ensure_api(stack.kube))

    def move(self, wanted):
        """The seconds until these objects, by extension, run."""
        start, refs = time.perf_counter(), [Ref.of(obj) for objects in wanted.values() for obj in objects]
        self.stack.run(together(self._apply(name, objects) for name, objects in wanted.items()))
        workloads = [f"{ref.namespace}/{ref.name}" for ref in refs if ref.kind == "Deployment"]
        fleet.until(self.stack, Ref("apps/v1", "Deployment"), workloads, lambda found: judge(found).ready)
        gone = {Ref.of(obj) for name in wanted for obj in self.applied.get(name, ())}.difference(refs)
        self.stack.run(together(map(self.stack.kube.delete, gone)))
        self.applied |= wanted
        return time.perf_counter() - start

    async def _apply(self, name, objects):
        for phase in in_phases(obj for obj in objects if obj not in self.applied.get(name, ())):
            await asyncio.gather(*map(self.stack.kube.apply, phase))
