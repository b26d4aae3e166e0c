"""`plan` on a cluster, or on several side by side."""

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
from clubhaul_cli.extension.plan_inputs import Asked, onto_cluster
from clubhaul_cli.extension.plan_outcome import Outcome, work_out
from clubhaul_cli.output import note, say, say_json

# Each cluster's catalogs are fetched too.
_SECONDS = 60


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
