"""An extension that is made again over its running operator, as by a restore, goes on from the release that runs.

The inventory holds a copy of the status for this. Where there is none, a person has to say that the pivot may go on.
"""

from datetime import datetime

from clubhaul.api import ClusterExtension
from clubhaul.api.extension import ExtensionStatus, StatusCopy
from clubhaul.api.model import spec_change
from clubhaul.api.rollout import Installed, Pivot
from clubhaul.catalog.charts import CHART
from clubhaul.documents import mappings_in
from clubhaul.events.pivot import PivotStarted
from clubhaul_applier.pivot import deadline
from clubhaul_applier.pivot.actions import Action, RecordEvent, Recover, Reread
from clubhaul_applier.pivot.records import emit, pivot_facts
from clubhaul_applier.pivot.state import State
from clubhaul_applier.pivot.target import Plan

# Faults and clocks are of the moment, and would rewrite the copy all the time.
_KEPT: dict[str, set[str] | bool] = {
    "install": {"bundle", "target", "digest", "decision", "revision", "providers", "event", "operands"},
    "pivot": {"target", "decision", "revision", "started_at", "event", "hooks", "hooking", "replaces", "operands"},
    "revisions": True,
    "stuck_pivots": True,
    "failed_pivots": True,
    "values_digest": True,
    "reviewed": True,
    "scope": True,
}


def copy_of(extension: ClusterExtension, status: ExtensionStatus) -> StatusCopy:
    kept = ExtensionStatus.model_validate(status.model_dump(include=_KEPT, by_alias=True))
    spec = extension.spec
    return StatusCopy(
        name=extension.name, namespace=spec.namespace, release_name=spec.install.release_name, status=kept
    )


def is_for(copy: StatusCopy, extension: ClusterExtension) -> bool:
    """Whether it is of the operator that this extension asks for."""
    spec, running, scope = extension.spec, copy.status.running, copy.status.scope
    wanted, same_name = spec.source.catalog, copy.name == extension.name
    if not running or (wanted and wanted.package_name != running.target.package):
        return False
    if same_name:
        return True
    if any(item.get("type") == CHART for item in mappings_in(running.target.facts.get("properties"))):
        # A chart can have several releases.
        release = spec.install.release_name or extension.name
        return (copy.namespace, copy.release_name or copy.name) == (spec.namespace, release)
    # One of another name must have been chosen, and be more than one of several controllers.
    chosen = extension.decided and not extension.decided.refused and extension.decided.target
    components = scope.components if scope else "All"
    only_one = components != "Controller" or copy.namespace == spec.namespace
    alike = bool(chosen and chosen.package == running.target.package) and components == spec.configuration.components
    return alike and only_one


def recover(state: State, copy: StatusCopy, now: datetime, *, all_lost: bool) -> list[Action]:
    status, found = state.status, copy.status.model_copy(deep=True)
    status.install, status.pivot, status.revisions = found.install, found.pivot, found.revisions
    status.reviewed, status.scope, status.pending = found.reviewed, found.scope, None
    status.stuck_pivots, status.failed_pivots = found.stuck_pivots, found.failed_pivots
    status.values_digest = found.values_digest
    running, revision = state.running, state.revision_of(state.running)
    assert running
    if all_lost and revision and copy.name == state.extension.name and copy.namespace == state.spec.namespace:
        return _install_again(state, status.install or running, now)
    if status.pivot:
        deadline.restart(status.pivot, now)
    moved = (copy.name, copy.namespace) != (state.extension.name, state.spec.namespace)
    if moved and revision:
        # Its objects were rendered for another place. With no inputs, the release is rendered again.
        revision.inputs, status.revisions = "", [revision]
    message = f"{running.target.name} runs already, and the extension goes on from there."
    return [Recover(moved), RecordEvent("StatusRecovered", message, running.revision), Reread()]


def _install_again(state: State, last: Installed | Pivot, now: datetime) -> list[Action]:
    """From its stored revision, in phases and with a chart's hooks, as a first install is."""
    status, revision = state.status, state.revision_of(last)
    assert revision
    status.install, revision.state = None, "RollingOut"
    facts = pivot_facts(state.extension, status, last.decision, last.target, revision.digest)
    fact = PivotStarted.model_validate(facts | {"revision": revision.number, "restores": revision.number})
    event = emit(state, fact, spec_change(state.extension), [state.extension.metadata.uid, revision.number], now)
    status.pivot = Pivot(
        target=last.target, decision=last.decision, revision=last.revision, started_at=now, event=event
    )
    status.pivot.hooks, status.pivot.hooking = ["pre-install", "post-install"], True
    message = f"Nothing is left of {last.target.name}, so it is installed again from revision {revision.number}."
    return [Recover(moved=False, all_lost=True), RecordEvent("StatusRecovered", message, revision.number), Reread()]


def is_unknown(state: State, plan: Plan) -> bool:
    """Whether workloads run under the extension's labels that may be of another release than the plan's."""
    pending, images = state.status.pending, state.unrecorded
    changes = pending.changes if pending and pending.compared == plan.compared else None
    return bool(images) and not state.running and not (changes and set(images) <= set(changes.images_added))
