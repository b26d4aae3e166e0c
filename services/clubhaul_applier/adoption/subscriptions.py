"""Give each Subscription of OLM v0 that opts in an extension, pinned to the version that runs."""

import asyncio

import msgspec

from clubhaul.api import ClusterCatalog
from clubhaul.api.conditions import clip
from clubhaul.catalog import Package
from clubhaul.catalog.snapshot import decode_package, decode_snapshot
from clubhaul.cluster.olm_v0 import items_if_served, read_cluster
from clubhaul.documents import Object, at
from clubhaul.errors import ClubhaulError, InputError
from clubhaul.kube import KubeError, Ref
from clubhaul.olm_v0 import marks
from clubhaul.olm_v0.convert import Cluster, Conversion, convert
from clubhaul.runtime import Context
from clubhaul.takeover.marks import ADOPTED_FROM, ADOPTING, Adopting, adopting
from clubhaul_applier.settings import AdoptionSettings


async def begin_all(context: Context, settings: AdoptionSettings) -> bool:
    """Returns whether the cluster has any Subscription."""
    kube, cluster = context.kube, None
    for subscription in (subscriptions := await items_if_served(kube, marks.SUBSCRIPTIONS)):
        problem = None
        if marks.opted_in(subscription, by_default=settings.adopt_all):
            cluster = cluster or await read_cluster(kube)
            if Ref.of(subscription) not in map(Ref.of, cluster.subscriptions):
                continue
            try:
                await _begin(context, settings, subscription, cluster)
            except ClubhaulError as error:
                if isinstance(error, KubeError) and error.status == 409:
                    continue
                problem = clip(str(error), 1024)
        if problem != at(subscription, "metadata", "annotations", marks.PROBLEM):
            await kube.patch(Ref.of(subscription), {"metadata": {"annotations": {marks.PROBLEM: problem}}})
    return bool(subscriptions)


async def _begin(context: Context, settings: AdoptionSettings, subscription: Object, cluster: Cluster) -> None:
    kube, conversion = context.kube, convert(subscription, cluster)
    if catalog := conversion.catalog:
        source = catalog["metadata"]["annotations"][ADOPTED_FROM]
        # A ClusterCatalog is offered to every extension, so a tenant must not get one for an annotation.
        if source.partition("/")[0] not in map(str.strip, settings.adopt_catalog_namespaces.split(",")):
            raise InputError(
                f"The CatalogSource {source} serves one namespace, and a ClusterCatalog would serve all. "
                f"Have an admin run `clubhaul adopt {conversion.subscription} --apply`."
            )
        cluster.catalogs.append(await kube.create(catalog))
    existing = cluster.extension_from(conversion.subscription)
    changes = _pinned(existing or conversion.extension, conversion, subscription)
    if existing is None:
        # From here on the resolver counts the extension in place of the CSV, so it must be able to stand in.
        offered = await offered_by(context, conversion.catalog_name, subscription["spec"]["name"])
        if conversion.version not in {bundle.version for bundle in offered.bundles.values()}:
            raise InputError(
                f"The ClusterCatalog {conversion.catalog_name} no longer offers the running version, "
                f"{conversion.version}. Let OLM v0 upgrade it first."
            )
        extension = conversion.extension
        extension["metadata"]["annotations"] |= changes["metadata"]["annotations"]
        extension["spec"]["source"]["catalog"].pop("channels", None)
        extension["spec"]["source"]["catalog"]["version"] = conversion.version
        cluster.extensions.append(await kube.create(extension))
    elif not (mark := adopting(existing["metadata"]["annotations"])) or mark.bundle != conversion.csv:
        changes["metadata"]["resourceVersion"] = existing["metadata"]["resourceVersion"]
        await kube.patch(Ref.of(existing), changes)


def _pinned(extension: Object, conversion: Conversion, subscription: Object) -> Object:
    """The patch that holds an extension to the running version, in whichever channel that is."""
    spec, wanted = extension["spec"], at(extension, "spec", "source", "catalog") or {}
    package, namespace = subscription["spec"]["name"], subscription["metadata"]["namespace"]
    if (wanted.get("packageName"), spec["namespace"]) != (package, namespace):
        raise InputError(
            f"The extension {extension['metadata']['name']} is not {package} in {namespace}. Delete it with "
            "--cascade=orphan, which keeps what it has installed."
        )
    channels = wanted.get("channels") or ([] if subscription["spec"].get("channel") else None)
    mark = adopting(extension["metadata"]["annotations"]) or Adopting("", "", wanted.get("version"), channels)
    changes: Object = {"source": {"catalog": {"version": conversion.version, "channels": None}}}
    if mark.pin and at(spec, "approval", "approved") == mark.pin:
        changes["approval"] = {"approved": conversion.version}
    mark = msgspec.structs.replace(mark, bundle=conversion.csv, pin=conversion.version)
    return {"metadata": {"annotations": {ADOPTING: mark.annotation}}, "spec": changes}


async def offered_by(context: Context, name: str, package: str) -> Package:
    catalog, store = await context.kube.read(ClusterCatalog, name), context.bus.store
    if not catalog or not catalog.status.snapshot:
        raise InputError(f"The ClusterCatalog {name} has not loaded yet. If that lasts, see `clubhaul status`.")
    packages = decode_snapshot(await store.get(catalog.status.snapshot)).packages
    if package not in packages:
        raise InputError(f"The ClusterCatalog {name} does not offer {package}. Point it at an image that does.")
    return await asyncio.to_thread(decode_package, await store.get(packages[package]))
