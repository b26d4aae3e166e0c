"""May I upgrade Kubernetes? What is installed and would not fit, and the upgrade that would."""

from collections.abc import Collection, Mapping

import msgspec

from clubhaul.catalog import Bundle, Package
from clubhaul.errors import InputError
from clubhaul.resolve import Facts, Installed, Request, Snapshots, Want
from clubhaul.resolve.candidates import of_its_format
from clubhaul.resolve.fit import Cluster
from clubhaul.resolve.graph import graph_of
from clubhaul.resolve.support import as_listed, past_highest, removed_apis
from clubhaul.versions import satisfies


class Incompatibility(msgspec.Struct, frozen=True):
    why: str
    # The lowest release that upgrade edges lead to and that fits, if there is one.
    upgrade: str | None
    advice: str


def incompatibilities(
    request: Request, snapshots: Snapshots, applied: Mapping[str, Collection[str]], present: str | None = None
) -> dict[str, Incompatibility]:
    """The request has the version that is asked about, and `present` is the cluster's own.

    `applied` has the APIs of each extension's objects, as `group/version Kind`.
    """
    wants, found = {want.key: want for want in request.wants}, {}
    for item in request.installed:
        refs = sorted(request.catalogs, key=lambda ref: (ref.name != item.catalog, -ref.priority))
        offers = [snapshots[ref.snapshot] for ref in refs if item.bundle.package in snapshots.get(ref.snapshot, {})]
        bundle = as_listed(item.bundle, offers[0]) if offers and item.catalog else item.bundle
        declared = _faults(bundle, request.facts)
        if faults := _faults(bundle, request.facts, applied.get(item.name, ())):
            want = wants.get(item.name) or Want(bundle.package)
            packages = of_its_format(item, [offer[bundle.package] for offer in offers])
            upgrade, advice = _upgrade_for(item, want, packages, request.facts, present, unseen=faults != declared)
            found[item.name] = Incompatibility(f"{bundle.version} {'; it '.join(faults)}", upgrade, advice)
    return found


def _faults(bundle: Bundle, facts: Facts, applied: Collection[str] = ()) -> list[str]:
    faults = [f"needs Kubernetes {needed}"] if (needed := Cluster(facts).unmet_version(bundle)) else []
    faults += filter(None, [past_highest(bundle, facts)])
    gone = removed_apis({*bundle.native_apis, *applied}, facts)
    return faults + [f"uses {api}, which Kubernetes {version} no longer serves" for api, version in gone.items()]


def _upgrade_for(
    item: Installed, want: Want, packages: list[Package], facts: Facts, present: str | None, *, unseen: bool
) -> tuple[str | None, str]:
    """With `unseen`, the trouble is in its objects, and a catalog cannot tell which release is free of it."""
    if item.manager:
        return None, f"{item.manager} manages it, so upgrade it there."
    for channels, later in _later(item.bundle, want, packages):
        if not (fitting := [bundle for bundle in later if not _faults(bundle, facts)]):
            continue
        runs_now = [bundle for bundle in fitting if not Cluster(Facts(present)).unmet_version(bundle)] or fitting
        best = runs_now[-1 if unseen else 0]
        steps = [f"add the channel {channels}"] if channels else []
        steps += [f"widen the range {want.version}"] if not _allows(want, best) else []
        advice = f"Upgrade it to {best.version}" + (f": {' and '.join(steps)}." if steps else ".")
        if needed := Cluster(Facts(present)).unmet_version(best):
            advice += f" That needs Kubernetes {needed}, so it can only follow the cluster's upgrade."
        if unseen:
            advice += " A catalog does not list the APIs of a release's objects, so ask again afterwards."
        return best.version, advice
    return None, "No release that it can upgrade to fits. Ask its publisher."


def _later(bundle: Bundle, want: Want, packages: list[Package]) -> list[tuple[str, list[Bundle]]]:
    """What it can reach, in ascending order: as it is, and then with one more channel."""
    if want.bundles is not None:
        return [("", sorted((b for b in want.bundles if b.order > bundle.order), key=lambda b: b.order))]
    found = []
    for package in packages:
        others = sorted(set(package.channels) - set(want.channels)) if want.channels else []
        for added in ("", *others):
            graph = graph_of(package, [*want.channels, *filter(None, [added])])
            reached = graph.place.keys() if want.self_certified else graph.reachable(bundle)
            later = [b for b in graph.ascending if b.name in reached and b.order > bundle.order]
            later = [b for b in later if not graph.only(b) & graph.previews]
            found.append((added, [b for b in later if b.name not in package.deprecated_bundles]))
    return found


def _allows(want: Want, bundle: Bundle) -> bool:
    try:
        return not want.version or satisfies(bundle.version, want.version, grammar="user")
    except InputError:
        return False
