"""The entry points: a request in, a decision out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from clubhaul.catalog import Bundle, Catalog
from clubhaul.errors import InputError
from clubhaul.resolve.candidates import slots_of
from clubhaul.resolve.choices import choose
from clubhaul.resolve.decision import Decision
from clubhaul.resolve.groups import groups_of
from clubhaul.resolve.options import World, kinds
from clubhaul.resolve.request import RULES, CatalogRef, Facts, Installed, Request, Snapshots, Want
from clubhaul.versions import parse_version


def decide(request: Request, snapshots: Snapshots) -> Decision:
    """The function that the resolver runs and replay runs again."""
    world = World(request, snapshots)
    slots = world.slots = slots_of(request, world)
    groups = [slots] if len(slots) == 1 else [group.slots for group in groups_of(slots, world)]
    choices = (choice for group in groups for choice in choose(group, world))
    return Decision(tuple(sorted(choices, key=lambda choice: choice.name)))


class Part(NamedTuple):
    request: Request
    # Its packages and versionless APIs. Unless it is open, only what shares one can join it or change its decision.
    packages: frozenset[str] = frozenset()
    is_open: bool = False
    # Those that its bundles need the cluster to serve.
    native_apis: frozenset[str] = frozenset()


def split(request: Request, snapshots: Snapshots) -> list[Part]:
    """Requests that can be decided apart, each with only the extensions and served APIs that bear on it."""
    world, facts = World(request, snapshots), request.facts
    served: dict[str, list[str]] = {}
    for api in facts.apis or ():
        served.setdefault(kinds(frozenset([api])).pop(), []).append(api)
    parts, managed = [], set(facts.managed_apis)
    places = {item.name: place for place, item in enumerate(request.installed)}
    world.slots = slots_of(request, world)
    for group in groups_of(world.slots, world):
        wants = tuple(slot.want for slot in group.slots if slot.wanted)
        installed = tuple(sorted((s.installed for s in group.slots if s.installed), key=lambda item: places[item.name]))
        bundles = [
            b for _, found in world.loaded for n in group.names & found.keys() for b in found[n].bundles.values()
        ]
        bundles += [*(item.bundle for item in installed), *(b for want in wants for b in want.bundles or ())]
        asked = {api for name in group.names for api in served.get(name, ())}
        native = frozenset(api for bundle in bundles for api in bundle.native_apis)
        asked |= native & (world.cluster.apis or set())
        apis = None if facts.apis is None else tuple(sorted(asked))
        narrow = replace(facts, apis=apis, managed_apis=tuple(sorted(asked & managed)))
        own = replace(request, wants=wants, installed=installed, facts=narrow)
        parts.append(Part(own, frozenset(group.names), group.is_open, native))
    # Slots and options refer to each other. Left so, they would hold these snapshots until a full collection.
    for slot in world.slots:
        slot.options, slot.stay, slot.rollback = [], None, None
    return parts


def resolve(
    catalogs: Sequence[Catalog],
    wants: Sequence[Want],
    *,
    installed: Mapping[str, str] | None = None,
    kube_version: str | None = None,
    apis: Sequence[str] | None = None,
    platforms: Sequence[str] = (),
) -> Decision:
    """Decide the next step for some wants, given the installed version of each package and facts of the cluster."""
    facts = Facts(kube_version, None if apis is None else tuple(apis), platforms=tuple(platforms))
    return decide(*offline(catalogs, wants, installed or {}, facts))


def offline(
    catalogs: Sequence[Catalog], wants: Sequence[Want], installed: Mapping[str, str], facts: Facts
) -> tuple[Request, Snapshots]:
    """A request over loaded catalogs. `installed` has versions by package or by extension."""
    names = _distinct([catalog.name for catalog in catalogs])
    refs = tuple(CatalogRef(name, name, c.priority, c.labels) for name, c in zip(names, catalogs, strict=True))
    snapshots = {name: catalog.packages for name, catalog in zip(names, catalogs, strict=True)}
    wants = distinct_wants(wants)
    packages = {want.key: want.package for want in wants}
    owners = {want.package: want.key for want in reversed(wants)}
    running = []
    for name, version in sorted(installed.items()):
        package = packages.get(name, name)
        bundle = find_installed(catalogs, package, version)
        holding = (n for n, found in snapshots.items() if package in found and bundle.name in found[package].bundles)
        running.append(Installed(name if name in packages else owners.get(name, name), bundle, next(holding, "")))
    present = {item.name for item in running}
    wants.sort(key=lambda want: want.key not in present)
    return Request(RULES, tuple(wants), refs, tuple(running), facts), snapshots


def distinct_wants(wants: Sequence[Want]) -> list[Want]:
    """A repeated want counts once, and one that only repeats a name is numbered."""
    if len({want.key for want in wants}) == len(wants):
        return list(wants)
    unique = [want for place, want in enumerate(wants) if want not in wants[:place]]
    return [replace(want, name=name) for want, name in zip(unique, _distinct([w.key for w in unique]), strict=True)]


def _distinct(names: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(f"{name or 'catalog'}#{seen[name]}" if seen[name] > 1 or not name else name)
    return numbered


def find_installed(catalogs: Sequence[Catalog], package: str, version: str) -> Bundle:
    """The bundle of a version. One that has left the catalogs has no properties, and only a likely name."""
    try:
        order = parse_version(version)
    except InputError as error:
        raise InputError(f"The installed version of {package} cannot be read: {error}") from None
    version = version.strip().removeprefix("v")
    ranked = sorted(catalogs, key=lambda catalog: (-catalog.priority, catalog.name))
    offered = [catalog.packages[package] for catalog in ranked if package in catalog.packages]
    bundles = [bundle for found in offered for bundle in found.bundles.values()]
    same = [b for b in bundles if b.version == version] or [b for b in bundles if b.order == order]
    if same:
        return min(same, key=lambda bundle: (bundle.order != order, bundle.order))
    return Bundle(package, f"{package}.v{version}", version)


def dependencies_of(catalogs: Sequence[Catalog], bundle: Bundle) -> Decision:
    """That very bundle, with what the resolver would add for it."""
    request, snapshots = offline(catalogs, [Want(bundle.package, bundles=(bundle,))], {}, Facts())
    return decide(request, snapshots)
