"""CustomResourceDefinitions from the models. Kubernetes wants structural schemas, with no references or unions."""

from clubhaul.api import Bundle, ClusterCatalog, ClusterExtension
from clubhaul.api.extension_policy import ExtensionPolicy
from clubhaul.api.model import Resource, rules
from clubhaul.api.names import Api, Names, api
from clubhaul.api.source_policy import SourcePolicy
from clubhaul.documents import Object

RESOURCES: tuple[type[Resource], ...] = (ClusterCatalog, ClusterExtension, Bundle, SourcePolicy, ExtensionPolicy)


def definitions(under: Api | None = None) -> list[Object]:
    under = under or api()
    named: dict[type[Resource], Names] = {ClusterCatalog: under.catalog, ClusterExtension: under.extension}
    return [_definition(resource, named.get(resource) or resource.names()) for resource in RESOURCES]


def _definition(resource: type[Resource], names: Names) -> Object:
    (group, version), kind = names.api_version.split("/"), names.kind
    generated = resource.model_json_schema()
    schema = _structural(generated, generated["$defs"])
    header = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}}
    schema["properties"] = header | {
        part: schema["properties"][part] for part in ("spec", "status") if part in resource.model_fields
    }
    if "observedGeneration" in (status := schema["properties"].get("status", {})).get("properties", ()):
        # To kstatus, an object with no status at all is ready.
        status["default"] = {"observedGeneration": -1}
    for part in status.get("properties", {}).values():
        if part["type"] == "object":
            # Each has one writer. Otherwise the API server records an owner for every field within, at each write.
            part["x-kubernetes-map-type"] = "atomic"
    schema["required"] = ["spec"]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": names.crd, "labels": {"app.kubernetes.io/part-of": "clubhaul"}},
        "spec": {
            "group": group,
            "scope": "Cluster",
            "names": {"kind": kind, "listKind": f"{kind}List", "plural": names.plural, "singular": kind.lower()},
            "versions": [
                {
                    "name": version,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}} if "status" in resource.model_fields else {},
                    "additionalPrinterColumns": [column.to_object() for column in resource.COLUMNS],
                    "schema": {"openAPIV3Schema": schema | (rules(*resource.RULES) if resource.RULES else {})},
                }
            ],
        },
    }


def _structural(node: Object, known: Object) -> Object:
    node = dict(node)
    if "anyOf" in node:
        (present,) = (option for option in node.pop("anyOf") if option.get("type") != "null")
        node = present | node
    if "$ref" in node:
        node = known[node.pop("$ref").rpartition("/")[2]] | node
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if node.get("default") in (None, [], {}):
        node.pop("default", None)
    for key in ("title", "$defs"):
        node.pop(key, None)
    if "properties" in node:
        node["properties"] = {name: _structural(child, known) for name, child in node["properties"].items()}
    if node.get("additionalProperties") is True:
        node["x-kubernetes-preserve-unknown-fields"] = node.pop("additionalProperties")
    for key in ("items", "additionalProperties"):
        if key in node:
            node[key] = _structural(node[key], known)
    return node
