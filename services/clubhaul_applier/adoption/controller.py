"""Follow OLM v0's Subscriptions: give each one that opts in an extension, and round off each takeover.

The extension is pinned to the running version and goes through an ordinary pivot, at whose start
`takeover` does the rest. All progress is in annotations, so any step can be repeated after a crash.
"""

import asyncio

import msgspec
import structlog

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.api.conditions import clip
from clubhaul.api.rollout import Install
from clubhaul.catalog import Package
from clubhaul.catalog.snapshot import decode_package, decode_snapshot
from clubhaul.cluster.olm_v0 import items_if_served, read_cluster
from clubhaul.digests import canonical
from clubhaul.documents import Object, at
from clubhaul.errors import ClubhaulError, InputError
from clubhaul.events.pivot import AdoptionCompleted
from clubhaul.kube import KubeError, Ref
from clubhaul.olm_v0 import marks
from clubhaul.olm_v0.convert import Cluster, Conversion, convert
from clubhaul.olm_v0.marks import Adopting
from clubhaul.runtime import Context, caused_by
from clubhaul.runtime.settings import load_settings
from clubhaul_applier.adoption.takeover import delete_replaced
from clubhaul_applier.run import Run
from clubhaul_applier.settings import AdoptionSettings, ApplierSettings

# OLM v0's APIs may come and go, so they are polled, not watched.
_POLL_SECONDS = 5
_log = structlog.get_logger()


async def follow(context: Context, extensions: dict[str, ClusterExtension]) -> None:
    """Run for as long as this replica is active. `extensions` is kept current by the caller."""
    settings = load_settings(AdoptionSettings)
    while True:
        steps = [_finish(context, name) for name, found in extensions.items() if _is_due(found)]
        for outcome in await asyncio.gather(_begin_all(context, settings), *steps, return_exceptions=True):
            if isinstance(outcome, Exception):
                expected = isinstance(outcome, ClubhaulError)
                _log.warning("adoption interrupted", error=str(outcome), exc_info=None if expected else outcome)
        await asyncio.sleep(_POLL_SECONDS)


async def _begin_all(context: Context, settings: AdoptionSettings) -> None:
    kube, cluster = context.kube, None
    for subscription in await items_if_served(kube, marks.SUBSCRIPTIONS):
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


async def _begin(context: Context, settings: AdoptionSettings, subscription: Object, cluster: Cluster) -> None:
    kube, conversion = context.kube, convert(subscription, cluster)
    if catalog := conversion.catalog:
        source = catalog["metadata"]["annotations"][marks.ADOPTED_FROM]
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
        offered = await _offered(context, conversion.catalog_name, subscription["spec"]["name"])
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
    elif not (mark := marks.adopting(existing["metadata"]["annotations"])) or mark.csv != conversion.csv:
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
    mark = marks.adopting(extension["metadata"]["annotations"]) or Adopting("", "", wanted.get("version"), channels)
    changes: Object = {"source": {"catalog": {"version": conversion.version, "channels": None}}}
    if mark.pin and at(spec, "approval", "approved") == mark.pin:
        changes["approval"] = {"approved": conversion.version}
    mark = msgspec.structs.replace(mark, csv=conversion.csv, pin=conversion.version)
    return {"metadata": {"annotations": {marks.ADOPTING: canonical(mark).decode()}}, "spec": changes}


def _is_due(extension: ClusterExtension) -> bool:
    return marks.ADOPTING in extension.metadata.annotations and extension.status.install is not None


async def _finish(context: Context, name: str) -> None:
    extension = await context.kube.read(ClusterExtension, name)
    if not extension or not (install := extension.status.install) or extension.spec.paused:
        return
    annotations, wanted = extension.metadata.annotations, extension.spec.source.catalog
    if not (mark := marks.adopting(annotations)) or not wanted:
        return
    if await context.kube.get(Ref(*marks.CSVS, mark.csv, extension.spec.namespace), metadata_only=True):
        return
    await delete_replaced(Run(context, load_settings(ApplierSettings), extension))
    # What someone has set in the meantime stays.
    released: Object = {"version": mark.version} if wanted.version == mark.pin else {}
    if not wanted.channels:
        channels = await _default_channel(context, install) if mark.channels is None else mark.channels
        released["channels"] = channels or None
    uid, subscription = extension.metadata.uid, annotations.get(marks.ADOPTED_FROM, "")
    fact = AdoptionCompleted(uid=uid, subscription=subscription, csv=mark.csv, version=mark.pin)
    with caused_by(install.event, "complete adoption") as cause:
        await context.bus.publish(fact, name, cause=cause, identity=[uid])
    metadata = {"annotations": {marks.ADOPTING: None}, "resourceVersion": extension.metadata.resource_version}
    changes = {"metadata": metadata, "spec": {"source": {"catalog": released}}}
    await context.kube.patch(Ref.to(ClusterExtension, name), changes)


async def _default_channel(context: Context, install: Install) -> list[str]:
    target = install.target
    if not target.catalog:
        return []
    return list(filter(None, [(await _offered(context, target.catalog, target.package)).default_channel]))


async def _offered(context: Context, name: str, package: str) -> Package:
    catalog, store = await context.kube.read(ClusterCatalog, name), context.bus.store
    if not catalog or not catalog.status.snapshot:
        raise InputError(f"The ClusterCatalog {name} has not loaded yet. If that lasts, see `clubhaul status`.")
    packages = decode_snapshot(await store.get(catalog.status.snapshot)).packages
    if package not in packages:
        raise InputError(f"The ClusterCatalog {name} does not offer {package}. Point it at an image that does.")
    return await asyncio.to_thread(decode_package, await store.get(packages[package]))
