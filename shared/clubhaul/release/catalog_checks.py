"""What the two catalogs alone tell of a release."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from clubhaul.catalog import Bundle, Catalog, Package
from clubhaul.catalog.cel import TooCostlyError
from clubhaul.catalog.constraints import traits_of
from clubhaul.catalog.providers import package_traits, providers_in
from clubhaul.catalog.validate import package_errors
from clubhaul.curate import Running
from clubhaul.curate.diff import changed_fields, default_channel_gap, diff
from clubhaul.release.catalogs import Release
from clubhaul.release.content import NAMESPACE, WATCHED, least_config
from clubhaul.release.findings import Finding, finding_of, listing
from clubhaul.resolve import Want, resolve


def check_catalogs(release: Release, others: Sequence[Catalog] = ()) -> Iterator[Finding]:
    """`others` are the catalogs that users have beside this one."""
    for name in release.changed:
        old, new = release.old.package(name), release.new.package(name)
        if parts := release.indexer.parts.get(name):
            yield from (finding_of("invalid", "error", f"{w}: {m}", name) for w, m in package_errors(name, parts))
            yield from (finding_of("ignored", "warning", f"{w}: {m}", name) for w, m in parts.stray_keys)
        if not new.problem:
            yield from _stranded(release, old, new)
            yield from _changed(release, old, new)
        if gap := default_channel_gap(old, new):
            message, _, fix = gap.rpartition(". ")
            yield release.at(name, "olm.package", name, "default-channel", "warning", f"{message}.", fix)
    yield from _uninstallable(release, others)
    yield from _no_longer_met(release, others)


def _stranded(release: Release, old: Package, new: Package) -> Iterator[Finding]:
    """People follow one channel, so each is judged by itself."""
    name, after = old.name, {new.name: new} if new.bundles else {}
    for channel, entries in old.channels.items():
        running = [Running(name, bundle=entry.name, channels=(channel,)) for entry in entries]
        by_reason: dict[str, list[str]] = {}
        for item in diff({name: old}, after, running).stranded:
            by_reason.setdefault(item.reason, []).append(item.version)
        for reason, versions in by_reason.items():
            message = f"{name} {listing(versions)} in the channel {channel} would be stranded: {reason}."
            fix = "Keep it, and deprecate it with olm.deprecations."
            if channel in new.channels:
                fix = "Let a newer bundle of the channel replace or skip it, or cover it with a skipRange."
            yield release.at(name, "olm.channel", channel, "stranded", "error", message, fix)


def _changed(release: Release, old: Package, new: Package) -> Iterator[Finding]:
    fix = "Those who have it will never get the change. Put it back, and release a new version."
    versions = {(bundle.version, bundle.release): bundle for bundle in old.bundles.values()}
    for bundle in new.bundles.values():
        was, now, how = release.old.blob(bundle), release.blob(bundle), ""
        if was and was.data != now.data and (fields := changed_fields(was.document().value, now.document().value)):
            how = f"{bundle.name} is published, and differs in {listing(fields)}."
        elif not was and (twin := versions.get((bundle.version, bundle.release))):
            how = f"{bundle.package} {bundle.version} is published as {twin.name}, and is now {bundle.name}."
        if how:
            yield release.at(new.name, "olm.bundle", bundle.name, "changed", "error", how, fix)


def want_for(bundle: Bundle) -> Want:
    """That very bundle, scoped as it would be with the least configuration."""
    config = least_config(bundle.install_modes)
    watch = tuple(config.get("watchNamespaces") or [WATCHED]) if config else ()
    return Want(bundle.package, bundles=(bundle,), namespace=NAMESPACE, watch=watch)


def _uninstallable(release: Release, others: Sequence[Catalog]) -> Iterator[Finding]:
    for bundle in (bundle for bundle in release.added if traits_of(bundle).needs):
        if not (decision := resolve([release.new.catalog, *others], [want_for(bundle)])).ok:
            fix = "If another catalog meets the need, name it with --with."
            yield release.at(bundle.package, "olm.bundle", bundle.name, "dependency", "error", decision.explain(), fix)


def _no_longer_met(release: Release, others: Sequence[Catalog]) -> Iterator[Finding]:
    """The needs of published bundles, of any package, that only what the release removes had met."""
    if all(
        release.new.package(n).bundles.get(b.name) == b
        for n in release.changed
        for b in release.old.package(n).bundles.values()
    ):
        return
    before, after = (
        providers_in(release.old.catalog.packages),
        [providers_in(c.packages) for c in (release.new.catalog, *others)],
    )
    for package in release.new.catalog.packages.values():
        for need in package_traits(package).needs:
            with suppress(TooCostlyError):
                met = [bundle for _, bundle in before.meeting_within_limit(need) if bundle.package in release.changed]
                if not met or any(providers.meeting_within_limit(need) for providers in after):
                    continue
                if needy := [b for b in package.bundles.values() if need in traits_of(b).needs and release.old.blob(b)]:
                    message = f"{listing([b.name for b in needy])} needs {need}, which nothing meets any more."
                    fix = f"Keep {met[0].name}, which did."
                    yield release.at(package.name, "olm.bundle", needy[-1].name, "dependency", "error", message, fix)
