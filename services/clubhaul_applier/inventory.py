"""What an extension has applied, kept in a Secret and written before the objects are.

Only what is listed here is ever deleted, and removal needs nothing else.
"""

import base64
from typing import Self

import msgspec

from clubhaul.digests import canonical
from clubhaul.kube import Kube, Ref

_FORMAT = 1


class _Stored(msgspec.Struct):
    format: int
    objects: list[tuple[Ref, str]]


class Inventory:
    def __init__(self, kube: Kube, secret: Ref, stored: bytes) -> None:
        self._kube, self._secret, self._stored = kube, secret, stored
        # Each object with its fingerprint when it was last applied, which is empty before that.
        self.objects: dict[Ref, str] = dict(msgspec.json.decode(stored, type=_Stored).objects) if stored else {}

    @classmethod
    async def load(cls, kube: Kube, namespace: str, extension: str) -> Self:
        secret = Ref("v1", "Secret", f"clubhaul-inventory-{extension}", namespace)
        found = await kube.get(secret)
        return cls(kube, secret, base64.b64decode(found["data"]["inventory"]) if found else b"")

    async def save(self) -> None:
        stored = canonical(_Stored(_FORMAT, sorted(self.objects.items())))
        if stored != self._stored:
            data = {"inventory": base64.b64encode(stored).decode()}
            await self._kube.apply(self._secret.stub() | {"type": "clubhaul.dev/inventory", "data": data})
            self._stored = stored

    async def delete(self) -> None:
        await self._kube.delete(self._secret)
