"""Plan the upgrade that a release is tried with: from the head that is published to the new one."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from clubhaul.catalog import Bundle, Catalog
from clubhaul.catalog.descriptions import head_of
from clubhaul.documents import Object, mappings_in, parse_documents
from clubhaul.errors import InputError
from clubhaul.release.catalog_checks import want_for
from clubhaul.release.catalogs import Release
from clubhaul.resolve import Decision, Want, resolve


class Trial(NamedTuple):
    channel: str
    start: Bundle
    goal: Bundle


def trials(release: Release) -> Iterator[Trial]:
    """One for each package: in the default channel if its head moves, or else in the first whose head does."""
    for old, new in ((release.old.package(name), release.new.package(name)) for name in release.changed):
        for channel in sorted(old.channels, key=lambda name: name != old.default_channel):
            start, goal = head_of(old, channel), head_of(new, channel)
            if start and goal and start.name != goal.name:
                yield Trial(channel, start, goal)
                break


def installed_first(trial: Trial, catalogs: Sequence[Catalog]) -> list[Bundle]:
    return _chosen(resolve(catalogs, [want_for(trial.start)]))


def passed_through(trial: Trial, installed: Sequence[Bundle], catalogs: Sequence[Catalog]) -> list[Bundle]:
    """Every bundle that runs on the way to the goal, dependencies too."""
    own = replace(want_for(trial.start), bundles=None, channels=(trial.channel,))
    running, seen = list(installed), list[Bundle]()
    while fresh := [bundle for bundle in running if bundle not in seen]:
        seen += fresh
        wants = [own, *(Want(b.package, namespace=own.namespace) for b in running if b.package != own.package)]
        decision = resolve(catalogs, wants, installed={bundle.package: bundle.version for bundle in running})
        running = _chosen(decision)
    if trial.goal not in running:
        raise InputError(decision.explain())
    return seen


def _chosen(decision: Decision) -> list[Bundle]:
    if not decision.ok:
        raise InputError(decision.explain())
    return [choice.bundle for choice in decision.choices if choice.bundle]


def catalog_of(bundles: Sequence[Bundle], catalogs: Sequence[Catalog], image: str) -> Iterator[Object]:
    """Only these bundles, with their edges. Each is in the repository `image`, tagged with its place in the list."""
    for name in sorted({bundle.package for bundle in bundles}):
        names = {bundle.name for bundle in bundles if bundle.package == name}
        package = next(c.packages[name] for c in catalogs if name in c.packages)
        channels = {
            c: kept for c, entries in package.channels.items() if (kept := [e for e in entries if e.name in names])
        }
        default = package.default_channel if package.default_channel in channels else next(iter(channels), "")
        yield {"schema": "olm.package", "name": name, "defaultChannel": default}
        for channel, entries in channels.items():
            yield {"schema": "olm.channel", "package": name, "name": channel, "entries": msgspec.to_builtins(entries)}
    for place, bundle in enumerate(bundles):
        modes = [{"type": mode, "supported": True} for mode in bundle.install_modes or ()]
        properties = [
            *msgspec.to_builtins(bundle.properties),
            {"type": "olm.csv.metadata", "value": {"installModes": modes}},
        ]
        named = {"schema": "olm.bundle", "package": bundle.package, "name": bundle.name}
        yield named | {"image": f"{image}:{place}", "properties": properties}


def examples_of(csv: Object) -> list[Object]:
    text = str((csv["metadata"].get("annotations") or {}).get("alm-examples") or "")
    found = mappings_in([document.value for document in parse_documents(text.encode(), "The annotation alm-examples")])
    return [obj for obj in found if isinstance(obj.get("apiVersion"), str) and isinstance(obj.get("kind"), str)]
