"""The parts of the Helm chart that follow from the code, so that the two cannot drift apart."""

import json
from pathlib import Path
from typing import Any

from clubhaul.api import admission
from clubhaul.api.admission import policies, with_binding
from clubhaul.api.definitions import definitions
from clubhaul.api.names import APIS, Api
from clubhaul.bus.permissions import reader_permissions
from clubhaul.bus.streams import (
    BUCKET,
    BUNDLE_BUCKET,
    BUNDLE_INBOX,
    BUNDLE_OBJECTS,
    BUNDLE_USERS,
    DEAD_LETTERS,
    DEAD_SUBJECTS,
    EVENTS,
    OBJECTS,
)
from clubhaul.documents import Object, dump_yaml, read_documents
from clubhaul.events import SUBJECTS, Fact
from clubhaul.runtime.delivery import durables
from clubhaul_cli.services import SERVICES, service_class

_HEADER = "# Written by `make generate`.\n"
# The chart puts the names that its value `api` chooses in place of these.
_ANY = Api("", "API_GROUP/API_VERSION", "API_PREFIX_")
_STREAMS = (EVENTS, DEAD_LETTERS, OBJECTS, BUNDLE_OBJECTS)
_CONSUME = (
    "$JS.API.CONSUMER.INFO.{}",
    "$JS.API.CONSUMER.CREATE.{}.>",
    "$JS.API.CONSUMER.DURABLE.CREATE.{}",
    "$JS.API.CONSUMER.MSG.NEXT.{}",
    "$JS.ACK.{}.>",
    # The longer form, which newer servers can be set to use.
    "$JS.ACK.*.*.{}.>",
)
_READ_OBJECTS = (
    "$JS.API.STREAM.NAMES",
    f"$JS.API.STREAM.MSG.GET.{OBJECTS}",
    f"$JS.API.CONSUMER.CREATE.{OBJECTS}",
    f"$JS.API.CONSUMER.CREATE.{OBJECTS}.>",
    f"$JS.API.CONSUMER.INFO.{OBJECTS}.*",
    f"$JS.API.CONSUMER.DELETE.{OBJECTS}.*",
    f"$JS.API.CONSUMER.MSG.NEXT.{OBJECTS}.*",
    f"$JS.FC.{OBJECTS}.>",
    f"$JS.FC.*.*.{OBJECTS}.>",
)
_WRITE_OBJECTS = (f"$O.{BUCKET}.>", f"$JS.API.STREAM.PURGE.{OBJECTS}")
_READ_BUNDLES = f"$JS.API.STREAM.MSG.GET.{BUNDLE_OBJECTS}"
_BESIDES = {
    "catalog-watcher": _WRITE_OBJECTS,
    # It stores oversized inputs, keeps the streams' settings, and reads events to sign them.
    "resolver": (
        *_WRITE_OBJECTS,
        f"$JS.API.STREAM.MSG.GET.{EVENTS}",
        *(f"$JS.API.STREAM.UPDATE.{stream}" for stream in _STREAMS),
    ),
    "unpacker": (*_WRITE_OBJECTS, _READ_BUNDLES, f"$O.{BUNDLE_BUCKET}.>", f"$JS.API.STREAM.PURGE.{BUNDLE_OBJECTS}"),
    "applier": (_READ_BUNDLES,),
}
_KEEP = {
    "helm.sh/resource-policy": "keep",
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
}
_KEPT_KINDS = ("CustomResourceDefinition", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")
_TEXT: Object = {"type": "string"}
_LABELS: Object = {"type": "object", "additionalProperties": _TEXT}
_OBJECTS: Object = {"type": "array", "items": {"type": "object"}}
_PORT: Object = {"type": "integer", "minimum": 1024, "maximum": 65532}


def chart_files(chart: Path) -> dict[str, str]:
    """Each generated file's text, by its path in the chart."""
    (values,) = read_documents(chart / "values.yaml")
    documents: dict[str, list[Any]] = {
        "crds": [kept(definitions(_ANY))],
        "policies": kept(
            [*policies("RELEASE_NAMESPACE", _ANY), *deletion_policy("RELEASE_NAMESPACE", "PRIVATE_NAMESPACE")]
        ),
        # This one is not kept, or turning its value off would not remove it.
        "required-account": admission.required_account_objects(_ANY),
        "apis": [{each.name: _placeholders(each) for each in APIS}],
        "nats-permissions": [nats_permissions()],
    }
    return {f"generated/{name}.yaml": _HEADER + dump_yaml(found) for name, found in documents.items()} | {
        "values.schema.json": json.dumps(values_schema(values.value), indent=2) + "\n",
    }


def _placeholders(api: Api) -> dict[str, str]:
    def parts(of: Api) -> list[str]:
        return [*of.api_version.split("/"), of.kind_prefix, of.kind_prefix.lower()]

    return dict(zip(parts(_ANY), parts(api), strict=True))


def nats_permissions() -> dict[str, Object]:
    """A service may publish its own events, and use its own consumers. `admin` has no limits, so is not listed."""
    allowed = {name: _publishes(name) for name in SERVICES}
    allowed["all"] = set().union(*allowed.values())
    users: dict[str, Object] = {
        name: {"publish": {"allow": sorted(subjects)}, "subscribe": {"allow": ["_INBOX.>"]}}
        for name, subjects in allowed.items()
    }
    for name in BUNDLE_USERS:
        users[name]["subscribe"]["allow"].append(f"{BUNDLE_INBOX}.>")
    for name in ("resolver", "all"):
        users[name]["subscribe"]["allow"].append(f"{SUBJECTS}.>")
    theirs = [durable for name in SERVICES for durable in durables(service_class(name))]
    forwarder = reader_permissions(theirs)
    # Like every service, it makes the streams that it finds missing.
    forwarder["publish"]["allow"] += [f"$JS.API.STREAM.CREATE.{stream}" for stream in _STREAMS]
    return users | {"forwarder": forwarder, "reader": reader_permissions(theirs)}


def _publishes(service: str) -> set[str]:
    consumers = durables(service_class(service))
    return {
        *(kind.subject() for kind in Fact.KINDS.values() if service == kind.PUBLISHER),
        f"{DEAD_SUBJECTS}.{service}",
        *(f"$JS.API.STREAM.{verb}.{stream}" for verb in ("INFO", "CREATE") for stream in _STREAMS),
        *(subject.format(f"{EVENTS}.{durable}") for durable in consumers for subject in _CONSUME),
        *_READ_OBJECTS,
        *_BESIDES[service],
    }


def kept(objects: list[Object]) -> list[Object]:
    return [
        obj | {"metadata": obj["metadata"] | {"annotations": dict(_KEEP)}} if obj["kind"] in _KEPT_KINDS else obj
        for obj in objects
    ]


def deletion_policy(*namespaces: str) -> list[Object]:
    """For `kubectl delete`, which reads no annotation, and for a namespace that is not the chart's own object."""
    guarded = {
        ("apiextensions.k8s.io", "customresourcedefinitions"): [crd["metadata"]["name"] for crd in definitions(_ANY)],
        ("", "namespaces"): list(namespaces),
    }
    rules = [
        {"apiGroups": [group], "apiVersions": ["*"], "resources": [resource], "resourceNames": names}
        for (group, resource), names in guarded.items()
    ]
    message = (
        "This holds Clubhaul's record of what is installed. To lose that for good, first run: kubectl delete "
        "validatingadmissionpolicybindings,validatingadmissionpolicies -l app.kubernetes.io/part-of=clubhaul"
    )
    policy = {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [rule | {"operations": ["DELETE"]} for rule in rules]},
        # A namespace or a CRD that is already on its way out must be able to finish.
        "validations": [
            {"expression": "has(oldObject.metadata.deletionTimestamp)", "message": message, "reason": "Forbidden"}
        ],
    }
    return with_binding("clubhaul-keep-records", policy)


def _entries(needed: list[str], **more: Object) -> Object:
    properties = {"name": _TEXT, "labels": _LABELS, "spec": {"type": "object", "required": needed}} | more
    entry = {"type": "object", "required": ["name", "spec"], "additionalProperties": False, "properties": properties}
    return {"type": "array", "items": entry}


# Where the default does not tell enough.
_STATED: dict[str, Object] = {
    "image.pullPolicy": {"enum": ["Always", "IfNotPresent", "Never"]},
    "api": {"enum": [each.name for each in APIS]},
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
