"""Make the Bundles that decisions name, and keep every Bundle's content in the object store."""

import asyncio
import tempfile
from collections.abc import Iterable
from pathlib import Path

from clubhaul.api import Bundle, ClusterExtension
from clubhaul.api.bundle import INTERNAL_LABEL, BundleStatus
from clubhaul.api.conditions import Verdict
from clubhaul.api.model import Cause
from clubhaul.api.resolution import Target
from clubhaul.api.source import Source
from clubhaul.content import list_files, pack, read_files
from clubhaul.errors import ClubhaulError, InputError
from clubhaul.events import Event
from clubhaul.events.bundle import BundleFailed, BundleUnpacked
from clubhaul.events.resolution import ResolutionDecided
from clubhaul.kube import Mirror, Ref
from clubhaul.kube.status import write_status
from clubhaul.render.formats import check_files, select_content
from clubhaul.runtime import Context, Done, Failed, Outcome, Service, caused_by, spec_change
from clubhaul.runtime.settings import load_settings
from clubhaul.sources.images import Images
from clubhaul.sources.settings import SourceSettings


class Unpacker(Service):
    NAME = "unpacker"
    CONSUMES = (ResolutionDecided,)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        kube = context.kube
        self._sources = load_settings(SourceSettings)
        self._bundles = Mirror(kube, Ref.to(Bundle), Bundle.model_validate, self._bundle_changed)
        self._extensions = Mirror(kube, Ref.to(ClusterExtension), ClusterExtension.model_validate, self._changed)
        self.mirrors = [self._bundles, self._extensions]

    def _bundle_changed(self, old: Bundle | None, new: Bundle | None) -> None:
        if (bundle := new or old) and not (old and new):
            self.context.wake(bundle.name)

    def _changed(self, old: ClusterExtension | None, new: ClusterExtension | None) -> None:
        for name in _needs(new).keys() - _needs(old).keys():
            self.context.wake(name)

    def keys(self) -> Iterable[str]:
        return {*self._bundles.items, *(name for e in self._extensions.items.values() for name in _needs(e))}

    def keys_for(self, event: Event) -> Iterable[str]:
        return _needs(self._extensions.items.get(event.subject))

    async def reconcile(self, key: str) -> Outcome:
        kube = self.context.kube
        need = next((needs[key] for e in self._extensions.items.values() if key in (needs := _needs(e))), None)
        bundle = await kube.read(Bundle, key)
        if bundle is None:
            if need is None:
                return Done()
            made = Ref.to(Bundle, key).stub() | {"spec": {"source": need[0].source.to_object()}}
            made["metadata"]["labels"] = {INTERNAL_LABEL: "true"}
            bundle = Bundle.model_validate(await kube.create(made))
        status = bundle.status
        if status.phase == "Unpacked" and status.digest and await self.context.bus.store.has(status.digest):
            return Done()
        with caused_by(need[1] if need else spec_change(bundle), "unpack") as cause:
            try:
                fact = await self._unpack(bundle)
            except ClubhaulError as error:
                await self._fail(bundle, str(error), cause)
                return Failed(str(error))
            identity = [bundle.metadata.uid, fact.digest]
            event = await self.context.bus.publish(fact, key, cause=cause, identity=identity)
            status = BundleStatus(
                phase="Unpacked", format=fact.format, digest=fact.digest, resolved_source=fact.source, event=event
            )
            await self._report(bundle, status, ("Unpacked", True, "Succeeded", "The content is stored."))
        return Done()

    async def _unpack(self, bundle: Bundle) -> BundleUnpacked:
        # Lost content is fetched again from where it was pinned, so that it stays the same.
        image = (bundle.status.resolved_source or bundle.spec.source).image
        assert image is not None
        with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as packed:
            folder = Path(scratch)
            async with Images(self._sources) as images:
                pinned = await images.pull(image.ref, folder)
            try:
                form, names = select_content(list_files(folder))
                await asyncio.to_thread(lambda: check_files(read_files(folder, names)))
            except InputError as error:
                raise InputError(f"The bundle {image.ref} cannot be read. {error}") from None
            await asyncio.to_thread(pack, folder, names, packed)
            digest = await self.context.bus.store.put_file(packed)
        return BundleUnpacked(digest=digest, format=form, source=Source.of_image(pinned))

    async def _fail(self, bundle: Bundle, message: str, cause: Cause) -> None:
        before = bundle.status.condition("Unpacked")
        if not before or before.message != message:
            identity = [bundle.metadata.uid, message]
            await self.context.bus.publish(BundleFailed(message=message), bundle.name, cause=cause, identity=identity)
        status = bundle.status.model_copy(update={"phase": "Failing"})
        await self._report(bundle, status, ("Unpacked", False, "Retrying", message))

    async def _report(self, bundle: Bundle, status: BundleStatus, verdict: Verdict) -> None:
        fields = {name: value for name, value in status if name != "conditions"}
        await write_status(self.context.kube, bundle, fields, [verdict])


def _needs(extension: ClusterExtension | None) -> dict[str, tuple[Target, Cause]]:
    """The Bundles that an extension runs or should run, by name."""
    if extension is None or extension.metadata.deletion_timestamp:
        return {}
    holders = (extension.status.install, extension.status.pivot, extension.status.resolution)
    return {held.target.bundle: (held.target, held.event) for held in holders if held and held.target}
