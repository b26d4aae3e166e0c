"""What `plan` decides on, from arguments and files or from the cluster, and how it is shown.

A plan on catalog files loads nothing that only a cluster needs.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from clubhaul.documents import Document, Object, dump_yaml
from clubhaul.documents.text import one_line
from clubhaul.errors import InputError
from clubhaul.install.plan import Asked, Plan, make_plan, onto_cluster, path_of
from clubhaul.local.catalogs import blame_unread_files, load_catalog
from clubhaul.resolve import Facts, Request, Snapshots, offline, parse_want
from clubhaul.resolve.decide import distinct_wants
from clubhaul_cli.arguments import split_installed
from clubhaul_cli.manifest_files import SUFFIXES, as_resource, read_resources
from clubhaul_cli.output import TERMINAL, Form, note, say, say_json, say_table

if TYPE_CHECKING:
    from clubhaul.api import ClusterExtension
# Each cluster's catalogs are fetched too.
_SECONDS = 60


def show_plan(plan: Plan, output: Form) -> None:
    decision = plan.decision
    if output is Form.json:
        say_json(plan.to_object())
    elif output is Form.yaml:
        from clubhaul.install.manifests import manifests_for

        note(plan.explain())
        if decision.ok:
            say(dump_yaml(manifests_for(decision, plan.request, plan.snapshots, plan.written)).rstrip("\n"))
    elif decision.choices:
        rows = [(choice.name, choice.action, choice.catalog or "-", path_of(choice)) for choice in decision.choices]
        say_table(("NAME", "ACTION", "CATALOG", "VERSION"), rows)
        say(f"\n{plan.explain()}")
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
    from clubhaul.api import ClusterExtension
    from clubhaul.api.resolution import REQUIRED_BY_ANNOTATION
    from clubhaul.cluster.request import want_of

    extension = as_resource(document, ClusterExtension)
    if extension.spec.source.catalog is None:
        note(f"{document.where}: {extension.name} names no catalog package, so it is left out of the plan.")
        return
    if asked.manifests.setdefault(extension.name, obj) != obj:
        raise InputError(f"{document.where}: there is another ClusterExtension {extension.name}. Rename or remove one.")
    asked.wants.append(want_of(extension, {}))
    if REQUIRED_BY_ANNOTATION in extension.metadata.annotations:
        asked.yielding.add(extension.name)


def read_installed(pairs: Sequence[str]) -> dict[str, str]:
    installed: dict[str, str] = {}
    for package, version in map(split_installed, pairs):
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


async def plan_on_cluster(asked: Asked, facts: Facts) -> Plan:
    from clubhaul.cluster.inventory import applied_apis
    from clubhaul_cli.connect.cluster import open_kube, system_namespace
    from clubhaul_cli.extension.cluster_state import read_cluster_state

    state, applied = await read_cluster_state(), None
    if facts.kube_version:
        async with open_kube() as kube:
            applied = await applied_apis(kube, system_namespace(), state.extensions, TERMINAL)
    written = {name: _as_written(extension) for name, extension in state.extensions.items()} | asked.manifests
    request = onto_cluster(state.request, asked, facts)
    return make_plan(request, state.snapshots, written, applied, state.request.facts.kube_version)


async def compare_plans(names: tuple[str, ...], asked: Asked, facts: Facts, *, as_json: bool) -> bool:
    """Whether every cluster was read and can do it."""
    from clubhaul_cli.connect.contexts import read_contexts, say_side_by_side

    answers = await read_contexts(names, lambda: plan_on_cluster(asked, facts), _SECONDS)
    if as_json:
        say_json(answers.to_object(Plan.to_object))
    else:
        say_side_by_side("NAME", answers, Plan.cells)
        lines = [one_line(f"{name}: {line}") for name, found in answers.read.items() for line in found.problems()]
        if lines:
            say("\n".join(["", *lines]))
        answers.note_failures()
    return not answers.failed and all(plan.ok for plan in answers.read.values())


def _as_written(extension: "ClusterExtension") -> Object:
    annotations = {k: v for k, v in extension.metadata.annotations.items() if not k.startswith("kubectl.")}
    spec = extension.spec.as_written()
    return {"metadata": {"labels": extension.metadata.labels, "annotations": annotations}, "spec": spec}
