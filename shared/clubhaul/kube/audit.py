"""What the audit trail keeps in Kubernetes, out of NATS's reach: its anchor, its signing key and a request to trim."""

import base64

import msgspec

from clubhaul.api.ref import Ref
from clubhaul.audit.anchor import Anchor, decode_anchor
from clubhaul.audit.checkpoint import Succession, TrimRequest
from clubhaul.audit.signing import SigningKey, read_private_key
from clubhaul.digests import canonical
from clubhaul.documents import Object
from clubhaul.errors import InputError
from clubhaul.kube.client import Kube

_ANCHOR_NAME = "clubhaul-audit-anchor"
_ANCHOR_KEY = "anchor.json"
_SECRET_NAME = "clubhaul-audit-key"
TRIM_NAME = "clubhaul-audit-trim"
TRIM_LABEL = "clubhaul.dev/audit-trim"
_TRIM_KEY = "request.json"


class AnchorStore:
    """Nothing owns this ConfigMap, so it outlives every extension and the chart."""

    def __init__(self, kube: Kube, namespace: str) -> None:
        self._kube = kube
        self.ref = Ref("v1", "ConfigMap", _ANCHOR_NAME, namespace)
        self._version = ""

    async def read(self) -> Anchor | None:
        found = await self._kube.get(self.ref)
        self._version = found["metadata"]["resourceVersion"] if found else ""
        return decode_anchor(found.get("data", {}).get(_ANCHOR_KEY, ""), str(self.ref)) if found else None

    async def write(self, anchor: Anchor) -> None:
        """Fails if it has changed since it was last read or written here, so two resolvers cannot fork the chain."""
        body = self.ref.stub() | {"data": {_ANCHOR_KEY: canonical(anchor).decode()}}
        self._version = (await self._kube.save(body, self._version))["metadata"]["resourceVersion"]


class KeyStore:
    """The Secret that holds the key with which checkpoints are signed."""

    def __init__(self, kube: Kube, namespace: str) -> None:
        self._kube, self.ref, self._version = kube, Ref("v1", "Secret", _SECRET_NAME, namespace), ""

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


def request_ref(namespace: str) -> Ref:
    """A trim is asked for through a ConfigMap, so RBAC says who may trim."""
    return Ref("v1", "ConfigMap", TRIM_NAME, namespace)


def request_object(request: TrimRequest, namespace: str) -> Object:
    body: Object = request_ref(namespace).stub() | {"data": {_TRIM_KEY: canonical(request).decode()}}
    body["metadata"]["labels"] = {TRIM_LABEL: "true"}
    return body


def request_in(config_map: Object) -> TrimRequest | None:
    try:
        text = config_map.get("data", {}).get(_TRIM_KEY, "") if config_map["metadata"]["name"] == TRIM_NAME else ""
        return msgspec.json.decode(text, type=TrimRequest)
    except msgspec.DecodeError:
        return None
