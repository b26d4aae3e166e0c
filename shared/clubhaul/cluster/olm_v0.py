"""Read OLM v0's objects from a cluster that may not have its APIs, ask the applier for takeovers, and follow them."""

from dataclasses import dataclass, field

from clubhaul.api import ClusterExtension
from clubhaul.api.names import api
from clubhaul.api.state import progress_message
from clubhaul.documents import Object, at
from clubhaul.documents.text import did_you_mean
from clubhaul.errors import InputError
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.kube.wait import wait_for
from clubhaul.olm_v0 import marks
from clubhaul.olm_v0.convert import KINDS, Cluster, convert
from clubhaul.olm_v0.marks import CSVS, ORIGINALS, key_of
from clubhaul.reporter import Reporter
from clubhaul.takeover.marks import ADOPTED_FROM, ADOPTING, Source


async def items_if_served(kube: Kube, kind: tuple[str, str]) -> list[Object]:
    try:
        return await kube.items(Ref(*kind), labels=ORIGINALS if kind == CSVS else "")
    except KubeError as error:
        if error.status != 404:
            raise
        return []


async def read_cluster(kube: Kube) -> Cluster:
    kinds = KINDS | {"catalogs": api().catalog[:2], "extensions": api().extension[:2]}
    return Cluster(**{part: await items_if_served(kube, kind) for part, kind in kinds.items()})


@dataclass
class Plan:
    resources: list[Object] = field(default_factory=list)
    # By Subscription: its extension once it is taken over, or why it is not.
    adopted: dict[str, str] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)


async def adopt(kube: Kube, names: list[str], namespace: str, seconds: float | None, reporter: Reporter) -> Plan:
    """Without `seconds`, nothing is written."""
    cluster, plan = await read_cluster(kube), Plan()
    present = {key_of(subscription): subscription for subscription in cluster.subscriptions}
    chosen = _choose(names, namespace, cluster, reporter)
    for key in chosen:
        if key not in present:
            if seconds is None:
                reporter.note(f"{key}: it has already been handed to an extension.")
            continue
        try:
            conversion = convert(present[key], cluster)
        except InputError as error:
            plan.problems[key] = str(error)
            continue
        for line in conversion.notes:
            reporter.note(f"{key}: {line}")
        if conversion.catalog:
            cluster.catalogs.append(conversion.catalog)
            plan.resources.append(conversion.catalog)
        cluster.extensions.append(conversion.extension)
        plan.resources.append(conversion.extension)
        if seconds is not None:
            if conversion.catalog:
                await kube.create(conversion.catalog)
            asked = {marks.ADOPT: "true", marks.PROBLEM: None}
            await kube.patch(Ref.of(present[key]), {"metadata": {"annotations": asked}})
    if seconds is not None:
        await _follow(kube, [key for key in chosen if key not in plan.problems], plan, seconds, reporter)
    return plan


def _choose(names: list[str], namespace: str, cluster: Cluster, reporter: Reporter) -> list[str]:
    present = {key_of(subscription): subscription for subscription in cluster.subscriptions}
    # A takeover that is under way or done has no Subscription any more, and may still be asked about.
    sources = (Source.of(extension["metadata"].get("annotations") or {}) for extension in cluster.extensions)
    gone = {source.key for source in sources if source.key and source.origin == "OLM v0"}
    known = sorted(key for key in {*present, *gone} if not namespace or key.startswith(f"{namespace}/"))
    where = f"in {namespace}" if namespace else "in this cluster"
    if not names:
        chosen = [key for key in known if key in present and marks.opted_in(present[key], by_default=True)]
        if not chosen:
            reporter.note(f"There is no Subscription to take over {where}.")
        return chosen
    chosen = []
    for name in names:
        found = [key for key in known if name in (key, key.partition("/")[2])]
        if not found:
            close = did_you_mean(name, known if "/" in name else (key.partition("/")[2] for key in known))
            raise InputError(f"There is no Subscription {name} {where}.{close} `clubhaul adopt` prints them all.")
        if found[1:]:
            raise InputError(f"Several Subscriptions are named {name}. Name one of {', '.join(found)}.")
        chosen += found
    return list(dict.fromkeys(chosen))


async def _follow(kube: Kube, keys: list[str], plan: Plan, seconds: float, reporter: Reporter) -> None:
    states = dict.fromkeys(keys, "")

    async def are_adopted() -> bool:
        extensions = {e.metadata.annotations.get(ADOPTED_FROM): e for e in await kube.read_all(ClusterExtension)}
        for key, before in list(states.items()):
            extension = extensions.get(key)
            if extension and extension.status.install and ADOPTING not in extension.metadata.annotations:
                plan.adopted[key] = extension.name
                del states[key]
            elif (state := await _state(kube, key, extension)) != before:
                states[key] = state
                reporter.note(f"{key}: {state}")
        return not states

    await wait_for(are_adopted, seconds=seconds)
    plan.problems |= {key: f"{state} The applier keeps trying." for key, state in states.items()}


async def _state(kube: Kube, key: str, extension: ClusterExtension | None) -> str:
    namespace, _, name = key.partition("/")
    subscription = await kube.get(Ref(*marks.SUBSCRIPTIONS, name, namespace), metadata_only=True)
    if problem := at(subscription, "metadata", "annotations", marks.PROBLEM):
        return str(problem)
    if extension and extension.status.install:
        return "Deleting the roles and webhooks that OLM v0 generated."
    return (extension and progress_message(extension.status)) or "Waiting for the applier."
