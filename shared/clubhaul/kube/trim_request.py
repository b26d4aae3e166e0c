"""The ConfigMap through which a trim is asked for. RBAC thus says who may trim, and NATS has no say."""

import msgspec

from clubhaul.api.ref import Ref
from clubhaul.audit.checkpoint import TrimRequest
from clubhaul.digests import canonical
from clubhaul.documents import Object

NAME = "clubhaul-audit-trim"
LABEL = "clubhaul.dev/audit-trim"
_KEY = "request.json"


def request_ref(namespace: str) -> Ref:
    return Ref("v1", "ConfigMap", NAME, namespace)


def request_object(request: TrimRequest, namespace: str) -> Object:
    body: Object = request_ref(namespace).stub() | {"data": {_KEY: canonical(request).decode()}}
    body["metadata"]["labels"] = {LABEL: "true"}
    return body


def request_in(config_map: Object) -> TrimRequest | None:
    try:
        text = config_map.get("data", {}).get(_KEY, "") if config_map["metadata"]["name"] == NAME else ""
        return msgspec.json.decode(text, type=TrimRequest)
    except msgspec.DecodeError:
        return None
