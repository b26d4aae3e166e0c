"""A local copy of some objects, kept current by listing and watching."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

import structlog

from clubhaul.api.ref import Ref
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError
from clubhaul.kube.client import Kube
from clubhaul.kube.errors import KubeError

T = TypeVar("T")
# Python keeps much of the memory that its largest page once took.
_METADATA_A_PAGE, _OBJECTS_A_PAGE = 200, 25
_log = structlog.get_logger()


class Informer(Generic[T]):
    """`keep` reduces an object to what is worth holding, if anything, and `changed` hears when that differs."""

    def __init__(
        self,
        kube: Kube,
        ref: Ref,
        keep: Callable[[Object], T | None],
        changed: Callable[[T | None, T | None], None],
        *,
        labels: str = "",
        metadata_only: bool = False,
    ) -> None:
        # By name, or by namespace/name.
        self.items: dict[str, T] = {}
        self.synced = asyncio.Event()
        # Whether a change comes from a list, and so may stand for several.
        self.listing = True
        # Why the items may be out of date, until they are listed again.
        self.error: ClubhaulError | None = None
        self._kube, self._ref, self._keep, self._changed = kube, ref._replace(name=""), keep, changed
        self._labels, self._metadata_only = labels, metadata_only
        self._fields = ref.name and f"metadata.name={ref.name}"

    async def run(self) -> None:
        """Runs until it is cancelled. After any failure it lists again."""
        delay = 0.5
        while True:
            try:
                self.listing = True
                version = await self._list()
                self.listing, self.error = False, None
                self.synced.set()
                while True:
                    version = await self._follow(version)
                    delay = 0.5
            except ClubhaulError as error:
                if not (isinstance(error, KubeError) and error.status == 410):
                    self.error = error
                    _log.warning("watch interrupted", kind=self._ref.kind, error=str(error))
            except Exception:
                _log.exception("watch crashed", kind=self._ref.kind)
            await asyncio.sleep(delay)
            delay = min(delay * 2, 10)

    async def _list(self) -> str:
        gone, version = set(self.items), ""
        limit = _METADATA_A_PAGE if self._metadata_only else _OBJECTS_A_PAGE
        pages = self._kube.pages(
            self._ref, labels=self._labels, fields=self._fields, metadata_only=self._metadata_only, limit=limit
        )
        async for page in pages:
            version = page["metadata"]["resourceVersion"]
            for obj in page["items"]:
                gone.discard(_key(obj))
                self._store(_key(obj), obj)
        for key in gone:
            self._store(key, None)
        return version

    async def _follow(self, version: str) -> str:
        changes = self._kube.watch(
            self._ref, version, labels=self._labels, fields=self._fields, metadata_only=self._metadata_only
        )
        async for change, obj in changes:
            version = obj["metadata"]["resourceVersion"]
            if change != "BOOKMARK":
                self._store(_key(obj), None if change == "DELETED" else obj)
        return version

    def _store(self, key: str, obj: Object | None) -> None:
        try:
            new = None if obj is None else self._keep(obj)
        except Exception as error:
            _log.error(
                "unreadable object ignored", kind=self._ref.kind, name=key, error=f"{type(error).__name__}: {error}"
            )
            return
        old = self.items.pop(key, None)
        if new is not None:
            self.items[key] = new
        if old != new:
            try:
                self._changed(old, new)
            except Exception:
                # The other objects must not go stale for this one. The next resync makes up for the wake.
                _log.exception("change not handled", kind=self._ref.kind, name=key)


class OnDemand(Generic[T]):
    """An informer that watches and holds nothing until it is wanted, nor once it no longer is."""

    def __init__(self, informer: Informer[T]) -> None:
        self.informer = informer
        self._wanted = False
        self._switched = asyncio.Event()

    async def items(self, *, wanted: bool, seconds: float) -> dict[str, T] | None:
        """None if they are wanted and not listed. Only the call that starts the watch waits for that."""
        if wanted != self._wanted:
            self._wanted = wanted
            self._switched.set()
            self.informer.synced.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self.informer.synced.wait(), seconds if wanted else 0)
        if not wanted:
            return {}
        return dict(self.informer.items) if self.informer.synced.is_set() else None

    async def run(self) -> None:
        while True:
            await self._switched.wait()
            self._switched.clear()
            if self._wanted:
                async with asyncio.TaskGroup() as tasks:
                    watching = tasks.create_task(self.informer.run())
                    await self._switched.wait()
                    watching.cancel()
                self.informer.items.clear()
                self.informer.synced.clear()


def _key(obj: Object) -> str:
    return "/".join(filter(None, (obj["metadata"].get("namespace"), obj["metadata"]["name"])))
