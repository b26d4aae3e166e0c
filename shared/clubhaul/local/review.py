"""What a change to a folder of manifests would do, on a cluster that runs all that the folder held before."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from clubhaul.api import ClusterExtension
from clubhaul.api.extension_policy import selecting, with_dependents
from clubhaul.api.model import now
from clubhaul.api.rollout import Changes
from clubhaul.catalog import Bundle as Release
from clubhaul.cluster.policies import Policies
from clubhaul.content import Folder
from clubhaul.curate import Rules, Running
from clubhaul.documents import Document, Object, at
from clubhaul.documents.keys import Shape, Stray, shape_of, stray_keys
from clubhaul.documents.text import one_line
from clubhaul.errors import ClubhaulError, ConfigError, InputError
from clubhaul.install.course import Course, course_of, unheld
from clubhaul.install.diff import changes_along, changes_between
from clubhaul.install.manifests import as_extension, catalog_source
from clubhaul.local.cluster_catalogs import Downloads
from clubhaul.local.manifest_folder import Manifests, Prospect
from clubhaul.render.formats import HELM, REGISTRY, format_of
from clubhaul.render.registry.config import Config
from clubhaul.render.values import read_mapping
from clubhaul.resolve import Choice, Installed, Request, decide
from clubhaul.resolve.causes import narrate

_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
_IMMUTABLE = (("namespace",), ("source", "catalog", "packageName"), ("install", "releaseName"))


@dataclass
class Review:
    name: str
    # It starts with what runs, and is empty at the end for an extension that is uninstalled.
    versions: list[str]
    changes: Changes | None = None
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def review(before: Manifests, after: Manifests, downloads: Downloads, given: Mapping[str, Path]) -> list[Review]:
    """Of each extension that changes or has a problem. `given` catalogs take the place of those that are named."""
    try:
        base = Prospect(before, downloads, given, Rules())
    except ClubhaulError as error:
        downloads.reporter.warn(f"What runs is looked up in the catalogs of --head. {error}")
        before.catalogs = after.catalogs
        base = Prospect(before, downloads, given, Rules())
    # What the folder needs and does not name has come from somewhere else.
    ran = course_of(unheld(base.request, add_dependencies=True, rollback=None), base.snapshots).request
    rollbacks = {want.key: want.rollback for want in base.request.wants}
    wants = [replace(want, rollback=rollbacks.get(want.key)) for want in ran.wants]
    ran = course_of(replace(ran, wants=tuple(wants)), base.snapshots).request
    running = {item.name: item for item in ran.installed}
    rules = Rules(installed=tuple(Running(i.bundle.package, i.bundle.version) for i in ran.installed if i.catalog))
    head = Prospect(after, downloads, given, rules)
    staying = tuple(item for name, item in running.items() if name in after.extensions or name not in before.extensions)
    others = tuple(want for want in ran.wants if want.key not in before.extensions | after.extensions)
    wants = sorted(head.request.wants + others, key=lambda want: want.key not in running)
    request = replace(head.request, wants=tuple(wants), installed=staying)
    comparison = _Comparison(base, head, running, request, course_of(unheld(request), head.snapshots))
    names = sorted({*after.extensions, *comparison.course.hops, *(before.extensions.keys() & running.keys())})
    return list(filter(None, map(comparison.review, names)))


@dataclass
class _Comparison:
    base: Prospect
    head: Prospect
    running: dict[str, Installed]
    request: Request
    course: Course

    def review(self, name: str) -> Review | None:
        running, hops = self.running.get(name), self.course.hops.get(name, [])
        old, new = self.base.manifests.extensions.get(name), self.head.manifests.extensions.get(name)
        found = Review(name, [_version(running.bundle) if running else "", *(_version(hop.bundle) for hop in hops)])
        if old and running and not new:
            found.changes = changes_between(self._before(old, running, found), [])
            found.versions.append("")
            found.notes.append("It is uninstalled, if its extension is pruned. What holds data stays by default.")
            return found
        if not new:
            old = new = self._dependency(name)
            found.notes += [] if running else [f"It is added for {', '.join(hops[0].wanted_by)}."]
        found.problems += [*self._refusals(name), *self._immutable(name)]
        same = old and old.spec == new.spec and self.base.values(old) == self.head.values(new) if not hops else False
        if not found.problems and not same and (hops or running):
            self._compare(old, new, found)
            found.notes += self._waits(new) if hops else []
        return found if found.problems or found.changes or hops else None

    def _dependency(self, name: str) -> ClusterExtension:
        want = next(want for want in self.course.request.wants if want.key == name)
        spec = {"namespace": want.namespace or name, "source": catalog_source(want)}
        return as_extension({"metadata": {"name": name}, "spec": spec})

    def _at(self, name: str, *steps: str | int) -> str:
        return document.at("spec", *steps) if (document := self.head.manifests.documents.get(name)) else name

    def _refusals(self, name: str) -> Iterator[str]:
        choice = self.course.decision.choice(name)
        where = self._at(name, "source", "catalog", "version")
        if choice and (choice.action == "refuse" or choice.missing):
            yield f"{where}: {one_line(choice.explain()) if choice.missing else choice.reason}"
        elif choice and (lacks := [cause for cause in choice.warnings if cause.kind != "unmatched-approval"]):
            yield f"{where}: {narrate(lacks)}"

    def _immutable(self, name: str) -> Iterator[str]:
        old, new = (side.manifests.documents.get(name) for side in (self.base, self.head))
        if not (old and new and name in self.running):
            return
        for steps in _IMMUTABLE:
            unset = name if steps[0] == "install" else None
            was, now_is = (at(document.value, "spec", *steps) or unset for document in (old, new))
            if was and now_is and was != now_is:
                yield f"{self._at(name, *steps)}: {steps[-1]} cannot be changed from {was}. Make another extension."

    def _before(self, old: ClusterExtension, running: Installed, found: Review) -> list[Object]:
        try:
            return self.base.render(old, running.bundle, running.catalog).patched.objects
        except InputError as error:
            # This may be the very change that mends it.
            found.notes.append(f"All of it is shown as new, since --base does not render: {error}")
            return []

    def _compare(self, old: ClusterExtension | None, new: ClusterExtension, found: Review) -> None:
        running = self.running.get(found.name)
        steps = [(hop.bundle, hop.catalog) for hop in self.course.hops.get(found.name, ()) if hop.bundle]
        steps = steps or [(item.bundle, item.catalog) for item in filter(None, [running])]
        before = self._before(old, running, found) if old and running else []
        try:
            whole = self.head.values(new) is not None
        except ConfigError as error:
            found.problems.append(f"{self._at(found.name, 'config', 'valuesFrom')}: {error}")
            return
        found.notes += [] if whole else ["It is rendered without config.valuesFrom, which the folder does not hold."]
        renderings = []
        for release, catalog in steps:
            try:
                renderings.append(self.head.render(new, release, catalog))
            except InputError as error:
                faults = self._located(error, found.name, self.head.files(release, catalog))
                (found.problems if whole else found.notes).extend(faults)
                return
        files, last = renderings[-1]
        found.changes = changes_along(before, [each.patched.objects for each in renderings], last.report)
        if running and not self.course.hops.get(found.name) and before == last.objects:
            found.changes = None
        for line in last.unmatched:
            found.problems.append(f"{self._at(found.name, *_field_in(line))}: {line}. Correct or remove it.")
        if format_of(files) == HELM:
            found.problems += map(str, _misspelt_values(self._inline(found.name), files, last.objects))

    def _inline(self, name: str) -> Document | None:
        with suppress(KeyError, TypeError):
            return self.head.manifests.documents[name].part("spec", "config", "inline")
        return None

    def _located(self, error: InputError, name: str, files: Folder) -> list[str]:
        inline = self._inline(name) if format_of(files) == REGISTRY else None
        strays = stray_keys(inline, shape_of(msgspec.json.schema(Config)) or {}) if inline else []
        return list(map(str, strays)) or [f"{self._at(name, *_field_in(str(error)))}: {error}"]

    def _waits(self, extension: ClusterExtension) -> Iterator[str]:
        """Only a cluster knows since when it has seen a release, so its age is told and not judged."""
        name, manifests = extension.name, self.head.manifests
        known = {w.key: manifests.extensions.get(w.key) or self._dependency(w.key) for w in self.request.wants}
        policies = Policies(manifests.policies.values(), lambda release: _LONG_AGO, now())
        request = policies.onto(self.request, self.head.snapshots, known, manifests.bundles)
        if hop := next((hop for hop in self.course.hops[name] if self._needs_approval(hop, request)), None):
            yield f"{_version(hop.bundle)} waits for approval."
        if extension.spec.paused:
            yield "It is paused, so nothing moves until it is resumed."
        urgent = extension.spec.approval.override
        applying = selecting(policies.policies, with_dependents(extension, manifests.extensions))
        for policy in applying if name in self.running else ():
            spec, said = policy.spec, f"The ExtensionPolicy {policy.name}"
            holds = [f"a freeze from {f.from_:%F} until {f.until:%F}" for f in spec.freezes if f.until > policies.now]
            holds += [f"windows ({'; '.join(f'{w.start} for {w.duration}' for w in spec.windows)})"] * bool(
                spec.windows
            )
            holds += [f"a minimum age of {spec.minimum_age}"] * bool(spec.minimum_age)
            if holds:
                yield f"{said} has {' and '.join(holds)}{', which this overrides' if urgent else ''}."

    def _needs_approval(self, hop: Choice, request: Request) -> bool:
        """Whether the resolver, at the hop before, would not go on by itself."""
        hops = self.course.hops[hop.name]
        installed = {item.name: item for item in self.course.request.installed if item.name != hop.name}
        if (place := hops.index(hop)) and (last := hops[place - 1]).bundle:
            installed[hop.name] = Installed(hop.name, last.bundle, last.catalog)
        elif hop.name in self.running:
            installed[hop.name] = self.running[hop.name]
        wants = tuple(replace(want, paused=False) for want in request.wants)
        choice = decide(replace(request, wants=wants, installed=tuple(installed.values())), self.head.snapshots)
        return bool((own := choice.choice(hop.name)) and not own.approved)


def _field_in(message: str) -> list[str | int]:
    """The deepest field of a spec that a message names."""
    found = max(re.findall(r"\b(?:config|install)(?:\.\w+|\[\d+\])+", message), key=len, default="source")
    return [int(step) if step.isdigit() else step for step in re.findall(r"\w+", found)]


def _version(release: Release | None) -> str:
    return (release.version or release.name) if release else ""


def _misspelt_values(inline: Document | None, files: Folder, objects: Sequence[Object]) -> Iterator[Stray]:
    """Helm takes any key. One that is nearly a key of values.yaml, and shows nowhere, is a slip."""

    def shape(values: object) -> Shape | None:
        return {key: shape(value) for key, value in values.items()} if isinstance(values, dict) and values else None

    strays = (
        [s for s in stray_keys(inline, shape(read_mapping(files, "values.yaml")) or {}) if s.meant] if inline else []
    )
    texts = [msgspec.json.encode(objects), *files.values()] if strays else []
    return (s for s in strays if not any(re.search(rb"\b%b\b" % re.escape(s.key.encode()), text) for text in texts))
