"""What an extension has applied, kept in a Secret and written before the objects are.

Only what is listed here is ever deleted, and removal needs nothing else.
"""

import base64
from collections.abc import Iterable
from datetime import datetime
from typing import Self

import msgspec

from clubhaul.api.extension import StatusCopy
from clubhaul.cluster.revisions import Revisions
from clubhaul.digests import canonical
from clubhaul.documents import Object
from clubhaul.errors import ClubhaulError
from clubhaul.kube import Kube, KubeError, Ref
from clubhaul.reporter import Reporter

_FORMAT = 1
_PREFIX = "clubhaul-inventory-"
_ORPHANED_LABEL = "clubhaul.dev/orphaned"


class Entry(msgspec.Struct, omit_defaults=True):
    ref: Ref
    # Digests of what was last sent, and of those same fields as the server then held them. Empty before that.
    sent: str = ""
    held: str = ""
    # It need not exist: a Job that has completed, or a stray sample that was refused.
    finished: bool = False
    # The keys of a ConfigMap or Secret that were shipped empty, and that someone has filled in.
    filled: list[str] = []
    # While one of those is being replaced: the keys that it inherits, with their values.
    carried: dict[str, dict[str, str]] = {}
    # A chart's hook made it, so it is neither maintained nor pruned.
    hook: bool = False


class HookProgress(msgspec.Struct, omit_defaults=True):
    """How far the hooks of one event have come. It is stored before a finished one is deleted."""

    # When the next one became due.
    since: datetime
    done: int = 0
    # Why the next one failed, and the generation of the spec at that time.
    failure: str = ""
    generation: int = 0


class _Stored(msgspec.Struct, omit_defaults=True):
    format: int
    entries: list[Entry]
    orphaned: list[str] = []
    hooks: dict[str, HookProgress] = {}
    values_key: str = ""


class Inventory:
    # What `load` found in place of one.
    missing = False
    damaged = False
    # Stored beside it, for an extension that has lost its own status.
    status_copy: StatusCopy | None = None
    _stored_copy: StatusCopy | None = None

    def __init__(self, kube: Kube, secret: Ref, stored: bytes) -> None:
        self._kube, self.ref, self._stored = kube, secret, stored
        found = msgspec.json.decode(stored, type=_Stored) if stored else _Stored(_FORMAT, [])
        if found.format > _FORMAT:
            raise ClubhaulError(f"A later release of Clubhaul wrote the {secret}. Upgrade Clubhaul again.")
        self._entries = {entry.ref.identity: entry for entry in found.entries}
        # Once its extension is deleted and the objects are left: what they are, so that a successor knows them.
        self.orphaned = found.orphaned
        self.hooks = found.hooks
        # What `status.valuesDigest` is made with.
        self.values_key = found.values_key

    @classmethod
    async def load(cls, kube: Kube, namespace: str, extension: str) -> Self:
        secret = Ref("v1", "Secret", _PREFIX + extension, namespace)
        if found := await kube.get(secret):
            return cls.of(kube, found)
        inventory = cls(kube, secret, b"")
        inventory.missing = True
        return inventory

    @classmethod
    def of(cls, kube: Kube, found: Object) -> Self:
        inventory = cls(kube, secret := Ref.of(found), b"")
        try:
            # No bytes at all are damage too.
            inventory = cls(kube, secret, base64.b64decode(found["data"]["inventory"]) or b" ")
        except (KeyError, ValueError, msgspec.DecodeError):
            inventory.damaged = True
        inventory.status_copy = inventory._stored_copy = _copy_in(found)
        return inventory

    @property
    def refs(self) -> list[Ref]:
        return [entry.ref for entry in self._entries.values()]

    def get(self, ref: Ref) -> Entry | None:
        return self._entries.get(ref.identity)

    @property
    def hook_refs(self) -> list[Ref]:
        return [entry.ref for entry in self._entries.values() if entry.hook]

    def outlasts(self, ref: Ref) -> bool:
        """A chart makes a Secret a hook so that uninstalling leaves it, as with the password of a volume that stays."""
        return (ref.group, ref.kind) == ("", "Secret") and bool((entry := self.get(ref)) and entry.hook)

    def add(self, refs: Iterable[Ref], *, hook: bool = False) -> None:
        for ref in refs:
            entry = self._entries.setdefault(ref.identity, Entry(ref))
            entry.ref, entry.hook = ref, hook

    def inherit(self, other: "Inventory") -> None:
        for identity, entry in other._entries.items():
            self._entries.setdefault(identity, msgspec.structs.replace(entry, sent="", held="", carried={}))

    def drop(self, ref: Ref) -> None:
        del self._entries[ref.identity]

    async def save(self) -> None:
        entries = [entry for _, entry in sorted(self._entries.items())]
        stored = canonical(_Stored(_FORMAT, entries, self.orphaned, self.hooks, self.values_key))
        if (stored, copy := self.status_copy) != (self._stored, self._stored_copy):
            parts = {"inventory": stored} | ({"status": canonical(copy.to_object())} if copy else {})
            secret: Object = self.ref.stub() | {"type": "clubhaul.dev/inventory"}
            secret["data"] = {key: base64.b64encode(part).decode() for key, part in parts.items()}
            secret["metadata"]["labels"] = {_ORPHANED_LABEL: "true"} if self.orphaned else {}
            await self._kube.apply(secret)
            self._stored, self._stored_copy = stored, copy

    async def delete(self) -> None:
        """With the revisions, which mean nothing without it."""
        await Revisions(self._kube, self.ref.namespace, self.ref.name.removeprefix(_PREFIX)).keep_only(())
        await self._kube.delete(self.ref)


async def orphans(kube: Kube, namespace: str) -> list[StatusCopy]:
    """What the extensions ran whose operators were left behind."""
    secrets = await kube.items(Ref("v1", "Secret", namespace=namespace), labels=_ORPHANED_LABEL)
    return list(filter(None, map(_copy_in, secrets)))


def _copy_in(secret: Object) -> StatusCopy | None:
    try:
        return StatusCopy.model_validate_json(base64.b64decode(secret["data"]["status"]))
    except (KeyError, ValueError):
        return None


async def applied_apis(
    kube: Kube, namespace: str, extensions: Iterable[str], reporter: Reporter
) -> dict[str, set[str]]:
    """The APIs of each one's objects, as `group/version Kind`."""
    applied = {}
    try:
        for name in extensions:
            applied[name] = {
                f"{ref.api_version} {ref.kind}" for ref in (await Inventory.load(kube, namespace, name)).refs
            }
    except KubeError as error:
        if error.status != 403:
            raise
        reporter.warn(f"The APIs of installed objects are not checked: you may not read Secrets in {namespace}.")
    return applied
