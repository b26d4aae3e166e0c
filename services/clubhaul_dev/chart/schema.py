"""The schema of the chart's values: each has the type of its default, and a misspelt key is refused."""

from typing import Any

from clubhaul.documents import Object

_TEXT: Object = {"type": "string"}
_LABELS: Object = {"type": "object", "additionalProperties": _TEXT}
_OBJECTS: Object = {"type": "array", "items": {"type": "object"}}
_PORT: Object = {"type": "integer", "minimum": 1024, "maximum": 65532}


def _entries(needed: list[str], **more: Object) -> Object:
    properties = {"name": _TEXT, "labels": _LABELS, "spec": {"type": "object", "required": needed}} | more
    entry = {"type": "object", "required": ["name", "spec"], "additionalProperties": False, "properties": properties}
    return {"type": "array", "items": entry}


# Where the default does not tell enough.
_STATED: dict[str, Object] = {
    "image.pullPolicy": {"enum": ["Always", "IfNotPresent", "Never"]},
    "replicas": {"type": "integer", "minimum": 0},
    "catalogs": _entries(["source"]),
    "extensions": _entries(["namespace", "source"], namespaceLabels=_LABELS),
    "nats.url": {"type": "string", "pattern": "^((nats|tls)://[^@]+)?$"},
    "nats.replicas": {"enum": [1, 3]},
    "nats.maxStore": {"type": "string", "pattern": "^[0-9]+[KMGT]B$"},
    "ports.*": _PORT,
    "tolerations": _OBJECTS,
    "podSecurityContext": {"type": "object"},
    "env": {"type": "object", "additionalProperties": {"type": ["string", "number", "boolean"]}},
    "resources.*": {"type": "object"},
    "networkPolicy.natsClients": _OBJECTS,
}


def values_schema(values: Object) -> Object:
    schema = _describe(values, "")
    # Helm adds this key when the chart is another's dependency.
    schema["properties"]["global"] = {"type": "object"}
    # `helm upgrade --reuse-values` brings this one from 0.2.0's defaults. Nothing reads it.
    schema["properties"]["sources"]["properties"]["requireSecretHosts"] = {"type": "boolean"}
    return {"$schema": "http://json-schema.org/draft-07/schema#"} | schema


def _describe(default: Any, path: str) -> Object:
    if stated := _STATED.get(path) or _STATED.get(f"{path.rpartition('.')[0]}.*"):
        return stated
    if isinstance(default, dict) and default:
        properties = {key: _describe(value, f"{path}.{key}".lstrip(".")) for key, value in default.items()}
        return {"type": "object", "additionalProperties": False, "properties": properties}
    kinds = {dict: _LABELS, list: {"type": "array", "items": _TEXT}, bool: {"type": "boolean"}, str: _TEXT}
    return kinds[type(default)]
