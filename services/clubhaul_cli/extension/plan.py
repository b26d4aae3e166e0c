"""What the resolver would do next, and why."""

import re
from pathlib import Path
import typer
from clubhaul.documents import dump_yaml
from clubhaul.errors import InputError
from clubhaul.resolve import Facts
from clubhaul.resolve.fit import Cluster
from clubhaul.resolve.support import kubernetes_of
from clubhaul_cli.connect.context_options import several_contexts
from clubhaul.install.plan import Outcome, path_of, work_out
from clubhaul_cli.output import Form, note, say, say_json, say_table
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from msgspec.structs import replace
from clubhaul.documents import Document, Object
from clubhaul.errors import InputError
from clubhaul.local.catalogs import blame_unread_files, load_catalog
from clubhaul.resolve import Facts, Request, Snapshots, Want, offline, parse_want
from clubhaul.resolve.decide import distinct_wants
from clubhaul.versions import parse_range
from clubhaul_cli.manifest_files import SUFFIXES, read_resources
from clubhaul_cli.output import TERMINAL, note
from clubhaul.install.plan import Asked, in_full, onto_cluster
import asyncio
from clubhaul.api import ClusterExtension
from clubhaul.cluster.inventory import Inventory
from clubhaul.documents import Object
from clubhaul.documents.text import one_line
from clubhaul.kube import KubeError
from clubhaul.resolve import Facts
from clubhaul_cli.connect.cluster import open_kube, system_namespace
from clubhaul_cli.connect.contexts import read_contexts, say_side_by_side
from clubhaul_cli.extension.cluster_state import read_state
from clubhaul.install.plan import Asked, onto_cluster
from clubhaul.install.plan import Outcome, work_out
from clubhaul_cli.output import note, say, say_json

if TYPE_CHECKING:
    from clubhaul.api import ClusterExtension
# Each cluster's catalogs are fetched too.
_SECONDS = 60


def plan(
    wants: list[str] | None,
    *,
    catalog: list[str] | None,
    priority: list[int] | None,
    file: list[Path] | None,
    installed: list[str] | None,
    kube_version: str | None,
    platform: list[str] | None,
    namespace: str,
    output: Form,
    openshift_version: str | None = None,
) -> None:
    asked, contexts = read_asked(wants or (), file or (), namespace), several_contexts().names
    if odd := [name for name in platform or () if not re.fullmatch(r"\w+/\w+", name)]:
        raise InputError(f"--platform {odd[0]} is not OS/ARCH. Write it like linux/arm64.")
    if kube_version and openshift_version:
        raise InputError("Give --kube-version or --openshift-version. Each tells the other.")
    if contexts and (catalog or output is Form.yaml):
        raise InputError(f"{'--catalog' if catalog else '-o yaml'} cannot go with several contexts. Leave one out.")
    kube_version = kubernetes_of(openshift_version) if openshift_version else kube_version
    facts = Cluster(Facts(kube_version, platforms=tuple(platform or ()))).facts
    if catalog:
        if not asked.wants and not installed:
            raise InputError("There is nothing to plan. Name a WANT, like etcd/stable@1.x, or a file.")
        request, snapshots = from_files(catalog, priority or (), asked, read_installed(installed or ()), facts)
        outcome = work_out(request, snapshots, asked.manifests, {} if kube_version else None)
    elif installed or priority:
        raise InputError("--installed and --priority go with --catalog. Without it, the cluster says both.")
    else:
        import asyncio


        if contexts:
            raise typer.Exit(0 if compare_plans(contexts, asked, facts, as_json=output is Form.json) else 1)
        outcome = asyncio.run(plan_on_cluster(asked, facts))
    _show(outcome, output)
    raise typer.Exit(0 if outcome.ok else 1)




def _show(outcome: Outcome, output: Form) -> None:
    decision = outcome.decision
    if output is Form.json:
        say_json(outcome.to_object())
    elif output is Form.yaml:
        from clubhaul.install.manifests import manifests_for

        note(outcome.explain())
        if decision.ok:
            say(dump_yaml(manifests_for(decision, outcome.request, outcome.snapshots, outcome.written)).rstrip("\n"))
    elif decision.choices:
        rows = [(choice.name, choice.action, choice.catalog or "-", path_of(choice)) for choice in decision.choices]
        say_table(("NAME", "ACTION", "CATALOG", "VERSION"), rows)
        say(f"\n{outcome.explain()}")
    else:
        say("Nothing is wanted or installed.")




def read_asked(arguments: Sequence[str], files: Sequence[Path], namespace: str) -> Asked:
    """An argument that names a YAML or JSON file is read like one of `files`."""
    asked = Asked()
    named = [a for a in arguments if a.lower().endswith(SUFFIXES) or (a.startswith((".", "/")) and Path(a).exists())]
    for path in (*files, *map(Path, named)):
        if not (found := list(read_resources(path, ["ClusterExtension"]))):
            raise InputError(f"{path} holds no ClusterExtension. Name a file that does, or a WANT.")
        for document in found:
            _add(asked, document, document.value)
    wants = [parse_want(text) for text in arguments if text not in named]
    # Every extension has a namespace, and without one the resolver would not judge install modes.
    asked.wants += [replace(want, namespace=namespace or want.key.replace(".", "-")) for want in wants]
    asked.wants.sort(key=lambda want: want.name in asked.yielding)
    asked.wants = distinct_wants(asked.wants)
    return asked




def _add(asked: Asked, document: Document, obj: Object) -> None:
    from clubhaul.api.resolution import REQUIRED_BY_ANNOTATION
    from clubhaul.cluster.request import want_of

    extension = _extension(document, obj)
    if extension.spec.source.catalog is None:
        note(f"{document.where}: {extension.name} names no catalog package, so it is left out of the plan.")
        return
    if asked.manifests.setdefault(extension.name, obj) != obj:
        raise InputError(f"{document.where}: there is another ClusterExtension {extension.name}. Rename or remove one.")
    try:
        parse_range(extension.spec.source.catalog.version or "")
    except InputError as error:
        raise InputError(f"{document.at('spec', 'source', 'catalog', 'version')}: {error}") from None
    asked.wants.append(want_of(extension, {}))
    if REQUIRED_BY_ANNOTATION in extension.metadata.annotations:
        asked.yielding.add(extension.name)




def _extension(document: Document, obj: Object) -> "ClusterExtension":
    from pydantic import ValidationError

    from clubhaul.api import ClusterExtension

    def at(*keys: str) -> object:
        value: object = obj
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    document.keep_text(at("metadata"), "name")
    document.keep_text(at("spec"), "namespace")
    document.keep_text(at("spec", "approval"), "approved")
    document.keep_text(at("spec", "approval", "override"), "version")
    document.keep_text(at("spec", "rollback"), "to")
    document.keep_text(at("spec", "rollback", "avoid"))
    document.keep_text(at("spec", "source", "catalog"), "packageName", "version")
    for texts in (("channels",), ("selector", "matchLabels")):
        document.keep_text(at("spec", "source", "catalog", *texts))
    document.keep_text(at("metadata", "annotations"))
    metadata = {"name": at("metadata", "name"), "annotations": at("metadata", "annotations") or {}}
    try:
        return ClusterExtension.model_validate({"metadata": metadata, "spec": obj.get("spec")})
    except ValidationError as error:
        fault = error.errors()[0]
        where, name = document.at(*fault["loc"]), ".".join(map(str, fault["loc"]))
        raise InputError(f"{where}: {name}: {fault['msg']}. Correct it.") from None




def read_installed(pairs: Sequence[str]) -> dict[str, str]:
    installed: dict[str, str] = {}
    for pair in pairs:
        package, _, version = (side.strip() for side in pair.partition("="))
        if not package or not version:
            raise InputError(f"--installed {pair} is not PKG=VERSION. Write it like my-operator=1.2.3.")
        if installed.setdefault(package, version) != version:
            raise InputError(f"--installed gives two versions of {package}. Keep one.")
    return installed




def from_files(
    sources: Sequence[str], priorities: Sequence[int], asked: Asked, installed: Mapping[str, str], facts: Facts
) -> tuple[Request, Snapshots]:
    if priorities and len(priorities) != len(sources):
        raise InputError("Give one --priority for each --catalog, in the same order, or none.")
    ranked = zip(sources, priorities or [0] * len(sources), strict=True)
    catalogs = [load_catalog(source, TERMINAL, priority) for source, priority in ranked]
    blame_unread_files(catalogs, (want.package for want in asked.wants))
    return offline(catalogs, asked.wants, installed, facts)




async def plan_on_cluster(asked: Asked, facts: Facts) -> Outcome:
    state = await read_state()
    applied = await _applied_apis(list(state.extensions)) if facts.kube_version else None
    written = {name: _as_written(extension) for name, extension in state.extensions.items()} | asked.manifests
    request = onto_cluster(state.request, asked, facts)
    return work_out(request, state.snapshots, written, applied, state.request.facts.kube_version)




def compare_plans(names: tuple[str, ...], asked: Asked, facts: Facts, *, as_json: bool) -> bool:
    """Whether every cluster was read and can do it."""
    answers = asyncio.run(read_contexts(names, lambda: plan_on_cluster(asked, facts), _SECONDS))
    if as_json:
        say_json(answers.to_object(Outcome.to_object))
    else:
        say_side_by_side("NAME", answers, Outcome.cells)
        lines = [one_line(f"{name}: {line}") for name, found in answers.read.items() for line in found.troubles()]
        if lines:
            say("\n".join(["", *lines]))
        answers.note_failures()
    return not answers.failed and all(outcome.ok for outcome in answers.read.values())




async def _applied_apis(names: list[str]) -> dict[str, set[str]]:
    applied, namespace = {}, system_namespace()
    async with open_kube() as kube:
        for name in names:
            try:
                inventory = await Inventory.load(kube, namespace, name)
            except KubeError as error:
                if error.status != 403:
                    raise
                note(
                    f"warning: The APIs of installed objects are not checked: you may not read Secrets in {namespace}."
                )
                break
            applied[name] = {f"{ref.api_version} {ref.kind}" for ref in inventory.refs}
    return applied




def _as_written(extension: ClusterExtension) -> Object:
    annotations = {k: v for k, v in extension.metadata.annotations.items() if not k.startswith("kubectl.")}
    spec = extension.spec.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    return {"metadata": {"labels": extension.metadata.labels, "annotations": annotations}, "spec": spec}


