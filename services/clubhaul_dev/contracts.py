"""The files of `contracts/`, generated from the models."""

import json

from clubhaul.api.admission import policies
from clubhaul.api.definitions import definitions
from clubhaul.api.names import APIS, OLM
from clubhaul.documents import Object, dump_yaml
from clubhaul.events import SUBJECTS, Event, Fact
from clubhaul_catalog_watcher.serve.api import openapi
from clubhaul_cli.services import SERVICES, service_class
from clubhaul_dev.layout import SYSTEM_NAMESPACE


def contracts() -> dict[str, str]:
    """Each file's text, by its path under `contracts/`."""
    kinds = [kind for _, kind in sorted(Fact.KINDS.items())]
    files = {f"crds/{crd['metadata']['name']}.yaml": dump_yaml([crd]) for each in APIS for crd in definitions(each)}
    files |= {f"events/{kind.TOPIC}.v1.schema.json": json.dumps(event_schema(kind), indent=2) + "\n" for kind in kinds}
    files["openapi.yaml"] = dump_yaml([openapi()])
    files["asyncapi.yaml"] = dump_yaml([_asyncapi(kinds)])
    if found := policies(SYSTEM_NAMESPACE, OLM):
        files["policies.yaml"] = dump_yaml(found)
    return files


def event_schema(kind: type[Fact]) -> Object:
    envelope, data = Event.model_json_schema(), kind.model_json_schema()
    known = {"$defs": data.pop("$defs")} if "$defs" in data else {}
    properties = envelope["properties"] | {"type": {"type": "string", "const": kind.event_type()}, "data": data}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": kind.event_type(),
        "description": data["description"],
        "type": "object",
        "required": ["specversion", *envelope["required"]],
        "properties": properties,
    } | known


def _asyncapi(kinds: list[type[Fact]]) -> Object:
    def operation(action: str, service: str, kind: type[Fact]) -> tuple[str, Object]:
        channel = {"$ref": f"#/channels/{kind.TOPIC}"}
        return f"{service}.{action}.{kind.TOPIC}", {"action": action, "channel": channel, "tags": [{"name": service}]}

    def channel(kind: type[Fact]) -> Object:
        payload = {
            "schemaFormat": "application/schema+json;version=draft-07",
            "schema": {"$ref": f"events/{kind.TOPIC}.v1.schema.json"},
        }
        return {
            "address": f"{SUBJECTS}.{kind.TOPIC}.{{object}}",
            "description": event_schema(kind)["description"],
            "parameters": {"object": {"description": "The object's name, with a dot written as %2E."}},
            "messages": {kind.__name__: {"name": kind.event_type(), "payload": payload}},
        }

    sends = [operation("send", kind.PUBLISHER, kind) for kind in kinds]
    receives = [operation("receive", name, kind) for name in SERVICES for kind in service_class(name).CONSUMES]
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Clubhaul events", "version": "1", "description": "CloudEvents in the stream CLUBHAUL."},
        "defaultContentType": "application/cloudevents+json",
        "channels": {kind.TOPIC: channel(kind) for kind in kinds},
        "operations": dict(sorted(sends + receives, key=lambda pair: pair[0])),
    }
