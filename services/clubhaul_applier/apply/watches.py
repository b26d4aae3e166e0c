"""Label-filtered watches of installed objects. They hold metadata only, and wake the extension that owns one."""

import asyncio
import contextvars
from collections.abc import Callable, Iterable
from typing import NamedTuple

from clubhaul.documents import Object
from clubhaul.install.ownership import owner_of, selector_for
from clubhaul.kube import Informer, Kube, Ref


class _Seen(NamedTuple):
    owner: str | None
    version: str


class _Key(NamedTuple):
    kind: Ref
    # An extension with a service account has watches of its own. The others share one for each kind.
    extension: str
    user: str


class Watches:
    def __init__(self, wake: Callable[[str], object]) -> None:
        self._wake = wake
        self._context = contextvars.copy_context()
        self._running: dict[_Key, tuple[Informer[_Seen], asyncio.Task[None]]] = {}
        self._wanted: dict[str, set[_Key]] = {}
        self._ended: asyncio.Queue[asyncio.Task[None]] = asyncio.Queue()

    def follow(self, extension: str, kube: Kube, refs: Iterable[Ref], *, also: bool = False) -> None:
        """Watch the kinds of these objects for an extension. Unless `also`, no longer watch any others."""

        def watch(key: _Key) -> Informer[_Seen]:
            return Informer(
                kube, key.kind, _seen, self._changed, labels=selector_for(key.extension), metadata_only=True
            )

        keys = {_key(extension, kube, ref) for ref in refs}
        self._hold(extension, keys.union(self._wanted.get(extension, ())) if also else keys, watch)

    def follow_values(self, extension: str, kube: Kube, refs: Iterable[Ref]) -> None:
        """Watch the very objects that an extension takes values from."""

        def changed(old: _Seen | None, new: _Seen | None) -> None:
            self._wake(extension)

        def watch(key: _Key) -> Informer[_Seen]:
            return Informer(kube, key.kind, _seen, changed, metadata_only=True)

        user = kube.headers.get("Impersonate-User", "")
        self._hold(f"{extension}/values", {_Key(ref, extension, user) for ref in refs}, watch)

    def _hold(self, holder: str, keys: set[_Key], watch: Callable[[_Key], Informer[_Seen]]) -> None:
        before, self._wanted[holder] = self._wanted.get(holder, set()), keys
        for key in keys - self._running.keys():
            informer = watch(key)
            self._running[key] = informer, asyncio.create_task(informer.run(), context=self._context.copy())
            self._running[key][1].add_done_callback(self._ended.put_nowait)
        if not keys:
            del self._wanted[holder]
        for key in before - keys:
            if not any(key in wanted for wanted in self._wanted.values()):
                self._running.pop(key)[1].cancel()

    def version(self, extension: str, kube: Kube, ref: Ref) -> str | None:
        """The resource version of an object as last seen, if it is watched and exists."""
        running = self._running.get(_key(extension, kube, ref))
        seen = running[0].items.get("/".join(filter(None, (ref.namespace, ref.name)))) if running else None
        return seen.version if seen else None

    async def supervise(self) -> None:
        """Raise what ends a watch, and so end the process: drift would otherwise go unseen."""
        try:
            while True:
                if not (task := await self._ended.get()).cancelled():
                    task.result()
        finally:
            self.close()

    def close(self) -> None:
        for _, task in self._running.values():
            task.cancel()

    def _changed(self, old: _Seen | None, new: _Seen | None) -> None:
        for seen in (old, new):
            if seen and seen.owner in self._wanted:
                self._wake(seen.owner or "")


def _key(extension: str, kube: Kube, ref: Ref) -> _Key:
    if user := kube.headers.get("Impersonate-User"):
        return _Key(ref._replace(name=""), extension, user)
    return _Key(Ref(ref.api_version, ref.kind), "", "")


def _seen(obj: Object) -> _Seen:
    return _Seen(owner_of(obj), obj["metadata"]["resourceVersion"])
