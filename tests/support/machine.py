"""Drive the pivot's machine with observations that a test chooses."""

from collections import deque
from datetime import UTC, datetime, timedelta

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.api.model import Cause
from clubhaul.api.resolution import Resolution, Target
from clubhaul.api.rollout import Changes, Scope
from clubhaul.api.source import Source
from clubhaul.audit.history import Envelope
from clubhaul_applier.pivot import actions as do
from clubhaul_applier.pivot import observations as saw
from clubhaul_applier.pivot.conditions import conditions, observed_generation
from clubhaul_applier.pivot.faults import Fault
from clubhaul_applier.pivot.machine import step
from clubhaul_applier.pivot.state import Outage, State, Timing

START = datetime(2026, 1, 1, tzinfo=UTC)


def target(version):
    source = Source.of_image(f"registry.example/lantern:{version}")
    name = f"lantern.v{version}"
    return Target(name=name, version=version, package="lantern", bundle=f"lantern-{version}", source=source, facts={})


def bundle(version, failing=""):
    """`failing` is the reason of its condition, if it is not unpacked."""
    status = {"phase": "Unpacked", "digest": f"sha256:{version}"}
    if failing:
        said = {"type": "Unpacked", "status": "False", "reason": failing, "message": "no", "lastTransitionTime": START}
        status = {"phase": "Failing", "conditions": [said]}
    spec = {"source": target(version).source}
    return Bundle.model_validate({"metadata": {"name": f"lantern-{version}"}, "spec": spec, "status": status})


def fault(reason, refused=False):
    return Fault(reason, f"It is {reason}.", refused)


class Machine:
    """One extension over many reconciles. Only its status is carried from one to the next, as JSON."""

    def __init__(self, **spec):
        source = {"sourceType": "Catalog", "catalog": {"packageName": "lantern"}}
        metadata = {"name": "lantern", "uid": "u", "generation": 1}
        spec = {"namespace": "lantern", "source": source} | spec
        self.extension = ClusterExtension.model_validate({"metadata": metadata, "spec": spec})
        # The events in full, as the history has them.
        self.history = []
        self.now, self.events, self.decisions, self.outage = START, [], 0, None
        # A chart's hooks by event, and what holds up those of an event, since when.
        self.hooks, self.held_hooks = {}, {}

    @property
    def status(self):
        return self.extension.status

    def says(self, kind):
        return self.status.condition(kind).status, self.status.condition(kind).reason

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)
        return self

    def cut_off(self, seconds):
        """The API server is away, so nothing is seen."""
        self.outage = Outage(self.now, self.wait(seconds).now)
        return self

    def edit(self, **spec):
        edited = self.extension.to_object()
        edited["spec"] |= spec
        edited["metadata"]["generation"] += 1
        self.extension = ClusterExtension.model_validate(edited)
        return self

    def delete(self):
        self.extension.metadata.deletion_timestamp = self.now
        return self

    def decide(self, version, **fields):
        self.decisions += 1
        name, generation = f"decision-{self.decisions}", self.extension.metadata.generation
        about = {"id": name, "uid": "u", "generation": generation, "history": "h", "news": name, "message": "Why."}
        self.status.resolution = Resolution(**about, target=version and target(version), event=Cause(id=name), **fields)
        return self

    def install(self, version, **decision):
        return self.decide(version, **decision).reconcile()

    def reconcile(self, *, failing=None, obstacles=(), faults=(), applied=None, draining="", lost=None, **read):
        """`failing` maps a kind of action to the fault that it meets. All else works, unless told otherwise."""
        wanted = self.status.resolution and self.status.resolution.target
        deleted = self.extension.metadata.deletion_timestamp
        first = saw.Deletion(**read) if deleted else saw.Read(**{"bundle": wanted and bundle(wanted.version)} | read)
        state = State(self.extension, self.status, Timing(trial_seconds=15, probation_seconds=300), self.outage)
        self.stages, self.actions, observation, queue = [state.stage], [], first, deque()
        while observation or queue:
            if observation:
                before = state.status.model_copy(deep=True), state.status
                state, actions = step(state, observation, self.now)
                assert before[0] == before[1], "the machine changed the state that it was given"
                self.stages += [state.stage] * (state.stage != self.stages[-1])
                queue.extend(actions)
            observation = None
            if queue:
                self.actions.append(action := queue.popleft())
                if met := (failing or {}).get(type(action)):
                    observation = saw.Failure(action, met, lost)
                else:
                    observation = self._outcome(action, state, obstacles, faults, applied or {}, draining)
        if updates := conditions(state):
            state.status.conditions = self.status.stated(observed_generation(state), updates)
        self.state = state
        self.extension = ClusterExtension.model_validate(
            self.extension.to_object() | {"status": state.status.to_object()}
        )
        return self

    def did(self, kind):
        return [action for action in self.actions if isinstance(action, kind)]

    def _outcome(self, action, state, obstacles, faults, applied, draining):
        match action:
            case do.Preview(plan):
                return saw.Previewed(plan, Changes(added=["ConfigMap a"]))
            case do.Provide(plan):
                return saw.Provided(plan)
            case do.Check(plan):
                return saw.Checked(plan, tuple(obstacles))
            case do.Begin(plan, revision, fact):
                return saw.Begun(plan, revision, fact, Scope(components="All"), self.hooks)
            case do.RunHooks(event):
                return saw.Hooked(event, *self.held_hooks.get(event, ()))
            case do.Apply(mode):
                return saw.Applied(mode, tuple(faults), **applied)
            case do.Prune():
                return saw.Pruned()
            case do.Publish():
                self.history += [Envelope(e.id, e.type, "lantern", e.time, e.data) for e in state.status.unpublished]
                self.events += [e.type.removeprefix("dev.clubhaul.")[:-3] for e in state.status.unpublished]
                return saw.Published(tuple(event.id for event in state.status.unpublished))
            case do.Trim(kept):
                return saw.Trimmed(kept)
            case do.Survey():
                return saw.Surveyed(("ConfigMap a",))
            case do.Drain():
                return saw.Drained((draining,) if draining else ())
            case do.Uninstall(warnings=warnings, hooks=hooks):
                return saw.Removed(warnings=warnings, whole=hooks)
            case do.Orphan(warnings=warnings):
                return saw.Removed(("ConfigMap a",), warnings, orphaned=True)
            case do.Forget():
                return saw.Forgotten()
        return None
