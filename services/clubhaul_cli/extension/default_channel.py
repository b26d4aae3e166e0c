"""The channel that a command writes when the user names none. In a manifest, none means all, previews included."""

from collections.abc import Container
from itertools import groupby

from msgspec.structs import replace

from clubhaul.catalog import Package
from clubhaul.resolve import Request, Snapshots, Want
from clubhaul.versions import parse_range


def on_default_channel(want: Want, request: Request, snapshots: Snapshots) -> Want:
    """The catalogs of the highest priority that offer what is wanted decide. If they disagree, the resolver says so."""
    if want.channels:
        return want
    loaded = sorted((ref for ref in request.catalogs if ref.snapshot), key=lambda ref: -ref.priority)
    for _, tier in groupby(loaded, key=lambda ref: ref.priority):
        packages = filter(None, (snapshots[ref.snapshot].get(want.package) for ref in tier))
        if channels := {channel for package in packages if (channel := _channel(package, want.version))}:
            return replace(want, channels=tuple(sorted(channels)))
    return want


def on_default_channels(request: Request, snapshots: Snapshots, written: Container[str]) -> Request:
    """For the wants that are new: those that have no manifest, and whose package is not installed."""
    installed = {each.bundle.package for each in request.installed}
    wants = [
        want if want.key in written or want.package in installed else on_default_channel(want, request, snapshots)
        for want in request.wants
    ]
    return replace(request, wants=tuple(wants))


def _channel(package: Package, version: str | None) -> str | None:
    """The default one, unless only others have the version that is asked for."""
    wanted = parse_range(version or "")
    highest = {}
    for channel, entries in package.channels.items():
        versions = [package.bundles[entry.name].order for entry in entries if entry.name in package.bundles]
        if fitting := [each for each in versions if not version or each in wanted]:
            highest[channel] = max(fitting)
    if package.default_channel in highest:
        return package.default_channel
    return max(
        sorted(highest),
        key=lambda channel: (channel not in package.deprecated_channels, "stable" in channel, highest[channel]),
        default=None,
    )
