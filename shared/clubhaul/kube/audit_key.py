"""The Secret that holds the key with which checkpoints are signed. NATS never sees it."""

import base64

import msgspec

from clubhaul.api.ref import Ref
from clubhaul.audit.checkpoint import Succession
from clubhaul.audit.signing import SigningKey, read_private_key
from clubhaul.digests import canonical
from clubhaul.errors import InputError
from clubhaul.kube.client import Kube

NAME = "clubhaul-audit-key"


class KeyStore:
    def __init__(self, kube: Kube, namespace: str) -> None:
        self._kube, self.ref, self._version = kube, Ref("v1", "Secret", NAME, namespace), ""

    async def read(self) -> SigningKey | None:
        if (found := await self._kube.get(self.ref)) is None:
            self._version = ""
            return None
        self._version = found["metadata"]["resourceVersion"]
        data = {name: base64.b64decode(value) for name, value in found.get("data", {}).items()}
        try:
            successions = msgspec.json.decode(data.get("successions.json", b"[]"), type=tuple[Succession, ...])
        except msgspec.DecodeError as error:
            raise InputError(f"successions.json in {self.ref} cannot be read ({error}). Restore it.") from None
        return SigningKey(read_private_key(data.get("key.pem", b""), f"key.pem in {self.ref}"), successions)

    async def write(self, key: SigningKey) -> None:
        """Fails if it has changed since it was read."""
        body = self.ref.stub()
        body["stringData"] = {"key.pem": key.pem.decode(), "successions.json": canonical(key.successions).decode()}
        body["metadata"]["labels"] = {"app.kubernetes.io/part-of": "clubhaul"}
        await self._kube.save(body, self._version)
