"""What needs a person. `status`, `doctor` and the page all show this one judgement."""

import shlex
from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec

from clubhaul.api import ClusterCatalog, ClusterExtension, state
from clubhaul_cli.extension.holds import hold_of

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
        if (failure := state.failing(catalog.status))
    ]
    if context:
        found = [msgspec.structs.replace(c, command=f"{c.command} --context {shlex.quote(context)}") for c in found]
    return sorted(found, key=lambda concern: (list(LEVELS).index(concern.kind), concern.name))


def _concern(name: str, kind: Kind, message: str, verb: str = "clubhaul explain", until: str | None = None) -> Concern:
    return Concern(name, kind, LEVELS[kind], message, f"{verb} {name}", until)


def _of_extension(extension: ClusterExtension) -> Iterator[Concern]:
    name, status, hold = extension.name, extension.status, hold_of(extension)
    sick, stuck, waiting_for = state.unhealthy(status), state.stuck(status), hold["waitingFor"]
    if sick:
        yield _concern(name, "unhealthy", sick, "kubectl describe clusterextension")
    if stuck and stuck != sick:
        yield _concern(name, "stuck", stuck)
    if extension.metadata.deletion_timestamp:
        return
    if deprecated := state.deprecated(status):
        yield _concern(name, "deprecated", deprecated)
    if unsupported := state.unsupported(status):
        yield _concern(name, "unsupported", unsupported)
    if extension.spec.paused:
        yield _concern(name, "paused", "Nothing is upgraded or mended while it is paused.", "clubhaul resume")
    if not extension.decided and not stuck:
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
    elif (behind := state.behind(status)) and waiting_for in (None, "Rollback", "Resume") and not status.pivot:
        yield _concern(name, "behind", behind)
