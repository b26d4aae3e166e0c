"""Choose a bundle for each want, by channel, range and upgrade edge."""

from collections.abc import Mapping, Sequence

from clubhaul.catalog import Bundle, Catalog, Package
from clubhaul.catalog.catalog import NAME_LABEL
from clubhaul.errors import InputError
from clubhaul.resolve.decision import Action, Choice, Decision
from clubhaul.resolve.graph import Graph
from clubhaul.resolve.request import RULES, CatalogRef, Facts, Installed, Request, Want
from clubhaul.resolve.selectors import matches
from clubhaul.versions import parse_range

# The packages of each catalog snapshot, by its digest.
Snapshots = Mapping[str, Mapping[str, Package]]


def resolve(
    catalogs: Sequence[Catalog],
    wants: Sequence[Want],
    *,
    installed: Mapping[str, str] | None = None,
    kube_version: str | None = None,
) -> Decision:
    """Decide the next step for some wants, given the installed version of each package."""
    refs = tuple(CatalogRef(c.name, f"#{place}", c.priority, c.labels) for place, c in enumerate(catalogs))
    running = tuple(Installed(name, _find(catalogs, name, version)) for name, version in (installed or {}).items())
    request = Request(RULES, tuple(wants), refs, running, Facts(kube_version))
    return decide(request, {ref.snapshot: catalog.packages for ref, catalog in zip(refs, catalogs, strict=True)})


def _find(catalogs: Sequence[Catalog], package: str, version: str) -> Bundle:
    known = (b for c in catalogs if package in c.packages for b in c.packages[package].bundles.values())
    return next((b for b in known if b.version == version), Bundle(package, f"{package}.v{version}", version))


def decide(request: Request, snapshots: Snapshots) -> Decision:
    """The function that the resolver runs and replay runs again."""
    running = {item.name: item for item in request.installed}
    wants = sorted(request.wants, key=lambda want: want.key)
    return Decision(tuple(_choose(want, running.get(want.key), request, snapshots) for want in wants))


def _choose(want: Want, running: Installed | None, request: Request, snapshots: Snapshots) -> Choice:
    def stay(action: Action, reason: str) -> Choice:
        bundle, catalog = (running.bundle, running.catalog) if running else (None, "")
        return Choice(want.key, want.package, action, bundle, catalog, reason=reason)

    try:
        wanted = parse_range(want.version or "")
    except InputError as error:
        return stay("refuse", f"{want.package} cannot be resolved: {error}")
    refs = [ref for ref in request.catalogs if matches(want.selector, {**ref.labels, NAME_LABEL: ref.name})]
    offered = [(ref, p) for ref in refs if (p := snapshots.get(ref.snapshot, {}).get(want.package))]
    offers = []
    for ref, package in offered:
        graph = Graph(package, want.channels)
        reach = graph.reachable(running.bundle) if running and not want.self_certified else None
        best = next((b for b in graph.bundles if b.order in wanted and (reach is None or b.name in reach)), None)
        if best:
            path = graph.path(running.bundle, best) if running and reach else [best]
            offers.append(((best.name not in package.deprecated_bundles, ref.priority), ref.name, path))
    fits = running is not None and running.bundle.order in wanted
    if running and fits and not offers:
        return stay("keep", f"{want.package} stays at {running.bundle.version}: no catalog has a successor in range.")
    if not offers:
        return stay("refuse", _why_not(want, running, [package for _, package in offered]))
    tied = sorted((o for o in offers if o[0] == max(rank for rank, _, _ in offers)), key=lambda offer: offer[1])
    if len({path[0].image for _, _, path in tied}) > 1:
        names = " and ".join(name for _, name, _ in tied)
        return stay("refuse", f"{want.package} is in the catalogs {names}. Set a priority or a selector.")
    _, catalog, (step, *later) = tied[0]
    if running and (running.in_flight or running.bundle.name == step.name):
        if not running.in_flight or fits or not want.self_certified:
            return stay("keep", f"{want.package} stays at {running.bundle.version}.")
    then = tuple(bundle.version for bundle in later)
    if not running:
        reason = f"{want.package} {step.version} is the best match in the catalog {catalog}."
        return Choice(want.key, want.package, "install", step, catalog, reason=reason)
    reason = f"{want.package} upgrades {' -> '.join((running.bundle.version, step.version, *then))}."
    return Choice(want.key, want.package, "upgrade", step, catalog, running.bundle.version, then, reason)


def _why_not(want: Want, running: Installed | None, packages: list[Package]) -> str:
    if not packages:
        return f"No catalog has the package {want.package}. Check its name, or add a catalog that has it."
    if problem := next((package.problem for package in packages if package.problem), None):
        return f"{want.package} cannot be read from its catalog. {problem}"
    channels = sorted({channel for package in packages for channel in package.channels})
    if want.channels and not set(want.channels) & set(channels):
        return f"{want.package} has no channel {', '.join(want.channels)}. Choose from {', '.join(channels)}."
    origin = f" that {running.bundle.version} can reach" if running else ""
    return f"{want.package} has no version in {want.version or 'its channels'}{origin}. Change the range."
