"""The resolver's conditions: Resolved, UpgradeAvailable, ClusterSupported and the four of deprecation."""

from contextlib import suppress

import msgspec

from clubhaul.api import ClusterExtension, state
from clubhaul.api.conditions import ConditionUpdate
from clubhaul.api.extension import ExtensionStatus
from clubhaul.catalog import Bundle, Package
from clubhaul.catalog.charts import is_republished
from clubhaul.cluster.request import matching
from clubhaul.cluster.state import State
from clubhaul.resolve import Choice
from clubhaul.resolve.causes import Cause, narrate
from clubhaul.resolve.support import as_listed, past_highest

_TYPES = {"package": "PackageDeprecated", "channel": "ChannelDeprecated", "bundle": "BundleDeprecated"}


def condition_updates(extension: ClusterExtension, choice: Choice, message: str, state: State) -> list[ConditionUpdate]:
    """`message` is that of the published decision."""
    resolved = _resolved(extension, choice, message, state)
    return [
        resolved,
        _upgrade(extension, choice),
        _supported(extension, choice, state),
        *_deprecations(extension, choice, state),
    ]


def approval_problem(choice: Choice) -> str | None:
    return narrate(found) if (found := [c for c in choice.warnings if c.kind == "unmatched-approval"]) else None


def undecided(holds: bool | None, reason: str, message: str) -> list[ConditionUpdate]:
    """When there is no decision to report on."""
    unknown = "Nothing is decided. See the Resolved condition."
    deprecations = [(kind, None, "DeprecationStatusUnknown", unknown) for kind in ("Deprecated", *_TYPES.values())]
    others = [(kind, None, "Unresolved", unknown) for kind in ("UpgradeAvailable", "ClusterSupported")]
    return [("Resolved", holds, reason, message), *others, *deprecations]


def _resolved(extension: ClusterExtension, choice: Choice, message: str, state: State) -> ConditionUpdate:
    if choice.missing:
        return (
            "Resolved",
            False,
            "DependenciesMissing",
            narrate([Cause("missing", choice.name, ", ".join(choice.missing))]),
        )
    if choice.action != "refuse" and (republished := _republished(extension, state)):
        return "Resolved", True, "Republished", f"{message} {republished}"
    if choice.action != "refuse":
        return "Resolved", True, "Succeeded", message
    waiting = [bundle for bundle in matching(extension, state.bundles) if bundle.status.facts is None]
    quotes = [f"Bundle {b.name}: {found.message}" for b in waiting[:3] if (found := b.status.condition("Unpacked"))]
    return "Resolved", False, "Refused", " ".join([message, *quotes])


def _republished(extension: ClusterExtension, state: State) -> str:
    if not (install := extension.status.install):
        return ""
    with suppress(msgspec.ValidationError):
        running, catalog = msgspec.convert(install.target.facts, Bundle), install.target.catalog
        if is_republished(running, as_listed(running, _packages(catalog, state))):
            return (
                f"{running.package} {running.version} was published again in the catalog {catalog}, with other "
                "content. What runs stays as it is. Ask its publisher why, and for a new version."
            )
    return ""


def _upgrade(extension: ClusterExtension, choice: Choice) -> ConditionUpdate:
    install, kind = extension.status.install, "UpgradeAvailable"
    held = " ".join(loss.explain() for loss in choice.lost if choice.held in loss.versions)
    moving = choice.action == "upgrade" or (choice.action == "keep" and extension.status.pivot is not None)
    if install and choice.bundle and moving and (choice.then or choice.bundle.version != install.bundle.version):
        path = " -> ".join([install.bundle.version, choice.bundle.version or choice.bundle.name, *choice.then])
        return kind, True, "Upgrading" if choice.approved else "AwaitingApproval", f"{path}. {held}".strip()
    if install and choice.action == "upgrade" and not choice.approved and choice.bundle:
        return kind, True, "AwaitingApproval", f"The Bundle {choice.bundle.name} can be installed."
    if choice.held:
        return kind, True, "HeldBack", held or f"{choice.held} is held back."
    if choice.action == "refuse":
        return kind, None, "Unresolved", "The want is refused. See the Resolved condition."
    if not install:
        return kind, False, "NotInstalled", "Nothing is installed yet."
    return kind, False, "UpToDate", f"Nothing newer can be reached from {install.bundle.name}."


def _packages(catalog: str | None, state: State) -> dict[str, Package]:
    return state.snapshots.get(next((ref.snapshot for ref in state.request.catalogs if ref.name == catalog), ""), {})


def _supported(extension: ClusterExtension, choice: Choice, state: State) -> ConditionUpdate:
    """About what is installed, or else what is to be. It only warns."""
    bundle, kind, facts = choice.bundle, "ClusterSupported", state.request.facts
    if install := extension.status.install:
        with suppress(msgspec.ValidationError):
            bundle = as_listed(msgspec.convert(install.target.facts, Bundle), _packages(install.target.catalog, state))
    if not bundle or not (declared := past_highest(bundle, facts)):
        return kind, True, "NoLimitPassed", "The cluster is not past a highest version that the bundle declares."
    advice = f"`clubhaul plan --kube-version {facts.kube_version}` names an upgrade that fits, if there is one."
    return kind, False, "PastHighestVersion", f"{bundle.package} {bundle.version} {declared}. {advice}"


def _deprecations(extension: ClusterExtension, choice: Choice, state: State) -> list[ConditionUpdate]:
    if choice.deprecations is None and extension.spec.source.catalog:
        unknown = "No catalog has the package."
        return [(kind, None, "DeprecationStatusUnknown", unknown) for kind in ("Deprecated", *_TYPES.values())]
    messages = dict(choice.deprecations or {})
    if install := extension.status.install:
        # The condition is about what is installed, which may not be what is decided.
        target = install.target
        if package := _packages(target.catalog, state).get(target.package):
            messages["bundle"] = package.deprecated_bundles.get(target.name, "")
    updates = {kind: messages.get(key, "") for key, kind in _TYPES.items()}
    updates = {"Deprecated": "\n".join(filter(None, updates.values())), **updates}
    return [
        (k, bool(text), "Deprecated" if text else "NotDeprecated", text or "Not deprecated.")
        for k, text in updates.items()
    ]


def new_warnings(before: ExtensionStatus, after: ExtensionStatus) -> dict[str, str]:
    """Messages by reason."""
    known = _warnings(before)
    return {reason: message for reason, message in _warnings(after).items() if known.get(reason) != message}


def _warnings(status: ExtensionStatus) -> dict[str, str]:
    target = status.resolution.target if status.resolution else None
    if not (about := status.install.target if status.install else target):
        return {}
    upgrade, newest = status.condition("UpgradeAvailable"), state.newest(status)
    # An upgrade that nothing here holds is no cause for a warning.
    held = newest and upgrade and upgrade.reason != "Upgrading"
    deprecated = state.deprecated(status)
    said = {
        "Behind": held and f"{about.package} {about.version} is behind {newest}. {state.behind(status)}",
        "Deprecated": deprecated and f"{about.package} {about.version} is deprecated: {deprecated}",
        "Republished": state.republished(status),
        "ClusterUnsupported": state.unsupported(status),
    }
    return {reason: message for reason, message in said.items() if message}
