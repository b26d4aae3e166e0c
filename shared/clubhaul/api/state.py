"""What an extension's status says is amiss. Metrics, Events and the command line all ask here, and so agree.

Each function gives the reason, or nothing if all is well.
"""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

import msgspec

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.api.conditions import Condition, Conditioned
from clubhaul.api.extension import ExtensionStatus
from clubhaul.documents import Object
from clubhaul.versions import parse_version

# Reasons of Progressing that say a try has failed.
FAILING = ("Retrying", "Blocked", "InvalidConfiguration", "ProgressDeadlineExceeded")
# A fault is broken now, an action waits for a person, and a notice can be left for another day.
Level = Literal["fault", "action", "notice"]
Kind = Literal[
    "unhealthy", "stuck", "catalog", "approval", "deprecated", "unsupported", "paused", "undecided", "waiting", "behind"
]
LEVELS: dict[Kind, Level] = {
    "unhealthy": "fault",
    "stuck": "fault",
    "catalog": "fault",
    "approval": "action",
    "deprecated": "action",
    "unsupported": "action",
    "paused": "notice",
    "undecided": "notice",
    "waiting": "notice",
    "behind": "notice",
}
# The other waits are steps of a pivot that is under way, or are told as what they are.
_HOLDS = ("Providers", "Freeze", "Window", "Operator", "MinimumAge")


def failing(status: Conditioned) -> str:
    progress = status.condition("Progressing")
    return (progress.message or progress.reason) if progress and progress.reason in FAILING else ""


def stuck(status: ExtensionStatus) -> str:
    """A stuck pivot stops counting once another takes its place, or the spec no longer asks for it."""
    if (resolved := status.condition("Resolved")) and resolved.status == "False":
        return resolved.message
    if failure := failing(status):
        return failure
    if (ready := status.condition("Ready")) and ready.reason == "RolledBack":
        return ready.message
    tried = {holder.target.bundle for holder in (status.pivot, status.pending) if holder}
    return " ".join(f"{s.target.name} is stuck. {s.message}" for s in status.stuck_pivots if s.target.bundle in tried)


def unhealthy(status: ExtensionStatus) -> str:
    """Of what is installed, while no pivot replaces it."""
    ready = status.condition("Ready")
    return ready.message if ready and ready.reason in ("Unhealthy", "Contested") else ""


def deprecated(status: ExtensionStatus) -> str:
    found = status.condition("Deprecated")
    return found.message.strip() if found and found.status == "True" else ""


def unsupported(status: ExtensionStatus) -> str:
    """Whether the cluster is past the highest version that the bundle declares."""
    found = status.condition("ClusterSupported")
    return found.message if found and found.status == "False" else ""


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


def hold_of(extension: ClusterExtension) -> Object:
    status, resolution = extension.status, extension.status.resolution
    upgrade = status.condition("UpgradeAvailable")
    held = upgrade.message if upgrade and upgrade.reason == "HeldBack" else None
    waiting_for: str | None = None
    opens_at, message = None, None
    if pending := status.pending:
        waiting_for, opens_at, message = pending.waiting_for, pending.opens_at, pending.message
    elif held and resolution and (resolution.opens_at or extension.spec.rollback):
        waiting_for, opens_at, message = "MinimumAge" if resolution.opens_at else "Rollback", resolution.opens_at, held
    return {
        "waitingFor": waiting_for,
        "opensAt": opens_at and f"{opens_at:%Y-%m-%dT%H:%M:%SZ}",
        "hold": message,
        "approvalProblem": resolution and resolution.approval_problem,
    }


class Concern(msgspec.Struct, frozen=True, rename="camel"):
    # The extension's, or with the kind `catalog` the catalog's.
    name: str
    kind: Kind
    level: Level
    message: str
    # What to run next.
    command: str
    # When a wait ends, if that is known.
    until: str | None = None


def needs_attention(
    extensions: Iterable[ClusterExtension], catalogs: Iterable[ClusterCatalog] = (), context: str = ""
) -> list[Concern]:
    """The most pressing first. With a `context`, the commands name it."""
    found = [concern for extension in extensions for concern in _of_extension(extension)]
    found += [
        _concern(catalog.name, "catalog", failure, "kubectl describe clustercatalog")
        for catalog in catalogs
        if (failure := failing(catalog.status))
    ]
    if context:
        found = [msgspec.structs.replace(c, command=f"{c.command} --context {shlex.quote(context)}") for c in found]
    return sorted(found, key=lambda concern: (list(LEVELS).index(concern.kind), concern.name))


def _concern(name: str, kind: Kind, message: str, verb: str = "clubhaul explain", until: str | None = None) -> Concern:
    return Concern(name, kind, LEVELS[kind], message, f"{verb} {name}", until)


def _of_extension(extension: ClusterExtension) -> Iterator[Concern]:
    name, status, hold = extension.name, extension.status, hold_of(extension)
    sick, blocked, waiting_for = unhealthy(status), stuck(status), hold["waitingFor"]
    if sick:
        yield _concern(name, "unhealthy", sick, "kubectl describe clusterextension")
    if blocked and blocked != sick:
        yield _concern(name, "stuck", blocked)
    if extension.metadata.deletion_timestamp:
        return
    if message := deprecated(status):
        yield _concern(name, "deprecated", message)
    if message := unsupported(status):
        yield _concern(name, "unsupported", message)
    if extension.spec.paused:
        yield _concern(name, "paused", "Nothing is upgraded or mended while it is paused.", "clubhaul resume")
    if not extension.decided and not blocked:
        resolved = status.condition("Resolved")
        awaited = resolved.message if resolved and resolved.status == "Unknown" else ""
        yield _concern(name, "undecided", awaited or "Its spec waits for a decision.")
        return
    if waiting_for == "Approval":
        yield _concern(name, "approval", hold["hold"], "clubhaul diff")
    elif hold["approvalProblem"]:
        yield _concern(name, "approval", hold["approvalProblem"])
    if waiting_for == "Policy":
        yield Concern(name, "waiting", "action", hold["hold"], "kubectl get extensionpolicies")
    elif waiting_for in _HOLDS:
        yield _concern(name, "waiting", hold["hold"], until=hold["opensAt"])
    elif (message := behind(status)) and waiting_for in (None, "Rollback", "Resume") and not status.pivot:
        yield _concern(name, "behind", message)


class Step(NamedTuple):
    # halted: nothing more happens until a person acts or a window opens. unanswered: a service has yet to look.
    # elsewhere: it rests or is stuck, at another version than the one that was foreseen.
    state: Literal["done", "going", "halted", "unanswered", "elsewhere"]
    # The extension that the message is about, which may be a provider.
    name: str
    message: str
    # When it is done, the version that runs.
    version: str = ""

    def told(self, subject: str) -> str:
        return self.message if self.name == subject else f"It waits for {self.name}: {self.message}"


def awaited(extension: ClusterExtension) -> list[str]:
    """The providers that its pivot waits for."""
    pending, decided = extension.status.pending, extension.decided
    return decided.after if decided and pending and pending.waiting_for == "Providers" else []


def towards(name: str, version: str, extensions: Mapping[str, ClusterExtension]) -> Step:
    """`extensions` has this one, and those that it waits for at any depth."""
    step = _own(extensions[name], version) if name in extensions else Step("halted", name, "Someone has deleted it.")
    queue = [name] if name in extensions and step.state in ("going", "halted") else []
    for waiting in queue:
        for other in awaited(extensions[waiting]):
            if other in extensions and other not in queue and not _has_arrived(extensions[other]):
                queue.append(other)
    # The deepest provider that is not ready is what all the others wait for.
    steps = [_own(extensions[other], "") for other in reversed(queue[1:])]
    steps = [found for found in steps if found.state != "done"]
    halted = [found for found in (*steps, step) if found.state == "halted"]
    return [*halted, *steps, step][0]


def removal(name: str, uid: str, extension: ClusterExtension | None) -> Step:
    if extension is None or extension.metadata.uid != uid:
        return Step("done", name, "")
    progressing = _current(extension, "Progressing")
    if not progressing:
        return Step("unanswered", name, "Waiting for the applier.")
    return Step("halted" if progressing.status == "False" else "going", name, progressing.message)


def _current(extension: ClusterExtension, kind: str) -> Condition | None:
    found = extension.status.condition(kind)
    return found if found and found.observed_generation == extension.metadata.generation else None


def _has_arrived(extension: ClusterExtension) -> bool:
    ready = _current(extension, "Ready")
    return bool(ready and ready.status == "True" and not extension.status.pending)


def _own(extension: ClusterExtension, version: str) -> Step:
    name, status, decided = extension.name, extension.status, extension.decided
    resolved, progressing, ready = (_current(extension, kind) for kind in ("Resolved", "Progressing", "Ready"))
    if extension.metadata.deletion_timestamp:
        return Step("halted", name, "Someone has deleted it.")
    if not resolved:
        return Step("unanswered", name, "Waiting for the resolver.")
    if resolved.status != "True" or not decided or not decided.target:
        return Step("halted" if resolved.status == "False" else "going", name, resolved.message)
    install, holder = status.install, status.pending or status.pivot or status.install
    if not progressing or not ready:
        return Step("unanswered", name, "Waiting for the applier.")
    rests = install and not status.pivot and ready.status == "True"
    if install and rests and install.bundle.version == version and not _is_reconfiguring(extension):
        return Step("done", name, ready.message, install.bundle.version)
    if not holder or holder.target.bundle != decided.target.bundle:
        halted = progressing.status == "False" and not status.pending
        return Step("halted", name, progressing.message) if halted else Step("unanswered", name, decided.message)
    stuck = holder.fault and any(found.target.bundle == holder.target.bundle for found in status.stuck_pivots)
    if progressing.status == "False" or (stuck and holder is not install):
        # The resolver may yet pass over a hop that is stuck.
        return Step("elsewhere" if stuck and decided.then else "halted", name, progressing.message)
    if install and rests and not status.pending:
        if not version or parse_version(install.bundle.version) > parse_version(version):
            return Step("done", name, ready.message, install.bundle.version)
        return Step("elsewhere", name, progressing.message if ready.reason == "RolledBack" else decided.message)
    return Step("going", name, ready.message if holder is install else progressing.message)


def _is_reconfiguring(extension: ClusterExtension) -> bool:
    pending, install = extension.status.pending, extension.status.install
    return bool(pending and install and pending.target.bundle == install.target.bundle)
