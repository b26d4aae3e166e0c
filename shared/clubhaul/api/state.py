"""What an extension's status says is amiss. Metrics, Events and the command line all ask here, and so agree.

Each function gives the reason, or nothing if all is well.
"""

from clubhaul.api.conditions import Conditioned
from clubhaul.api.extension import ExtensionStatus

# Reasons of Progressing that say a try has failed.
FAILING = ("Retrying", "Blocked", "InvalidConfiguration", "ProgressDeadlineExceeded")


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
