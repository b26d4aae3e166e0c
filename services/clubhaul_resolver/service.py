"""Decide for each extension, and publish what is new."""

from collections.abc import Iterable

from clubhaul.api import ClusterCatalog, ClusterExtension
from clubhaul.api.model import Cause, latest
from clubhaul.api.resolution import Resolution
from clubhaul.bus import MissingContentError
from clubhaul.bus.snapshots import Snapshots
from clubhaul.digests import digest_of
from clubhaul.events import Event
from clubhaul.events.catalog import CatalogPublished, CatalogRemoved
from clubhaul.events.pivot import PivotCompleted, PivotFailed
from clubhaul.kube import Mirror, Ref
from clubhaul.kube.status import write_status
from clubhaul.resolve import CatalogRef, Facts, decide
from clubhaul.runtime import Context, Done, Outcome, Service, caused_by, spec_change
from clubhaul_resolver.inputs import request_for, target_of
from clubhaul_resolver.publish import Publisher


class Resolver(Service):
    NAME = "resolver"
    CONSUMES = (CatalogPublished, CatalogRemoved, PivotCompleted, PivotFailed)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        kube = context.kube
        self._catalogs = Mirror(kube, Ref.to(ClusterCatalog), ClusterCatalog.model_validate, self._catalog_changed)
        self._extensions = Mirror(kube, Ref.to(ClusterExtension), ClusterExtension.model_validate, self._changed)
        self.mirrors = [self._catalogs, self._extensions]
        self._snapshots = Snapshots(context.bus.store)
        self._publisher = Publisher(context)

    def _catalog_changed(self, old: ClusterCatalog | None, new: ClusterCatalog | None) -> None:
        for key in self.keys():
            self.context.wake(key)

    def _changed(self, old: ClusterExtension | None, new: ClusterExtension | None) -> None:
        if new:
            self.context.wake(new.name)

    def keys(self) -> Iterable[str]:
        return self._extensions.items

    def keys_for(self, event: Event) -> Iterable[str]:
        return self.keys() if ".catalog." in event.type else [event.subject]

    async def reconcile(self, key: str) -> Outcome:
        kube, bus = self.context.kube, self.context.bus
        extension = await kube.read(ClusterExtension, key)
        if extension is None or extension.metadata.deletion_timestamp or not extension.spec.source.catalog:
            return Done()
        catalogs = [catalog for _, catalog in sorted(self._catalogs.items.items()) if catalog.offered]
        refs, snapshots = [], {}
        for catalog in catalogs:
            digest = catalog.status.snapshot or ""
            try:
                if digest:
                    snapshots[digest] = await self._snapshots.load(digest)
            except MissingContentError:
                digest = ""
            refs.append(CatalogRef(catalog.name, digest, catalog.spec.priority, catalog.metadata.labels))
        self._snapshots.keep_only(snapshots)
        request = request_for(extension, refs, Facts())
        choice = decide(request, snapshots).choice(key)
        assert choice is not None
        news, before = digest_of(choice.news()), extension.decided
        rolling = extension.status.pivot and choice.action == "keep"
        if before and before.history == bus.history and (rolling or before.news == news):
            return Done()
        with caused_by(_cause(extension, catalogs), "decide") as cause:
            event = await self._publisher.publish(extension, request, choice, cause)
            resolution = Resolution(
                id=event.id,
                uid=extension.metadata.uid,
                generation=extension.metadata.generation,
                history=bus.history,
                news=news,
                target=target_of(choice),
                refused=choice.action == "refuse",
                action=choice.action,
                then=list(choice.then),
                message=choice.explain(),
                event=event,
            )
            reason = "Refused" if resolution.refused else "Succeeded"
            verdict = ("Resolved", not resolution.refused, reason, resolution.message)
            await write_status(kube, extension, {"resolution": resolution}, [verdict])
        return Done()


def _cause(extension: ClusterExtension, catalogs: list[ClusterCatalog]) -> Cause:
    """A new spec, or else the latest event since the decision before."""
    before, install = extension.decided, extension.status.install
    if before is None:
        return spec_change(extension)
    cause = latest(before.event, *(catalog.status.event for catalog in catalogs), install.event if install else None)
    return Cause(id="resync") if cause is before.event else cause
