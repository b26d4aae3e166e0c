"""A bundle's content, read once for all the checks that look into it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from clubhaul.content import Files, pack
from clubhaul.documents import Document, Object
from clubhaul.documents.document import Steps
from clubhaul.errors import InputError
from clubhaul.install.pod_needs import Need, pod_needs
from clubhaul.release.bundle_checks import check_annotations, check_registry_bundle, document_of, found_at
from clubhaul.release.findings import Finding, Level, finding_of
from clubhaul.render import Options, render_files
from clubhaul.render.chart import Helm
from clubhaul.render.formats import REGISTRY, check_files, format_of, open_bundle
from clubhaul.render.registry.bundle import RegistryBundle, read_registry_bundle, shapes_checked
from clubhaul.render.registry.objects import render_registry
from clubhaul.reporter import Reporter

# Stand-ins for where it is installed, and for another namespace that it watches.
NAMESPACE, WATCHED = "operators", "watched"


def least_config(install_modes: Collection[str] | None) -> Object:
    """What an operator needs to be told if it can only watch other namespaces."""
    if not install_modes or {"AllNamespaces", "OwnNamespace"} & set(install_modes):
        return {}
    return (
        {"watchNamespace": WATCHED} if "SingleNamespace" in install_modes else {"watchNamespaces": [WATCHED, "default"]}
    )


@dataclass
class Content:
    files: Files
    config: Object | None = None
    helm: Helm | None = None

    @cached_property
    def registry(self) -> RegistryBundle | None:
        return read_registry_bundle(self.files) if format_of(self.files) == REGISTRY else None

    @cached_property
    def objects(self) -> list[Object]:
        if self.registry is None:
            return render_files(self.files, Options(NAMESPACE, self.config or {}), helm=self.helm)
        return self._render(least_config(self.registry.install_modes) if self.config is None else self.config)

    def _render(self, config: Object) -> list[Object]:
        assert self.registry
        return render_registry(
            self.registry, Options(NAMESPACE, config, own_namespace_permissions=True, api_services=True)
        )

    @property
    def install_modes(self) -> Collection[str]:
        return self.registry.install_modes if self.registry else ()

    def watching(self, namespace: str) -> list[Object]:
        return self._render({"watchNamespace": namespace})

    @cached_property
    def needs(self) -> list[Need]:
        return pod_needs(self.objects)

    @cached_property
    def csv(self) -> Document:
        if self.registry is None:
            return Document({}, min(self.files), 1)
        source, csv = self.registry.csv_source, self.registry.csv
        return document_of({source: self.files[source]}, csv["kind"], csv["metadata"]["name"])

    def rendered(self) -> "Content":
        """Raise now if it cannot be rendered."""
        _ = self.objects
        return self

    def faults(self) -> Iterator[Finding]:
        yield from check_annotations(self.files)
        if self.registry:
            with shapes_checked(self.registry.csv_source):
                yield from check_registry_bundle(self.files, self.registry, self.csv)

    def finding_for(self, need: Need, level: Level) -> Finding:
        kind, _, name = need.workloads[0].partition(" ")
        names = [entry.name for entry in self.registry.spec.install.spec.deployments] if self.registry else []
        steps: Steps = ()
        if kind == "Deployment" and name in names:
            document, steps = self.csv, ("spec", "install", "spec", "deployments", names.index(name))
        else:
            document = document_of(self.files, kind, name)
        message, _, fix = need.message.partition(". ")
        return found_at(document, steps, "pods", level, f"{message}.", fix)


def validate_bundle(
    root: Path, config: Object | None, helm: Helm, reporter: Reporter, *, authored: bool
) -> tuple[list[Finding], Object]:
    """Its findings, with files named from `root`, and what it is."""
    found: list[Finding] = []
    summary: Object = {}
    try:
        files = open_bundle(root, authored=authored)
        found += check_annotations(files)
        format_, facts = check_files(files)
        content = Content(files, config, helm)
        found += content.faults()
        if not any(finding.level == "error" for finding in found):
            found += [content.finding_for(need, "warning") for need in content.needs]
        if config is None and least_config(facts.install_modes):
            reporter.note("note: it needs configuration, since it can only watch other namespaces. Set watchNamespace.")
    except InputError as error:
        found.append(finding_of("invalid", "error", str(error), "", 0))
    else:
        summary = {"format": format_, "digest": pack(files.root, files, None)}
        summary |= {"package": facts.package, "version": facts.version} if facts.package else {}
    if not (root / "manifests").exists():
        # One wrapping folder is looked through.
        found = [replace(f, file=_within(root, f.file)) for f in found]
    return list(dict.fromkeys(found)), summary


def _within(root: Path, file: str) -> str:
    return next((f"{inner.name}/{file}" for inner in root.iterdir() if file and (inner / file).exists()), file)
