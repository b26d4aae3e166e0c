"""The checks that need only the API server."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from datetime import UTC, datetime
from typing import Literal

import msgspec

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension, state
from clubhaul.api.admission import policies
from clubhaul.api.catalog import CatalogSource, Origin
from clubhaul.api.definitions import definitions
from clubhaul.api.names import CONTEXT
from clubhaul.api.source import Source
from clubhaul.api.source_policy import SourcePolicy, Trust
from clubhaul.documents import Object
from clubhaul.kube import Kube, Ref
from clubhaul.runtime.liveness import read_leases, read_services
from clubhaul.sources.cosign import policy_fault

_OLDEST = (1, 30)
_DECISION_SECONDS = 60
_INSTALL = "Install or upgrade the chart. If it is in another namespace, set CLUBHAUL_SYSTEM_NAMESPACE."
_BESIDE_OLM = "OLM v1 has those names. To run beside it, install the chart with the value api: Own."


class Finding(msgspec.Struct):
    check: str
    # Only a fault makes the exit code 1.
    state: Literal["ok", "warning", "fault"]
    message: str
    mend: str = ""


async def kubernetes(kube: Kube) -> AsyncIterator[Finding]:
    version = await kube.call("GET", "/version")
    await kube.find_api()
    if (int(version["major"]), int(version["minor"].rstrip("+"))) < _OLDEST:
        yield Finding("kubernetes", "fault", f"{version['gitVersion']} is older than 1.30.", "Upgrade the cluster.")
    else:
        yield Finding("kubernetes", "ok", version["gitVersion"])


async def crds(kube: Kube) -> AsyncIterator[Finding]:
    ours = {crd["metadata"]["name"]: crd for crd in definitions()}
    found = {name: there for name, crd in ours.items() if (there := await kube.get(Ref.of(crd)))}
    owners = {name: crd["metadata"].get("labels", {}).get("app.kubernetes.io/part-of") for name, crd in found.items()}
    if foreign := [name for name, owner in owners.items() if owner != "clubhaul"]:
        yield Finding("crds", "fault", f"Not Clubhaul's: {', '.join(foreign)}.", _BESIDE_OLM)
    elif missing := [name for name in ours if name not in found]:
        yield Finding("crds", "fault", f"Missing: {', '.join(missing)}.", "Install the chart.")
    elif other := [name for name in ours if _schemas(ours[name]) != _schemas(found[name])]:
        mend = "Use the command line of the chart's version, or upgrade the chart."
        yield Finding("crds", "warning", f"From another version: {', '.join(other)}.", mend)
    else:
        yield Finding("crds", "ok", "Installed, and of this version.")


def _schemas(crd: Object) -> list[Object]:
    return [version["schema"] for version in crd["spec"]["versions"]]


async def admission(kube: Kube, namespace: str) -> AsyncIterator[Finding]:
    refs = [Ref.of(obj) for obj in policies(namespace) if obj["kind"].startswith("ValidatingAdmissionPolicy")]
    if missing := [str(ref) for ref in refs if not await kube.get(ref, metadata_only=True)]:
        yield Finding("admission", "fault", f"Missing: {', '.join(missing)}.", _INSTALL)
    else:
        yield Finding("admission", "ok", "The policies are in place.")


async def services(kube: Kube, namespace: str) -> AsyncIterator[Finding]:
    for service, found in (await read_leases(kube, namespace)).items():
        mend = f"Read its log: kubectl logs -n {namespace} -l 'app.kubernetes.io/component in ({service},all)'"
        if found.active:
            yield Finding(service, "ok", found.message)
        else:
            yield Finding(service, "fault", found.message, mend if found.has_lease else _INSTALL)


async def pods(kube: Kube, namespace: str) -> AsyncIterator[Finding]:
    ours = "app.kubernetes.io/name=clubhaul,app.kubernetes.io/component!=bootstrap"
    for pod in await kube.items(Ref("v1", "Pod", namespace=namespace), labels=ours, fields="status.phase!=Succeeded"):
        name, status = pod["metadata"]["name"], pod.get("status", {})
        failing = {c["type"]: c.get("message", "") for c in status.get("conditions", ()) if c["status"] != "True"}
        waiting = [w for c in status.get("containerStatuses", ()) if (w := c["state"].get("waiting"))]
        mend = f"kubectl describe pod -n {namespace} {name}"
        if "PodScheduled" in failing:
            if "PersistentVolumeClaim" in failing["PodScheduled"]:
                mend = "Give the cluster a default storage class, or set nats.persistence.storageClass."
            yield Finding("pods", "fault", f"{name} has no node: {failing['PodScheduled']}", mend)
        elif "Ready" in failing and "deletionTimestamp" not in pod["metadata"]:
            cause = f"{waiting[0].get('reason')} {waiting[0].get('message', '')}" if waiting else failing["Ready"]
            yield Finding("pods", "fault", f"{name} is not ready: {cause.strip()}", mend)


async def catalogs(kube: Kube) -> AsyncIterator[Finding]:
    found = await kube.read_all(ClusterCatalog)
    for catalog in found:
        if failure := state.failing(catalog.status):
            yield Finding("catalogs", "fault", f"{catalog.name}: {failure}", "Check its source.")
        elif state.catalog_health(catalog).state == "loading":
            yield Finding("catalogs", "warning", f"{catalog.name}: not loaded yet.", "Check its source.")
    yield Finding("catalogs", "ok", f"{sum(map(state.is_serving, found))} of {len(found)} are served.")


async def extensions(kube: Kube, namespace: str) -> AsyncIterator[Finding]:
    found = await kube.read_all(ClusterExtension)
    for extension in found:
        name, status = extension.name, extension.status
        if (waited := undecided_for(extension)) > _DECISION_SECONDS:
            message = f"{name} has had no decision for {waited:.0f} s, by this clock."
            yield Finding("resolver", "fault", message, "It is stuck, or cannot reach NATS. Read its log.")
            continue
        concerns = state.needs_attention([extension], context=CONTEXT.get())
        for concern in concerns:
            about = f"{concern.kind} at {status.install.bundle.version}" if status.install else concern.kind
            mend = "" if f"`{concern.command}`" in concern.message else concern.command
            message = f"{name}: {about}. {concern.message}"
            yield Finding("extensions", "fault" if concern.level == "fault" else "warning", message, mend)
        if not concerns and not state.is_ready(extension):
            message = f"{name}: {state.ready_message(extension)}"
            yield Finding("extensions", "warning", message, f"clubhaul explain {name}")
    ready = f"{sum(map(state.is_ready, found))} of {len(found)}"
    if found and (await read_services(kube, namespace)).doubt("applier"):
        yield Finding(
            "extensions", "warning", f"Their health is unknown. {ready} were ready when an applier last looked."
        )
    else:
        yield Finding("extensions", "ok", f"{ready} are ready.")


def undecided_for(extension: ClusterExtension) -> float:
    """Seconds since its spec was written, if the resolver has not answered that. A Lease is renewed all the same."""
    metadata = extension.metadata
    if metadata.deletion_timestamp or state.current(extension, "Resolved"):
        return 0
    times = [entry["time"] for entry in metadata.managed_fields if "time" in entry and "subresource" not in entry]
    return (datetime.now(UTC) - max(map(datetime.fromisoformat, times))).total_seconds() if times else 0


async def sources(kube: Kube) -> AsyncIterator[Finding]:
    if not (policies := await kube.read_all(SourcePolicy)):
        yield Finding("sources", "ok", "There is no SourcePolicy, so every source is allowed.")
        return
    findings = [
        Finding("sources", "fault", f"The SourcePolicy {policy.name} cannot work: {fault}.", "Correct it.")
        for policy in policies
        if (fault := policy_fault(policy.spec))
    ]
    findings += _failing([(holder, holder.status.trust) for holder in await _holders(kube)])
    for finding in findings or [Finding("sources", "ok", "All content passes the SourcePolicies.")]:
        yield finding


async def try_policies(
    kube: Kube,
    tried: Sequence[SourcePolicy],
    judge: Callable[[Collection[SourcePolicy], Sequence[Source]], Awaitable[list[Trust | None]]],
) -> list[Finding]:
    """As if they were applied: each replaces the cluster's policy of its name."""
    policies = {policy.name: policy for policy in (*await kube.read_all(SourcePolicy), *tried)}
    # A bundle inside a catalog goes as its catalog does, and a Curated catalog as the one that it follows.
    pinned = [(holder, source) for holder in await _holders(kube) if (source := _pinned(holder))]
    trusts = await judge(policies.values(), [source for _, source in pinned])
    failing = _failing([(holder, trust) for (holder, _), trust in zip(pinned, trusts, strict=True)])
    return failing or [Finding("sources", "ok", f"All {len(pinned)} catalogs and bundles would pass.")]


async def _holders(kube: Kube) -> list[ClusterCatalog | Bundle]:
    return [*await kube.read_all(ClusterCatalog), *await kube.read_all(Bundle)]


def _pinned(holder: ClusterCatalog | Bundle) -> Source | None:
    source = holder.status.resolved_source or holder.spec.source
    if isinstance(source, Origin | CatalogSource) and source.helm:
        return index if (index := source.helm.source()).http else None
    return None if source.type in ("Curated", "Snapshot") else Source.model_validate(source.to_object())


def _failing(judged: Sequence[tuple[ClusterCatalog | Bundle, Trust | None]]) -> list[Finding]:
    findings = []
    for holder, trust in judged:
        if trust and not trust.passed:
            users = holder.status.active_in if isinstance(holder, Bundle) else None
            serves = isinstance(holder, ClusterCatalog) and state.is_serving(holder)
            mend = f"It keeps running in {', '.join(users)}." if users else "Its last snapshot stays in use." * serves
            message = f"{holder.names().kind} {holder.name}: {trust.message}"
            findings.append(Finding("sources", "fault" if trust.passed is False and mend else "warning", message, mend))
    return findings
