"""A plan for one cluster: what is asked, the decision, and what would not fit another version of Kubernetes."""

from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass, field
from itertools import groupby

import msgspec
from msgspec.structs import replace

from clubhaul.catalog import Package
from clubhaul.documents import Object
from clubhaul.documents.text import one_line
from clubhaul.install.compatibility import Incompatibility, incompatibilities
from clubhaul.resolve import Choice, Decision, Facts, Request, Snapshots, Want, decide
from clubhaul.resolve.candidates import selects
from clubhaul.resolve.support import past_highest, removed_apis
from clubhaul.versions import parse_range


@dataclass(frozen=True)
class Plan:
    request: Request
    snapshots: Snapshots
    # The extensions as their files or the cluster have them.
    written: Mapping[str, Object]
    decision: Decision
    unfit: Mapping[str, Incompatibility]

    @property
    def ok(self) -> bool:
        return self.decision.ok and not self.unfit

    def remarks(self) -> list[str]:
        lines = [f"The installed {name} would not fit: {m.why}. {m.advice}" for name, m in self.unfit.items()]
        for choice in self.decision.choices:
            new = choice.bundle if choice.action in ("install", "upgrade") and not choice.then else None
            if new and (declared := past_highest(new, self.request.facts)):
                lines.append(f"Warning: {choice.name} {new.version} {declared}.")
        return lines

    def problems(self) -> list[str]:
        return [choice.reason for choice in self.decision.choices if choice.action == "refuse"] + self.remarks()

    def explain(self) -> str:
        return "\n".join([self.decision.explain(), *map(one_line, self.remarks())])

    def cells(self) -> dict[str, str]:
        return {
            c.name: path_of(c) + " (refused)" * (c.action == "refuse") + " (unfit)" * (c.name in self.unfit)
            for c in self.decision.choices
        }

    def to_object(self) -> Object:
        return {
            "ok": self.ok,
            "versions": self.decision.versions,
            "explanation": self.explain(),
            "choices": [_brief(choice) for choice in self.decision.choices],
            "unfit": {name: found.why for name, found in self.unfit.items()},
            "upgrades": {name: found.upgrade for name, found in self.unfit.items()},
        }


def make_plan(
    request: Request,
    snapshots: Snapshots,
    written: Mapping[str, Object],
    applied: Mapping[str, Collection[str]] | None,
    present: str | None = None,
) -> Plan:
    """What is installed is judged only with `applied`, which says that a version was asked about."""
    request = on_default_channels(request, snapshots, written)
    if applied is not None and (facts := request.facts).apis:
        gone = removed_apis(facts.apis, facts)
        request = replace(request, facts=replace(facts, apis=tuple(api for api in facts.apis if api not in gone)))
    unfit = {} if applied is None else incompatibilities(request, snapshots, applied, present)
    return Plan(request, snapshots, written, decide(in_full(request), snapshots), unfit)


def path_of(choice: Choice) -> str:
    version = (choice.bundle.version or choice.bundle.name) if choice.bundle else "-"
    return " -> ".join(filter(None, (choice.previous_version, version, *choice.then)))


def _brief(choice: Choice) -> Object:
    bundle = {key: getattr(choice.bundle, key) for key in ("name", "version", "image")} if choice.bundle else None
    return dict(msgspec.to_builtins(choice)) | {"bundle": bundle}


@dataclass
class Asked:
    wants: list[Want] = field(default_factory=list)
    # The extensions that were given as files, as they were written.
    manifests: dict[str, Object] = field(default_factory=dict)
    # Those that are there for another's sake. As on the cluster, they choose last.
    yielding: set[str] = field(default_factory=set)


def onto_cluster(request: Request, asked: Asked, facts: Facts) -> Request:
    """What is asked takes the place of the extension of that name, or of the one that has that package."""
    wants = {want.key: want for want in request.wants}
    for want in asked.wants:
        same = [w for w in request.wants if w.package == want.package and w.components != "Controller"]
        if want.key not in asked.manifests and len(same) == 1 and not want.name:
            want = replace(same[0], channels=want.channels or same[0].channels, version=want.version)
        wants[want.key] = want
    given = {"kube_version": facts.kube_version, "platforms": facts.platforms}
    changed = replace(request.facts, **{key: value for key, value in given.items() if value})
    return replace(request, wants=tuple(wants.values()), facts=changed)


def in_full(request: Request) -> Request:
    """A plan shows the whole step, with the dependencies and approvals that the cluster would wait for."""
    return replace(request, wants=tuple(replace(w, add_dependencies=True, approved=None) for w in request.wants))


def on_default_channel(want: Want, request: Request, snapshots: Snapshots) -> Want:
    """The channel that a command writes when the user names none. In a manifest, none means all, previews included.

    The catalogs of the highest priority that offer what is wanted decide. If they disagree, the resolver says so.
    """
    if want.channels:
        return want
    loaded = sorted(
        (ref for ref in request.catalogs if ref.snapshot and selects(want, ref)), key=lambda ref: -ref.priority
    )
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
