"""The one reading of the status of an extension or a catalog.

Commands, the page, waits, Events and metrics all ask here, and so agree. A function that is named for a trouble gives
its reason, or nothing if all is well.
"""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

import msgspec

from clubhaul.api.catalog import ClusterCatalog
from clubhaul.api.conditions import Condition, Conditioned
from clubhaul.api.extension import ClusterExtension, ExtensionStatus
from clubhaul.api.names import api
from clubhaul.api.rollout import HOLDS, Pending, Pivot, not_ready_in_words
from clubhaul.documents import Object
from clubhaul.documents.times import show_time
from clubhaul.versions import parse_version

# Reasons of Progressing that say a try has failed.
FAILING = ("Retrying", "Blocked", "InvalidConfiguration", "ProgressDeadlineExceeded")
# A fault is broken now, an action waits for a person, and a notice can be left for another day.
Level = Literal["fault", "action", "notice"]
Kind = Literal[
    "stopped",
    "unknown",
    "unhealthy",
    "degraded",
    "stuck",
    "catalog",
    "approval",
    "deprecated",
    "unsupported",
    "republished",
    "paused",
    "undecided",
    "waiting",
    "behind",
]
# The most pressing first.
_LEVELS: dict[Kind, Level] = {
    "stopped": "fault",
    "unknown": "action",
    "unhealthy": "fault",
    "degraded": "fault",
    "stuck": "fault",
    "catalog": "fault",
    "approval": "action",
    "deprecated": "action",
    "unsupported": "action",
    "republished": "action",
    "paused": "notice",
    "undecided": "notice",
    "waiting": "notice",
    "behind": "notice",
}
# The other waits are steps of a pivot that is under way, or are concerns of another kind.
_HOLDS = {*HOLDS, "Providers", "MinimumAge"} - {"Approval"}


class Services(NamedTuple):
    """Whether Clubhaul's services are at work. A status that nobody keeps current may be of any age."""

    # Why each has no active replica, by its name.
    stopped: Mapping[str, str] = {}
    # Why that cannot be told.
    unknown: str = ""

    def doubt(self, service: str) -> str:
        if self.unknown:
            return f"It is not known whether the {service} runs."
        return f"No {service} is watching it." if service in self.stopped else ""


AT_WORK = Services()


def failing(status: Conditioned) -> str:
    progress = status.condition("Progressing")
    return (progress.message or progress.reason) if progress and progress.reason in FAILING else ""


def progress_message(status: Conditioned) -> str:
    progress = status.condition("Progressing")
    return progress.message if progress else ""


def stuck(status: ExtensionStatus) -> str:
    """A stuck pivot stops counting once another takes its place, or the spec no longer asks for it."""
    if (resolved := status.condition("Resolved")) and resolved.status == "False":
        return resolved.message
    if failure := failing(status) or rolled_back(status):
        return failure
    return " ".join(_stuck_pivots(status))


def _stuck_pivots(status: ExtensionStatus) -> list[str]:
    """Where the configuration may be to blame, a pivot is stuck and its bundle is not."""
    tried = {holder.target.bundle for holder in (status.pivot, status.pending) if holder}
    found = {status.pivot.target.name: status.pivot.stuck} if status.pivot and status.pivot.stuck else {}
    found |= {s.target.name: s.message for s in status.stuck_pivots if s.target.bundle in tried}
    return [f"{name} is stuck. {message}" for name, message in found.items()]


def rolled_back(status: ExtensionStatus) -> str:
    ready = status.condition("Ready")
    return ready.message if ready and ready.reason == "RolledBack" else ""


def unhealthy(status: ExtensionStatus) -> str:
    """Of what is installed, while no pivot replaces it."""
    ready = status.condition("Ready")
    return ready.message if ready and ready.reason in ("Unhealthy", "Contested") else ""


def operands_not_ready(status: ExtensionStatus) -> str:
    """The custom resources that were ready before the last upgrade, and are not now."""
    if not status.install or not (watched := status.install.operands) or not watched.not_ready:
        return ""
    return f"Since its upgrade, {not_ready_in_words(watched.not_ready, watched.not_ready_count)}."


def deprecated(status: ExtensionStatus) -> str:
    found = status.condition("Deprecated")
    return found.message.strip() if found and found.status == "True" else ""


def unsupported(status: ExtensionStatus) -> str:
    """Whether the cluster is past the highest version that the bundle declares."""
    found = status.condition("ClusterSupported")
    return found.message if found and found.status == "False" else ""


def republished(status: ExtensionStatus) -> str:
    """Whether its catalog now has other content under the version that runs."""
    found, decided = status.condition("Resolved"), status.resolution.message if status.resolution else ""
    return found.message.removeprefix(decided).strip() if found and found.reason == "Republished" else ""


def behind(status: ExtensionStatus) -> str:
    found = status.condition("UpgradeAvailable")
    return found.message if found and found.status == "True" else ""


def newest(status: ExtensionStatus) -> str:
    """The version that it is behind: the one that is held back, or else where its upgrades lead."""
    resolution, installed = status.resolution, status.install.bundle.version if status.install else ""
    if not behind(status) or not resolution or not resolution.target:
        return ""
    version = resolution.held or (resolution.target.version, *resolution.then)[-1]
    return "" if version == installed else version


def current(extension: ClusterExtension, kind: str) -> Condition | None:
    """A condition, unless it speaks of an earlier spec."""
    found = extension.status.condition(kind)
    return found if found and found.observed_generation == extension.metadata.generation else None


def is_ready(extension: ClusterExtension) -> bool:
    ready = current(extension, "Ready")
    return ready is not None and ready.status == "True"


def ready_message(extension: ClusterExtension) -> str:
    ready = current(extension, "Ready")
    return ready.message if ready else "Waiting for a decision on its spec."


def is_resolved(extension: ClusterExtension) -> bool:
    return extension.decided is not None and extension.status.is_true("Resolved")


def reasons_of(extension: ClusterExtension) -> list[str]:
    """Why it has the bundle that it has."""
    name, status, resolution = extension.name, extension.status, extension.status.resolution
    resolved, upgrade = status.condition("Resolved"), status.condition("UpgradeAvailable")
    said = resolution.message if resolution else f"Nothing is decided for {name} yet. Check that the resolver runs."
    # 0.1.0 stored a catalog's line breaks in it, and those lines must not stand at the margin.
    lines = re.sub(r"\n(?! )", "\n  ", said).split("\n")
    if resolution and not extension.decided:
        lines.append("The spec has changed since, and the next decision is not made yet.")
    if resolved and resolved.message not in said:
        lines.append(resolved.message.removeprefix(said).strip())
    if resolution and resolution.providers:
        lines.append(f"Its needs are met by {', '.join(resolution.providers)}.")
    if upgrade and upgrade.status == "True" and upgrade.message not in said:
        lines.append(f"Upgrade ({upgrade.reason}): {upgrade.message}")
    if status.pivot:
        lines += _stuck_pivots(status)
    return [*lines, status.pending.message] if status.pending else lines


class Hold(NamedTuple):
    """What keeps an extension from its next upgrade."""

    waiting_for: str | None = None
    opens_at: str | None = None
    message: str | None = None
    approval_problem: str | None = None

    def to_object(self) -> Object:
        return dict(zip(("waitingFor", "opensAt", "hold", "approvalProblem"), self, strict=True))


def hold_of(extension: ClusterExtension) -> Hold:
    status, resolution = extension.status, extension.status.resolution
    upgrade, problem = status.condition("UpgradeAvailable"), resolution.approval_problem if resolution else None
    if pending := status.pending:
        opens_at = show_time(pending.opens_at) if pending.opens_at else None
        return Hold(pending.waiting_for, opens_at, pending.message, problem)
    if resolution and upgrade and upgrade.reason == "HeldBack":
        if resolution.opens_at:
            return Hold("MinimumAge", show_time(resolution.opens_at), upgrade.message, problem)
        if extension.spec.rollback:
            return Hold("Rollback", None, upgrade.message, problem)
    return Hold(approval_problem=problem)


class Health(NamedTuple):
    """An extension or a catalog in a word."""

    state: str
    detail: str = ""

    @property
    def failing(self) -> bool:
        return self.state in ("unhealthy", "degraded", "failed", "failing", "refused", "stuck")


def health_of(extension: ClusterExtension, services: Services = AT_WORK) -> Health:
    return _unless(services.doubt("applier"), _reported_health(extension))


def _unless(doubt: str, health: Health) -> Health:
    """Of a status that may be old, only a failure is believed."""
    return Health("unknown", f"{doubt} It was last {health.state}.") if doubt and not health.failing else health


def _reported_health(extension: ClusterExtension) -> Health:
    status, pivot = extension.status, extension.status.pivot
    if unhealthy(status):
        return Health("unhealthy")
    if operands_not_ready(status):
        return Health("degraded")
    if pivot and pivot_state(status, pivot) == "failed":
        return Health("failed")
    if rolled_back(status):
        return Health("rolled back")
    if stuck(status):
        return Health("refused" if status.resolution and status.resolution.refused else "stuck")
    if pivot and pivot.fault and is_at_fault(pivot):
        return Health("failing", f"{pivot.target.name}: {pivot.fault.reason}")
    if extension.metadata.deletion_timestamp:
        ready = status.condition("Ready")
        return Health("uninstalling", ready.message if ready and ready.status != "True" else "")
    if not extension.decided:
        return Health("undecided")
    if pivot:
        return Health("rolling out", ready_message(extension))
    if is_ready(extension):
        return Health("ready")
    detail = "" if needs_attention([extension]) else ready_message(extension)
    return Health("not ready" if status.install else "not installed", detail)


def pivot_state(status: ExtensionStatus, pivot: Pivot) -> Literal["failed", "failing", "rolling out"]:
    if any(failed.revision == pivot.revision for failed in status.failed_pivots):
        return "failed"
    is_stuck = any(found.target.bundle == pivot.target.bundle for found in status.stuck_pivots)
    return "failing" if is_stuck or is_at_fault(pivot) else "rolling out"


def is_at_fault(pivot: Pivot | Pending) -> bool:
    """Whether it has a fault that waiting for the cluster will not mend."""
    return pivot.fault is not None and pivot.fault.blame != "Cluster"


def is_serving(catalog: ClusterCatalog) -> bool:
    return catalog.status.is_true("Serving")


def catalog_health(catalog: ClusterCatalog, services: Services = AT_WORK) -> Health:
    if failure := failing(catalog.status):
        return Health("failing", failure)
    if catalog.spec.hidden:
        return Health("hidden")
    health = Health("unavailable" if not catalog.available else "serving" if is_serving(catalog) else "loading")
    return _unless(services.doubt("catalog-watcher"), health)


class Concern(msgspec.Struct, frozen=True, rename="camel"):
    """Something that a person should know of."""

    # The extension's, unless it is about a catalog or about Clubhaul's services.
    name: str
    kind: Kind
    level: Level
    message: str
    # What to run next.
    command: str
    # When a wait ends, if that is known.
    until: str | None = None

    @classmethod
    def of(cls, name: str, kind: Kind, message: str, command: str = "", until: str | None = None) -> "Concern":
        return cls(name, kind, _LEVELS[kind], message, command, until)

    @property
    def urgent(self) -> bool:
        return self.level != "notice"

    @property
    def is_about_extension(self) -> bool:
        return self.kind not in ("catalog", "stopped", "unknown")

    def rank(self) -> tuple[int, str]:
        return list(_LEVELS).index(self.kind), self.name


def needs_attention(
    extensions: Iterable[ClusterExtension],
    catalogs: Iterable[ClusterCatalog] = (),
    context: str = "",
    services: Services = AT_WORK,
) -> list[Concern]:
    """The most pressing first. With a `context`, the commands name it."""
    found = [concern for extension in extensions for concern in _concerns(extension, context)]
    found += [
        Concern.of(
            catalog.name, "catalog", failure, f"kubectl describe {api(context).for_kubectl('catalog')} {catalog.name}"
        )
        for catalog in catalogs
        if (failure := failing(catalog.status))
    ]
    found += [Concern.of(name, "stopped", why, "clubhaul doctor") for name, why in services.stopped.items()]
    if services.unknown:
        found.append(Concern.of("services", "unknown", services.unknown, "clubhaul doctor"))
    if context:
        found = [msgspec.structs.replace(c, command=f"{c.command} --context {shlex.quote(context)}") for c in found]
    return sorted(found, key=Concern.rank)


def _concerns(extension: ClusterExtension, context: str) -> Iterator[Concern]:
    name, status, hold = extension.name, extension.status, hold_of(extension)
    explain, held = f"clubhaul explain {name}", hold.message or ""
    if message := unhealthy(status):
        yield Concern.of(name, "unhealthy", message, f"kubectl describe {api(context).for_kubectl('extension')} {name}")
    if message := operands_not_ready(status):
        yield Concern.of(name, "degraded", message, explain)
    if (message := stuck(status)) and message != unhealthy(status):
        yield Concern.of(name, "stuck", message, explain)
    if extension.metadata.deletion_timestamp:
        return
    if message := deprecated(status):
        yield Concern.of(name, "deprecated", message, explain)
    if message := unsupported(status):
        yield Concern.of(name, "unsupported", message, explain)
    if message := republished(status):
        yield Concern.of(name, "republished", message, explain)
    if extension.spec.paused:
        yield Concern.of(name, "paused", "Nothing is upgraded or mended while it is paused.", f"clubhaul resume {name}")
    if not extension.decided and not stuck(status):
        resolved = status.condition("Resolved")
        awaited = resolved.message if resolved and resolved.status == "Unknown" else ""
        yield Concern.of(name, "undecided", awaited or "Its spec waits for a decision.", explain)
        return
    if hold.waiting_for == "Approval":
        yield Concern.of(name, "approval", held, f"clubhaul diff {name}")
    elif hold.approval_problem:
        yield Concern.of(name, "approval", hold.approval_problem, explain)
    if hold.waiting_for == "Policy":
        yield Concern(name, "waiting", "action", held, "kubectl get extensionpolicies")
    elif hold.waiting_for in _HOLDS:
        yield Concern.of(name, "waiting", held, explain, hold.opens_at)
    elif (message := behind(status)) and hold.waiting_for in (None, "Rollback", "Resume") and not status.pivot:
        yield Concern.of(name, "behind", message, explain)


class Progress(NamedTuple):
    """How far an install, an upgrade or an uninstall has come."""

    # halted: nothing more happens until a person acts or a window opens. unanswered: a service has yet to look.
    # elsewhere: it rests or is stuck, at another version than the one that was foreseen.
    state: Literal["done", "going", "halted", "unanswered", "elsewhere"]
    # The extension that the message is about, which may be a provider.
    name: str
    message: str
    # When it is done, the version that runs.
    version: str = ""

    def message_for(self, subject: str) -> str:
        return self.message if self.name == subject else f"It waits for {self.name}: {self.message}"


def awaited_providers(extension: ClusterExtension) -> list[str]:
    pending, decided = extension.status.pending, extension.decided
    return decided.after if decided and pending and pending.waiting_for == "Providers" else []


def progress_towards(name: str, release: str, extensions: Mapping[str, ClusterExtension]) -> Progress:
    """`release` is a version or a Bundle. `extensions` has this one, and those that it waits for at any depth."""
    if name not in extensions:
        return Progress("halted", name, "Someone has deleted it.")
    own = _own_progress(extensions[name], release)
    queue = [name] if own.state in ("going", "halted") else []
    for waiting in queue:
        for other in awaited_providers(extensions[waiting]):
            provider = extensions.get(other)
            if provider and other not in queue and (provider.status.pending or not is_ready(provider)):
                queue.append(other)
    # The deepest provider that is not ready is what all the others wait for.
    providers = [_own_progress(extensions[other], "") for other in reversed(queue[1:])]
    unfinished = [*(found for found in providers if found.state != "done"), own]
    return next((found for found in unfinished if found.state == "halted"), unfinished[0])


def removal_progress(name: str, uid: str, extension: ClusterExtension | None) -> Progress:
    if extension is None or extension.metadata.uid != uid:
        return Progress("done", name, "")
    if not (progressing := current(extension, "Progressing")):
        return Progress("unanswered", name, "Waiting for the applier.")
    return Progress("halted" if progressing.status == "False" else "going", name, progressing.message)


def _own_progress(extension: ClusterExtension, release: str) -> Progress:
    name, status, decided = extension.name, extension.status, extension.decided
    resolved, progressing, ready = (current(extension, kind) for kind in ("Resolved", "Progressing", "Ready"))
    if extension.metadata.deletion_timestamp:
        return Progress("halted", name, "Someone has deleted it.")
    if not resolved:
        return Progress("unanswered", name, "Waiting for the resolver.")
    if resolved.status != "True" or not decided or not decided.target:
        return Progress("halted" if resolved.status == "False" else "going", name, resolved.message)
    if not progressing or not ready:
        return Progress("unanswered", name, "Waiting for the applier.")
    pending, holder = status.pending, status.pending or status.running
    running = status.install if is_ready(extension) and not status.pivot else None
    reconfiguring = running and pending and pending.target.bundle == running.target.bundle
    if running and release in (running.bundle.version, running.target.bundle) and not reconfiguring:
        return Progress("done", name, ready.message, running.bundle.version)
    if not holder or holder.target.bundle != decided.target.bundle:
        if progressing.status == "False" and not pending:
            return Progress("halted", name, progressing.message)
        return Progress("unanswered", name, decided.message)
    is_stuck = holder.fault and any(found.target.bundle == holder.target.bundle for found in status.stuck_pivots)
    if progressing.status == "False" or (is_stuck and holder is not status.install):
        # The resolver may yet pass over a hop that is stuck.
        return Progress("elsewhere" if is_stuck and decided.then else "halted", name, progressing.message)
    if running and not pending:
        version = running.bundle.version
        if not release or (extension.spec.source.catalog and parse_version(version) > parse_version(release)):
            return Progress("done", name, ready.message, version)
        return Progress("elsewhere", name, progressing.message if rolled_back(status) else decided.message)
    return Progress("going", name, ready.message if holder is status.install else progressing.message)
