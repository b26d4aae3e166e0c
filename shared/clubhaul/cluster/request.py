"""Turn the cluster's resources into a request, and a choice back into a target."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.api.bundle import INTERNAL_LABEL
from clubhaul.api.resolution import REQUIRED_BY_ANNOTATION, Target
from clubhaul.api.source import SnapshotSource, Source
from clubhaul.catalog import Bundle as Candidate
from clubhaul.digests import fit_name
from clubhaul.documents import Object
from clubhaul.kube import Ref
from clubhaul.olm_v0.providers import not_adopted
from clubhaul.render.formats import HELM
from clubhaul.resolve import RULES, CatalogRef, Choice, Facts, Installed, Request, Want
from clubhaul.resolve.request import Rollback
from clubhaul.resolve.selectors import matches, selector_problem

NAMESPACES = Ref("v1", "Namespace")
SELECTOR_KEY = "watchNamespaceSelector"
# The labels of each namespace that is not terminating.
Namespaces = Mapping[str, Mapping[str, str]]
T = TypeVar("T")


def labels_of(namespace: Object) -> dict[str, str] | None:
    metadata = namespace["metadata"]
    return None if metadata.get("deletionTimestamp") else metadata.get("labels") or {}


def has_selector(extension: ClusterExtension) -> bool:
    return extension.spec.inline.get(SELECTOR_KEY) is not None


def named(inline: Object) -> tuple[str, ...]:
    """A configuration of the wrong shape is left for the applier to report."""
    names = inline.get("watchNamespaces") or [inline.get("watchNamespace")]
    return tuple(sorted({name for name in names if name and isinstance(name, str)})) if isinstance(names, list) else ()


def with_selection(want: Want, extension: ClusterExtension, namespaces: Namespaces | None) -> Want:
    """Without `namespaces`, those of the last decision stand in for the ones that match."""
    selector = extension.spec.inline[SELECTOR_KEY]
    problem = "it cannot go with watchNamespace or watchNamespaces" if want.watch else selector_problem(selector)
    if problem:
        return replace(want, watch=(), watch_selector={}, watch_problem=problem)
    if namespaces is None:
        matched = (extension.status.resolution and extension.status.resolution.watch) or []
    else:
        matched = [name for name, labels in namespaces.items() if matches(selector, labels)]
    return replace(want, watch=tuple(sorted(matched)), watch_selector=selector)


def request_for(
    extensions: Iterable[ClusterExtension],
    catalogs: Iterable[CatalogRef],
    bundles: Mapping[str, Bundle],
    foreign: Iterable[Installed],
    facts: Facts,
    namespaces: Namespaces | None = None,
    faults: dict[str, str] | None = None,
) -> Request:
    """An extension that is being deleted wants nothing, but provides what it runs until it is gone.

    The same holds for those in `faults`, which is also where one that cannot be read is noted, if it is given.
    """

    def read(reader: Callable[[ClusterExtension], T | None], among: Iterable[ClusterExtension]) -> Iterator[T]:
        for extension in among:
            try:
                yield from filter(None, [reader(extension)])
            except msgspec.ValidationError as error:
                if faults is None:
                    raise
                faults[extension.name] = f"The facts in its status, or in its Bundle's, cannot be read ({error})."

    ranked = sorted(extensions, key=_seniority)
    alive = {extension.name: extension for extension in ranked if not extension.metadata.deletion_timestamp}
    others = not_adopted(foreign, [(e.spec.namespace, e.metadata.annotations) for e in ranked])
    installed = sorted([*read(installed_of, ranked), *others], key=lambda item: item.name)
    sound = [extension for name, extension in alive.items() if name not in (faults or ())]
    wants = read(lambda e: replace(want_of(e, bundles, namespaces), awaits=_awaited(e, alive)), sound)
    return Request(RULES, tuple(wants), tuple(catalogs), tuple(installed), facts)


def _awaited(extension: ClusterExtension, alive: Container[str]) -> tuple[str, ...]:
    """GitOps tools may create a dependency first, and it must not run ahead to a version that nothing accepts."""
    names, status = extension.required_by, extension.status
    return () if status.install or status.pivot or any(name in alive for name in names) else tuple(names)


def _seniority(extension: ClusterExtension) -> tuple[bool, float, str]:
    """An extension that is there for another's sake yields to the others, whatever its age."""
    created = extension.metadata.creation_timestamp
    age = created.timestamp() if created else float("inf")
    return REQUIRED_BY_ANNOTATION in extension.metadata.annotations, age, extension.name


def want_of(extension: ClusterExtension, bundles: Mapping[str, Bundle], namespaces: Namespaces | None = None) -> Want:
    spec = extension.spec
    want = Want(
        "",
        name=extension.name,
        components=spec.configuration.components,
        namespace=spec.namespace,
        watch=named(spec.inline),
        add_dependencies=spec.dependencies == "Automatic",
        approved=(spec.approval.approved or "") if spec.approval.mode == "Manual" else None,
        approved_major=(spec.approval.approved or "") if spec.approval.mode != "Manual" else "",
        paused=spec.paused,
        urgent=spec.approval.override.version if spec.approval.override else "",
        rollback=_rollback(extension, bundles),
    )
    if selects_namespaces(extension, bundles):
        want = with_selection(want, extension, namespaces)
    if (wanted := spec.source.catalog) is None:
        unpacked = [bundle for bundle in matching(extension, bundles) if bundle.status.facts is not None]
        return replace(want, bundles=tuple(map(_candidate, unpacked)))
    return replace(
        want,
        package=wanted.package_name,
        channels=tuple(wanted.channels or ()),
        version=wanted.version,
        selector=wanted.selector.to_object() if wanted.selector else None,
        self_certified=wanted.upgrade_constraint_policy == "SelfCertified",
    )


def _rollback(extension: ClusterExtension, bundles: Mapping[str, Bundle]) -> Rollback | None:
    if (asked := extension.spec.rollback) is None:
        return None
    completed = (revision for revision in extension.status.revisions if revision.state == "Completed")
    found = [r for r in completed if asked.to in (r.version, f"v{r.version}", r.name, r.bundle)]
    bundle = bundles.get(found[-1].bundle) if found else None
    if not extension.spec.source.bundle:
        is_listed_chart = bundle and bundle.status.format == HELM and INTERNAL_LABEL in bundle.metadata.labels
        image = bundle.spec.source.as_listed() if bundle and is_listed_chart else ""
        return Rollback(asked.to, tuple(asked.avoid), bool(found), image=image)
    back = _candidate(bundle) if bundle and bundle.status.facts is not None else None
    return Rollback(asked.to, tuple(asked.avoid), bool(found), back)


def selects_namespaces(extension: ClusterExtension, bundles: Mapping[str, Bundle]) -> bool:
    """A chart's configuration is its values, in which the key may mean anything."""
    return has_selector(extension) and all(bundle.status.format != HELM for bundle in matching(extension, bundles))


def matching(extension: ClusterExtension, bundles: Mapping[str, Bundle]) -> list[Bundle]:
    """The Bundles that an extension names or selects, newest first."""
    if (wanted := extension.spec.source.bundle) is None:
        return []
    if wanted.selector is None:
        return [bundles[wanted.name]] if wanted.name and wanted.name in bundles else []
    selector = wanted.selector.to_object()
    own = (bundle for bundle in bundles.values() if INTERNAL_LABEL not in bundle.metadata.labels)
    found = [b for b in own if matches(selector, b.metadata.labels) and not b.metadata.deletion_timestamp]
    return sorted(found, key=lambda bundle: (str(bundle.metadata.creation_timestamp), bundle.name), reverse=True)


def _candidate(bundle: Bundle) -> Candidate:
    """It goes by the name of its resource, and its digest stands for an image."""
    facts = msgspec.convert(bundle.status.facts, Candidate)
    return replace(facts, name=bundle.name, version=bundle.status.version or "", image=bundle.status.digest or "")


def _running(extension: ClusterExtension, target: Target) -> Candidate:
    facts = msgspec.convert(target.facts, Candidate)
    # After a move from a Bundle to a catalog, edges know it by the name in its content.
    return replace(facts, name=target.name) if extension.spec.source.catalog else facts


def installed_of(extension: ClusterExtension) -> Installed | None:
    status = extension.status
    if (running := status.running) is None:
        return None
    troubled = {item.target.bundle: item.target for item in status.stuck_pivots}
    troubled |= {item.target.bundle: item.target for item in status.failed_pivots}
    failed_now = [item.target for item in status.failed_under(extension)]
    skipped = failed_now if extension.spec.on_failure == "Rollback" and status.install else []
    previous = status.install.target if status.pivot and status.install else None
    return Installed(
        extension.name,
        _running(extension, running.target),
        running.target.catalog or "",
        in_flight=status.pivot is not None,
        stuck=status.pivot is not None and running.target.bundle in troubled,
        previous=_running(extension, previous) if previous else None,
        previous_catalog=(previous.catalog or "") if previous else "",
        failed=tuple(_running(extension, target) for name, target in troubled.items() if name != running.target.bundle),
        skipped=tuple(sorted(_running(extension, target).name for target in skipped)),
        components=status.scope.components if status.scope else None,
        watch=tuple(sorted(status.scope.namespaces or ())) if status.scope else None,
        idle=status.scope is not None and status.scope.namespaces == [],
    )


def target_of(
    choice: Choice, extension: ClusterExtension, bundles: Mapping[str, Bundle], request: Request
) -> Target | None:
    if (chosen := choice.bundle) is None:
        return None
    status = extension.status
    for known in (status.pivot, status.install, *status.stuck_pivots, *status.failed_pivots):
        same = known is not None and _running(extension, known.target) == chosen
        if known and same and (known.target.catalog or "") == choice.catalog:
            return known.target
    facts = msgspec.json.decode(msgspec.json.encode(chosen))
    if not choice.catalog:
        bundle = bundles[chosen.name]
        return Target(
            name=(bundle.status.facts or {}).get("name") or bundle.name,
            version=chosen.version or "0.0.0",
            package=chosen.package or extension.name,
            bundle=bundle.name,
            source=bundle.spec.source,
            facts=facts,
        )
    if chosen.image:
        origin, source = chosen.image, Source.of_listed(chosen.image)
    else:
        origin = next(ref.snapshot for ref in request.catalogs if ref.name == choice.catalog)
        source = Source(
            type="Snapshot", snapshot=SnapshotSource(digest=origin, package=chosen.package, bundle=chosen.name)
        )
    stem = "".join(c if c.isascii() and c.isalnum() else "-" for c in f"{chosen.package}-{chosen.version}".lower())
    return Target(
        name=chosen.name,
        version=chosen.version,
        package=chosen.package,
        catalog=choice.catalog,
        bundle=fit_name(stem, [chosen.name, origin]),
        source=source,
        facts=facts,
    )
