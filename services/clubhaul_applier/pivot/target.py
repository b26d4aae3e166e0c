"""Which revision a decision asks for: a new rendering, an earlier one, or the one that already runs."""

from contextlib import suppress
from dataclasses import dataclass

from clubhaul.api import Bundle
from clubhaul.api.extension import ExtensionStatus
from clubhaul.api.model import Cause, latest
from clubhaul.api.resolution import Resolution, Target
from clubhaul.api.rollout import Revision
from clubhaul.digests import digest_of, short
from clubhaul.errors import InputError
from clubhaul.install.rendering import inputs_of
from clubhaul.versions import parse_version
from clubhaul_applier.pivot.state import State


@dataclass(frozen=True)
class Plan:
    """A pivot that is due."""

    target: Target
    decision: str
    cause: Cause
    # Of the content. Empty until it is unpacked.
    digest: str
    inputs: str
    # A digest of both sides, by which the changes on record are known to be current.
    compared: str
    # The namespaces that `watchNamespaceSelector` matches, if it is set.
    watch: list[str] | None = None
    restores: int | None = None
    # It renders the running bundle again, beside whatever is pending.
    repairs: bool = False
    # Which of a chart's hooks it runs: those of an install, an upgrade, a rollback, or none.
    occasion: str = ""


def is_installed(state: State, target: Target) -> bool:
    return state.status.install is not None and state.status.install.target.bundle == target.bundle


def is_new_content(state: State, resolution: Resolution, plan: Plan) -> bool:
    """Whether the pivot is more than a change of configuration, or a way back to what has run."""
    known = [state.revision_of(state.status.install), state.revision_of(state.status.pivot)]
    if resolution.action == "rollback":
        known += (revision for revision in state.status.revisions if revision.state == "Completed")
    return all(revision.digest != plan.digest for revision in known if revision)


def not_as_pinned(state: State, target: Target, digest: str) -> str:
    """Why this content is not what `spec.pinnedContent` asks for, or nothing."""
    pin = state.spec.pinned_content
    if not pin or not target.is_named(pin.version) or digest in ("", pin.digest):
        return ""
    again = f"Put that content back and run `kubectl delete bundle {target.bundle}` to fetch it again"
    return (
        f"{target.name} has the content {short(digest)} here, and spec.pinnedContent names {short(pin.digest)}. "
        f"{again if target.catalog else 'Name a Bundle that has that content'}, or correct the pin."
    )


def is_upgrade(state: State, resolution: Resolution, plan: Plan) -> bool:
    """Only these are held by policies."""
    if not (install := state.status.install) or not is_new_content(state, resolution, plan):
        return False
    return not (plan.restores and parse_version(plan.target.version) < parse_version(install.bundle.version))


def is_reconfigured(state: State) -> bool:
    """Whether the spec's configuration has yet to work. The namespaces that a selector matches do not count."""
    if not (installed := state.revision_of(state.status.install)) or not installed.inputs:
        return bool(state.spec.configuration.inline or state.spec.configuration.patches or state.spec.values_from)
    return installed.inputs != _inputs(state, installed.bundle, installed.digest, installed.watch)


def has_source(bundle: Bundle, target: Target) -> bool:
    held, wanted = bundle.spec.source.snapshot, target.source.snapshot
    if held and wanted:
        # A later snapshot of the catalog holds the same bundle under another digest.
        return (held.package, held.bundle) == (wanted.package, wanted.bundle)
    return bundle.spec.source.without_query() == target.source


def unpacked(bundle: Bundle | None, target: Target) -> str:
    """The digest that the Bundle's status names. Only that content is ever rendered."""
    return (bundle.status.digest or "") if bundle and has_source(bundle, target) else ""


def plan_for(state: State, resolution: Resolution, target: Target, bundle: Bundle | None) -> Plan:
    running = state.revision_of(state.running)
    # A Bundle that is away for a moment changes nothing about what runs.
    digest = unpacked(bundle, target) or (running.digest if running and running.bundle == target.bundle else "")
    cause = latest(resolution.event, bundle.status.event if bundle else None)
    if back := _to_restore(state, resolution, target, digest):
        compared = _compared(state, back.inputs)
        return Plan(target, resolution.id, cause, back.digest, back.inputs, compared, back.watch, back.number)
    inputs = _inputs(state, target.bundle, digest, resolution.watch)
    return Plan(target, resolution.id, cause, digest, inputs, _compared(state, inputs), resolution.watch)


def rescope_for(state: State, resolution: Resolution, *, held: bool) -> Plan | None:
    """A namespace's label must take effect also while the decided pivot is refused, held or blocked.

    So the installed bundle moves first: to all matched namespaces if that pivot is `held`, and else out of lost ones.
    """
    install, installed = state.status.install, state.revision_of(state.status.install)
    if not install or not installed or installed.watch is None or resolution.watch is None:
        return None
    # The resolver has checked the namespaces against the install modes of its target only.
    modes = [target.facts.get("installModes") for target in (install.target, resolution.target or install.target)]
    widens = held and modes[0] == modes[1]
    watch = [name for name in resolution.watch if widens or name in installed.watch]
    if watch == installed.watch or state.status.pivot or state.spec.paused or is_reconfigured(state):
        return None
    inputs = _inputs(state, installed.bundle, installed.digest, watch)
    if any((revision.inputs, revision.state) == (inputs, "Failed") for revision in state.status.revisions):
        return None
    return Plan(
        install.target, resolution.id, resolution.event, installed.digest, inputs, _compared(state, inputs), watch
    )


def reconfiguration_for(state: State, resolution: Resolution, target: Target) -> Plan | None:
    """A rollback of the installed bundle's configuration does not wait behind an upgrade that is held."""
    install, installed, running = (
        state.status.install,
        state.revision_of(state.status.install),
        state.revision_of(state.running),
    )
    if not install or not installed or not running or is_installed(state, target) or state.spec.paused:
        return None
    if (
        not state.spec.rollback
        or not install.target.is_named(state.spec.rollback.to)
        or running.bundle != installed.bundle
    ):
        return None
    inputs = _inputs(state, installed.bundle, installed.digest, installed.watch)
    back = next((r for r in reversed(state.status.revisions) if (r.state, r.inputs) == ("Completed", inputs)), None)
    if not back or running.inputs == inputs:
        return None
    compared = _compared(state, inputs)
    return Plan(install.target, resolution.id, resolution.event, back.digest, inputs, compared, back.watch, back.number)


def repair_for(state: State) -> Plan | None:
    """A revision that is lost is rendered again, also while the decided pivot is refused, held or blocked."""
    running, resolution, pending = state.running, state.extension.decided, state.status.pending
    if not running or not resolution or not (lost := state.revision_of(running)) or lost.inputs:
        return None
    if (
        state.spec.paused
        or state.deleted_at
        or (pending and (pending.waiting_for, pending.digest) == ("Preflight", lost.digest))
    ):
        return None
    inputs = _inputs(state, lost.bundle, lost.digest, lost.watch)
    return Plan(running.target, resolution.id, resolution.event, lost.digest, inputs, "", lost.watch, repairs=True)


def keeps_crds(status: ExtensionStatus, plan: Plan, crds_bundle: str, crds_version: str) -> bool:
    """CRDs are never rolled back, since objects may use what later ones added. The present ones are of this bundle."""
    target = plan.target
    if plan.restores and status.install and status.install.target.bundle == target.bundle:
        return True
    with suppress(InputError):
        if (wanted := parse_version(target.version)) != (present := parse_version(crds_version)):
            return wanted < present
    completed = {revision.bundle for revision in status.revisions if revision.state == "Completed"}
    return target.bundle != crds_bundle and target.bundle in completed


def _inputs(state: State, bundle: str, digest: str, watch: list[str] | None) -> str:
    return inputs_of(bundle, digest, state.spec, watch, state.status.values_digest)


def _compared(state: State, inputs: str) -> str:
    running = state.revision_of(state.running)
    return short(digest_of([inputs, running and running.inputs]))


def _to_restore(state: State, resolution: Resolution, target: Target, digest: str) -> Revision | None:
    """The completed revision that the decision leads back to, if it does."""
    status, installed = state.status, state.revision_of(state.status.install)
    if not installed or not installed.inputs or installed.bundle != target.bundle:
        inputs = _inputs(state, target.bundle, digest, resolution.watch)
        earlier = (r for r in reversed(status.revisions) if (r.state, r.inputs) == ("Completed", inputs))
        return None if resolution.refused else next(earlier, None)
    same = installed.inputs == _inputs(state, target.bundle, digest or installed.digest, resolution.watch)
    return installed if same or is_rolled_back(state) else None


def is_rolled_back(state: State) -> bool:
    return state.spec.on_failure == "Rollback" and bool(state.status.failed_under(state.extension))
